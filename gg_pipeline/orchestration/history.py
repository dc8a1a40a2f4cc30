"""Fail our orphaned runs and delete our old ones. Other runs on the instance are left alone."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import sqlalchemy as sql
from filelock import FileLock, Timeout

from gg_pipeline.orchestration.internals import CHECK_TABLE, EVENT_TABLE, connect_to_events
from gg_pipeline.orchestration.namespace import Namespace
from gg_pipeline.orchestration.partitions import delete_other_partitions
from gg_pipeline.pipeline.partitions import list_known_drivers
from gg_pipeline.pipeline.run import Run
from gg_pipeline.storage.paths import DataDirectory

_FINISHED_STATUSES = [
    dg.DagsterRunStatus.SUCCESS,
    dg.DagsterRunStatus.FAILURE,
    dg.DagsterRunStatus.CANCELED,
]
# How long a run may hold no liveness lock and log no event: between step processes, or at launch.
_IDLE_TIMEOUT_S = {
    dg.DagsterRunStatus.STARTING: 600,
    dg.DagsterRunStatus.STARTED: 120,
    dg.DagsterRunStatus.CANCELING: 120,
}
_UNLOCKED_FILE_TIMEOUT_S = 10


@contextmanager
def hold_liveness_lock(directory: DataDirectory, run_id: str) -> Iterator[None]:
    """Hold a lock on behalf of `run_id`, which the system releases if this process dies."""
    path = directory.store / "running" / f"{run_id}.{os.getpid()}"
    try:
        with FileLock(path, thread_local=False):
            yield
    finally:
        path.unlink(missing_ok=True)


def fail_orphaned_runs(namespace: Namespace, instance: dg.DagsterInstance) -> None:
    """Fail our runs whose process was killed, which would stay STARTED and block the queue."""
    for record in namespace.list_active_runs(instance):
        run = record.dagster_run
        if run.status not in _IDLE_TIMEOUT_S:
            continue
        lock_paths = list((namespace.directory.store / "running").glob(f"{run.run_id}.*"))
        last_events = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        active_at = max([record.update_timestamp.timestamp(), *(e.timestamp for e in last_events)])
        timeout_s = _UNLOCKED_FILE_TIMEOUT_S if lock_paths else _IDLE_TIMEOUT_S[run.status]
        if time.time() - active_at > timeout_s and not any(map(_is_locked, lock_paths)):
            instance.report_run_failed(run, "The run's process ended without finishing it.")
            for path in lock_paths:
                path.unlink(missing_ok=True)


def _is_locked(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True


def clean_instance(
    namespace: Namespace, instance: dg.DagsterInstance, run: Run, run_id: str
) -> None:
    """After a full run has published, delete the partitions of absent drivers, and old runs."""
    if run.options.drivers is None:
        delete_other_partitions(namespace, instance, list_known_drivers(run.store), run_id)
        _prune_runs(namespace, instance, run.settings.operations.keep_runs)


def _prune_runs(namespace: Namespace, instance: dg.DagsterInstance, keep_runs: int) -> None:
    """Delete all but our newest `keep_runs` finished runs, and those that a status rests on."""
    finished = dg.RunsFilter(statuses=_FINISHED_STATUSES, tags=namespace.run_tags)
    old_run_ids = set(instance.get_run_ids(finished)[keep_runs:])
    if not old_run_ids:
        return
    for run_id in old_run_ids - _find_runs_with_latest_events(namespace, instance):
        instance.delete_run(run_id)
        with connect_to_events(instance) as connection:
            connection.execute(CHECK_TABLE.delete().where(CHECK_TABLE.c.run_id == run_id))
        # SQLite storage only empties the file of the run's log.
        for path in Path(instance.root_directory, "history", "runs").glob(f"{run_id}.db*"):
            path.unlink(missing_ok=True)


def _find_runs_with_latest_events(namespace: Namespace, instance: dg.DagsterInstance) -> set[str]:
    """Return the runs with a partition's latest materialization, failure or check evaluation."""
    keys = [key.to_string() for key in namespace.asset_keys]
    materialized = dg.DagsterEventType.ASSET_MATERIALIZATION.value
    planned = dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED.value
    events, checks = EVENT_TABLE.c, CHECK_TABLE.c
    latest_ids = [
        (events, [], events.dagster_event_type == materialized),
        (events, [], events.dagster_event_type.in_([materialized, planned])),
        (checks, [checks.check_name], sql.true()),
    ]
    run_ids: set[str] = set()
    with connect_to_events(instance) as connection:
        for columns, extra_columns, condition in latest_ids:
            ids = (
                sql.select(sql.func.max(columns.id))
                .where(columns.asset_key.in_(keys), condition)
                .group_by(columns.asset_key, columns.partition, *extra_columns)
            )
            query = sql.select(columns.run_id).where(columns.id.in_(ids)).distinct()
            run_ids.update(connection.execute(query).scalars())
    return run_ids
