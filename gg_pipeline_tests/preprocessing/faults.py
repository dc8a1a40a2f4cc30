"""Recording faults, added to a clean drive with the recording columns and a UTC `timestamp`.

Each function returns the files of the faulty recording, as one frame per file.
"""

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import METRES_PER_DEGREE
from gg_pipeline.io import read_frame
from gg_pipeline.settings import ReadingSettings
from gg_pipeline_tests.preprocessing.drives import build_recording

POSITION = ["latitude", "longitude"]


def read_gps_drives(directory):
    """Read one driver's real files, with only the GPS columns."""
    rows = pd.concat(map(pd.read_csv, sorted(directory.rglob("*.csv"))), ignore_index=True)
    if "speed_mph" in rows:
        rows["speed_kmh"] = rows["speed_mph"] * 1.609344
    rows["timestamp"] = pd.to_datetime(rows["timestamp"], utc=True)
    return rows.filter(["timestamp", *POSITION, "speed_kmh", "heading_deg"])


def convert_to_raw_rows(files):
    """Read `files` as one driver's `raw_recordings`."""
    return pd.concat(
        (
            batch.to_pandas().assign(source_file=str(index))
            for index, rows in enumerate(files)
            for batch in read_frame(rows, ReadingSettings()).batches
        ),
        ignore_index=True,
    )


def _build_ramp(top_mps, rate_mps2, cruise_s, dwell_s=40):
    ramp = np.arange(0, top_mps, rate_mps2)
    return np.concatenate([ramp, np.full(cruise_s, top_mps), ramp[::-1], np.zeros(dwell_s)])


def _append_travel(rows, speed_mps, turn_radps=0.0, noise_m=0.7):
    """Continue from the last fix, a minute later, with a receiver's noise."""
    generator, last = np.random.default_rng(0), rows.dropna().iloc[-1]
    heading_rad = np.cumsum(np.broadcast_to(turn_radps, len(speed_mps)) * (speed_mps > 0.5))
    path = build_recording(speed_mps, heading_rad, origin=(last.latitude, last.longitude))
    noise_deg = generator.normal(0, noise_m / METRES_PER_DEGREE, (2, len(path)))
    travel = pd.DataFrame(
        {
            "timestamp": rows["timestamp"].max() + pd.to_timedelta(60 + path.index, "s"),
            "latitude": path["latitude_deg"] + noise_deg[0],
            "longitude": path["longitude_deg"] + noise_deg[1],
            "speed_kmh": 3.6 * np.abs(speed_mps + generator.normal(0, 0.08, len(path))),
            "heading_deg": path["heading_deg"],
        }
    )
    return [pd.concat([rows, travel[rows.columns]], ignore_index=True)]


def add_train_ride(rows):
    return _append_travel(rows, np.tile(_build_ramp(38, 0.55, 330), 4), 0.0006)


def add_ferry_crossing(rows):
    return _append_travel(rows, _build_ramp(9, 0.06, 2400), 0.0002)


def add_flight(rows):
    take_off = np.concatenate([np.full(200, 7.0), np.arange(7, 80, 2.0), np.arange(80, 230, 0.3)])
    return _append_travel(rows, np.concatenate([take_off, np.full(1800, 230.0), take_off[::-1]]))


def add_bicycle_ride(rows):
    speed_mps = np.tile(_build_ramp(5.5, 0.5, 200, 15), 8)
    second = np.arange(len(speed_mps))
    turn_radps = np.where(second % 130 < 8, 0.2 * np.sign(np.sin(second / 70)), 0)
    return _append_travel(rows, speed_mps * (1 + 0.1 * np.sin(second / 17)), turn_radps)


def add_walk(rows):
    second = np.arange(1500)
    return _append_travel(rows, 1.4 + 0.1 * np.sin(second / 9), 0.02 * np.sin(second / 60))


def add_parked_drift(rows):
    generator = np.random.default_rng(1)
    speed_mps = np.abs(np.convolve(generator.normal(0, 3, 1800), np.full(4, 0.25), "same"))
    return _append_travel(rows, speed_mps, generator.normal(0, 1.2, 1800))


def _add_second_recorder(rows, offset_s):
    noise_deg = np.random.default_rng(2).normal(0, 0.3 / METRES_PER_DEGREE, (len(rows), 2))
    other = rows.assign(timestamp=rows["timestamp"] + pd.Timedelta(seconds=offset_s))
    other[POSITION] += noise_deg + 3 / METRES_PER_DEGREE
    return [rows, other]


def add_recorder_3_s_late(rows):
    return _add_second_recorder(rows, 3)


def add_recorder_1_h_late(rows):
    return _add_second_recorder(rows, 3600)


def add_device_at_home(rows):
    home = rows.dropna().iloc[0]
    return [rows, rows.assign(latitude=home.latitude + 0.05, longitude=home.longitude, speed_kmh=0)]


def step_clock_back(rows):
    is_late = np.arange(len(rows)) > len(rows) // 2
    return [rows.assign(timestamp=rows["timestamp"] - pd.to_timedelta(120 * is_late, "s"))]


def hold_speed(rows):
    return [rows.assign(speed_kmh=rows["speed_kmh"].to_numpy()[np.arange(len(rows)) // 4 * 4])]


def add_network_fixes(rows):
    generator = np.random.default_rng(3)
    is_network = generator.random(len(rows)) < 0.03
    faulty = rows.copy()
    faulty.loc[is_network, POSITION] += generator.normal(0, 4e-4, (is_network.sum(), 2))
    faulty.loc[is_network, ["speed_kmh", "heading_deg"]] = 0
    return [faulty]


def add_tunnels(rows):
    """For 15 s in every 400, the position is held and the speed is zero."""
    is_hidden = np.arange(len(rows)) % 400 >= 385
    faulty = rows.copy()
    faulty.loc[is_hidden, [*POSITION, "heading_deg"]] = np.nan
    faulty.loc[is_hidden, "speed_kmh"] = 0
    return [faulty.ffill()]


def use_compass_heading(rows):
    error_deg = np.convolve(np.random.default_rng(4).normal(0, 25, len(rows)), [0.2] * 5, "same")
    return [rows.assign(heading_deg=(rows["heading_deg"] + 30 + error_deg) % 360)]


def stamp_in_batches(rows):
    return [rows.assign(timestamp=rows["timestamp"].dt.ceil("5s"))]


FAULTS = (
    add_train_ride,
    add_ferry_crossing,
    add_flight,
    add_bicycle_ride,
    add_walk,
    add_parked_drift,
    add_recorder_3_s_late,
    add_recorder_1_h_late,
    add_device_at_home,
    step_clock_back,
    hold_speed,
    add_network_fixes,
    add_tunnels,
    use_compass_heading,
    stamp_in_batches,
)
