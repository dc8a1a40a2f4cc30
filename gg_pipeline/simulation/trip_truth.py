"""The ground truth of trips: distance, boldness, planted hard manoeuvres and speeding."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gg_pipeline.simulation.city import City
from gg_pipeline.simulation.drivers import Driver
from gg_pipeline.simulation.trips import Trip, convert_to_timestamps, generate_trips

_DIRECTIONS = {"acceleration": 1j, "braking": -1j, "left_cornering": 1, "right_cornering": -1}
_EVENT_RADIUS_STEPS = 15
_EVENT_START_G = 0.2
_SPEEDING_MARGIN_KMH, _MIN_SPEEDING_S = 5, 10
_POSITION = ["latitude_deg", "longitude_deg"]
_EVENT_COLUMNS = ["started_at", "peak_at", "pattern", "peak_g", *_POSITION]
_SPEEDING_COLUMNS = ["started_at", "duration_s", "distance_km", "limit_kmh", "max_speed_kmh"]


@dataclass(frozen=True)
class Truth:
    """What the true motion holds. Each table also has `driver_id`; times are in the city's zone.

    Attributes:
        trips: started_at, duration_s, distance_km, boldness (with all of its variation).
        events: The manoeuvres of `Driver.hard_events_per_trip`, without the hotspots: started_at
            (when 0.2 g is passed), peak_at, pattern, peak_g, and latitude_deg and longitude_deg
            at the peak.
        speeding: Every run of at least 10 s at more than 5 km/h over the limit: started_at,
            duration_s, distance_km, limit_kmh (at its start), max_speed_kmh.
    """

    trips: pd.DataFrame
    events: pd.DataFrame
    speeding: pd.DataFrame


def simulate_truth(
    driver: Driver,
    city: City,
    *,
    hours: float | None = None,
    trips: int | None = None,
    weeks: float | None = None,
    seed: int,
) -> Truth:
    """Return the truth of the recording that `simulate_driver` gives for the same arguments."""
    return tabulate_trips(driver, city, generate_trips(driver, city, hours, trips, weeks, seed))


def tabulate_trips(driver: Driver, city: City, trips: Iterable[Trip]) -> Truth:
    """Tabulate the truth of one driver's `trips`."""
    trip_rows, event_rows, speeding_rows = [], [], []
    for trip in trips:
        duration_s, distance_km = trip.motion.duration_s, trip.route.length_km
        trip_rows.append((trip.start_s, duration_s, distance_km, trip.boldness))
        event_rows += list(_measure_hard_events(trip, city))
        speeding_rows += list(_measure_speeding(trip))
    tables = [
        pd.DataFrame(trip_rows, columns=["started_at", "duration_s", "distance_km", "boldness"]),
        pd.DataFrame(event_rows, columns=_EVENT_COLUMNS),
        pd.DataFrame(speeding_rows, columns=_SPEEDING_COLUMNS),
    ]
    for table in tables:
        for name in table.columns.intersection(["started_at", "peak_at"]):
            table[name] = convert_to_timestamps(table[name].to_numpy(float), city)
        table.insert(0, "driver_id", driver.driver_id)
    return Truth(*tables)


def concatenate_truths(truths: list[Truth]) -> Truth:
    """Concatenate the tables of several drivers."""
    tables = zip(*((truth.trips, truth.events, truth.speeding) for truth in truths), strict=True)
    return Truth(*(pd.concat(parts, ignore_index=True).infer_objects() for parts in tables))


def _measure_hard_events(trip: Trip, city: City) -> Iterator[tuple[Any, ...]]:
    for pattern, corner in sorted(trip.hard_events, key=lambda event: event.corner):
        step = int(trip.route.corner_step[corner])
        time_s = trip.motion.find_seconds_between(
            step - _EVENT_RADIUS_STEPS, step + _EVENT_RADIUS_STEPS
        )
        state = trip.motion.compute_state(time_s)
        acceleration_g = state.lateral_g + 1j * state.longitudinal_g
        component_g = (acceleration_g / _DIRECTIONS[pattern]).real
        peak = int(component_g.argmax())
        start = np.flatnonzero(component_g[:peak] < _EVENT_START_G).max(initial=-1) + 1
        position_deg = map(float, city.to_degrees(state.position_m[peak]))
        times_s = trip.start_s + time_s[[start, peak]]
        yield (*times_s, pattern, abs(acceleration_g[peak]), *position_deg)


def _measure_speeding(trip: Trip) -> Iterator[tuple[float, ...]]:
    state = trip.motion.compute_state(np.arange(trip.motion.duration_s + 1.0))
    speed_kmh = 3.6 * state.speed_mps
    is_speeding = speed_kmh > state.limit_kmh + _SPEEDING_MARGIN_KMH
    runs = np.flatnonzero(np.diff(is_speeding, prepend=False, append=False)).reshape(-1, 2)
    for start, end in runs[np.diff(runs)[:, 0] >= _MIN_SPEEDING_S]:
        run_kmh = speed_kmh[start:end]
        distance_km = run_kmh.sum() / 3600
        yield trip.start_s + start, end - start, distance_km, state.limit_kmh[start], run_kmh.max()
