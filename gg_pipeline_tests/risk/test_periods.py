"""Months, recent driving, slow drift and the main pattern, on planted G-G points."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from gg_pipeline import risk
from gg_pipeline_tests.risk.fleets import SETTINGS, assess, simulate_point_fleet, simulate_samples


@pytest.fixture(scope="module")
def reference():
    return assess(simulate_point_fleet([1] * 8 + [1.4] * 3, trips=14, trip_spread=0.03)).reference


def assess_history(boldness, reference):
    """Assess a driver who makes one trip a day, with the given boldness on each."""
    samples = simulate_samples(np.asarray(boldness), 0, trips=len(boldness), trip_spread=0.03)
    return assess({"a": samples}, reference=reference)


def test_a_month_follows_the_naive_formula(reference):
    samples = simulate_samples(1.3, 0, trips=50)
    samples["utc_offset_s"] = np.int32(-3 * 3600 - 300)  # Each trip starts at 04:55.
    result = assess({"a": samples}, reference=reference)
    april = samples[samples["recorded_at"].dt.month == 4]
    points_g = april[["lateral_g", "longitudinal_g"]].to_numpy().T
    magnitude_g, is_risky = np.hypot(*points_g), reference.safe_area.is_risky(*points_g)
    row = result.monthly_scores.set_index("month").loc[date(2025, 4, 1)]
    assert row["risk_index"] == pytest.approx(
        reference.period_scale * np.mean(magnitude_g * is_risky)
    )
    assert (row["hours"], row["night_share"]) == pytest.approx((len(april) / 3600, 0.25))

    period = date(2025, 4, 1), date(2025, 4, 30)
    (row,) = risk.score_date_range(result.trip_totals, reference, SETTINGS, *period).itertuples()
    assert (row.risky_share, row.mean_magnitude_g) == pytest.approx(
        (is_risky.mean(), magnitude_g.mean()), rel=1e-4
    )


@pytest.mark.parametrize(("before", "after", "change"), [(1.6, 1, "better"), (1, 1.6, "worse")])
def test_the_recent_score_follows_a_change(reference, before, after, change):
    days = SETTINGS.recent_days
    (row,) = assess_history([before] * days + [after] * days, reference).scores.itertuples()
    assert row.recent_change == change
    assert (row.recent_to - row.recent_from).days == days - 1
    scores = {before: row.previous_score, after: row.recent_score}
    assert scores[1] > 75 > 45 > scores[1.6]


def list_drift_weeks(boldness, reference):
    weeks = assess_history(boldness, reference).score_trends
    return np.flatnonzero(weeks["alert"] == "slow_drift")


def test_a_slow_rise_is_flagged_and_a_slow_fall_is_not(reference):
    boldness = 1.2 * 1.02 ** (np.arange(182) / 30)
    assert 7 <= list_drift_weeks(boldness, reference)[0] < 26
    assert not len(list_drift_weeks(boldness[::-1], reference))


def test_a_rise_that_ended_long_ago_is_no_longer_flagged(reference):
    flagged = list_drift_weeks(np.r_[np.linspace(1.1, 1.4, 70), [1.4] * 7 * 45], reference)
    assert len(flagged)
    assert flagged.max() < 10 + 39


def test_only_a_planted_excess_is_the_main_pattern(reference):
    even = simulate_samples(1.1, 0, trips=20)
    braking = even.assign(
        longitudinal_g=even["longitudinal_g"].pipe(lambda g: np.minimum(g, 1.6 * g))
    )
    scores = assess({"braking": braking, "even": even}, reference=reference).scores
    assert scores["main_pattern"][0] == "braking"
    assert scores["main_pattern_share"][0] > scores["baseline_pattern_share"][0]
    assert pd.isna(scores["main_pattern"][1])
