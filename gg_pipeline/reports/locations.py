"""The maps of a page, and the table of hotspots beside them."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from gg_pipeline.reports import images
from gg_pipeline.reports.formatting import format_percent
from gg_pipeline.visualization.map_layers import MapLayers
from gg_pipeline.visualization.maps import draw_map, split_markers

_MAX_MAP_COUNT = 3
_MIN_COMPARABLE_PASS_COUNT = 10
_PASS_COUNT_STEPS = np.outer(10 ** np.arange(2, 10), [1, 2, 5]).ravel()


@dataclass(frozen=True)
class RenderedMaps:
    """The maps as SVG, and the labels of the markers that fit on none of them."""

    svgs: list[str]
    omitted_labels: list[str]
    has_streets: bool
    has_routes: bool


def render_maps(markers: pd.DataFrame, layers: MapLayers) -> RenderedMaps:
    """Render up to three maps of `markers`, whose columns are those that `draw_map` takes."""
    groups = split_markers(markers)
    return RenderedMaps(
        [
            images.render_svg(partial(draw_map, group, layers), images.MAP)
            for group in groups[:_MAX_MAP_COUNT]
        ],
        [label for group in groups[_MAX_MAP_COUNT:] for label in group["label"].dropna()],
        has_streets=len(layers.streets_deg) > 0,
        has_routes=len(layers.routes_deg) > 0,
    )


def describe_other_passes(risky_pass_count: int, pass_count: int) -> str:
    """Describe how often the other drivers were risky at a hotspot.

    From 100 passes on, both figures are rounded, so that one more pass rarely changes the page.
    """
    if not pass_count:
        return "nobody else passed"
    if pass_count < _PASS_COUNT_STEPS[0]:
        caveat = ", too few to compare" if pass_count < _MIN_COMPARABLE_PASS_COUNT else ""
        return f"others {risky_pass_count} of {pass_count}{caveat}"
    step = _PASS_COUNT_STEPS[_PASS_COUNT_STEPS.searchsorted(pass_count, "right") - 1]
    share = round(risky_pass_count / pass_count, 1)
    return f"others {f'about {format_percent(share)}' if share else 'at most 5%'} of {step:,}+"
