import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import spearmanr

from gg_pipeline.schemas.validation import SCORE_REPEATABILITY
from gg_pipeline.validation import measure_repeatability
from gg_pipeline_tests.validation.fleets import simulate_trips


def measure_row(trips):
    table = measure_repeatability(trips)
    pa.Table.from_pandas(table, SCORE_REPEATABILITY.arrow_schema)
    return table.iloc[0]


def compute_risk_index(trips):
    totals = trips.groupby("driver_id")[["risky_sum_g", "seconds"]].sum()
    return totals["risky_sum_g"] / totals["seconds"]


@pytest.mark.parametrize("mileage_spread", [0, 0.7])
def test_reliability_predicts_the_correlation_with_as_much_new_driving(mileage_spread):
    trips = simulate_trips(np.random.default_rng(0), 5000, 16, 0.3, mileage_spread)
    is_early = trips["local_day"] < trips["local_day"].median()
    expected = spearmanr(compute_risk_index(trips[is_early]), compute_risk_index(trips[~is_early]))
    row = measure_row(trips[is_early])
    assert row["reliability"] == pytest.approx(expected.statistic, abs=0.04)
    assert row["reliability_low"] < row["reliability"] < row["reliability_high"]


def test_driving_the_needed_distance_gives_a_reliability_of_0_8():
    row = measure_row(simulate_trips(np.random.default_rng(0), 1000, 6, 0.3, 0))
    day_count = round(6 * row["distance_needed_km"] / row["distance_km"])
    longer = measure_row(simulate_trips(np.random.default_rng(1), 1000, day_count, 0.3, 0))
    assert row["reliability"] < 0.7
    assert longer["reliability"] == pytest.approx(0.8, abs=0.04)


def test_a_shared_daily_effect_is_not_counted_as_reliability():
    rng = np.random.default_rng(0)
    days = simulate_trips(rng, 500, 10, risk_spread=0)
    two_equal_trips_a_day = days.loc[days.index.repeat(2)].reset_index(drop=True)
    assert measure_row(two_equal_trips_a_day)["reliability_high"] < 0.35


def test_opposite_halves_have_no_reliability_and_no_needed_distance():
    trips = simulate_trips(np.random.default_rng(0), 8, 2)
    risk_index = np.where(trips.index % 2, trips["true_risk"], 1 / trips["true_risk"])
    row = measure_row(trips.assign(risky_sum_g=risk_index * trips["seconds"]))
    assert (row["half_correlation"], row["reliability"]) == pytest.approx((-1, 0))
    assert np.isnan(row["distance_needed_km"])
    assert "does not repeat" in row["summary"]


def test_identical_orders_of_few_drivers_leave_a_wide_interval():
    trips = simulate_trips(np.random.default_rng(0), 5, 2)
    row = measure_row(trips.assign(risky_sum_g=trips["true_risk"] * trips["seconds"]))
    assert row["reliability_low"] < 0.5 < 0.9 < row["reliability"] < 1
    assert row["distance_needed_km"] > 0


@pytest.mark.parametrize(
    ("driver_count", "day_count", "overrides"),
    [(4, 10, {}), (20, 1, {}), (20, 10, {"risky_sum_g": 0}), (20, 10, {"distance_km": np.nan})],
)
def test_too_little_data_gives_a_sentence_and_no_figure(driver_count, day_count, overrides):
    trips = simulate_trips(np.random.default_rng(0), driver_count, day_count)
    row = measure_row(trips.assign(**overrides))
    assert np.isnan(row["reliability"])
    assert "cannot be measured" in row["summary"]
    assert measure_repeatability(trips[:0]).empty
