"""Maps of labelled locations (Zhu et al., Figs. 15 and 17), drawn without a tile server."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gg_pipeline.visualization.axes import draw_placeholder, ensure_axes
from gg_pipeline.visualization.hotspots import select_displayed_hotspots, to_markers
from gg_pipeline.visualization.map_layers import MapLayers
from gg_pipeline.visualization.results import Results
from gg_pipeline.visualization.theme import MARKER_STYLES, MUTED, TEXT
from gg_pipeline.visualization.viewports import Floats, Viewport, get_positions, group_by_viewport

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BACKGROUND, _STREET, _ROUTE = "#f5f7f9", "#bcc5ce", "#5aa2d2"
_MAX_UNLABELLED_COUNT = 200
# In map coordinates, which run from 0 to 1.
_LABEL_DIAMETER, _FOOTER_HEIGHT = 0.066, 0.11


def plot_hotspots(
    assessment: Results, driver_id: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the hotspots that the privacy rule allows, over streets and routes (Figs. 15 and 17).

    The ten leading hotspots are numbered and coloured by cause. The map is at most 30 km wide,
    and holds the first of them.

    Args:
        assessment: The result of `gg_pipeline.assess`.
        driver_id: The driver. None plots the fleet's hotspots.
        ax: The Axes to draw on and return. None creates a figure.
    """
    markers = to_markers(select_displayed_hotspots(assessment, driver_id))
    ax = ensure_axes(ax)
    if markers.empty:
        return draw_placeholder(ax, "No hotspots away from trip ends")
    layers = MapLayers.from_results(assessment, driver_id)
    return draw_map(split_markers(markers)[0], layers, ax)


def split_markers(markers: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the markers of each map: a group of labelled markers, then all unlabelled ones."""
    is_labelled = markers["label"].notna()
    labelled = markers[is_labelled]
    return [
        pd.concat([labelled.take(group), markers[~is_labelled]])
        for group in group_by_viewport(get_positions(labelled))
    ]


def draw_map(markers: pd.DataFrame, layers: MapLayers, ax: Axes) -> Axes:
    """Draw a map that fits the labelled markers, and return `ax`.

    Args:
        markers: A position, a `label` or null, a `kind` from `MARKER_STYLES`, and a `weight`, to
            which the area of the marker's circle is proportional.
        layers: The streets and routes.
        ax: The Axes. Its data coordinates run from 0 to 1.
    """
    is_labelled = markers["label"].notna().to_numpy()
    viewport = Viewport.from_positions(get_positions(markers)[is_labelled])
    for segments_deg, colour in ((layers.streets_deg, _STREET), (layers.routes_deg, _ROUTE)):
        segments = viewport.project_segments(segments_deg)
        line = np.pad(segments, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2)
        if len(line):
            # Rasterizing bounds the size of an SVG, however dense the streets are.
            ax.plot(*line.T, color=colour, linewidth=0.7, rasterized=True, snap=False, zorder=1)
    points = viewport.project_positions(get_positions(markers))
    is_visible = (abs(points - 0.5) < 0.5).all(axis=1)
    is_visible &= is_labelled | (np.cumsum(is_visible & ~is_labelled) <= _MAX_UNLABELLED_COUNT)
    colours = np.array([MARKER_STYLES[kind].colour for kind in markers["kind"]])
    weights = markers["weight"].to_numpy(float)
    ax.scatter(
        *points[is_visible].T,  # type: ignore[misc]
        s=(12 + 200 * weights / max(weights.max(), 1))[is_visible],
        c=colours[is_visible],
        alpha=np.where(is_labelled, 0.55, 0.2)[is_visible],  # type: ignore[arg-type]
        linewidths=0,
    )
    _draw_labels(ax, markers[is_labelled], points[is_labelled])
    _draw_scale_bar(ax, viewport.width_m)
    if layers.attribution:
        ax.text(0.985, 0.015, layers.attribution, ha="right", size="x-small", color=MUTED)
    ax.set(xlim=(0, 1), ylim=(0, 1), xticks=[], yticks=[], aspect="equal", facecolor=_BACKGROUND)
    ax.spines[:].set_visible(False)
    return ax


def _draw_labels(ax: Axes, markers: pd.DataFrame, points: Floats) -> None:
    centres = position_labels(points)
    leaders = np.stack([points, centres, np.full_like(points, np.nan)], axis=1).reshape(-1, 2)
    ax.plot(*leaders.T, color=TEXT, linewidth=0.6)
    for kind in markers["kind"].unique():
        style, is_kind = MARKER_STYLES[kind], (markers["kind"] == kind).to_numpy()
        ax.plot(*centres[is_kind].T, style.marker, color=style.colour, markersize=15, zorder=3)
        for (x, y), label in zip(centres[is_kind], markers["label"][is_kind], strict=True):
            ax.text(
                x,
                y - 0.002,
                label,
                ha="center",
                va="center",
                size=9,
                weight="bold",
                color=style.text_colour,
            )


def position_labels(points: Floats) -> Floats:
    """Return each point's nearest label centre that overlaps no point, label or footer."""
    angles = np.radians(np.arange(45, -315, -30))
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    offsets = np.multiply.outer(np.arange(0.068, 0.45, 0.035), directions).reshape(-1, 2)
    occupied = points
    for point in points:
        candidates = point + offsets
        clearance = np.linalg.norm(candidates[:, None] - occupied, axis=2).min(axis=1)
        clearance[(abs(candidates - 0.5) > (1 - _LABEL_DIAMETER) / 2).any(axis=1)] = 0
        clearance[candidates[:, 1] < _FOOTER_HEIGHT] = 0
        best = candidates[np.minimum(clearance, _LABEL_DIAMETER).argmax()]
        occupied = np.vstack([occupied, best])
    return occupied[len(points) :]


def _draw_scale_bar(ax: Axes, width_m: float) -> None:
    decade_m = 10 ** np.floor(np.log10(width_m / 4))
    length_m = max(step * decade_m for step in (1, 2, 5) if step * decade_m <= width_m / 4)
    x = 0.025 + np.array([0, 0, 1, 1]) * length_m / width_m
    ax.plot(x, [0.035, 0.02, 0.02, 0.035], color=TEXT, linewidth=0.8, label="_scale_bar")
    label = f"{length_m / 1000:g} km" if length_m >= 1000 else f"{length_m:g} m"
    ax.text(0.035, 0.035, label, size="small")
