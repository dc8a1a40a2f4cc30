"""The safe area (equations 1 to 4): the densest part of the fleet's G-G diagram."""

from __future__ import annotations

from bisect import bisect_right
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from gg_pipeline.risk.base import Floats, Mask, ReferenceModel, sum_by_group
from gg_pipeline.risk.diagram import (
    CELL_COUNT,
    CELLS_PER_G,
    GRID_RADIUS,
    GRID_SIZE,
    compute_cell_centres,
    compute_cell_indices,
)
from gg_pipeline.risk.eligibility import is_scorable
from gg_pipeline.risk.outliers import detect_outliers
from gg_pipeline.settings import RiskSettings

if TYPE_CHECKING:
    from shapely import Geometry

_BANDWIDTHS_CELLS = (1.5, 2.0, 3.0, 4.5, 7.0)
_SHARE_TOLERANCE = 0.005
_OUTLIER_RISK_FACTOR = 3
_SMALL_FLEET_OUTLIER_RISK_FACTOR, _SMALL_FLEET_SIZE = 12, 15
"""A small fleet often has a single driver at a level, so its outlier threshold is higher."""
_INFLUENTIAL_RISK_SHARE = 1 / 8
_INFLUENTIAL_TIME_SHARE = 1 / 40

_Coordinate = Annotated[int, Field(ge=-GRID_RADIUS, le=GRID_RADIUS)]
_Strips = tuple[tuple[_Coordinate, _Coordinate, _Coordinate], ...]


@lru_cache(maxsize=16)
def _rasterize_strips(strips: _Strips) -> Mask:
    grid = np.zeros((GRID_SIZE, GRID_SIZE), dtype=bool)
    for lateral, first, last in np.reshape(strips, (-1, 3)) + GRID_RADIUS:
        grid[lateral, first : last + 1] = True
    grid.flags.writeable = False
    return grid


class SafeArea(ReferenceModel):
    """A set of cells of 0.01 g, centred on multiples of 0.01 g."""

    strips: _Strips = Field(max_length=20_000)
    """Runs of safe cells, in hundredths of g: lateral, first and last longitudinal."""

    @model_validator(mode="after")
    def _validate_strips(self) -> Self:
        if any(first > last for _, first, last in self.strips):
            raise ValueError("a strip of the safe area ends before it begins")
        return self

    @classmethod
    def from_grid(cls, grid: Mask) -> Self:
        """Build the area of the true cells in a (GRID_SIZE, GRID_SIZE) array."""
        lateral, edge = np.nonzero(np.diff(grid, axis=1, prepend=False, append=False))
        strips = np.column_stack([lateral[::2], edge[::2], edge[1::2] - 1]) - GRID_RADIUS
        return cls(strips=strips.tolist())

    @property
    def grid(self) -> Mask:
        """Whether each cell of the diagram is safe."""
        return _rasterize_strips(self.strips)

    def is_risky(self, lateral_g: ArrayLike, longitudinal_g: ArrayLike) -> Mask:
        """Return whether each point lies outside the area. A point with a NaN is not risky."""
        safe = self.grid.take(compute_cell_indices(lateral_g, longitudinal_g))
        risky: Mask = ~(safe | np.isnan(lateral_g) | np.isnan(longitudinal_g))
        return risky

    def to_table(self) -> pd.DataFrame:
        """Return the rows of `safe_area`."""
        lateral_g, longitudinal_g = compute_cell_centres(np.flatnonzero(self.grid))
        return pd.DataFrame({"lateral_g": lateral_g, "longitudinal_g": longitudinal_g})

    def outline(self) -> Geometry:
        """Return the area as a polygon in g, with lateral acceleration as x."""
        import shapely

        lateral, first, last = np.reshape(self.strips, (-1, 3)).T
        strips = shapely.box(lateral - 0.5, first - 0.5, lateral + 0.5, last + 0.5)
        merged = shapely.union_all(strips).simplify(0)
        return shapely.transform(merged, lambda corners: corners / CELLS_PER_G)


def compute_density(
    lateral_g: ArrayLike, longitudinal_g: ArrayLike, weights: ArrayLike | None = None
) -> Floats:
    """Compute equation 1: each cell's share of the points.

    Args:
        lateral_g: Lateral acceleration of each point.
        longitudinal_g: Longitudinal acceleration of each point.
        weights: Seconds that each point stands for; 1 by default.

    Returns:
        A (601, 601) array of 0.01 g cells from -3 to 3 g, whose first axis is lateral.
    """
    cells = compute_cell_indices(lateral_g, longitudinal_g)
    seconds = sum_by_group(cells, np.ones(len(cells)) if weights is None else weights, CELL_COUNT)
    return np.asarray(seconds.reshape(GRID_SIZE, GRID_SIZE) / seconds.sum())


def compute_cell_density(profiles: pd.DataFrame, weights: Floats | None = None) -> Floats:
    """Compute equation 1 from `driver_profiles`, with an optional weight on each row's seconds."""
    factors = np.ones(len(profiles)) if weights is None else weights
    seconds = np.zeros(CELL_COUNT)
    rows = zip(profiles["cells"], profiles["cell_seconds"], factors, strict=True)
    for cells, cell_seconds, factor in rows:
        seconds[cells] += factor * cell_seconds
    occupied = np.flatnonzero(seconds)
    return compute_density(*compute_cell_centres(occupied), seconds[occupied])


def _find_densest_region(density: Floats, share: float, bandwidth_cells: float) -> Mask:
    """Apply equations 2 to 4 to the connected region around the peak, with its holes filled."""
    from scipy import ndimage

    smoothed = ndimage.gaussian_filter(density, bandwidth_cells, mode="constant")
    window = ndimage.find_objects((smoothed > 0).astype(np.int8))[0]
    smoothed, unsmoothed = smoothed[window], density[window]
    order = np.argsort(-smoothed, axis=None, kind="stable")
    rank = np.argsort(order).reshape(smoothed.shape)

    def select_region(cell_count: int) -> Mask:
        labels, _ = ndimage.label(rank < cell_count)
        filled: Mask = ndimage.binary_fill_holes(labels == labels.flat[order[0]])
        return filled

    counts = range(1, np.count_nonzero(smoothed) + 1)
    largest = bisect_right(counts, share, key=lambda count: unsmoothed[select_region(count)].sum())
    grid = np.zeros(density.shape, dtype=bool)
    grid[window] = select_region(max(largest, 1))
    return grid


def compute_confidence_region(density: Floats, share: float) -> Mask:
    """Compute equations 2 to 4: the densest connected cells that hold at most `share`.

    Args:
        density: Each cell's share of the points, as from `compute_density`.
        share: The paper's q, from 0 to 1.
    """
    regions = []
    # On multimodal data a whole mode joins the region at once; a wider kernel merges the modes.
    for bandwidth_cells in _BANDWIDTHS_CELLS:
        regions.append(_find_densest_region(density, share, bandwidth_cells))
        if density[regions[-1]].sum() >= share - _SHARE_TOLERANCE:
            break
    return max(regions, key=lambda region: density[region].sum())


def compute_driver_weights(drivers: pd.DataFrame, settings: RiskSettings) -> Floats:
    """Return the factor that caps each driver's `seconds` at `max_driver_weight` medians."""
    seconds, scorable = drivers["seconds"].to_numpy(float), is_scorable(drivers, settings)
    median_s = np.median(seconds[scorable] if scorable.any() else seconds)
    return np.asarray(np.minimum(settings.max_driver_weight * median_s / seconds, 1))


def _detect_influential_outliers(profiles: pd.DataFrame, settings: RiskSettings) -> Mask:
    """Return the outliers with enough weight to move the other drivers' risky shares."""
    scorable = is_scorable(profiles, settings)
    is_outlier = np.zeros(len(profiles), dtype=bool)
    is_outlier[scorable] = detect_outliers(profiles[scorable])
    if not is_outlier.any():
        return is_outlier
    is_risky_cell = ~_fit_region(profiles[~is_outlier], settings).ravel()
    rows = zip(profiles["cells"], profiles["cell_seconds"], strict=True)
    risky_shares = np.array([np.average(is_risky_cell[cells], weights=s) for cells, s in rows])
    risk_factor = risky_shares / (1 - settings.safe_share)
    time_share = profiles["seconds"].to_numpy(float) * compute_driver_weights(profiles, settings)
    time_share /= time_share.sum()
    # The boldest driver of an ordinary fleet can be an outlier too, and belongs in the area.
    is_small = scorable.sum() <= _SMALL_FLEET_SIZE
    limit = _SMALL_FLEET_OUTLIER_RISK_FACTOR if is_small else _OUTLIER_RISK_FACTOR
    is_high = (risk_factor > limit) & (time_share * risk_factor > _INFLUENTIAL_RISK_SHARE)
    is_low = (risk_factor < 1 / limit) & (time_share > _INFLUENTIAL_TIME_SHARE)
    return np.asarray(is_outlier & (is_high | is_low))


def _fit_region(profiles: pd.DataFrame, settings: RiskSettings) -> Mask:
    density = compute_cell_density(profiles, compute_driver_weights(profiles, settings))
    return compute_confidence_region(density, settings.safe_share)


def fit_safe_area(profiles: pd.DataFrame, settings: RiskSettings) -> SafeArea:
    """Fit the safe area to `driver_profiles`. It has no cells if there are no rows."""
    if profiles.empty:
        return SafeArea(strips=())
    profiles = profiles.sort_values("driver_id")
    is_excluded = _detect_influential_outliers(profiles, settings)
    return SafeArea.from_grid(_fit_region(profiles[~is_excluded], settings))
