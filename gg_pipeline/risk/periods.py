"""Scores of any set of trips: a date range, a month, or a driver's recent driving.

A period's score and interval depend on its own trips and the reference alone.
"""

from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gg_pipeline.risk.base import Floats, Integers, Mask, divide_or_zero, sum_by_group
from gg_pipeline.risk.eligibility import compute_exposure, is_scorable
from gg_pipeline.risk.main_pattern import find_main_patterns
from gg_pipeline.risk.noise import Noise, Totals, compute_difference_statistic, index_subperiods
from gg_pipeline.risk.reference import Reference
from gg_pipeline.risk.risk_index import compute_performance_score
from gg_pipeline.schemas.recordings import UNDATED_BEFORE_S
from gg_pipeline.schemas.scores import MONTHLY_SCORES, RECENT_COLUMNS
from gg_pipeline.settings import RiskSettings

_EPOCH = date(1970, 1, 1)
_UNSEEN_ROAD_RELATIVE_RISK = 2.5
"""The risk, over the baseline, that a calm driver can show on roads unlike the recorded ones."""
_CHANGE_SIGNIFICANCE_LEVEL = 0.05


def convert_to_dates(days: ArrayLike) -> np.ndarray:
    """Convert days since 1970 to `datetime.date` objects."""
    return np.asarray(days, np.int64).astype("datetime64[D]").astype(object)


def select_dated_trips(trips: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows of `trip_totals` whose recordings have no real date."""
    return trips[trips["local_day"] >= UNDATED_BEFORE_S // 86_400]


def index_drivers(trips: pd.DataFrame) -> Integers:
    """Number the drivers of `trips` from 0, in ascending order of `driver_id`."""
    return np.asarray(pd.factorize(trips["driver_id"], sort=True)[0], np.int64)


def _compute_rate_interval(
    trips: pd.DataFrame, period_index: Integers, totals: Totals, reference: Reference
) -> tuple[Floats, Floats]:
    # A device's calibration error is systematic, so it does not average out over trips.
    error_s = sum_by_group(period_index, trips["scale_deviation"] * trips["seconds"])
    noise = Noise.from_trips(trips, period_index, reference.spread)
    low_g, high_g = noise.compute_interval(totals, error_s / totals.seconds)
    # With probability 2 ** -n, all n trips were on the easier half of the driver's roads.
    unseen_share = 0.5**totals.effective_trip_count
    baseline_rate_g = divide_or_zero(reference.baseline_risk_index, reference.period_scale)
    unseen_excess_g = _UNSEEN_ROAD_RELATIVE_RISK * baseline_rate_g - totals.rate_g
    return low_g, np.maximum(high_g, totals.rate_g + unseen_share * unseen_excess_g)


def score_periods(
    trips: pd.DataFrame, period_index: Integers, reference: Reference, scale: Floats | None = None
) -> pd.DataFrame:
    """Score sets of trips by the limit of equation 9, with 90% intervals.

    Args:
        trips: Rows of `trip_totals`.
        period_index: Each trip's period, numbered from 0 with no gaps. A period has one driver.
        reference: The reference to score against.
        scale: Equation 9 over its limit, for each period. By default, the reference's constant.

    Returns:
        One row per period: `driver_id`, its exposure, and the score columns of `scores`.
    """
    totals = Totals.from_trips(trips, period_index)
    factor = reference.period_scale if scale is None else scale
    low_g, high_g = _compute_rate_interval(trips, period_index, totals, reference)
    risk_index, low_g, high_g = factor * totals.rate_g, factor * low_g, factor * high_g
    by_period = trips.groupby(period_index)
    exposure = ["seconds", "distance_km", "seconds_without_speed", "night_seconds"]
    sums = by_period[[*exposure, "magnitude_sum_g"]].sum(min_count=1)
    baseline = reference.baseline_risk_index
    return sums[exposure].assign(
        driver_id=by_period["driver_id"].first(),
        trips=by_period.size().astype("int32"),
        first_day=by_period["local_day"].min(),
        last_day=by_period["local_day"].max(),
        risky_share=divide_or_zero(totals.risky_seconds, totals.seconds),
        mean_magnitude_g=sums["magnitude_sum_g"] / sums["seconds"],
        risk_index=risk_index,
        score=compute_performance_score(risk_index, baseline),
        score_low=compute_performance_score(high_g, baseline),
        score_high=compute_performance_score(low_g, baseline),
        relative_risk=reference.compute_relative_risk(risk_index),
        relative_risk_low=reference.compute_relative_risk(low_g),
        relative_risk_high=reference.compute_relative_risk(high_g),
        percentile=reference.compute_percentile(risk_index),
        baseline_risk_index=baseline,
        reference_id=reference.reference_id,
    )


def score_whole_drivers(
    trips: pd.DataFrame,
    reference: Reference,
    scale: Floats | None = None,
    instability_g: Floats | None = None,
) -> pd.DataFrame:
    """Score each driver's `trips` as one period, with a risk level and a main pattern.

    Args:
        trips: Rows of `trip_totals`.
        reference: The reference to score against.
        scale: As in `score_periods`, for each driver in ascending order of `driver_id`.
        instability_g: Equation 5 for each driver. By default, the mean distance from the origin,
            which is additive and nearly equal to it.
    """
    driver_index = index_drivers(trips)
    scores = score_periods(trips, driver_index, reference, scale)
    distance_g = scores["mean_magnitude_g"] if instability_g is None else instability_g
    points = np.column_stack([scores["risky_share"], distance_g]).astype(float)
    levels = reference.groups.assign_levels(points, scores["risk_index"].to_numpy())
    patterns = find_main_patterns(
        trips, driver_index, reference.pattern_shares, reference.spread.dispersion_g
    )
    return scores.assign(risk_level=levels).join(patterns)


def score_date_range(
    trips: pd.DataFrame,
    reference: Reference,
    settings: RiskSettings,
    start: date | None,
    end: date | None,
) -> pd.DataFrame:
    """Score the drivers with enough driving from local date `start` to `end`, both included."""
    first_day, last_day = ((day - _EPOCH).days for day in (start or date.min, end or date.max))
    trips = select_dated_trips(trips)
    scores = score_whole_drivers(trips[trips["local_day"].between(first_day, last_day)], reference)
    return scores[is_scorable(scores, settings)].reset_index(drop=True)


def score_months(trips: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    """Build `monthly_scores` from rows of `trip_totals`."""
    trips = select_dated_trips(trips)
    months = trips["local_day"].to_numpy(np.int64).astype("datetime64[D]").astype("datetime64[M]")
    month_index, _ = index_subperiods(index_drivers(trips), months.astype(np.int64))
    scores = score_periods(trips, month_index, reference)
    first_days = months[np.unique(month_index, return_index=True)[1]].astype("datetime64[D]")
    return scores.assign(
        month=convert_to_dates(first_days),
        hours=scores["seconds"] / 3600,
        night_share=scores["night_seconds"] / scores["seconds"],
    )[MONTHLY_SCORES.names]


def _select_latest_window(trips: pd.DataFrame, settings: RiskSettings) -> Mask:
    """Select each driver's last `recent_days`, extended by whole days to `provisional_km`."""
    day_index, driver_index = index_subperiods(
        index_drivers(trips), -trips["local_day"].to_numpy(np.int64)
    )
    exposure = compute_exposure(trips, settings.provisional_km, settings.provisional_hours)
    day_exposure = pd.Series(sum_by_group(day_index, exposure))
    later_exposure = (day_exposure.groupby(driver_index).cumsum() - day_exposure).to_numpy()
    age_days = trips.groupby("driver_id")["local_day"].transform("max") - trips["local_day"]
    return (age_days.to_numpy() < settings.recent_days) | (later_exposure[day_index] < 1)


def name_changes(direction: Floats) -> "pd.Series[str]":
    """Return `worse` where `direction` is positive, `better` where negative, and else null."""
    return pd.Series(np.sign(direction)).map({1: "worse", -1: "better"}).astype("str")


def score_recent_driving(
    trips: pd.DataFrame, reference: Reference, settings: RiskSettings
) -> pd.DataFrame:
    """Score each driver's latest window of `trip_totals`, and compare it with the one before."""
    trips = select_dated_trips(trips)
    is_recent = _select_latest_window(trips, settings)
    is_kept = is_recent.copy()
    is_kept[~is_recent] = _select_latest_window(trips[~is_recent], settings)
    trips, is_recent = trips[is_kept], is_recent[is_kept]
    period_index, driver_index = index_subperiods(index_drivers(trips), 1 - is_recent)
    scores = score_periods(trips, period_index, reference)

    # Each driver's recent window is followed by the previous one, if there is one.
    is_previous = np.diff(driver_index, prepend=-1) == 0
    has_previous = np.roll(is_previous & is_scorable(scores, settings), -1)
    totals = Totals.from_trips(trips, period_index)
    previous = Totals(*np.roll(totals.to_array(), -1, axis=1) * has_previous)
    noise = Noise.from_trips(trips, period_index, reference.spread, driver_index)
    statistic = compute_difference_statistic(totals, previous, noise)
    limit = noise.compute_critical_value(1 - _CHANGE_SIGNIFICANCE_LEVEL / 2)
    recent = scores.add_prefix("recent_").assign(
        driver_id=scores["driver_id"],
        recent_from=convert_to_dates(scores["first_day"]),
        recent_to=convert_to_dates(scores["last_day"]),
        previous_score=scores["score"].shift(-1).where(has_previous),
        recent_change=name_changes(statistic * (abs(statistic) > limit)),
    )
    names = ["driver_id", *(column.name for column in RECENT_COLUMNS)]
    return recent[names].take(np.flatnonzero(~is_previous))
