"""Summarize each trip's samples once, for the features of section 4.2.

`samples` are `cleaned_accelerations` rows of any drivers, each trip contiguous and in time order.
"""

import numpy as np
import pandas as pd

from gg_pipeline.classification.accelerations import (
    SUDDEN_THRESHOLDS_MPS2,
    compute_instant_acceleration,
    compute_mean_acceleration,
    compute_restoring_gain,
    count_sudden_events,
)
from gg_pipeline.classification.array_types import BoolArray, FloatArray, IntArray
from gg_pipeline.classification.fuzzy import compute_traffic_violation
from gg_pipeline.geodesy import GRAVITY_MPS2
from gg_pipeline.schemas.classification import (
    SUDDEN_COUNT_COLUMNS,
    TRIP_ACCELERATIONS,
    TRIP_VIOLATIONS,
)
from gg_pipeline.trip_keys import TRIP_KEY, find_trip_starts, get_trip_keys

CHECKPOINT_INTERVAL_S = 10
APPROXIMATE_SMOOTHING_S2 = 1.0
"""The extra kernel variance above which a trip's features are marked as approximate."""

_SIGNAL_COLUMNS = ["longitudinal_smoothing_s2", "slow_interval_s"]
_KMH_PER_MPS = 3.6
_MOVING_MPS = 2.0
_ROUNDING_KMH = 1e-4


def summarize_accelerations(samples: pd.DataFrame, trips: pd.DataFrame) -> pd.DataFrame:
    """Return `trip_accelerations`. A trip whose speed is mostly unknown has no row.

    Args:
        samples: `driver_id`, `trip_id`, `recorded_at`, `speed_mps` and `longitudinal_g`.
        trips: Their `driver_id`, `trip_id`, `longitudinal_smoothing_s2` and `slow_interval_s`.
    """
    if samples.empty:
        return TRIP_ACCELERATIONS.empty()
    starts = find_trip_starts(samples)
    keys = get_trip_keys(samples, starts)
    lengths = np.diff(starts, append=len(samples))
    time_us = samples["recorded_at"].to_numpy("datetime64[us]").view(np.int64)
    speed_mps = samples["speed_mps"].to_numpy()
    is_continuous = np.append(False, np.diff(time_us) == 1_000_000)
    is_continuous[starts] = False
    is_measured = is_continuous & np.isfinite(speed_mps)

    measured_s = np.add.reduceat(is_measured, starts, dtype=np.int32)
    distance_km = np.add.reduceat(np.where(is_measured, speed_mps, 0), starts).astype(float) / 1000
    elapsed_s = measured_s + _sum_standstill_s(speed_mps, time_us, is_continuous, starts)

    signals = keys.merge(trips[[*TRIP_KEY, *_SIGNAL_COLUMNS]], on=TRIP_KEY, how="left")
    smoothing_s2, interval_s = signals[_SIGNAL_COLUMNS].to_numpy(float).T
    acceleration_mps2 = _get_acceleration_mps2(samples, is_continuous)
    acceleration_mps2 *= is_measured
    gain = compute_restoring_gain(interval_s, smoothing_s2).astype(np.float32)
    acceleration_mps2 *= np.repeat(gain, lengths)

    columns = {
        "distance_km": distance_km,
        "approximate": smoothing_s2 > APPROXIMATE_SMOOTHING_S2,
        "mean_speed_kmh": 3600 * distance_km / np.maximum(elapsed_s, 1),
    }
    for mean_name, count_name, values_mps2 in (
        ("mean_acceleration_mps2", "sudden_accelerations", acceleration_mps2),
        ("mean_deceleration_mps2", "sudden_brakings", -acceleration_mps2),
    ):
        columns[mean_name] = compute_mean_acceleration(values_mps2, starts)
        counts = [count_sudden_events(values_mps2, t, starts) for t in SUDDEN_THRESHOLDS_MPS2]
        columns |= zip(SUDDEN_COUNT_COLUMNS[count_name], counts, strict=True)
    is_usable = (2 * measured_s >= lengths) & (distance_km > 0)
    return pd.DataFrame({**keys, **columns}).take(np.flatnonzero(is_usable)).reset_index(drop=True)


def compute_trip_violations(
    samples: pd.DataFrame, limit_kmh: FloatArray, is_sign_pass: BoolArray
) -> pd.DataFrame:
    """Return `trip_violations`: the mean violation score at each trip's checkpoints.

    Args:
        samples: `driver_id`, `trip_id`, `recorded_at` and `speed_mps`.
        limit_kmh: The speed limit at each sample; NaN where it is unknown.
        is_sign_pass: Whether each sample passes a speed sign.
    """
    speed_mps = samples["speed_mps"].to_numpy()
    rows = np.flatnonzero((limit_kmh > 0) & (speed_mps > _MOVING_MPS))
    if not len(rows):
        return TRIP_VIOLATIONS.empty()
    second = samples["recorded_at"].to_numpy("datetime64[us]").view(np.int64)[rows] // 1_000_000
    # The first sample of each interval, so that slower trackers have checkpoints too.
    rows = rows[is_sign_pass[rows] | (np.diff(second // CHECKPOINT_INTERVAL_S, prepend=-1) != 0)]
    speed_kmh, limit_kmh = speed_mps[rows] * _KMH_PER_MPS, limit_kmh[rows]
    exceeds_limit = speed_kmh > limit_kmh + _ROUNDING_KMH
    scores = np.zeros(len(rows))
    scores[exceeds_limit] = compute_traffic_violation(
        speed_kmh[exceeds_limit], limit_kmh[exceeds_limit]
    )
    starts = find_trip_starts(samples[TRIP_KEY].take(rows))
    keys = get_trip_keys(samples, rows[starts])
    mean_scores = np.add.reduceat(scores, starts) / np.diff(starts, append=len(rows))
    return keys.assign(traffic_violations=mean_scores)


def _get_acceleration_mps2(samples: pd.DataFrame, is_continuous: BoolArray) -> FloatArray:
    """Return the cleaned longitudinal acceleration, or else that of the speed, or else 0."""
    acceleration_mps2 = samples["longitudinal_g"].to_numpy(np.float32) * np.float32(GRAVITY_MPS2)
    rows = np.flatnonzero(np.isnan(acceleration_mps2))
    if len(rows):
        # A NaN before each run of consecutive seconds keeps the differences within that run.
        is_run_start = ~is_continuous[rows] | (np.diff(rows, prepend=-2) > 1)
        padded_index = np.arange(len(rows)) + np.cumsum(is_run_start)
        speed_mps = np.full(padded_index[-1] + 1, np.nan)
        speed_mps[padded_index] = samples["speed_mps"].to_numpy()[rows]
        from_speed_mps2 = compute_instant_acceleration(speed_mps)[padded_index]
        acceleration_mps2[rows] = np.nan_to_num(from_speed_mps2)
    return acceleration_mps2


def _sum_standstill_s(
    speed_mps: FloatArray, time_us: IntArray, is_continuous: BoolArray, starts: IntArray
) -> FloatArray:
    """Return each trip's seconds that have no sample because the vehicle stood still."""
    rows = np.flatnonzero(~is_continuous)
    trips = np.searchsorted(starts, rows, side="right") - 1
    is_standstill = (rows != starts[trips]) & (speed_mps[rows] + speed_mps[rows - 1] < _MOVING_MPS)
    gap_s = (time_us[rows] - time_us[rows - 1]) / 1e6
    return np.asarray(np.bincount(trips, is_standstill * gap_s, len(starts)), float)
