"""Drivers against a reference. A driver's rows depend on no other driver's."""

import numpy as np
import pandas as pd

from gg_pipeline.risk.drivers import Drivers, DriverTables
from gg_pipeline.risk.eligibility import compute_driver_eligibility, is_scorable
from gg_pipeline.risk.patterns import Thresholds, name_patterns
from gg_pipeline.risk.periods import score_months, score_recent_driving, score_whole_drivers
from gg_pipeline.risk.reference import Reference
from gg_pipeline.risk.trends import score_weeks
from gg_pipeline.schemas.risk import DRIVER_GMMS, RISK_GROUPS
from gg_pipeline.schemas.scores import (
    DRIVER_ELIGIBILITY,
    DRIVER_SCORES,
    MONTHLY_SCORES,
    SCORE_TRENDS,
    TRIP_RISKS,
)
from gg_pipeline.schemas.table import Table
from gg_pipeline.settings import RiskSettings


def name_components(components: pd.DataFrame, thresholds: Thresholds) -> pd.DataFrame:
    """Build `driver_gmms` by naming the centroid of each row of `mixture_components`."""
    patterns = name_patterns(components["lateral_g"], components["longitudinal_g"], thresholds)
    return components.assign(pattern=pd.array(patterns, dtype="str"))[DRIVER_GMMS.names]


def _build_scores(drivers: Drivers, reference: Reference, settings: RiskSettings) -> pd.DataFrame:
    scores = score_whole_drivers(drivers.trips, reference, drivers.scale, drivers.points[:, 1])
    interval = scores["score_low"].to_numpy(), scores["score_high"].to_numpy()
    adjusted, notes = (
        reference.speeds.adjust_scores(drivers, *interval)
        if reference.speeds
        else (np.nan, [None] * len(scores))
    )
    scores = scores.assign(speed_adjusted_score=adjusted, speed_note=pd.Series(notes, dtype="str"))
    recent = score_recent_driving(drivers.trips, reference, settings)
    return scores.merge(recent, "left", "driver_id")[DRIVER_SCORES.names]


def _build_trip_risks(drivers: Drivers) -> pd.DataFrame:
    trips = drivers.trips
    return trips.assign(
        risky_share=(trips["risky_seconds"] / trips["seconds"]).clip(upper=1),
        risk_index=trips["risky_sum_g"] / trips["seconds"] * drivers.scale[trips["driver_index"]],
    )[TRIP_RISKS.names]


def score_drivers(
    reference: Reference | None, tables: DriverTables, settings: RiskSettings
) -> dict[Table, pd.DataFrame]:
    """Score the drivers in `tables.driver_features`.

    Every driver gets trip risks and a status. Scores, months and weeks require a reference and
    enough driving.
    """
    everyone = Drivers.from_tables(tables)
    results = {table: table.empty() for table in (DRIVER_SCORES, MONTHLY_SCORES, SCORE_TRENDS)}
    features = everyone.features[is_scorable(everyone.features, settings)]
    if reference and len(features):
        scored = Drivers.from_tables(tables._replace(driver_features=features))
        results = {
            DRIVER_SCORES: _build_scores(scored, reference, settings),
            MONTHLY_SCORES: score_months(scored.trips, reference),
            SCORE_TRENDS: score_weeks(scored.trips, reference),
        }
    eligibility = compute_driver_eligibility(
        everyone.features, settings, has_reference=reference is not None
    )
    return results | {TRIP_RISKS: _build_trip_risks(everyone), DRIVER_ELIGIBILITY: eligibility}


def summarize_risk_groups(
    scores: pd.DataFrame, features: pd.DataFrame, reference: Reference | None
) -> pd.DataFrame:
    """Build `risk_groups` from `driver_scores` and `driver_features`, safest level first."""
    by_level = scores.merge(features, on="driver_id").sort_values("driver_id").groupby("risk_level")
    means = by_level[["risky_share", "instability_g", "risk_index"]].mean()
    table = means.assign(
        drivers=by_level.size().astype("int32"),
        grouping_rule=reference.grouping_rule if reference else "",
    )
    return table.reset_index().sort_values("risky_share", ignore_index=True)[RISK_GROUPS.names]
