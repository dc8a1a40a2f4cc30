"""Recent scores, trends and advice."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd

from gg_pipeline import risk
from gg_pipeline.simulation import FIRST_DAY, City, Driver, cast
from gg_pipeline_tests.risk.fleets import FAST_SETTINGS, assess, simulate_cleaned_fleet

_DRIVER_COUNT = 20
_DRIFT_FROM = FIRST_DAY + timedelta(weeks=13)
_HABITS = ("braking", "acceleration", "left_cornering", "right_cornering")


def measure_periods():
    """Follow simulated drivers who are steady, who change suddenly, and who drift."""
    reference = assess(simulate_cleaned_fleet(cast(30, 0), City(), hours=4)).reference
    steady = [replace(d, monthly_change=0, change_on=None) for d in cast(_DRIVER_COUNT, 1)]

    def assess_drivers(drivers, weeks, seed=0):
        drivers = [replace(driver, trips_per_week=6) for driver in drivers]
        fleet = simulate_cleaned_fleet(drivers, City(), seed, weeks=weeks)
        return assess(fleet, reference=reference)

    change_on = FIRST_DAY + timedelta(weeks=10)
    changed = [
        Driver("1.0 to 1.6", 1.0, change_on=change_on, change_factor=1.6),
        Driver("1.6 to 1.0", 1.6, change_on=change_on, change_factor=1 / 1.6),
    ]
    rows = [
        (f"`recent_score` after boldness went from {row.driver_id}", round(row.recent_score))
        for row in assess_drivers(changed, 20).scores.itertuples()
    ]
    result = assess_drivers(steady, 39)
    drifting = [replace(d, monthly_change=0.05, drift_from=_DRIFT_FROM) for d in steady]
    weeks = assess_drivers(drifting, 39).score_trends.dropna(subset="alert")
    flagged_count = weeks[weeks["week"] >= _DRIFT_FROM]["driver_id"].nunique()
    habits = [replace(d, habit=_HABITS[index % 4]) for index, d in enumerate(steady)]
    with_habits = assess_drivers(habits, 10)
    patterns = with_habits.scores.set_index("driver_id")["main_pattern"]
    named_count = sum(patterns[driver.driver_id] == driver.habit for driver in habits)
    rows += [
        (
            "Monthly 90% intervals that cover the risk of 78 other weeks",
            _measure_coverage(result, assess_drivers(steady, 78, seed=1)),
        ),
        ("A rise of 5% a month is flagged within six months", f"{flagged_count} of {len(steady)}"),
        ("Steady driver-months with a new trend alert", _measure_false_alerts(result)),
        ("A planted habit is named", f"{named_count} of {len(habits)}"),
        (
            "A pattern named in one half of the trips, in the other",
            _split_trips(result, with_habits),
        ),
    ]
    return [(figure, value, "simulated") for figure, value in rows]


def _measure_coverage(result, long_run):
    overall = risk.score_date_range(
        long_run.trip_totals, result.reference, FAST_SETTINGS, None, None
    )
    months = result.monthly_scores
    truth = months["driver_id"].map(overall.set_index("driver_id")["relative_risk"])
    is_covered = truth.between(months["relative_risk_low"], months["relative_risk_high"])
    return f"{is_covered.mean():.0%} of {len(months)}"


def _measure_false_alerts(result):
    weeks = result.score_trends
    is_new = weeks["alert"].notna() & weeks.groupby("driver_id")["alert"].shift().isna()
    return f"{is_new.sum()} of {len(result.monthly_scores)}"


def _split_trips(*results):
    pairs = []
    for result in results:
        trips = result.trip_totals
        halves = (trips[np.arange(len(trips)) % 2 == half] for half in (0, 1))
        scores = (
            risk.score_date_range(h, result.reference, FAST_SETTINGS, None, None) for h in halves
        )
        first, second = (each.set_index("driver_id")["main_pattern"] for each in scores)
        pairs += [first[first.notna()] == second.reindex(first.dropna().index)]
        pairs += [second[second.notna()] == first.reindex(second.dropna().index)]
    is_repeated = pd.concat(pairs)
    return f"{is_repeated.sum()} of {len(is_repeated)}"
