"""The G-G diagram as a grid of cells, and the samples that have a point on it."""

import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gg_pipeline.risk.base import Float32s, Floats, Integers
from gg_pipeline.trip_keys import find_trip_starts, get_trip_keys

CELLS_PER_G = 100
GRID_RADIUS = 300
"""Cells from the origin to the edge: 3 g, the largest allowed `max_acceleration_g`."""
GRID_SIZE = 2 * GRID_RADIUS + 1
CELL_COUNT = GRID_SIZE**2


def _round_to_cells(acceleration_g: ArrayLike) -> Float32s:
    nearest = np.rint(np.asarray(acceleration_g, np.float32) * np.float32(CELLS_PER_G))
    # Unlike clip, fmin and fmax also map NaN to the edge.
    clipped: Float32s = np.fmin(np.fmax(nearest, -GRID_RADIUS), GRID_RADIUS)
    return clipped


def compute_cell_indices(lateral_g: ArrayLike, longitudinal_g: ArrayLike) -> Integers:
    """Return each point's index in the flattened grid, whose first axis is lateral."""
    offset = _round_to_cells(lateral_g) * GRID_SIZE + _round_to_cells(longitudinal_g)
    return (offset + CELL_COUNT // 2).astype(np.int64)


def compute_cell_centres(cell_indices: Integers) -> tuple[Floats, Floats]:
    """Return the lateral and longitudinal acceleration, in g, at the centre of each cell."""
    lateral, longitudinal = np.divmod(cell_indices, GRID_SIZE)
    return (lateral - GRID_RADIUS) / CELLS_PER_G, (longitudinal - GRID_RADIUS) / CELLS_PER_G


def encode_cell_counts(cells: Integers, seconds: Integers) -> bytes:
    """Compress ascending cell indices, as differences, followed by their counts."""
    values = np.concatenate([cells[:1], cells[1:] - cells[:-1], seconds])
    return zlib.compress(values.astype("<u4").tobytes(), 1)


def decode_cell_counts(encoded: bytes) -> tuple[Integers, Integers]:
    """Return the cell indices and the seconds in each, from `encode_cell_counts`."""
    content = zlib.decompressobj().decompress(encoded, 8 * CELL_COUNT)
    differences, seconds = np.frombuffer(content, "<u4").reshape(2, -1)
    return differences.cumsum(dtype=np.int64), seconds.astype(np.int64)


class Points(NamedTuple):
    """The samples that have both accelerations, and the trips that they belong to."""

    row_indices: Integers
    """Each point's row in the samples."""
    lateral_g: Float32s
    longitudinal_g: Float32s
    trips: pd.DataFrame
    """`driver_id` and `trip_id` of each trip with a point."""
    trip_starts: Integers
    """Each trip's first point."""
    trip_seconds: Integers


def select_points(samples: pd.DataFrame) -> Points:
    """Select the samples with both accelerations. `samples` is ordered by driver and time."""
    lateral_g = samples["lateral_g"].to_numpy(np.float32)
    longitudinal_g = samples["longitudinal_g"].to_numpy(np.float32)
    rows = np.flatnonzero(np.isfinite(lateral_g) & np.isfinite(longitudinal_g))
    starts = np.unique(np.searchsorted(rows, find_trip_starts(samples)))
    starts = starts[starts < len(rows)]
    trips = get_trip_keys(samples, rows[starts])
    seconds = np.diff(starts, append=len(rows))
    return Points(rows, lateral_g[rows], longitudinal_g[rows], trips, starts, seconds)
