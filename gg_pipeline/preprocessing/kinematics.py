"""Derive accelerations from speed, heading and positions, collectively called GPS."""

from dataclasses import dataclass

import numpy as np

from gg_pipeline.geodesy import GRAVITY_MPS2
from gg_pipeline.preprocessing.bad_fixes import MAX_SPEED_MPS
from gg_pipeline.preprocessing.bandwidth import (
    TARGET_SMOOTHING_S2,
    compute_smoothing_variance,
    estimate_white_noise,
    shrink_insignificant,
    smooth_series,
)
from gg_pipeline.preprocessing.resampling import Timeline
from gg_pipeline.preprocessing.rows import Rows
from gg_pipeline.preprocessing.series import (
    Floats,
    Mask,
    average_with_next,
    average_with_previous,
    coalesce_nan,
    compute_first_difference,
    count_per_block,
    divide_or_zero,
    repeat_per_slot,
    shift_series,
    sum_per_block,
)
from gg_pipeline.preprocessing.track import (
    VELOCITY_NOISE_TO_G,
    Track,
    compute_speed_between_fixes,
    wrap_angle,
)

_NOISE_DECAY = 1.5
_CENTRAL_DIFFERENCE_S2 = 1 / 3
_MIN_SPIKE_MPS = 1.8
_MAX_SPIKE_WIDTH_S = 3
_MIN_TURN_RADIUS_M = 3.0


@dataclass(frozen=True)
class Kinematics:
    """Speed and accelerations per slot, and their noise per block. Pairs are lateral, forward."""

    speed_mps: Floats
    speed_noise_mps: Floats
    acceleration_g: Floats
    denoising_s2: Floats
    """Kernel variance beyond the target, added to reduce noise."""
    noise_g: Floats
    impossible: Mask


@dataclass(frozen=True)
class _Estimate:
    """One input's estimate of the acceleration on one axis."""

    rate_mps2: Floats
    pending_smoothing_s2: Floats
    """The kernel variance still to be applied, per slot."""
    denoising_s2: Floats
    noise_g: Floats


def derive_kinematics(rows: Rows, timeline: Timeline, track: Track, limit_g: float) -> Kinematics:
    """Derive longitudinal acceleration from speed, and lateral from speed × turn rate.

    Speed and heading columns are less noisy than positions, which are the fallback where a column
    is missing or invalid. Slots over `limit_g` are marked impossible.
    """
    measured, scale, smoothing_s2, noise_mps = _read_speed_column(rows, timeline, track)
    true_speed = coalesce_nan(measured * scale, track.speed_mps)
    pending_smoothing_s2 = TARGET_SMOOTHING_S2 - track.smoothing_s2
    lateral = _Estimate(
        _compute_lateral_acceleration(true_speed, track.turn_radps),
        pending_smoothing_s2,
        track.denoising_s2,
        track.noise_g,
    )
    forward = _Estimate(track.forward_mps2, pending_smoothing_s2, track.denoising_s2, track.noise_g)
    forward = _coalesce_estimates(
        _estimate_from_differences(
            compute_first_difference(measured) * scale, smoothing_s2, noise_mps
        ),
        forward,
    )
    if "heading_deg" in rows.channels:
        lateral = _coalesce_estimates(
            _estimate_from_heading(rows, timeline, track, true_speed), lateral
        )

    rate_g = np.stack([lateral.rate_mps2, forward.rate_mps2]) / GRAVITY_MPS2
    # A step in speed is shared by two central differences, and would pass at twice the limit.
    speed_jump = np.abs(compute_first_difference(measured)) > limit_g * GRAVITY_MPS2
    impossible = (np.abs(rate_g) > limit_g).any(axis=0) | speed_jump | np.roll(speed_jump, 1)
    rate_g[:, impossible] = np.nan

    speed = coalesce_nan(measured, track.speed_mps)
    if (isolated := track.fixed & np.isnan(speed)).any():
        speed = coalesce_nan(speed, compute_speed_between_fixes(track, timeline, isolated))
    speed[speed > MAX_SPEED_MPS] = np.nan
    by_column = 2 * count_per_block(~np.isnan(measured)) > count_per_block(~np.isnan(speed))
    return Kinematics(
        speed_mps=speed,
        speed_noise_mps=np.where(by_column, noise_mps, track.speed_noise_mps),
        acceleration_g=smooth_series(
            rate_g, np.stack([lateral.pending_smoothing_s2, forward.pending_smoothing_s2])
        ),
        denoising_s2=np.stack([lateral.denoising_s2, forward.denoising_s2]),
        noise_g=np.stack([lateral.noise_g, forward.noise_g]),
        impossible=impossible,
    )


def _read_speed_column(
    rows: Rows, timeline: Timeline, track: Track
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the despiked speed, its calibration factor, kernel variance and noise."""
    series, smoothing_s2 = timeline.resample(rows.get_channel("speed_mps"))
    speed = series[0]
    noise_mps = estimate_white_noise(speed, timeline.stretches, 4)
    timeline.interpolate_slots(series, _find_spikes(compute_first_difference(speed), noise_mps))
    np.maximum(speed, 0, out=speed)

    # A wheel speed is off by a few percent, and every acceleration with it.
    stretches = timeline.stretches
    driven = track.speed_mps > repeat_per_slot(2 + 4 * track.speed_noise_mps)
    false_zero = driven & (speed == 0) & (track.speed_mps > 10)
    both = driven & (speed > 0)
    by_track_m = stretches.sum_blocks(sum_per_block(np.where(both, track.speed_mps, 0)))
    by_column_m = stretches.sum_blocks(sum_per_block(np.where(both, speed, 0)))
    denoising_s2 = divide_or_zero(
        stretches.sum_blocks(track.denoising_s2 * count_per_block(both)),
        stretches.count_slots(both),
    )
    error = 0.004 + 0.003 * denoising_s2 + 15 / (by_column_m + 1)
    excess = shrink_insignificant(divide_or_zero(by_track_m - by_column_m, by_column_m), error)
    always_zero = 2 * stretches.count_slots(both) < stretches.count_slots(false_zero)
    speed[false_zero | stretches.broadcast_to_slots(always_zero)] = np.nan
    return (
        speed,
        stretches.broadcast_to_slots(1 + excess * (np.abs(excess) < 0.2)),
        smoothing_s2,
        noise_mps,
    )


def _find_spikes(change_mps: Floats, noise_mps: Floats) -> Mask:
    """Return the slots where a velocity leaves its trend abruptly and returns within seconds.

    A hard stop is not a spike: its differences keep their sign, or change sign gradually.
    """
    limit = repeat_per_slot(_MIN_SPIKE_MPS + 4 * noise_mps)
    curvature = shift_series(compute_first_difference(change_mps), 1)
    onsets = np.flatnonzero(np.abs(curvature) > limit)
    spikes = np.zeros(len(change_mps), bool)
    for width in range(1, _MAX_SPIKE_WIDTH_S + 1):
        onset_curvature, return_curvature = curvature[onsets], curvature[onsets + width + 1]
        sharp = (onset_curvature * return_curvature > 0) & (
            np.abs(return_curvature) > limit[onsets]
        )
        # The step away and the step back both go against the steps between them, and cancel.
        sharp &= (
            onset_curvature * curvature[onsets + 1] < -0.5 * onset_curvature * onset_curvature
        ) & (np.abs(onset_curvature - return_curvature) < np.abs(onset_curvature) / 2)
        sharp &= (
            return_curvature * curvature[onsets + width]
            < -0.5 * return_curvature * return_curvature
        )
        spikes[onsets[sharp, None] + np.arange(1, width + 1)] = True
        onsets = onsets[~sharp & ~spikes[onsets]]
    return spikes


def _compute_lateral_acceleration(speed_mps: Floats, turn_radps: Floats) -> Floats:
    """Return speed × turn rate in m/s², or zero for an infeasible turn radius at low speed."""
    is_infeasible = (speed_mps < 4) & (np.abs(turn_radps) > speed_mps / _MIN_TURN_RADIUS_M)
    return speed_mps * turn_radps * ~is_infeasible


def _estimate_from_heading(
    rows: Rows, timeline: Timeline, track: Track, speed_mps: Floats
) -> _Estimate:
    heading = rows.get_channel("heading_deg") * np.float32(np.pi / 180)
    direction, smoothing_s2 = timeline.resample(np.sin(heading), np.cos(heading))
    heading = np.arctan2(direction[0], direction[1])

    # A column that is stuck, or is a compass or an angle from east, does not follow the track.
    both = (track.speed_mps > 5) & ~np.isnan(heading)
    deviates = both & (np.abs(wrap_angle(heading - track.course_rad)) > 0.6)
    stretches = timeline.stretches
    stuck = stretches.count_slots(both & (compute_first_difference(heading) != 0)) == 0
    invalid = stretches.count_slots(deviates) > np.where(
        stuck, 0, 0.3 * stretches.count_slots(both)
    )
    heading[stretches.broadcast_to_slots(invalid)] = np.nan

    change = _compute_lateral_acceleration(
        average_with_next(speed_mps), -wrap_angle(compute_first_difference(heading))
    )
    # `change` is one difference already, so this is the fourth: a gain of √70, not √20.
    noise_mps = estimate_white_noise(change, stretches, 3) * (20 / 70) ** 0.5
    spikes = _find_spikes(change, noise_mps)
    timeline.interpolate_slots(change[None], spikes | np.roll(spikes, -1))
    return _estimate_from_differences(change, smoothing_s2, noise_mps)


def _estimate_from_differences(
    change_mps: Floats, smoothing_s2: Floats, noise_mps: Floats
) -> _Estimate:
    denoising_s2, noise_g = compute_smoothing_variance(
        noise_mps * VELOCITY_NOISE_TO_G, _NOISE_DECAY
    )
    pending_smoothing_s2 = (
        repeat_per_slot(denoising_s2 + (TARGET_SMOOTHING_S2 - _CENTRAL_DIFFERENCE_S2))
        - smoothing_s2
    )
    return _Estimate(average_with_previous(change_mps), pending_smoothing_s2, denoising_s2, noise_g)


def _coalesce_estimates(preferred: _Estimate, fallback: _Estimate) -> _Estimate:
    missing = np.isnan(preferred.rate_mps2)
    rate = np.where(missing, fallback.rate_mps2, preferred.rate_mps2)
    is_majority = count_per_block(~missing) > count_per_block(missing & ~np.isnan(rate))
    return _Estimate(
        rate,
        np.where(missing, fallback.pending_smoothing_s2, preferred.pending_smoothing_s2),
        np.where(is_majority, preferred.denoising_s2, fallback.denoising_s2),
        np.where(is_majority, preferred.noise_g, fallback.noise_g),
    )
