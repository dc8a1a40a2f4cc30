"""The recordings contain what the ground truth lists."""

from collections import Counter
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from gg_pipeline.exceptions import InputError
from gg_pipeline.geodesy import compute_displacement_m
from gg_pipeline.preprocessing import clean_rows
from gg_pipeline.settings import CleaningSettings
from gg_pipeline.simulation import (
    BOLDNESS,
    FIRST_DAY,
    City,
    Device,
    Driver,
    cast,
    simulate_driver,
    simulate_fleet,
)
from gg_pipeline.simulation.truth import simulate_crashes, simulate_ratings
from gg_pipeline_tests import naive_pipeline

CITY = City()
DIRECTIONS = {
    "acceleration": 1j, "braking": -1j, "left_cornering": 1, "right_cornering": -1,
}  # fmt: skip


def simulate_true_motion(hours=3, seed=0, **traits):
    driver = Driver("a", **traits)
    return simulate_driver(driver, CITY, hours=hours, seed=seed, device=Device.perfect())


def get_acceleration_g(rows):
    return rows.lateral_g + 1j * rows.longitudinal_g


def project_acceleration_g(rows, pattern):
    return (get_acceleration_g(rows) / DIRECTIONS[pattern]).to_numpy().real


def select_nearby_rows(rows, latitude_deg, longitude_deg):
    distance_m = np.hypot(
        *compute_displacement_m(latitude_deg, longitude_deg, rows.latitude, rows.longitude)
    )
    return rows[distance_m < 35]


def compute_features_and_levels(fleet):
    raw = fleet.recordings.rename(
        columns={"latitude": "latitude_deg", "longitude": "longitude_deg"}
    )
    raw["recorded_at"] = raw.pop("timestamp").dt.tz_convert("UTC")
    raw["speed_mps"] = raw.pop("speed_kmh") / 3.6
    moving = pd.concat(
        clean_rows(rows.reset_index(drop=True), CleaningSettings()).samples.assign(
            driver_id=driver_id
        )
        for driver_id, rows in raw.groupby(raw.pop("driver_id"))
    ).dropna(subset=naive_pipeline.AXES)
    risky = naive_pipeline.outside_safe_area(moving[naive_pipeline.AXES].to_numpy())
    features = (
        moving.assign(risky_share=risky, instability_g=get_acceleration_g(moving).abs())
        .groupby("driver_id")[["risky_share", "instability_g"]]
        .mean()
    )
    return features, naive_pipeline.risk_levels(features)[0]


@pytest.fixture(scope="module")
def fleet():
    return simulate_fleet(18, 3, seed=0, population="three_groups")


@pytest.mark.parametrize(("size", "expected"), [(71, [53, 13, 5]), (12, [8, 2, 2]), (1, [1, 0, 0])])
def test_levels_come_in_the_papers_proportions(size, expected):
    counts = Counter(driver.risk_level for driver in cast(size, 4, "three_groups"))
    assert [counts[level] for level in ("low", "medium", "high")] == expected


def test_ids_are_padded_so_that_they_sort():
    assert cast(5, 0)[0].driver_id == "driver-01"
    assert cast(1000, 0)[0].driver_id == "driver-0001"


@pytest.mark.slow
def test_groups_are_close_to_table_ii_after_cleaning():
    fleet = simulate_fleet(71, 3, seed=0, population="three_groups")
    features, levels = compute_features_and_levels(fleet)
    assert list(levels) == list(fleet.drivers.risk_level)
    means = features.groupby(levels).mean().loc[["low", "medium", "high"]]
    assert list(means.risky_share) == pytest.approx([0.0312, 0.0667, 0.1715], rel=0.25)
    assert list(means.instability_g) == pytest.approx([0.068, 0.092, 0.131], rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_ward_finds_the_planted_levels_in_a_small_fleet(seed):
    fleet = simulate_fleet(18, 3, seed, population="three_groups")
    assert list(compute_features_and_levels(fleet)[1]) == list(fleet.drivers.risk_level)


def test_the_diagram_is_densest_in_a_rhombus(fleet):
    points = fleet.recordings.query("speed_kmh > 1")[naive_pipeline.AXES].to_numpy()
    safe = points[~naive_pipeline.outside_safe_area(points)]
    cells = np.unique(np.floor(safe / naive_pipeline.CELL_G), axis=0)
    # A rhombus fills half of the box around it, and an ellipse 0.79.
    assert len(cells) / np.prod(np.ptp(cells, axis=0) + 1) == pytest.approx(0.5, abs=0.1)


def test_hotspots_are_hard_only_for_their_drivers(fleet):
    low_risk = fleet.drivers.query("risk_level == 'low'").driver_id
    assert len(fleet.hotspots) == 6
    for hotspot in fleet.hotspots.itertuples():
        nearby = select_nearby_rows(fleet.recordings, hotspot.latitude_deg, hotspot.longitude_deg)
        hard_s = (
            pd.Series(project_acceleration_g(nearby, hotspot.pattern) > 0.25)
            .groupby(nearby.driver_id.to_numpy())
            .sum()
        )
        if pd.isna(hotspot.driver_id):
            assert (hard_s[low_risk] >= 3).all(), hotspot
        else:
            assert hard_s[hotspot.driver_id] >= 6, hotspot
            assert hard_s[low_risk].drop(hotspot.driver_id, errors="ignore").mean() < 0.5, hotspot


def test_every_trip_passes_the_busy_junction_with_no_hard_manoeuvre():
    rows = simulate_true_motion()
    nearby = select_nearby_rows(rows, *CITY.landmarks["busy"])
    trips, passes = ((r.timestamp.diff().dt.total_seconds() != 1).sum() for r in (rows, nearby))
    assert passes == trips
    assert get_acceleration_g(nearby).abs().max() < 0.25


@pytest.mark.parametrize("habit", DIRECTIONS)
def test_a_habit_raises_its_own_direction_alone(habit):
    without_habit, with_habit = (
        simulate_true_motion(boldness=1.35),
        simulate_true_motion(boldness=1.35, habit=habit),
    )
    for pattern in DIRECTIONS:
        before, after = (
            (project_acceleration_g(rows, pattern) > 0.2).mean()
            for rows in (without_habit, with_habit)
        )
        assert after > 1.3 * before if pattern == habit else after < 1.1 * before


@pytest.mark.parametrize("share", [0, 0.2, 0.8])
def test_motorway_share_is_a_share_of_the_distance(share):
    rows = simulate_true_motion(hours=8, motorway_share=share)
    driven = np.average(rows.speed_limit_kmh == 100, weights=rows.speed_kmh)
    assert driven == pytest.approx(share, abs=0.03)


def test_boldness_changes_on_the_date():
    day = FIRST_DAY + timedelta(weeks=2)
    steady, changed = simulate_true_motion(hours=9), simulate_true_motion(hours=9, change_on=day)
    before = changed.timestamp.dt.date < day
    pd.testing.assert_frame_equal(changed[before], steady[: before.sum()])
    magnitude_g = get_acceleration_g(changed).abs()
    assert magnitude_g[~before].mean() / magnitude_g[before].mean() == pytest.approx(1.3, abs=0.08)


def test_speeding_grows_with_boldness():
    low, medium, high = (
        simulate_true_motion(boldness=b).eval("speed_kmh > speed_limit_kmh + 5").mean()
        for b in BOLDNESS.values()
    )
    assert 2 * low < medium < high / 1.5


def test_trips_start_in_daytime_and_within_100_weeks():
    device = Device(rate_hz=0.01, channels=())
    times = simulate_driver(Driver("a"), CITY, trips=1500, seed=0, device=device).timestamp
    assert times.is_monotonic_increasing
    assert times.is_unique
    assert times.dt.hour.between(6, 21).mean() > 0.95
    assert times.max().date() < FIRST_DAY + timedelta(weeks=101)


def test_crashes_and_ratings_follow_the_level_imperfectly():
    drivers = cast(500, 0, "three_groups")
    level = pd.Series({driver.driver_id: driver.risk_level for driver in drivers})
    crashed = (
        (simulate_crashes(drivers, 0).set_index("driver_id").crashes > 0).groupby(level).mean()
    )
    assert 0 < crashed["low"] < crashed["medium"] < crashed["high"]
    ratings = simulate_ratings(drivers, 0)
    planted = ratings.driver_id.map(level).map(
        {"low": "calm", "medium": "normal", "high": "aggressive"}
    )
    assert (ratings["style"] == planted).groupby(ratings.rater).mean().between(0.8, 0.97).all()


def test_the_seed_determines_the_recording():
    pd.testing.assert_frame_equal(simulate_true_motion(1, seed=5), simulate_true_motion(1, seed=5))
    assert not simulate_true_motion(1, seed=5).equals(simulate_true_motion(1, seed=6))


@pytest.mark.parametrize(
    "amount", [{}, {"hours": 1, "trips": 1}, {"hours": 0}, {"hours": np.nan}, {"trips": -1}]
)
def test_an_invalid_amount_of_driving_raises(amount):
    with pytest.raises(InputError, match="amount of driving"):
        simulate_driver(Driver("a"), CITY, seed=0, **amount)


@pytest.mark.parametrize("trait", [{"habit": "drifting"}, {"motorway_share": 1}, {"boldness": 0}])
def test_invalid_driver_parameters_raise(trait):
    with pytest.raises(InputError):
        Driver("a", **trait)
