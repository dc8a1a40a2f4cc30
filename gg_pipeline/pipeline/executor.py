"""Run a stage: recompute its stale partitions from the store, and commit them."""

import logging
import time
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.exceptions import GGError, StageError
from gg_pipeline.pipeline import staleness
from gg_pipeline.pipeline.graph import STAGES, get_producer, list_driver_ancestors
from gg_pipeline.pipeline.run import Run
from gg_pipeline.pipeline.sources import Source
from gg_pipeline.pipeline.stage import Partitioning, Stage
from gg_pipeline.pipeline.stage_inputs import StageInputs
from gg_pipeline.pipeline.trip_reuse import TripReuse
from gg_pipeline.pipeline.workers import WORKER_CRASH_MESSAGE
from gg_pipeline.schemas.operations import KNOWN_DRIVERS, SAMPLE_SHARDS, STAGE_FAILURES
from gg_pipeline.schemas.table import Table
from gg_pipeline.storage.arrow_rows import conform_rows, match_values

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StageResult:
    """What running a stage did.

    Attributes:
        is_recomputed: Whether any of its output was recomputed or removed.
        drivers: The drivers whose partitions were recomputed.
        failures: The drivers for whom it has just failed, with the messages.
    """

    is_recomputed: bool = False
    drivers: frozenset[str] = frozenset()
    failures: Mapping[str, str] = field(default_factory=dict)


@dataclass
class _BatchOutput:
    tables: list[dict[str, pa.Table]] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)


def run_all_stages(run: Run) -> dict[str, StageResult]:
    """Run every stage in topological order. Return the results of those that recomputed."""
    results = {stage.name: run_stage(run, stage) for stage in STAGES}
    return {name: result for name, result in results.items() if result.is_recomputed}


def run_stage(run: Run, stage: Stage) -> StageResult:
    """Recompute the stale partitions of `stage` and commit them.

    A driver for whom the function raises keeps their earlier rows, is skipped by the per-driver
    stages downstream, and is tried again by every run.

    Raises:
        StageError: A fleet stage raised an unexpected exception, or every driver failed.
    """
    if not staleness.is_stage_due(run, stage):
        return StageResult()
    started_at, manifest = time.monotonic(), run.store.manifest
    before = dict(manifest.tables), dict(manifest.stage_versions)
    try:
        result = _run_per_driver(run, stage) if stage.is_per_driver else _run_for_fleet(run, stage)
    except BaseException:
        manifest.tables, manifest.stage_versions = before
        raise
    is_changed = before != (manifest.tables, manifest.stage_versions)
    if is_changed:
        run.store.commit()
    for driver, message in result.failures.items():
        logger.warning("Driver %r: %s", driver, message)
    if result.failures and len(result.failures) == run.store.get_row_count(KNOWN_DRIVERS):
        raise StageError(f"For every driver, {next(iter(result.failures.values()))}")
    if result.is_recomputed and is_changed:
        scope = f"{len(result.drivers)} drivers" if stage.is_per_driver else "the fleet"
        logger.info("Ran %s for %s in %.2f s.", stage.name, scope, time.monotonic() - started_at)
    return replace(result, is_recomputed=result.is_recomputed and is_changed)


def _run_for_fleet(run: Run, stage: Stage) -> StageResult:
    store = run.store
    inputs = replace(
        _load_inputs(run, stage, None, None if stage.is_stateful else ()),
        sources={name: run.sources.get(name, Source()) for name in stage.sources},
        workers=run.workers,
    )
    try:
        outputs = _call_function(inputs)
    except (GGError, OSError):
        raise
    except Exception as error:
        raise StageError(_describe_failure(stage, error)) from error
    for table in stage.outputs:
        store.write(table, outputs[table.name])
    _record_stage_version(run, stage)
    return StageResult(True)


def _run_per_driver(run: Run, stage: Stage) -> StageResult:
    store, options = run.store, run.options
    current = staleness.compute_partition_versions(run, stage)
    stored = staleness.read_partition_versions(store, stage)
    blocked = staleness.read_failures(store, list_driver_ancestors(stage))
    failed_before = staleness.read_failures(store, [stage])
    outdated = [
        driver
        for driver, version in current.items()
        if driver not in blocked and (stored.get(driver) != version or driver in failed_before)
    ]
    stale = [
        driver
        for driver in outdated
        if options.includes_driver(driver)
        or (driver in stored and stored[driver].strict_version != current[driver].strict_version)
        or (driver not in stored and (options.newcomers or not stage.admits_drivers))
    ]
    obsolete = stored.keys() - current.keys()
    removed = {d for d in obsolete if options.includes_driver(d) or not stage.admits_drivers}
    reusable = {d for d in stale if d in stored and stored[d].method == current[d].method}

    output, trip_reuse = _BatchOutput(), None
    if stale:
        previous_drivers = stale if stage.is_stateful else reusable
        inputs = _load_inputs(run, stage, stale, previous_drivers)
        if stage.partitioning is Partitioning.TRIP:
            trip_reuse = TripReuse(store, stage, stale, reusable)
            inputs = trip_reuse.limit_to_new_shards(inputs)
        output = _compute_in_workers(run, inputs, stale)

    succeeded = [driver for driver in stale if driver not in output.failures]
    replaced = {*succeeded, *removed}
    for table in stage.outputs if replaced else ():
        parts = [conform_rows(table, []), *(tables[table.name] for tables in output.tables)]
        if trip_reuse:
            parts.append(trip_reuse.select_kept_rows(table, succeeded, pa.concat_tables(parts)))
        store.replace_drivers(table, replaced, pa.concat_tables(parts))
    shard_files = trip_reuse.shard_files if trip_reuse else {}
    records = [
        {"driver_id": d, "shard_files": shard_files.get(d), **current[d]._asdict()}
        for d in succeeded
    ]
    store.replace_drivers(stage.partition_table, replaced, records)
    failures = {
        d: message for d, message in failed_before.items() if d in current and d not in stale
    }
    _record_failures(run, stage, failures | output.failures)
    if len(succeeded) == len(outdated) and removed == obsolete:
        _record_stage_version(run, stage)
    else:
        store.manifest.stage_versions.pop(stage.name, None)
    return StageResult(bool(replaced or output.failures), frozenset(succeeded), output.failures)


def _record_stage_version(run: Run, stage: Stage) -> None:
    version = staleness.compute_stage_version(run, stage)
    run.store.manifest.stage_versions[stage.name] = [version.version, version.strict_version]


def _record_failures(run: Run, stage: Stage, failures: Mapping[str, str]) -> None:
    rows = [row for row in run.store.read_records(STAGE_FAILURES) if row["stage"] != stage.name]
    rows += [{"driver_id": d, "stage": stage.name, "message": m} for d, m in failures.items()]
    run.store.write(STAGE_FAILURES, rows)


def _load_inputs(
    run: Run,
    stage: Stage,
    drivers: Collection[str] | None,
    previous_drivers: Collection[str] | None,
) -> StageInputs:
    """Load the declared tables for `drivers`, and the previous output for `previous_drivers`."""
    store = run.store
    previous_store = store.open_published() if stage.extends_published else store
    return StageInputs(
        stage,
        run.settings.select(stage.settings),
        run.options,
        store.files,
        {t.name: store.read(t, drivers if t.has_driver_id else None) for t in stage.inputs},
        _load_peer_tables(run, stage),
        {table.name: previous_store.read(table, previous_drivers) for table in stage.outputs},
    )


def _load_peer_tables(run: Run, stage: Stage) -> dict[str, pa.Table]:
    """Load the peer inputs without the drivers who have never completed all of them."""
    store, incomplete = run.store, set[str]()
    for producer in filter(None, map(get_producer, stage.peer_inputs)):
        if failures := staleness.read_failures(store, [producer, *list_driver_ancestors(producer)]):
            incomplete |= (
                failures.keys() - staleness.read_partition_versions(store, producer).keys()
            )

    def read_complete_drivers(table: Table) -> pa.Table:
        rows = store.read(table)
        if not incomplete or not table.has_driver_id:
            return rows
        return rows.filter(pc.invert(match_values(rows["driver_id"], incomplete)))

    return {table.name: read_complete_drivers(table) for table in stage.peer_inputs}


def _compute_in_workers(run: Run, inputs: StageInputs, drivers: list[str]) -> _BatchOutput:
    stage, row_counts = inputs.stage, Counter[str]()
    shards = inputs.read(stage.shard_index) if stage.shard_index else run.store.read(SAMPLE_SHARDS)
    for row in shards.select(["driver_id", "row_count"]).to_pylist():
        row_counts[row["driver_id"]] += row["row_count"]
    per_driver_s, per_million_rows_s = stage.cost_s
    costs = [(d, per_driver_s + per_million_rows_s * row_counts[d] / 1e6) for d in drivers]
    if not any(stage.cost_s):
        outputs = [_compute_batch(replace(inputs, drivers=drivers))]
    else:
        outputs = run.workers.map_batches(
            _compute_batch,
            sorted(costs, key=lambda pair: -pair[1]),
            lambda batch: inputs.select_drivers(sorted(batch)),
            stage.name.replace("_", " ").capitalize(),
            lambda d: _BatchOutput(
                [], {d: f"The stage {stage.name} failed: {WORKER_CRASH_MESSAGE}."}
            ),
        )
    return _merge_outputs(outputs)


def _compute_batch(inputs: StageInputs) -> _BatchOutput:
    """Call the function on a batch. If it raises, bisect the batch to find the drivers at fault."""
    inputs.files.require_reachable()
    try:
        return _BatchOutput([_call_function(inputs)])
    except (GGError, OSError):
        raise  # A full disk is no driver's fault, and must not be published as if it were.
    except Exception as error:
        logger.debug("The stage %s failed.", inputs.stage.name, exc_info=True)
        if len(inputs.drivers) == 1:
            return _BatchOutput([], {inputs.drivers[0]: _describe_failure(inputs.stage, error)})
    middle = len(inputs.drivers) // 2
    halves = inputs.drivers[:middle], inputs.drivers[middle:]
    return _merge_outputs([_compute_batch(inputs.select_drivers(half)) for half in halves])


def _call_function(inputs: StageInputs) -> dict[str, pa.Table]:
    stage = inputs.stage
    outputs = stage.function(inputs)
    if undeclared := outputs.keys() - {table.name for table in stage.outputs}:
        raise ValueError(f"It returned the undeclared tables {sorted(undeclared)}.")
    return {table.name: conform_rows(table, outputs.get(table.name, [])) for table in stage.outputs}


def _merge_outputs(outputs: list[_BatchOutput]) -> _BatchOutput:
    return _BatchOutput(
        [tables for output in outputs for tables in output.tables],
        {driver: message for output in outputs for driver, message in output.failures.items()},
    )


def _describe_failure(stage: Stage, error: Exception) -> str:
    return f"The stage {stage.name} failed: {type(error).__name__}: {error}"
