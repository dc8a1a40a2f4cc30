"""Write the published tables into a DuckDB file, and query them without one."""

import glob
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from gg_pipeline.exceptions import GGError, StoreError
from gg_pipeline.schemas import operations, recordings
from gg_pipeline.schemas.table import Table
from gg_pipeline.storage.manifest import FORMAT_VERSION, Manifest, get_format_version
from gg_pipeline.storage.paths import DataDirectory

SHARD_INDEXES = {
    recordings.RAW_RECORDINGS: operations.RAW_SHARDS,
    recordings.CLEANED_ACCELERATIONS: operations.SAMPLE_SHARDS,
}
# Seconds with no point on the G-G diagram are stored, for styles and intersections, but not shown.
_ROW_FILTERS = {recordings.CLEANED_ACCELERATIONS: "lateral_g IS NOT NULL"}
_PROBE_BLOCK_COUNT = 8


def quote_literal(text: str | Path) -> str:
    """Quote `text` as an SQL constant, for statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def connect_database(
    path: Path | str = ":memory:", *, read_only: bool = False
) -> duckdb.DuckDBPyConnection:
    """Open a connection that never downloads an extension."""
    return duckdb.connect(path, read_only, config={"autoinstall_known_extensions": False})


@contextmanager
def create_database(
    path: Path, *, for_samples: bool = False
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield a connection to a new file, attached as `new`, that DuckDB 1.4 and later can open."""
    with _convert_write_errors(path), connect_database() as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(f"SET temp_directory = {quote_literal(f'{path}.tmp')}")
        if for_samples:
            # DuckDB would cache all that it writes. Each thread needs its share of the limit.
            connection.execute("SET threads = least(current_setting('threads'), 4)")
            connection.execute("SET memory_limit = '1.5GB'")
        # Every small table takes whole blocks, but samples compress better in large ones.
        options = f"STORAGE_VERSION 'v1.4.0', BLOCK_SIZE {2**18 if for_samples else 2**14}"
        connection.execute(f"ATTACH {quote_literal(path)} AS new ({options}); USE new")
        yield connection
        connection.execute("CHECKPOINT new")


@contextmanager
def _convert_write_errors(path: Path) -> Iterator[None]:
    """DuckDB's errors have no errno, so a failed write is repeated here to obtain it."""
    try:
        yield
    except (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException) as error:
        with path.open("ab", buffering=0) as file:
            for _ in range(_PROBE_BLOCK_COUNT):
                file.write(bytes(2**18))
        raise StoreError(f"Writing {path} failed: {error}") from error


def read_manifest(directory: DataDirectory) -> Manifest:
    """Read the manifest without the store's lock, unless the store must first be migrated."""
    if get_format_version(directory) < FORMAT_VERSION:
        from gg_pipeline.storage.session import open_store

        with open_store(directory) as store:
            return store.manifest
    return Manifest.read(directory)


class PublishedTables:
    """SQL access to the published Parquet files. It needs no lock and imports no pandas."""

    def __init__(self, directory: DataDirectory, manifest: Manifest) -> None:
        self.manifest = manifest
        self._directory = directory
        self._connection = connect_database().execute("SET TimeZone = 'UTC'")

    @classmethod
    def open(cls, directory: DataDirectory, *, allow_empty: bool = False) -> "PublishedTables":
        """Open the last published tables, or raise `GGError` if there are none and must be."""
        manifest = read_manifest(directory)
        if not manifest.snapshot and not allow_empty:
            demo = directory.demo
            hint = f" For the demo, add `--data {demo}`." if demo.is_dir() else ""
            raise GGError(
                f"Nothing is published in {directory.root} yet: run `gg run` first.{hint}"
            )
        return cls(directory, manifest)

    def list_files(self, table: Table) -> list[str]:
        """Return the names of the Parquet files that hold `table`."""
        if table in SHARD_INDEXES:
            return [shard["file"] for shard in self.read_records(SHARD_INDEXES[table], "file")]
        return [entry.file] if (entry := self.manifest.published.get(table.name)) else []

    def build_select(self, table: Table) -> str:
        """Return SQL for the rows of `table`. A column that its files lack is null."""
        nulls = ", ".join(f'NULL::{c.type} AS "{c.name}"' for c in table.columns)
        select = f"SELECT {nulls} WHERE false"
        if files := self.list_files(table):
            paths = (glob.escape(str(self._directory.table_files / file)) for file in files)
            source = (
                f"read_parquet([{', '.join(map(quote_literal, paths))}], hive_partitioning = 0)"
            )
            select += f" UNION ALL BY NAME FROM {source} WHERE {_ROW_FILTERS.get(table, 'true')}"
        names = ", ".join(f'"{name}"' for name in table.names)
        return f"SELECT {names} FROM ({select})"

    def read_records(self, table: Table, columns: str = "*") -> list[dict[str, Any]]:
        """Return the SQL expressions `columns` for each row of `table`."""
        return self.run_query(f"SELECT {columns} FROM ({self.build_select(table)})")

    def run_query(self, sql: str, parameters: list[Any] | None = None) -> list[dict[str, Any]]:
        """Return a query's rows as dictionaries."""
        try:
            result = self._connection.execute(sql, parameters)
            names = [column[0] for column in result.description]
            return [dict(zip(names, row, strict=True)) for row in result.fetchall()]
        except (duckdb.IOException, duckdb.InvalidInputException) as error:
            cause = str(error).splitlines()[0]
            raise StoreError(f"The store cannot be read ({cause}). `gg run` repairs it.") from None

    def write_database(
        self,
        path: Path,
        tables: Collection[Table],
        *,
        copy_samples: bool,
        replacements: Mapping[Table, object] | None = None,
        sample_condition: str = "",
    ) -> None:
        """Write `tables` to a new DuckDB file.

        Args:
            path: The file.
            tables: The tables to write.
            copy_samples: Copy the samples, instead of creating views of the store's files.
            replacements: Arrow tables to write in place of the published rows.
            sample_condition: An SQL condition on the rows of the sample tables, named `samples`.
        """
        for_samples = copy_samples and any(table in SHARD_INDEXES for table in tables)
        with create_database(path, for_samples=for_samples) as connection:
            statements = ["BEGIN"]
            for table in tables:
                kind = "VIEW" if table in SHARD_INDEXES and not copy_samples else "TABLE"
                select = self.build_select(table)
                if replacements and table in replacements:
                    connection.register(f"selected_{table.name}", replacements[table])
                    select = f"FROM selected_{table.name}"
                elif sample_condition and table in SHARD_INDEXES:
                    select = f"FROM ({select}) AS samples WHERE {sample_condition}"
                statements.append(f"CREATE {kind} {table.name} AS {select}")
                statements.append(
                    f"COMMENT ON {kind} {table.name} IS {quote_literal(table.description)}"
                )
                statements.extend(
                    f'COMMENT ON COLUMN {table.name}."{c.name}" IS {quote_literal(c.description)}'
                    for c in table.columns
                )
            connection.execute(";\n".join([*statements, "COMMIT"]))
