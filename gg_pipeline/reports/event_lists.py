"""The harsh and speeding events that a driver's page lists, with the privacy rule applied."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from string import ascii_uppercase

import numpy as np
import pandas as pd

from gg_pipeline import privacy
from gg_pipeline.reports.context import ReportContext
from gg_pipeline.reports.rendering import Record, to_records
from gg_pipeline.schemas.events import TRACE_MARGIN_S
from gg_pipeline.visualization.map_layers import MapLayers

_MAX_HARSH_COUNT, _MAX_SPEEDING_COUNT = 6, 4
_KMH_PER_MPS = 3.6


@dataclass(frozen=True)
class EventList:
    """The listed events, newest first, and the counts of all events that were not excluded."""

    records: list[Record]
    total_count: int
    recent_count: int


def list_events(
    context: ReportContext, layers: MapLayers, recent_from: date | None
) -> tuple[EventList, EventList]:
    """Return one driver's harsh events and speeding events.

    Each list takes the most severe events from `recent_from` on, then the most severe earlier ones.
    An event whose position may be published gets a map `label` and a `street_name`.
    """
    events, speeding = context["events"], context["speeding_events"]
    excess_kmh = speeding["max_speed_kmh"] - speeding["limit_kmh"]
    harsh = events[events["severity"] == "harsh"]
    map_labels = iter(ascii_uppercase)

    def build_list(rows: pd.DataFrame, severity_column: str, max_count: int) -> EventList:
        rows = add_local_time(rows[~rows["excluded"].to_numpy(bool)], context["trips"])
        rows["is_recent"] = rows["local_time"] >= pd.Timestamp(recent_from)
        listed = rows.sort_values(["is_recent", severity_column], ascending=False).head(max_count)
        listed = listed.sort_values("started_at", ascending=False)
        records = _locate_events(listed, context, layers, map_labels)
        return EventList(records, len(rows), int(rows["is_recent"].sum()))

    harsh_list = build_list(harsh, "peak_g", _MAX_HARSH_COUNT)
    for record in harsh_list.records:
        record["trace"] = build_speed_trace(record["speed_trace_mps"], record["duration_s"])
    return harsh_list, build_list(
        speeding.assign(excess_kmh=excess_kmh), "excess_kmh", _MAX_SPEEDING_COUNT
    )


def add_local_time(rows: pd.DataFrame, trips: pd.DataFrame) -> pd.DataFrame:
    """Add `local_time`: `started_at` at the UTC offset of the row's trip, among one driver's."""
    offsets_s = trips.set_index("trip_id")["utc_offset_s"].reindex(rows["trip_id"]).to_numpy()
    utc_time = rows["started_at"].dt.tz_localize(None)
    return rows.assign(local_time=utc_time + pd.to_timedelta(offsets_s, "s"))


def _locate_events(
    events: pd.DataFrame, context: ReportContext, layers: MapLayers, map_labels: Iterator[str]
) -> list[Record]:
    public = privacy.mask_private_positions(
        events, context["trip_ends"], context.settings.cleaning.private_end_m
    )
    is_private = public["latitude_deg"].isna() & events["latitude_deg"].notna()
    records = to_records(public.assign(is_private=is_private, label=None, street_name=None))
    for record in records:
        if record["latitude_deg"] is not None:
            position_deg = np.array([record["latitude_deg"], record["longitude_deg"]])
            record.update(label=next(map_labels), street_name=layers.find_street_name(position_deg))
    return records


def build_speed_trace(speeds_mps: np.ndarray | None, duration_s: float) -> Record | None:
    """Return the geometry of a speed chart in a 100 × 100 box, or None if no speed is known.

    Args:
        speeds_mps: One speed per second, from `TRACE_MARGIN_S` before the event. NaN is unknown.
        duration_s: The event's duration.
    """
    speeds_kmh = np.asarray([] if speeds_mps is None else speeds_mps, float) * _KMH_PER_MPS
    seconds = np.flatnonzero(np.isfinite(speeds_kmh))
    if len(seconds) < 2:
        return None
    axis_max_kmh = 20 * (speeds_kmh[seconds].max() // 20 + 1)
    units_per_s = 100 / (len(speeds_kmh) - 1)
    points = zip(seconds * units_per_s, 100 - 100 * speeds_kmh[seconds] / axis_max_kmh, strict=True)
    # A sample's acceleration is centred on its second, so the event extends beyond both samples.
    event_s = np.array([TRACE_MARGIN_S - 1, TRACE_MARGIN_S + duration_s])
    start_kmh, end_kmh = np.interp(event_s, seconds, speeds_kmh[seconds])
    return {
        "points": " ".join(f"{x:.1f},{y:.1f}" for x, y in points),
        "event_x": event_s[0] * units_per_s,
        "event_width": np.ptp(event_s) * units_per_s,
        "axis_max_kmh": axis_max_kmh,
        "start_kmh": start_kmh,
        "end_kmh": end_kmh,
    }
