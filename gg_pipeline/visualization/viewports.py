"""Square map extents. Each is flat around its own centre, so it can span longitude 180.

A position is a row of latitude and longitude in degrees, and a segment is a pair of positions.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gg_pipeline.geodesy import METRES_PER_DEGREE, compute_displacement_m
from gg_pipeline.privacy import POSITION_COLUMNS

Floats = NDArray[np.float64]

MAX_MAP_WIDTH_M = 30_000
_MIN_MAP_WIDTH_M = 1500
_MARGIN_FACTOR = 1.25


def get_positions(rows: pd.DataFrame) -> Floats:
    """Return the rows' latitudes and longitudes as an array of shape (n, 2)."""
    return rows[POSITION_COLUMNS].to_numpy(np.float64)


def compute_offsets_m(centre_deg: Floats, positions_deg: Floats) -> Floats:
    """Convert positions, in an array of any shape, to metres east and north of `centre_deg`."""
    offsets_m = compute_displacement_m(
        centre_deg[0], centre_deg[1], positions_deg[..., 0], positions_deg[..., 1]
    )
    return np.stack(offsets_m, axis=-1)


@dataclass(frozen=True)
class Viewport:
    """A square of `width_m` around `centre_deg`, with north up."""

    centre_deg: Floats
    width_m: float

    @classmethod
    def from_positions(cls, positions_deg: Floats) -> Self:
        """Return the smallest viewport that holds the positions with a margin."""
        unwrapped_deg = positions_deg.copy()
        unwrapped_deg[:, 1] = np.unwrap(positions_deg[:, 1], period=360)
        centre_deg = (unwrapped_deg.min(axis=0) + unwrapped_deg.max(axis=0)) / 2
        span_m = 2 * abs(compute_offsets_m(centre_deg, positions_deg)).max()
        return cls(centre_deg, max(_MARGIN_FACTOR * span_m, _MIN_MAP_WIDTH_M))

    def project_positions(self, positions_deg: Floats) -> Floats:
        """Convert positions to map coordinates, from (0, 0) at the south-west corner to (1, 1)."""
        return 0.5 + compute_offsets_m(self.centre_deg, positions_deg) / self.width_m

    def project_segments(self, segments_deg: Floats) -> Floats:
        """Return the map coordinates of the segments that may cross the viewport."""
        reach_deg = (self.width_m + MAX_MAP_WIDTH_M) / 2 / METRES_PER_DEGREE
        is_nearby = abs(segments_deg[:, 0, 0] - self.centre_deg[0]) < reach_deg
        segments = self.project_positions(segments_deg[is_nearby])
        starts, ends = segments[:, 0], segments[:, 1]
        is_visible = (np.maximum(starts, ends) >= 0) & (np.minimum(starts, ends) <= 1)
        # A segment that crosses the opposite meridian would appear to pass through the viewport.
        is_visible &= abs(ends - starts) * self.width_m < MAX_MAP_WIDTH_M
        return np.asarray(segments[is_visible.all(axis=1)])


def group_by_viewport(positions_deg: Floats) -> list[list[int]]:
    """Add each position's index to the first group that stays within `MAX_MAP_WIDTH_M` with it."""
    groups: list[list[int]] = []
    for index in range(len(positions_deg)):
        for group in groups:
            if Viewport.from_positions(positions_deg[[*group, index]]).width_m <= MAX_MAP_WIDTH_M:
                group.append(index)
                break
        else:
            groups.append([index])
    return groups
