"""Resample the accelerometer to 1 Hz in its own axes."""

from dataclasses import dataclass

import numpy as np

from gg_pipeline.geodesy import GRAVITY_MPS2
from gg_pipeline.preprocessing.resampling import Timeline
from gg_pipeline.preprocessing.rows import Rows
from gg_pipeline.preprocessing.series import (
    Floats,
    Mask,
    compute_norm,
    compute_second_difference,
    count_per_block,
    divide_or_zero,
    fill_nan_with_zero,
    repeat_per_slot,
    sum_per_block,
)

_VEHICLE_AXES = ("lateral_g", "longitudinal_g")
_DEVICE_AXES = ("accel_x_g", "accel_y_g", "accel_z_g")


@dataclass(frozen=True)
class Accelerometer:
    """Two or three axes per slot, and their frame and unit per block."""

    readings_g: Floats
    smoothing_s2: Floats
    vehicle_frame: Mask
    """The blocks whose axes are labelled lateral and forward."""
    unit: Floats
    """The divisor applied to each block's readings: 1, or g for readings in m/s²."""
    shocks: Mask
    """The slots dropped for a spike that vehicle motion cannot produce."""


def read_accelerometer(rows: Rows, timeline: Timeline, limit_g: float) -> Accelerometer | None:
    """Resample each stretch's vehicle-frame columns, or else its device axes; None if neither."""

    def find_stretches_with(*names: str) -> Mask:
        if not rows.channels.keys() >= set(names):
            return np.zeros(len(rows.starts), bool)
        present = ~np.isnan(sum(rows.channels[name] for name in names))
        return np.logical_or.reduceat(present, rows.starts)

    vehicle = find_stretches_with(*_VEHICLE_AXES)
    device = find_stretches_with(*_DEVICE_AXES[:2]) & ~vehicle
    if not (vehicle | device).any():
        return None
    axes = [rows.get_channel(name) for name in _VEHICLE_AXES]
    if device.any():
        x, y, z = (rows.get_channel(name) for name in _DEVICE_AXES)
        in_device, has_z = (
            rows.broadcast_to_rows(device),
            rows.broadcast_to_rows(device & find_stretches_with("accel_z_g")),
        )
        axes = [np.where(in_device, x, axes[0]), np.where(in_device, y, axes[1])]
        axes.append(np.where(has_z, z, 0))
    readings, smoothing_s2 = timeline.resample(*axes)
    stretches = timeline.stretches
    unit = np.where(vehicle & _detect_mps2_unit(readings, timeline), GRAVITY_MPS2, 1)
    if (unit != 1).any():
        readings /= stretches.broadcast_to_slots(unit)
    shocks = _find_shocks(readings, limit_g)
    readings[:, shocks] = np.nan
    return Accelerometer(
        readings,
        smoothing_s2,
        stretches.broadcast_to_blocks(vehicle),
        stretches.broadcast_to_blocks(unit),
        shocks,
    )


def _detect_mps2_unit(readings: Floats, timeline: Timeline) -> Mask:
    """Return the stretches whose typical manoeuvres exceed tyre grip if read as g."""
    norm, count = compute_norm(readings), timeline.stretches.count_slots
    moderate_count, excessive_count = (
        count((norm > 0.6) & (norm <= 1.5)),
        count((norm > 1.5) & (norm < 4)),
    )
    active = count(norm > 0.05)
    return (moderate_count > 0.1 * active) & (excessive_count > 0.02 * active)


def _find_shocks(readings: Floats, limit_g: float) -> Mask:
    """Return the single slots that differ from their neighbours by more than `limit_g`."""
    deviation_g = np.abs(compute_second_difference(readings)).max(axis=0) / 2
    mean_deviation_g = divide_or_zero(
        sum_per_block(np.minimum(fill_nan_with_zero(deviation_g), limit_g)),
        count_per_block(~np.isnan(deviation_g)),
    )
    peak = ~(np.roll(deviation_g, 1) > 1.5 * deviation_g) & ~(
        np.roll(deviation_g, -1) > 1.5 * deviation_g
    )
    shocks: Mask = peak & (deviation_g > repeat_per_slot(np.maximum(limit_g, 6 * mean_deviation_g)))
    return shocks
