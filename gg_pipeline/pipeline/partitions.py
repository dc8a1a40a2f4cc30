"""Describe the store's partitions and tables, for Dagster and for `assess`."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import pandas as pd
import pyarrow.compute as pc

from gg_pipeline.hashing import hash_values
from gg_pipeline.pipeline.file_registry import find_file_version, has_same_status
from gg_pipeline.pipeline.graph import get_producer, list_driver_ancestors
from gg_pipeline.pipeline.sources import ASSIGNMENTS, find_sources, list_recordings
from gg_pipeline.pipeline.staleness import read_failures
from gg_pipeline.schemas import operations
from gg_pipeline.schemas.assignment import VEHICLE_PREFIX
from gg_pipeline.schemas.inputs import ROSTER_STATUS
from gg_pipeline.schemas.table import Table
from gg_pipeline.storage.arrow_rows import conform_rows, sort_rows
from gg_pipeline.storage.database import read_manifest
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.shards import RAW, SAMPLES, Shard
from gg_pipeline.storage.store import Store
from gg_pipeline.storage.tombstones import DriverTombstones


class Partition(NamedTuple):
    """One driver's rows of some tables that one stage writes.

    Attributes:
        content: The content hashes of the rows.
        row_count: The number of rows in the first table; for a shard index, in its shards.
        failure: Why the rows are missing or stale, if they are.
    """

    content: list[str | None]
    row_count: int
    failure: str | None


def list_known_drivers(store: Store) -> list[str]:
    """Return the drivers who have been admitted, in order."""
    return sorted(filter(None, store.get_driver_versions(operations.KNOWN_DRIVERS)))


def get_partitions(store: Store, tables: Sequence[Table]) -> dict[str, Partition]:
    """Describe each driver's partition of `tables`, which one stage writes."""
    stage = get_producer(tables[0])
    assert stage is not None
    failures = read_failures(store, [stage, *list_driver_ancestors(stage)])
    if stage.is_per_driver:
        faults = store.read_records(operations.FILE_FAULTS)
        failures |= {row["driver_id"]: row["message"] for row in faults}
    versions = [store.get_driver_versions(table) for table in tables]
    row_counts = {driver: version.row_count for driver, version in versions[0].items()}
    if tables[0].is_shard_index:
        sums = store.read(tables[0]).group_by("driver_id").aggregate([("row_count", "sum")])
        row_counts = {row["driver_id"]: row["row_count_sum"] for row in sums.to_pylist()}
    drivers = (
        list_known_drivers(store) if stage.is_per_driver else sorted(filter(None, versions[0]))
    )
    return {
        driver: Partition(
            [each[driver].version if driver in each else None for each in versions],
            row_counts.get(driver, 0),
            failures.get(driver),
        )
        for driver in drivers
    }


def read_table(store: Store, table: Table, drivers: Collection[str] | None = None) -> pd.DataFrame:
    """Return `table` as the warehouse shows it, for all drivers or for `drivers`."""
    for sharded in (RAW, SAMPLES):
        if table is sharded.table:
            shards = [Shard(**row) for row in store.read_records(sharded.index, drivers)]
            rows = conform_rows(table, sharded.read(store.files, shards))
            if sharded is SAMPLES:
                rows = rows.filter(pc.is_valid(rows["lateral_g"]))
            frame: pd.DataFrame = sort_rows(table, rows).to_pandas()
            return frame
    return store.read_frame(table, drivers if table.has_driver_id else None)


def open_published_store(directory: DataDirectory) -> Store:
    """Return the published tables without taking the store's lock."""
    return Store(directory, read_manifest(directory)).open_published()


def hash_pending_arrivals(directory: DataDirectory) -> dict[str | None, str]:
    """Hash the status of each unpublished driver's files, and under None of shared inputs."""
    store, tombstones = open_published_store(directory), DriverTombstones.read(directory)
    known_drivers = set(list_known_drivers(store))
    versions = {row["path"]: row for row in store.read_records(operations.FILE_VERSIONS)}
    arrivals = defaultdict(list)
    for file in list_recordings(directory):
        if file.owner not in known_drivers and file.owner not in tombstones:
            driver_id = None if (file.owner or "").startswith(VEHICLE_PREFIX) else file.owner
            version = find_file_version(versions, file.path, tombstones)
            if driver_id or version is None or not has_same_status(file, version):
                arrivals[driver_id].append((file.path, file.size, file.changed_ns))
    roster = find_sources(directory).get(ASSIGNMENTS)
    if roster and store.read_records(ROSTER_STATUS) != [{"version": roster.version}]:
        arrivals[None].append((str(roster.version), 0, 0))
    return {driver_id: hash_values(files) for driver_id, files in arrivals.items()}
