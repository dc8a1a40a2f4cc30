"""Recordings of one simulated driver, or of a fleet with its truth."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gg_pipeline.simulation import truth
from gg_pipeline.simulation.city import City
from gg_pipeline.simulation.devices import Device
from gg_pipeline.simulation.drivers import Driver
from gg_pipeline.simulation.population import DEFAULT_POPULATION, Population, cast
from gg_pipeline.simulation.random_streams import create_generator
from gg_pipeline.simulation.trip_truth import Truth, concatenate_truths, tabulate_trips
from gg_pipeline.simulation.trips import (
    MAX_WEEKS,
    Trip,
    convert_to_timestamps,
    generate_trips,
    validate_driving_amount,
)

DEFAULT_DEVICE = Device()
_WEEKS_PER_HOUR = 3
# Far above real rates, so that a small fleet has crashes to analyse.
_CRASHES_PER_DRIVER, _CRASH_EXPONENT = 0.5, 3


@dataclass(frozen=True)
class Fleet:
    """A simulated fleet.

    Attributes:
        recordings: `driver_id` and the recording columns.
        drivers: The truth: driver_id, risk_level, style, and the main parameters of `Driver`.
        hotspots: The truth: driver_id (null for the whole fleet), pattern, latitude_deg,
            longitude_deg, site (a key of `city.landmarks`), at_junction.
        city: The streets driven.
        crashes: driver_id, crashes: counts that follow boldness alone.
        ratings: driver_id, rater, style.
        truth: The trips, planted hard manoeuvres and speeding.
        dated_crashes: driver_id, date: an independent draw that follows distance and boldness.
    """

    recordings: pd.DataFrame
    drivers: pd.DataFrame
    hotspots: pd.DataFrame
    city: City
    crashes: pd.DataFrame
    ratings: pd.DataFrame
    truth: Truth
    dated_crashes: pd.DataFrame


class FleetPlan:
    """The validated arguments of `simulate_fleet`, with the city and drivers that they give."""

    def __init__(
        self, drivers: int, hours: float, seed: int, population: Population, weeks: float | None
    ) -> None:
        validate_driving_amount(hours, None, weeks)
        if weeks is None and population == "continuum":
            weeks = min(math.ceil(_WEEKS_PER_HOUR * hours), MAX_WEEKS)
        self.hours, self.seed, self.weeks = hours, seed, weeks
        self.city, self.members = City(seed), cast(drivers, seed, population)

    def generate_recordings(self, device: Device) -> Iterator[tuple[str, pd.DataFrame, Truth]]:
        """Yield each driver's id, recording and truth."""
        for driver in self.members:
            hours = self.hours * driver.mileage_factor
            trips = list(generate_trips(driver, self.city, hours, None, self.weeks, self.seed))
            recording = _record_trips(driver, self.city, trips, self.seed, device)
            yield driver.driver_id, recording, tabulate_trips(driver, self.city, trips)

    def draw_dated_crashes(self, trips: pd.DataFrame) -> pd.DataFrame:
        """Draw crashes that follow distance and boldness, from the fleet's `Truth.trips`."""
        rate = 1000 * _CRASHES_PER_DRIVER * len(self.members) / trips["distance_km"].sum()
        return truth.simulate_dated_crashes(
            trips, self.seed, crashes_per_1000_km=rate, boldness_exponent=_CRASH_EXPONENT
        )


def simulate_driver(
    driver: Driver,
    city: City,
    *,
    hours: float | None = None,
    trips: int | None = None,
    weeks: float | None = None,
    seed: int,
    device: Device = DEFAULT_DEVICE,
) -> pd.DataFrame:
    """Simulate one driver's recording: `timestamp` in the city's zone, and the device's channels.

    Args:
        driver: Who drives.
        city: The streets.
        hours: The driving time, rounded up to whole trips. A trip in town lasts about 15 minutes.
        trips: The number of trips, in place of `hours`.
        weeks: The period over which the trips are spread; `hours` is then approximate. Given
            alone, it holds `driver.trips_per_week` trips a week.
        seed: Determines the trips and the device's errors.
        device: What is recorded. It has no effect on the motion.
    """
    driven_trips = generate_trips(driver, city, hours, trips, weeks, seed)
    return _record_trips(driver, city, driven_trips, seed, device)


def simulate_fleet(
    drivers: int,
    hours: float,
    seed: int,
    device: Device = DEFAULT_DEVICE,
    *,
    population: Population = DEFAULT_POPULATION,
    weeks: float | None = None,
) -> Fleet:
    """Simulate the drivers of `cast(drivers, seed, population)` in `City(seed)`.

    Each drives `hours` times their `mileage_factor`, spread over `weeks`. By default a continuum
    drives for three weeks per hour, up to 100 weeks, and three groups make four trips a week.
    """
    plan = FleetPlan(drivers, hours, seed, population, weeks)
    recordings, truths = [], []
    for driver_id, recording, driver_truth in plan.generate_recordings(device):
        recording.insert(0, "driver_id", driver_id)
        recordings.append(recording)
        truths.append(driver_truth)
    fleet_truth = concatenate_truths(truths)
    return Fleet(
        recordings=pd.concat(recordings, ignore_index=True),
        drivers=truth.tabulate_drivers(plan.members),
        hotspots=truth.tabulate_hotspots(plan.members, plan.city),
        city=plan.city,
        crashes=truth.simulate_crashes(plan.members, seed),
        ratings=truth.simulate_ratings(plan.members, seed),
        truth=fleet_truth,
        dated_crashes=plan.draw_dated_crashes(fleet_truth.trips),
    )


def _record_trips(
    driver: Driver, city: City, trips: Iterable[Trip], seed: int, device: Device
) -> pd.DataFrame:
    generator = create_generator("device", driver.driver_id, seed)
    trip_columns = []
    for trip in trips:
        trip_columns.append(device.record_trip(trip.motion, city, generator))
        trip_columns[-1]["time_s"] += trip.start_s
    columns = {
        name: np.concatenate([trip.pop(name) for trip in trip_columns])
        for name in list(trip_columns[0])
    }
    timestamp = convert_to_timestamps(columns.pop("time_s"), city)
    return pd.DataFrame({"timestamp": timestamp, **columns}, copy=False)
