"""Weekly scores, and tests for a sudden change and for a slow upward drift."""

import numpy as np
import pandas as pd

from gg_pipeline.risk.base import Floats, Integers, Mask, divide_or_zero
from gg_pipeline.risk.noise import (
    Noise,
    Totals,
    compute_cube_root_deviation,
    compute_difference_statistic,
    index_subperiods,
)
from gg_pipeline.risk.periods import (
    convert_to_dates,
    index_drivers,
    name_changes,
    score_periods,
    select_dated_trips,
)
from gg_pipeline.risk.reference import Reference
from gg_pipeline.schemas.scores import SCORE_TRENDS

_EPOCH_WEEKDAY = 3
_COMPARISON_WEEKS = 8
_CHANGE_TAIL_PROBABILITY = 0.0075
_RISE_TAIL_PROBABILITY = 0.0005
"""Per test and week. An alert needs stronger evidence than `changed`: it interrupts someone."""
_DRIFT_TAIL_PROBABILITY = 0.004
_MIN_DRIFT_WEEKS, _MAX_DRIFT_WEEKS = 8, 39
_MIN_RELATIVE_RISE = 0.15
"""With very much driving, a rise below this is significant but not worth an alert."""


def _find_lagged_rows(driver_index: Integers, lags: range) -> tuple[Integers, Mask]:
    """Return the row `lag` rows before each row, and whether it is the same driver's."""
    rows = np.arange(len(driver_index)) - np.array(lags)[:, None]
    clipped = np.maximum(rows, 0)
    return clipped, (rows >= 0) & (driver_index[clipped] == driver_index)


def _sum_lagged_weeks(weeks: Totals, driver_index: Integers, lags: range) -> Totals:
    rows, is_valid = _find_lagged_rows(driver_index, lags)
    return Totals(*(weeks.to_array()[:, rows] * is_valid).sum(axis=1))


def _detect_changes(
    weeks: Totals, driver_index: Integers, noise: Noise, tail_probability: float
) -> Floats:
    """Return 1 for a rise and -1 for a fall, in a week alone or pooled with the previous one."""
    single, pooled = (
        compute_difference_statistic(
            _sum_lagged_weeks(weeks, driver_index, range(span)),
            _sum_lagged_weeks(weeks, driver_index, range(span, span + _COMPARISON_WEEKS)),
            noise,
        )
        for span in (1, 2)
    )
    limit = noise.compute_critical_value(1 - tail_probability)
    # A week that is back to normal must not be flagged because of the previous week.
    is_sustained = (abs(pooled) > limit) & (single * np.sign(pooled) > 1)
    return np.where((abs(single) > limit) | is_sustained, np.sign(single), 0)


def _detect_sudden_rises(weeks: Totals, driver_index: Integers, noise: Noise) -> Mask:
    earlier = _sum_lagged_weeks(weeks, driver_index, range(1, 1 + _COMPARISON_WEEKS))
    is_large = weeks.rate_g > (1 + _MIN_RELATIVE_RISE) * earlier.rate_g
    return is_large & (_detect_changes(weeks, driver_index, noise, _RISE_TAIL_PROBABILITY) > 0)


def _detect_drift(
    weeks: Totals, driver_index: Integers, week_number: Integers, noise: Noise
) -> Mask:
    """Test the slope of a weighted regression of risk on time, over the weeks up to each week."""
    rows, is_valid = _find_lagged_rows(driver_index, range(_MAX_DRIFT_WEEKS))
    age_weeks = week_number - week_number[rows]
    is_valid &= age_weeks < _MAX_DRIFT_WEEKS
    lagged = Totals(*weeks.to_array()[:, rows] * is_valid)
    window = Totals(*lagged.to_array().sum(axis=1))
    weight = divide_or_zero(is_valid, noise.compute_relative_variance(lagged, window))

    def subtract_mean(values: Floats) -> Floats:
        return values - divide_or_zero((weight * values).sum(axis=0), weight.sum(axis=0))

    time = subtract_mean(-age_weeks.astype(float))
    risk = subtract_mean(compute_cube_root_deviation(lagged, window))
    information = (weight * time**2).sum(axis=0)
    slope = divide_or_zero((weight * time * risk).sum(axis=0), information)
    # Variation between weeks that the noise model does not predict widens the standard error.
    week_count = is_valid.sum(axis=0)
    residual = divide_or_zero((weight * (risk - slope * time) ** 2).sum(axis=0), week_count - 2)
    statistic = slope * np.sqrt(information / np.maximum(residual, 1))
    return np.asarray(
        (week_count >= _MIN_DRIFT_WEEKS)
        & (statistic > noise.compute_critical_value(1 - _DRIFT_TAIL_PROBABILITY))
        & (slope * (age_weeks * is_valid).max(axis=0) > _MIN_RELATIVE_RISE)
    )


def score_weeks(trips: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    """Build `score_trends` from rows of `trip_totals`. Weeks without driving have no row."""
    trips = select_dated_trips(trips)
    trip_week = (trips["local_day"].to_numpy(np.int64) + _EPOCH_WEEKDAY) // 7
    week_index, driver_index = index_subperiods(index_drivers(trips), trip_week)
    week_number = trip_week[np.unique(week_index, return_index=True)[1]]
    weeks = Totals.from_trips(trips, week_index)
    # Scatter is measured within weeks, so that a real change does not inflate the noise.
    noise = Noise.from_trips(trips, week_index, reference.spread, driver_index)
    change = _detect_changes(weeks, driver_index, noise, _CHANGE_TAIL_PROBABILITY)
    alert = pd.Series(index=range(len(change)), dtype="str")
    alert[_detect_drift(weeks, driver_index, week_number, noise)] = "slow_drift"
    alert[_detect_sudden_rises(weeks, driver_index, noise)] = "sudden_rise"
    return score_periods(trips, week_index, reference).assign(
        week=convert_to_dates(7 * week_number - _EPOCH_WEEKDAY),
        changed=change != 0,
        change=name_changes(change),
        alert=alert,
    )[SCORE_TRENDS.names]
