"""Recording devices: their channels and their measurement errors."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from gg_pipeline.exceptions import InputError
from gg_pipeline.simulation.city import City
from gg_pipeline.simulation.motion import Motion, State

Channel = Literal["positions", "speed", "heading", "vehicle_frame", "device_frame", "speed_limit"]
Columns = dict[str, NDArray[np.float64]]
_DRIFT_INTERVAL_S = 60
_LOGGED_SPEED_CHANGE_MPS, _LOGGED_TURN_RAD = 8 / 3.6, np.radians(15)


@dataclass(frozen=True)
class Device:
    """A recording device. The default has low noise, logs at 1 Hz and is aligned with the car.

    Attributes:
        rate_hz: Rows per second; 0.1 is a tracker that logs every 10 s.
        channels: Any of `positions` (latitude, longitude), `speed` (speed_kmh), `heading`
            (heading_deg), `vehicle_frame` (lateral_g, longitudinal_g), `device_frame` (accel_x_g,
            accel_y_g, accel_z_g, with gravity) and `speed_limit` (speed_limit_kmh).
        gps_rate_hz: If lower than `rate_hz`, the rows between fixes lack position, speed, heading.
        mounting_deg: Roll, pitch and yaw of the device frame. With none, x points forward,
            y left and z up, and z reads +1 g at rest.
        mirrored: Negates all three device axes, as iPhones do, and `lateral_g`.
        lag_s: Delay of the accelerometer relative to the GPS; negative if it leads.
        offsets_g: Added to the lateral and the longitudinal acceleration.
        accelerometer_noise_g: Standard deviation, independent for each row and axis.
        gps_noise_m: Standard deviation east and north, independent for each fix.
        gps_drift_m: The same for an error that changes over about a minute.
        velocity_noise_mps: The same for the velocity, which gives speed and heading.
        whole_kmh: Rounds the speed, as an OBD port does.
        outage_share: Share of the time with no position, speed or heading.
        outage_s: Length of one such outage.
        heading_step_deg: Rounds the heading to multiples of this.
        gps_correlation_s: Makes `gps_noise_m` and `velocity_noise_mps` first-order autoregressive,
            with this time constant.
        log_on_change_s: Keeps a row only once the speed has changed by 8 km/h, the heading by
            15 degrees, or this many seconds have passed: a tracker with irregular intervals.
    """

    rate_hz: float = 1
    channels: tuple[Channel, ...] = ("positions", "speed", "heading", "vehicle_frame")
    gps_rate_hz: float | None = None
    mounting_deg: tuple[float, float, float] = (0, 0, 0)
    mirrored: bool = False
    lag_s: float = 0
    offsets_g: tuple[float, float] = (0.008, -0.005)
    accelerometer_noise_g: float = 0.004
    gps_noise_m: float = 0.03
    gps_drift_m: float = 1.5
    velocity_noise_mps: float = 0.03
    whole_kmh: bool = False
    outage_share: float = 0
    outage_s: float = 30
    heading_step_deg: float = 0
    gps_correlation_s: float = 0
    log_on_change_s: float | None = None

    def __post_init__(self) -> None:
        if unknown := set(self.channels) - set(get_args(Channel)):
            raise InputError(f"channels must be among {get_args(Channel)}, got {unknown}.")
        if not 0 < (self.gps_rate_hz or self.rate_hz) <= self.rate_hz:
            raise InputError(
                f"Expected 0 < gps_rate_hz <= rate_hz, got {self.gps_rate_hz} and {self.rate_hz}."
            )

    @classmethod
    def perfect(cls, rate_hz: float = 1) -> "Device":
        """Create a device that records every channel without error: the true motion."""
        return cls(
            rate_hz,
            get_args(Channel),
            offsets_g=(0, 0),
            accelerometer_noise_g=0,
            gps_noise_m=0,
            gps_drift_m=0,
            velocity_noise_mps=0,
        )

    def record_trip(self, motion: Motion, city: City, generator: np.random.Generator) -> Columns:
        """Return one trip's columns, with `time_s` since its start."""
        time_s = np.arange(int(motion.duration_s * self.rate_hz) + 1) / self.rate_hz
        state = motion.compute_state(time_s)
        accelerometer_state = motion.compute_state(time_s - self.lag_s) if self.lag_s else state
        columns = {"time_s": time_s}
        columns |= self._record_gps(time_s, state, city, generator)
        columns |= self._record_accelerometer(accelerometer_state, generator)
        if "speed_limit" in self.channels:
            columns["speed_limit_kmh"] = state.limit_kmh
        if self.log_on_change_s:
            logged_rows = _select_changed_rows(time_s, state, self.log_on_change_s)
            return {name: values[logged_rows] for name, values in columns.items()}
        return columns

    def _record_gps(
        self, time_s: NDArray[np.float64], state: State, city: City, generator: np.random.Generator
    ) -> Columns:
        columns: Columns = {}
        if "positions" in self.channels:
            drift = _draw_complex_noise(
                self.gps_drift_m, int(time_s[-1] / _DRIFT_INTERVAL_S) + 2, generator
            )
            error_m = np.interp(time_s / _DRIFT_INTERVAL_S, np.arange(len(drift)), drift)
            error_m += self._draw_gps_noise(self.gps_noise_m, len(time_s), generator)
            columns["latitude"], columns["longitude"] = city.to_degrees(state.position_m + error_m)
        # Receivers hold speed and course at rest, so the noise falls to 0 below 1 m/s.
        velocity_error = self._draw_gps_noise(self.velocity_noise_mps, len(time_s), generator)
        velocity_error /= np.maximum(state.speed_mps, 1)
        if "speed" in self.channels:
            speed_kmh = 3.6 * state.speed_mps * np.abs(1 + velocity_error.real)
            columns["speed_kmh"] = np.rint(speed_kmh) if self.whole_kmh else speed_kmh
        if "heading" in self.channels:
            heading_deg = 90 - np.degrees(np.angle(state.forward) + velocity_error.imag)
            if self.heading_step_deg:
                heading_deg = np.rint(heading_deg / self.heading_step_deg) * self.heading_step_deg
            columns["heading_deg"] = heading_deg % 360
        is_missing = self._draw_missing_fix_mask(time_s, generator)
        for values in columns.values():
            values[is_missing] = np.nan
        return columns

    def _draw_gps_noise(
        self, standard_deviation: float, size: int, generator: np.random.Generator
    ) -> NDArray[np.complex128]:
        """Draw stationary noise whose autocorrelation decays over `gps_correlation_s`."""
        noise = _draw_complex_noise(standard_deviation, size, generator)
        if not self.gps_correlation_s:
            return noise
        from scipy.signal import lfilter

        coefficient = np.exp(-1 / (self.rate_hz * self.gps_correlation_s))
        noise[1:] *= np.sqrt(1 - coefficient**2)
        return np.asarray(lfilter([1], [1, -coefficient], noise))

    def _draw_missing_fix_mask(
        self, time_s: NDArray[np.float64], generator: np.random.Generator
    ) -> NDArray[np.bool_]:
        period_index = (time_s / self.outage_s).astype(np.intp)
        is_missing: NDArray[np.bool_] = (
            generator.random(period_index[-1] + 1) < self.outage_share
        )[period_index]
        if self.gps_rate_hz:
            is_missing[1:] |= np.diff(np.floor(time_s * self.gps_rate_hz + 1e-9)) == 0
        return is_missing

    def _record_accelerometer(self, state: State, generator: np.random.Generator) -> Columns:
        lateral_g, longitudinal_g = (
            state.lateral_g + self.offsets_g[0],
            state.longitudinal_g + self.offsets_g[1],
        )
        sign = -1 if self.mirrored else 1
        columns: Columns = {}
        if "vehicle_frame" in self.channels:
            columns |= {"lateral_g": sign * lateral_g, "longitudinal_g": longitudinal_g}
        if "device_frame" in self.channels:
            from scipy.spatial.transform import Rotation

            mounting = Rotation.from_euler("xyz", self.mounting_deg, degrees=True).as_matrix()
            axes = (
                sign * mounting.T @ np.stack([longitudinal_g, lateral_g, np.ones(len(lateral_g))])
            )
            columns |= dict(zip(("accel_x_g", "accel_y_g", "accel_z_g"), axes, strict=True))
        return {
            name: generator.normal(0, self.accelerometer_noise_g, len(values)) + values
            for name, values in columns.items()
        }


def _select_changed_rows(
    time_s: NDArray[np.float64], state: State, max_interval_s: float
) -> list[int]:
    """Return the indices of the rows that differ enough from the last selected row."""
    heading_rad = np.unwrap(np.angle(state.forward))
    rows = [0]
    for row in range(1, len(time_s)):
        if (
            time_s[row] - time_s[rows[-1]] >= max_interval_s
            or abs(state.speed_mps[row] - state.speed_mps[rows[-1]]) >= _LOGGED_SPEED_CHANGE_MPS
            or abs(heading_rad[row] - heading_rad[rows[-1]]) >= _LOGGED_TURN_RAD
        ):
            rows.append(row)
    return rows


def _draw_complex_noise(
    standard_deviation: float, size: int, generator: np.random.Generator
) -> NDArray[np.complex128]:
    """Draw `size` Gaussian errors with independent real and imaginary parts."""
    return generator.normal(0, standard_deviation, 2 * size).view(np.complex128)
