"""Intersections from the fleet's turns and stops: peaks that stand out from their surroundings.

Every test is relative to the evidence nearby. A fixed threshold would miss the junctions of a
small fleet, and be passed everywhere by the stray stops of a large one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import to_cartesian
from gg_pipeline.spatial.grid import Grid, offset_positions
from gg_pipeline.spatial.neighbours import has_neighbour, select_spaced_points, sum_neighbour_values
from gg_pipeline.spatial.runs import Array

CELL_M = 8
CORE_M = 18
"""Evidence this close to a peak supports it."""
SPACING_M = 40
DISTRICT_M = 250
DISTRICT_SHARE = 0.005
"""A peak needs this share of all turns and stops in its district."""
QUEUE_M = 25
CONTRAST = 1.5
"""How many times denser than the road on either side a peak must be."""


class _PeakRule(NamedTuple):
    min_count: int
    background_radius_m: float


_TURNS = _PeakRule(min_count=1, background_radius_m=45)
"""Turns keep to their corner, and the next corner of a short block must not count against them."""
_STOPS = _PeakRule(min_count=2, background_radius_m=60)
"""Cars stop anywhere, and queues are long."""


@dataclass(frozen=True)
class _Cells:
    """Evidence gathered in small cells, so that the cost follows the streets, not the trips."""

    points_m: Array
    counts: Array
    courses: Array
    """The sum of the unit vectors of arrival, in Earth-centred axes."""


def infer_junctions(evidence: pd.DataFrame) -> Array:
    """Earth-centred positions of the junctions that the evidence shows."""
    is_turn = evidence["is_turn"].to_numpy(bool)
    columns = [
        evidence[name].to_numpy() for name in ("latitude_deg", "longitude_deg", "bearing_deg")
    ]
    turns = _aggregate_cells(*(column[is_turn] for column in columns))
    stops = _aggregate_cells(*(column[~is_turn] for column in columns))
    all_points_m = np.concatenate([turns.points_m, stops.points_m])
    counts = np.concatenate([turns.counts, stops.counts])
    turn_peaks_m, _ = _find_peaks(turns, _TURNS, all_points_m, counts)
    stop_peaks_m, course = _find_peaks(stops, _STOPS, all_points_m, counts)
    # Cars that wait just short of a known corner are its queue, not another junction.
    ahead_m = stop_peaks_m + QUEUE_M * course
    is_isolated = ~has_neighbour(ahead_m, turn_peaks_m, SPACING_M) & ~has_neighbour(
        stop_peaks_m, turn_peaks_m, SPACING_M
    )
    return np.concatenate([turn_peaks_m, stop_peaks_m[is_isolated]])


def _aggregate_cells(latitude_deg: Array, longitude_deg: Array, bearing_deg: Array) -> _Cells:
    cell, _ = pd.factorize(Grid(CELL_M).find_cells(latitude_deg, longitude_deg), sort=True)
    counts = np.bincount(cell)

    def sum_by_cell(values: Array, steps: float) -> Array:
        # Sums of integers do not depend on the row order.
        return np.bincount(cell, np.rint(values * steps)) / steps

    latitude_deg, longitude_deg = (
        sum_by_cell(x, 1e7) / counts for x in (latitude_deg, longitude_deg)
    )
    bearing = np.radians(bearing_deg)
    east, north = sum_by_cell(np.sin(bearing), 100), sum_by_cell(np.cos(bearing), 100)
    points_m = to_cartesian(latitude_deg, longitude_deg)
    advanced_m = to_cartesian(
        *offset_positions(latitude_deg, longitude_deg, east / counts, north / counts)
    )
    return _Cells(points_m, counts, (advanced_m - points_m) * counts[:, None])


def _find_peaks(
    cells: _Cells, rule: _PeakRule, all_points_m: Array, all_counts: Array
) -> tuple[Array, Array]:
    """Positions of the peaks that stand out, and the mean course of arrival at each."""
    moments = np.column_stack([cells.counts, cells.points_m * cells.counts[:, None], cells.courses])
    core = sum_neighbour_values(cells.points_m, cells.points_m, moments, CORE_M)
    core = core[core[:, 0] >= rule.min_count]
    core = core[np.argsort(-core[:, 0], kind="stable")]
    core = core[select_spaced_points(core[:, 1:4] / core[:, :1], SPACING_M)]
    support, centres_m = core[:, 0], core[:, 1:4] / core[:, :1]

    ring_count = (
        sum_neighbour_values(centres_m, cells.points_m, cells.counts, rule.background_radius_m)
        - support
    )
    background_count = np.maximum(ring_count, 0) * CORE_M / (rule.background_radius_m - CORE_M)
    district = sum_neighbour_values(centres_m, all_points_m, all_counts, DISTRICT_M)
    # The square root is the standard deviation of a count.
    threshold = CONTRAST * background_count + np.sqrt(background_count)
    is_significant = support >= np.maximum(threshold, DISTRICT_SHARE * district)
    return centres_m[is_significant], (core[:, 4:] / core[:, :1])[is_significant]
