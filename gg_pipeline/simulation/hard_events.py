"""Hard manoeuvres planted at random junctions of a route."""

from typing import NamedTuple

import numpy as np

from gg_pipeline.simulation.drivers import MANOEUVRES, Manoeuvre
from gg_pipeline.simulation.routes import TURN_RAD, Route

_MAX_STRAIGHT_TURN_RAD = 0.15
_MIN_SEPARATION_STEPS = 60


class HardEvent(NamedTuple):
    """A hard manoeuvre, and the index of the route's corner at which it takes place."""

    pattern: Manoeuvre
    corner: int


def draw_hard_events(
    route: Route, mean_count: float, generator: np.random.Generator
) -> list[HardEvent]:
    """Draw a Poisson number of events, apart from each other, the landmarks and the trip's ends."""
    has_geometry = {
        "acceleration": np.abs(route.corner_turn_rad) < _MAX_STRAIGHT_TURN_RAD,
        "braking": np.abs(route.corner_turn_rad) < _MAX_STRAIGHT_TURN_RAD,
        "left_cornering": route.corner_turn_rad > TURN_RAD,
        "right_cornering": route.corner_turn_rad < -TURN_RAD,
    }
    occupied_steps = [0, len(route.points_m), *route.corner_step[list(route.sites.values())]]
    events = []
    for index in generator.integers(len(MANOEUVRES), size=generator.poisson(mean_count)):
        pattern = MANOEUVRES[index]
        separation = np.abs(route.corner_step[:, None] - occupied_steps).min(axis=1)
        is_free = route.corner_may_stop & (separation > _MIN_SEPARATION_STEPS)
        if len(candidates := np.flatnonzero(is_free & has_geometry[pattern])):
            events.append(HardEvent(pattern, int(generator.choice(candidates))))
            occupied_steps.append(route.corner_step[events[-1].corner])
    return events
