"""A driver's trips: when each starts, and its true motion."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import accumulate, islice

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gg_pipeline.exceptions import InputError
from gg_pipeline.simulation.city import City
from gg_pipeline.simulation.drivers import FIRST_DAY, Driver
from gg_pipeline.simulation.hard_events import HardEvent, draw_hard_events
from gg_pipeline.simulation.itinerary import generate_departures_s, generate_routes
from gg_pipeline.simulation.motion import Motion
from gg_pipeline.simulation.random_streams import create_generator
from gg_pipeline.simulation.routes import STEP_M, Route
from gg_pipeline.simulation.speed_profile import simulate_motion

MAX_WEEKS = 100
_TRIPS_PER_HOUR = 4
_MIN_PARKING_S = 900
_MEAN_SHARE_OF_SPEED_LIMIT = 0.69


@dataclass(frozen=True)
class Trip:
    """One trip. `start_s` counts from the local midnight that starts `FIRST_DAY`."""

    start_s: int
    boldness: float
    route: Route
    hard_events: list[HardEvent]
    motion: Motion


def validate_driving_amount(hours: float | None, trips: int | None, weeks: float | None) -> None:
    """Raise `InputError` unless the arguments give one positive amount of driving."""
    given = {"hours": hours, "trips": trips, "weeks": weeks}
    amounts = {name: amount for name, amount in given.items() if amount is not None}
    if not amounts or {"hours", "trips"} <= amounts.keys():
        raise InputError("Give the amount of driving as weeks, or as either hours or trips.")
    for name, amount in amounts.items():
        if not 0 < amount < math.inf:
            raise InputError(f"The amount of driving must be above 0, got {name}={amount}.")


def generate_trips(
    driver: Driver,
    city: City,
    hours: float | None,
    trips: int | None,
    weeks: float | None,
    seed: int,
) -> Iterator[Trip]:
    """Yield a driver's trips in time order. The arguments are those of `simulate_driver`."""
    validate_driving_amount(hours, trips, weeks)
    if weeks is None:
        expected_count = trips or (hours or 0) * _TRIPS_PER_HOUR
        trips_per_week = max(driver.trips_per_week, math.ceil(expected_count / MAX_WEEKS))
    else:
        if hours:
            trips, hours = _estimate_trip_count(driver, city, hours, seed), None
        trips = trips or math.ceil(weeks * driver.trips_per_week)
        trips_per_week = trips / weeks
    driven_s = 0
    for trip in islice(_generate_unbounded_trips(driver, city, trips_per_week, seed), trips):
        yield trip
        driven_s += trip.motion.duration_s
        if hours and driven_s >= hours * 3600:
            return


def convert_to_timestamps(time_s: ArrayLike, city: City) -> pd.DatetimeIndex:
    """Convert seconds since the local midnight that starts `FIRST_DAY` to the city's time."""
    midnight = pd.Timestamp(FIRST_DAY, tz=city.timezone).tz_convert(None).to_datetime64()
    elapsed = np.rint(np.asarray(time_s) * 1e6).astype(np.int64).view("timedelta64[us]")
    return pd.DatetimeIndex(midnight + elapsed, tz="UTC").tz_convert(city.timezone)


def _estimate_trip_count(driver: Driver, city: City, hours: float, seed: int) -> int:
    """Estimate the number of trips that last `hours`, from their routes' speed limits."""
    routes = generate_routes(driver, city, create_generator("where", driver.driver_id, seed))
    durations_h = (
        float(np.sum(STEP_M / 1000 / route.limit_kmh)) / _MEAN_SHARE_OF_SPEED_LIMIT
        for route in routes
    )
    return next(count for count, total in enumerate(accumulate(durations_h), 1) if total >= hours)


def _generate_unbounded_trips(
    driver: Driver, city: City, trips_per_week: float, seed: int
) -> Iterator[Trip]:
    departure_generator, route_generator, motion_generator, event_generator = (
        create_generator(stream, driver.driver_id, seed)
        for stream in ("when", "where", "how", "events")
    )
    departures_s = generate_departures_s(trips_per_week, departure_generator)
    earliest_start_s = 0
    for route in generate_routes(driver, city, route_generator):
        start_s = max(next(departures_s), earliest_start_s)
        day = FIRST_DAY + timedelta(seconds=start_s)
        day_generator = create_generator("day", driver.driver_id, seed, day.toordinal())
        boldness = driver.get_boldness(day) * day_generator.lognormal(0, driver.day_spread)
        boldness *= motion_generator.lognormal(0, driver.trip_spread)
        hard_events = draw_hard_events(route, driver.hard_events_per_trip, event_generator)
        motion = simulate_motion(route, driver, boldness, hard_events, motion_generator)
        earliest_start_s = start_s + motion.duration_s + _MIN_PARKING_S
        yield Trip(start_s, boldness, route, hard_events, motion)
