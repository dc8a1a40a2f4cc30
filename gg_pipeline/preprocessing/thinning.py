"""Record cleaned trips again as slower trackers would have, to calibrate such trackers."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import compute_displacement_m
from gg_pipeline.preprocessing.series import Floats
from gg_pipeline.preprocessing.sparse_fixes import Fixes, derive_leg_signal
from gg_pipeline.preprocessing.trips import MIN_MOVING_MPS
from gg_pipeline.schemas.preprocessing import SLOW_CHANNELS, THINNED_INTERVALS_S

_MAX_PAUSE_S = 12
_MAX_PAUSE_M = 20
_TARGET_LEG_COUNT = 20_000
_MIN_SAMPLE_COUNT = 600


def thin_samples(samples: pd.DataFrame) -> Iterator[tuple[Floats, float]]:
    """Yield G-G points, shape (2, n), and their noise in g, for each slow tracker in turn.

    The order is that of `SLOW_CHANNELS`, and within it that of `THINNED_INTERVALS_S`. Nothing is
    yielded if `samples`, which are whole trips in time order, have too few positions.
    """
    samples = samples.dropna(subset=["latitude_deg", "speed_mps"])
    if len(samples) < _MIN_SAMPLE_COUNT:
        return
    dense = _restore_standstills(samples)
    run_count = dense.trip_index[-1] + 1
    for channel_count, interval_s in product(range(len(SLOW_CHANNELS)), THINNED_INTERVALS_S):
        phase_count = int(np.clip(_TARGET_LEG_COUNT * interval_s / len(samples), 1, interval_s))
        phases = [
            np.arange(phase * interval_s // phase_count, len(dense.time_s), interval_s)
            for phase in range(phase_count)
        ]
        rows = np.concatenate(phases)
        trip_offsets = np.repeat(run_count * np.arange(phase_count), [*map(len, phases)])
        missing = np.full(len(rows), np.nan)
        fixes = Fixes(
            dense.trip_index[rows] + trip_offsets,
            dense.time_s[rows],
            dense.position_deg[:, rows],
            dense.speed_mps[rows] if channel_count > 0 else missing,
            dense.heading_deg[rows] if channel_count > 1 else missing,
        )
        signal = derive_leg_signal(fixes, run_count * phase_count)
        is_driven = signal.is_usable & (signal.speed_mps.max(axis=0) > MIN_MOVING_MPS)
        noise_g = signal.noise_g[fixes.trip_index[:-1][is_driven]]
        points_g = signal.acceleration_g[:, :, is_driven].reshape(2, -1)
        yield points_g, float(np.median(noise_g)) if len(noise_g) else 0.0


def _restore_standstills(samples: pd.DataFrame) -> Fixes:
    """Return a fix for every second. A gap in which the car moved starts a new `trip_index`."""
    time_s = samples["recorded_at"].to_numpy("datetime64[s]").view(np.int64)
    position = samples[["latitude_deg", "longitude_deg"]].to_numpy(float).T
    step_s = np.diff(time_s)
    east_m, north_m = compute_displacement_m(*position[:, :-1], *position[:, 1:])
    is_break = (step_s != 1) & (np.hypot(east_m, north_m) > _MAX_PAUSE_M)
    east_m, north_m = (np.pad(values * ~is_break, 1) for values in (east_m, north_m))
    heading_deg = np.degrees(np.arctan2(east_m[1:] + east_m[:-1], north_m[1:] + north_m[:-1]))
    repeats = np.append(np.where(is_break, 1, step_s.clip(1, _MAX_PAUSE_S)), 1)
    rows = np.repeat(np.arange(len(samples)), repeats)
    return Fixes(
        np.append(0, np.cumsum(is_break))[rows],
        np.arange(len(rows), dtype=float),
        position[:, rows],
        samples["speed_mps"].to_numpy(float)[rows],
        heading_deg[rows],
    )
