"""Declare the pipeline's checks as asset checks, and log the evaluations that have changed."""

import dagster as dg
import sqlalchemy as sql

from gg_pipeline.orchestration.asset_graph import ASSETS
from gg_pipeline.orchestration.events import EventReporter
from gg_pipeline.orchestration.internals import CHECK_TABLE, CheckTarget, connect_to_events
from gg_pipeline.orchestration.namespace import Namespace
from gg_pipeline.pipeline.checks import CHECKS, Check
from gg_pipeline.pipeline.partitions import list_known_drivers
from gg_pipeline.pipeline.run import Run

_Outcome = tuple[str, int | None]
"""An evaluation's status, and the id of the materialization that it was made on."""


def list_step_checks(step: str) -> list[Check]:
    """Return the checks on the assets of the step called `step`."""
    return [check for check in CHECKS if ASSETS[check.table.name].step == step]


def build_check_spec(namespace: Namespace, check: Check) -> dg.AssetCheckSpec:
    """Declare `check` to Dagster."""
    return dg.AssetCheckSpec(
        check.name,
        asset=namespace.get_asset_key(check.table.name),
        description=check.description,
        blocking=check.is_blocking,
        partitions_def=namespace.partitions if check.is_per_driver else None,
    )


def report_checks(reporter: EventReporter, run: Run, step: str) -> None:
    """Evaluate the checks of `step`, and log each result that the instance does not show yet."""
    for check in list_step_checks(step):
        key = reporter.namespace.get_asset_key(check.table.name)
        problems = check.find_problems(run)
        logged = _read_latest_outcomes(reporter.instance, key, check.name)
        severity = dg.AssetCheckSeverity["ERROR" if check.is_blocking else "WARN"]
        event_ids = _read_materialization_ids(reporter.instance, key, check)
        evaluations = []
        for driver in list_known_drivers(run.store) if check.is_per_driver else [None]:
            problem, event_id = problems.get(driver), event_ids.get(driver)
            if problem or logged.get(driver) != ("SUCCEEDED", event_id):
                target = event_id and CheckTarget(
                    storage_id=event_id, run_id=reporter.run.run_id, timestamp=reporter.started_at
                )
                evaluations.append(
                    dg.AssetCheckEvaluation(
                        key,
                        check.name,
                        passed=not problem,
                        target_materialization_data=target or None,
                        severity=severity,
                        description=problem,
                        blocking=check.is_blocking,
                        partition=driver,
                    )
                )
        reporter.store_events(step, evaluations)


def _read_materialization_ids(
    instance: dg.DagsterInstance, key: dg.AssetKey, check: Check
) -> dict[str | None, int]:
    if not check.is_per_driver:
        records = instance.fetch_materializations(key, 1).records
        return {None: records[0].storage_id} if records else {}
    event_type = dg.DagsterEventType.ASSET_MATERIALIZATION
    return dict(instance.get_latest_storage_id_by_partition(key, event_type).items())


def _read_latest_outcomes(
    instance: dg.DagsterInstance, key: dg.AssetKey, check_name: str
) -> dict[str | None, _Outcome]:
    columns = CHECK_TABLE.c
    latest_ids = (
        sql.select(sql.func.max(columns.id))
        .where(columns.asset_key == key.to_string(), columns.check_name == check_name)
        .group_by(columns.partition)
    )
    query = sql.select(
        columns.partition, columns.execution_status, columns.materialization_event_storage_id
    ).where(columns.id.in_(latest_ids))
    with connect_to_events(instance) as connection:
        return {row[0]: (row[1], row[2]) for row in connection.execute(query)}
