"""Publish the committed tables as the warehouse, and record how a run ended."""

import logging
from contextlib import suppress
from datetime import UTC, datetime

import duckdb

from gg_pipeline.exceptions import GGError
from gg_pipeline.pipeline.alerts import set_run_failure
from gg_pipeline.pipeline.checks import CHECKS
from gg_pipeline.pipeline.executor import StageResult, run_all_stages
from gg_pipeline.pipeline.graph import get_producer
from gg_pipeline.pipeline.retention import expire_old_rows
from gg_pipeline.pipeline.run import Run
from gg_pipeline.pipeline.staleness import list_stale_stages
from gg_pipeline.pipeline.webhook import deliver_alerts
from gg_pipeline.schemas.catalog import PUBLISHED
from gg_pipeline.schemas.operations import ALERTS, RAW_SHARDS, SAMPLE_SHARDS
from gg_pipeline.settings import Settings
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.session import open_store
from gg_pipeline.storage.snapshots import (
    discard_replaced_snapshots,
    is_snapshot_current,
    publish_snapshot,
)
from gg_pipeline.storage.store import Store

logger = logging.getLogger(__name__)
_WAREHOUSE_TABLES = [table.name for table in (*PUBLISHED, RAW_SHARDS, SAMPLE_SHARDS)]


def publish_warehouse(run: Run) -> bool:
    """Publish the committed tables. Return whether a new snapshot was needed.

    Rows older than `retention_days` are deleted first, and the stages then run on what is left.

    Raises:
        GGError: A stage is stale, or a blocking check fails. Nothing is published.
    """
    store, manifest = run.store, run.store.manifest
    if has_expired := expire_old_rows(run):
        run_all_stages(run)
    if stale_stages := list_stale_stages(run):
        names = ", ".join(stage.name for stage in stale_stages)
        raise GGError(f"Nothing was published, because these stages are stale: {names}.")
    if manifest.tables != manifest.published:
        require_blocking_checks(run)
    store.write(ALERTS, set_run_failure(store.read_records(ALERTS), None, datetime.now(UTC)))
    is_needed = not is_snapshot_current(run.directory, manifest) or any(
        manifest.tables.get(name) != manifest.published.get(name) for name in _WAREHOUSE_TABLES
    )
    if is_needed or manifest.tables != manifest.published or manifest.requires_full_run:
        manifest.published, manifest.requires_full_run = dict(manifest.tables), False
        if is_needed:
            store.sync_files()
            publish_snapshot(run.directory, manifest)
            logger.info("Published %s.", manifest.snapshot)
        else:
            store.commit()
    if has_expired:
        discard_replaced_snapshots(run.directory, manifest)
    run.directory.unfinished_run_marker.unlink(missing_ok=True)
    deliver_alerts(store, run.settings.operations.webhook_url)
    return is_needed


def update_warehouse(run: Run) -> dict[str, StageResult]:
    """Run every stage without Dagster and publish. Return the stages that recomputed."""
    results = run_all_stages(run)
    publish_warehouse(run)
    return results


def require_blocking_checks(run: Run) -> None:
    """Raise `GGError` if a blocking check fails."""
    for check in CHECKS:
        for driver_id, message in check.find_problems(run).items() if check.is_blocking else ():
            subject = f" for driver {driver_id!r}" if driver_id else ""
            raise GGError(f"Nothing was published: {check.name} failed{subject}. {message}")


def record_run_failure(directory: DataDirectory, message: str) -> None:
    """Open the failed run's alert, and publish it beside the last published results.

    The next publication resolves it. This never raises, so that it cannot hide the run's error.
    """
    with suppress(GGError, OSError, duckdb.Error), open_store(directory) as store:
        directory.unfinished_run_marker.touch(0o600)
        _publish_failure_alert(store, directory, message)
        deliver_alerts(store, Settings.read(directory.settings).operations.webhook_url)


def _publish_failure_alert(store: Store, directory: DataDirectory, message: str) -> None:
    manifest, published = store.manifest, store.open_published()
    alerts = published.read_records(ALERTS)
    updated = set_run_failure(alerts, message, datetime.now(UTC))
    if updated == alerts:
        return
    store.write(ALERTS, updated)
    manifest.published[ALERTS.name] = manifest.tables[ALERTS.name]
    if producer := get_producer(ALERTS):
        manifest.stage_versions.pop(producer.name, None)
    store.commit()
    # After a repair, the published tables are incomplete until a run has rebuilt them.
    if manifest.snapshot and not (manifest.requires_full_run or manifest.damaged_tables):
        publish_snapshot(directory, manifest)
