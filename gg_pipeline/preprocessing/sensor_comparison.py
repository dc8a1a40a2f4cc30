"""Measure the agreement between an aligned accelerometer and the GPS on each trip."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gg_pipeline.preprocessing.bandwidth import TARGET_SMOOTHING_S2, shrink_insignificant
from gg_pipeline.preprocessing.kinematics import Kinematics
from gg_pipeline.preprocessing.series import (
    BlockRanges,
    Floats,
    Mask,
    compute_second_difference,
    count_per_block,
    divide_or_zero,
    dot_per_block,
    fill_nan_with_zero,
    subtract_block_mean,
)

SMOOTHING_RANGE_S2 = (-0.6, 1.0)
"""The kernel variance that may be added to a sensor. More sharpening means it was filtered."""
MAX_FAULTY_SHARE = 0.15
"""A sensor that fails for this share of a trip's manoeuvring is not used on that trip."""
_GPS_NOISE_FLOOR_G = 0.003
_MANOEUVRE_G2S = 0.05
_STUCK_ENERGY_RATIO = 0.003
_DERIVATIVE_NOISE_GAIN = 2.7  # in a second difference, relative to white noise
# Per s² of denoising. A smoothed track cuts corners and misses the slowing for them.
_SMOOTHING_ERROR = np.array([[0.04], [0.003]])


@dataclass(frozen=True)
class SensorComparison:
    """Dot products per axis and block: `s` is the sensor, `g` the GPS, `b` a second difference."""

    block_ranges: BlockRanges
    count: Floats
    sums: dict[str, Floats]
    sensor_noise_g2: Floats
    gps_noise_g2: Floats
    denoising_s2: Floats

    @classmethod
    def from_signals(
        cls,
        sensor_g: Floats,
        noise_g: Floats,
        gps: Kinematics,
        mask: Mask,
        block_ranges: BlockRanges,
    ) -> Self:
        """Compare `sensor_g`, smoothed to the bandwidth of `gps`, where `mask` is true."""
        series = {
            "s": subtract_block_mean(sensor_g, mask),
            "g": subtract_block_mean(fill_nan_with_zero(gps.acceleration_g), mask),
        }
        series["bs"] = fill_nan_with_zero(compute_second_difference(sensor_g)) * mask
        series["bg"] = fill_nan_with_zero(compute_second_difference(gps.acceleration_g)) * mask
        pairs = ["s s", "s g", "g g", "s bs", "g bs", "s bg", "g bg", "bs bs", "bs bg", "bg bg"]
        sums = {pair: dot_per_block(*(series[name] for name in pair.split())) for pair in pairs}
        sensor_noise_g2 = noise_g**2 / np.sqrt(1 + gps.denoising_s2 / TARGET_SMOOTHING_S2)
        gps_noise_g2 = gps.noise_g**2 + _GPS_NOISE_FLOOR_G**2
        count = count_per_block(mask).astype(np.float64)
        return cls(block_ranges, count, sums, sensor_noise_g2, gps_noise_g2, gps.denoising_s2)

    def _sum_per_trip(self, pair: str) -> Floats:
        return self.block_ranges.sum_blocks(self.sums[pair])

    def _average_per_trip(self, block_values: Floats) -> Floats:
        return divide_or_zero(
            self.block_ranges.sum_blocks(block_values * self.count),
            self.block_ranges.sum_blocks(self.count),
        )

    def _sum_axes(self, pair: str) -> Floats:
        pooled: Floats = self.sums[pair].sum(axis=0)
        return pooled

    @property
    def _manoeuvre_energy(self) -> Floats:
        """The GPS signal energy in each block where it is well above the noise."""
        signal = self._sum_axes("g g")
        noise = self.count * self.gps_noise_g2.sum(axis=0)
        return np.where(signal > _MANOEUVRE_G2S + 4 * noise, signal, 0)

    def compute_energy_share(self, selected: Mask) -> Floats:
        """Return the share of each trip's manoeuvre energy that is in the `selected` blocks."""
        signal = self._manoeuvre_energy
        return divide_or_zero(
            self.block_ranges.sum_blocks(signal * selected), self.block_ranges.sum_blocks(signal)
        )

    @property
    def gps_error_g2(self) -> Floats:
        """The GPS error variance per block, raised where only the GPS has high-frequency energy."""
        sensor, both, gps = (self.sums[pair] for pair in ("bs bs", "bs bg", "bg bg"))
        unshared = divide_or_zero(np.minimum(gps - sensor, gps + sensor - 2 * both), self.count)
        by_roughness = unshared / 2 * np.square(1 + self.denoising_s2 / TARGET_SMOOTHING_S2)
        error: Floats = np.maximum(self.gps_noise_g2 * (1 + self.denoising_s2), by_roughness)
        return error

    def compute_correlation(self, axes: Mask) -> Floats:
        """Return each trip's correlation between sensor and GPS on the selected `axes`."""
        both, sensor, gps = (
            (self._sum_per_trip(p) * axes).sum(axis=0) for p in ("s g", "s s", "g g")
        )
        return divide_or_zero(both, np.sqrt(sensor * gps))

    @property
    def is_stuck(self) -> Mask:
        """Whether the sensor was constant during some manoeuvres, or one axis during all."""
        is_constant = self._sum_axes("s s") < _STUCK_ENERGY_RATIO * self._sum_axes("g g")
        signal = self._sum_per_trip("g g") - 4 * self.block_ranges.sum_blocks(
            self.count * self.gps_noise_g2
        )
        constant_axis = self._sum_per_trip("s s") < _STUCK_ENERGY_RATIO * (signal - _MANOEUVRE_G2S)
        return (self.compute_energy_share(is_constant) > MAX_FAULTY_SHARE) | constant_axis.any(
            axis=0
        )

    @property
    def is_filtered(self) -> Mask:
        """Whether the sensor has much less high-frequency energy than a low-noise GPS."""
        sensor, gps = (self._sum_per_trip(pair).sum(axis=0) for pair in ("bs bs", "bg bg"))
        noise = self.block_ranges.sum_blocks(self.count * self.gps_noise_g2).sum(axis=0)
        smoother: Mask = sensor < 0.6 * (gps - 6 * noise)
        return smoother

    @property
    def has_low_snr(self) -> Mask:
        """Whether the sensor's energy is under twice its noise, on trips that have GPS."""
        noise = self.block_ranges.sum_blocks(self.count * self.sensor_noise_g2).sum(axis=0)
        is_low: Mask = self._sum_per_trip("s s").sum(axis=0) < 2 * noise
        return is_low

    def fit_gain_and_smoothing(self, fitted: Mask) -> tuple[Floats, Floats]:
        """Return the gain and smoothing variance, per axis and trip, that match sensor to GPS.

        The model is gps = gain × (sensor + variance / 2 × its second difference). Least squares
        would attenuate the gain by the regressor's noise. With the noise-weighted mean of both
        inputs as the instrumental variable, the two biases cancel.
        """
        gps_noise, sensor_noise = (
            self._average_per_trip(self.gps_noise_g2),
            self._average_per_trip(self.sensor_noise_g2),
        )
        weight = divide_or_zero(gps_noise, gps_noise + sensor_noise)
        curvature_weight = divide_or_zero(
            _DERIVATIVE_NOISE_GAIN * gps_noise, _DERIVATIVE_NOISE_GAIN * gps_noise + sensor_noise
        )
        level, level_curvature, target = self._blend_sums(weight, "s s/s g", "s bs/g bs", "s g/g g")
        curvature, curvature_curvature, curvature_target = self._blend_sums(
            curvature_weight, "s bs/s bg", "bs bs/bs bg", "g bs/g bg"
        )
        determinant = level * curvature_curvature - level_curvature * curvature
        smoothing_s2 = 2 * divide_or_zero(
            level * curvature_target - curvature * target,
            target * curvature_curvature - level_curvature * curvature_target,
        )

        error, bias = self._estimate_gain_errors(weight)
        leverage = np.abs(divide_or_zero(level * level, determinant))
        smoothing_error = error * np.sqrt(leverage) + 0.4 * bias * leverage
        smoothing_error += self._average_per_trip(self.denoising_s2) / 2  # denoising removes detail
        smoothing_s2 = shrink_insignificant(smoothing_s2, smoothing_error) * fitted
        gain = divide_or_zero(
            target, level + np.clip(smoothing_s2, *SMOOTHING_RANGE_S2) / 2 * level_curvature
        )
        # The forward axis is the better known, so its gain is the prior for the lateral one.
        log_gain = np.log(np.clip(gain, 0.01, 100))
        forward = shrink_insignificant(log_gain[1], error[1] + bias[1]) * fitted[1]
        lateral = (
            forward + shrink_insignificant(log_gain[0] - forward, error[0] + bias[0]) * fitted[0]
        )
        return np.exp([lateral, forward]), smoothing_s2

    def _blend_sums(self, weight: Floats, *choices: str) -> list[Floats]:
        """Return dot products with the instrument; each choice is `sensor pair/GPS pair`."""
        totals = (map(self._sum_per_trip, choice.split("/")) for choice in choices)
        return [weight * sensor + (1 - weight) * gps for sensor, gps in totals]

    def _estimate_gain_errors(self, weight: Floats) -> tuple[Floats, Floats]:
        """Return the gain's relative error, and its bias from the uncertainty of `weight`."""
        both, count = self._sum_per_trip("s g"), self.block_ranges.sum_blocks(self.count)
        unexplained = np.abs(
            divide_or_zero(self._sum_per_trip("s s") * self._sum_per_trip("g g"), both * both) - 1
        )
        error = np.sqrt(unexplained / (count + 1)) + 0.002
        error += _SMOOTHING_ERROR * self._average_per_trip(self.denoising_s2)
        return error, unexplained * np.maximum(weight * (1 - weight), 0.02)
