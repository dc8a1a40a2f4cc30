"""The staleness rule.

A partition's data version is a hash of its stage's version, its settings and its inputs' content
hashes. The partition is stale if it was last computed under another data version. The strict
version leaves out the inputs whose changes may wait: sources and peer inputs.
"""

from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from gg_pipeline.hashing import hash_values
from gg_pipeline.pipeline.graph import STAGES, get_producer, list_driver_ancestors
from gg_pipeline.pipeline.run import Run
from gg_pipeline.pipeline.sources import Source
from gg_pipeline.pipeline.stage import Partitioning, Stage
from gg_pipeline.schemas.operations import KNOWN_DRIVERS, SAMPLE_SHARDS, STAGE_FAILURES
from gg_pipeline.schemas.table import Table
from gg_pipeline.storage.store import Store


class DataVersion(NamedTuple):
    """A partition's data version, and the `method` hash under which old rows can be reused."""

    version: str
    strict_version: str
    method: str = ""


def compute_stage_version(run: Run, stage: Stage) -> DataVersion:
    """Return the data version of a stage as a whole, from the manifest alone."""
    method = _hash_method(run, stage)
    tables = stage.inputs
    if stage.is_per_driver and not stage.admits_drivers:
        tables = (*tables, KNOWN_DRIVERS, STAGE_FAILURES)
    strict_version = hash_values(method, [run.store.get_version(table) for table in tables])
    return DataVersion(
        hash_values(strict_version, _hash_deferred(run, stage)), strict_version, method
    )


def is_stage_due(run: Run, stage: Stage) -> bool:
    """Return whether this run must recompute a fleet stage, or examine a stage's partitions."""
    current = compute_stage_version(run, stage)
    stored = run.store.manifest.stage_versions.get(stage.name)
    if stored is None or (stage.fits_reference and run.options.refit):
        return True
    if stage.sources:
        is_volatile = any(run.sources.get(name, Source()).version is None for name in stage.sources)
        return is_volatile or stored[0] != current.version
    if stage.is_per_driver or run.options.drivers is None:
        return stored[0] != current.version
    return stored[1] != current.strict_version


def compute_partition_versions(run: Run, stage: Stage) -> dict[str, DataVersion]:
    """Return the data version that each driver's partition of `stage` should have."""
    store = run.store
    method, deferred = _hash_method(run, stage), _hash_deferred(run, stage)
    driver_tables = [table for table in stage.inputs if table.has_driver_id]
    inputs = [store.get_driver_versions(table) for table in driver_tables]
    drivers = _list_drivers(store, stage.inputs if stage.admits_drivers else [KNOWN_DRIVERS])
    bases = _list_reuse_conditions(store, stage, driver_tables)
    versions = {}
    for driver in drivers:
        inputs_hash = hash_values(method, [each.get(driver) for each in inputs])
        versions[driver] = DataVersion(
            hash_values(inputs_hash, deferred),
            method if stage.admits_drivers else inputs_hash,
            hash_values(method, [each.get(driver) for each in bases]) if bases else method,
        )
    return versions


def read_partition_versions(store: Store, stage: Stage) -> dict[str, DataVersion]:
    """Return the data version under which each partition of `stage` was last computed."""
    rows = store.read(stage.partition_table).select(["driver_id", *DataVersion._fields])
    drivers, *columns = rows.to_pydict().values()
    return dict(zip(drivers, map(DataVersion, *columns), strict=True))


def read_failures(store: Store, stages: Iterable[Stage]) -> dict[str, str]:
    """Return the failure message of each driver for whom one of `stages` has failed."""
    names = {stage.name for stage in stages}
    rows = store.read_records(STAGE_FAILURES)
    return {row["driver_id"]: row["message"] for row in rows if row["stage"] in names}


def list_stale_stages(run: Run, *, strict: bool = True) -> list[Stage]:
    """Return the stages whose own inputs have changed since they ran.

    The tables are consistent when this is empty. A driver who has failed, in the stage or
    upstream of it, keeps earlier rows and does not count.

    Args:
        run: The run.
        strict: Whether to disregard changes in sources and peer inputs.
    """
    field = int(strict)
    stale_stages = []
    for stage in STAGES:
        stored_stage = run.store.manifest.stage_versions.get(stage.name)
        if stored_stage and stored_stage[field] == compute_stage_version(run, stage)[field]:
            continue
        if stage.is_per_driver:
            current = compute_partition_versions(run, stage)
            stored = read_partition_versions(run.store, stage)
            drivers = stored.keys() if stage.admits_drivers and strict else {*current, *stored}
            failures = read_failures(run.store, [stage, *list_driver_ancestors(stage)])
            missing = DataVersion("", _hash_method(run, stage) if stage.admits_drivers else "")
            if all(
                driver in stored and stored[driver][field] == current.get(driver, missing)[field]
                for driver in drivers - failures.keys()
            ) and (stored_stage or stored or failures or not stage.admits_drivers):
                continue
        stale_stages.append(stage)
    return stale_stages


def _hash_method(run: Run, stage: Stage) -> str:
    """Hash the stage's version, settings, output schemas and inputs that no driver owns."""
    shared_inputs = [t for t in stage.inputs if not t.has_driver_id] if stage.is_per_driver else []
    return hash_values(
        stage.version,
        [attrgetter(name)(run.settings) for name in stage.settings],
        [(column.name, column.type) for table in stage.outputs for column in table.columns],
        [run.store.get_version(table) for table in shared_inputs],
    )


def _hash_deferred(run: Run, stage: Stage) -> str:
    return hash_values(
        [run.store.get_version(table) for table in stage.peer_inputs],
        [run.sources.get(name, Source()).version for name in stage.sources],
    )


def _list_drivers(store: Store, tables: Iterable[Table]) -> list[str]:
    drivers = {driver for table in tables for driver in store.get_driver_versions(table)}
    return sorted(driver for driver in drivers if driver is not None)


def _list_reuse_conditions(
    store: Store, stage: Stage, tables: Iterable[Table]
) -> list[dict[str | None, str]]:
    """For each input of a TRIP stage, what must be equal for an old trip's rows to be reused.

    An input that is itself derived trip by trip gains rows with every new trip, while its rows
    for old trips change only with its producer's method.
    """
    if stage.partitioning is not Partitioning.TRIP:
        return []
    conditions: list[dict[str | None, str]] = []
    for table in tables:
        producer = get_producer(table)
        if producer and producer.partitioning is Partitioning.TRIP:
            versions = read_partition_versions(store, producer)
            conditions.append({driver: each.method for driver, each in versions.items()})
        elif producer is not get_producer(SAMPLE_SHARDS):
            conditions.append({d: v.version for d, v in store.get_driver_versions(table).items()})
    return conditions
