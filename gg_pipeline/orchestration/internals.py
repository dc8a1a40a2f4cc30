"""Every import from Dagster's private modules.

The tests in `gg_pipeline_tests/orchestration` read the results back through Dagster's own status
resolvers, so that an upgrade that changes this private behaviour fails there.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import groupby
from logging import DEBUG
from typing import TYPE_CHECKING, Any, cast

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as CheckTarget,
)
from dagster._core.definitions.assets.job.asset_job import IMPLICIT_ASSET_JOB_NAME
from dagster._core.definitions.data_version import (
    CODE_VERSION_TAG,
    DATA_VERSION_IS_USER_PROVIDED_TAG,
    DATA_VERSION_TAG,
    DEFAULT_DATA_VERSION,
    NULL_EVENT_POINTER,
    extract_data_version_from_entry,
    get_input_data_version_tag,
    get_input_event_pointer_tag,
)
from dagster._core.definitions.dependency import NodeHandle
from dagster._core.events import (
    AssetMaterializationPlannedData,
    AssetObservationData,
    StepMaterializationData,
)
from dagster._core.instance.ref import InstanceRef
from dagster._core.storage.event_log import SqlEventLogStorage, SqliteEventLogStorage
from dagster._core.storage.event_log import schema as event_schema
from dagster._core.storage.runs import schema as run_schema
from dagster._core.storage.schedules import schema as schedule_schema
from dagster._core.storage.tags import (
    ASSET_PARTITION_RANGE_END_TAG,
    ASSET_PARTITION_RANGE_START_TAG,
    BACKFILL_ID_TAG,
    EXTERNALLY_MANAGED_ASSETS_TAG,
    PARTITION_NAME_TAG,
)
from sqlalchemy import Connection

if TYPE_CHECKING:
    from dagster._core.storage.runs import SqlRunStorage
    from dagster._core.storage.schedules import SqlScheduleStorage
    from dagster._core.workspace.context import WorkspaceProcessContext
    from dagster._daemon.controller import DagsterDaemonController
    from starlette.applications import Starlette

__all__ = [
    "ASSET_PARTITION_RANGE_END_TAG", "ASSET_PARTITION_RANGE_START_TAG",
    "BACKFILL_ID_TAG", "CODE_VERSION_TAG",
    "DATA_VERSION_IS_USER_PROVIDED_TAG", "DATA_VERSION_TAG",
    "EXTERNALLY_MANAGED_ASSETS_TAG", "IMPLICIT_ASSET_JOB_NAME",
    "PARTITION_NAME_TAG",
    "CheckTarget", "InstanceRef", "PlannedMaterialization", "SqliteEventLogStorage",
    "get_input_data_version_tag", "get_input_event_pointer_tag",
]  # fmt: skip

ASSET_TABLE = event_schema.AssetKeyTable
BACKFILL_TABLE = run_schema.BulkActionsTable
CHECK_TABLE = event_schema.AssetCheckExecutionsTable
EVENT_TABLE = event_schema.SqlEventLogStorageTable
RUN_TABLE = run_schema.RunsTable
RUN_TAG_TABLE = run_schema.RunTagsTable
TICK_TABLE = schedule_schema.JobTickTable
PlannedMaterialization = AssetMaterializationPlannedData
AssetEvent = (
    dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation | PlannedMaterialization
)

_BATCH_SIZE = 1000


def store_asset_events(
    instance: dg.DagsterInstance,
    run: dg.DagsterRun,
    step_key: str,
    asset_events: Sequence[AssetEvent],
) -> None:
    """Write `asset_events` to the log of `run` in batches, where `log_event` writes them singly."""
    node_handle, storage = NodeHandle(step_key, None), instance.event_log_storage
    events = [_wrap_asset_event(each, run.job_name, node_handle) for each in asset_events]
    for _, group in groupby(events, lambda event: (event.event_type_value, event.asset_key)):
        entries = [build_log_entry(run, "", DEBUG, time.time(), each) for each in group]
        # Postgres storage accepts a batch of materializations only.
        if isinstance(storage, SqliteEventLogStorage) or entries[0].asset_materialization:
            for start in range(0, len(entries), _BATCH_SIZE):
                storage.store_event_batch(entries[start : start + _BATCH_SIZE])
        else:
            for entry in entries:
                storage.store_event(entry)


def build_log_entry(
    run: dg.DagsterRun, message: str, level: int, timestamp: float, event: dg.DagsterEvent | None
) -> dg.EventLogEntry:
    """Return an entry for the log of `run`."""
    step_key = event.step_key if event else None
    return dg.EventLogEntry(  # type: ignore[no-untyped-call]
        None, level, message, run.run_id, timestamp, step_key, run.job_name, event
    )


def _wrap_asset_event(event: AssetEvent, job_name: str, node_handle: NodeHandle) -> dg.DagsterEvent:
    payload: Any = event
    event_type, verb = dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED, "Planned"
    if isinstance(event, dg.AssetMaterialization):
        event_type, verb = dg.DagsterEventType.ASSET_MATERIALIZATION, "Materialized"
        payload = StepMaterializationData(event)
    elif isinstance(event, dg.AssetObservation):
        event_type, verb = dg.DagsterEventType.ASSET_OBSERVATION, "Observed"
        payload = AssetObservationData(event)
    elif isinstance(event, dg.AssetCheckEvaluation):
        event_type, verb = dg.DagsterEventType.ASSET_CHECK_EVALUATION, "Checked"
    return dg.DagsterEvent(
        event_type.value,
        job_name,
        node_handle=node_handle,
        event_specific_data=payload,
        message=f"{verb} {event.asset_key.to_user_string()}.",
    )


def get_latest_version(instance: dg.DagsterInstance, key: dg.AssetKey) -> tuple[str, str]:
    """Return an asset's last data version and event id, as a dependant's provenance holds them."""
    for record in instance.get_asset_records([key]):
        if latest := record.asset_entry.last_materialization_record:
            version = extract_data_version_from_entry(latest.event_log_entry)
            return (version or DEFAULT_DATA_VERSION).value, str(latest.storage_id)
    return DEFAULT_DATA_VERSION.value, NULL_EVENT_POINTER


def find_attempting_runs(instance: dg.DagsterInstance, key: dg.AssetKey) -> dict[str, str]:
    """Return the run that planned each partition that has not been materialized since."""
    storage = instance.event_log_storage
    find = storage.get_latest_asset_partition_materialization_attempts_without_materializations
    return {partition: run_id for partition, (run_id, _) in find(key).items()}


@contextmanager
def suppress_automatic_materializations(context: dg.AssetExecutionContext) -> Iterator[None]:
    """Let a step yield outputs without Dagster logging materializations for them.

    Dagster would log each partition of the run, all with the same data version. The tag that
    turns this off is set only on this process's copy of the run, and only while the step yields.
    """
    tags: Any = context.get_step_execution_context().dagster_run.tags
    was_set = EXTERNALLY_MANAGED_ASSETS_TAG in tags
    tags.setdefault(EXTERNALLY_MANAGED_ASSETS_TAG, "true")
    try:
        yield
    finally:
        if not was_set:
            del tags[EXTERNALLY_MANAGED_ASSETS_TAG]


def connect_to_events(
    instance: dg.DagsterInstance, run_id: str | None = None
) -> AbstractContextManager[Connection]:
    """Connect to the SQL database with the log of `run_id`, or with the index of asset events."""
    storage = cast(SqlEventLogStorage, instance.event_log_storage)
    return storage.run_connection(run_id) if run_id else storage.index_connection()


def connect_to_runs(instance: dg.DagsterInstance) -> AbstractContextManager[Connection]:
    """Connect to the SQL database with the runs and backfills."""
    return cast("SqlRunStorage", instance.run_storage).connect()


def connect_to_ticks(instance: dg.DagsterInstance) -> AbstractContextManager[Connection]:
    """Connect to the SQL database with the sensor and schedule ticks."""
    return cast("SqlScheduleStorage", instance.schedule_storage).connect()


@contextmanager
def start_services(
    instance: dg.DagsterInstance, module_name: str, backfill_interval_s: float
) -> Iterator[tuple["Starlette", "WorkspaceProcessContext", "DagsterDaemonController"]]:
    """Start a code server and the daemon threads, and build the UI's ASGI application.

    Args:
        instance: The instance that all three use.
        module_name: The module that holds the definitions.
        backfill_interval_s: Seconds between backfill iterations, which Dagster fixes at 30.

    Yields:
        The application, the workspace that it shares with the daemons, and their controller.
    """
    from dagster._core.workspace.context import WorkspaceProcessContext
    from dagster._core.workspace.load_target import ModuleTarget
    from dagster._daemon.backfill import execute_backfill_iteration
    from dagster._daemon.controller import DagsterDaemonController, create_daemon_of_type
    from dagster._daemon.daemon import BackfillDaemon, IntervalDaemon
    from dagster._utils.log import configure_loggers
    from dagster_webserver.app import create_app_from_workspace_process_context

    class FrequentBackfillDaemon(IntervalDaemon[Any]):
        @classmethod
        def daemon_type(cls) -> str:
            return BackfillDaemon.daemon_type()

        def run_iteration(self, workspace_process_context: Any) -> Any:
            yield from execute_backfill_iteration(workspace_process_context, self._logger)

    configure_loggers(log_level="WARNING")
    target = ModuleTarget(module_name, None, instance.root_directory, None)
    with ExitStack() as stack:
        workspace = stack.enter_context(
            WorkspaceProcessContext(instance, target, dg.__version__, code_server_log_level="ERROR")
        )
        daemons = [
            stack.enter_context(
                FrequentBackfillDaemon(backfill_interval_s)
                if daemon_type == BackfillDaemon.daemon_type()
                else create_daemon_of_type(daemon_type, instance)
            )
            for daemon_type in instance.get_required_daemon_types()
        ]
        controller = stack.enter_context(DagsterDaemonController(workspace, daemons))
        yield create_app_from_workspace_process_context(workspace), workspace, controller
