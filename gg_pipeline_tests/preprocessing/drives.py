"""Small simulated drives whose true accelerations are known, and recorder models."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from gg_pipeline.geodesy import GRAVITY_MPS2, METRES_PER_DEGREE
from gg_pipeline.preprocessing import clean_rows
from gg_pipeline.settings import CleaningSettings

START = pd.Timestamp("2025-06-03T06:00:00Z")
RATE_HZ = 50
POSITION = ["latitude_deg", "longitude_deg"]
GPS = [*POSITION, "speed_mps", "heading_deg"]
VEHICLE = ["lateral_g", "longitudinal_g"]
DEVICE = ["accel_x_g", "accel_y_g", "accel_z_g"]


def run_cleaning(raw, **settings):
    return clean_rows(raw, CleaningSettings(**settings))


def to_timestamps(seconds):
    return (START + pd.to_timedelta(np.round(np.asarray(seconds) * 1e6), "us")).as_unit("us")


def build_recording(speed_mps, heading_rad=0.0, rate_hz=1, origin=(48.0, 11.0)):
    """Build raw rows from `speed_mps` and `heading_rad`, sampled at `rate_hz`."""
    speed = np.asarray(speed_mps, float)
    heading = np.broadcast_to(heading_rad, speed.shape)
    velocity = speed * np.exp(1j * heading)
    position_m = np.append(0, np.cumsum(velocity[1:] + velocity[:-1])) / (2 * rate_hz)
    latitude = origin[0] + position_m.real / METRES_PER_DEGREE
    east = np.diff(position_m.imag, prepend=0) / np.cos(np.radians(latitude))
    return pd.DataFrame(
        {
            "recorded_at": to_timestamps(np.arange(len(speed)) / rate_hz),
            "latitude_deg": latitude,
            "longitude_deg": (origin[1] + np.cumsum(east) / METRES_PER_DEGREE + 180) % 360 - 180,
            "speed_mps": speed,
            "heading_deg": np.degrees(heading) % 360,
            "lateral_g": -speed * np.gradient(heading) * rate_hz / GRAVITY_MPS2,
            "longitudinal_g": np.gradient(speed) * rate_hz / GRAVITY_MPS2,
        }
    )


@cache
def _simulate_motion(seed, minutes):
    rng = np.random.default_rng(seed)
    speeds, turns, speed = [np.zeros(10 * RATE_HZ)], [np.zeros(10 * RATE_HZ)], 0.0

    def build_pulse(seconds):
        return np.sin(np.linspace(0, np.pi, int(seconds * RATE_HZ))) ** 2

    while sum(map(len, speeds)) < minutes * 60 * RATE_HZ or speed:
        is_finished = sum(map(len, speeds)) >= minutes * 60 * RATE_HZ
        target = 0.0 if is_finished or (speed and rng.random() < 0.25) else rng.uniform(6, 25)
        shape = build_pulse(max(4, 2 * abs(target - speed) / rng.uniform(1, 3.2)))
        speeds.append(speed + (target - speed) * np.cumsum(shape) / shape.sum())
        turns.append(np.zeros(len(shape)))
        speed = target
        lateral_mps2 = build_pulse(rng.uniform(4, 12)) * rng.choice([-1, 1]) * rng.uniform(0.3, 3.2)
        lateral_mps2 = np.pad(lateral_mps2, int(rng.uniform(1, 10) * RATE_HZ))
        speeds.append(np.full(len(lateral_mps2), speed))
        turns.append(lateral_mps2 / speed if speed else 0 * lateral_mps2)
    heading = np.cumsum(np.concatenate(turns)) / RATE_HZ
    return build_recording(np.concatenate(speeds), heading, RATE_HZ)


def simulate_drive(seed=0, minutes=20, rate_hz=1):
    """Return noiseless samples of a smooth drive with stops and bends."""
    return _simulate_motion(seed, minutes).iloc[:: RATE_HZ // rate_hz].reset_index(drop=True)


def select_channels(raw, columns):
    return raw[["recorded_at", *columns]].copy()


def add_noise(raw, columns, deviation, seed=0):
    noise = np.random.default_rng(seed).normal(0, deviation, (len(raw), len(columns)))
    return raw.assign(**dict(zip(columns, (raw[columns].to_numpy() + noise).T, strict=True)))


def add_position_noise(raw, deviation_m, autocorrelation=0.0, seed=0):
    """Add AR(1) position noise; `autocorrelation` is between consecutive rows."""
    white = np.random.default_rng(seed).normal(0, deviation_m / METRES_PER_DEGREE, (2, len(raw)))
    north, east = lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], white)
    return raw.assign(
        latitude_deg=raw.latitude_deg + north,
        longitude_deg=raw.longitude_deg + east / np.cos(np.radians(raw.latitude_deg)),
    )


def rotate_to_device_frame(raw, matrix):
    """Replace the vehicle-frame columns by device axes rotated by `matrix`, gravity included."""
    device_g = np.column_stack([raw.longitudinal_g, raw.lateral_g, np.ones(len(raw))]) @ matrix.T
    return raw.drop(columns=VEHICLE).assign(**dict(zip(DEVICE, device_g.T, strict=True)))


def delay_accelerometer(raw, rows):
    return raw.assign(**{name: raw[name].shift(rows, fill_value=0) for name in VEHICLE})


def compute_risk(samples, safe_g=0.18):
    """Return risky share × mean risky magnitude, outside a round safe area."""
    size = np.hypot(samples.lateral_g, samples.longitudinal_g).dropna()
    return float((size * (size > safe_g)).mean())


def to_raw_rows(table):
    """Convert a table with the recording file columns to raw rows."""
    raw = table.rename(columns={"latitude": "latitude_deg", "longitude": "longitude_deg"})
    raw["recorded_at"] = pd.to_datetime(raw.timestamp, utc=True).dt.as_unit("us")
    for name, unit_mps in {"speed_kmh": 1 / 3.6, "speed_mph": 0.44704}.items():
        if name in raw:
            raw["speed_mps"] = raw[name] * unit_mps
    return raw


def read_real_drives(directory):
    return to_raw_rows(
        pd.concat(map(pd.read_csv, sorted(directory.rglob("*.csv"))), ignore_index=True)
    )


def count_outcomes(result):
    return result.accounting.groupby("outcome").row_count.sum().to_dict()


def compute_max_difference_g(samples, truth):
    """Return the largest difference on either axis; over 90% of `samples` must be in `truth`."""
    both = samples.merge(truth, on="recorded_at")
    assert len(both) > 0.9 * len(samples) > 0
    return max((both[f"{axis}_x"] - both[f"{axis}_y"]).abs().max() for axis in VEHICLE)
