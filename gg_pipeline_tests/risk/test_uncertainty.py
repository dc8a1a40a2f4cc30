from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from gg_pipeline.settings import RiskSettings
from gg_pipeline.simulation import FIRST_DAY, Driver
from gg_pipeline_tests.risk.fleets import (
    SETTINGS,
    assess,
    simulate_cleaned_fleet,
    simulate_point_fleet,
    simulate_samples,
)

ANY_DISTANCE = RiskSettings(minimum_km=0, max_components=10)


def measure_coverage(histories, reference, trips, draws):
    """Score runs of trips from each long history as drivers of their own."""
    long_run = assess(histories, ANY_DISTANCE, reference).scores.set_index("driver_id")["score"]
    short, truth = {}, {}
    for name, samples in histories.items():
        run = pd.factorize(samples["trip_id"])[0] // trips
        for draw in range(draws):
            short[f"{name}/{draw}"], truth[f"{name}/{draw}"] = samples[run == draw], long_run[name]
    scores = assess(short, ANY_DISTANCE, reference).scores
    truth = scores["driver_id"].map(truth)
    assert (truth < 100).sum() >= 200
    return truth.between(scores["score_low"], scores["score_high"])[truth < 100].mean()


@pytest.fixture(scope="module")
def histories(city):
    boldnesses = np.linspace(1.15, 1.9, 20)
    drivers = [Driver(f"{b:.2f}", b, motorway_share=0.12) for b in boldnesses]
    return simulate_cleaned_fleet(drivers, city, trips=288)


@pytest.mark.slow
@pytest.mark.parametrize("trips", [1, 3, 10, 24])
def test_nine_intervals_in_ten_hold_the_long_run_score(histories, result, trips):
    assert 0.85 <= measure_coverage(histories, result.reference, trips, draws=12) <= 0.95


@pytest.mark.slow
def test_coverage_where_trip_variance_dominates():
    layout = {"trip_spread": 0.1, "hold_s": 3, "trip_s": 600}
    reference = assess(simulate_point_fleet([1] * 12 + [1.5] * 6, trips=20, **layout)).reference
    histories = simulate_point_fleet(np.linspace(1.2, 1.8, 5), seed=1, trips=400, **layout)
    assert 0.85 <= measure_coverage(histories, reference, trips=2, draws=50) <= 0.95


def test_an_erratic_driver_has_a_wider_interval(result):
    fleet = {
        "erratic": simulate_samples(1.5, 0, trips=24, trip_spread=0.3),
        "steady": simulate_samples(1.5, 0, trips=24),
    }
    scores = assess(fleet, reference=result.reference).scores
    erratic, steady = np.log(scores["score_high"] / scores["score_low"])
    assert erratic > 2 * steady


@pytest.mark.slow
def test_a_rise_is_flagged_within_two_weeks_and_steady_weeks_seldom(city, result):
    rise = FIRST_DAY + timedelta(weeks=12)
    drivers = [
        Driver(f"{b:.2f}", b, motorway_share=0.12, change_on=rise, trips_per_week=4)
        for b in np.linspace(1, 1.9, 20)
    ]
    trends = assess(
        simulate_cleaned_fleet(drivers, city, trips=4 * 14), reference=result.reference
    ).score_trends
    before = trends["week"] < rise
    assert trends[before]["changed"].mean() <= 0.05
    soon = trends[~before & (trends["week"] < rise + timedelta(weeks=2))]
    assert soon.query("change == 'worse'")["driver_id"].nunique() == len(drivers)


def test_weeks_are_local_and_a_fall_is_better(result):
    samples = simulate_samples(np.repeat([2, 1.2], [21, 7]), 0, trips=28)
    trends = assess({"a": samples}, reference=result.reference).score_trends
    assert trends["week"][0] == date(2025, 3, 3)
    assert trends["change"].fillna("").tolist() == ["", "", "", "better"]
    samples["utc_offset_s"] = -10 * 3600
    trends = assess({"a": samples}, reference=result.reference).score_trends
    assert (trends["week"][0], trends["trips"][0]) == (date(2025, 2, 24), 1)


def test_the_speed_adjusted_score_compares_like_with_like(city, result):
    drivers = [
        Driver("bolder", 1.8, motorway_share=0.8),
        Driver("motorway", 1.35, motorway_share=0.8),
        Driver("town", 1.35, motorway_share=0.2),
    ]
    scores = assess(
        simulate_cleaned_fleet(drivers, city, hours=20), SETTINGS, result.reference
    ).scores
    bolder, motorway, town = scores["speed_adjusted_score"]
    assert scores["score"][1] > scores["score"][2] + 20
    assert abs(motorway - town) <= 5
    assert bolder < motorway - 15
    assert "above" in scores["speed_note"][1]
    assert "flatters" in scores["speed_note"][1]


def test_at_one_speed_the_adjustment_changes_nothing():
    result = assess(simulate_point_fleet([1, 1, 1.5, 1.5], speed_mps=50 / 3.6))
    scores = result.scores
    assert scores["speed_adjusted_score"].tolist() == pytest.approx(scores["score"].tolist())
    assert scores["speed_note"].isna().all()
    assert set(result.speed_bands["from_kmh"]) == {50}


def test_without_speed_there_is_no_adjustment():
    result = assess(simulate_point_fleet([1, 1, 1.5, 1.5], speed_mps=np.nan))
    assert result.scores["score"].notna().all()
    assert result.scores["speed_adjusted_score"].isna().all()
    assert result.speed_bands.empty


def test_a_speed_note_names_the_speed_that_separates_the_driver_from_the_baseline():
    def simulate_driving(seed, fast_trip_count):
        boldness = np.where(np.arange(20) < fast_trip_count, 1.0, 1.5)
        speed_mps = np.repeat(np.where(boldness == 1, 105, 35) / 3.6, 1200)
        return simulate_samples(boldness, seed, trips=20, speed_mps=speed_mps)

    reference = assess({str(seed): simulate_driving(seed, 16) for seed in range(4)}).reference
    (row,) = assess({"town": simulate_driving(9, 2)}, reference=reference).scores.itertuples()
    assert row.speed_note.startswith("Drives below 40 km/h 90% of the time, against 20%")
    assert row.score < 50 < 90 < row.speed_adjusted_score


def test_planted_variance_between_trips_is_recovered():
    fleet = simulate_point_fleet([1] * 10, trips=60, trip_spread=0.08, trips_per_week=28)
    result = assess(fleet)
    rates = result.trip_totals["risky_sum_g"] / result.trip_totals["seconds"]
    spread = result.reference.spread
    assert spread.trip_variance == pytest.approx(rates.var() / rates.mean() ** 2, rel=0.3)
    assert spread.day_variance < 0.2 * spread.trip_variance
