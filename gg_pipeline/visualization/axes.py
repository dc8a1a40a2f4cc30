"""Axes creation and formatting that several plots share. Nothing here sets `rcParams`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gg_pipeline.visualization.theme import MUTED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_VECTOR_POINT_COUNT = 600
"""A larger scatter plot is rasterized, so that its size does not grow with the point count."""


def ensure_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the Axes of a new pyplot figure if it is None."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def draw_placeholder(ax: Axes, message: str) -> Axes:
    """Write `message` in the centre of an Axes that has no data to show, and return the Axes."""
    ax.text(0.5, 0.5, message, ha="center", va="center", color=MUTED, transform=ax.transAxes)
    return ax


def get_scatter_style(point_count: int) -> dict[str, Any]:
    """Return the `scatter` keyword arguments that keep `point_count` points legible."""
    if point_count > MAX_VECTOR_POINT_COUNT:
        alpha = np.clip(3000 / point_count, 0.03, 0.5)
        return {"s": 5, "alpha": alpha, "linewidths": 0, "rasterized": True}
    size = 36 if point_count < 100 else 14
    return {"s": size, "alpha": 0.85, "linewidths": 0.5, "edgecolors": "white"}


def format_score_axis(ax: Axes) -> None:
    """Set the y axis to the score's range, and hide the vertical grid lines."""
    ax.set(ylim=(0, 105), yticks=range(0, 101, 25), ylabel="Score")
    ax.grid(axis="x", visible=False)


def format_percent_tick(share: float, _position: float) -> str:
    """Format a tick at 0.025 as `2.5%`."""
    return f"{round(share * 100, 3):g}%"
