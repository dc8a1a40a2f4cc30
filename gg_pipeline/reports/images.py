"""Render a plot as inline SVG or as PNG, at a size that is legible on a phone.

A chart holds only the product's own text and numbers. Titles and user text are HTML, which wraps.
"""

from __future__ import annotations

import io
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from gg_pipeline.visualization.theme import GRID, MUTED, TEXT

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Plot = Callable[..., object]
"""A plot function with every argument bound except `ax`."""


class Layout(NamedTuple):
    """A figure's height and the margins around its Axes, in inches."""

    height_in: float
    left_in: float = 0.76
    right_in: float = 0.18
    bottom_in: float = 0.56
    top_in: float = 0.1


_WIDTH_IN = 3.94
SQUARE, LANDSCAPE, MAP = Layout(3.66), Layout(2.7), Layout(_WIDTH_IN, 0, 0, 0, 0)

_STYLE: dict[Any, Any] = {
    "font.family": "DejaVu Sans",
    "font.size": 9.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "gg-pipeline",
    "text.color": TEXT,
    "text.parse_math": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": TEXT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "axes.titley": 1.0,  # A fixed position skips the measurement of every tick label.
    "grid.color": GRID,
    "xtick.color": MUTED,
    "xtick.major.pad": 6,
    "xtick.bottom": False,
    "ytick.left": False,
    "ytick.color": MUTED,
}
# HTML needs no namespaces, and the numbered ids would repeat from chart to chart.
_REDUNDANT_MARKUP = re.compile(r' (xmlns(:xlink)?="[^"]*"|id="[\w.]+_\d+")|(?<=\n) +')
# Matplotlib's style is global, and a cluster's workers run tasks in threads.
_STYLE_LOCK = threading.Lock()


def render_svg(plot: Plot, layout: Layout) -> str:
    """Return the plot as an `<svg>` element."""
    metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    content = _save_figure(plot, layout, format="svg", dpi=200, metadata=metadata)
    return _REDUNDANT_MARKUP.sub("", content[content.index(b"<svg") :].decode())


def render_png(plot: Plot, layout: Layout) -> bytes:
    """Return the plot as a PNG of 32 colours, which bounds its size."""
    from PIL import Image

    buffer = io.BytesIO()
    image = Image.open(io.BytesIO(_save_figure(plot, layout, format="png", dpi=100)))
    image.convert("RGB").quantize(32, Image.Quantize.FASTOCTREE).save(buffer, "png")
    return buffer.getvalue()


def _save_figure(plot: Plot, layout: Layout, **options: Any) -> bytes:
    buffer = io.BytesIO()
    with _apply_style():
        ax = _create_axes(layout)
        plot(ax=ax)
        ax.figure.savefig(buffer, **options)  # type: ignore[union-attr]
    return buffer.getvalue()


@contextmanager
def _apply_style() -> Iterator[None]:
    """Override those of the user's `rcParams` that differ from the pages' style."""
    import matplotlib

    with _STYLE_LOCK:
        current = dict(dict.items(matplotlib.rcParams))
        changes = {key: value for key, value in _get_style().items() if current[key] != value}
        matplotlib.rcParams.update(changes)
        try:
            yield
        finally:
            matplotlib.rcParams.update({key: current[key] for key in changes})


@cache
def _get_style() -> dict[Any, Any]:
    import matplotlib

    return {
        key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"
    } | _STYLE


def _create_axes(layout: Layout) -> Axes:
    from matplotlib.figure import Figure

    width_in = _WIDTH_IN - layout.left_in - layout.right_in
    height_in = layout.height_in - layout.bottom_in - layout.top_in
    left, bottom = layout.left_in / _WIDTH_IN, layout.bottom_in / layout.height_in
    figure = Figure((_WIDTH_IN, layout.height_in))
    ax = figure.add_axes((left, bottom, width_in / _WIDTH_IN, height_in / layout.height_in))
    ax.locator_params(nbins=5, steps=[1, 2, 5, 10])
    # Fixed positions skip the measurement of every tick label.
    ax.xaxis.set_label_coords(0.5, (0.22 - layout.bottom_in) / height_in)
    ax.yaxis.set_label_coords((0.22 - layout.left_in) / width_in, 0.5)
    return ax
