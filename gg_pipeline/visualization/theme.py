"""Colours, markers and display names, shared by the plots and the pages.

The colours are from the colour-blind-safe schemes of Paul Tol and of Okabe and Ito. No category is
encoded by colour alone: a pattern also has an arrow, and a level a name, marker and line style.
"""

from typing import NamedTuple

TEXT, MUTED, GRID, GREY = "#1b2733", "#566573", "#e1e6eb", "#9aa4ad"
BLUE, LIGHT_BLUE, PALE_BLUE = "#0072b2", "#9cc9e6", "#d5e9f6"
AMBER, RED = "#e69f00", "#a8261b"


class PatternStyle(NamedTuple):
    """How a risky pattern is displayed. `arrow_deg` is its direction on the G-G diagram."""

    name: str
    colour: str
    is_dark: bool
    arrow_deg: int


PATTERN_STYLES = {
    "acceleration": PatternStyle("Hard acceleration", "#332288", True, 0),
    "right_turn_acceleration": PatternStyle("Accelerating in right turns", "#88ccee", False, 45),
    "right_cornering": PatternStyle("Fast right cornering", "#117733", True, 90),
    "right_turn_braking": PatternStyle("Braking in right turns", "#ddcc77", False, 135),
    "braking": PatternStyle("Hard braking", "#882255", True, 180),
    "left_turn_braking": PatternStyle("Braking in left turns", "#dd8899", False, 225),
    "left_cornering": PatternStyle("Fast left cornering", "#44aa99", False, 270),
    "left_turn_acceleration": PatternStyle("Accelerating in left turns", "#aa4499", True, 315),
}


class LevelStyle(NamedTuple):
    """How a risk level is displayed. `marker` is matplotlib's code for the shape of `symbol`."""

    name: str
    colour: str
    marker: str
    symbol: str
    line_style: str


LEVEL_STYLES = {
    "low": LevelStyle("Low risk", BLUE, "o", "●", "solid"),
    "medium": LevelStyle("Medium risk", AMBER, "s", "■", "dashed"),
    "high": LevelStyle("High risk", RED, "^", "▲", "dotted"),
    "ungrouped": LevelStyle("Not grouped", MUTED, "D", "◆", "solid"),
}


class MarkerStyle(NamedTuple):
    """How a location is displayed on a map. `marker` is matplotlib's code for its label's shape."""

    colour: str
    text_colour: str
    marker: str


MARKER_STYLES = {
    "driver": MarkerStyle(RED, "#fff", "o"),
    "road": MarkerStyle(AMBER, "#000", "o"),
    "unclear": MarkerStyle(MUTED, "#fff", "o"),
    "event": MarkerStyle(TEXT, "#fff", "s"),
}
"""By a hotspot's cause, or `event`."""
