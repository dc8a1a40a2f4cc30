"""A map's streets as straight segments between numbered vertices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import compute_displacement_m
from gg_pipeline.schemas.spatial import ROAD_SEGMENTS
from gg_pipeline.spatial.grid import sample_line_points
from gg_pipeline.spatial.runs import (
    Array,
    compute_run_lengths,
    find_run_starts,
)

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

DUPLICATE_ANGLE_DEG = 1
_VERTEX_STEPS_PER_DEGREE = 1e7


@dataclass(frozen=True)
class StreetNetwork:
    """Vertices in order of position, and the segments that join them."""

    roads: GeoDataFrame
    latitude_deg: Array
    longitude_deg: Array
    ends: Array
    """The two vertices of each segment."""
    road: Array
    """The row in `roads` of each segment."""

    @classmethod
    def from_roads(cls, roads: GeoDataFrame) -> StreetNetwork:
        """Split the lines in `roads` into segments. Coincident vertices are merged."""
        import shapely

        parts, road = shapely.get_parts(roads.geometry.to_numpy(), return_index=True)
        is_line = shapely.get_dimensions(parts) == 1
        coordinates, part = shapely.get_coordinates(parts[is_line], return_index=True)
        east, north = np.rint(coordinates * _VERTEX_STEPS_PER_DEGREE).astype(np.int64).T
        _, first, vertex = np.unique(north * 2**32 + east, return_index=True, return_inverse=True)
        start = np.flatnonzero((part[1:] == part[:-1]) & (vertex[1:] != vertex[:-1]))
        return cls(
            roads,
            north[first] / _VERTEX_STEPS_PER_DEGREE,
            east[first] / _VERTEX_STEPS_PER_DEGREE,
            np.column_stack([vertex[start], vertex[start + 1]]),
            road[is_line][part[start]],
        )

    def get_attribute(self, name: str, default: Any) -> Array:
        """Return column `name` of the roads for each segment, or `default` if it is absent."""
        column = self.roads[name] if name in self.roads else pd.Series(default, self.roads.index)
        return column.to_numpy()[self.road]

    def compute_vertex_degrees(self) -> Array:
        """Count the streets that leave each vertex. Duplicate and reversed lines count once."""
        start, end = self.ends.ravel(), self.ends[:, ::-1].ravel()
        bearing_deg = np.degrees(np.arctan2(*self._compute_offsets_m(start, end)))
        return count_directions(start, bearing_deg, DUPLICATE_ANGLE_DEG, len(self.latitude_deg))

    def sample_points(self, spacing_m: float) -> tuple[Array, Array]:
        """Return the latitudes and longitudes of points at most `spacing_m` apart on the map."""
        start, end = self.ends.T
        offsets_m = self._compute_offsets_m(start, end)
        origin_deg = self.latitude_deg[start], self.longitude_deg[start]
        return sample_line_points(*origin_deg, *offsets_m, spacing_m)[1:]

    def _compute_offsets_m(self, start: Array, end: Array) -> tuple[Array, Array]:
        north, east = self.latitude_deg, self.longitude_deg
        return compute_displacement_m(north[start], east[start], north[end], east[end])


def count_directions(
    point: Array, angle_deg: Array, min_angle_deg: float, point_count: int
) -> Array:
    """Count each point's clusters of `angle_deg` (-180 to 180) over `min_angle_deg` apart."""
    order = np.argsort(point * 720 + angle_deg)
    point, angle_deg = point[order], angle_deg[order]
    starts = find_run_starts(point)
    previous_deg = np.roll(angle_deg, 1)
    previous_deg[starts] = angle_deg[starts + compute_run_lengths(starts, len(point)) - 1] - 360
    return np.bincount(point[angle_deg - previous_deg > min_angle_deg], minlength=point_count)


def build_road_segments(roads: GeoDataFrame | None) -> pd.DataFrame:
    """Return `road_segments` from the result of `standardize_roads`, or None without a map."""
    if roads is None:
        return ROAD_SEGMENTS.empty()
    streets = StreetNetwork.from_roads(roads)
    start, end = streets.ends.T
    attributes = pd.DataFrame(roads[roads.columns.intersection(ROAD_SEGMENTS.names)])
    return (
        attributes.take(streets.road)
        .reset_index(drop=True)
        .assign(
            segment_index=np.arange(len(start), dtype=np.int32),
            start_latitude_deg=streets.latitude_deg[start],
            start_longitude_deg=streets.longitude_deg[start],
            end_latitude_deg=streets.latitude_deg[end],
            end_longitude_deg=streets.longitude_deg[end],
        )[ROAD_SEGMENTS.names]
    )
