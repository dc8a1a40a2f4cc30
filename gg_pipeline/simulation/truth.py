"""A fleet's ground truth, and the crashes and ratings derived from it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gg_pipeline.simulation.city import City
from gg_pipeline.simulation.drivers import STYLES, Driver
from gg_pipeline.simulation.random_streams import create_generator

_DRIVER_PARAMETERS = (
    "boldness", "habit", "motorway_share", "winding_share", "straight_share", "mileage_factor",
    "change_on", "change_factor", "monthly_change",
)  # fmt: skip
_RATER_COUNT = 5
_RATER_ERROR = 0.35  # In classes: a rater picks a neighbouring class about one time in ten.
_CRASHES_AT_BOLDNESS_1, _CRASH_EXPONENT = 0.12, 6
_FLEET_HOTSPOTS = (
    ("hard_braking", "braking"), ("bend", "left_cornering"), ("bend", "right_cornering"),
)  # fmt: skip


def tabulate_drivers(drivers: Sequence[Driver]) -> pd.DataFrame:
    """Tabulate each driver's level, style and parameters."""
    return pd.DataFrame(
        {"driver_id": driver.driver_id, "risk_level": driver.risk_level}
        | {"style": STYLES[driver.risk_level]}
        | {name: getattr(driver, name) for name in _DRIVER_PARAMETERS}
        for driver in drivers
    )


def tabulate_hotspots(drivers: Sequence[Driver], city: City) -> pd.DataFrame:
    """Tabulate the planted hotspots; `driver_id` is null for those of the whole fleet."""
    planted: list[tuple[str | None, str, str]] = [(None, *hotspot) for hotspot in _FLEET_HOTSPOTS]
    planted += [(d.driver_id, f"own_{name}", name) for d in drivers for name in d.own_hotspots]
    return pd.DataFrame(
        [
            (driver_id, name, *city.landmarks[site], site, site != "bend")
            for driver_id, site, name in planted
        ],
        columns=["driver_id", "pattern", "latitude_deg", "longitude_deg", "site", "at_junction"],
    )


def simulate_crashes(drivers: Sequence[Driver], seed: int) -> pd.DataFrame:
    """Draw Poisson crash counts whose mean rises steeply with boldness."""
    expected = _CRASHES_AT_BOLDNESS_1 * np.array([d.boldness for d in drivers]) ** _CRASH_EXPONENT
    crashes = create_generator("crashes", seed).poisson(expected)
    return pd.DataFrame({"driver_id": [d.driver_id for d in drivers], "crashes": crashes})


def simulate_dated_crashes(
    trips: pd.DataFrame, seed: int, *, crashes_per_1000_km: float, boldness_exponent: float
) -> pd.DataFrame:
    """Draw crashes as a Poisson process over the distance driven.

    Args:
        trips: `Truth.trips` of any number of drivers.
        seed: Determines the draws.
        crashes_per_1000_km: The rate at a boldness of 1.
        boldness_exponent: The rate is proportional to each trip's boldness to this power. With 0,
            crashes follow distance alone.

    Returns:
        One row per crash: driver_id, and the local date.
    """
    rate_per_km = crashes_per_1000_km / 1000 * trips["boldness"] ** boldness_exponent
    counts = create_generator("dated crashes", seed).poisson(rate_per_km * trips["distance_km"])
    crashes = trips.iloc[np.repeat(np.arange(len(trips)), counts)].reset_index(drop=True)
    return pd.DataFrame({"driver_id": crashes["driver_id"], "date": crashes["started_at"].dt.date})


def simulate_ratings(drivers: Sequence[Driver], seed: int) -> pd.DataFrame:
    """Draw every driver's style from simulated raters, each with a bias and random error."""
    generator = create_generator("ratings", seed)
    planted = np.array([list(STYLES).index(d.risk_level) for d in drivers])
    perceived = planted[:, None] + generator.normal(
        np.linspace(-0.1, 0.1, _RATER_COUNT), _RATER_ERROR, (len(drivers), _RATER_COUNT)
    )
    return pd.DataFrame(
        {
            "driver_id": np.repeat([d.driver_id for d in drivers], _RATER_COUNT),
            "rater": [f"simulated-rater-{n + 1}" for n in range(_RATER_COUNT)] * len(drivers),
            "style": np.array(list(STYLES.values()))[np.digitize(perceived.ravel(), [0.5, 1.5])],
        }
    )
