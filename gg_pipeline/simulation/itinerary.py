"""A driver's routes and departure times."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import count, pairwise

import numpy as np

from gg_pipeline.simulation.city import (
    BLOCK_M,
    COLUMN_COUNT,
    CONNECTOR_ROW,
    EXITS_KM,
    MOTORWAY_ENTRY,
    ROW_COUNT,
    RURAL_ENTRIES,
    City,
    Node,
)
from gg_pipeline.simulation.drivers import Driver
from gg_pipeline.simulation.random_streams import create_generator
from gg_pipeline.simulation.routes import Route, trace_route

WEEK_S = 7 * 86_400
_SLOT_S = 1800
_HABITUAL_ROUTE_COUNT = 4


def generate_departures_s(trips_per_week: float, generator: np.random.Generator) -> Iterator[int]:
    """Yield departure times, in seconds from the local midnight that starts `FIRST_DAY`."""
    hour = np.arange(0, 24, _SLOT_S / 3600)
    daytime = np.exp(-(((hour - 14) / 6.5) ** 4)) + 0.005
    rush_hours = 4 * np.exp(-((hour - 7.5) ** 2)) + 3 * np.exp(-(((hour - 17) / 1.3) ** 2))
    weights = np.concatenate([daytime + rush_hours] * 5 + [daytime] * 2)
    for week in count():
        size = math.ceil((week + 1) * trips_per_week) - math.ceil(week * trips_per_week)
        size = min(size, len(weights))
        slots = np.sort(
            generator.choice(len(weights), size, replace=False, p=weights / weights.sum())
        )
        yield from (
            week * WEEK_S + slots * _SLOT_S + generator.integers(_SLOT_S, size=size)
        ).tolist()


def generate_routes(driver: Driver, city: City, generator: np.random.Generator) -> Iterator[Route]:
    """Yield outbound and return routes, in the driver's motorway and rural road shares."""
    home_generator = create_generator("home", driver.driver_id, city.seed)
    home = _draw_location("west", home_generator)
    outbound_paths = [
        _draw_path_to_connector(home, home_generator) + city.connector_nodes
        for _ in range(_HABITUAL_ROUTE_COUNT)
    ]
    town_paths = [
        outbound
        + _draw_path_to_connector(_draw_location("east", home_generator), home_generator)[::-1]
        for outbound in outbound_paths
    ]
    motorway_path = _draw_path_to_connector(MOTORWAY_ENTRY, home_generator)[::-1]

    rural_paths = {
        name: [*_draw_path_to_connector(entry, home_generator)[::-1], (name, 0, 0)]
        for name, entry in RURAL_ENTRIES.items()
    }

    @cache
    def trace_round_trip(path_index: int, rural_road: str | None, exit_number: int) -> list[Route]:
        nodes = town_paths[path_index]
        if rural_road:
            nodes = outbound_paths[path_index] + rural_paths[rural_road]
        elif exit_number:
            motorway = [("motorway", number, 0) for number in range(exit_number + 1)]
            nodes = outbound_paths[path_index] + motorway_path + motorway
            nodes.append(("exit", exit_number, 0))
        return [trace_route(city, nodes), trace_route(city, nodes[::-1])]

    motorway_km = np.array([0, *EXITS_KM])
    motorway_deficit_km = 0.0
    rural_roads = _generate_rural_roads(driver)
    while True:
        for path_index in generator.permutation(_HABITUAL_ROUTE_COUNT).tolist():
            town_km = len(town_paths[path_index]) * BLOCK_M / 1000
            deficits_km = (
                motorway_deficit_km + driver.motorway_share * (town_km + motorway_km) - motorway_km
            )
            exit_number = int(np.abs(deficits_km).argmin())
            outbound, inbound = trace_round_trip(path_index, next(rural_roads), exit_number)
            motorway_deficit_km += driver.motorway_share * outbound.length_km - outbound.motorway_km
            yield from (outbound, inbound)


def _generate_rural_roads(driver: Driver) -> Iterator[str | None]:
    """Yield each round trip's rural road, or None, by smooth weighted round robin."""
    roads = (None, "winding", "straight")
    town_share = 1 - driver.winding_share - driver.straight_share
    deficits = np.zeros(len(roads))
    while True:
        deficits += (town_share, driver.winding_share, driver.straight_share)
        index = int(deficits.argmax())
        deficits[index] -= 1
        yield roads[index]


def _draw_location(district: str, generator: np.random.Generator) -> Node:
    """Draw a node in the two columns of `district` furthest from the connector road."""
    return (
        district,
        int(generator.integers(COLUMN_COUNT - 2, COLUMN_COUNT)),
        int(generator.integers(ROW_COUNT)),
    )


def _draw_path_to_connector(location: Node, generator: np.random.Generator) -> list[Node]:
    """Draw a path with three turns from `location` to the connector road."""
    district, column, row = location
    rows = [
        r for r in range(ROW_COUNT) if 0 < abs(r - row) <= 2 and 0 < abs(r - CONNECTOR_ROW) <= 3
    ]
    turn_row, turn_column = rows[generator.integers(len(rows))], int(generator.integers(1, column))
    turns = [
        (column, row),
        (column, turn_row),
        (turn_column, turn_row),
        (turn_column, CONNECTOR_ROW),
        (0, CONNECTOR_ROW),
    ]
    nodes = [location]
    for (c0, r0), (c1, r1) in pairwise(turns):
        blocks = abs(c1 - c0) + abs(r1 - r0)
        nodes += [
            (district, c0 + (c1 - c0) * block // blocks, r0 + (r1 - r0) * block // blocks)
            for block in range(1, blocks + 1)
        ]
    return nodes
