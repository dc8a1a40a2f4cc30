"""Apply `retention_days`: archive old trips' summaries without positions, and delete their rows."""

import logging
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.pipeline.purging import purge_rows
from gg_pipeline.pipeline.run import Run
from gg_pipeline.pipeline.shard_splitting import OwnedRows
from gg_pipeline.pipeline.staleness import list_stale_stages
from gg_pipeline.pipeline.time_spans import Span, convert_to_naive_utc
from gg_pipeline.privacy import POSITION_COLUMNS
from gg_pipeline.schemas import operations
from gg_pipeline.schemas.assignment import VEHICLE_PREFIX
from gg_pipeline.schemas.inputs import SPAN_COLUMNS
from gg_pipeline.schemas.preprocessing import CLEANED_TRIPS
from gg_pipeline.schemas.retention import ARCHIVES, EXPIRED_TRIPS
from gg_pipeline.storage.arrow_rows import match_trips
from gg_pipeline.storage.store import Store

logger = logging.getLogger(__name__)
_TRIP_MARGIN = timedelta(seconds=10)


def expire_old_rows(run: Run) -> bool:
    """Expire each trip that began before the cutoff. Return whether the store has changed.

    Only a run for the whole fleet whose stages are all current does this, because every row must
    have been summarized first. A driver whose stage has failed keeps their rows until it succeeds.
    """
    store, retention_days = run.store, run.settings.operations.retention_days
    if retention_days is None or run.options.drivers is not None:
        return False
    cutoff = datetime.now(UTC) - timedelta(days=retention_days)
    first_at = pc.min(store.read(operations.PARSED_SHARDS)["first_at"]).as_py()
    if first_at is None or first_at >= cutoff or not _is_summarized(run):
        return False
    failed_ids = set(store.read(operations.STAGE_FAILURES)["driver_id"].to_pylist())
    trips = store.read_frame(CLEANED_TRIPS)
    trips = trips[(trips["started_at"] < cutoff) & ~trips["driver_id"].isin(failed_ids)]
    horizons = _find_horizons(trips, cutoff)

    def list_spans(owner: str) -> list[Span]:
        if owner in failed_ids or (failed_ids and owner.startswith(VEHICLE_PREFIX)):
            return []
        return [dict.fromkeys(SPAN_COLUMNS) | {"end": convert_to_naive_utc(horizons[owner])}]

    parsed = OwnedRows(*map(store.read, (operations.PARSED_SHARDS, operations.PARSED_FILE_ROWS)))
    remaining, deleted_counts = purge_rows(store.files, parsed, list_spans)
    if not deleted_counts:
        return False
    _archive_trips(store, trips)
    versions = store.read_records(operations.FILE_VERSIONS)
    for version in versions:
        version["expired_row_count"] += deleted_counts[version["path"]]
    store.write(operations.FILE_VERSIONS, versions)
    store.write(operations.PARSED_SHARDS, remaining.shards)
    store.write(operations.PARSED_FILE_ROWS, remaining.file_rows)
    store.manifest.stage_versions.pop("parse_recordings", None)
    store.commit()
    logger.info("Deleted %d rows from before %s.", deleted_counts.total(), f"{cutoff:%Y-%m-%d}")
    return True


def _is_summarized(run: Run) -> bool:
    """Return whether each parsed row has reached every stage that has no peer to wait for."""
    stale_stages = list_stale_stages(run, strict=False)
    return all(stage.peer_inputs for stage in stale_stages)


def _find_horizons(trips: pd.DataFrame, cutoff: datetime) -> dict[str, datetime]:
    """Return the time before which each owner's rows expire. A trip is never cut in two."""
    horizons: dict[str, datetime] = defaultdict(lambda: cutoff)
    straddling = trips[trips["ended_at"] >= cutoff - _TRIP_MARGIN].fillna({"vehicle_id": ""})
    for driver_id, vehicle_id, ended_at in straddling[
        ["driver_id", "vehicle_id", "ended_at"]
    ].to_numpy():
        for owner in (driver_id, VEHICLE_PREFIX + vehicle_id):
            horizons[owner] = max(horizons[owner], ended_at + _TRIP_MARGIN)
    return horizons


def _archive_trips(store: Store, trips: pd.DataFrame) -> None:
    """Add `trips` to the archives, in place of any archived trips that they overlap.

    They overlap when an expired file has been parsed again, such as after a change of settings.
    """
    archived = store.read_frame(EXPIRED_TRIPS)
    latest = pd.merge_asof(
        archived.sort_values("ended_at"),
        trips[["driver_id", "started_at", "ended_at"]].sort_values("started_at"),
        left_on="ended_at",
        right_on="started_at",
        by="driver_id",
        suffixes=("", "_new"),
    )
    superseded = latest[latest["ended_at_new"] >= latest["started_at"]]
    new, old = (
        pa.Table.from_pandas(rows[["driver_id", "trip_id"]], preserve_index=False).cast(
            pa.schema({"driver_id": pa.string(), "trip_id": pa.string()})
        )
        for rows in (trips, superseded)
    )
    for table, archive in ARCHIVES.items():
        rows, kept = store.read(table), store.read(archive)
        rows = rows.filter(match_trips(rows, new))
        for name in set(POSITION_COLUMNS).intersection(table.names):
            rows = rows.set_column(table.names.index(name), name, pa.nulls(len(rows), pa.float64()))
        kept = kept.filter(pc.invert(match_trips(kept, old)))
        store.write(archive, pa.concat_tables([kept, rows]))
