"""Positions to locations: the nearest intersection within the radius, or else a stretch."""

import math

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import METRES_PER_DEGREE
from gg_pipeline.settings import PlaceSettings
from gg_pipeline.spatial.grid import COLUMN_BITS, CellIndex, Grid, encode_positions
from gg_pipeline.spatial.runs import Array

CELL_M = 40
_TWO_BY_TWO = 1 << COLUMN_BITS | 1
"""A stretch is what lies between intersections in a square of four cells."""
_BATCH_ROWS = 32_768


class IntersectionIndex:
    """A grid index of the candidate intersections for each cell."""

    def __init__(self, intersections: pd.DataFrame, settings: PlaceSettings) -> None:
        latitude_deg = intersections["latitude_deg"].to_numpy(np.float64)
        longitude_deg = intersections["longitude_deg"].to_numpy(np.float64)
        ids, rows = np.unique(encode_positions(latitude_deg, longitude_deg), return_index=True)
        self._ids = ids
        self._latitude_deg, self._longitude_deg = latitude_deg[rows], longitude_deg[rows]
        self._longitude_scale = np.cos(np.radians(self._latitude_deg))
        self._radius_deg = settings.intersection_radius_m / METRES_PER_DEGREE
        self._grid = Grid(CELL_M)

        radius_cells = math.ceil(settings.intersection_radius_m / CELL_M)
        self._cells = CellIndex(self._grid, self._latitude_deg, self._longitude_deg, radius_cells)

    def find_locations(self, latitude_deg: Array, longitude_deg: Array) -> Array:
        """Return the location id of each position: negative for a stretch."""
        location_ids = np.empty(len(latitude_deg), dtype=np.int64)
        # Batches that fit the processor's cache run about twice as fast.
        for start in range(0, len(location_ids), _BATCH_ROWS):
            batch = slice(start, start + _BATCH_ROWS)
            location_ids[batch] = self._match_batch(latitude_deg[batch], longitude_deg[batch])
        return location_ids

    def _match_batch(self, latitude_deg: Array, longitude_deg: Array) -> Array:
        cells = self._grid.find_cells(latitude_deg, longitude_deg)
        location_ids: Array = -(cells | _TWO_BY_TWO)
        entry, end = self._cells.find_ranges(cells)
        rows = np.flatnonzero(entry < end)
        entry, end = entry.take(rows), end.take(rows)
        best_squared = np.full(len(rows), self._radius_deg**2)
        while len(rows):
            candidate = self._cells.point_rows.take(entry)
            north = latitude_deg.take(rows) - self._latitude_deg.take(candidate)
            east = np.abs(longitude_deg.take(rows) - self._longitude_deg.take(candidate))
            east = np.minimum(east, 360 - east) * self._longitude_scale.take(candidate)
            squared = east * east + north * north
            closer = np.flatnonzero(squared <= best_squared)
            location_ids[rows.take(closer)] = self._ids.take(candidate.take(closer))
            entry += 1
            remaining = np.flatnonzero(entry < end)
            best_squared = np.minimum(best_squared.take(remaining), squared.take(remaining))
            rows, entry, end = rows.take(remaining), entry.take(remaining), end.take(remaining)
        return location_ids
