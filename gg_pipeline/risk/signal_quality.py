"""Compare each trip's signal with the base: the best signal that is common in the fleet."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gg_pipeline.risk.base import Floats, Mask
from gg_pipeline.schemas.preprocessing import SLOW_CHANNELS
from gg_pipeline.trip_keys import find_trip_starts

_AMOUNT_COLUMNS = [
    "lateral_smoothing_s2", "longitudinal_smoothing_s2", "lateral_noise_g", "longitudinal_noise_g",
]  # fmt: skip
SIGNAL_COLUMNS = [*_AMOUNT_COLUMNS, "slow_channels", "slow_interval_s"]
"""The columns of `cleaned_trips` that describe a trip's signal."""
_BASE_QUANTILE = 0.2
_NEGLIGIBLE_SMOOTHING_S2, _NEGLIGIBLE_SMOOTHING_SHARE, _NEGLIGIBLE_NOISE_G = 0.06, 0.3, 0.008
_SMOOTHING_STEP, _NOISE_STEP_G, _INTERVAL_STEP_S = 0.1, 0.003, 0.5
_MAX_PAUSE_S = 12


class Degradation(NamedTuple):
    """A trip's smoothing and noise beyond the base's, rounded so that similar trips share one."""

    lateral_smoothing_s2: float = 0
    longitudinal_smoothing_s2: float = 0
    lateral_noise_g: float = 0
    longitudinal_noise_g: float = 0
    slow_channel_index: float = 0
    slow_interval_s: float = 0
    """0 unless a thinned diagram applies."""


def select_base_signal(trips: pd.DataFrame) -> tuple[float, float, float, float]:
    """Return the smoothing and noise that the best fifth of the trips' `seconds` reaches."""
    signals, seconds = trips[_AMOUNT_COLUMNS].to_numpy(float), trips["seconds"].to_numpy(float)
    severity = signals[:, :2].sum(axis=1) + np.square(signals[:, 2:] / 0.02).sum(axis=1)
    order = np.argsort(severity, kind="stable")
    index = np.cumsum(seconds[order]).searchsorted(_BASE_QUANTILE * seconds.sum())
    lateral_s2, longitudinal_s2, lateral_g, longitudinal_g = signals[order[index]].round(4).tolist()
    return lateral_s2, longitudinal_s2, lateral_g, longitudinal_g


def compare_with_base(
    trips: pd.DataFrame, base: tuple[float, ...], *, has_thinned: bool = False
) -> tuple[Floats, Floats]:
    """Return each trip's `Degradation`, and the smoothing in s² that it lacks, as rows."""
    signals, base_signal = trips[_AMOUNT_COLUMNS].to_numpy(float), np.array(base)
    is_slow = trips["slow_interval_s"].notna().to_numpy()
    is_thinned = (is_slow & has_thinned)[:, None]
    excess_s2 = signals[:, :2] - base_signal[:2]
    # A slow trip's noise estimate includes its road's curves.
    apparent_g = base_signal[2:] * np.where(is_slow, 2, 1)[:, None] * ~is_thinned
    noise_g = np.sqrt(np.maximum(signals[:, 2:] ** 2 - apparent_g**2, 0))
    tolerance_s2 = _NEGLIGIBLE_SMOOTHING_S2 + _NEGLIGIBLE_SMOOTHING_SHARE * base_signal[:2]
    is_degraded = ((excess_s2 > tolerance_s2) | (noise_g > _NEGLIGIBLE_NOISE_G)).any(axis=1)
    steps = np.rint(np.log1p(np.maximum(excess_s2, 0)) / _SMOOTHING_STEP)
    slow = np.column_stack(
        [
            pd.Index(SLOW_CHANNELS).get_indexer(pd.Index(trips["slow_channels"])),
            np.rint(trips["slow_interval_s"].to_numpy(float) / _INTERVAL_STEP_S) * _INTERVAL_STEP_S,
        ]
    )
    degradations = np.hstack(
        [
            np.expm1(steps * _SMOOTHING_STEP) * is_degraded[:, None],
            np.rint(noise_g / _NOISE_STEP_G) * _NOISE_STEP_G * is_degraded[:, None],
            np.where(is_thinned, slow, 0),
        ]
    )
    return degradations, -excess_s2 * (-excess_s2 > tolerance_s2 + _NEGLIGIBLE_SMOOTHING_SHARE)


def has_base_signal(trips: pd.DataFrame, base: tuple[float, ...]) -> Mask:
    """Return whether each trip is neither worse nor much better than `base`."""
    return np.asarray(~np.hstack(compare_with_base(trips, base)).any(axis=1))


def smooth_accelerations(samples: pd.DataFrame, column: str, variance_s2: float) -> Floats:
    """Return a column of `samples`, smoothed by a Gaussian kernel. A pause counts as zeros."""
    from scipy.ndimage import convolve1d
    from scipy.special import ive

    values = samples[column].to_numpy(float)
    if not variance_s2:
        return values
    time_s = samples["recorded_at"].to_numpy("datetime64[s]").view(np.int64)
    steps_s = np.clip(np.diff(time_s, prepend=time_s[0]), 1, _MAX_PAUSE_S)
    steps_s[find_trip_starts(samples)] = _MAX_PAUSE_S
    slots = np.cumsum(steps_s)
    series = np.zeros(slots[-1] + 1)
    series[slots] = values
    # The discrete analogue of the Gaussian has exactly this variance, however small.
    radius = int(4 * variance_s2**0.5 + 1)
    kernel = ive(np.arange(-radius, radius + 1), variance_s2)
    return np.asarray(convolve1d(series, kernel / kernel.sum(), mode="constant")[slots])
