"""The sensors that score new drivers, and that publish after a manual materialization."""

import json
import time
from collections.abc import Mapping
from typing import Any

import dagster as dg

from gg_pipeline.orchestration import internals, partitions
from gg_pipeline.orchestration.asset_graph import ASSETS, REPORTS, WAREHOUSE, Asset
from gg_pipeline.orchestration.history import fail_orphaned_runs
from gg_pipeline.orchestration.jobs import build_run_request
from gg_pipeline.orchestration.namespace import Namespace
from gg_pipeline.pipeline.graph import STAGES
from gg_pipeline.pipeline.partitions import (
    hash_pending_arrivals,
    list_known_drivers,
    open_published_store,
)
from gg_pipeline.schemas.risk import RISK_GROUPS
from gg_pipeline.settings import OperationSettings
from gg_pipeline.storage.database import read_manifest
from gg_pipeline.storage.locking import is_store_locked

MAX_ATTEMPT_COUNT = 3
_STALE_ASSETS_INTERVAL_S = 3
_MAX_WATCHED_RUN_COUNT = 200
_FLEET_FITTING_STEPS = {s.name for s in STAGES if s.peer_inputs and not s.is_per_driver}
_Attempts = dict[str, tuple[float, int]]
"""For each hash of arriving files: when it was first seen or last tried, and how often tried."""


def build_new_driver_sensor(
    namespace: Namespace, job: Any, settings: OperationSettings
) -> dg.SensorDefinition:
    """Return the sensor that runs `job` for each new driver whose files have arrived."""

    @dg.sensor(
        name=namespace.qualify_name("new_drivers"),
        job=job,
        minimum_interval_seconds=max(int(settings.settle_s / 2), 1),
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def request_new_drivers(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Register and score new drivers once their files have stopped growing."""
        instance, directory = context.instance, namespace.directory
        fail_orphaned_runs(namespace, instance)
        attempts = json.loads(context.cursor or "{}")
        arrivals = hash_pending_arrivals(directory)
        is_busy = bool(namespace.list_active_runs(instance))
        due, attempts = _select_due(
            arrivals, attempts, float("inf") if is_busy else settings.settle_s
        )
        drivers = sorted(filter(None, due))
        known_drivers = list_known_drivers(open_published_store(directory))
        partitions.add_partitions(namespace, instance, [*known_drivers, *drivers])
        if not due:
            return dg.SensorResult(
                None, "No new driver's files have settled.", json.dumps(attempts)
            )
        request = build_run_request(namespace, instance, drivers=drivers, newcomers=None in due)
        return dg.SensorResult([request], cursor=json.dumps(attempts))

    return request_new_drivers


def _select_due(
    arrivals: Mapping[str | None, str], attempts: Mapping[str, Any], settle_s: float
) -> tuple[set[str | None], _Attempts]:
    """Return whose files have settled, or are due for a retry, and the updated attempts.

    Files are watched rather than judged by their modification time, which copying can preserve.
    An arrival stays pending until it is published, so one that is still here has failed.
    """
    now, due, updated = time.time(), set(), {}
    for driver, version in arrivals.items():
        attempt = attempts.get(version)
        since, count = attempt if isinstance(attempt, list) else (now, 0)
        if count < MAX_ATTEMPT_COUNT and now - since >= settle_s * 2**count:
            due.add(driver)
            since, count = now, count + 1
        updated[version] = (since, count)
    return due, updated


def build_stale_assets_sensor(namespace: Namespace, job: Any) -> dg.SensorDefinition:
    """Return the sensor that runs `job` when the store and the warehouse or the UI differ."""

    @dg.sensor(
        name=namespace.qualify_name("stale_assets"),
        job=job,
        minimum_interval_seconds=_STALE_ASSETS_INTERVAL_S,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def request_publication(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """After a manual materialization or a backfill, update what is stale, and publish."""
        instance, directory = context.instance, namespace.directory
        cursor = json.loads(context.cursor or "{}")
        if not directory.store.is_dir() or is_store_locked(directory):
            return dg.SensorResult(None, "There is no store yet, or a run is using it.")
        active_runs = [record.dagster_run for record in namespace.list_active_runs(instance)]
        if any(run.job_name in namespace.job_names for run in active_runs):
            return dg.SensorResult(None, "A run that publishes is under way.")
        runs = _list_finished_manual_runs(namespace, instance)
        choices = _merge_selections(namespace, instance, runs, set(cursor.get("run_ids", ())))
        cursor["run_ids"] = [run.run_id for run in runs]
        difference = None if active_runs else _describe_difference(namespace, instance)
        is_due = choices is not None or difference not in (None, cursor.get("difference"))
        cursor["difference"] = difference
        if not is_due:
            return dg.SensorResult(None, "Nothing is waiting to be published.", json.dumps(cursor))
        request = build_run_request(namespace, instance, **(choices or {"drivers": []}))
        return dg.SensorResult([request], cursor=json.dumps(cursor))

    return request_publication


def _list_finished_manual_runs(
    namespace: Namespace, instance: dg.DagsterInstance
) -> list[dg.DagsterRun]:
    statuses = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]
    runs_filter = dg.RunsFilter(
        job_name=internals.IMPLICIT_ASSET_JOB_NAME, statuses=statuses, tags=namespace.run_tags
    )
    return list(instance.get_runs(runs_filter, limit=_MAX_WATCHED_RUN_COUNT))


def _merge_selections(
    namespace: Namespace,
    instance: dg.DagsterInstance,
    runs: list[dg.DagsterRun],
    seen_run_ids: set[str],
) -> dict[str, Any] | None:
    """Return the `FleetConfig` fields that complete what the new `runs` began, if anything must.

    Dagster splits "Materialize all" into many runs. The first is treated as selecting every
    asset and the others are skipped, so that publication does not wait for them.
    """
    drivers, assets = set[str](), list[Asset]()
    seen_backfill_ids = {
        run.tags.get(internals.BACKFILL_ID_TAG) for run in runs if run.run_id in seen_run_ids
    }
    for run in (run for run in runs if run.run_id not in seen_run_ids):
        backfill_id = run.tags.get(internals.BACKFILL_ID_TAG)
        backfill = instance.get_backfill(backfill_id) if backfill_id else None
        if backfill and namespace.asset_keys <= set(backfill.asset_selection or ()):
            if backfill_id not in seen_backfill_ids:
                assets += ASSETS.values()
            continue
        selected = [ASSETS[key.path[-1]] for key in run.asset_selection or ()]
        if not run.is_success or not {asset.name for asset in selected} & {WAREHOUSE, REPORTS}:
            assets += selected
            drivers |= partitions.get_run_partitions(namespace, instance, run) or set()
    if not assets:
        return None
    refit = any(asset.table is RISK_GROUPS for asset in assets)
    if refit or any(asset.step in _FLEET_FITTING_STEPS for asset in assets):
        return {"whole_fleet": True, "refit": refit}
    return {"drivers": sorted(drivers)}


def _describe_difference(namespace: Namespace, instance: dg.DagsterInstance) -> str | None:
    """Identify the store's state if it is unpublished, or published unknown to `instance`.

    What a terminated or failed run left is not published until a later run has completed it.
    """
    directory = namespace.directory
    manifest = read_manifest(directory)
    logged, _ = internals.get_latest_version(instance, namespace.get_asset_key(WAREHOUSE))
    is_current = manifest.tables == manifest.published and logged == manifest.snapshot
    if is_current or not manifest.tables or directory.unfinished_run_marker.exists():
        return None
    return str(manifest.sequence)
