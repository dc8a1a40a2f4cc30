"""A trip as a smooth function of time.

The line is a cubic spline of distance, and distance a cubic spline of time. Every channel is an
exact derivative of the two, so they agree at any rate, and acceleration has no jumps.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gg_pipeline.geodesy import GRAVITY_MPS2
from gg_pipeline.simulation.routes import STEP_M, Route

_AT_REST_S = 4
_SMOOTHING_KERNEL = np.array([0.25, 0.5, 0.25])


@dataclass(frozen=True)
class State:
    """The vehicle's state at a sequence of times. Vectors are complex: east + i north."""

    position_m: NDArray[np.complex128]
    forward: NDArray[np.complex128]
    speed_mps: NDArray[np.float64]
    lateral_g: NDArray[np.float64]
    longitudinal_g: NDArray[np.float64]
    limit_kmh: NDArray[np.float64]


class Motion:
    """A route driven at a given speed at each step, with a wait wherever that speed is zero."""

    def __init__(
        self, route: Route, speed_mps: NDArray[np.float64], wait_s: NDArray[np.float64]
    ) -> None:
        step_s = 2 * STEP_M / (speed_mps[1:] + speed_mps[:-1])
        arrival_s = np.cumsum(step_s + wait_s[:-1])
        self.duration_s = int(arrival_s[-1]) + 2 * _AT_REST_S
        seconds = np.arange(-2, self.duration_s + 4) - _AT_REST_S
        step = np.searchsorted(arrival_s[:-1], seconds)
        step_fraction = np.clip(1 - (arrival_s[step] - seconds) / step_s[step], 0, 1)
        previous, following = speed_mps[step], speed_mps[step + 1]
        steps_driven = step + step_fraction * (
            2 * previous + step_fraction * (following - previous)
        ) / (previous + following)
        self._steps_by_second = np.convolve(steps_driven, _SMOOTHING_KERNEL, "valid")
        points = route.points_m
        extrapolated = points[-1] + (points[-1] - points[-2]) * np.array([1, 2])
        self._points_by_step = np.concatenate([[2 * points[0] - points[1]], points, extrapolated])
        self._limit_kmh = route.limit_kmh

    def find_seconds_between(self, first_step: int, last_step: int) -> NDArray[np.float64]:
        """Return the whole seconds at which the vehicle is between two steps of its route."""
        steps = self._steps_by_second[1 : self.duration_s + 2]
        return np.flatnonzero((first_step <= steps) & (steps <= last_step)).astype(np.float64)

    def compute_state(self, time_s: NDArray[np.float64]) -> State:
        """Compute the state at seconds since the trip's start; at rest outside the trip."""
        step, rate, rate_change = _evaluate_spline(
            self._steps_by_second, time_s.clip(0, self.duration_s)
        )
        position, tangent, tangent_change = _evaluate_spline(self._points_by_step, step)
        step_length_m = np.abs(tangent)
        forward = tangent * (1 / step_length_m)
        acceleration = tangent_change * forward.conj() * rate**2 + step_length_m * rate_change
        return State(
            position_m=position,
            forward=forward,
            speed_mps=step_length_m * np.abs(rate),
            lateral_g=acceleration.imag / GRAVITY_MPS2,
            longitudinal_g=acceleration.real / GRAVITY_MPS2,
            limit_kmh=self._limit_kmh[step.astype(np.intp)],
        )


def _evaluate_spline(
    control: NDArray[Any], positions: NDArray[np.float64]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Evaluate a uniform cubic B-spline and two derivatives; `control[1]` is at position 0."""
    index = positions.astype(np.intp)
    fraction = positions - index
    previous, current, following, last = (control[shift:][index] for shift in range(4))
    slope = (following - previous) * 0.5
    second_difference = (following - current) - (current - previous)
    cubic_term = ((last - following) - (following - current) - second_difference) * fraction
    value = (
        current
        + second_difference * (1 / 6)
        + fraction * (slope + fraction * (second_difference * 0.5 + cubic_term * (1 / 6)))
    )
    return (
        value,
        slope + fraction * (second_difference + cubic_term * 0.5),
        second_difference + cubic_term,
    )
