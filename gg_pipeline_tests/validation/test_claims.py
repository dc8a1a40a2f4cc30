import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import binom, poisson

from gg_pipeline.schemas.validation import CLAIMS_LIFT, CLAIMS_VALIDATION
from gg_pipeline.validation import build_driver_months, compute_gini, validate_claims
from gg_pipeline_tests.validation.fleets import (
    build_months,
    draw_crashes,
    run_claims,
    simulate_trips,
)


@pytest.fixture(scope="module")
def trips():
    return simulate_trips(np.random.default_rng(0))


def build_trips(*rows):
    """Build driver a's trips of 100 km and 1,000 s from (UTC end, UTC offset, risky_sum_g)."""
    table = pd.DataFrame(rows, columns=["ended_at", "utc_offset_s", "risky_sum_g"])
    return table.assign(
        driver_id="a",
        trip_id=table["ended_at"],
        ended_at=pd.to_datetime(table["ended_at"], utc=True, format="ISO8601"),
        distance_km=100.0,
        seconds=1000,
    )


def build_crashes(*dates):
    return pd.DataFrame({"driver_id": "a", "crashes": 1, "date": pd.to_datetime(list(dates))})


def test_each_month_has_its_own_exposure_and_the_risk_of_all_earlier_months():
    trips = build_trips(
        ("2024-01-10", 0, 10), ("2024-02-10", 0, 30), ("2024-04-02", 0, 90), ("2024-04-09", 0, 0)
    )
    crashes = build_crashes("2024-01-20", "2024-03-05", "2024-04-01", "2024-04-30")
    unscored_last_trip = build_driver_months(trips, trips[:3], crashes, 0.01, 20)
    assert unscored_last_trip["month"].dt.month.tolist() == [2, 4]
    assert unscored_last_trip["relative_risk"].tolist() == pytest.approx([1, 2])
    assert unscored_last_trip["distance_km"].tolist() == [100, 200]
    assert unscored_last_trip["crash_count"].tolist() == [0, 2]
    assert len(build_driver_months(trips, trips, crashes, 0.01, minimum_km=150)) == 1


def test_months_are_local_and_undated_trips_are_excluded():
    trips = build_trips(
        ("1975-01-01", 0, 500), ("2024-01-10", 0, 10), ("2024-01-31T22:10", 7200, 500)
    )
    months = build_months(trips, build_crashes("2024-02-01"))
    assert months[["relative_risk", "crash_count"]].to_numpy().tolist() == [[1, 1]]


def test_driving_after_a_crash_never_enters_its_predictor(trips):
    crashes = draw_crashes(np.random.default_rng(1), trips, 200)
    first_crash = trips["driver_id"].map(crashes.groupby("driver_id")["date"].min())
    is_after = trips["ended_at"].dt.tz_convert(None) >= first_crash
    altered = trips.assign(risky_sum_g=trips["risky_sum_g"] + 1000 * is_after)
    before, after = build_months(trips, crashes), build_months(altered, crashes)
    first_month = before["driver_id"].map(crashes.groupby("driver_id")["date"].min())
    is_up_to_crash = ~(before["month"] > first_month)
    assert before["crash_count"][is_up_to_crash].sum() > 30
    assert (before["relative_risk"] == after["relative_risk"]).tolist() == is_up_to_crash.tolist()


def test_a_planted_link_is_found_and_raises_the_gini_index_and_the_lift(trips):
    row, tables = run_claims(trips, draw_crashes(np.random.default_rng(0), trips, 400, 2))
    assert row["verdict"] == "predictive"
    assert f"{row['rate_ratio']:.2f} times" in row["summary"]
    assert row["rate_ratio"] == pytest.approx(2, rel=0.15)
    assert row["gini"] > tables["claims_validation"]["gini"][0] + 0.05
    lift = tables["claims_lift"]
    assert lift["band"].tolist() == [1, 2, 3, 4, 5]
    assert lift["relative_risk"].is_monotonic_increasing
    assert lift["lift_high"].iloc[0] < 1 < lift["lift_low"].iloc[-1]
    assert lift["expected_crashes"].tolist() == pytest.approx([row["crash_count"] / 5] * 5, rel=0.1)
    assert lift["crash_count"].sum() == row["crash_count"]
    upper_mean = lift["lift_high"] * lift["expected_crashes"]
    assert poisson.cdf(lift["crash_count"], upper_mean) == pytest.approx(0.025)
    for table in (CLAIMS_VALIDATION, CLAIMS_LIFT):
        assert list(tables[table.name]) == table.names
        pa.Table.from_pandas(tables[table.name], table.arrow_schema)


def test_the_gini_index_is_measured_on_later_months_than_the_fit(trips):
    rng = np.random.default_rng(0)
    is_early = trips["ended_at"] < "2024-10-01"
    early, late = (
        draw_crashes(rng, trips[is_early], 330, 3),
        draw_crashes(rng, trips[~is_early], 300, 1 / 3),
    )
    row, tables = run_claims(trips, pd.concat([early, late]))
    months = build_months(trips, late).query("month >= '2024-10-01'")
    distance_gini = compute_gini(months["crash_count"], months["distance_km"])
    assert tables["claims_validation"]["gini"][0] == pytest.approx(distance_gini)
    assert row["gini"] < distance_gini - 0.2


@pytest.mark.parametrize(
    ("crash_count", "rate_ratio", "verdict", "text"),
    [
        (500, 1, "inconclusive", "not shown to predict"),
        (500, 0.5, "inverse", "less often"),
        (30, 1, "too_few_crashes", "are needed"),
        (5, 3, "too_few_crashes", "are needed"),
    ],
)
def test_the_summary_states_the_verdict(trips, crash_count, rate_ratio, verdict, text):
    crashes = draw_crashes(np.random.default_rng(0), trips, crash_count, rate_ratio)
    row, _ = run_claims(trips, crashes)
    assert row["verdict"] == verdict
    assert text in row["summary"]
    assert np.isnan(row["rate_ratio"]) == (row["crash_count"] < 10)
    assert (f"about {row['crashes_needed']} " in row["summary"]) == (verdict == "too_few_crashes")


@pytest.mark.parametrize(
    "alter",
    [
        pytest.param(lambda trips: trips[:0], id="no trips"),
        pytest.param(lambda trips: trips[trips["local_day"] < 19_810], id="one month"),
        pytest.param(lambda trips: trips[trips["driver_id"] < "10"], id="two drivers"),
        pytest.param(lambda trips: trips.assign(risky_sum_g=0), id="equal risk"),
        pytest.param(lambda trips: trips.assign(distance_km=np.nan), id="no distance"),
    ],
)
def test_degenerate_fleets_give_a_sentence_and_no_ratio(trips, alter):
    row, tables = run_claims(alter(trips), draw_crashes(np.random.default_rng(0), trips, 900))
    assert row["verdict"] == "too_few_crashes"
    assert "differ in risk" in row["summary"]
    assert row[["rate_ratio", "gini"]].isna().all()
    for table in (CLAIMS_VALIDATION, CLAIMS_LIFT):
        pa.Table.from_pandas(tables[table.name], table.arrow_schema)


def test_excluded_crashes_are_counted_in_the_note():
    trips = build_trips(("2024-01-10", 0, 10), ("2024-02-10", 0, 30))
    row, _ = run_claims(trips, build_crashes("2024-01-20", "2024-02-20", "2019-05-05", None))
    assert row["crash_count"] == 1
    assert "Left out 2 crash(es) whose driver" in row["note"]
    assert "Left out 1 crash(es) with no date" in row["note"]


def test_undated_crashes_give_empty_tables(trips):
    crashes = build_crashes(None).assign(driver_id="0")
    tables = validate_claims(build_months(trips, crashes), crashes)
    assert [len(table) for table in tables.values()] == [0, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("driver_count", "crash_count", "rate_ratio", "frailty"),
    [(20, 30, 1, 0), (60, 300, 1, 0.5), (60, 100, 1.5, 0)],
)
def test_the_interval_covers_the_planted_ratio(driver_count, crash_count, rate_ratio, frailty):
    rows = []
    for rng in map(np.random.default_rng, range(100)):
        trips = simulate_trips(rng, driver_count)
        crashes = draw_crashes(rng, trips, crash_count, rate_ratio, frailty)
        rows.append(run_claims(trips, crashes)[0])
    is_covered = [row["rate_ratio_low"] <= rate_ratio <= row["rate_ratio_high"] for row in rows]
    assert sum(is_covered) >= binom.ppf(0.01, 100, 0.95)
