"""Derive accelerations from fixes that are 2 to 10 s apart.

A leg is the interval between two consecutive fixes. Each acceleration is a difference over legs,
so its kernel variance is known: T²/12 for a first difference of a speed or heading column over T
seconds, and T²/6 for a second difference of positions.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import GRAVITY_MPS2, compute_displacement_m
from gg_pipeline.preprocessing.resampling import MAX_STEADY_LEG_S
from gg_pipeline.preprocessing.series import Floats, Integers, Mask, divide_or_zero
from gg_pipeline.preprocessing.track import wrap_angle

MAX_INTERVAL_S = 10.5
_MIN_LEG_COUNT = 4
_MIN_USABLE_SHARE = 0.6
_MIN_COURSE_M, _MIN_COURSE_MPS = 4.0, 1.0
_MIN_AGREEING_SHARE = 0.7
_MAX_STEADY_CHANGE_MPS = 3.0
_NOISE_QUANTILE, _NOISE_QUANTILE_OF_UNIT_NOISE = 0.25, 0.3186


class Fixes(NamedTuple):
    """Fixes in order of trip and time. Speed and heading are NaN where they are not recorded."""

    trip_index: Integers
    time_s: Floats
    position_deg: Floats
    speed_mps: Floats
    heading_deg: Floats


class LegSignal(NamedTuple):
    """The motion on each leg, and the signal of each trip."""

    is_usable: Mask
    speed_mps: Floats
    """Shape (2, legs): at the first fix and at the last."""
    acceleration_g: Floats
    """Shape (2, 2, legs): lateral and longitudinal, in the leg's first half and in its second."""
    is_scored: Mask
    channel_count: Integers
    """0 with positions alone, 1 with a speed column, 2 with a heading column too."""
    interval_s: Floats
    """The legs' duration, weighted by the squared acceleration."""
    noise_g: Floats


@dataclass(frozen=True)
class _Legs:
    """A leg that joins two trips has an infinite duration."""

    trip_index: Integers
    trip_count: int
    duration_s: Floats
    speed_mps: Floats
    course_rad: Floats
    """The chord's direction; NaN where it is too short to have one."""

    @classmethod
    def from_fixes(cls, fixes: Fixes, trip_count: int) -> Self:
        duration_s = np.where(np.diff(fixes.trip_index) == 0, np.diff(fixes.time_s), np.inf)
        position = fixes.position_deg
        east_m, north_m = compute_displacement_m(*position[:, :-1], *position[:, 1:])
        chord_m = np.hypot(east_m, north_m)
        has_course = chord_m > np.maximum(_MIN_COURSE_M, _MIN_COURSE_MPS * duration_s)
        course_rad = np.where(has_course, np.arctan2(east_m, north_m), np.nan)
        # A chord is shorter than its arc.
        turn_rad = np.abs(np.nan_to_num(wrap_angle(np.diff(course_rad))))
        arc_rad = np.minimum(_compute_midpoints(np.pad(turn_rad, 1)), 2)
        speed_mps = chord_m / duration_s / np.sinc(arc_rad / (2 * np.pi))
        return cls(fixes.trip_index[:-1], trip_count, duration_s, speed_mps, course_rad)

    def average_by_trip(self, values: Floats | Mask, weights: Floats | Mask) -> Floats:
        """Return each trip's weighted mean of `values`, which have one element per leg."""
        sums = np.bincount(self.trip_index, values * weights, self.trip_count)
        return divide_or_zero(sums, np.bincount(self.trip_index, weights, self.trip_count))

    def find_agreeing_trips(self, agrees: Mask) -> Mask:
        """Return the trips on most of whose short, fast legs `agrees` holds."""
        is_informative = (self.speed_mps > 4) & (self.duration_s <= MAX_INTERVAL_S)
        return self.average_by_trip(agrees, is_informative) > _MIN_AGREEING_SHARE

    def differentiate_at_fixes(self, changes: Floats) -> Floats:
        """Return the rate of `changes` between legs, at each leg's first fix and at its last."""
        rate = np.pad(np.nan_to_num(changes) / _compute_midpoints(self.duration_s), 1)
        return np.stack([rate[:-1], rate[1:]])


def derive_leg_signal(fixes: Fixes, trip_count: int) -> LegSignal:
    """Derive the accelerations between two or more `fixes`, from the columns that can be used."""
    legs = _Legs.from_fixes(fixes, trip_count)
    column_mps = np.stack([fixes.speed_mps[:-1], fixes.speed_mps[1:]])
    error_mps = np.abs(column_mps.mean(axis=0) - legs.speed_mps)
    trip_has_speed = legs.find_agreeing_trips(error_mps < 0.3 * legs.speed_mps + 1)
    has_speed = trip_has_speed[legs.trip_index] & ~np.isnan(error_mps)
    heading_rad = np.radians(fixes.heading_deg)
    turns_rad = wrap_angle(
        np.stack([legs.course_rad - heading_rad[:-1], heading_rad[1:] - legs.course_rad])
    )
    is_along_course = np.abs(turns_rad).min(axis=0) < 0.2
    trip_has_heading = trip_has_speed & legs.find_agreeing_trips(is_along_course)
    has_heading = trip_has_heading[legs.trip_index] & ~np.isnan(np.diff(heading_rad))
    turns_rad[column_mps < _MIN_COURSE_MPS] = 0  # a stopped recorder holds or zeroes its heading

    # A tracker that logs on change leaves a leg long because nothing happened in it.
    is_short, change_mps = legs.duration_s <= MAX_INTERVAL_S, np.diff(fixes.speed_mps)
    is_steady = has_speed & (legs.duration_s <= MAX_STEADY_LEG_S)
    is_steady &= (np.abs(change_mps) < _MAX_STEADY_CHANGE_MPS) & (error_mps < 0.1 * legs.speed_mps)
    is_moving = legs.speed_mps > _MIN_COURSE_MPS
    moving_s = np.where(is_moving, legs.duration_s, 0)
    is_scored = (
        (legs.average_by_trip(is_short | is_steady, moving_s) > _MIN_USABLE_SHARE)
        & (legs.average_by_trip(is_short, is_moving) >= 0.5)
        & (np.bincount(legs.trip_index, is_short & is_moving, trip_count) >= _MIN_LEG_COUNT)
    )
    is_usable = (is_short | is_steady) & is_scored[legs.trip_index]

    fix_mps = np.sqrt(legs.speed_mps[1:] * legs.speed_mps[:-1])
    lateral = -np.where(
        has_heading,
        legs.speed_mps * turns_rad.sum(axis=0) / legs.duration_s,
        legs.differentiate_at_fixes(fix_mps * wrap_angle(np.diff(legs.course_rad))),
    )
    from_positions = legs.differentiate_at_fixes(np.diff(_remove_timing_spikes(legs)))
    longitudinal = np.where(has_speed, change_mps / legs.duration_s, from_positions)
    acceleration_g = np.nan_to_num([lateral, longitudinal]) * is_usable / GRAVITY_MPS2
    squared_s = np.minimum(legs.duration_s, MAX_INTERVAL_S) ** 2
    energy = np.square(acceleration_g).sum(axis=(0, 1)) + 1e-9 * is_usable
    # Without a speed column, the speed at a fix is the mean of its usable legs'.
    padded_mps = np.pad(np.where(is_usable, legs.speed_mps, np.nan), 1, constant_values=np.nan)
    mean_mps = np.fmax(padded_mps[1:], padded_mps[:-1]) + np.fmin(padded_mps[1:], padded_mps[:-1])
    return LegSignal(
        is_usable,
        np.where(has_speed, column_mps, np.stack([mean_mps[:-1], mean_mps[1:]]) / 2),
        acceleration_g,
        is_scored,
        trip_has_speed.astype(np.int32) + trip_has_heading,
        np.sqrt(legs.average_by_trip(squared_s, energy)),
        _estimate_noise_g(legs, acceleration_g[0, 0], is_short & (legs.speed_mps > 3)),
    )


def _compute_midpoints(values: Floats) -> Floats:
    return (values[1:] + values[:-1]) / 2


def _remove_timing_spikes(legs: _Legs) -> Floats:
    """Return the legs' speeds without single fast legs' spikes, which a late fix causes."""
    padded_mps = np.pad(legs.speed_mps, 1, "edge")
    before, after = padded_mps[:-2], padded_mps[2:]
    median_mps = np.clip(legs.speed_mps, np.minimum(before, after), np.maximum(before, after))
    is_spike = (median_mps > 8) & (np.abs(legs.speed_mps - median_mps) > 4 / legs.duration_s)
    return np.where(is_spike & (legs.duration_s < 6), median_mps, legs.speed_mps)


def _estimate_noise_g(legs: _Legs, lateral_g: Floats, is_measured: Mask) -> Floats:
    """Bound each trip's lateral noise by its smallest changes, which are on straight road."""
    pairs = np.flatnonzero(is_measured[1:] & is_measured[:-1])
    changes_g = pd.Series(np.abs(np.diff(lateral_g))[pairs]).groupby(legs.trip_index[pairs])
    quantile_g = changes_g.quantile(_NOISE_QUANTILE).reindex(range(legs.trip_count), fill_value=0)
    # White noise has a gain of √6 in a second difference of positions, and √20 in a third.
    return np.asarray(quantile_g.to_numpy() / _NOISE_QUANTILE_OF_UNIT_NOISE * (6 / 20) ** 0.5)
