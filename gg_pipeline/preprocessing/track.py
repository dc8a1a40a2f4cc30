"""Derive speed, course and accelerations from positions alone."""

from dataclasses import dataclass

import numpy as np

from gg_pipeline.geodesy import GRAVITY_MPS2, compute_displacement_m
from gg_pipeline.preprocessing.bad_fixes import MAX_SPEED_MPS, compute_lower_median
from gg_pipeline.preprocessing.bandwidth import (
    compute_smoothing_variance,
    estimate_white_noise,
    smooth_series,
)
from gg_pipeline.preprocessing.resampling import Timeline
from gg_pipeline.preprocessing.rows import Rows
from gg_pipeline.preprocessing.series import (
    BlockRanges,
    Floats,
    Mask,
    average_with_next,
    average_with_previous,
    compute_first_difference,
    compute_norm,
    compute_second_difference,
    dilate_mask,
    divide_or_zero,
    fill_nan_with_zero,
    repeat_per_slot,
    shift_series,
)

VELOCITY_NOISE_TO_G = 0.6 / GRAVITY_MPS2
"""The acceleration noise at the target bandwidth that 1 m/s of noise in a velocity causes."""
_MIN_VELOCITY_OUTLIER_MPS = 2.0


@dataclass(frozen=True)
class Track:
    """Positions and their derivatives per slot, and their noise per block."""

    position_deg: Floats
    """Latitudes and longitudes."""
    fixed: Mask
    """The slots that hold a fix, not an interpolation."""
    speed_mps: Floats
    course_rad: Floats
    """Clockwise from north, half a second after the slot."""
    turn_radps: Floats
    """Positive to the left."""
    forward_mps2: Floats
    smoothing_s2: Floats
    """The kernel variance of the two rates, excluding `denoising_s2`."""
    denoising_s2: Floats
    noise_g: Floats
    speed_noise_mps: Floats


def wrap_angle(angle_rad: Floats) -> Floats:
    """Wrap `angle_rad` to the interval from -π to π."""
    result: Floats = angle_rad - 2 * np.pi * np.rint(angle_rad / (2 * np.pi))
    return result


def derive_track(rows: Rows, timeline: Timeline) -> Track:
    """Differentiate the positions, after as much smoothing as their noise calls for."""
    latitude, longitude = rows.get_channel("latitude_deg"), rows.get_channel("longitude_deg")
    has_fix = ~np.isnan(latitude)
    if np.fmax.reduce(longitude) - np.fmin.reduce(longitude) > 180:
        # Keep each stretch on its first side of longitude 180.
        first_longitude = rows.broadcast_to_rows(longitude[rows.find_first_row(has_fix)])
        longitude = longitude + 360 * np.rint((first_longitude - longitude) / 360)
    position, smoothing_s2 = timeline.resample(latitude, longitude)
    velocity = np.full((2, len(timeline)), np.nan, np.float32)
    velocity[0, :-1], velocity[1, :-1] = compute_displacement_m(*position[:, :-1], *position[:, 1:])
    noise_mps = compute_norm(estimate_white_noise(velocity, timeline.stretches, 3)) * 0.5**0.5
    outliers = _find_velocity_outliers(velocity, noise_mps)
    timeline.interpolate_slots(velocity, outliers)
    timeline.interpolate_slots(position, outliers & np.roll(outliers, 1))
    position[1][position[1] > 180] -= 360
    position[1][position[1] < -180] += 360

    whiteness = _estimate_whiteness(velocity, noise_mps, timeline.stretches)
    denoising_s2, noise_g = compute_smoothing_variance(
        noise_mps * VELOCITY_NOISE_TO_G, 1.5 + whiteness
    )
    slot_denoising_s2 = repeat_per_slot(denoising_s2)
    velocity = smooth_series(velocity, slot_denoising_s2)
    course = np.arctan2(velocity[0], velocity[1])
    turn = -wrap_angle(shift_series(compute_first_difference(course), 1))
    # Averaging a velocity that turns shortens it, as a chord is shorter than its arc.
    course_variance = np.square(fill_nan_with_zero(average_with_next(turn))) * (
        slot_denoising_s2 + smoothing_s2 + 1 / 12
    )
    speed = compute_norm(velocity) * (1 + np.minimum(course_variance, 0.5) / 2)
    return Track(
        position_deg=position,
        fixed=timeline.mark_slots(has_fix),
        speed_mps=average_with_previous(speed),
        course_rad=course,
        turn_radps=turn,
        forward_mps2=shift_series(compute_first_difference(speed), 1),
        smoothing_s2=smoothing_s2 + 1 / 6,
        denoising_s2=denoising_s2,
        noise_g=noise_g,
        speed_noise_mps=0.65 * noise_mps * (1 + 2 * denoising_s2) ** (-0.25 - 0.7 * whiteness),
    )


def _estimate_whiteness(velocity: Floats, noise_mps: Floats, stretches: BlockRanges) -> Floats:
    """Return, per block, 0 for random-walk position error up to 1 for white noise.

    A two-second average divides the velocity's noise variance by 2 or by 4, respectively.
    """
    averaged_noise_mps = (
        compute_norm(estimate_white_noise(average_with_previous(velocity), stretches, 3, stride=2))
        * 0.5**0.5
    )
    both = (averaged_noise_mps > 0) & (noise_mps > 0)
    noise_ratio = divide_or_zero(
        stretches.sum_blocks(noise_mps * both), stretches.sum_blocks(averaged_noise_mps * both)
    )
    return stretches.broadcast_to_blocks(2 * np.log2(np.clip(noise_ratio, 2**0.5, 2)) - 1)


def _find_velocity_outliers(velocity: Floats, noise_mps: Floats) -> Mask:
    """Return the steps that deviate from their neighbours: late, skipped or multipath fixes."""
    limit = repeat_per_slot(_MIN_VELOCITY_OUTLIER_MPS + 4 * noise_mps)
    speed = compute_norm(velocity)
    candidates = np.flatnonzero(
        dilate_mask(compute_norm(compute_second_difference(velocity)) > limit, 1)
    )
    neighbours = np.take(velocity, candidates[:, None] + np.arange(-3, 4), axis=1, mode="wrap")
    outliers = speed > MAX_SPEED_MPS + limit
    # On a bend the velocities around spread widely, and only the speeds show a timing error.
    for windows in (neighbours, compute_norm(neighbours)[None]):
        deviation = np.linalg.norm(windows - compute_lower_median(windows)[..., None], axis=0)
        outliers[candidates] |= deviation[:, 3] > limit[candidates] + compute_lower_median(
            deviation
        )
    return outliers


def compute_speed_between_fixes(track: Track, timeline: Timeline, targets: Mask) -> Floats:
    """Return the mean speed in m/s over the legs adjacent to the fixes in the mask `targets`."""
    fixes = np.flatnonzero(track.fixed & ~np.isnan(track.position_deg[0]))
    neighbours = fixes[
        np.clip(np.flatnonzero(targets[fixes]) + np.arange(-1, 2)[:, None], 0, len(fixes) - 1)
    ]
    position = track.position_deg[:, neighbours]
    leg_m = np.hypot(*compute_displacement_m(*position[:, :-1], *position[:, 1:]))
    leg_s = np.diff(timeline.second[neighbours], axis=0)
    usable = (np.diff(timeline.get_stretch_index(neighbours), axis=0) == 0) & (
        leg_m < MAX_SPEED_MPS * leg_s
    )
    usable &= leg_s <= 4 * np.where(usable, leg_s, np.inf).min(axis=0)
    total_s = (leg_s * usable).sum(axis=0)
    speed = np.full(len(timeline), np.nan, np.float32)
    speed[neighbours[1]] = (leg_m * usable).sum(axis=0) / np.where(total_s > 0, total_s, np.nan)
    return speed
