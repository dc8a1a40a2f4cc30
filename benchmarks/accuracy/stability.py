"""Stability of a refitted reference."""

from dataclasses import replace

import numpy as np

from gg_pipeline.settings import RiskSettings
from gg_pipeline.simulation import City, Driver, cast
from gg_pipeline_tests.risk.fleets import assess, simulate_cleaned_fleet

_HOURS = 3


def _simulate_fleet(driver_count, seed, population):
    city, fleet = City(seed), {}
    for driver in cast(driver_count, seed, population):
        fleet |= simulate_cleaned_fleet([driver], city, seed, hours=_HOURS * driver.mileage_factor)
    return fleet


def _measure_largest_move(before, fleet, settings):
    after = assess(fleet, settings).scores.set_index("driver_id")["score"]
    return round((after - before.scores.set_index("driver_id")["score"]).abs().max(), 1)


def measure_stability(seed=0):
    """Refit a fleet of 120 after drivers leave or join, and count fleets with separate groups."""
    fleet, settings = _simulate_fleet(120, seed, "continuum"), RiskSettings()
    before = assess(fleet, settings)
    ranked = before.scores.sort_values("risk_index")["driver_id"].tolist()
    departures = {
        "the three safest leave": ranked[:3],
        "the three riskiest leave": ranked[-3:],
        "the three with most driving leave": sorted(fleet, key=lambda name: len(fleet[name]))[-3:],
        "three at random leave": np.random.default_rng(seed).choice(ranked, 3, replace=False),
    }
    fleets = {
        change: {name: samples for name, samples in fleet.items() if name not in list(names)}
        for change, names in departures.items()
    }
    for boldness in (0.8, 1.6):
        newcomer = replace(Driver("new", boldness), trips_per_week=40)
        samples = simulate_cleaned_fleet([newcomer], City(seed), seed, hours=100 * _HOURS)
        fleets[f"a driver of boldness {boldness} joins with 100 times the driving"] = (
            fleet | samples
        )
    rows = [
        (f"Largest move of a score when {change}", _measure_largest_move(before, after, settings))
        for change, after in fleets.items()
    ]
    for population in ("continuum", "three_groups"):
        rules = [
            assess(_simulate_fleet(30, index, population), RiskSettings(max_components=10))
            for index in range(seed + 1, seed + 7)
        ]
        count = sum(result.reference.grouping_rule == "ward" for result in rules)
        rows.append((f"Fleets of 30 given Ward's groups, `{population}`", f"{count} of 6"))
    return [(figure, value, "simulated") for figure, value in rows]
