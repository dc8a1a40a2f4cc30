"""Builders of paths, maps and samples. Points are metres, as complex numbers: east + i north."""

from itertools import pairwise

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from gg_pipeline import spatial
from gg_pipeline.geodesy import METRES_PER_DEGREE, to_cartesian
from gg_pipeline.io.roads import standardize_roads
from gg_pipeline.privacy import extract_trip_ends, is_near_trip_end
from gg_pipeline.schemas.spatial import HOTSPOTS
from gg_pipeline.settings import PlaceSettings, Settings
from gg_pipeline.spatial import IntersectionIndex, locate_risk, summarize_trip_paths

SETTINGS = PlaceSettings()
DEFAULT_ORIGIN = (48.0, 9.0)
ORIGINS = [DEFAULT_ORIGIN, (0.0, 0.0), (-16.8, 179.9995), (78.2, -15.6)]
START = pd.Timestamp("2025-06-02T06:00Z").as_unit("us")


def to_positions(points_m, origin=DEFAULT_ORIGIN):
    points_m = np.asarray(points_m, dtype=complex) / METRES_PER_DEGREE
    longitude_deg = origin[1] + points_m.real / np.cos(np.radians(origin[0]))
    return {
        "latitude_deg": origin[0] + points_m.imag,
        "longitude_deg": (longitude_deg + 180) % 360 - 180,
    }


def compute_distances_m(first_table, second_table):
    """Return the matrix of distances between two tables of positions."""
    first_m, second_m = (
        to_cartesian(t["latitude_deg"], t["longitude_deg"]) for t in (first_table, second_table)
    )
    return np.linalg.norm(first_m[:, None] - second_m, axis=2)


def assert_positions(table, points_m, tolerance_m=2, origin=DEFAULT_ORIGIN):
    assert len(table) == len(points_m)
    if len(table):
        assert (
            compute_distances_m(table, to_positions(points_m, origin)).min(axis=0).max()
            <= tolerance_m
        )


def build_roads(*lines, origin=DEFAULT_ORIGIN, drawing=0, **attributes):
    coordinates = [np.column_stack([*to_positions(line, origin).values()][::-1]) for line in lines]
    shapes = [shapely.LineString(c) if len(c) > 1 else shapely.Point(c[0]) for c in coordinates]
    return standardize_roads(gpd.GeoDataFrame(attributes, geometry=shapes, crs=4326), drawing)


def build_intersections(points_m, origin=DEFAULT_ORIGIN):
    ids = [str(number) for number in range(len(points_m))]
    names = [f"Junction {number}" for number in ids]
    return pd.DataFrame({"intersection_id": ids, "name": names, **to_positions(points_m, origin)})


def build_path(*waypoints_m, speed_mps=8):
    """Return a point for each second along straight legs. A repeated waypoint is a stop."""
    legs = [
        np.linspace(start, end, round(abs(end - start) / speed_mps) or 5, endpoint=False)
        for start, end in pairwise(waypoints_m)
    ]
    return np.concatenate(legs).astype(complex)


def build_samples(trips, origin=DEFAULT_ORIGIN):
    """Return one driver's samples of `trips`, which start a day apart."""
    trip = np.repeat(np.arange(len(trips)), [len(points) for points in trips])
    second = np.concatenate([np.arange(len(points)) for points in trips])
    return pd.DataFrame(
        {
            "driver_id": "a",
            "trip_id": pd.Categorical.from_codes(trip, [f"t{n}" for n in range(len(trips))]),
            "recorded_at": START + pd.to_timedelta(trip * 86_400 + second, "s"),
            **to_positions(np.concatenate(trips), origin),
            "speed_mps": np.float32(8),
            "longitudinal_g": np.float32(0),
            "lateral_g": np.float32(0),
            "speed_limit_kmh": np.float32("nan"),
            "utc_offset_s": np.int32(7200),
            "near_trip_end": False,
        }
    )


def concatenate_drivers(frame_by_driver):
    frames = [frame.assign(driver_id=driver_id) for driver_id, frame in frame_by_driver.items()]
    return pd.concat(frames, ignore_index=True)


def locate_samples(samples, patterns, index):
    """Run `locate_risk` on the samples whose pattern index is not -1. Key the result by name."""
    is_risky = patterns >= 0
    trip_paths = summarize_trip_paths(samples, SETTINGS)
    tables = locate_risk(trip_paths, samples[is_risky], patterns[is_risky], index)
    return {table.name: rows for table, rows in tables.items()}


def locate_fleet(fleet, intersections):
    """Run `locate_samples` on `fleet`, which maps each driver id to samples and patterns."""
    samples = concatenate_drivers({driver_id: pair[0] for driver_id, pair in fleet.items()})
    patterns = np.concatenate([patterns for _, patterns in fleet.values()])
    located = locate_samples(samples, patterns, IntersectionIndex(intersections, SETTINGS))
    return located["location_passes"], located["risky_passes"], extract_trip_ends(samples)


def find_hotspots(location_passes, risky_passes, trip_ends, intersections):
    """Return `hotspots` and `fleet_hotspots`."""
    inputs = (location_passes, risky_passes, intersections)
    hotspots = spatial.find_driver_hotspots(*inputs, SETTINGS.hotspot_share)
    is_private = is_near_trip_end(hotspots, trip_ends, Settings().cleaning.private_end_m)
    return hotspots.assign(near_trip_end=is_private)[HOTSPOTS.names], spatial.find_fleet_hotspots(
        *inputs
    )


def find_fleet_hotspots(fleet, intersections):
    return find_hotspots(*locate_fleet(fleet, intersections), intersections)


def assert_matches_schema(rows, table):
    assert list(rows) == table.names
    pa.Table.from_pandas(rows, table.arrow_schema)
    assert not rows.duplicated(list(table.key)).any()
