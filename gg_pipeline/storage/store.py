"""Read and write whole tables through the manifest."""

import shutil
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.hashing import hash_values
from gg_pipeline.schemas.catalog import PUBLISHED
from gg_pipeline.schemas.table import Table
from gg_pipeline.storage.arrow_rows import (
    DriverVersion,
    Rows,
    conform_rows,
    filter_rows,
    hash_rows,
    match_values,
    sort_rows,
)
from gg_pipeline.storage.files import replace_atomically, sync_path
from gg_pipeline.storage.list_packing import pack_lists, unpack_lists
from gg_pipeline.storage.manifest import Manifest, TableEntry
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.table_store import DirectoryTableStore, MemoryTableStore, TableStore


class Store:
    """The tables of one manifest, each sorted by its key. Writes take effect on `commit`."""

    def __init__(
        self, directory: DataDirectory | None = None, manifest: Manifest | None = None
    ) -> None:
        """Open the store in `directory`, whose lock the caller holds, or a new one in memory."""
        self.directory = directory
        self.manifest = manifest or Manifest()
        self.files: TableStore = (
            DirectoryTableStore(directory.table_files) if directory else MemoryTableStore()
        )
        self._rows_by_file: dict[str, pa.Table] = {}
        self._versions_by_file: dict[str, dict[str | None, DriverVersion]] = {}
        self._unsynced_files: set[str] = set()

    def open_published(self) -> "Store":
        """Return a read-only view of the tables as they were last published."""
        view = Store(self.directory, replace(self.manifest, tables=self.manifest.published))
        view.files = self.files
        return view

    def read(self, table: Table, drivers: Collection[str] | None = None) -> pa.Table:
        """Return all rows of `table`, or those of `drivers`."""
        entry = self.manifest.tables.get(table.name)
        if entry is None or (drivers is not None and not drivers):
            return conform_rows(table, [])
        if entry.file not in self._rows_by_file:
            rows = unpack_lists(self.files.get(entry.file), table.arrow_schema)
            # A column that was declared after the file was written is null.
            for name in set(table.names).difference(rows.schema.names):
                rows = rows.append_column(name, pa.nulls(len(rows)))
            self._rows_by_file[entry.file] = conform_rows(table, rows)
        rows = self._rows_by_file[entry.file]
        return (
            rows if drivers is None else filter_rows(rows, match_values(rows["driver_id"], drivers))
        )

    def read_frame(self, table: Table, drivers: Collection[str] | None = None) -> pd.DataFrame:
        """Return the same rows as `read`, as a DataFrame."""
        frame: pd.DataFrame = self.read(table, drivers).to_pandas()
        return frame

    def read_records(
        self, table: Table, drivers: Collection[str] | None = None
    ) -> list[dict[str, Any]]:
        """Return the same rows as `read`, as dictionaries."""
        records: list[dict[str, Any]] = self.read(table, drivers).to_pylist()
        return records

    def get_version(self, table: Table) -> str:
        """Return the content hash of `table`, which is empty if it has no rows."""
        entry = self.manifest.tables.get(table.name)
        return entry.version if entry else ""

    def get_row_count(self, table: Table) -> int:
        """Return the number of rows in `table`."""
        entry = self.manifest.tables.get(table.name)
        return entry.row_count if entry else 0

    def get_driver_versions(self, table: Table) -> dict[str | None, DriverVersion]:
        """Return the content hash and row count of each driver who has rows in `table`."""
        entry = self.manifest.tables.get(table.name)
        if entry is None or entry.driver_file is None:
            return {}
        if entry.driver_file not in self._versions_by_file:
            drivers, *columns = self.files.get(entry.driver_file).to_pydict().values()
            versions = dict(zip(drivers, map(DriverVersion, *columns), strict=True))
            self._versions_by_file[entry.driver_file] = versions
        return self._versions_by_file[entry.driver_file]

    def write(self, table: Table, rows: Rows) -> None:
        """Replace all rows of `table`."""
        conformed = conform_rows(table, rows)
        self._write_hashed(table, conformed, hash_rows(conformed))

    def replace_drivers(self, table: Table, drivers: Collection[str], rows: Rows) -> None:
        """Replace the rows of `drivers` in `table` with `rows`, which belong to no other driver."""
        conformed, replaced = conform_rows(table, rows), set(drivers)
        old_versions = self.get_driver_versions(table)
        kept_versions = {d: version for d, version in old_versions.items() if d not in replaced}
        versions = kept_versions | hash_rows(conformed)
        if versions == old_versions:
            return
        if kept_versions:
            old_rows = self.read(table)
            is_kept = pc.invert(match_values(old_rows["driver_id"], replaced))
            conformed = pa.concat_tables([filter_rows(old_rows, is_kept), conformed])
        self._write_hashed(table, conformed, versions)

    def commit(self) -> None:
        """Make the writes durable and visible to other processes, and release cached rows."""
        self._rows_by_file.clear()
        pa.default_memory_pool().release_unused()
        if self.directory:
            self.sync_files()
            self.manifest.write(self.directory)

    def sync_files(self) -> None:
        """Flush the files written since the last commit to the disk."""
        if self.directory and self._unsynced_files:
            for file in self._unsynced_files:
                sync_path(self.directory.table_files / file)
            sync_path(self.directory.table_files)
            self._unsynced_files.clear()

    def _write_hashed(
        self, table: Table, rows: pa.Table, versions: dict[str | None, DriverVersion]
    ) -> None:
        if not len(rows):
            self.manifest.tables.pop(table.name, None)
            return
        version = hash_values(table.names, sorted(each.version for each in versions.values()))
        if version == self.get_version(table):
            return
        if table.is_shard_index:
            old_files = set(self.read(table)["file"].to_pylist())
            self._unsynced_files |= set(rows["file"].to_pylist()) - old_files
        rows, driver_file = sort_rows(table, rows), None
        if table.has_driver_id:
            hashes, row_counts = zip(*versions.values(), strict=True)
            columns = {"driver_id": list(versions), "version": hashes, "row_count": row_counts}
            driver_file = self.files.put(pa.table(columns))
            self._versions_by_file[driver_file] = versions
        # DuckDB reads the published tables' files, so their lists stay lists.
        file = self.files.put(rows if table in PUBLISHED else pack_lists(rows))
        entry = TableEntry(file, version, len(rows), driver_file, table.is_irreplaceable)
        if entry.is_replicated and self.directory:
            for name in entry.files:
                with replace_atomically(self.directory.replicas / name) as temporary_path:
                    shutil.copyfile(self.directory.table_files / name, temporary_path)
        self._unsynced_files.update(entry.files)
        self._rows_by_file[entry.file] = rows
        self.manifest.tables[table.name] = entry
