"""Additive summaries of the samples that do not depend on the safe area."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from gg_pipeline.risk.base import Integers
from gg_pipeline.risk.diagram import (
    CELL_COUNT,
    compute_cell_centres,
    compute_cell_indices,
    decode_cell_counts,
    encode_cell_counts,
    select_points,
)
from gg_pipeline.risk.features import compute_instability_index, compute_tail_magnitude
from gg_pipeline.risk.speed_bands import BAND_COUNT, compute_band_indices
from gg_pipeline.schemas.risk import DRIVER_PROFILES
from gg_pipeline.schemas.summaries import TRIP_PROFILES

_DAY_S = 86_400
_NIGHT_START_S, _NIGHT_DURATION_S = 22 * 3600, 7 * 3600


def _count_cells(trip_index: Integers, cells: Integers, trip_count: int) -> list[bytes]:
    keys, seconds = np.unique(trip_index * CELL_COUNT + cells, return_counts=True)
    bounds = np.searchsorted(keys, np.arange(trip_count + 1) * CELL_COUNT)
    keys %= CELL_COUNT
    return [encode_cell_counts(keys[a:b], seconds[a:b]) for a, b in pairwise(bounds)]


def profile_trips(samples: pd.DataFrame) -> pd.DataFrame:
    """Build `trip_profiles` from samples ordered by driver and time."""
    rows, lateral_g, longitudinal_g, trips, starts, seconds = select_points(samples)
    if not len(rows):
        return TRIP_PROFILES.empty()
    trip_index = np.repeat(np.arange(len(trips)), seconds)
    speed_mps = samples["speed_mps"].to_numpy(np.float32)[rows]
    slots = trip_index * (BAND_COUNT + 1) + compute_band_indices(speed_mps)
    band_seconds = np.bincount(slots, minlength=len(trips) * (BAND_COUNT + 1))
    band_seconds = band_seconds.reshape(len(trips), -1).astype(np.int32)
    distance_km = np.add.reduceat(np.fmax(speed_mps, 0), starts, dtype=np.float64) / 1000
    local_s = samples["recorded_at"].to_numpy("datetime64[us]").view(np.int64)[rows] // 10**6
    local_s += samples["utc_offset_s"].to_numpy(np.int64)[rows]
    is_night = (local_s - _NIGHT_START_S) % _DAY_S < _NIGHT_DURATION_S
    magnitude_g = np.sqrt(lateral_g**2 + longitudinal_g**2)
    cells = compute_cell_indices(lateral_g, longitudinal_g)
    return trips.assign(
        local_day=(local_s[starts] // _DAY_S).astype(np.int32),
        seconds=seconds,
        distance_km=np.where(band_seconds[:, -1] < seconds, distance_km, np.nan),
        seconds_without_speed=band_seconds[:, -1].astype(np.int64),
        night_seconds=np.add.reduceat(is_night, starts, dtype=np.int64),
        magnitude_sum_g=np.add.reduceat(magnitude_g, starts, dtype=np.float64),
        band_seconds=pd.Series(list(band_seconds[:, :-1])),
        cell_counts=pd.Series(_count_cells(trip_index, cells, len(trips))),
    )


def _sum_cell_counts(encoded_counts: Iterable[bytes]) -> tuple[Integers, Integers]:
    cells, seconds = map(np.concatenate, zip(*map(decode_cell_counts, encoded_counts), strict=True))
    lowest = cells.min()
    totals = np.bincount(cells - lowest, seconds)
    occupied = np.flatnonzero(totals > 0)
    return occupied + lowest, totals[occupied].astype(np.int64)


def profile_drivers(trip_profiles: pd.DataFrame) -> pd.DataFrame:
    """Build `driver_profiles` by adding up `trip_profiles`."""
    if trip_profiles.empty:
        return DRIVER_PROFILES.empty()
    by_driver = trip_profiles.groupby("driver_id", observed=True)
    columns = ["seconds", "distance_km", "seconds_without_speed", "magnitude_sum_g"]
    profiles = by_driver[columns].sum(min_count=1)
    encoded_counts, trip_rows = trip_profiles["cell_counts"].to_numpy(), by_driver.indices
    rows = []
    for driver_id, magnitude_sum_g in profiles["magnitude_sum_g"].items():
        cells, seconds = _sum_cell_counts(encoded_counts[trip_rows[driver_id]])
        centres_g = compute_cell_centres(cells)
        magnitude_g = np.hypot(*centres_g)
        # The centroid is close to the origin, so rounding to cells biases the distances from
        # both equally, and the exact sum of magnitudes measures that bias.
        bias_g = (magnitude_g @ seconds - magnitude_sum_g) / seconds.sum()
        rows.append(
            {
                "instability_g": max(compute_instability_index(*centres_g, seconds) - bias_g, 0),
                "mean_magnitude_g": magnitude_sum_g / seconds.sum(),
                "hardest_g": compute_tail_magnitude(magnitude_g, seconds),
                "cells": cells.astype(np.int32),
                "cell_seconds": seconds.astype(np.int32),
            }
        )
    return profiles.reset_index().join(pd.DataFrame(rows))[DRIVER_PROFILES.names]
