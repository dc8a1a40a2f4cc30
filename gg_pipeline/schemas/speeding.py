"""Driving over a known speed limit."""

from gg_pipeline.schemas.table import (
    DRIVER_ID,
    LATITUDE,
    LONGITUDE,
    NEAR_TRIP_END,
    TRIP_ID,
    Column,
    Table,
)

_KNOWN_LIMIT = Column("known_limit_km", "DOUBLE", "Distance driven where the limit is known.")

SPEEDING_EPISODES = Table(
    "speeding_episodes",
    "The detected `speeding_events`, before adjustments.",
    ("driver_id", "trip_id", "started_at"),
    (
        Column("event_id", "VARCHAR", "Derived from the driver and the start, so it is stable."),
        DRIVER_ID,
        TRIP_ID,
        Column("started_at", "TIMESTAMPTZ", "The first sample over the limit."),
        Column("utc_offset_s", "INTEGER", "Local time minus UTC, where the trip began."),
        Column("duration_s", "DOUBLE", "Time over the limit."),
        Column("distance_km", "DOUBLE", "Distance driven in that time."),
        Column("limit_kmh", "DOUBLE", "The limit at the highest speed."),
        Column("limit_source", "VARCHAR", "`recording`, `sign` or `map`."),
        Column("max_speed_kmh", "DOUBLE", "The highest speed. The position is where it occurred."),
        LATITUDE,
        LONGITUDE,
    ),
)

LIMIT_COVERAGE = Table(
    "limit_coverage",
    "The trips on which a speed limit is known.",
    ("driver_id", "trip_id"),
    (DRIVER_ID, TRIP_ID, _KNOWN_LIMIT),
)

SPEEDING_EVENTS = Table(
    "speeding_events",
    "Each episode of at least 10 s at more than 5 km/h over a known limit.",
    ("driver_id", "started_at", "trip_id"),
    (
        *SPEEDING_EPISODES.columns,
        Column("excluded", "BOOLEAN", "Excluded by `adjustments.csv`, and counted as compliant."),
        NEAR_TRIP_END,
    ),
)

DRIVER_SPEEDING = Table(
    "driver_speeding",
    "Each driver's speeding. It is never part of a score.",
    ("driver_id",),
    (
        DRIVER_ID,
        _KNOWN_LIMIT,
        Column("speeding_km", "DOUBLE", "Distance in speeding events that are not excluded."),
        Column(
            "speeding_share", "DOUBLE", "`speeding_km` over `known_limit_km`; null if that is 0."
        ),
        Column("event_count", "INTEGER", "The number of those events."),
    ),
)

MONTHLY_SPEEDING = Table(
    "monthly_speeding",
    "Speeding by the local month in which each trip began. Joined into `period_scores`.",
    ("driver_id", "month"),
    (
        DRIVER_ID,
        Column("month", "DATE", "The month's first day."),
        Column(
            "speeding_share",
            "DOUBLE",
            "Share of the distance with a known limit that was speeding; null if there is none.",
        ),
    ),
)

PUBLISHED = (SPEEDING_EVENTS, DRIVER_SPEEDING)
