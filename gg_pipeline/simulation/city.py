"""The simulated street network: two districts, a connector road, a motorway, two rural roads.

Homes are in the west and destinations in the east, so every trip takes the connector road,
which holds the planted hotspots.
Points are complex numbers: metres east + i metres north.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from gg_pipeline.geodesy import METRES_PER_DEGREE
from gg_pipeline.simulation.random_streams import create_generator

Node = tuple[str, int, int]
"""A junction or dead end: its district, column (from the connector road) and row."""

COLUMN_COUNT, ROW_COUNT, CONNECTOR_ROW = 6, 9, 4
BLOCK_M = 330.0
MOTORWAY_LIMIT_KMH = 100
EXITS_KM = (3, 7, 14, 28, 56)
MOTORWAY_ENTRY: Node = ("east", COLUMN_COUNT - 1, 1)
RURAL_LIMIT_KMH = 70
RURAL_ENTRIES: dict[str, Node] = {
    "winding": ("east", COLUMN_COUNT - 1, 7),
    "straight": ("east", COLUMN_COUNT - 1, 4),
}
_RURAL_LEG_M, _RURAL_LEG_COUNT = 160.0, 50
_RURAL_OFFSETS_M = {"winding": (18, 38), "straight": (0, 0)}

# The connector road, west to east: each junction, and the bearing (degrees
# anticlockwise from east) on which the road reaches it.
_CONNECTOR_JUNCTIONS = (
    ("busy", 0), ("hard_braking", 0), ("before_bend", 0), ("after_bend", 50),
    ("own_braking", 50), ("own_right_cornering", 50), ("own_acceleration", -45),
    ("own_left_cornering", -45), ("last", 40),
)  # fmt: skip
_BEND_LEG_M = 130.0
_MIDPOINT_OFFSET_M = 32.0
_STREET_NAMES = (
    "Alder", "Aspen", "Birch", "Cedar", "Elm", "Hazel", "Larch", "Maple", "Willow", "Barley",
    "Clover", "Flax", "Millet", "Oat", "Rye", "Avocet", "Crane", "Curlew", "Finch", "Heron", "Lark",
    "Plover", "Swift", "Wren", "Amber", "Basalt", "Flint", "Granite", "Jasper", "Slate", "Bakery",
    "Chapel", "Depot", "Foundry", "Granary", "Library", "Market", "Mill", "School",
)  # fmt: skip


@dataclass(frozen=True)
class Link:
    """A street from one node to the next, with the vertices between them."""

    name: str
    limit_kmh: int
    inner_vertices: tuple[complex, ...]


class City:
    """A street network; the seed shifts its junctions and bends, not its plan.

    Attributes:
        landmarks: Name to (latitude_deg, longitude_deg) of the locations that every trip passes.
            `hard_braking` is a junction where everyone must brake hard, `bend` a bend between
            junctions that everyone takes too fast, and `busy` a junction with no hotspot.
            `own_braking`, `own_acceleration`, `own_left_cornering` and `own_right_cornering` are
            ordinary junctions, except to a driver with that pattern in `own_hotspots`.
    """

    timezone = "America/Regina"
    _origin_deg = (50.95, -105.2)  # No real town lies at these coordinates.

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self.points: dict[Node, complex] = {}
        self.links: dict[tuple[Node, Node], Link] = {}
        self.sites: dict[str, complex] = {}
        self.connector_nodes: list[Node] = [
            ("connector", i, 0) for i in range(len(_CONNECTOR_JUNCTIONS))
        ]
        self._generator = create_generator("city", seed)
        self._street_names = iter(_STREET_NAMES)
        self._add_district("west", 0, -1)
        self._add_connector_road()
        self._add_motorway()
        self._add_rural_roads()
        self.landmarks: dict[str, tuple[float, float]] = {
            name: (float(latitude), float(longitude))
            for name, point in self.sites.items()
            for latitude, longitude in [self.to_degrees(point)]
        }

    def to_degrees(self, points_m: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Convert points in metres to latitudes and longitudes, by the Mercator projection.

        It is conformal, so headings agree with positions even at the motorway's far end.
        """
        points = np.asarray(points_m, dtype=np.complex128)
        latitude, longitude_deg = np.radians(self._origin_deg[0]), self._origin_deg[1]
        scale_m = METRES_PER_DEGREE * np.cos(latitude)
        northing = np.arcsinh(np.tan(latitude)) + np.radians(points.imag / scale_m)
        return np.degrees(np.arctan(np.sinh(northing))), longitude_deg + points.real / scale_m

    def get_link(self, start: Node, end: Node) -> Link:
        """Return the link between two adjacent nodes, in the direction of travel."""
        if (start, end) in self.links:
            return self.links[start, end]
        reverse = self.links[end, start]
        return Link(reverse.name, reverse.limit_kmh, reverse.inner_vertices[::-1])

    @property
    def junctions(self) -> pd.DataFrame:
        """The `latitude_deg` and `longitude_deg` of every node where three or more links meet."""
        degree = pd.Series([node for endpoints in self.links for node in endpoints]).value_counts(
            sort=False
        )
        latitude, longitude = self.to_degrees([self.points[n] for n in degree.index[degree >= 3]])
        return pd.DataFrame({"latitude_deg": latitude, "longitude_deg": longitude})

    def geojson(self) -> dict[str, Any]:
        """Return the streets, a line per link, with `name` and `maxspeed` in km/h."""
        features = []
        for (start, end), link in self.links.items():
            points = [self.points[start], *link.inner_vertices, self.points[end]]
            line = np.column_stack(self.to_degrees(points)[::-1]).round(7).tolist()
            features.append(
                {
                    "type": "Feature",
                    "properties": {"name": link.name, "maxspeed": link.limit_kmh},
                    "geometry": {"type": "LineString", "coordinates": line},
                }
            )
        return {"type": "FeatureCollection", "features": features}

    def _add_street(
        self, name: str, limit_kmh: int, nodes: Sequence[Node], max_offset_m: float
    ) -> None:
        """Join nodes by links whose midpoints are offset by up to `max_offset_m`."""
        for start, end in pairwise(nodes):
            chord = self.points[end] - self.points[start]
            offset_m = (
                max_offset_m * self._generator.uniform(0.6, 1) * self._generator.choice([-1, 1])
            )
            middle = self.points[start] + chord * (0.5 + 1j * offset_m / abs(chord))
            self.links[start, end] = Link(name, limit_kmh, (middle,))

    def _add_district(self, district: str, origin: complex, column_direction: int) -> None:
        grid = [
            [(district, column, row) for row in range(ROW_COUNT)] for column in range(COLUMN_COUNT)
        ]
        for avenue in grid:
            for node in avenue:
                grid_offset_m = BLOCK_M * complex(
                    column_direction * node[1], node[2] - CONNECTOR_ROW
                )
                self.points[node] = (
                    origin + grid_offset_m + complex(*self._generator.uniform(-15, 15, 2))
                )
            self._add_street(f"{next(self._street_names)} Avenue", 50, avenue, _MIDPOINT_OFFSET_M)
        for row, street in enumerate(zip(*grid, strict=True)):
            limit_kmh = 60 if row == CONNECTOR_ROW else 50
            self._add_street(
                f"{next(self._street_names)} Street", limit_kmh, street, _MIDPOINT_OFFSET_M
            )

    def _add_connector_road(self) -> None:
        previous: Node = ("west", 0, CONNECTOR_ROW)
        direction = 1 + 0j
        for node, (site, bearing_deg) in zip(
            self.connector_nodes, _CONNECTOR_JUNCTIONS, strict=True
        ):
            previous_direction, direction = direction, np.exp(1j * np.radians(bearing_deg))
            if site == "after_bend":
                self.sites["bend"] = self.points[previous] + _BEND_LEG_M * previous_direction
                self.points[node] = self.sites["bend"] + _BEND_LEG_M * direction
                self.links[previous, node] = Link("Town Road", 50, (self.sites["bend"],))
            else:
                self.points[node] = self.points[previous] + BLOCK_M * direction
                self._add_street("Town Road", 50, [previous, node], 10)
            if site.startswith(("own", "hard", "busy")):
                self.sites[site] = self.points[node]
            dead_end: Node = ("connector", node[1], 1)
            side = 1 if site.endswith("cornering") else 1j
            self.points[dead_end] = self.points[node] + 150 * direction * side
            self._add_street(f"{next(self._street_names)} Lane", 30, [node, dead_end], 5)
            previous = node
        self._add_district("east", self.points[previous] + BLOCK_M * np.exp(0.3j), 1)
        self._add_street("Town Road", 50, [previous, ("east", 0, CONNECTOR_ROW)], 10)

    def _add_motorway(self) -> None:
        previous: Node = ("motorway", 0, 0)
        start = self.points[previous] = self.points[MOTORWAY_ENTRY] + 400
        self._add_street("Motorway Approach", 60, [MOTORWAY_ENTRY, previous], 10)
        for number, (from_km, to_km) in enumerate(pairwise((0, *EXITS_KM)), start=1):
            node, slip_end = ("motorway", number, 0), ("exit", number, 0)
            east_m = np.arange(from_km * 1000 + 500, to_km * 1000, 500)
            bends = start + east_m + 1j * self._generator.uniform(-35, 35, len(east_m))
            self.points[node] = start + to_km * 1000
            self.points[slip_end] = self.points[node] + 600 * np.exp(-0.25j)
            self.links[previous, node] = Link("Eastern Motorway", MOTORWAY_LIMIT_KMH, tuple(bends))
            self._add_street(f"Exit {number}", 60, [node, slip_end], 20)
            previous = node

    def _add_rural_roads(self) -> None:
        """Add two dead-end roads of equal length and speed limit, one winding and one straight."""
        leg_numbers = np.arange(1, _RURAL_LEG_COUNT)
        for name, entry in RURAL_ENTRIES.items():
            offsets_m = self._generator.uniform(*_RURAL_OFFSETS_M[name], len(leg_numbers))
            vertices = _RURAL_LEG_M * leg_numbers + 1j * offsets_m * (-1) ** leg_numbers
            end = (name, 0, 0)
            self.points[end] = self.points[entry] + _RURAL_LEG_M * _RURAL_LEG_COUNT
            self.links[entry, end] = Link(
                f"{name.title()} Road", RURAL_LIMIT_KMH, tuple(self.points[entry] + vertices)
            )
