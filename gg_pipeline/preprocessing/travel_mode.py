"""Detect travel that is not driving, from what a road vehicle does and other modes cannot.

Each rule needs positive evidence for its mode. Anything ambiguous stays driving.
"""

import numpy as np

from gg_pipeline.preprocessing.exclusions import Exclusion
from gg_pipeline.preprocessing.legs import Legs
from gg_pipeline.preprocessing.resampling import Timeline
from gg_pipeline.preprocessing.rows import MICROSECONDS_PER_SECOND, Rows
from gg_pipeline.preprocessing.series import Integers, Mask, compute_norm, find_runs
from gg_pipeline.preprocessing.track import Track
from gg_pipeline.preprocessing.travel_patterns import (
    find_drift,
    has_tight_turn,
    is_bicycle_ride,
    is_ferry_crossing,
    is_train_ride,
    is_walk,
)

_FLIGHT_SPEED_RANGE_MPS = (80.0, 400.0)
_FLIGHT_STEP_US = 20 * MICROSECONDS_PER_SECOND
_MIN_FLIGHT_STEPS = 3
_MAX_TAXI_SPEED_MPS = 16.0
_MAX_TAXI_S = 1800
_MAX_GENTLE_MPS2 = 1.3  # the limit for standing passengers
_MAX_CYCLING_MPS = 11.0
_MAX_WALKING_MPS = 2.8


def find_flights(rows: Rows) -> list[tuple[int, int]]:
    """Return the first and last row of each minute or more on a course at over 80 m/s.

    `rows` must still hold the fixes that are too fast for a road vehicle.
    """
    fixes = np.flatnonzero(np.diff(rows.time_us // _FLIGHT_STEP_US, prepend=-1))
    has_fix = ~np.isnan(rows.get_channel("latitude_deg"))
    if not has_fix.all():
        fixes = np.flatnonzero(has_fix)
        fixes = fixes[np.diff(rows.time_us[fixes] // _FLIGHT_STEP_US, prepend=-1) != 0]
    elapsed_s = np.diff(rows.time_us[fixes]) / MICROSECONDS_PER_SECOND
    elapsed_s[np.diff(rows.get_stretch_index(fixes)) > 0] = np.nan
    velocity = rows.compute_displacement_m(fixes[:-1], fixes[1:]) / elapsed_s
    speed = compute_norm(velocity)
    is_fast = (speed > _FLIGHT_SPEED_RANGE_MPS[0]) & (speed < _FLIGHT_SPEED_RANGE_MPS[1])
    is_steady = is_fast[1:] & is_fast[:-1] & (compute_norm(np.diff(velocity)) < 0.7 * speed[1:])
    return [
        (int(fixes[start]), int(fixes[stop + 1]))
        for start, stop in zip(*find_runs(is_steady), strict=True)
        if stop - start + 1 >= _MIN_FLIGHT_STEPS
    ]


def classify_travel(
    timeline: Timeline, track: Track, legs: Legs, moving: Mask, flights: list[tuple[int, int]]
) -> Integers:
    """Return each slot's `Exclusion`, or zero where it may be driving.

    `legs` include slow motion outside the slots `moving`. `flights` is from `find_flights`.
    """
    classifier = _LegClassifier(timeline, legs)
    classifier.exclude_flights(flights)
    classifier.exclude_trains()
    classifier.exclude_ferries()
    classifier.exclude_slow_travel(track, moving)
    return classifier.exclusion


class _LegClassifier:
    """Applies the rule of each mode to the legs that no earlier rule has excluded."""

    def __init__(self, timeline: Timeline, legs: Legs) -> None:
        self.exclusion = np.zeros(len(timeline), np.int8)
        self._timeline, self._legs = timeline, legs
        self._is_free = np.ones(len(legs), bool)
        self._first_slots, self._last_slots = legs.slot[legs.starts], legs.slot[legs.stops - 1]
        harsh_share = legs.compute_share(np.abs(legs.acceleration_mps2) > _MAX_GENTLE_MPS2)
        self._is_gentle = harsh_share <= 0.015

    def exclude_flights(self, flights: list[tuple[int, int]]) -> None:
        for first_row, last_row in flights:
            start, end = self._timeline.slot[[first_row, last_row]]
            self.exclusion[start : end + 1] = Exclusion.FLIGHT
            group = _find_flight_legs(self._timeline, self._legs, self._is_gentle, start, end)
            if len(group):
                self._exclude_legs(group, Exclusion.FLIGHT)

    def exclude_trains(self) -> None:
        legs = self._legs
        is_express = (legs.top_speed_mps >= 19) & (legs.duration_s >= 75)
        for group in legs.find_groups(self._is_free & self._is_gentle, is_express, 120):
            is_straight = np.zeros(len(legs), bool)
            is_straight[group] = [not has_tight_turn(legs, leg) for leg in group]
            for part in legs.find_groups(is_straight, is_express, 120):
                if is_train_ride(legs, part[is_express[part]], self._is_enclosed(part)):
                    self._exclude_legs(part, Exclusion.TRAIN)

    def exclude_ferries(self) -> None:
        legs = self._legs
        is_long = self._is_free & self._is_gentle & (legs.duration_s >= 240)
        has_ferry_speed = (legs.top_speed_mps > _MAX_WALKING_MPS) & (legs.top_speed_mps < 21)
        for leg in np.flatnonzero(is_long & has_ferry_speed):
            if is_ferry_crossing(legs, int(leg)):
                self._exclude_legs(np.array([leg]), Exclusion.FERRY)

    def exclude_slow_travel(self, track: Track, moving: Mask) -> None:
        """Exclude a parked receiver's drift, then bicycle rides, then walks."""
        legs = self._legs
        is_slow = legs.compute_share(legs.speed_mps > _MAX_CYCLING_MPS) < 0.05
        is_slow &= legs.top_speed_mps < 1.5 * _MAX_CYCLING_MPS
        for group in legs.find_groups(self._is_free & is_slow, moving[self._first_slots], 120):
            for part in find_drift(legs, track, group):
                self._exclude_legs(part, Exclusion.DRIFT)
        is_walkable = legs.compute_share(legs.speed_mps > _MAX_WALKING_MPS) < 0.1
        is_walkable &= legs.top_speed_mps < 2 * _MAX_WALKING_MPS
        is_sustained = legs.duration_s >= 30
        is_cycling_core = is_sustained & ~is_walkable
        for group in legs.find_groups(self._is_free & is_slow, is_cycling_core, 240):
            if is_bicycle_ride(legs, group[~is_walkable[group]], self._is_enclosed(group)):
                self._exclude_legs(group[is_cycling_core[group]], Exclusion.BICYCLE)
        for group in legs.find_groups(self._is_free & is_walkable, is_sustained, 60):
            core = group[is_sustained[group]]
            if is_walk(legs, np.arange(core[0], core[-1] + 1), self._is_enclosed(group)):
                self._exclude_legs(core, Exclusion.WALKING)

    def _exclude_legs(self, group: Integers, reason: Exclusion) -> None:
        self._is_free[group[0] : group[-1] + 1] = False
        self.exclusion[self._first_slots[group[0]] : self._last_slots[group[-1]] + 1] = reason

    def _is_enclosed(self, group: Integers) -> bool:
        """Return whether driving continues directly before and after `group`."""
        legs, before, after = self._legs, group[0] - 1, group[-1] + 1
        is_linked = after < len(legs) and legs.is_linked[group[0]] and legs.is_linked[after]
        return bool(is_linked and self._is_free[before] and self._is_free[after])


def _find_flight_legs(
    timeline: Timeline, legs: Legs, is_gentle: Mask, start: int, end: int
) -> Integers:
    """Return the legs of the flight in the slots `start` to `end`, taxiing included."""
    first_slots, last_slots = legs.slot[legs.starts], legs.slot[legs.stops - 1]
    separation_s = np.maximum(
        timeline.second[start] - legs.second[legs.stops - 1],
        legs.second[legs.starts] - timeline.second[end],
    )
    stretch = timeline.get_stretch_index(np.array([start]))
    is_near = (timeline.get_stretch_index(first_slots) == stretch) & (separation_s < _MAX_TAXI_S)
    is_airborne = (first_slots <= end) & (last_slots >= start)
    is_airborne |= is_near & (separation_s < 600) & (legs.top_speed_mps > 55)
    is_taxiing = is_near & is_gentle & (legs.top_speed_mps < _MAX_TAXI_SPEED_MPS)
    airborne = np.flatnonzero(is_airborne)
    if not len(airborne):
        return airborne
    first, last = airborne[0], airborne[-1]
    while first > 0 and is_taxiing[first - 1]:
        first -= 1
    while last + 1 < len(legs) and is_taxiing[last + 1]:
        last += 1
    return np.arange(first, last + 1)
