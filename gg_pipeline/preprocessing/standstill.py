"""Detect standstills from the accelerometer alone."""

import numpy as np

from gg_pipeline.preprocessing.accelerometer import Accelerometer
from gg_pipeline.preprocessing.bandwidth import estimate_white_noise
from gg_pipeline.preprocessing.resampling import Timeline
from gg_pipeline.preprocessing.series import (
    BLOCK_SIZE,
    Floats,
    Mask,
    build_range_mask,
    compute_first_difference,
    count_per_block,
    dilate_mask,
    divide_or_zero,
    find_runs,
    shift_series,
)

WINDOW_S = 16
"""The shortest standstill that can be told from driving. A power of two."""
_NOISE_FLOOR_G = 0.002
_MAX_IDLING_NOISE_G = 0.04
_MAX_CRUISE_S = 120
_STOPPING_G = 0.03  # over a window, a change of 17 km/h


def detect_standstill(timeline: Timeline, sensor: Accelerometer) -> Mask:
    """Return the mask of steady intervals that are standstills rather than cruising.

    An interval is steady if it has noise but no manoeuvre. It is a standstill if it lasts minutes,
    lacks road vibration, or lies between braking and acceleration.
    """
    readings = sensor.readings_g.astype(np.float64)
    means = _compute_window_means(readings)
    variance_g2 = (_compute_window_means(readings * readings) - means * means).sum(axis=0)
    vibration_g2 = (
        _compute_window_means(np.square(compute_first_difference(readings))).sum(axis=0) / 2
    )
    is_steady = (variance_g2 < 2.5 * vibration_g2 + _NOISE_FLOOR_G**2) & (
        variance_g2 < 3 * _MAX_IDLING_NOISE_G**2
    )

    stretches = timeline.stretches
    active_s = count_per_block(~is_steady & ~np.isnan(vibration_g2))
    road_g2 = np.square(estimate_white_noise(sensor.readings_g, stretches, 4)).sum(axis=0)
    road_g2 = divide_or_zero(
        stretches.sum_blocks(road_g2 * active_s), stretches.sum_blocks(active_s)
    )
    lacks_vibration = is_steady & (
        vibration_g2 < stretches.broadcast_to_slots(road_g2 / 8 - _NOISE_FLOOR_G**2)
    )
    always_steady = (stretches.sum_blocks(active_s) == 0) & (stretches.count_slots(is_steady) > 0)

    starts, stops = find_runs(_expand_to_windows(is_steady))
    before, during, after = means[1, starts - WINDOW_S], means[1, starts], means[1, stops]
    stopped = (before < during - _STOPPING_G) & (after > during + _STOPPING_G)
    stopped &= sensor.vehicle_frame[starts // BLOCK_SIZE]
    stopped |= stops - starts > _MAX_CRUISE_S
    is_stationary = build_range_mask(
        starts[stopped], stops[stopped], len(is_steady)
    ) | _expand_to_windows(lacks_vibration)
    is_stationary |= stretches.broadcast_to_slots(always_steady)
    return is_stationary


def _compute_window_means(values: Floats) -> Floats:
    """Return the mean of the `WINDOW_S` slots that start at each slot."""
    for doubling in range(WINDOW_S.bit_length() - 1):
        values = values + shift_series(values, -(2**doubling))
    return values / WINDOW_S


def _expand_to_windows(window_starts: Mask) -> Mask:
    return dilate_mask(np.roll(window_starts, WINDOW_S // 2), WINDOW_S // 2)
