"""The fleet's intersections: from the map, and inferred outside its coverage."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import to_cartesian, to_degrees
from gg_pipeline.schemas.spatial import INTERSECTIONS
from gg_pipeline.settings import PlaceSettings
from gg_pipeline.spatial.grid import POSITION_DECIMALS
from gg_pipeline.spatial.inference import infer_junctions
from gg_pipeline.spatial.mapped import extract_junction_points, find_map_junctions
from gg_pipeline.spatial.neighbours import has_neighbour
from gg_pipeline.spatial.runs import Array
from gg_pipeline.spatial.streets import StreetNetwork

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

MAP_COVERAGE_M = 100
"""A map covers what lies this close to one of its streets or points."""
INFERRED_STEP_DEG = 2e-5
"""Inferred positions are rounded to about 2 m, so that one more trip seldom moves them."""


def find_intersections(
    evidence: pd.DataFrame, roads: GeoDataFrame | None, settings: PlaceSettings
) -> pd.DataFrame:
    """Return the `intersections` table.

    Args:
        evidence: The fleet's `junction_evidence`.
        roads: The result of `standardize_roads`, or None without a map.
        settings: The `[places]` settings.
    """
    inferred_m = infer_junctions(evidence) if len(evidence) else np.empty((0, 3))
    tables = []
    if roads is not None and len(roads):
        streets = StreetNetwork.from_roads(roads)
        junctions_m, names = find_map_junctions(streets)
        tables.append(_build_intersection_rows(junctions_m, 10**-POSITION_DECIMALS, "map", names))
        coverage_m = max(MAP_COVERAGE_M, settings.intersection_radius_m)
        inferred_m = inferred_m[
            ~has_neighbour(inferred_m, _sample_map_coverage_m(streets), coverage_m)
        ]
    tables.append(_build_intersection_rows(inferred_m, INFERRED_STEP_DEG, "inferred", None))
    table = pd.concat(tables).drop_duplicates("intersection_id")
    return table.sort_values("intersection_id", ignore_index=True)[INTERSECTIONS.names]


def _sample_map_coverage_m(streets: StreetNetwork) -> Array:
    latitude_deg, longitude_deg = streets.sample_points(MAP_COVERAGE_M / 2)
    return np.concatenate(
        [to_cartesian(latitude_deg, longitude_deg), extract_junction_points(streets)[0]]
    )


def _build_intersection_rows(
    points_m: Array, step_deg: float, source: str, names: Array | None
) -> pd.DataFrame:
    latitude_deg, longitude_deg = (
        np.round(np.rint(degrees / step_deg) * step_deg, POSITION_DECIMALS)
        for degrees in to_degrees(points_m)
    )
    ids = [
        f"{'NS'[north < 0]}{abs(north):.5f}{'EW'[east < 0]}{abs(east):.5f}"
        for north, east in zip(latitude_deg.tolist(), longitude_deg.tolist(), strict=True)
    ]
    return pd.DataFrame(
        {
            "intersection_id": ids,
            "latitude_deg": latitude_deg,
            "longitude_deg": longitude_deg,
            "source": source,
            "name": names,
        }
    ).astype({"intersection_id": "str", "source": "str", "name": "str"})
