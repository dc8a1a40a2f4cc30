"""Match positions to the map's road segments by distance and direction of travel."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import compute_displacement_m
from gg_pipeline.spatial.grid import CellIndex, Grid, sample_line_points
from gg_pipeline.spatial.runs import (
    Array,
    compute_run_lengths,
    enumerate_within_runs,
    find_run_starts,
)

MATCH_RADIUS_M = 20
MAX_ANGLE_DEG = 30
AMBIGUITY_M = 6
"""Position noise cannot separate roads whose distances from a fix differ by less than this."""

_CELL_M, _PIECE_M = 40, 50
"""A position near a piece of this length is within one cell of the piece's midpoint."""
_DISTRICT_M = 2000
_BATCH_ROWS = 8192
_MISALIGNMENT_PENALTY_M = 1000
_MIN_COSINE = np.cos(np.radians(MAX_ANGLE_DEG))


class _Candidates(NamedTuple):
    """Pairs of a position and a nearby piece of road, in order of position."""

    position: Array
    piece: Array
    distance_m: Array


class RoadMatcher:
    """An index of the road segments near some positions.

    Courses and directions are unit complex numbers: east + i north.
    """

    def __init__(self, segments: pd.DataFrame, latitude_deg: Array, longitude_deg: Array) -> None:
        """Index those rows of `road_segments` that are near one of the positions."""
        start_deg, end_deg = (
            segments[[f"{end}_latitude_deg", f"{end}_longitude_deg"]].to_numpy(np.float64).T
            for end in ("start", "end")
        )
        east_m, north_m = compute_displacement_m(*start_deg, *end_deg)
        length_m = np.hypot(east_m, north_m)
        districts = Grid(_DISTRICT_M)
        rows = pd.Series(districts.find_cells(latitude_deg, longitude_deg)).drop_duplicates().index
        visited = districts.find_neighbour_cells(latitude_deg[rows], longitude_deg[rows], 1)
        is_near = pd.Index(districts.find_cells(*start_deg)).isin(visited.ravel())
        near = np.flatnonzero(is_near | (length_m > _DISTRICT_M / 2))

        line, self._latitude_deg, self._longitude_deg = sample_line_points(
            start_deg[0, near], start_deg[1, near], east_m[near], north_m[near], _PIECE_M
        )
        segment = near[line]
        self._half_length_m = length_m[segment] / np.bincount(line)[line] / 2
        self._direction = (east_m + 1j * north_m)[segment] / length_m[segment]
        self._forward_kmh, self._backward_kmh, self._oneway = (
            segments[name].to_numpy(np.float32)[segment]
            for name in ("limit_kmh", "backward_limit_kmh", "oneway")
        )
        self._grid = Grid(_CELL_M)
        self._cells = CellIndex(self._grid, self._latitude_deg, self._longitude_deg, 1)

    def match_limits_kmh(
        self, latitude_deg: Array, longitude_deg: Array, courses: Array, is_course_reliable: Array
    ) -> Array:
        """Return the limit at each position, or NaN if it is unknown.

        The road is the nearest within `MATCH_RADIUS_M` that may be driven within `MAX_ANGLE_DEG`
        of a course. Among ambiguous roads the highest limit applies, and an unknown one prevails.

        Args:
            latitude_deg: The positions.
            longitude_deg: The positions.
            courses: Shape (n, 2): the courses into and out of each position; 0 if unknown.
            is_course_reliable: Where False, a misaligned road is matched if no aligned one is.
        """
        limits_kmh = np.full(len(latitude_deg), np.nan, dtype=np.float32)
        for start in range(0, len(limits_kmh), _BATCH_ROWS):
            batch = slice(start, start + _BATCH_ROWS)
            position, piece, distance_m = self._find_candidates(
                latitude_deg[batch], longitude_deg[batch]
            )
            position += start
            cosines = (courses[position] * self._direction[piece, None].conj()).real
            first_is_closer = np.abs(cosines[:, 0]) >= np.abs(cosines[:, 1])
            cosine = np.where(first_is_closer, cosines[:, 0], cosines[:, 1])
            is_aligned = (np.abs(cosine) >= _MIN_COSINE) & (cosine * self._oneway[piece] >= 0)
            kept = np.flatnonzero(is_aligned | ~is_course_reliable[position])
            position, piece = position[kept], piece[kept]
            cost_m = distance_m[kept] + _MISALIGNMENT_PENALTY_M * ~is_aligned[kept]

            starts = find_run_starts(position)
            best_m = np.minimum.reduceat(cost_m, starts)
            lengths = compute_run_lengths(starts, len(position))
            is_plausible = cost_m <= np.repeat(best_m, lengths) + AMBIGUITY_M
            limit_kmh = np.where(
                cosine[kept] >= 0, self._forward_kmh[piece], self._backward_kmh[piece]
            )
            highest_kmh = np.maximum.reduceat(np.where(is_plausible, limit_kmh, 0), starts)
            is_matched = best_m % _MISALIGNMENT_PENALTY_M <= MATCH_RADIUS_M
            limits_kmh[position[starts][is_matched]] = highest_kmh[is_matched]
        return limits_kmh

    def find_nearest_roads(self, latitude_deg: Array, longitude_deg: Array) -> tuple[Array, Array]:
        """Return the distance in metres and the direction of each position's nearest road.

        Both are NaN where there is none.
        """
        position, piece, distance_m = self._find_candidates(latitude_deg, longitude_deg)
        nearest = np.lexsort((distance_m, position))[find_run_starts(position)]
        distances_m = np.full(len(latitude_deg), np.nan)
        directions = np.full(len(latitude_deg), np.nan, dtype=complex)
        distances_m[position[nearest]] = distance_m[nearest]
        directions[position[nearest]] = self._direction[piece[nearest]]
        return distances_m, directions

    def _find_candidates(self, latitude_deg: Array, longitude_deg: Array) -> _Candidates:
        starts, ends = self._cells.find_ranges(self._grid.find_cells(latitude_deg, longitude_deg))
        position = np.repeat(np.arange(len(starts)), ends - starts)
        piece = self._cells.point_rows[starts[position] + enumerate_within_runs(ends - starts)]
        east_m, north_m = compute_displacement_m(
            self._latitude_deg[piece],
            self._longitude_deg[piece],
            latitude_deg[position],
            longitude_deg[position],
        )
        direction = self._direction[piece]
        along_m = np.abs(east_m * direction.real + north_m * direction.imag)
        across_m = north_m * direction.real - east_m * direction.imag
        squared_m2 = np.maximum(along_m - self._half_length_m[piece], 0) ** 2 + across_m**2
        near = np.flatnonzero(squared_m2 <= (MATCH_RADIUS_M + AMBIGUITY_M) ** 2)
        return _Candidates(position[near], piece[near], np.sqrt(squared_m2[near]))
