"""G-G diagrams (Zhu et al., Figs. 4, 8 and 10).

The lateral axis is reversed, so that left turns are on the left, as the driver sees them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gg_pipeline.risk.diagram import CELLS_PER_G, GRID_RADIUS, GRID_SIZE
from gg_pipeline.risk.safe_area import compute_cell_density
from gg_pipeline.visualization.axes import draw_placeholder, ensure_axes, get_scatter_style
from gg_pipeline.visualization.results import Results, select_rows
from gg_pipeline.visualization.theme import BLUE, PATTERN_STYLES, TEXT

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ACCELERATION_COLUMNS = ["lateral_g", "longitudinal_g"]
_VISIBLE_SHARE = 0.9995
_SAFE_RGB, _RISKY_RGB = (0, 0.45, 0.7), (0.2, 0.2, 0.2)


def plot_gg_diagram(
    assessment: Results, driver_id: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the density of accelerations with the safe area and a driver's mixture (Fig. 8).

    Each component is its centroid, sized by weight, inside an ellipse of one standard deviation.

    Args:
        assessment: The result of `gg_pipeline.assess`.
        driver_id: The driver. None plots the whole fleet, without components.
        ax: The Axes to draw on and return. None creates a figure.
    """
    profiles = select_rows(assessment, "driver_profiles", driver_id)
    ax = ensure_axes(ax)
    if not profiles["seconds"].sum():
        return draw_placeholder(ax, "No samples with both accelerations")
    components = select_rows(assessment, "driver_gmms", driver_id)
    if driver_id is None:
        components = components.head(0)
    centroids_g = components[_ACCELERATION_COLUMNS].to_numpy(float)
    _draw_density(
        ax, compute_cell_density(profiles), _to_grid(assessment), abs(centroids_g).max(initial=0)
    )
    ellipses_g, patterns = _compute_ellipses_g(components), components["pattern"].to_numpy()
    for pattern in np.unique(patterns):
        style = PATTERN_STYLES[pattern]
        line_g = np.hstack(list(ellipses_g[patterns == pattern]))
        ax.plot(*line_g, color=style.colour, linewidth=1.1, label=style.name)
    ax.scatter(
        centroids_g[:, 0],
        centroids_g[:, 1],
        s=10 + 330 * components["weight"].to_numpy(),
        c=[PATTERN_STYLES[pattern].colour for pattern in patterns],
        edgecolors=TEXT,
        linewidths=0.5,
        zorder=3,
    )
    return ax


def plot_safe_area(assessment: Results, ax: Axes | None = None) -> Axes:
    """Plot the fleet's G-G diagram with the safe area and its bounding rectangle (Fig. 4).

    Args:
        assessment: The result of `gg_pipeline.assess`.
        ax: The Axes to draw on and return. None creates a figure.
    """
    ax = plot_gg_diagram(assessment, ax=ax)
    cells_g = assessment["safe_area"][_ACCELERATION_COLUMNS].to_numpy(float)
    if len(cells_g):
        half_cell_g = 0.5 / CELLS_PER_G
        (x0, y0), (x1, y1) = cells_g.min(axis=0) - half_cell_g, cells_g.max(axis=0) + half_cell_g
        corners_g = [x0, x1, x1, x0, x0], [y0, y0, y1, y1, y0]
        ax.plot(*corners_g, "--", color=TEXT, linewidth=1, label="One limit per direction")
    return ax


def compute_rectangle_miss_share(assessment: Results) -> float | None:
    """Return the share of the risky seconds that lie inside the safe area's bounding rectangle."""
    is_safe, density = _to_grid(assessment), compute_cell_density(assessment["driver_profiles"])
    in_rectangle = np.outer(is_safe.any(axis=1), is_safe.any(axis=0))
    risky_share = density[~is_safe].sum()
    return float(density[in_rectangle & ~is_safe].sum() / risky_share) if risky_share else None


def plot_centroids(assessment: Results, ax: Axes | None = None) -> Axes:
    """Plot the magnitudes of all components' centroids, with the pattern thresholds (Fig. 10).

    Args:
        assessment: The result of `gg_pipeline.assess`.
        ax: The Axes to draw on and return. None creates a figure.
    """
    ax = ensure_axes(ax)
    lateral_g, longitudinal_g = abs(assessment["driver_gmms"][_ACCELERATION_COLUMNS].to_numpy()).T
    if not len(lateral_g):
        return draw_placeholder(ax, "No risky samples")
    ax.scatter(lateral_g, longitudinal_g, color=BLUE, **get_scatter_style(len(lateral_g)))
    if reference := assessment.reference:
        ax.axvline(reference.thresholds.lateral_g, color=TEXT, linestyle="--", linewidth=1)
        ax.axhline(reference.thresholds.longitudinal_g, color=TEXT, linestyle="--", linewidth=1)
    ax.set(xlabel="Sideways force (g)", ylabel="Braking or speeding up (g)")
    ax.set(xlim=(0, None), ylim=(0, None))
    return ax


def _to_grid(assessment: Results) -> NDArray[np.bool_]:
    """Convert the `safe_area` table to a mask over the diagram's cells."""
    cells_g = assessment["safe_area"][_ACCELERATION_COLUMNS].to_numpy(float)
    is_safe = np.zeros((GRID_SIZE, GRID_SIZE), dtype=bool)
    is_safe[*(np.rint(cells_g * CELLS_PER_G).astype(int) + GRID_RADIUS).T] = True
    return is_safe


def _compute_ellipses_g(components: pd.DataFrame) -> NDArray[np.float64]:
    """Return shape (component, 2, vertex). Each ellipse ends in NaN, so that they can be joined."""
    names = ["lateral_variance_g2", "covariance_g2", "covariance_g2", "longitudinal_variance_g2"]
    variances, directions = np.linalg.eigh(components[names].to_numpy(float).reshape(-1, 2, 2))
    angles = np.append(np.linspace(0, 2 * np.pi, 33), np.nan)
    offsets_g = (directions * np.sqrt(abs(variances))[:, None]) @ [np.cos(angles), np.sin(angles)]
    return np.asarray(offsets_g + components[_ACCELERATION_COLUMNS].to_numpy(float)[..., None])


def _compute_radius_cells(
    density: NDArray[np.float64], is_safe: NDArray[np.bool_], min_radius_g: float
) -> int:
    """Return a half-width that covers the safe area, `min_radius_g` and `_VISIBLE_SHARE`."""
    rows, columns = np.nonzero((density > 0) | is_safe)
    radii = np.maximum(abs(rows - GRID_RADIUS), abs(columns - GRID_RADIUS))
    cumulative_share = np.cumsum(np.bincount(radii, density[rows, columns]))
    radius = max(
        cumulative_share.searchsorted(_VISIBLE_SHARE),
        radii[is_safe[rows, columns]].max(initial=0),
        min_radius_g * CELLS_PER_G,
    )
    return int(min(1.15 * radius + 4, GRID_RADIUS))


def _draw_density(
    ax: Axes, density: NDArray[np.float64], is_safe: NDArray[np.bool_], min_radius_g: float
) -> None:
    radius = _compute_radius_cells(density, is_safe, min_radius_g)
    window = (slice(GRID_RADIUS - radius, GRID_RADIUS + radius + 1),) * 2
    density, is_safe, edge_g = density[window].T, is_safe[window].T, (radius + 0.5) / CELLS_PER_G
    log_density = np.log1p(density / density[density > 0].min())
    opacity = 0.7 * log_density / max(log_density.max(), 1) + 0.12 * (is_safe | (density > 0))
    rgba = np.dstack([np.where(is_safe[..., None], _SAFE_RGB, _RISKY_RGB), opacity])
    extent_g = (-edge_g, edge_g, -edge_g, edge_g)
    ax.imshow(rgba, origin="lower", extent=extent_g, interpolation="none", zorder=1.5)
    if is_safe.any():
        centres_g = np.arange(-radius, radius + 1) / CELLS_PER_G
        ax.contour(centres_g, centres_g, is_safe, [0.5], colors=BLUE, linewidths=1.2)
    ax.set(
        xlim=(edge_g, -edge_g),
        ylim=(-edge_g, edge_g),
        xlabel="← left turn  |  right turn → (g)",
        ylabel="← braking  |  speeding up → (g)",
    )
    ax.locator_params(nbins=7)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(lambda value_g, _: f"{abs(round(value_g, 3)):g}")
