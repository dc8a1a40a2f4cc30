"""Detect motion and segment it into trips."""

from dataclasses import dataclass

import numpy as np

from gg_pipeline.geodesy import compute_displacement_m
from gg_pipeline.preprocessing.accelerometer import Accelerometer
from gg_pipeline.preprocessing.kinematics import Kinematics
from gg_pipeline.preprocessing.resampling import MAX_ROW_INTERVAL_S, Timeline
from gg_pipeline.preprocessing.series import (
    BLOCK_SIZE,
    BlockRanges,
    Floats,
    Integers,
    Mask,
    build_range_mask,
    count_per_block,
    dilate_mask,
    divide_or_zero,
    find_runs,
    reduce_ranges,
    repeat_per_slot,
)
from gg_pipeline.preprocessing.standstill import WINDOW_S, detect_standstill
from gg_pipeline.preprocessing.track import Track

MIN_MOVING_MPS = 0.5
_MIN_DRIVING_MPS = 2.5
_MAX_QUEUE_GAP_S = 180  # slow motion this close to driving is a traffic jam, not position drift
_MIN_SLOW_RUN_S = 20
STOP_MARGIN_S = 2
_MIN_TRIP_EXTENT_M = 50
_MAX_TUNNEL_S = 600


@dataclass(frozen=True)
class Trips:
    """The trips of a timeline."""

    driving: Mask
    """The slots in motion, with `STOP_MARGIN_S` of each adjacent stop."""
    stationary: Mask
    """The other slots that have a reading."""
    starts: Integers
    stops: Integers
    block_ranges: BlockRanges
    is_sparse: Mask
    """The trips whose fixes are too far apart to show a manoeuvre."""

    def __len__(self) -> int:
        return len(self.starts)

    def count_slots(self, mask: Mask) -> Integers:
        """Count the true slots of `mask` in each trip."""
        return reduce_ranges(np.add, mask, self.starts, self.stops)

    def average_blocks(self, block_values: Floats) -> Floats:
        """Return each trip's mean of `block_values`, weighted by the driving slots per block."""
        weights, sum_blocks = count_per_block(self.driving), self.block_ranges.sum_blocks
        return divide_or_zero(sum_blocks(block_values * weights), sum_blocks(weights))

    def select_driving_slots(self, selected: Mask) -> Mask:
        """Return the mask of driving slots in the trips where `selected` is true."""
        return self.driving & build_range_mask(
            self.starts[selected], self.stops[selected], len(self.driving)
        )


def find_trips(
    timeline: Timeline,
    track: Track,
    gps: Kinematics,
    sensor: Accelerometer | None,
    moving: Mask,
    excluded: Mask,
    trip_gap_s: float,
) -> Trips:
    """Group the `moving` slots into trips, split at `excluded` slots and gaps over `trip_gap_s`."""
    has_reading = ~np.isnan(gps.speed_mps)
    if excluded.any():
        # Slow motion that was accepted only for being close to excluded travel is dropped too.
        speed_mps = np.where(excluded, 0, gps.speed_mps)
        moving, _ = detect_motion_from_speed(timeline, speed_mps, gps.speed_noise_mps)
    if sensor is not None:
        has_reading |= ~np.isnan(sensor.readings_g[0])
        moving = moving | _detect_motion_without_speed(timeline, gps.speed_mps, moving, sensor)
    moving = moving & ~dilate_mask(excluded, STOP_MARGIN_S)
    starts, stops = find_runs(moving)
    separation_s = timeline.second[starts[1:]] - timeline.second[stops[:-1] - 1]
    ends = (separation_s > trip_gap_s) | (np.diff(timeline.get_stretch_index(starts)) > 0)
    ends |= np.diff(np.searchsorted(find_runs(excluded)[0], starts)) > 0
    starts = np.append(starts[:1], starts[1:][ends])
    stops = np.append(stops[:-1][ends], stops[-1:])
    accepted = _has_min_extent(track, moving, starts, stops)
    starts, stops = starts[accepted], stops[accepted]
    moving &= build_range_mask(starts, stops, len(timeline))

    first_slots = timeline.stretches.starts[timeline.get_stretch_index(starts)] * BLOCK_SIZE
    starts, stops = np.maximum(starts - STOP_MARGIN_S, first_slots), stops + STOP_MARGIN_S
    first_blocks, stop_blocks = starts // BLOCK_SIZE, (stops - 1) // BLOCK_SIZE + 1
    # Filter windows extend before a trip, so its fit applies from the end of the previous trip.
    previous = np.minimum(np.append(0, stop_blocks[:-1] + 1), first_blocks)
    broadcast_starts = np.maximum(previous, first_slots // BLOCK_SIZE)
    block_ranges = BlockRanges(
        first_blocks, stop_blocks, broadcast_starts, len(timeline) // BLOCK_SIZE
    )
    driving = dilate_mask(moving, STOP_MARGIN_S) & timeline.recorded
    is_sparse = _detect_sparse_trips(track.fixed, moving, block_ranges)
    return Trips(driving, has_reading & ~driving, starts, stops, block_ranges, is_sparse)


def detect_motion_from_speed(
    timeline: Timeline, speed_mps: Floats, noise_mps: Floats
) -> tuple[Mask, Mask]:
    """Return the slots in runs of speed that exceed the noise in both size and duration.

    `noise_mps` is per block. The second mask adds long runs that are too slow for a vehicle.
    """
    slot = np.flatnonzero(~np.isnan(speed_mps))
    speed, noise = speed_mps[slot], repeat_per_slot(noise_mps)[slot]
    # Work on the known speeds alone, so that sparse fixes form runs too, but end each stretch.
    above_threshold = speed > np.maximum(MIN_MOVING_MPS, 2 * noise)
    starts, stops = find_runs(above_threshold)
    stretch_starts = np.searchsorted(slot, timeline.stretches.starts[1:] * BLOCK_SIZE)
    stretch_starts = np.unique(stretch_starts[(stretch_starts > 0) & (stretch_starts < len(slot))])
    stretch_starts = stretch_starts[
        above_threshold[stretch_starts] & above_threshold[stretch_starts - 1]
    ]
    starts, stops = (
        np.sort(np.append(starts, stretch_starts)),
        np.sort(np.append(stops, stretch_starts)),
    )

    peak = reduce_ranges(np.maximum, speed - 4 * noise, starts, stops)
    first, last = slot[starts], slot[stops - 1]
    is_sustained = (last - first >= 2) | ~timeline.recorded[last + 1]
    confirmed = is_sustained & (peak > _MIN_DRIVING_MPS)
    # Offset the stretches in time, so that a run cannot confirm one in another stretch.
    separation_s = timeline.get_stretch_index(first) * 2 * _MAX_QUEUE_GAP_S
    began, ended = timeline.second[first] + separation_s, timeline.second[last] + separation_s
    previous = began - np.maximum.accumulate(np.where(confirmed, ended, -np.inf))
    following = np.minimum.accumulate(np.where(confirmed, began, np.inf)[::-1])[::-1] - ended
    accepted = confirmed | (
        is_sustained
        & (peak > MIN_MOVING_MPS)
        & (np.minimum(previous, following) < _MAX_QUEUE_GAP_S)
    )
    masks = np.zeros((2, len(timeline)), bool)
    for mask, selected in zip(
        masks, (accepted, accepted | (ended - began >= _MIN_SLOW_RUN_S)), strict=True
    ):
        mask[slot] = build_range_mask(starts[selected], stops[selected], len(slot))
    return masks[0], masks[1]


def _detect_motion_without_speed(
    timeline: Timeline, speed_mps: Floats, moving: Mask, sensor: Accelerometer
) -> Mask:
    """Return the moving slots that have only accelerometer readings, as in a tunnel."""
    lacks_speed: Mask = np.isnan(speed_mps) & ~np.isnan(sensor.readings_g[0])
    if not lacks_speed.any():
        return lacks_speed
    starts, stops = find_runs(lacks_speed)
    before, after = starts - 1, stops
    parked = ~np.isnan(speed_mps) & ~moving
    in_transit = moving[before] & moving[after] & (stops - starts < _MAX_TUNNEL_S)
    in_stop = (parked[before] | parked[after]) & (stops - starts < WINDOW_S)
    in_transit |= (moving[before] | moving[after]) & (stops - starts < WINDOW_S)
    undecided = ~in_transit & ~in_stop
    result = build_range_mask(starts[in_transit], stops[in_transit], len(lacks_speed))
    if undecided.any():
        result |= build_range_mask(
            starts[undecided], stops[undecided], len(lacks_speed)
        ) & ~detect_standstill(timeline, sensor)
    return result


def _has_min_extent(track: Track, moving: Mask, starts: Integers, stops: Integers) -> Mask:
    """Return whether each trip's fixes span at least `_MIN_TRIP_EXTENT_M`."""
    low = reduce_ranges(np.fmin, track.position_deg, starts, stops)
    high = reduce_ranges(np.fmax, track.position_deg, starts, stops)
    extent_m = np.hypot(*compute_displacement_m(*low, *high))
    located = moving & ~np.isnan(track.position_deg[0])
    located_s, moving_s = reduce_ranges(np.add, np.stack([located, moving]), starts, stops)
    is_confined: Mask = (extent_m < _MIN_TRIP_EXTENT_M) & (2 * located_s > moving_s)
    return ~is_confined


def _detect_sparse_trips(fixed: Mask, moving: Mask, block_ranges: BlockRanges) -> Mask:
    """Return the trips where over 20% of fixes have no successor within `MAX_ROW_INTERVAL_S`."""
    followed = np.zeros_like(fixed)
    for offset in range(1, int(MAX_ROW_INTERVAL_S) + 1):
        followed[:-offset] |= fixed[offset:]
    fixes = fixed & moving
    return block_ranges.count_slots(fixes & ~followed) > 0.2 * block_ranges.count_slots(fixes)
