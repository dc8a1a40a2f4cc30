import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gg_pipeline.classification import (
    compute_instant_acceleration,
    compute_mean_acceleration,
    compute_traffic_violation,
    compute_trip_violations,
    count_sudden_events,
)
from gg_pipeline.schemas.classification import STYLE_FEATURES
from gg_pipeline_tests.classification.builders import build_samples, compute_features


def compute_violations(samples, limit_kmh, sign_rows=()):
    limits = np.broadcast_to(np.float32(limit_kmh), len(samples))
    is_sign_pass = np.isin(np.arange(len(samples)), sign_rows)
    return compute_trip_violations(samples, limits, is_sign_pass)["traffic_violations"].tolist()


def test_instant_acceleration_is_the_slope_and_never_crosses_a_missing_speed():
    actual = compute_instant_acceleration([0, 2, 4, 6, np.nan, 30, 29, 28])
    expected = [np.nan, 2, 2, np.nan, np.nan, np.nan, -1, np.nan]
    assert actual == pytest.approx(expected, nan_ok=True)


def test_mean_acceleration_is_the_papers_on_whole_kmh_and_equal_on_exact_speed():
    time_s = np.arange(20_000)
    speed_kmh = 50 + 20 * np.sin(time_s / 19) ** 5 + 2 * np.sin(time_s / 31)
    rounded_mps2, exact_mps2 = np.diff(speed_kmh.round()) / 3.6, np.diff(speed_kmh) / 3.6
    expected = rounded_mps2[rounded_mps2 > 0].mean()
    assert compute_mean_acceleration(rounded_mps2) == pytest.approx([expected])
    assert compute_mean_acceleration(exact_mps2) == pytest.approx([expected], rel=0.01)
    assert exact_mps2[exact_mps2 > 0].mean() < 0.7 * expected


def test_an_acceleration_of_exactly_the_threshold_is_sudden():
    acceleration_mps2 = np.diff(np.float32(np.arange(1, 130, 7.2) / 3.6))
    assert count_sudden_events(acceleration_mps2, 2.0, [0, 10]).tolist() == [10, 7]
    assert count_sudden_events(acceleration_mps2, 2.01).tolist() == [0]


@given(st.integers(0, 1000))
def test_features_follow_their_definitions_trip_by_trip(seed):
    rng = np.random.default_rng(seed)
    acceleration_mps2 = rng.choice([-2.2, -1.7, -1.2, -0.4, 0, 0.5, 1.1, 1.6, 2.4], 900)
    speed_mps = np.where(rng.random(900) < 0.01, np.nan, rng.uniform(2, 30, 900))
    samples = build_samples(
        speed_mps,
        second=np.cumsum(rng.choice([1, 7], 900, p=[0.97, 0.03])),
        trip=np.repeat(["c", "a", "b"], 300),
        acceleration_mps2=acceleration_mps2,
    )
    samples["trip_id"] = samples["trip_id"].cat.add_categories("unused")
    features = compute_features(samples, {None: "low", "a": "medium", "b": "high"})

    for trip, threshold, scale in (("c", 2, 1), ("a", 1.5, 3), ("b", 1, 8)):
        rows, actual = samples[samples["trip_id"] == trip], features.set_index("trip_id").loc[trip]
        rows = rows[rows["recorded_at"].diff() == pd.Timedelta(seconds=1)].dropna()
        values, distance_km = acceleration_mps2[rows.index], rows["speed_mps"].sum() / 1000
        expected = {
            "distance_km": distance_km,
            "mean_acceleration_mps2": values[values > 0].mean(),
            "mean_deceleration_mps2": -values[values < 0].mean(),
            "sudden_accelerations": (values >= threshold).sum(),
            "sudden_brakings": (values <= -threshold).sum(),
            "sudden_acceleration_rate": (values >= threshold).sum() * 18 / distance_km / scale,
            "sudden_braking_rate": (values <= -threshold).sum() * 18 / distance_km / scale,
        }
        assert actual[list(expected)].to_dict() == pytest.approx(expected, rel=1e-4)


def test_a_speed_only_trip_has_no_braking_across_a_gap():
    speed_mps = [22] * 50 + [5] * 50
    assert compute_features(build_samples(speed_mps))["sudden_brakings"].item() > 0
    with_gap = build_samples(speed_mps, second=np.r_[0:50, 110:160])
    assert compute_features(with_gap)["sudden_brakings"].item() == 0


@pytest.mark.parametrize("key", ["trip", "driver"])
@pytest.mark.parametrize("smoothing_s2", [0, 3])
def test_a_trip_is_the_same_alone_as_among_others(key, smoothing_s2):
    speed_mps = np.random.default_rng(0).uniform(10, 14, 600)
    samples = build_samples(speed_mps, **{key: np.repeat(["a", "b"], 300)})
    alone, among_others = (
        compute_features(rows, None, smoothing_s2) for rows in (samples[300:], samples)
    )
    assert alone["approximate"].tolist() == [smoothing_s2 > 0]
    pd.testing.assert_frame_equal(alone, among_others[1:].reset_index(drop=True), check_exact=True)
    assert compute_violations(samples, 40)[1:] == compute_violations(samples[300:], 40)


@pytest.mark.parametrize(
    "samples",
    [
        build_samples([]),
        build_samples([np.nan] * 99),
        build_samples([9] * 99, second=np.arange(99) * 30),
        build_samples([0] * 99),
    ],
    ids=["empty", "no speed", "sparse", "parked"],
)
def test_trips_without_usable_speed_have_no_row(samples):
    features = compute_features(samples)
    assert features.empty
    assert list(features) == STYLE_FEATURES.names


@pytest.mark.parametrize(
    ("pause_s", "speed_at_pause", "level"),
    [(1, 0, "low"), (150, 0, "medium"), (400, 0, "high"), (400, 10, "low")],
)
def test_standstills_count_towards_congestion_and_lost_signal_does_not(
    pause_s, speed_at_pause, level
):
    speed = [10] * 80 + [speed_at_pause] * 2 + [10] * 80
    samples = build_samples(speed, second=np.r_[0:81, np.arange(81) + 80 + pause_s])
    row = compute_features(samples).iloc[0]
    assert (row["traffic_level"], row["traffic_source"]) == (level, "estimated")


def test_violations_are_missing_without_limits_and_zero_within_them():
    samples = build_samples([20] * 200)
    assert compute_violations(samples, np.nan) == compute_violations(samples, 0) == []
    assert compute_violations(samples, 72) == [0]


@pytest.mark.parametrize("interval_s", [1, 10, 30])
def test_violations_are_the_mean_over_moving_checkpoints_at_any_interval(interval_s):
    second = np.arange(3, 900, interval_s)
    samples = build_samples(np.array([20, 10, 0])[second // 300], second=second)
    expected = compute_traffic_violation([72], [60]) / 2
    assert compute_violations(samples, 60) == pytest.approx(expected)


def test_a_sign_is_a_checkpoint():
    samples = build_samples([10] * 5 + [40] + [10] * 14)
    assert compute_violations(samples, 50) == [0]
    assert compute_violations(samples, 50, sign_rows=[5]) == pytest.approx([1 / 3])
