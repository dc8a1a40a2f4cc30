"""Publish each warehouse as a new DuckDB file, and swap a symbolic link to it.

Any open connection to a DuckDB file blocks a writer in another process, so a run never writes
to a file that a client may have open.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from gg_pipeline.schemas.catalog import PUBLISHED
from gg_pipeline.storage.database import (
    SHARD_INDEXES,
    PublishedTables,
    connect_database,
    create_database,
    quote_literal,
)
from gg_pipeline.storage.files import create_private_directory, replace_atomically
from gg_pipeline.storage.manifest import Manifest
from gg_pipeline.storage.paths import DataDirectory

_OBJECTS_QUERY = """
    SELECT 'TABLE', schema_name, table_name, comment FROM duckdb_tables()
    UNION ALL SELECT 'VIEW', schema_name, view_name, comment FROM duckdb_views() WHERE NOT internal
    UNION ALL SELECT 'MACRO', schema_name, function_name, comment FROM duckdb_functions()
    WHERE NOT internal AND database_name = current_database()
"""


@dataclass(frozen=True)
class OldSnapshot:
    """A snapshot that has been replaced."""

    path: Path
    in_use: bool
    user_tables: list[str]
    product_tables: list[tuple[str, str]]


def is_snapshot_current(directory: DataDirectory, manifest: Manifest) -> bool:
    """Return whether the link points to the manifest's snapshot, unchanged and built here.

    A snapshot that a client has written to, or that is damaged, has a later change time.
    """
    path = directory.snapshots / manifest.snapshot
    return (
        manifest.published_from == str(directory.root)
        and directory.warehouse.is_file()
        and not Path(f"{directory.warehouse}.wal").exists()
        and directory.warehouse.resolve() == path.resolve()
        and _get_listing_path(path).is_file()
        and path.stat().st_ctime_ns <= _get_listing_path(path).stat().st_mtime_ns
    )


def publish_snapshot(directory: DataDirectory, manifest: Manifest) -> None:
    """Build a snapshot of `manifest.published`, commit `manifest`, and swap the link."""
    create_private_directory(directory.snapshots)
    if directory.warehouse.is_file() and not directory.warehouse.is_symlink():
        # Copying a data directory can turn the link into a file, which may hold a user's tables.
        _make_snapshot_path(directory).hardlink_to(directory.warehouse)
    _move_write_ahead_log(directory)
    snapshot, tables = _make_snapshot_path(directory), PublishedTables(directory, manifest)
    with replace_atomically(snapshot) as temporary_path:
        tables.write_database(temporary_path, PUBLISHED, copy_samples=False)
    files = {file for table in SHARD_INDEXES for file in tables.list_files(table)}
    files.update(entry.file for entry in manifest.published.values())
    with replace_atomically(_get_listing_path(snapshot)) as temporary_path:
        temporary_path.write_text(json.dumps(sorted(files)), "utf-8")
    manifest.snapshot, manifest.published_from = snapshot.name, str(directory.root)
    manifest.write(directory)
    with replace_atomically(directory.warehouse) as temporary_path:
        temporary_path.symlink_to(snapshot.relative_to(directory.root))


def _move_write_ahead_log(directory: DataDirectory) -> None:
    """Move a DuckDB 1.4 client's log from beside the link to the snapshot that it belongs to.

    Left there, it would be replayed into the next snapshot. An open client keeps writing to it.
    """
    path = Path(f"{directory.warehouse}.wal")
    if path.is_file() and directory.warehouse.is_symlink():
        path.replace(f"{directory.warehouse.resolve()}.wal")


def inspect_old_snapshots(
    directory: DataDirectory, manifest: Manifest, *, read_only: bool
) -> Iterator[OldSnapshot]:
    """Yield the replaced snapshots, newest first. With `read_only`, readers are not detected."""
    current_names = {manifest.snapshot, directory.warehouse.resolve().name}
    declared_names = {table.name for table in PUBLISHED}
    for path in sorted(directory.snapshots.glob("[0-9]*.duckdb"), reverse=True):
        if path.name in current_names:
            continue
        try:
            with connect_database(path, read_only=read_only) as connection:
                objects = connection.sql(_OBJECTS_QUERY).fetchall()
        except duckdb.Error:
            yield OldSnapshot(path, True, [], [])
            continue
        user_tables, product_tables = [], []
        for kind, schema, name, comment in objects:
            if schema == "main" and name in declared_names and comment:
                product_tables.append((kind, name))
            else:
                user_tables.append(name)
        yield OldSnapshot(path, False, user_tables, product_tables)


def delete_old_snapshots(
    directory: DataDirectory, manifest: Manifest, *, keep_previous: bool = True
) -> list[OldSnapshot]:
    """Delete the snapshots that no client can need, and return the old ones that remain.

    With `keep_previous`, the previous snapshot remains for a client that resolved the link just
    before the swap, or that has attached it without a lock.
    """
    remaining = []
    for age, snapshot in enumerate(inspect_old_snapshots(directory, manifest, read_only=False)):
        is_needed = snapshot.in_use or (keep_previous and age == 0)
        if not is_needed:
            _get_listing_path(snapshot.path).unlink(missing_ok=True)
        if is_needed or snapshot.user_tables:
            remaining.append(snapshot)
        else:
            snapshot.path.unlink()
    for path in directory.snapshots.glob("*"):
        is_orphaned = path.suffix == ".json" and not path.with_suffix(".duckdb").exists()
        if path.is_file() and (is_orphaned or path.name.startswith(".")):
            path.unlink()
    return remaining


def list_snapshot_files(directory: DataDirectory) -> set[str]:
    """Return the Parquet files that the remaining snapshots were built from."""
    files = set()
    for listing_path in directory.snapshots.glob("[0-9]*.json"):
        try:
            files.update(json.loads(listing_path.read_bytes()))
        except (ValueError, TypeError):
            listing_path.unlink()
    return files


def discard_replaced_snapshots(directory: DataDirectory, manifest: Manifest) -> list[OldSnapshot]:
    """Delete the product's rows from all old snapshots that are not open. Return what remains."""
    remaining = delete_old_snapshots(directory, manifest, keep_previous=False)
    for snapshot in remaining:
        if snapshot.product_tables:
            _drop_product_tables(snapshot)
    return remaining


def _drop_product_tables(snapshot: OldSnapshot) -> None:
    """Rewrite a snapshot with the user's tables only. `DROP` alone would leave the bytes."""
    with (
        replace_atomically(snapshot.path) as temporary_path,
        create_database(temporary_path) as connection,
    ):
        connection.execute(f"ATTACH {quote_literal(snapshot.path)} AS old")
        for kind, name in snapshot.product_tables:
            connection.execute(f"DROP {kind} old.main.{name}")
        connection.execute("COPY FROM DATABASE old TO new; DETACH old")


def _make_snapshot_path(directory: DataDirectory) -> Path:
    return directory.snapshots / f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}.duckdb"


def _get_listing_path(snapshot: Path) -> Path:
    return snapshot.with_suffix(".json")
