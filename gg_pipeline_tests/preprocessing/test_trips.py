"""Trips, standstills, and recordings that cannot be scored."""

import numpy as np
import pandas as pd
import pytest

from gg_pipeline.geodesy import to_cartesian
from gg_pipeline_tests.preprocessing.drives import (
    GPS,
    POSITION,
    VEHICLE,
    add_noise,
    add_position_noise,
    build_recording,
    compute_risk,
    count_outcomes,
    run_cleaning,
    select_channels,
    simulate_drive,
    to_timestamps,
)

RECORDERS = pytest.mark.parametrize("columns", [GPS + VEHICLE, GPS, POSITION, VEHICLE], ids=len)


def simulate_two_legs(stop_s):
    leg = np.concatenate([np.linspace(0, 15, 11), np.full(60, 15.0), np.linspace(15, 0, 11)])
    return build_recording(np.concatenate([leg, np.zeros(stop_s), leg]))


def simulate_parking(raw, seconds, seed=0, autocorrelation=0.95):
    """Return `seconds` stationary rows after the end of `raw`, with noise on each sensor."""
    stationary = raw.iloc[[-1] * seconds].reset_index(drop=True)
    stationary["recorded_at"] += pd.to_timedelta(np.arange(1, seconds + 1), "s")
    stationary = add_noise(
        add_position_noise(stationary, 3, autocorrelation, seed), VEHICLE, 0.01, seed
    )
    random = np.random.default_rng(seed)
    return stationary.assign(
        speed_mps=random.rayleigh(0.25, seconds), heading_deg=random.uniform(0, 360, seconds)
    )


def test_a_red_light_is_within_one_trip_and_its_middle_is_left_out():
    result = run_cleaning(simulate_two_legs(90))
    assert result.trips.trip_id.tolist() == ["20250603T060000Z"]
    assert 2 <= (result.samples.speed_mps < 0.1).sum() <= 8
    assert count_outcomes(result)["standstill"] == pytest.approx(90, abs=3)
    assert result.trips.distance_km[0] == pytest.approx(2.13, abs=0.01)


@RECORDERS
def test_a_long_standstill_ends_a_trip(columns):
    raw = select_channels(simulate_two_legs(400), columns)
    assert len(run_cleaning(raw).trips) == 2
    assert len(run_cleaning(raw, trip_gap_s=600).trips) == 1


def test_a_long_gap_ends_a_trip_and_a_stretch():
    result = run_cleaning(simulate_two_legs(400).drop(range(90, 470)))
    assert result.samples.trip_id.unique().tolist() == result.trips.trip_id.tolist()
    assert (
        result.accounting.stretch_started_at.unique().tolist() == to_timestamps([0, 470]).tolist()
    )


@RECORDERS
@pytest.mark.parametrize("autocorrelation", [0, 0.95])
def test_a_parked_logger_makes_no_trip(columns, autocorrelation):
    result = run_cleaning(
        select_channels(
            simulate_parking(simulate_drive(), 7200, autocorrelation=autocorrelation), columns
        )
    )
    assert result.samples.empty
    assert result.trips.empty
    assert count_outcomes(result)["standstill"] >= 7198


@RECORDERS
@pytest.mark.parametrize("seed", range(3))
def test_parked_time_does_not_dilute_the_risk(columns, seed):
    raw = add_noise(simulate_drive(seed, minutes=40), VEHICLE, 0.01)
    doubled = pd.concat([raw, simulate_parking(raw, len(raw), seed)])
    with_parking, without = (
        compute_risk(run_cleaning(select_channels(r, columns)).samples) for r in (doubled, raw)
    )
    assert with_parking == pytest.approx(without, rel=0.015)


def test_creeping_in_a_jam_is_driving():
    creep = np.tile(np.pad(1.4 * np.hanning(20), 10), 4)
    raw = build_recording(np.concatenate([np.linspace(15, 0, 30), np.zeros(10), creep]))
    assert raw.recorded_at[raw.speed_mps > 0.5].isin(run_cleaning(raw).samples.recorded_at).all()


def test_speed_alone_is_kept_but_not_scored():
    raw = select_channels(simulate_drive(), ["speed_mps"])
    result = run_cleaning(raw)
    assert result.trips.sensor.tolist() == ["speed_only"]
    assert result.samples[VEHICLE].isna().all().all()
    both = result.samples.merge(raw, on="recorded_at")
    assert len(both) > 0.8 * len(raw)
    np.testing.assert_allclose(both.speed_mps_x, both.speed_mps_y, atol=1e-5)


@pytest.mark.parametrize("columns", [GPS, POSITION], ids=len)
@pytest.mark.parametrize("interval_s", [3, 10])
def test_fixes_up_to_10_s_apart_get_accelerations(columns, interval_s):
    trips = run_cleaning(select_channels(simulate_drive(), columns)[::interval_s]).trips
    assert trips[["sensor", "sample_interval_s"]].values.tolist() == [["gps", interval_s]]
    assert trips.scored_km[0] == pytest.approx(simulate_drive().speed_mps.sum() / 1000, rel=0.1)


@pytest.mark.parametrize("columns", [GPS, POSITION], ids=len)
def test_slower_fixes_are_kept_as_they_are_but_not_scored(columns):
    raw = select_channels(simulate_drive(), columns)[::30]
    result = run_cleaning(raw)
    assert result.trips.sensor.tolist() == ["sparse_gps"]
    assert "10 s apart" in result.trips.note[0]
    assert result.samples[VEHICLE].isna().all().all()
    assert result.samples.recorded_at.isin(raw.recorded_at).all()
    assert len(result.samples) > 0.8 * len(raw)
    assert result.trips.distance_km[0] == pytest.approx(
        simulate_drive().speed_mps.sum() / 1000, rel=0.1
    )


def test_fixes_two_seconds_apart_are_scored():
    raw = select_channels(simulate_drive(), GPS)
    assert compute_risk(run_cleaning(raw[::2]).samples) == pytest.approx(
        compute_risk(run_cleaning(raw).samples), rel=0.1
    )


def test_distance_is_unknown_without_speed_and_positions():
    assert run_cleaning(select_channels(simulate_drive(), VEHICLE)).trips.distance_km.isna().all()


@pytest.mark.parametrize(
    ("origin", "days", "hours"),
    [((48.1, 11.6), 0, 2), ((48.1, 11.6), 200, 1), ((-0.2, -78.5), 0, -5), ((27.7, 85.3), 0, 5.75)],
)
def test_utc_offset_follows_position_and_date(origin, days, hours):
    raw = build_recording(np.full(60, 15.0), origin=origin).assign(utc_offset_s=0)
    raw["recorded_at"] += pd.Timedelta(days=days)
    assert set(run_cleaning(raw).samples.utc_offset_s) == {hours * 3600}


def test_without_positions_local_time_is_the_files_or_utc():
    raw = select_channels(simulate_drive(), VEHICLE)
    assert set(run_cleaning(raw.assign(utc_offset_s=-18_000)).samples.utc_offset_s) == {-18_000}
    assert set(run_cleaning(raw).samples.utc_offset_s) == {0}


def test_passing_home_in_the_middle_of_a_trip_is_private_too():
    seconds = np.arange(500)
    samples = run_cleaning(build_recording(np.full(500, 12.0), 2 * np.pi * seconds / 200)).samples
    points = to_cartesian(samples.latitude_deg, samples.longitude_deg)
    nearest_m = np.minimum(*(np.linalg.norm(points - points[end], axis=1) for end in (0, -1)))
    assert samples.near_trip_end[nearest_m < 200].all()
    assert not samples.near_trip_end[nearest_m > 215].any()
    assert samples.near_trip_end[195:205].all()


@pytest.mark.parametrize("columns", [GPS, VEHICLE], ids=len)
def test_continuous_logging_does_not_split_trips(columns):
    trip = add_noise(simulate_drive(), VEHICLE, 0.01)
    day = select_channels(pd.concat([trip, simulate_parking(trip, 86_400 - len(trip))]), columns)
    raw = pd.concat(
        day.assign(recorded_at=day.recorded_at + pd.Timedelta(days=d)) for d in range(5)
    )
    result = run_cleaning(raw)
    assert len(result.trips) == 5
    assert len(result.samples) == pytest.approx(5 * len(run_cleaning(day).samples), rel=0.02)
    assert result.accounting.row_count.sum() == len(raw)
    assert result.accounting.outcome.is_unique
    assert set(result.accounting.stretch_started_at) == {raw.recorded_at.min()}
