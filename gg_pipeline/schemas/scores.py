"""Scores of drivers, months, weeks and trips."""

from gg_pipeline.schemas.risk import DISTANCE, RISK_INDEX, RISK_LEVEL, RISKY_SHARE, SECONDS
from gg_pipeline.schemas.spatial import ROAD_SCORES
from gg_pipeline.schemas.speeding import MONTHLY_SPEEDING
from gg_pipeline.schemas.table import DRIVER_ID, TRIP_ID, Column, Table


def _declare_estimate(name: str, description: str) -> tuple[Column, Column, Column]:
    return (
        Column(name, "DOUBLE", description),
        Column(f"{name}_low", "DOUBLE", "Lower end of its 90% interval."),
        Column(f"{name}_high", "DOUBLE", "Upper end of its 90% interval."),
    )


_SCORE = _declare_estimate("score", "100 times the baseline over the risk index, at most 100.")
_RELATIVE_RISK = _declare_estimate("relative_risk", "The risk index over the baseline, uncapped.")
_REFERENCE_ID = Column("reference_id", "VARCHAR", "The fleet reference that the score is against.")
RECENT_COLUMNS = (
    *_declare_estimate("recent_score", "The score of the driver's last `recent_days`."),
    Column("recent_from", "DATE", "The first local date with driving in that window."),
    Column("recent_to", "DATE", "The last local date with driving in that window."),
    Column("previous_score", "DOUBLE", "The score of the window before it; null if there is none."),
    Column("recent_change", "VARCHAR", "worse or better if they differ beyond noise; else null."),
)

DRIVER_SCORES = Table(
    "driver_scores",
    "The columns of `scores` that depend on the driver's samples and the reference alone.",
    ("driver_id",),
    (
        DRIVER_ID,
        RISK_LEVEL,
        RISK_INDEX,
        *_SCORE,
        Column(
            "speed_adjusted_score",
            "DOUBLE",
            "The score against the baseline drivers at this driver's speeds; null without speed.",
        ),
        Column(
            "speed_note",
            "VARCHAR",
            "Why the speed-adjusted score lies outside the score's interval; else null.",
        ),
        Column("baseline_risk_index", "DOUBLE", "The risk index that scores 100, in g."),
        _REFERENCE_ID,
        *_RELATIVE_RISK,
        Column("percentile", "DOUBLE", "Percentage of the reference's drivers who are riskier."),
        *RECENT_COLUMNS,
        Column(
            "main_pattern",
            "VARCHAR",
            "The pattern whose share of the risk exceeds the baseline's beyond noise; null if the "
            "risk is spread as the baseline's is.",
        ),
        Column("main_pattern_share", "DOUBLE", "That pattern's share of the driver's risk."),
        Column("baseline_pattern_share", "DOUBLE", "Its share of the baseline drivers' risk."),
    ),
)

SCORES = Table(
    "scores",
    "Each scored driver's level and score. 100 is as calm as the safest group's average.",
    DRIVER_SCORES.key,
    (
        *DRIVER_SCORES.columns,
        *ROAD_SCORES.columns[1:],
        Column("assessed_share", "DOUBLE", "Share of the distance driven that the score rests on."),
        Column("last_driven_at", "TIMESTAMPTZ", "The end of the driver's latest trip."),
    ),
)

MONTHLY_SCORES = Table(
    "monthly_scores",
    "The columns of `period_scores` that depend on the driver's samples and the reference alone.",
    ("driver_id", "month"),
    (
        DRIVER_ID,
        Column("month", "DATE", "The first day of the month, in local time."),
        RISK_INDEX,
        *_SCORE,
        *_RELATIVE_RISK,
        DISTANCE,
        Column("hours", "DOUBLE", "Hours of driving with both accelerations."),
        Column("night_share", "DOUBLE", "Share of those hours from 22:00 to 05:00 local time."),
        _REFERENCE_ID,
    ),
)

PERIOD_SCORES = Table(
    "period_scores",
    "Each scored driver's score by calendar month, on the trips begun in that month alone.",
    MONTHLY_SCORES.key,
    (
        *MONTHLY_SCORES.columns,
        MONTHLY_SPEEDING.columns[-1],
        Column("harsh_events", "INTEGER", "Harsh events that are not excluded."),
    ),
)

SCORE_TRENDS = Table(
    "score_trends",
    "Each scored driver's score week by week, all under the current reference.",
    ("driver_id", "week"),
    (
        DRIVER_ID,
        Column("week", "DATE", "The week's Monday, in local time."),
        Column("trips", "INTEGER", "Trips begun that week."),
        SECONDS,
        RISK_INDEX,
        *_SCORE,
        Column("changed", "BOOLEAN", "Whether risk differs from the weeks before beyond noise."),
        Column("change", "VARCHAR", "worse or better where it changed; else null."),
        _REFERENCE_ID,
        Column("alert", "VARCHAR", "sudden_rise or slow_drift, as of that week; else null."),
    ),
)

TRIP_RISKS = Table(
    "trip_risks",
    "Each trip's risk. Weighted by time, a driver's trips average to the driver's risk index.",
    ("driver_id", "trip_id"),
    (DRIVER_ID, TRIP_ID, RISKY_SHARE, RISK_INDEX),
)

DRIVER_ELIGIBILITY = Table(
    "driver_eligibility",
    "Whether each driver with G-G samples has a score.",
    ("driver_id",),
    (
        DRIVER_ID,
        Column("status", "VARCHAR", "scored, provisional or unscored."),
        Column("reason", "VARCHAR", "Why the score is provisional or missing; else null."),
    ),
)

GROUP_SCORES = Table(
    "group_scores",
    "A summary of each group in `drivers.csv`.",
    ("group",),
    (
        Column("group", "VARCHAR", "The group."),
        Column("drivers", "INTEGER", "Its scored drivers."),
        Column("high_risk_drivers", "INTEGER", "Those of them at the high level."),
        Column("median_score", "DOUBLE", "Their median score."),
        Column("median_recent_score", "DOUBLE", "Their median recent score."),
        DISTANCE,
    ),
)

PUBLISHED = (SCORES, PERIOD_SCORES, SCORE_TRENDS, GROUP_SCORES)
