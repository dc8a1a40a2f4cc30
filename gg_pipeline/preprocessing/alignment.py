"""Fit each trip's accelerometer rotation, lag and scale to the GPS accelerations."""

from dataclasses import dataclass

import numpy as np

from gg_pipeline.geodesy import GRAVITY_MPS2
from gg_pipeline.preprocessing.accelerometer import Accelerometer
from gg_pipeline.preprocessing.bandwidth import (
    TARGET_SMOOTHING_S2,
    estimate_white_noise,
    smooth_series,
)
from gg_pipeline.preprocessing.kinematics import Kinematics
from gg_pipeline.preprocessing.sensor_comparison import (
    MAX_FAULTY_SHARE,
    SMOOTHING_RANGE_S2,
    SensorComparison,
)
from gg_pipeline.preprocessing.series import (
    BlockRanges,
    Floats,
    Integers,
    Mask,
    count_per_block,
    dilate_mask,
    divide_or_zero,
    dot_per_block,
    fill_nan_with_zero,
    repeat_per_slot,
    split_blocks,
    subtract_block_mean,
)
from gg_pipeline.preprocessing.trips import Trips

_WHITE_NOISE_GAIN = 0.61  # the share of white noise that passes the target kernel
_MAX_LAG_S = 5
_MIN_QUALITY = 0.5
_MIN_SIGNAL_G2S = 0.05  # about one ordinary turn or stop


@dataclass(frozen=True)
class Alignment:
    """The aligned accelerometer per slot, its noise per block, and the fit per trip."""

    acceleration_g: Floats
    """Lateral and forward, before offset removal."""
    pending_smoothing_s2: Floats
    """The kernel variance still needed to reach the target bandwidth."""
    noise_g: Floats
    gps_error_g2: Floats
    status: np.ndarray[tuple[int], np.dtype[np.str_]]
    quality: Floats
    lag_s: Floats
    scale: Floats
    axes_corrected: Mask
    """The trips whose vehicle-frame columns were swapped, negated or rotated."""


def align_accelerometer(sensor: Accelerometer, gps: Kinematics, trips: Trips) -> Alignment:
    """Fit the lag, the rotation or reflection, then the scale and bandwidth, and validate them.

    Each block's mean is subtracted first, which removes gravity, offsets and long slopes.
    """
    block_ranges = trips.block_ranges
    usable = _find_comparable_slots(sensor, gps, trips)
    readings = subtract_block_mean(sensor.readings_g, usable)
    reference = subtract_block_mean(fill_nan_with_zero(gps.acceleration_g), usable)
    signal = block_ranges.sum_blocks(
        dot_per_block(reference, reference) - count_per_block(usable) * gps.noise_g**2
    )
    vehicle = sensor.vehicle_frame[block_ranges.starts]
    excited = signal > _MIN_SIGNAL_G2S
    checkable = np.where(vehicle, excited.any(axis=0), excited.all(axis=0))

    lag_s, covariance = _estimate_lag(readings, reference, block_ranges)
    lag_s = np.where(checkable, lag_s, 0)
    rotation, unit = _fit_rotation(block_ranges.sum_blocks(covariance) * checkable, signal, vehicle)
    aligned = _transform_readings(
        sensor.readings_g, block_ranges.broadcast_to_blocks(rotation / unit)
    )
    # Beyond a trip's driving the fit may be another trip's, which must not leak in.
    in_trip = trips.driving | (dilate_mask(trips.driving, 2) & trips.stationary)
    nan_outside_trip = np.where(in_trip, np.float32(1), np.float32(np.nan))
    noise_g = estimate_white_noise(aligned * nan_outside_trip, block_ranges, 4) * _WHITE_NOISE_GAIN
    aligned, lag_smoothing_s2 = _remove_lag(aligned, lag_s, block_ranges)
    aligned *= nan_outside_trip
    pending_smoothing_s2 = (
        TARGET_SMOOTHING_S2
        - sensor.smoothing_s2
        - block_ranges.broadcast_to_slots(lag_smoothing_s2)
    )

    at_gps_bandwidth = smooth_series(
        aligned, pending_smoothing_s2 + repeat_per_slot(gps.denoising_s2)
    )
    fit = SensorComparison.from_signals(
        at_gps_bandwidth, noise_g, gps, usable & ~np.isnan(at_gps_bandwidth[0]), block_ranges
    )
    gain, smoothing_s2 = fit.fit_gain_and_smoothing(excited & checkable & ~trips.is_sparse)
    quality = fit.compute_correlation(excited)
    misaligned = _detect_misaligned_blocks(
        readings, reference, covariance, block_ranges.broadcast_to_blocks(rotation)
    )
    statuses = {  # the first that applies
        "stuck": fit.is_stuck,
        "unchecked": ~checkable & vehicle & ~fit.has_low_snr,
        "undetermined": ~checkable & ~vehicle,
        "moved": fit.compute_energy_share(misaligned) > MAX_FAULTY_SHARE,
        "noisy": (quality < _MIN_QUALITY) | ((gain < 0.5) | (gain > 2)).any(axis=0),
        "filtered": fit.is_filtered & (smoothing_s2.mean(axis=0) < SMOOTHING_RANGE_S2[0] / 2),
    }
    return Alignment(
        acceleration_g=aligned * block_ranges.broadcast_to_slots(gain),
        pending_smoothing_s2=pending_smoothing_s2
        + block_ranges.broadcast_to_slots(np.clip(smoothing_s2, *SMOOTHING_RANGE_S2)),
        noise_g=noise_g * block_ranges.broadcast_to_blocks(gain),
        gps_error_g2=fit.gps_error_g2,
        status=np.select(list(statuses.values()), list(statuses), "aligned"),
        quality=np.where(checkable, quality, np.nan),
        lag_s=lag_s,
        scale=sensor.unit[block_ranges.starts] * unit / gain.mean(axis=0),
        axes_corrected=vehicle & (np.minimum(rotation[0, 0], rotation[1, 1]) < 0.9),
    )


def _find_comparable_slots(sensor: Accelerometer, gps: Kinematics, trips: Trips) -> Mask:
    """Return the slots with both inputs. Speed without positions covers the longitudinal axis."""
    lateral, forward = ~np.isnan(gps.acceleration_g) & trips.driving
    speed_only = trips.select_driving_slots(trips.block_ranges.count_slots(lateral) == 0)
    both: Mask = forward & (lateral | speed_only) & ~np.isnan(sensor.readings_g[0])
    return both


def _estimate_lag(
    series: Floats, reference: Floats, block_ranges: BlockRanges
) -> tuple[Floats, Floats]:
    """Return each range's lag in s behind `reference`, and each block's covariance at that lag."""
    lags = np.arange(-_MAX_LAG_S, _MAX_LAG_S + 1)
    padded = np.pad(series, ((0, 0), (_MAX_LAG_S, _MAX_LAG_S)))
    dots = np.zeros((len(reference), 3, len(lags), block_ranges.block_count), np.float32)
    for start in range(len(lags)):
        later = padded[:, start : start + series.shape[1]]
        dots[:, : len(series), start] = dot_per_block(reference[:, None], later)
    strength = np.sqrt(sum(np.square(block_ranges.sum_blocks(dots.reshape(-1, *dots.shape[2:])))))
    # A slalom matches its own mirror image half a period later: the shorter lag wins a tie.
    best = np.argmax((strength * (1 - 0.005 * np.abs(lags))[:, None])[1:-1], axis=0) + 1
    before, peak, after = (strength[best + offset, np.arange(len(best))] for offset in (-1, 0, 1))
    fraction = np.clip(divide_or_zero(after - before, 2 * (2 * peak - before - after)), -0.5, 0.5)
    at_best = dots[
        :, :, block_ranges.broadcast_to_blocks(best), np.arange(block_ranges.block_count)
    ]
    return np.round(lags[best] + fraction, 1) + 0.0, at_best


def _detect_misaligned_blocks(
    readings: Floats, reference: Floats, covariance: Floats, rotation: Floats
) -> Mask:
    """Return the blocks that match the GPS only at about 25° or more from the trip's rotation."""
    first, second = covariance.astype(np.float64)
    area = np.sqrt(sum(np.square(np.cross(first, second, axis=0))))
    nuclear_norm = np.sqrt(sum(first * first + second * second) + 2 * area)
    as_fitted = sum(first * rotation[0] + second * rotation[1])
    energy = sum(dot_per_block(readings, readings)) * sum(dot_per_block(reference, reference))
    misaligned: Mask = (nuclear_norm > 0.85 * np.sqrt(energy)) & (as_fitted < 0.9 * nuclear_norm)
    return misaligned


def _fit_rotation(covariance: Floats, signal: Floats, vehicle: Mask) -> tuple[Floats, Floats]:
    """Return the orthogonal Procrustes solution from sensor to vehicle axes, and the unit.

    Reflections are allowed, since some phones negate all three axes. One axis determines no angle,
    so on a trip without turns or braking, vehicle-frame columns are only swapped or negated.
    """
    size = np.sqrt(sum(np.square(covariance).reshape(6, -1)))
    prior = np.eye(2, 3)[..., None] * vehicle * (0.01 * size + 1e-9)
    left, strengths, right = np.linalg.svd(np.moveaxis(covariance + prior, -1, 0), False)
    rotation = np.moveaxis(left[:, :, :1] * right[:, :1] + left[:, :, 1:] * right[:, 1:], 0, -1)
    signed_permutation = np.sign(rotation) * (np.abs(rotation) > 0.5**0.5)
    one_axis = vehicle & (signal <= _MIN_SIGNAL_G2S).any(axis=0)
    rough_scale = divide_or_zero(strengths.sum(axis=1), np.maximum(signal, 0).sum(axis=0))
    unit = np.where((rough_scale > 4) & (size > 0), GRAVITY_MPS2, 1.0)
    return np.where(one_axis, signed_permutation, rotation), unit


def _transform_readings(readings: Floats, matrices: Floats) -> Floats:
    """Multiply each block's `readings` by that block's matrix."""
    factors = matrices.astype(np.float32)[..., None]
    result: Floats = factors[:, 0] * split_blocks(readings[0])
    for axis in range(1, len(readings)):
        result += factors[:, axis] * split_blocks(readings[axis])
    return result.reshape(2, -1)


def _remove_lag(series: Floats, lag_s: Floats, block_ranges: BlockRanges) -> tuple[Floats, Floats]:
    """Advance `series` by each range's `lag_s`; also return the interpolation variance in s²."""
    if not lag_s.any():
        return series, np.zeros_like(lag_s)
    whole = np.floor(lag_s)
    fraction = lag_s - whole
    source: Integers = np.arange(series.shape[1]) + block_ranges.broadcast_to_slots(
        whole.astype(int)
    )
    early = np.take(series, source, axis=1, mode="wrap")
    late = np.take(
        series, source + block_ranges.broadcast_to_slots(fraction > 0), axis=1, mode="wrap"
    )
    return early + (late - early) * block_ranges.broadcast_to_slots(fraction), fraction * (
        1 - fraction
    )
