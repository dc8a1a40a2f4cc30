"""Convert a list of junctions to a smooth trajectory through them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gg_pipeline.simulation.city import MOTORWAY_LIMIT_KMH, City, Node

STEP_M = 4.0
TURN_RAD = 1.0
"""A sharper corner than this is a turn into another street."""
_TURN_LENGTH_M = 40.0
_LANE_OSCILLATIONS_M_S = ((0.2, 6.1), (0.35, 9.7))
# Through a corner the curvature rises and falls as a half sine, so it is continuous.
_CORNER_FRACTIONS = np.linspace(0, 1, 17)
_TURN_FRACTIONS = (1 - np.cos(np.pi * _CORNER_FRACTIONS)) / 2


@dataclass(frozen=True)
class Route:
    """A line in steps of `STEP_M`, and its corners: every junction and bend on the way."""

    points_m: NDArray[np.complex128]
    curvature_per_m: NDArray[np.float64]
    limit_kmh: NDArray[np.float64]
    nearest_corner: NDArray[np.intp]
    corner_step: NDArray[np.intp]
    corner_half_length: NDArray[np.intp]
    """How many steps the corner extends on either side of its middle."""
    corner_turn_rad: NDArray[np.float64]
    corner_may_stop: NDArray[np.bool_]
    sites: dict[str, int]
    """The corner at each of the city's landmarks."""

    @property
    def length_km(self) -> float:
        """The whole distance."""
        return len(self.points_m) * STEP_M / 1000

    @property
    def motorway_km(self) -> float:
        """The distance on the motorway."""
        return self.length_km * float(np.mean(self.limit_kmh == MOTORWAY_LIMIT_KMH))


def trace_route(city: City, nodes: Sequence[Node]) -> Route:
    """Trace a route through adjacent nodes, from the first link's midpoint to the last's."""
    vertices: list[complex] = []
    limits_kmh: list[int] = []
    may_stop: list[bool] = []
    for start, end in pairwise(nodes):
        link = city.get_link(start, end)
        vertices += [*link.inner_vertices, city.points[end]]
        limits_kmh += [link.limit_kmh] * (len(link.inner_vertices) + 1)
        may_stop += [False] * len(link.inner_vertices) + [end[0] != "motorway"]
    corners = vertices[1:-2]
    legs = np.diff(vertices[:-1])
    turn_rad = np.angle(legs[1:] / legs[:-1])
    length_m, middle_m, total_m = _round_corners(np.abs(legs), turn_rad)

    distance_m = np.arange(0, total_m, STEP_M)
    entry_bearing = np.angle(legs[0]) + np.cumsum(turn_rad) - turn_rad
    bearing = np.interp(
        distance_m + STEP_M / 2,
        (middle_m[:, None] + length_m[:, None] * (_CORNER_FRACTIONS - 0.5)).ravel(),
        (entry_bearing[:, None] + turn_rad[:, None] * _TURN_FRACTIONS).ravel(),
    )
    limit_kmh = np.array(limits_kmh[1:], dtype=float)[np.searchsorted(middle_m, distance_m)]
    bearing += _compute_lane_oscillation_rad(limit_kmh)
    steps_m = STEP_M * np.exp(1j * bearing)
    return Route(
        points_m=vertices[0] + np.cumsum(steps_m) - steps_m,
        curvature_per_m=np.diff(bearing, prepend=bearing[0]) / STEP_M,
        limit_kmh=limit_kmh,
        nearest_corner=np.searchsorted((middle_m[1:] + middle_m[:-1]) / 2, distance_m),
        corner_step=np.rint(middle_m / STEP_M).astype(np.intp),
        corner_half_length=np.rint(length_m / 2 / STEP_M).astype(np.intp),
        corner_turn_rad=turn_rad,
        corner_may_stop=np.array(may_stop[1:-2]),
        sites={name: corners.index(point) for name, point in city.sites.items()},
    )


def _round_corners(
    legs_m: NDArray[np.float64], turn_rad: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
    """Return each corner's length, the distance to its middle, and the total distance."""
    max_length_m = 0.9 * np.minimum(legs_m[1:], legs_m[:-1])
    length_weight = np.clip(2 * (1 - np.abs(turn_rad) / TURN_RAD), 0, 1)
    length_m = _TURN_LENGTH_M + length_weight * (max_length_m - _TURN_LENGTH_M)
    chord_m = length_m * np.trapezoid(
        np.cos(turn_rad[:, None] * (_TURN_FRACTIONS - 0.5)), _CORNER_FRACTIONS
    )
    shortcut_m = chord_m / np.cos(turn_rad / 2) - length_m
    middle_m = np.cumsum(legs_m[:-1] - shortcut_m) + shortcut_m / 2
    return length_m, middle_m, float(legs_m.sum() - shortcut_m.sum())


def _compute_lane_oscillation_rad(limit_kmh: NDArray[np.float64]) -> NDArray[np.float64]:
    """Compute the heading offset of a slow lateral oscillation within the lane."""
    elapsed_s = np.cumsum(STEP_M * 3.6 / limit_kmh)
    offset_m = np.sum(
        [m * np.sin(2 * np.pi / s * elapsed_s) for m, s in _LANE_OSCILLATIONS_M_S], axis=0
    )
    return np.asarray(np.gradient(offset_m, STEP_M))
