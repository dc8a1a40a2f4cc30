"""Risky manoeuvres, and the adjustments that users make."""

from gg_pipeline.schemas.table import (
    DRIVER_ID,
    LATITUDE,
    LONGITUDE,
    NEAR_TRIP_END,
    TRIP_ID,
    Column,
    Table,
)

TRACE_MARGIN_S = 10
_LINE = Column("line", "INTEGER", "The line of `adjustments.csv`.")

MANOEUVRES = Table(
    "manoeuvres",
    "The detected `events`, before adjustments.",
    ("driver_id", "trip_id", "started_at"),
    (
        Column("event_id", "VARCHAR", "Derived from the driver and the peak, so it is stable."),
        DRIVER_ID,
        TRIP_ID,
        Column("started_at", "TIMESTAMPTZ", "The first risky second."),
        Column("utc_offset_s", "INTEGER", "Local time minus UTC, where the trip began."),
        Column("duration_s", "INTEGER", "From the first risky second to the end of the last."),
        Column("pattern", "VARCHAR", "The pattern of its own accelerations at the peak."),
        Column("peak_g", "DOUBLE", "The largest acceleration; an estimate on a slow tracker."),
        Column("lateral_g", "FLOAT", "The peak's lateral part; positive in a left turn."),
        Column("longitudinal_g", "FLOAT", "The peak's longitudinal part; negative when braking."),
        Column("severity", "VARCHAR", "`harsh` from `harsh_g` upwards, else `mild`."),
        Column("speed_mps", "FLOAT", "Speed at the peak, which is also where the position is."),
        LATITUDE,
        LONGITUDE,
        Column(
            "speed_trace_mps",
            "FLOAT[]",
            "A harsh event's speed each second, from 10 s before it to 10 s after it.",
        ),
    ),
)

EVENTS = Table(
    "events",
    "Each risky manoeuvre: a run of risky seconds, joined across gaps of up to 2 s.",
    MANOEUVRES.key,
    (
        *MANOEUVRES.columns,
        Column("excluded", "BOOLEAN", "Excluded by `adjustments.csv`: its seconds count as safe."),
        NEAR_TRIP_END,
    ),
)

EXCLUDED_EVENTS = Table(
    "excluded_events",
    "The events that each row of `adjustments.csv` excludes.",
    ("driver_id", "line"),
    (
        DRIVER_ID,
        _LINE,
        TRIP_ID,
        Column("started_at", "TIMESTAMPTZ", "The event's start."),
        Column("utc_offset_s", "INTEGER", "Local time minus UTC."),
        Column("duration_s", "DOUBLE", "The event's duration."),
        Column("pattern", "VARCHAR", "The event's pattern, or `speeding`."),
    ),
)

APPLIED_ADJUSTMENTS = Table(
    "applied_adjustments",
    "The rows of `adjustments.csv` that matched, once for each driver whom they affect.",
    ("driver_id", "line"),
    (
        DRIVER_ID,
        _LINE,
        Column("action", "VARCHAR", "`exclude` or `reassign`."),
        Column("description", "VARCHAR", "What was adjusted, in plain words."),
        Column("reason", "VARCHAR", "The reason given."),
    ),
)

PUBLISHED = (EVENTS, APPLIED_ADJUSTMENTS)
