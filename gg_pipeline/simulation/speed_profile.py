"""The speed at each step of a route, and the stops."""

import numpy as np
from numpy.typing import NDArray

from gg_pipeline.geodesy import GRAVITY_MPS2
from gg_pipeline.simulation.city import MOTORWAY_LIMIT_KMH, RURAL_LIMIT_KMH
from gg_pipeline.simulation.drivers import MANOEUVRES, Driver, Manoeuvre
from gg_pipeline.simulation.hard_events import HardEvent
from gg_pipeline.simulation.motion import Motion
from gg_pipeline.simulation.routes import STEP_M, TURN_RAD, Route

FloatArray = NDArray[np.float64]

# Median acceleration limits at boldness 1, and their log-normal spread between corners.
_BASE_LIMIT_G = {
    "acceleration": 0.15, "braking": 0.16, "left_cornering": 0.15, "right_cornering": 0.15,
}  # fmt: skip
_LIMIT_LOG_SPREAD = 0.18
# A longitudinal habit affects many seconds, so the other limits fall to keep the risk level.
_HABIT_AND_OTHERS_GAIN = {
    None: (1, 1), "acceleration": (1.5, 0.86), "braking": (1.75, 0.85),
    "left_cornering": (1.5, 1), "right_cornering": (1.5, 1),
}  # fmt: skip
_HARD_MANOEUVRE_G, _MAX_GRIP_G = 0.48, 0.6
_APPROACH_STEPS, _APPROACH_SPEED_MPS = 35, {"hard_braking": 16, "elsewhere": 17}
_DEPARTURE_STEPS, _DEPARTURE_SPEED_MPS = 15, 13.5
_STOP_PROBABILITY = 0.2
_STOP_LINE_STEPS, _CONSTANT_SPEED_MARGIN_STEPS = 3, 4
_FLUCTUATION_MPS, _FLUCTUATION_INTERVAL_S, _FLUCTUATION_EXPONENT = 2.7, 4.0, 1.6
_FLUCTUATION_SKEW: dict[Manoeuvre | None, float] = {"acceleration": -0.2, "braking": 0.35}
_MOTORWAY_FLUCTUATION_GAIN = 0.6
_STRAIGHT_G, _HABIT_REDUCTION_IN_BENDS = 0.07, 0.5
_MIN_CRUISE_MPS = 3
_CORNERING_COUPLING = 0.7
_RURAL_CORNERING_GAIN = 1.6
_SPEEDING_KMH, _SPEEDING_SECTION_STEPS = 20, 250


def simulate_motion(
    route: Route,
    driver: Driver,
    boldness: float,
    hard_events: list[HardEvent],
    generator: np.random.Generator,
) -> Motion:
    """Simulate one trip along `route`, from rest to rest."""
    limits_g = _draw_acceleration_limits_g(route, driver, boldness, generator)
    has_stop = route.corner_may_stop & (
        generator.random(len(route.corner_step)) < _STOP_PROBABILITY
    )
    cruise_mps = _draw_cruise_speed_mps(route, driver, boldness, generator)
    own_hotspots = [HardEvent(name, route.sites[f"own_{name}"]) for name in driver.own_hotspots]
    hard_events = [HardEvent("braking", route.sites["hard_braking"]), *own_hotspots, *hard_events]
    _plant_hard_events(route, hard_events, limits_g, has_stop, cruise_mps)
    if driver.speeding_share is not None:
        cruise_mps = _plant_speeding(route, driver.speeding_share, cruise_mps, generator)
    limits_mps2 = {name: (GRAVITY_MPS2 * g)[route.nearest_corner] for name, g in limits_g.items()}

    curvature = np.abs(route.curvature_per_m)
    lateral_limit_mps2 = np.where(
        route.curvature_per_m > 0, limits_mps2["left_cornering"], limits_mps2["right_cornering"]
    )
    lateral_limit_mps2[route.limit_kmh == RURAL_LIMIT_KMH] *= _RURAL_CORNERING_GAIN
    lateral_limit_mps2 = lateral_limit_mps2.clip(max=_MAX_GRIP_G * GRAVITY_MPS2)
    max_squared_speed = np.minimum(cruise_mps**2, lateral_limit_mps2 / (curvature + 1e-9))
    for corner in _select_constant_speed_corners(route, driver, hard_events):
        middle = route.corner_step[corner]
        half_length = route.corner_half_length[corner] + _CONSTANT_SPEED_MARGIN_STEPS
        steps = slice(middle - half_length, middle + half_length)
        max_squared_speed[steps] = lateral_limit_mps2[middle] / curvature[middle]
        if driver.speeding_share is not None:
            max_squared_speed[steps] = max_squared_speed[steps].clip(
                max=(route.limit_kmh[steps] / 3.6) ** 2
            )
    stop_steps = route.corner_step[has_stop] - _STOP_LINE_STEPS
    max_squared_speed[stop_steps] = max_squared_speed[0] = max_squared_speed[-1] = 0
    squared_speed = _limit_squared_speed(
        max_squared_speed, limits_mps2["acceleration"], limits_mps2["braking"]
    )
    # Longitudinal limits fall linearly with lateral acceleration, so the G-G diagram is a rhombus.
    longitudinal_gain = 1 - _CORNERING_COUPLING * curvature * squared_speed / lateral_limit_mps2
    if driver.habit in ("acceleration", "braking"):
        lateral_share = np.minimum(curvature * squared_speed / (_STRAIGHT_G * GRAVITY_MPS2), 1)
        limits_mps2[driver.habit] *= 1 - _HABIT_REDUCTION_IN_BENDS * lateral_share**2
    squared_speed = _limit_squared_speed(
        squared_speed,
        longitudinal_gain * limits_mps2["acceleration"],
        longitudinal_gain * limits_mps2["braking"],
    )

    wait_s = np.zeros(len(squared_speed))
    wait_s[stop_steps] = generator.uniform(4, 25, len(stop_steps))
    return Motion(route, np.sqrt(squared_speed), wait_s)


def _draw_acceleration_limits_g(
    route: Route, driver: Driver, boldness: float, generator: np.random.Generator
) -> dict[Manoeuvre, FloatArray]:
    """Draw the acceleration limit around each corner, by manoeuvre."""
    limits_g = {}
    habit_gain, others_gain = _HABIT_AND_OTHERS_GAIN[driver.habit]
    for name in MANOEUVRES:
        gain = habit_gain if name == driver.habit else others_gain
        corner_gain = generator.lognormal(0, _LIMIT_LOG_SPREAD, len(route.corner_step))
        limits_g[name] = np.minimum(
            _BASE_LIMIT_G[name] * boldness * gain * corner_gain, _MAX_GRIP_G
        )
    return limits_g


def _plant_hard_events(
    route: Route,
    hard_events: list[HardEvent],
    limits_g: dict[Manoeuvre, FloatArray],
    has_stop: NDArray[np.bool_],
    cruise_mps: FloatArray,
) -> None:
    """Override the limits, stops and cruise speed at `hard_events` and the city's bend."""
    bend = route.sites["bend"]
    limits_g["left_cornering"][bend] = limits_g["right_cornering"][bend] = _HARD_MANOEUVRE_G
    for name, corner in hard_events:
        limits_g[name][corner] = max(_HARD_MANOEUVRE_G, limits_g[name][corner])
        # Hard braking and acceleration require a stop; hard cornering excludes one.
        has_stop[corner] = abs(route.corner_turn_rad[corner]) < TURN_RAD
        step = route.corner_step[corner]
        if name == "braking":
            site = "hard_braking" if corner == route.sites["hard_braking"] else "elsewhere"
            cruise_mps[step - _APPROACH_STEPS : step] = _APPROACH_SPEED_MPS[site]
        elif name == "acceleration":
            cruise_mps[step - _STOP_LINE_STEPS : step + _DEPARTURE_STEPS] = _DEPARTURE_SPEED_MPS


def _plant_speeding(
    route: Route, share: float, cruise_mps: FloatArray, generator: np.random.Generator
) -> FloatArray:
    """Return a cruise speed over the limit on `share` of the sections, and within it elsewhere."""
    section = np.arange(len(cruise_mps)) // _SPEEDING_SECTION_STEPS
    is_speeding = (generator.random(section[-1] + 1) < share)[section]
    compliant_mps = np.minimum(cruise_mps, route.limit_kmh / 3.6)
    return np.where(is_speeding, (route.limit_kmh + _SPEEDING_KMH) / 3.6, compliant_mps)


def _select_constant_speed_corners(
    route: Route, driver: Driver, hard_events: list[HardEvent]
) -> list[int]:
    """Return the indices of the corners taken with no longitudinal acceleration."""
    corners = [route.sites["bend"]]
    for name, side in (("left_cornering", 1), ("right_cornering", -1)):
        turns = np.flatnonzero(side * route.corner_turn_rad > TURN_RAD).tolist()
        corners += [turn for turn in turns if name == driver.habit or (name, turn) in hard_events]
    return corners


def _draw_cruise_speed_mps(
    route: Route, driver: Driver, boldness: float, generator: np.random.Generator
) -> FloatArray:
    """Draw the target speed at each step: near the limit, with random fluctuation."""
    limit_mps = route.limit_kmh / 3.6
    phase = np.cumsum(STEP_M / _FLUCTUATION_INTERVAL_S / limit_mps)
    targets = generator.uniform(-1, 1, int(phase[-1]) + 2)
    # A habit of braking shortens each fall in speed and lengthens each rise, and vice versa.
    lengths = 1 + _FLUCTUATION_SKEW.get(driver.habit, 0) * np.sign(np.diff(targets, prepend=0))
    fluctuation = np.interp(phase / phase[-1] * lengths.sum(), np.cumsum(lengths), targets)
    fluctuation[route.limit_kmh == MOTORWAY_LIMIT_KMH] *= _MOTORWAY_FLUCTUATION_GAIN
    fluctuation *= driver.speed_variation
    mean_speed_mps = limit_mps * (0.62 + 0.26 * min(boldness, 2.5))
    cruise_mps: FloatArray = (
        mean_speed_mps + _FLUCTUATION_MPS * boldness**_FLUCTUATION_EXPONENT * fluctuation
    )
    return cruise_mps.clip(_MIN_CRUISE_MPS)


def _limit_squared_speed(
    max_squared_speed: FloatArray, acceleration_mps2: FloatArray, braking_mps2: FloatArray
) -> FloatArray:
    """Apply the acceleration limit in a forward pass and the braking limit in a backward pass."""
    return _limit_speed_increase(
        _limit_speed_increase(max_squared_speed, acceleration_mps2)[::-1], braking_mps2[::-1]
    )[::-1]


def _limit_speed_increase(
    max_squared_speed: FloatArray, acceleration_mps2: FloatArray
) -> FloatArray:
    """Return the greatest squared speeds within the bound that rise by at most 2·a·Δs a step."""
    cumulative_gain = np.cumsum(2 * STEP_M * acceleration_mps2)
    squared_speed: FloatArray = cumulative_gain + np.minimum.accumulate(
        max_squared_speed - cumulative_gain
    )
    return squared_speed
