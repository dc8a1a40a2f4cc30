"""Restore the spacing of rows that were stamped in batches or on arrival.

A recorder samples at a fixed interval, and a late stamp is the sample time plus a latency that is
never negative. So the sample times are the latest evenly spaced times that no stamp precedes.
"""

import numpy as np
import pandas as pd

from gg_pipeline.preprocessing.resampling import MAX_ROW_INTERVAL_S
from gg_pipeline.preprocessing.rows import MICROSECONDS_PER_SECOND, SENSOR_CHANNELS, Rows, hash_rows
from gg_pipeline.preprocessing.series import Floats, Integers, Mask

_MIN_ROW_COUNT = 20
_STANDARD_INTERVALS_US = 1000 * np.array(
    [10, 20, 40, 50, 100, 200, 250, 500, 1000, 2000, 3000, 4000, 5000, 10_000]
)
_MIN_MOVING_MPS = 3.0


def detect_irregular_times(rows: Rows) -> Mask:
    """Return the stretches where a step between rows is often much shorter than the one before."""
    step_us = np.diff(rows.time_us, prepend=rows.time_us[0])
    is_short = np.append(False, 5 * step_us[1:] < 4 * step_us[:-1])
    is_short[rows.starts] = is_short[np.minimum(rows.starts + 1, len(rows) - 1)] = False
    return rows.count_rows(is_short) > 2 + 0.002 * np.diff(rows.starts, append=len(rows))


def restore_spacing(
    rows: Rows, indices: Integers, segment_index: Integers, max_latency_s: float
) -> tuple[Integers, Integers]:
    """Return the order of one source's rows `indices`, without copies, and their times in µs.

    `segment_index` numbers the file or run that each row is from. No time moves by more than
    `max_latency_s`. Each sensor that has rows of its own is respaced separately.
    """
    time_us = rows.time_us[indices]
    is_copy = np.zeros(len(indices), bool)
    remaining = np.arange(len(indices))
    for name in SENSOR_CHANNELS:
        if name not in rows.channels:
            continue
        has_value = ~np.isnan(rows.channels[name][indices[remaining]])
        stream, remaining = remaining[has_value], remaining[~has_value]
        if len(stream) < _MIN_ROW_COUNT:
            continue
        is_copy[stream] = _find_copies(rows, indices[stream], segment_index[stream])
        stream = stream[~is_copy[stream]]
        stamps_us = time_us[stream]
        restored_us = _fit_even_times(stamps_us, int(max_latency_s * MICROSECONDS_PER_SECOND))
        if restored_us is not None and _is_improvement(rows, indices[stream], restored_us, name):
            time_us[stream] = restored_us
    order = np.flatnonzero(~is_copy)
    order = order[np.argsort(time_us[order], kind="stable")]
    return order, time_us[order]


def _find_copies(rows: Rows, indices: Integers, segment_index: Integers) -> Mask:
    """Return the rows that repeat another. A batch at a standstill has equal rows that do not."""
    time_us = rows.time_us[indices]
    stamp_count = np.count_nonzero(np.diff(time_us)) + 1
    if stamp_count == len(indices):
        return np.zeros(len(indices), bool)
    keys = pd.DataFrame({"time": time_us, "hash": hash_rows(rows, indices)})
    is_copy = keys.duplicated().to_numpy()
    if np.count_nonzero(~is_copy) > 1.5 * stamp_count:
        keys["occurrence"] = keys.groupby(["time", "hash", segment_index]).cumcount()
        is_copy = keys.duplicated().to_numpy()
    return is_copy


def _fit_even_times(stamps_us: Integers, max_latency_us: int) -> Integers | None:
    """Return the evenly spaced envelope of `stamps_us`, or None if they have no such interval."""
    step_us = np.diff(stamps_us)
    batch_ends = np.flatnonzero(
        step_us > 0.3 * step_us.clip(max=max_latency_us).sum() / len(stamps_us)
    )
    baseline = min(16, len(batch_ends) // 2)
    if not baseline:
        return None
    # A stamp is usually that of the last row of its batch, but a truncated one is the first's.
    fits = []
    for anchors in (batch_ends, batch_ends + 1):
        slopes_us = (stamps_us[anchors[baseline:]] - stamps_us[anchors[:-baseline]]) / (
            anchors[baseline:] - anchors[:-baseline]
        )
        interval_us = float(np.median(slopes_us))
        fits.append((np.abs(slopes_us - interval_us).mean(), interval_us))
    is_truncated = fits[1][0] < 0.5 * fits[0][0]
    interval_us = fits[int(is_truncated)][1]
    standard_us = _STANDARD_INTERVALS_US[np.abs(_STANDARD_INTERVALS_US / interval_us - 1).argmin()]
    if abs(standard_us / interval_us - 1) < 0.04:
        interval_us = standard_us
    if np.mean(step_us < 0.9 * interval_us) < 0.005:
        return None
    grid_us = np.rint(np.arange(len(stamps_us)) * interval_us).astype(np.int64)
    if is_truncated:
        restored_us = grid_us + np.maximum.accumulate(stamps_us - grid_us)
    else:
        restored_us = grid_us + np.minimum.accumulate((stamps_us - grid_us)[::-1])[::-1]
    return restored_us if np.abs(restored_us - stamps_us).max() <= max_latency_us else None


def _is_improvement(rows: Rows, indices: Integers, restored_us: Integers, name: str) -> bool:
    """Return whether `restored_us` explains the rows better than their stamps do.

    With positions, the implied speed must become much smoother. Without, only stamps that come in
    bursts are evidently wrong.
    """
    stamped_s = np.diff(rows.time_us[indices]) / MICROSECONDS_PER_SECOND
    restored_s = np.diff(restored_us) / MICROSECONDS_PER_SECOND
    in_bursts = bool(np.mean(stamped_s < 0.1 * restored_s) > 0.4)
    if name != "latitude_deg":
        return in_bursts
    step_m = rows.compute_distance_m(indices[:-1], indices[1:])
    if not in_bursts and _is_triggered_by_distance(step_m, stamped_s):
        return False
    is_moving = step_m > _MIN_MOVING_MPS * restored_s
    pairs = np.flatnonzero(is_moving[1:] & is_moving[:-1])
    if len(pairs) < _MIN_ROW_COUNT / 2:
        return in_bursts and bool(stamped_s.max() > MAX_ROW_INTERVAL_S)

    def measure_roughness(elapsed_s: Floats) -> float:
        before, after = step_m[pairs] * elapsed_s[pairs + 1], step_m[pairs + 1] * elapsed_s[pairs]
        is_defined = np.minimum(before, after) > 0
        change = np.abs(after - before) / np.maximum(after + before, 1e-9)
        return float(
            np.where(is_defined & (elapsed_s[pairs] > 0.1 * restored_s[pairs]), change, 1).mean()
        )

    return measure_roughness(restored_s) < 0.7 * measure_roughness(stamped_s)


def _is_triggered_by_distance(step_m: Floats, step_s: Floats) -> bool:
    """Return whether a recorder logs every so many metres, and so is silent at a stop."""
    short_m, median_m = np.quantile(step_m, [0.1, 0.5])
    median_s = np.median(step_s)
    return bool(median_s > 1.5 and short_m > 0.4 * median_m and step_s.max() > 2 * median_s)
