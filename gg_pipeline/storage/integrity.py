"""Find damaged files in the store, restore them from replicas, and delete unreferenced ones."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from gg_pipeline.exceptions import StoreError
from gg_pipeline.schemas.catalog import SHARD_INDEXES
from gg_pipeline.storage.files import replace_atomically
from gg_pipeline.storage.manifest import Manifest, TableEntry
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.snapshots import list_snapshot_files
from gg_pipeline.storage.table_store import DirectoryTableStore, is_file_intact


class FileVerifier:
    """Verifies the checksum of each file whose inode has changed since the last commit."""

    def __init__(self, directory: DataDirectory, manifest: Manifest) -> None:
        self.checksum_count = 0
        self._directory = directory
        self._committed_ns = manifest.committed_ns
        self._results: dict[Path, bool] = {}

    def find_damaged_tables(self, entries: dict[str, TableEntry]) -> set[str]:
        """Return the names of the tables with a damaged file or shard that has no replica.

        Raises:
            StoreError: Both copies of an irreplaceable table are damaged.
        """
        damaged = set()
        for name, entry in entries.items():
            if entry.is_replicated:
                self._restore_replicas(name, entry)
            elif not self._are_intact(entry.files) or not self._are_intact(
                _list_shards(self._directory, name, entry)
            ):
                damaged.add(name)
        return damaged

    def _are_intact(self, files: Iterable[str]) -> bool:
        return all(self._is_intact(self._directory.table_files / file) for file in files)

    def _is_intact(self, path: Path) -> bool:
        if path not in self._results:
            try:
                is_unchanged = path.stat().st_ctime_ns <= self._committed_ns
            except FileNotFoundError:
                return False
            self.checksum_count += not is_unchanged
            self._results[path] = is_unchanged or is_file_intact(path)
        return self._results[path]

    def _restore_replicas(self, name: str, entry: TableEntry) -> None:
        for file in entry.files:
            paths = [self._directory.table_files / file, self._directory.replicas / file]
            intact_paths = [path for path in paths if self._is_intact(path)]
            if not intact_paths:
                raise StoreError(
                    f"The table {name} cannot be rebuilt from the recordings, and both {paths[0]} "
                    f"and {paths[1]} are missing or damaged. Restore either from a backup."
                )
            for path in set(paths).difference(intact_paths):
                with replace_atomically(path) as temporary_path:
                    shutil.copyfile(intact_paths[0], temporary_path)
                self._results[path] = True


def delete_unreferenced_files(directory: DataDirectory, manifest: Manifest) -> None:
    """Delete the Parquet files that neither `manifest` nor a remaining snapshot refers to."""
    referenced = list_snapshot_files(directory)
    for name, entry in {*manifest.tables.items(), *manifest.published.items()}:
        referenced.update(entry.files, _list_shards(directory, name, entry))
    replicated = {
        f for entry in manifest.list_entries() if entry.is_replicated for f in entry.files
    }
    for parent, kept_names in (
        (directory.table_files, referenced),
        (directory.replicas, replicated),
    ):
        for path in parent.glob("*.parquet*"):
            if path.name not in kept_names:
                path.unlink()


def _list_shards(directory: DataDirectory, table_name: str, entry: TableEntry) -> list[str]:
    if table_name not in SHARD_INDEXES:
        return []
    index = DirectoryTableStore(directory.table_files).get(entry.file, ["file"])
    files: list[str] = index["file"].to_pylist()
    return files
