"""Integer ids for near-square grid cells and for single positions, anywhere on Earth."""

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import METRES_PER_DEGREE
from gg_pipeline.spatial.runs import Array, enumerate_within_runs, find_run_starts

COLUMN_BITS = 26
_BAND_BITS = 10
POSITION_DECIMALS = 5


class Grid:
    """Cells `size_m` high and at least as wide, found without trigonometry.

    The rows of a band share one number of columns, which falls towards the poles.
    """

    def __init__(self, size_m: float) -> None:
        self._rows_per_degree = METRES_PER_DEGREE / size_m
        bands = int(180 * self._rows_per_degree) // 2**_BAND_BITS + 2
        edges_deg = np.arange(bands + 1) * 2**_BAND_BITS / self._rows_per_degree - 90
        longitude_scale = np.cos(np.radians(edges_deg))
        columns = np.floor(
            360 * self._rows_per_degree * np.minimum(longitude_scale[1:], longitude_scale[:-1])
        )
        self._columns = np.maximum(columns, 1).astype(np.int64)
        # The epsilon puts longitude 180 in the last column.
        self._columns_per_degree = self._columns / (360 + 1e-9)

    def find_cells(self, latitude_deg: Array, longitude_deg: Array) -> Array:
        """Return the cell id of each position."""
        row = self._find_rows(latitude_deg)
        column = self._find_columns(row, longitude_deg)
        row <<= COLUMN_BITS
        row |= column
        return row

    def find_neighbour_cells(
        self, latitude_deg: Array, longitude_deg: Array, radius_cells: int
    ) -> Array:
        """Return, for each position, a row of the ids of the cells within `radius_cells`."""
        steps = np.arange(-radius_cells, radius_cells + 1)
        row = np.maximum(self._find_rows(latitude_deg)[:, None, None] + steps[:, None], 0)
        column = self._find_columns(row, longitude_deg[:, None, None]) + steps
        cell_ids: Array = row << COLUMN_BITS | column % self._columns[row >> _BAND_BITS]
        return cell_ids.reshape(len(latitude_deg), len(steps) ** 2)

    def _find_rows(self, latitude_deg: Array) -> Array:
        rows: Array = ((latitude_deg + 90) * self._rows_per_degree).astype(np.int64)
        return rows

    def _find_columns(self, row: Array, longitude_deg: Array) -> Array:
        per_degree = self._columns_per_degree.take(row >> _BAND_BITS)
        column: Array = ((longitude_deg + 180) * per_degree).astype(np.int64)
        return column


class CellIndex:
    """Points listed under every grid cell within a radius of them, for proximity queries.

    Attributes:
        point_rows: The points' rows, grouped by cell.
    """

    def __init__(
        self, grid: Grid, latitude_deg: Array, longitude_deg: Array, radius_cells: int
    ) -> None:
        neighbour_cells = grid.find_neighbour_cells(latitude_deg, longitude_deg, radius_cells)
        order = np.argsort(neighbour_cells, axis=None, kind="stable")
        cells = neighbour_cells.ravel()[order]
        starts = find_run_starts(cells)
        self.point_rows = order // neighbour_cells.shape[1]
        self._cells = pd.Index(cells[starts])
        # The trailing elements give an empty range for index -1, an unlisted cell.
        self._starts = np.append(starts, 0)
        self._ends = np.append(np.append(starts, len(cells))[1:], 0)

    def find_ranges(self, cells: Array) -> tuple[Array, Array]:
        """Return, for each of `cells`, the start and end of its points in `point_rows`."""
        cell_index = self._cells.get_indexer(pd.Index(cells, copy=False))
        return self._starts[cell_index], self._ends[cell_index]


def encode_positions(latitude_deg: Array, longitude_deg: Array) -> Array:
    """Encode each position, rounded to about 1 m, as an integer below 2**53."""
    row = np.rint((latitude_deg + 90) * 10**POSITION_DECIMALS).astype(np.int64)
    column = np.rint((longitude_deg + 180) * 10**POSITION_DECIMALS).astype(np.int64)
    codes: Array = row << COLUMN_BITS | column
    return codes


def offset_positions(
    latitude_deg: Array, longitude_deg: Array, east_m: Array, north_m: Array
) -> tuple[Array, Array]:
    """Return the positions displaced by the short distances `east_m` and `north_m`."""
    east_deg = east_m / (METRES_PER_DEGREE * np.cos(np.radians(latitude_deg)))
    return (
        np.clip(latitude_deg + north_m / METRES_PER_DEGREE, -90, 90),
        (longitude_deg + east_deg + 180) % 360 - 180,
    )


def sample_line_points(
    latitude_deg: Array, longitude_deg: Array, east_m: Array, north_m: Array, spacing_m: float
) -> tuple[Array, Array, Array]:
    """Cut lines, given by start and displacement, into equal pieces of at most `spacing_m`.

    Returns:
        The line index, latitude and longitude of each piece's midpoint.
    """
    piece_counts = np.ceil(np.hypot(east_m, north_m) / spacing_m).astype(np.int64)
    line = np.repeat(np.arange(len(piece_counts)), piece_counts)
    fraction = (enumerate_within_runs(piece_counts) + 0.5) / piece_counts[line]
    return line, *offset_positions(
        latitude_deg[line], longitude_deg[line], fraction * east_m[line], fraction * north_m[line]
    )
