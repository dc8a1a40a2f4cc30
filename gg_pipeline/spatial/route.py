"""A track simplified to vertices about 30 m apart, whose courses outweigh position noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gg_pipeline.spatial.runs import Array, compute_run_lengths
from gg_pipeline.spatial.tracks import Track

VERTEX_SPACING_M = 30
MAX_RELIABLE_LEG_M = 100
"""A longer leg may cut a corner, so its course need not be the road's."""


@dataclass(frozen=True)
class Route:
    """Vertices of a track, each representing the section of rows around it.

    Attributes:
        track: Has a position in every row.
        vertex_rows: The row of `track` at each vertex.
        row_vertex: The vertex that represents each row of `track`.
        legs_m: From each vertex to the next, as east + i north; 0 at a trip's last vertex.
        courses: Shape (n, 2): the unit legs into and out of each vertex; 0 where there is none.
    """

    track: Track
    vertex_rows: Array
    row_vertex: Array
    legs_m: Array
    courses: Array

    @classmethod
    def from_track(cls, track: Track) -> Self:
        """Simplify `track`, which must have rows."""
        starts, rows = track.split_by_distance(VERTEX_SPACING_M)
        east_m, north_m = track.compute_offsets_m(rows[:-1], rows[1:])
        legs_m = np.append((east_m + 1j * north_m) * (np.diff(track.trip_index[rows]) == 0), 0)
        outgoing = legs_m / np.maximum(np.abs(legs_m), 1e-3)
        row_vertex = np.repeat(np.arange(len(rows)), compute_run_lengths(starts, len(track)))
        courses = np.column_stack([np.roll(outgoing, 1), outgoing])
        return cls(track, rows, row_vertex, legs_m, courses)

    @property
    def is_course_reliable(self) -> Array:
        """Whether both legs of each vertex are short enough to follow the road."""
        is_short = np.abs(self.legs_m) <= MAX_RELIABLE_LEG_M
        return np.asarray(is_short & np.roll(is_short, 1))
