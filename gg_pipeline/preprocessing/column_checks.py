"""Mask speed and heading columns that the positions contradict, so that positions stand in."""

from dataclasses import replace

import numpy as np

from gg_pipeline.preprocessing.resampling import Timeline
from gg_pipeline.preprocessing.rows import Rows
from gg_pipeline.preprocessing.series import (
    Floats,
    Mask,
    build_range_mask,
    compute_first_difference,
    find_runs,
    repeat_per_slot,
    sum_per_block,
)
from gg_pipeline.preprocessing.track import Track, wrap_angle

_MIN_SPEED_JUMP_MPS = 0.7  # more than two steps of a speed in whole km/h, or one in whole mph
_MIN_HEADING_JUMP_RAD = np.radians(12)
_MIN_HELD_JUMP_COUNT = 3
_MIN_COURSE_SPEED_MPS = 5.0
_MAX_HEADING_ERROR_RAD = np.radians(3.2)  # just over half of a 6° step
_MAX_DEVIATING_SHARE = 0.3
_NOTES = {
    "held_speed": "The speed column was held for seconds at a time: the positions were used too.",
    "held_heading": "The heading column was held for seconds at a time: the positions were used.",
    "compass": "The heading column does not follow the track, like a compass: it was not used.",
}


def mask_contradicted_columns(
    rows: Rows, timeline: Timeline, track: Track
) -> tuple[Rows, dict[str, Mask]]:
    """Return `rows` with contradicted values set to NaN, and the slots that each note is for."""
    channels, notes = dict(rows.channels), {}
    stretches = timeline.stretches
    has_track = ~np.isnan(track.speed_mps)
    if "speed_mps" in channels:
        speed = timeline.resample_last(channels["speed_mps"])
        change = compute_first_difference(speed)
        is_held, repeats = _detect_held_values(timeline, change, _MIN_SPEED_JUMP_MPS, speed > 0)
        notes[_NOTES["held_speed"]] = is_held
        if (invalid := repeats | (stretches.broadcast_to_slots(is_held) & has_track)).any():
            channels["speed_mps"] = np.where(invalid[timeline.slot], np.nan, channels["speed_mps"])
    if "heading_deg" in channels:
        heading = timeline.resample_last(channels["heading_deg"]) * np.float32(np.pi / 180)
        is_fast = track.speed_mps > _MIN_COURSE_SPEED_MPS
        change = wrap_angle(compute_first_difference(heading))
        is_held, repeats = _detect_held_values(
            timeline, change, _MIN_HEADING_JUMP_RAD, track.speed_mps > 2
        )
        is_compass = _detect_compass(timeline, track, heading, is_fast) & ~is_held
        notes |= {_NOTES["held_heading"]: is_held, _NOTES["compass"]: is_compass}
        if (invalid := repeats | stretches.broadcast_to_slots(is_held | is_compass)).any():
            channels["heading_deg"] = np.where(
                invalid[timeline.slot], np.nan, channels["heading_deg"]
            )
    note_slots = {
        text: stretches.broadcast_to_slots(mask) for text, mask in notes.items() if mask.any()
    }
    return replace(rows, channels=channels), note_slots


def _detect_held_values(
    timeline: Timeline, change: Floats, min_jump: float, is_moving: Mask
) -> tuple[Mask, Mask]:
    """Return the stretches in which a column is usually held, and the slots of single holds.

    A vehicle's inertia spreads a large change over consecutive seconds. A held column instead
    stays exactly constant, and then makes the whole `change` in one step.
    """
    size = np.abs(change)
    jumps = np.flatnonzero((size > min_jump) & is_moving)
    jumps = jumps[jumps > 0]
    after_hold = jumps[size[jumps - 1] == 0]
    stretch_count = len(timeline.stretches.starts)
    jump_count, held_count = (
        np.bincount(timeline.get_stretch_index(slots), minlength=stretch_count)
        for slots in (jumps, after_hold)
    )
    is_held = (held_count >= _MIN_HELD_JUMP_COUNT) & (held_count > 0.6 * jump_count)
    catch_ups = after_hold[size[after_hold] > np.maximum(2 * min_jump, 2 * size[after_hold + 1])]
    # A jump that is undone within seconds is a spike, which `kinematics` removes whole.
    nearby = change.take(catch_ups[:, None] + np.arange(-3, 4), mode="clip")
    catch_ups = catch_ups[~(nearby / change[catch_ups, None] < -0.5).any(axis=1)]
    if not len(catch_ups):
        return is_held, np.zeros(len(change), bool)
    starts, stops = find_runs(size == 0)
    selected = np.isin(stops, catch_ups)
    return is_held, build_range_mask(starts[selected] + 1, stops[selected] + 1, len(change))


def _detect_compass(timeline: Timeline, track: Track, heading_rad: Floats, is_fast: Mask) -> Mask:
    """Return the stretches where `heading_rad` varies about the course by more than its noise.

    A constant offset does not change a turn rate, so it is removed first.
    """
    stretches = timeline.stretches
    turn_rad = track.turn_radps
    error = wrap_angle(heading_rad - track.course_rad - turn_rad / 2)
    # In a turn, a lag between the columns or the smoothing of the track would count as an error.
    usable = is_fast & (np.abs(turn_rad) < 0.05) & ~np.isnan(error)
    count = stretches.count_slots(usable)
    error = np.where(usable, error, 0)
    offset = stretches.sum_blocks(sum_per_block(error.clip(-0.6, 0.6))) / np.maximum(count, 1)
    excess = np.abs(error - stretches.broadcast_to_slots(offset)) - _MAX_HEADING_ERROR_RAD
    deviates = usable & (excess * track.speed_mps > repeat_per_slot(track.speed_noise_mps))
    is_compass: Mask = stretches.count_slots(deviates) > _MAX_DEVIATING_SHARE * count + 5
    return is_compass
