"""Evidence for the score: its link to crashes, and its repeatability."""

from gg_pipeline.schemas.table import Column, Table

_DRIVER_MONTHS = Column("driver_months", "INTEGER", "Months of driving that have an earlier score.")
_CRASH_COUNT = Column("crash_count", "INTEGER", "Crashes in those driver-months.")
_SUMMARY = Column("summary", "VARCHAR", "What the evidence supports, in one plain sentence.")

CLAIMS_VALIDATION = Table(
    "claims_validation",
    "Whether the score predicts later crashes better than distance alone; needs dated crashes.",
    ("model",),
    (
        Column("model", "VARCHAR", "distance, or distance_and_score."),
        Column(
            "rate_ratio",
            "DOUBLE",
            "Factor on crashes per km for each doubling of relative risk. Null for distance, and "
            "with too few crashes.",
        ),
        Column("rate_ratio_low", "DOUBLE", "Lower end of its 95% interval, clustered by driver."),
        Column("rate_ratio_high", "DOUBLE", "Upper end of that interval."),
        Column("gini", "DOUBLE", "Gini index on later months than the fit: 0 is chance."),
        _CRASH_COUNT,
        Column("driver_count", "INTEGER", "Drivers in those driver-months."),
        _DRIVER_MONTHS,
        Column("crashes_needed", "INTEGER", "Crashes for 80% power at a rate ratio of 1.25."),
        Column("verdict", "VARCHAR", "predictive, inverse, inconclusive or too_few_crashes."),
        _SUMMARY,
        Column("note", "VARCHAR", "Crashes that were excluded, and why; else null."),
    ),
)

CLAIMS_LIFT = Table(
    "claims_lift",
    "Crashes against those that distance alone predicts, by band of earlier relative risk.",
    ("band",),
    (
        Column("band", "INTEGER", "From 1, the safest; up to five bands of about equal distance."),
        Column("relative_risk", "DOUBLE", "Mean earlier relative risk, weighted by distance."),
        _DRIVER_MONTHS,
        Column("distance_km", "DOUBLE", "Distance driven in those driver-months."),
        _CRASH_COUNT,
        Column("expected_crashes", "DOUBLE", "Crashes at the whole fleet's rate per km."),
        Column("lift", "DOUBLE", "Observed over expected crashes."),
        Column("lift_low", "DOUBLE", "Lower end of its exact 95% Poisson interval."),
        Column("lift_high", "DOUBLE", "Upper end of that interval."),
    ),
)

SCORE_REPEATABILITY = Table(
    "score_repeatability",
    "How well two halves of each scored driver's driving agree on the drivers' order.",
    ("method",),
    (
        Column("method", "VARCHAR", "How the driving is split: alternate_days."),
        Column("driver_count", "INTEGER", "Scored drivers with distance in both halves."),
        Column("distance_km", "DOUBLE", "Distance per driver to which the reliability applies."),
        Column("half_correlation", "DOUBLE", "Rank correlation of the halves' risk indices."),
        Column("reliability", "DOUBLE", "Spearman-Brown reliability; null with too few drivers."),
        Column("reliability_low", "DOUBLE", "Lower end of its 95% interval."),
        Column("reliability_high", "DOUBLE", "Upper end of that interval."),
        Column("distance_needed_km", "DOUBLE", "Distance per driver for a reliability of 0.8."),
        _SUMMARY,
    ),
)

PUBLISHED = (CLAIMS_VALIDATION, CLAIMS_LIFT, SCORE_REPEATABILITY)
