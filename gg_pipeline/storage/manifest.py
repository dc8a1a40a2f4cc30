"""The store's one mutable file. Replacing it commits a stage's output."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from gg_pipeline.exceptions import GGError, StoreError
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.replicated_json import parse_document, read_replicas, write_replicas

FORMAT_VERSION = 2


class TableEntry(NamedTuple):
    """One stored version of a table.

    Attributes:
        file: The Parquet file with its rows.
        version: A hash of its content.
        row_count: The number of rows.
        driver_file: The Parquet file with each driver's hash and row count, if it has `driver_id`.
        is_replicated: Whether `file` has a replica.
    """

    file: str
    version: str
    row_count: int
    driver_file: str | None = None
    is_replicated: bool = False

    @property
    def files(self) -> list[str]:
        """Both file names."""
        return [self.file, self.driver_file] if self.driver_file else [self.file]


@dataclass
class Manifest:
    """The store's contents.

    Attributes:
        tables: The latest committed version of each table that has rows.
        published: The versions that the warehouse was built from.
        stage_versions: For each stage, the strict and full data versions that it last completed.
        input_names: The optional inputs that were present, whose removal needs confirmation.
        tombstone_count: How many tombstones have been applied to the tables.
        damaged_tables: The tables that were dropped as damaged, whose stages must be reset.
        requires_full_run: Whether a migration or a reset has happened since publication.
        snapshot: The warehouse's file name.
        published_from: The data directory's path when the snapshot was built.
        committed_ns: When this was written. Files changed since then are verified before use.
        sequence: The number of commits, which tells the newer of two replicas.
    """

    tables: dict[str, TableEntry] = field(default_factory=dict)
    published: dict[str, TableEntry] = field(default_factory=dict)
    stage_versions: dict[str, list[str]] = field(default_factory=dict)
    input_names: list[str] = field(default_factory=list)
    tombstone_count: int = 0
    damaged_tables: list[str] = field(default_factory=list)
    requires_full_run: bool = False
    snapshot: str = ""
    published_from: str = ""
    committed_ns: int = 0
    sequence: int = 0
    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, directory: DataDirectory) -> Self:
        """Read the newest intact replica, or return an empty manifest for a new store.

        Raises:
            StoreError: The store has been used, and no replica is intact.
            GGError: The store has a later format.
        """
        paths = get_manifest_paths(directory)
        documents = read_replicas(paths)
        if not documents and get_format_version(directory) <= FORMAT_VERSION:
            if any(path.exists() for path in paths) or any(directory.snapshots.glob("*.duckdb")):
                raise StoreError(
                    f"{paths[0]} and its replica are missing or damaged. Restore {directory.store} "
                    "from a backup. Deleting that directory rebuilds the scores from the "
                    "recordings, without the history and the reference."
                )
            return cls()
        document = max(documents, key=lambda each: each["sequence"], default=None)
        if document is None or document["format_version"] > FORMAT_VERSION:
            raise GGError(f"{directory.store} was written by a newer gg-pipeline: upgrade it.")
        for key in ("tables", "published"):
            document[key] = {name: TableEntry(*entry) for name, entry in document[key].items()}
        return cls(**document)

    def write(self, directory: DataDirectory) -> None:
        """Commit this manifest."""
        self.sequence += 1
        self.committed_ns = time.time_ns()
        write_replicas(get_manifest_paths(directory), vars(self))

    def list_entries(self) -> set[TableEntry]:
        """Return the committed and the published versions of all tables."""
        return {*self.tables.values(), *self.published.values()}


def get_manifest_paths(directory: DataDirectory) -> list[Path]:
    """Return the paths of the manifest and its replica."""
    return [directory.store / "manifest.json", directory.replicas / "manifest.json"]


def get_format_version(directory: DataDirectory) -> int:
    """Return the format that the manifest declares, or the current one if it declares none."""
    version = parse_document(get_manifest_paths(directory)[0]).get("format_version")
    return version if isinstance(version, int) else FORMAT_VERSION
