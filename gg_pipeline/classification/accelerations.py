"""Section 4.2 on plain arrays: instant acceleration, its means, and sudden events."""

import numpy as np
from numpy.typing import ArrayLike

from gg_pipeline.classification.array_types import FloatArray, IntArray

PAPER_RESOLUTION_MPS2 = 1 / 3.6
"""The smallest change that the paper's recorder shows: 1 km/h in a second."""
SUDDEN_THRESHOLDS_MPS2 = (2.0, 1.5, 1.0)
"""Table 1, for low, medium and high traffic."""

# A value of exactly the threshold must count, though single precision may round it down.
_ROUNDING_MPS2 = 1e-4
# Fitted to real and simulated 1 Hz drives, thinned to intervals of 3 to 10 s.
_GAIN_PER_S, _LOSSLESS_INTERVAL_S = 0.07, 2.5
# Fitted to simulated drives with noisy positions and no speed.
_GAIN_PER_S2, _MAX_RESTORED_S2 = 0.05, 4


def compute_instant_acceleration(speed_mps: ArrayLike) -> FloatArray:
    """Return the acceleration at each second, in m/s², at the bandwidth of the cleaned samples.

    It is the central difference, smoothed to a kernel variance of 0.5 s². It is NaN at both ends,
    and at and beside a NaN speed.

    Args:
        speed_mps: One speed per second, in m/s.
    """
    speed = np.pad(np.asarray(speed_mps, float), 2, constant_values=np.nan)
    central = np.where(np.isnan(speed[1:-1]), np.nan, (speed[2:] - speed[:-2]) / 2)
    # The central difference has a variance of 1/3 s², and the kernel (1, 10, 1) / 12 adds 1/6.
    return np.asarray(central[1:-1] + np.diff(np.nan_to_num(np.diff(central))) / 12)


def compute_mean_acceleration(
    acceleration_mps2: ArrayLike, trip_starts: ArrayLike = (0,)
) -> FloatArray:
    """Return each trip's AvgAcc, in m/s². Negate the input for AvgDec.

    The paper averages the positive changes of a speed in whole km/h. A finer recorder would add
    many tiny changes and lower that mean. So a second counts with the probability that the paper's
    recorder would have shown a gain in it.

    Args:
        acceleration_mps2: One value per second, in m/s², with no NaN.
        trip_starts: The index of each trip's first second.
    """
    gain_mps2, starts = np.maximum(acceleration_mps2, 0.0), np.asarray(trip_starts)
    weight_mps2 = np.add.reduceat(np.minimum(gain_mps2, PAPER_RESOLUTION_MPS2), starts)
    gaining_s = np.maximum(weight_mps2 / PAPER_RESOLUTION_MPS2, 1)
    return np.asarray(np.add.reduceat(gain_mps2, starts) / gaining_s, float)


def count_sudden_events(
    acceleration_mps2: ArrayLike, threshold_mps2: float, trip_starts: ArrayLike = (0,)
) -> IntArray:
    """Return each trip's EventAcc: its seconds at or over the threshold. Negate for EventBrake.

    Args:
        acceleration_mps2: One value per second, in m/s².
        threshold_mps2: Table 1's threshold, in m/s².
        trip_starts: The index of each trip's first second.
    """
    is_sudden = np.asarray(acceleration_mps2) >= threshold_mps2 - _ROUNDING_MPS2
    return np.asarray(np.add.reduceat(is_sudden, np.asarray(trip_starts), dtype=np.int32))


def compute_restoring_gain(interval_s: ArrayLike, smoothing_s2: ArrayLike) -> FloatArray:
    """Return the factor that restores accelerations flattened by a slow or noisy recorder.

    Args:
        interval_s: The time between a slow tracker's fixes; NaN for any other recorder.
        smoothing_s2: The kernel variance that was added to reduce noise.
    """
    interval_gain = _GAIN_PER_S * np.fmax(np.subtract(interval_s, _LOSSLESS_INTERVAL_S), 0)
    smoothing_gain = _GAIN_PER_S2 * np.clip(np.nan_to_num(smoothing_s2), 0, _MAX_RESTORED_S2)
    return np.asarray(1 + np.where(np.isnan(interval_s), smoothing_gain, interval_gain))
