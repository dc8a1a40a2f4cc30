"""Each kind of faulty row, planted in a simulated drive."""

import numpy as np
import pandas as pd
import pytest

from gg_pipeline_tests.preprocessing.drives import (
    GPS,
    POSITION,
    VEHICLE,
    build_recording,
    compute_max_difference_g,
    count_outcomes,
    run_cleaning,
    select_channels,
    simulate_drive,
    to_timestamps,
)

CRUISE_MPS = 50 / 3.6
SOURCES = pytest.mark.parametrize("columns", [GPS, GPS[:3], POSITION], ids=len)


def simulate_cruise(seconds=200):
    return build_recording(np.full(seconds, CRUISE_MPS), 0.7)


def compute_peak_g(raw):
    return run_cleaning(raw).samples[VEHICLE].abs().max().max()


def test_a_stretch_sent_twice_is_counted_once():
    raw = simulate_drive()
    result = run_cleaning(pd.concat([raw, raw[100:400]]))
    pd.testing.assert_frame_equal(result.samples, run_cleaning(raw).samples)
    assert count_outcomes(result)["duplicate"] == 300


def test_rows_of_two_sensors_at_one_time_are_not_duplicates():
    raw = simulate_drive()
    result = run_cleaning(pd.concat([select_channels(raw, GPS), select_channels(raw, VEHICLE)]))
    pd.testing.assert_frame_equal(result.samples, run_cleaning(raw).samples)
    assert "duplicate" not in count_outcomes(result)


def test_a_row_without_a_time_is_unreadable():
    raw = simulate_cruise()
    raw.loc[[5, 50], "recorded_at"] = pd.NaT
    accounting = run_cleaning(raw).accounting
    unreadable = accounting[accounting.stretch_started_at.isna()]
    assert unreadable[["outcome", "row_count"]].to_numpy().tolist() == [["unreadable", 2]]


@SOURCES
@pytest.mark.parametrize("length", [1, 2, 3])
@pytest.mark.parametrize("destination", ["start", "null island", "next street"])
def test_fixes_that_jump_away_and_back_are_dropped(columns, length, destination):
    raw = select_channels(simulate_drive(), columns)
    faulty = raw.copy()
    rows = (np.arange(60, len(raw) - 60, 23)[:, None] + np.arange(length)).ravel()
    faulty.loc[rows, POSITION] = {
        "start": raw.loc[0, POSITION].to_numpy(float),
        "null island": 0.0,
        "next street": raw.loc[rows, POSITION].to_numpy() + 0.002,
    }[destination]
    result, truth = run_cleaning(faulty), run_cleaning(raw)
    assert len(result.samples) > 0.97 * len(truth.samples)
    assert compute_max_difference_g(result.samples, truth.samples) < 0.04 * length
    assert result.trips.distance_km.sum() == pytest.approx(truth.trips.distance_km.sum(), rel=0.005)
    assert "jumped" in result.trips.note[0]


@pytest.mark.parametrize("first_fix", [(0.0, 0.0), (47.0, 10.0)])
def test_a_wrong_first_fix_is_dropped(first_fix):
    raw = select_channels(simulate_cruise(), POSITION)
    raw.loc[0, POSITION] = first_fix
    samples = run_cleaning(raw).samples
    assert len(samples) > 190
    assert samples.latitude_deg.min() > 47.99


@pytest.mark.parametrize("origin", [(51.5, 0.0), (0.0, 30.0), (-16.8, 179.99), (78.2, 15.6)])
@pytest.mark.parametrize("rate_hz", [1, 10])
def test_results_do_not_depend_on_latitude_or_longitude(origin, rate_hz):
    heading = {0.0: 0.0, 30.0: np.pi / 2}.get(origin[1], 1.0)
    raw = select_channels(
        build_recording(np.full(200 * rate_hz, 20.0), heading, rate_hz, origin), POSITION
    )
    result = run_cleaning(raw)
    assert len(result.samples) > 190
    assert result.samples[VEHICLE].abs().max().max() < 0.005
    assert result.samples.longitude_deg.abs().max() <= 180
    assert result.trips.distance_km[0] == pytest.approx(4, rel=0.03)


@pytest.mark.parametrize("rate_hz", [1, 10])
def test_a_heading_across_north_is_no_turn(rate_hz):
    raw = select_channels(build_recording(np.full(100 * rate_hz, 20.0), 0, rate_hz), GPS)
    raw["heading_deg"] = np.resize([359.9, 0.1, 0.1], len(raw))
    assert compute_peak_g(raw) < 0.005


@pytest.mark.parametrize("sentinel", [254 / 3.6, 255 / 3.6, -1, np.inf])
def test_a_sentinel_speed_is_missing_and_its_row_stays(sentinel):
    raw = select_channels(simulate_drive(), GPS)
    faulty = raw.copy()
    faulty.loc[3::17, "speed_mps"] = sentinel
    faulty.loc[5::19, "heading_deg"] = -1
    result, truth = run_cleaning(faulty).samples, run_cleaning(raw).samples
    assert len(result) == pytest.approx(len(truth), abs=3)
    assert compute_max_difference_g(result, truth) < 0.04
    assert result.speed_mps.max() < 26


@pytest.mark.parametrize("kmh", [[37], [63], [0], [37, 37], [0, 0, 0], [130]])
def test_a_speed_spike_is_no_braking(kmh):
    raw = select_channels(simulate_cruise(), GPS)
    raw.loc[100 : 99 + len(kmh), "speed_mps"] = np.array(kmh) / 3.6
    samples = run_cleaning(raw).samples
    assert samples.longitudinal_g.abs().max() < 0.01
    np.testing.assert_allclose(samples.speed_mps, CRUISE_MPS, atol=0.01)


def test_a_heading_spike_is_no_swerve():
    raw = select_channels(simulate_cruise(), GPS)
    raw.loc[100, "heading_deg"] += 25
    assert compute_peak_g(raw) < 0.01


@SOURCES
@pytest.mark.parametrize("following_kmh", [[0] * 20, [15, 25, 35, 45] + [50] * 20])
def test_a_hard_stop_is_kept(columns, following_kmh):
    kmh = np.array([50] * 60 + [35, 20, 5] + following_kmh)
    samples = run_cleaning(select_channels(build_recording(kmh / 3.6), columns)).samples
    assert -0.43 < samples.longitudinal_g.min() < -0.33


@SOURCES
@pytest.mark.parametrize("gap_s", [4, 60])
def test_no_derivative_crosses_a_gap(columns, gap_s):
    raw = build_recording(np.repeat([80 / 3.6, 50 / 3.6, 20 / 3.6], [100, gap_s, 100]))
    result = run_cleaning(select_channels(raw.drop(range(100, 100 + gap_s)), columns))
    assert len(result.trips) == 1
    assert result.samples[VEHICLE].abs().max().max() < 0.005
    assert not result.samples.recorded_at.isin(to_timestamps(range(100, 100 + gap_s))).any()


@pytest.mark.parametrize("columns", [GPS[:3], POSITION], ids=len)
@pytest.mark.parametrize("late_s", [1, 4])
def test_a_repeated_fix_and_the_double_step_after_it_are_no_manoeuvre(columns, late_s):
    raw = select_channels(simulate_cruise(), columns)
    raw.loc[100 : 99 + late_s, POSITION] = raw.loc[99 : 98 + late_s, POSITION].to_numpy()
    assert compute_peak_g(raw) < 0.01


def test_a_fix_frozen_in_a_tunnel_is_no_stop():
    raw = select_channels(simulate_cruise(), GPS)
    raw.loc[100:130, GPS] = raw.loc[100, GPS].to_numpy(float)
    result = run_cleaning(raw)
    assert compute_peak_g(raw) < 0.01
    assert result.trips.distance_km[0] == pytest.approx(0.2 * CRUISE_MPS, rel=0.02)


@pytest.mark.parametrize("column", ["speed_mps", "heading_deg"])
def test_a_column_stuck_at_zero_falls_back_to_positions(column):
    raw = select_channels(simulate_drive(), GPS)
    assert (
        compute_max_difference_g(
            run_cleaning(raw.assign(**{column: 0.0})).samples, run_cleaning(raw).samples
        )
        < 0.02
    )


def test_a_speed_that_reads_low_is_calibrated_by_the_positions():
    raw = select_channels(simulate_drive(), GPS)
    low = raw.assign(speed_mps=raw.speed_mps * 0.93)
    assert compute_max_difference_g(run_cleaning(low).samples, run_cleaning(raw).samples) < 0.005


@pytest.mark.parametrize("columns", [VEHICLE, GPS + VEHICLE], ids=len)
@pytest.mark.parametrize("spike_g", [1.6, 5, -40])
def test_impossible_values_are_dropped_before_smoothing(columns, spike_g):
    raw = select_channels(simulate_drive(), columns)
    truth = run_cleaning(raw).samples
    rows = raw.index[raw.recorded_at.isin(truth.recorded_at[50:-50:100])]
    raw.loc[rows, "lateral_g"] = spike_g
    result = run_cleaning(raw)
    assert count_outcomes(result)["impossible"] == len(rows)
    assert (
        compute_max_difference_g(result.samples, truth) < 0.06
    )  # the neighbours are smoothed one way


def test_max_acceleration_g_sets_the_limit():
    seconds = np.arange(300)
    lap = build_recording(np.full(300, 40.0), np.cumsum(0.35 * np.sin(seconds / 10)))
    assert run_cleaning(lap).samples.lateral_g.max() <= 1.2
    assert run_cleaning(lap, max_acceleration_g=2).samples.lateral_g.max() == pytest.approx(
        1.42, abs=0.02
    )
