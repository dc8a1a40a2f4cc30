"""The drivers of a simulated fleet: a continuum of boldness, or three separated groups."""

from dataclasses import replace
from datetime import timedelta
from typing import Literal, get_args

import numpy as np

from gg_pipeline.exceptions import InputError
from gg_pipeline.simulation.drivers import BOLDNESS, FIRST_DAY, MANOEUVRES, Driver, Manoeuvre
from gg_pipeline.simulation.random_streams import create_generator

Population = Literal["continuum", "three_groups"]
DEFAULT_POPULATION: Population = "continuum"

_TABLE_II_SHARES = {"medium": 13 / 71, "high": 5 / 71}
# Turns take too few seconds to dominate the risk of a high-risk driver.
_HABITS_BY_LEVEL: dict[str, tuple[Manoeuvre | None, ...]] = {
    "low": (None,),
    "medium": MANOEUVRES,
    "high": ("acceleration", "braking"),
}
_MEDIAN_BOLDNESS, _BOLDNESS_LOG_SPREAD = 1.05, 0.25
_MILEAGE_LOG_SPREAD = 0.8
_HABIT_PROBABILITY, _STEP_PROBABILITY, _DRIFT_PROBABILITY = 0.4, 0.12, 0.12
_STEP_DAY = FIRST_DAY + timedelta(weeks=10)


def cast(drivers: int, seed: int, population: Population = DEFAULT_POPULATION) -> list[Driver]:
    """Draw the drivers of a fleet. Up to three of them have a hotspot of their own.

    Args:
        drivers: The number of drivers.
        seed: Determines every draw.
        population: `continuum` has log-normal boldness and mileage, day-to-day variation, personal
            routes and habits, and some drivers who improve or worsen. `three_groups` has three
            separated risk levels in the proportions of Zhu et al.'s Table II, and equal mileage.
    """
    if drivers < 1:
        raise InputError(f"drivers must be at least 1, got {drivers}.")
    if population not in get_args(Population):
        raise InputError(f"population must be one of {get_args(Population)}, got {population!r}.")
    id_width = max(2, len(str(drivers)))
    driver_ids = [f"driver-{number:0{id_width}}" for number in range(1, drivers + 1)]
    draw_members = _draw_continuum if population == "continuum" else _draw_three_groups
    return _assign_hotspots(draw_members(driver_ids, create_generator("cast", drivers, seed)))


def _draw_continuum(driver_ids: list[str], generator: np.random.Generator) -> list[Driver]:
    """Draw independent drivers, with mileage factors normalized to a mean of 1."""
    mileage = generator.lognormal(0, _MILEAGE_LOG_SPREAD, len(driver_ids))
    members = []
    for driver_id, mileage_factor in zip(driver_ids, mileage / mileage.mean(), strict=True):
        has_habit, has_step, has_drift = generator.random(3) < (
            _HABIT_PROBABILITY,
            _STEP_PROBABILITY,
            _DRIFT_PROBABILITY,
        )
        direction = int(generator.choice([-1, 1]))
        winding_share, straight_share, _ = np.floor(100 * generator.dirichlet([0.7, 0.7, 2])) / 100
        members.append(
            Driver(
                driver_id=driver_id,
                boldness=round(_MEDIAN_BOLDNESS * generator.lognormal(0, _BOLDNESS_LOG_SPREAD), 3),
                habit=MANOEUVRES[generator.integers(len(MANOEUVRES))] if has_habit else None,
                motorway_share=round(generator.uniform(0, 0.3), 2),
                change_on=_STEP_DAY if has_step else None,
                change_factor=1.35**direction,
                trips_per_week=4,
                day_spread=0.06,
                monthly_change=0.05 * direction if has_drift and not has_step else 0,
                winding_share=float(winding_share),
                straight_share=float(straight_share),
                speed_variation=0.6,
                mileage_factor=float(mileage_factor),
                hard_events_per_trip=0.1,
            )
        )
    return members


def _draw_three_groups(driver_ids: list[str], generator: np.random.Generator) -> list[Driver]:
    """Draw at least two drivers a level in a fleet of 12 or more, and one in a fleet of 4."""
    driver_count = len(driver_ids)
    min_level_size = 2 if driver_count >= 12 else 1 if driver_count >= 4 else 0
    levels = [
        level
        for level, share in _TABLE_II_SHARES.items()
        for _ in range(max(min_level_size, round(share * driver_count)))
    ]
    levels += ["low"] * (driver_count - len(levels))
    generator.shuffle(levels)
    return [
        Driver(
            driver_id=driver_id,
            boldness=round(BOLDNESS[level] * generator.uniform(0.985, 1.015), 3),
            habit=_HABITS_BY_LEVEL[level][generator.integers(len(_HABITS_BY_LEVEL[level]))],
            motorway_share=round(generator.uniform(0.08, 0.16), 2),
            trips_per_week=4,
        )
        for driver_id, level in zip(driver_ids, levels, strict=True)
    ]


def _assign_hotspots(members: list[Driver]) -> list[Driver]:
    """Give a cornering hotspot to two low-risk drivers, and a braking one to a medium-risk one."""
    unassigned: dict[str, list[Manoeuvre]] = {
        "low": ["right_cornering", "left_cornering"],
        "medium": ["braking"],
    }
    return [
        replace(driver, own_hotspots=(unassigned[driver.risk_level].pop(),))
        if unassigned.get(driver.risk_level)
        else driver
        for driver in members
    ]
