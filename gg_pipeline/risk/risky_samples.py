"""The samples outside the safe area, and their totals by trip and by speed band."""

import numpy as np
import pandas as pd

from gg_pipeline.risk.base import Floats, Integers, stack_lists, sum_by_group, sum_rows_by_group
from gg_pipeline.risk.calibration import DegradedArea, fit_degraded_area
from gg_pipeline.risk.diagram import (
    CELL_COUNT,
    compute_cell_centres,
    compute_cell_indices,
    decode_cell_counts,
    select_points,
)
from gg_pipeline.risk.patterns import Thresholds, classify_patterns
from gg_pipeline.risk.safe_area import SafeArea
from gg_pipeline.risk.scoring_model import ScoringModel
from gg_pipeline.risk.signal_quality import Degradation, compare_with_base, smooth_accelerations
from gg_pipeline.risk.speed_bands import BAND_COUNT, BAND_WIDTH_KMH, compute_band_indices
from gg_pipeline.schemas.risk import SPEED_BANDS
from gg_pipeline.schemas.summaries import RISKY_SAMPLES, TRIP_TOTALS
from gg_pipeline.schemas.table import PATTERNS
from gg_pipeline.trip_keys import TRIP_KEY, find_trip_indices

_AXES = ("lateral_g", "longitudinal_g")
_BLOCK_DURATION_S = 120
"""Long enough that a manoeuvre, whose seconds are correlated, rarely spans two blocks."""
RISKY_SAMPLE_COLUMNS = [name for name in RISKY_SAMPLES.names if name != "block_index"]
"""The columns of the samples that `extract_risky_samples` copies."""


def _count_blocks(trip_seconds: Integers) -> Integers:
    return np.maximum(trip_seconds // _BLOCK_DURATION_S, 1)


def extract_risky_samples(
    samples: pd.DataFrame, trips: pd.DataFrame, model: ScoringModel
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Build `risky_samples` and `trip_calibrations`.

    Args:
        samples: Whole trips, each in time order.
        trips: The `cleaned_trips` rows of at least those trips.
        model: The safe area. Without a calibration, trips of slow trackers are left out.

    Returns:
        The risky seconds, on the reference's scale and indexed by their row in `samples`, and a
        row for each trip that is scored.
    """
    rows, lateral_g, longitudinal_g, keys, starts, seconds = select_points(samples)
    signals = keys.merge(trips, "left", TRIP_KEY)
    points_g = np.stack([lateral_g, longitudinal_g])
    if model.calibration:
        degradations, lacking_s2 = compare_with_base(
            signals, model.calibration.base_signal, has_thinned=bool(model.calibration.thinned)
        )
        for axis, variance_s2 in _list_lacking(lacking_s2):
            is_lacking = np.repeat(lacking_s2[:, axis].round(1) == variance_s2, seconds)
            selected = samples.iloc[rows[is_lacking]]
            points_g[axis, is_lacking] = smooth_accelerations(selected, _AXES[axis], variance_s2)
        distinct, area_index = np.unique(degradations, axis=0, return_inverse=True)
        areas = [
            fit_degraded_area(model.safe_area, model.calibration, Degradation(*each))
            for each in distinct.tolist()
        ]
    else:
        areas = [DegradedArea(model.safe_area)]
        area_index = np.where(signals["slow_interval_s"].notna(), -1, 0)

    is_risky, point_area = np.zeros(len(rows), bool), np.repeat(area_index, seconds)
    for index, degraded in enumerate(areas):
        selected_points = slice(None) if (area_index == index).all() else point_area == index
        is_risky[selected_points] = degraded.area.is_risky(*points_g[:, selected_points])
    risky = np.flatnonzero(is_risky)
    trip_index = np.searchsorted(starts, risky, side="right") - 1
    factors = np.reshape([each[1:] for each in areas], (-1, 3))[area_index]
    position = (risky - starts[trip_index]) * _count_blocks(seconds)[trip_index]
    scaled_g = (points_g[:, risky] * factors[trip_index, 0]).astype(np.float32)
    risky_samples = samples[RISKY_SAMPLE_COLUMNS].iloc[rows[risky]].set_axis(rows[risky])
    risky_samples = risky_samples.astype(dict.fromkeys(TRIP_KEY, "str")).assign(
        lateral_g=scaled_g[0],
        longitudinal_g=scaled_g[1],
        block_index=(position // seconds[trip_index]).astype(np.int32),
    )
    calibrations = keys.assign(magnitude_scale=factors[:, 1], scale_deviation=factors[:, 2])
    return risky_samples, calibrations[area_index >= 0]


def _list_lacking(lacking_s2: Floats) -> list[tuple[int, float]]:
    """Return each distinct (axis, variance) by which trips better than the base are smoothed."""
    return [
        (axis, variance_s2)
        for axis, column in enumerate(lacking_s2.round(1).T)
        for variance_s2 in np.unique(column[column > 0]).tolist()
    ]


def reclassify_risky_samples(
    trip_profiles: pd.DataFrame, risky_samples: pd.DataFrame, area: SafeArea
) -> pd.DataFrame:
    """Update `risky_samples` to a new safe area, for trips whose samples have been deleted.

    Rows that are now safe are dropped. Each second in a cell that is now risky is added at the
    cell's centre, with no time or position. It takes its speed and block from one of the trip's
    stored risky samples.

    Args:
        trip_profiles: The trips to update.
        risky_samples: Rows extracted under any earlier safe area. Other trips' rows are ignored.
        area: The safe area now in force.
    """
    if trip_profiles.empty:
        return RISKY_SAMPLES.empty()
    trip_index = find_trip_indices(risky_samples, trip_profiles)
    order = np.argsort(trip_index, kind="stable")[np.count_nonzero(trip_index < 0) :]
    stored, trip_index = risky_samples.iloc[order].reset_index(drop=True), trip_index[order]
    stored_cells = compute_cell_indices(stored["lateral_g"], stored["longitudinal_g"])
    is_risky_cell = ~area.grid.ravel()
    risky_keys = [
        np.repeat(index * CELL_COUNT + cells, seconds * is_risky_cell[cells])
        for index, (cells, seconds) in enumerate(
            map(decode_cell_counts, trip_profiles["cell_counts"])
        )
    ]
    keys = np.concatenate(risky_keys)
    keys = keys[~np.isin(keys, trip_index * CELL_COUNT + stored_cells)]
    added_trip, added_cells = np.divmod(keys, CELL_COUNT)

    first, stop = (np.searchsorted(trip_index, added_trip, side) for side in ("left", "right"))
    rank = np.arange(len(keys)) - np.searchsorted(added_trip, added_trip)
    donor = first + rank * (stop - first) // np.bincount(added_trip)[added_trip]
    donors = stored[["speed_mps", "block_index"]].reindex(np.where(stop > first, donor, -1))
    lateral_g, longitudinal_g = compute_cell_centres(added_cells)
    added = (
        trip_profiles[TRIP_KEY]
        .iloc[added_trip]
        .assign(
            lateral_g=lateral_g.astype(np.float32),
            longitudinal_g=longitudinal_g.astype(np.float32),
            speed_mps=donors["speed_mps"].to_numpy(np.float32),
            block_index=donors["block_index"].fillna(0).to_numpy(np.int32),
            utc_offset_s=np.int32(0),
        )
    )
    rows = pd.concat([stored[is_risky_cell[stored_cells]], added])
    return rows.sort_values(TRIP_KEY, kind="stable", ignore_index=True)[RISKY_SAMPLES.names]


def _compute_block_scatter(
    block_counts: Integers, trip_index: Integers, block_index: Integers, magnitude_g: Floats
) -> Floats:
    """Return half the sum of squared differences between each trip's consecutive block sums."""
    first_block = np.cumsum(block_counts) - block_counts
    sums_g = sum_by_group(first_block[trip_index] + block_index, magnitude_g, block_counts.sum())
    # Consecutive blocks only: a slow change of road type within a trip is not noise.
    differences_g = np.diff(sums_g, prepend=0)
    differences_g[first_block] = 0
    return np.asarray(np.add.reduceat(differences_g**2, first_block) / 2)


def _sum_by_pair(
    row_index: Integers, column_index: Integers, values: Floats, shape: tuple[int, int]
) -> Floats:
    flat_index = row_index * shape[1] + column_index
    return sum_by_group(flat_index, values, shape[0] * shape[1]).reshape(shape)


def _tabulate_speed_bands(
    trips: pd.DataFrame, trip_index: Integers, bands: Integers, weights: dict[str, Floats]
) -> pd.DataFrame:
    driver_index, driver_ids = pd.factorize(trips["driver_id"])
    seconds = sum_rows_by_group(driver_index, stack_lists(trips["band_seconds"], BAND_COUNT))
    driver, band = np.nonzero(seconds)
    shape = len(driver_ids), BAND_COUNT + 1
    sums = {
        name: _sum_by_pair(driver_index[trip_index], bands, values, shape)[driver, band]
        for name, values in weights.items()
    }
    return pd.DataFrame(
        {
            "driver_id": driver_ids.take(driver),
            "from_kmh": (band * BAND_WIDTH_KMH).astype(np.int32),
            "to_kmh": ((band + 1) * BAND_WIDTH_KMH).astype(np.int32),
            "seconds": seconds[driver, band].astype(np.int64),
            "risky_seconds": sums["risky_seconds"].round().astype(np.int64),
            "risky_sum_g": sums["risky_sum_g"],
        }
    )


def sum_risky_samples(
    trip_profiles: pd.DataFrame,
    trip_calibrations: pd.DataFrame,
    risky_samples: pd.DataFrame,
    thresholds: Thresholds,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Build `trip_totals` and `speed_bands`. A second missing from `risky_samples` is safe.

    Args:
        trip_profiles: The exposure of each trip.
        trip_calibrations: The scored trips. A trip with no row is left out.
        risky_samples: The risky seconds of those trips.
        thresholds: The limits by which each risky second's own accelerations name its pattern.
    """
    trips = trip_profiles.merge(trip_calibrations, on=TRIP_KEY)
    if trips.empty:
        return TRIP_TOTALS.empty(), SPEED_BANDS.empty()
    trips = trips.sort_values(TRIP_KEY, ignore_index=True)
    trip_index = find_trip_indices(risky_samples, trips)
    risky_samples, trip_index = risky_samples[trip_index >= 0], trip_index[trip_index >= 0]
    lateral_g = risky_samples["lateral_g"].to_numpy(float)
    longitudinal_g = risky_samples["longitudinal_g"].to_numpy(float)
    magnitude_g = np.sqrt(lateral_g**2 + longitudinal_g**2)
    weights = {"risky_seconds": np.ones(len(magnitude_g)), "risky_sum_g": magnitude_g}

    block_counts = _count_blocks(trips["seconds"].to_numpy(np.int64))
    block_index = risky_samples["block_index"].to_numpy(np.int64)
    patterns = classify_patterns(lateral_g, longitudinal_g, thresholds)
    pattern_sums_g = _sum_by_pair(trip_index, patterns, magnitude_g, (len(trips), len(PATTERNS)))
    totals = trips.assign(
        **{name: sum_by_group(trip_index, values, len(trips)) for name, values in weights.items()},
        magnitude_sum_g=trips["magnitude_sum_g"] * trips["magnitude_scale"],
        blocks=block_counts.astype(np.int32),
        block_scatter_g2=_compute_block_scatter(block_counts, trip_index, block_index, magnitude_g),
        pattern_sums_g=pd.Series(list(pattern_sums_g)),
    )
    bands = compute_band_indices(risky_samples["speed_mps"].to_numpy(np.float32))
    return totals[TRIP_TOTALS.names], _tabulate_speed_bands(trips, trip_index, bands, weights)
