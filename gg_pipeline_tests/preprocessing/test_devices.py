"""The same simulated drives through different recorders must give the same signal."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from gg_pipeline_tests.preprocessing.drives import (
    GPS,
    POSITION,
    VEHICLE,
    add_noise,
    add_position_noise,
    build_recording,
    compute_max_difference_g,
    compute_risk,
    delay_accelerometer,
    rotate_to_device_frame,
    run_cleaning,
    select_channels,
    simulate_drive,
)


def add_typical_noise(raw, seed=0):
    """Add the noise of a typical receiver and accelerometer."""
    raw = add_noise(add_noise(raw, ["speed_mps"], 0.1, seed + 10), ["heading_deg"], 0.5, seed + 20)
    raw = raw.assign(speed_mps=raw.speed_mps.abs(), heading_deg=raw.heading_deg % 360)
    return add_noise(add_position_noise(raw, 1.5, 0.98, seed), VEHICLE, 0.008, seed + 30)


def rotate_randomly(raw, seed, sign=1):
    return rotate_to_device_frame(raw, sign * Rotation.random(rng=seed).as_matrix())


def thin_gps_to_1_hz(raw, rate_hz, between):
    fixes = raw[GPS].where(pd.Series(raw.index % rate_hz == 0), axis=0)
    return raw.assign(**(fixes.ffill() if between == "repeated" else fixes))


def add_clock_jitter(raw, seed):
    second_rows = np.arange(50, len(raw) - 50, 50)
    return raw.iloc[second_rows + np.random.default_rng(seed).integers(-10, 11, len(second_rows))]


def add_vibration(raw):
    """Add body (1.2 Hz) and engine (9.1 Hz) vibration, both of which alias at 1 Hz."""
    phase = 2 * np.pi * raw.index.to_numpy() / 50
    vibration_g = 0.1 * np.sin(1.2 * phase) + 0.3 * np.sin(9.1 * phase)
    return raw.assign(lateral_g=raw.lateral_g + vibration_g * (raw.speed_mps > 1))


def make_noisy_gps_recorder(columns, autocorrelation):
    return lambda raw, seed: rotate_randomly(
        select_channels(
            add_position_noise(add_noise(raw, VEHICLE, 0.008, seed + 5), 5, autocorrelation, seed),
            columns + VEHICLE,
        ),
        seed,
    )


def record_trips(recorder, rate_hz):
    trips = [recorder(simulate_drive(seed, rate_hz=rate_hz), seed) for seed in range(4)]
    return pd.concat(
        trip.assign(recorded_at=trip.recorded_at + pd.Timedelta(hours=hour))
        for hour, trip in enumerate(trips)
    )


@pytest.fixture(scope="module")
def truth():
    return run_cleaning(record_trips(lambda raw, _: raw, 1)).samples


RECORDERS = {
    "10 Hz": (10, lambda raw, _: raw),
    "50 Hz": (50, add_typical_noise),
    "ordinary": (1, add_typical_noise),
    "GPS only": (1, lambda raw, seed: select_channels(add_typical_noise(raw, seed), GPS)),
    "positions only": (1, lambda raw, _: select_channels(raw, POSITION)),
    "positions at 10 Hz": (10, lambda raw, _: select_channels(raw, POSITION)),
    "whole km/h": (
        1,
        lambda raw, _: select_channels(raw, GPS[:3]).assign(
            speed_mps=(raw.speed_mps * 3.6).round() / 3.6
        ),
    ),
    "accelerometer only": (1, lambda raw, _: select_channels(raw, VEHICLE)),
    "repeated fixes": (
        10,
        lambda raw, _: select_channels(thin_gps_to_1_hz(raw, 10, "repeated"), GPS),
    ),
    "separate rows": (
        50,
        lambda raw, seed: rotate_randomly(thin_gps_to_1_hz(raw, 50, "blank"), seed),
    ),
    "jittered clock": (50, add_clock_jitter),
    "vibration": (50, lambda raw, _: select_channels(add_vibration(raw), VEHICLE)),
    "any mounting": (1, lambda raw, seed: rotate_randomly(add_typical_noise(raw, seed), seed)),
    "mirrored": (1, lambda raw, seed: rotate_randomly(add_typical_noise(raw, seed), seed, -1)),
    "2 s ahead": (
        1,
        lambda raw, seed: rotate_randomly(
            delay_accelerometer(add_typical_noise(raw, seed), -2), seed
        ),
    ),
    "1.5 s late": (
        50,
        lambda raw, seed: add_typical_noise(delay_accelerometer(raw, 75)[::50], seed),
    ),
    "tilted": (1, lambda raw, _: raw.assign(lateral_g=raw.lateral_g + 0.07)),
    "tilted, no GPS": (
        1,
        lambda raw, _: select_channels(raw, VEHICLE).assign(lateral_g=raw.lateral_g + 0.07),
    ),
    "noisy accelerometer": (1, lambda raw, seed: add_noise(raw, VEHICLE, 0.06, seed)),
    "5 m white": (1, make_noisy_gps_recorder(POSITION, 0)),
    "5 m correlated": (1, make_noisy_gps_recorder(POSITION, 0.95)),
    "5 m white, with speed": (1, make_noisy_gps_recorder(GPS[:3], 0)),
    "5 m white at 10 Hz": (10, make_noisy_gps_recorder(POSITION, 0)),
}


@pytest.mark.parametrize("name", RECORDERS)
def test_every_recorder_gives_the_same_risk_and_signs(truth, name):
    rate_hz, recorder = RECORDERS[name]
    samples = run_cleaning(record_trips(recorder, rate_hz)).samples
    assert compute_risk(samples) == pytest.approx(compute_risk(truth), rel=0.03)
    both = samples.merge(truth, on="recorded_at")
    for axis in VEHICLE:
        assert (both[f"{axis}_x"] - both[f"{axis}_y"]).pow(2).mean() < 0.012**2


@pytest.mark.parametrize("columns", [GPS + VEHICLE, GPS, POSITION], ids=len)
def test_a_steady_left_turn_is_speed_squared_over_radius(columns):
    raw = build_recording(np.full(1000, 12.0), -12 / 60 * np.arange(1000) / 10, rate_hz=10)[::10]
    samples = run_cleaning(select_channels(raw, columns)).samples[3:-3]
    np.testing.assert_allclose(samples.lateral_g, 12**2 / 60 / 9.80665, rtol=0.005)


def test_vehicle_frame_columns_are_smoothed_to_the_target_bandwidth():
    raw = select_channels(simulate_drive(), VEHICLE)
    expected = raw.assign(
        **{axis: np.convolve(raw[axis], [0.25, 0.5, 0.25], "same") for axis in VEHICLE}
    )
    result = run_cleaning(raw)
    assert compute_max_difference_g(result.samples, expected) < 0.002
    assert result.trips[["sensor", "alignment"]].to_numpy().tolist() == [
        ["accelerometer", "unchecked"]
    ]


@pytest.mark.parametrize(
    ("matrix", "note"),
    [
        ([[-1, 0], [0, 1]], "negated"),
        ([[1, 0], [0, -1]], "negated"),
        ([[0, 1], [1, 0]], "swapped"),
        ([[9.80665, 0], [0, 9.80665]], "m/s²"),
    ],
)
def test_wrong_vehicle_frame_columns_are_corrected_and_reported(matrix, note):
    raw = add_typical_noise(simulate_drive())
    faulty = raw.copy()
    faulty[VEHICLE] = raw[VEHICLE].to_numpy() @ matrix
    result = run_cleaning(faulty)
    assert compute_max_difference_g(result.samples, run_cleaning(raw).samples) < 0.005
    assert note in result.trips.note[0]


def test_speed_alone_corrects_the_longitudinal_sign():
    raw = select_channels(simulate_drive(), ["speed_mps", *VEHICLE])
    result = run_cleaning(raw.assign(longitudinal_g=-raw.longitudinal_g))
    assert compute_max_difference_g(result.samples, run_cleaning(simulate_drive()).samples) < 0.01


def test_metres_per_second_squared_are_recognised_without_a_gps():
    raw = select_channels(simulate_drive(), VEHICLE)
    faulty = raw.assign(**raw[VEHICLE] * 9.80665)
    assert compute_max_difference_g(run_cleaning(faulty).samples, run_cleaning(raw).samples) < 0.001


def test_the_trip_reports_the_planted_lag_and_scale():
    raw = delay_accelerometer(simulate_drive(rate_hz=10), -13)
    raw[VEHICLE] *= 1.12
    trip = run_cleaning(rotate_randomly(raw, 1)).trips.iloc[0]
    assert (trip.sensor, trip.alignment) == ("accelerometer+gps", "aligned")
    assert trip.accelerometer_lag_s == pytest.approx(-1.3, abs=0.11)
    assert trip.accelerometer_scale == pytest.approx(1.12, abs=0.01)
    assert trip.alignment_quality > 0.99


def filter_accelerometer(raw, autocorrelation):
    return raw.assign(
        **{
            axis: lfilter([1 - autocorrelation], [1, -autocorrelation], raw[axis])
            for axis in VEHICLE
        }
    )


def freeze_accelerometer(raw, first_row):
    return raw.assign(**raw[VEHICLE].where(pd.Series(raw.index <= first_row), axis=0).ffill())


FAILURES = [
    ("stuck", lambda raw: freeze_accelerometer(raw, 0)),
    ("stuck", lambda raw: rotate_randomly(freeze_accelerometer(raw, 600), 1)),
    ("stuck", lambda raw: raw.assign(lateral_g=0.0)),
    ("filtered", lambda raw: filter_accelerometer(raw, 0.6)),
    ("filtered", lambda raw: rotate_randomly(filter_accelerometer(raw, 0.85), 1)),
    (
        "moved",
        lambda raw: pd.concat([rotate_randomly(raw[:600], 1), rotate_randomly(raw[600:], 2)]),
    ),
    (
        "moved",
        lambda raw: pd.concat([rotate_randomly(raw[:900], 3), rotate_randomly(raw[900:], 4)]),
    ),
    ("noisy", lambda raw: add_noise(raw, VEHICLE, 0.3)),
    ("noisy", lambda raw: add_noise(raw.assign(lateral_g=0.0, longitudinal_g=0.0), VEHICLE, 0.05)),
]


@pytest.mark.parametrize(("status", "fault"), FAILURES)
def test_a_failed_accelerometer_falls_back_to_gps(status, fault):
    raw = add_typical_noise(simulate_drive())
    result = run_cleaning(fault(raw))
    assert result.trips[["sensor", "alignment"]].to_numpy().tolist() == [["gps", status]]
    assert "not used" in result.trips.note[0]
    pd.testing.assert_frame_equal(result.samples, run_cleaning(select_channels(raw, GPS)).samples)


def test_a_lightly_filtered_accelerometer_is_matched_to_the_gps(truth):
    samples = run_cleaning(
        record_trips(lambda raw, seed: filter_accelerometer(add_typical_noise(raw, seed), 0.25), 1)
    ).samples
    assert compute_risk(samples) == pytest.approx(compute_risk(truth), rel=0.03)


def test_alignment_is_undetermined_on_a_straight_road():
    raw = build_recording(15 + 5 * np.sin(np.arange(600) / 5))
    assert run_cleaning(rotate_randomly(raw, 0)).trips.alignment.tolist() == ["undetermined"]


@pytest.mark.parametrize("fault", ["no fix", "frozen fix", "canyon"])
def test_the_accelerometer_covers_gps_outages(fault):
    raw = select_channels(
        rotate_randomly(add_noise(simulate_drive(), VEHICLE, 0.005), 2),
        [*POSITION, "accel_x_g", "accel_y_g", "accel_z_g"],
    )
    faulty = raw.copy()
    faulty.loc[400:600, POSITION] = {
        "no fix": np.nan,
        "frozen fix": raw.loc[400, POSITION].to_numpy(float),
        "canyon": add_position_noise(raw, 8).loc[400:600, POSITION].to_numpy(),
    }[fault]
    result, truth = run_cleaning(faulty).samples, run_cleaning(raw).samples
    assert truth.recorded_at.isin(result.recorded_at).mean() > 0.995
    assert compute_max_difference_g(result, truth) < 0.04
