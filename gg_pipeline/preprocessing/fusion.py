"""Fuse accelerometer and GPS accelerations, weighted by their noise."""

from dataclasses import dataclass

import numpy as np

from gg_pipeline.preprocessing.accelerometer import Accelerometer
from gg_pipeline.preprocessing.alignment import Alignment, align_accelerometer
from gg_pipeline.preprocessing.bandwidth import compute_smoothing_variance, smooth_series
from gg_pipeline.preprocessing.kinematics import Kinematics
from gg_pipeline.preprocessing.series import (
    BlockRanges,
    Floats,
    Integers,
    Mask,
    coalesce_nan,
    compute_norm,
    count_per_block,
    divide_or_zero,
    dot_per_block,
    repeat_per_slot,
    sum_per_block,
)
from gg_pipeline.preprocessing.trips import Trips

_NOISE_DECAY = 0.5
_MAX_DRIVING_ROUGHNESS_G = 0.015
_SENSOR_BIAS_G = 0.008  # error floor from camber, body roll and the sensor's own filter
_TRIP_OFFSET_WEIGHT_S = 16


@dataclass(frozen=True)
class FusedSignal:
    """Lateral and longitudinal acceleration per slot, and its sensors per trip."""

    acceleration_g: Floats
    impossible: Mask
    accelerometer_weight: Floats
    has_gps: Mask
    has_accelerometer: Mask
    alignment: Alignment | None


def fuse_sensors(
    sensor: Accelerometer | None, gps: Kinematics, trips: Trips, limit_g: float
) -> FusedSignal:
    """Blend `sensor` and `gps` where both exist, and use the available one elsewhere."""
    block_ranges = trips.block_ranges
    by_gps = ~np.isnan(gps.acceleration_g).any(axis=0) & ~trips.select_driving_slots(
        trips.is_sparse
    )
    has_gps = block_ranges.count_slots(by_gps & trips.driving) > 0.2 * block_ranges.count_slots(
        trips.driving
    )
    from_gps = np.where(by_gps, gps.acceleration_g, np.nan)
    if sensor is None:
        no_trips = np.zeros(len(trips), bool)
        impossible = gps.impossible | (compute_norm(from_gps) > limit_g)
        return FusedSignal(from_gps, impossible, np.zeros(len(trips)), has_gps, no_trips, None)

    alignment = align_accelerometer(sensor, gps, trips)
    trusted = block_ranges.broadcast_to_slots(np.isin(alignment.status, ["aligned", "unchecked"]))
    sensor_acceleration_g = np.where(trusted, alignment.acceleration_g, np.nan)
    sensor_acceleration_g -= _estimate_offsets(sensor_acceleration_g, gps, trips)
    exceeds_limit = (compute_norm(sensor_acceleration_g) > limit_g) | (sensor.shocks & trusted)
    sensor_acceleration_g[:, exceeds_limit] = np.nan
    sensor_acceleration_g = smooth_series(sensor_acceleration_g, alignment.pending_smoothing_s2)
    by_sensor = ~np.isnan(sensor_acceleration_g[0])

    both = by_gps & by_sensor & trips.driving
    difference = np.where(both, sensor_acceleration_g - from_gps, 0)
    disagreement_g2 = divide_or_zero(dot_per_block(difference, difference), count_per_block(both))
    checked = block_ranges.broadcast_to_blocks(alignment.status == "aligned")
    block_weight = np.where(checked, _compute_weights(alignment, disagreement_g2), 1)
    noise_g = _estimate_confirmed_noise(
        alignment, disagreement_g2, count_per_block(both), block_ranges
    )
    denoising_s2, _ = compute_smoothing_variance(noise_g * checked, _NOISE_DECAY)
    if denoising_s2.any():
        sensor_acceleration_g = smooth_series(sensor_acceleration_g, repeat_per_slot(denoising_s2))

    blend = from_gps + repeat_per_slot(block_weight) * (sensor_acceleration_g - from_gps)
    result = np.where(by_sensor, coalesce_nan(blend, sensor_acceleration_g), from_gps)
    sensor_only_count = count_per_block(by_sensor & ~by_gps & trips.driving)
    weight = block_ranges.sum_blocks(
        block_weight.mean(axis=0) * count_per_block(both) + sensor_only_count
    )
    return FusedSignal(
        acceleration_g=result,
        impossible=exceeds_limit | (gps.impossible & ~by_sensor) | (compute_norm(result) > limit_g),
        accelerometer_weight=divide_or_zero(
            weight, block_ranges.count_slots((by_sensor | by_gps) & trips.driving)
        ),
        has_gps=has_gps,
        has_accelerometer=block_ranges.count_slots(~np.isnan(sensor.readings_g[0]) & trips.driving)
        > 0,
        alignment=alignment,
    )


def _compute_weights(alignment: Alignment, disagreement_g2: Floats) -> Floats:
    """Return the accelerometer's weight per axis and block.

    Disagreement beyond the GPS noise is attributed to the accelerometer (slopes, a loose mount).
    The variances are squared because a noisy input is also smoothed, and that error is a bias
    that does not average out.
    """
    gps_g2 = alignment.gps_error_g2
    sensor_g2 = np.maximum(alignment.noise_g**2 + _SENSOR_BIAS_G**2, disagreement_g2 - 4 * gps_g2)
    weight: Floats = gps_g2**2 / (gps_g2**2 + sensor_g2**2)
    return weight


def _estimate_confirmed_noise(
    alignment: Alignment, disagreement_g2: Floats, counts: Integers, block_ranges: BlockRanges
) -> Floats:
    """Return the accelerometer noise in g that GPS disagreement or its magnitude confirms."""
    excess_g2 = disagreement_g2 - alignment.gps_error_g2
    trip_g2 = block_ranges.broadcast_to_blocks(
        divide_or_zero(block_ranges.sum_blocks(excess_g2 * counts), block_ranges.sum_blocks(counts))
    )
    noise_g2 = np.square(alignment.noise_g)
    beyond_driving_g2 = np.maximum(noise_g2 - _MAX_DRIVING_ROUGHNESS_G**2, 0)
    noise_g: Floats = np.sqrt(np.clip(trip_g2, beyond_driving_g2, noise_g2))
    return noise_g


def _estimate_offsets(sensor_acceleration_g: Floats, gps: Kinematics, trips: Trips) -> Floats:
    """Return the reading in g at zero acceleration: sensor bias, tilt and road slope."""
    block_ranges = trips.block_ranges
    difference = sensor_acceleration_g - gps.acceleration_g
    both = ~np.isnan(difference) & trips.driving
    sums, counts = sum_per_block(np.where(both, difference, 0)), count_per_block(both)
    offset = divide_or_zero(block_ranges.sum_blocks(sums), block_ranges.sum_blocks(counts))
    lacks_gps = block_ranges.sum_blocks(counts) < 0.1 * block_ranges.count_slots(trips.driving)
    if lacks_gps.any():
        offset = np.where(
            lacks_gps, _estimate_mode(sensor_acceleration_g, trips.driving, block_ranges), offset
        )
    prior = _TRIP_OFFSET_WEIGHT_S * (1 + np.square(gps.noise_g / 0.005))
    return repeat_per_slot(
        (sums + prior * block_ranges.broadcast_to_blocks(offset)) / (counts + prior)
    )


def _estimate_mode(values: Floats, mask: Mask, block_ranges: BlockRanges) -> Floats:
    """Return each trip's mode by mean shift. The mean is biased if most turns go one way."""
    centre = np.zeros((len(values), len(block_ranges.starts)))
    for radius_g in (2, 0.2, 0.1, 0.06, 0.06, 0.06):
        deviation = values - block_ranges.broadcast_to_slots(centre)
        near = mask & (np.abs(deviation) < radius_g)
        centre += divide_or_zero(
            block_ranges.sum_blocks(sum_per_block(np.where(near, deviation, 0))),
            block_ranges.count_slots(near),
        )
    return centre
