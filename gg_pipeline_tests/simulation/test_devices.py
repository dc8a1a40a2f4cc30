"""A device changes the recorded values and never the motion."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gg_pipeline.exceptions import InputError
from gg_pipeline.geodesy import compute_displacement_m
from gg_pipeline.simulation import City, Device, Driver, simulate_driver

CITY = City()
XYZ = ["accel_x_g", "accel_y_g", "accel_z_g"]


def record_trips(**faults):
    device = replace(Device.perfect(), **faults)
    return simulate_driver(Driver("a", 1.3), CITY, trips=4, seed=2, device=device)


@pytest.fixture(scope="module")
def truth():
    return record_trips()


def test_the_default_device_has_the_standard_columns():
    recording = simulate_driver(Driver("a"), CITY, trips=1, seed=0)
    assert list(recording) == [
        "timestamp", "latitude", "longitude", "speed_kmh", "heading_deg", "lateral_g",
        "longitudinal_g",
    ]  # fmt: skip
    assert str(recording.timestamp.dtype) == f"datetime64[us, {CITY.timezone}]"


def test_a_faster_device_records_the_same_motion(truth):
    fast = record_trips(rate_hz=10)
    on_the_second = fast[fast.timestamp.dt.microsecond == 0].reset_index(drop=True)
    pd.testing.assert_frame_equal(on_the_second, truth)


def test_mounting_rotates_the_axes_and_mirroring_negates_them(truth):
    level = np.column_stack([truth.longitudinal_g, truth.lateral_g, np.ones(len(truth))])
    np.testing.assert_allclose(truth[XYZ], level)
    np.testing.assert_allclose(
        record_trips(mounting_deg=(0, 0, 90)).accel_x_g, level[:, 1], atol=1e-9
    )
    tilted = record_trips(mounting_deg=(40, -70, 200))[XYZ]
    np.testing.assert_allclose(np.linalg.norm(tilted, axis=1), np.linalg.norm(level, axis=1))
    np.testing.assert_allclose(
        record_trips(mounting_deg=(40, -70, 200), mirrored=True)[XYZ], -tilted
    )


def test_lag_delays_the_accelerometer_alone(truth):
    delayed = record_trips(lag_s=2)
    np.testing.assert_allclose(delayed.lateral_g[2:], truth.lateral_g[:-2], atol=1e-6)
    np.testing.assert_array_equal(delayed.speed_kmh, truth.speed_kmh)


def test_errors_have_the_configured_size(truth):
    noisy = record_trips(
        gps_noise_m=5, accelerometer_noise_g=0.05, offsets_g=(0.03, 0), whole_kmh=True
    )
    error_m = compute_displacement_m(
        truth.latitude, truth.longitude, noisy.latitude, noisy.longitude
    )
    assert np.std(error_m, axis=1) == pytest.approx([5, 5], rel=0.05)
    error_g = noisy.lateral_g - truth.lateral_g
    assert (error_g.mean(), error_g.std()) == pytest.approx((0.03, 0.05), abs=0.003)
    np.testing.assert_array_equal(noisy.speed_kmh, truth.speed_kmh.round())


def test_outages_and_a_slow_gps_do_not_affect_the_accelerometer():
    with_outages = record_trips(outage_share=0.3)
    assert 0.2 < with_outages.latitude.isna().mean() < 0.4
    assert with_outages.speed_kmh.isna().equals(with_outages.latitude.isna())
    assert with_outages.lateral_g.notna().all()
    phone = record_trips(rate_hz=50, gps_rate_hz=1)
    assert (phone.latitude.notna() == (phone.timestamp.dt.microsecond == 0)).all()


def test_only_the_chosen_channels_are_recorded():
    assert list(record_trips(channels=("speed",))) == ["timestamp", "speed_kmh"]


@pytest.mark.parametrize("fault", [{"channels": ("gyro",)}, {"rate_hz": 0}, {"gps_rate_hz": 5}])
def test_invalid_device_parameters_raise(fault):
    with pytest.raises(InputError):
        Device(**fault)


def test_correlated_noise_has_the_configured_size_and_time_constant(truth):
    noisy = record_trips(gps_noise_m=2, gps_correlation_s=5)
    east_m, _ = compute_displacement_m(
        truth.latitude, truth.longitude, noisy.latitude, noisy.longitude
    )
    assert np.std(east_m) == pytest.approx(2, rel=0.1)
    assert pd.Series(east_m).autocorr(5) == pytest.approx(np.exp(-1), abs=0.08)


def test_the_heading_is_rounded_to_its_step(truth):
    heading_deg = record_trips(heading_step_deg=6).heading_deg
    assert (heading_deg % 6 == 0).all()
    assert ((heading_deg - truth.heading_deg + 180) % 360 - 180).abs().max() <= 3


def test_logging_on_change_shortens_the_interval_during_manoeuvres():
    rows = record_trips(log_on_change_s=10)
    interval_s = rows.timestamp.diff().dt.total_seconds().loc[lambda seconds: seconds < 900]
    assert interval_s.max() == 10
    assert interval_s[rows.lateral_g.abs() > 0.15].mean() < 0.6 * interval_s.mean()
