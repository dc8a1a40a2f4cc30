"""The streets and the routes that a map shows under its markers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gg_pipeline import privacy
from gg_pipeline.geodesy import to_cartesian
from gg_pipeline.spatial import decode_waypoints
from gg_pipeline.visualization.hotspots import MAX_LISTED_COUNT, select_public_fleet_hotspots
from gg_pipeline.visualization.results import Results, select_rows
from gg_pipeline.visualization.viewports import Floats, compute_offsets_m, get_positions

OPENSTREETMAP_ATTRIBUTION = "© OpenStreetMap contributors, ODbL"

_SEGMENT_COLUMNS = [
    f"{end}_{column}" for end in ("start", "end") for column in privacy.POSITION_COLUMNS
]
_MAX_WAYPOINT_COUNT = 20_000
_MAX_ROUTE_STEP_M = 400
_MAX_NAME_DISTANCE_M, _MAX_MAPPED_DISTANCE_M = 30, 500
_NAME_SEARCH_RADIUS_DEG = 0.05


@dataclass(frozen=True)
class MapLayers:
    """Segments of shape (n, 2, 2), the name of each street segment, and the streets' credit."""

    streets_deg: Floats
    street_names: NDArray[np.object_]
    routes_deg: Floats
    attribution: str | None = None

    @classmethod
    def from_results(cls, assessment: Results, driver_id: str | None = None) -> Self:
        """Return the layers of a driver's map, or of the fleet's if `driver_id` is None."""
        streets = assessment["road_segments"]
        route_driver_ids = select_route_drivers(assessment) if driver_id is None else [driver_id]
        routes_deg = [_build_public_routes(assessment, each) for each in route_driver_ids]
        return cls(
            streets[_SEGMENT_COLUMNS].to_numpy(np.float64).reshape(-1, 2, 2),
            streets["name"].to_numpy(object),
            np.concatenate([np.empty((0, 2, 2)), *routes_deg]),
            get_attribution(assessment),
        )

    def find_street_name(self, position_deg: Floats) -> str | None:
        """Return the name of the nearest named street within 30 m of a position, if any."""
        is_nearby = abs(self.streets_deg[:, 0, 0] - position_deg[0]) < _NAME_SEARCH_RADIUS_DEG
        rows = np.flatnonzero(is_nearby & pd.notna(self.street_names))
        start_m, end_m = compute_offsets_m(position_deg, self.streets_deg[rows]).swapaxes(0, 1)
        vector_m = end_m - start_m
        length_m2 = np.maximum(np.square(vector_m).sum(axis=1), 1e-9)
        fraction = np.clip(-(start_m * vector_m).sum(axis=1) / length_m2, 0, 1)
        distance_m = np.hypot(*(start_m + fraction[:, None] * vector_m).T)
        if distance_m.min(initial=np.inf) > _MAX_NAME_DISTANCE_M:
            return None
        return str(self.street_names[rows[distance_m.argmin()]])


def get_attribution(assessment: Results) -> str | None:
    """Return the credit that the maps' licence requires, or None if none is OpenStreetMap's."""
    is_required = assessment["road_segments"]["is_openstreetmap"].any()
    return OPENSTREETMAP_ATTRIBUTION if is_required else None


def select_route_drivers(assessment: Results) -> list[str]:
    """Return the owner of the nearest hotspot to each listed fleet hotspot with no streets."""
    hotspots = assessment["hotspots"]
    streets_deg = assessment["road_segments"][_SEGMENT_COLUMNS[:2]].to_numpy(np.float64)
    driver_ids = set()
    for centre_deg in get_positions(select_public_fleet_hotspots(assessment))[:MAX_LISTED_COUNT]:
        street_distance_m, hotspot_distance_m = (
            np.hypot(*compute_offsets_m(centre_deg, positions_deg).T)
            for positions_deg in (streets_deg, get_positions(hotspots))
        )
        if street_distance_m.min(initial=np.inf) > _MAX_MAPPED_DISTANCE_M and len(hotspots):
            driver_ids.add(hotspots["driver_id"].iloc[hotspot_distance_m.argmin()])
    return sorted(driver_ids)


def _build_public_routes(assessment: Results, driver_id: str) -> Floats:
    """Return the segments of a driver's latest trips that are public along their whole length."""
    paths = select_rows(assessment, "trip_paths", driver_id)[::-1]
    counts = np.array([*map(len, paths["flags"])], dtype=int)
    waypoints = decode_waypoints(paths[np.cumsum(counts) - counts < _MAX_WAYPOINT_COUNT])
    positions_deg = get_positions(waypoints)
    length_m = np.linalg.norm(np.diff(to_cartesian(*positions_deg.T), axis=0), axis=1)
    starts = np.flatnonzero(
        (np.diff(waypoints["trip_index"]) == 0) & (length_m < _MAX_ROUTE_STEP_M)
    )
    radius_m = assessment.settings.cleaning.private_end_m
    is_private = privacy.is_near_trip_end(
        waypoints[privacy.POSITION_COLUMNS].take(starts).assign(driver_id=driver_id),
        select_rows(assessment, "trip_ends", driver_id),
        radius_m and radius_m + length_m[starts],
    )
    return np.asarray(positions_deg[np.add.outer(starts[~is_private], [0, 1])])
