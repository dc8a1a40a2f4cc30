"""Junctions of street lines that cross or nearly touch without sharing a vertex."""

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import METRES_PER_DEGREE, compute_displacement_m
from gg_pipeline.spatial.runs import Array
from gg_pipeline.spatial.streets import StreetNetwork, count_directions

SNAP_TOLERANCE_M = 4
"""Largest gap between the end of a line and the street that it joins."""
MIN_ARM_ANGLE_DEG = 15
"""Lines that leave a point at a smaller angle are duplicates of one street."""
MIN_NETWORK_NODES = 50
MIN_NODED_SHARE = 0.8
"""In a layer with this share of noded crossings, the unnoded ones are bridges."""


def find_unnoded_junctions(streets: StreetNetwork, degree: Array) -> pd.DataFrame:
    """Return `latitude_deg`, `longitude_deg` and `segment` for each arm of an unnoded junction.

    Args:
        streets: The map.
        degree: The number of streets that leave each vertex of `streets`.
    """
    import shapely

    drawing = streets.get_attribute("drawing", 0)
    segments = np.flatnonzero((drawing >= 0) & (streets.get_attribute("level", 0) == 0))
    ends = streets.ends[segments]
    # Longitudes are relative to the first vertex, so that segments may cross the antimeridian.
    origin_deg = streets.longitude_deg[:1]
    coordinates_deg = np.column_stack(
        [(streets.longitude_deg - origin_deg + 180) % 360 - 180, streets.latitude_deg]
    )
    lines = np.asarray(shapely.linestrings(coordinates_deg[ends]))
    tree = shapely.STRtree(lines)

    first, second = tree.query(lines)
    is_unconnected = (first < second) & (ends[first][:, :, None] != ends[second][:, None]).all(
        axis=(1, 2)
    )
    first, second = first[is_unconnected], second[is_unconnected]
    do_intersect = shapely.intersects(lines[first], lines[second])
    first, second = first[do_intersect], second[do_intersect]
    layer = drawing[segments]
    networks = _find_routable_layers(
        layer, ends, degree, layer[first][layer[first] == layer[second]]
    )
    is_at_grade = (layer[first] != layer[second]) | ~np.isin(layer[first], networks)
    crossings = shapely.get_coordinates(
        shapely.intersection(lines[first[is_at_grade]], lines[second[is_at_grade]])
    )
    dangling_vertices = ends[(degree[ends] == 1) & ~np.isin(layer, networks)[:, None]]

    east_deg, north_deg = np.unique(
        np.concatenate([crossings, coordinates_deg[dangling_vertices]]), axis=0
    ).T
    tolerance_deg = SNAP_TOLERANCE_M / METRES_PER_DEGREE / np.cos(np.radians(north_deg))
    point, nearby_lines = tree.query(shapely.points(east_deg, north_deg), "dwithin", tolerance_deg)
    candidates = pd.DataFrame(
        {
            "point": point,
            "latitude_deg": north_deg[point],
            "longitude_deg": (east_deg[point] + origin_deg + 180) % 360 - 180,
            "segment": segments[nearby_lines],
        }
    )
    is_junction = _count_arms(streets, candidates, len(east_deg)) >= 3
    return candidates.take(np.flatnonzero(is_junction[point])).drop(columns="point")


def _find_routable_layers(
    layer: Array, ends: Array, degree: Array, layer_of_crossings: Array
) -> list[int]:
    """Return the layers in which most crossings share a vertex."""
    networks = []
    for layer_index in np.unique(layer):
        node_count = np.count_nonzero(degree[np.unique(ends[layer == layer_index])] >= 3)
        intersection_count = node_count + np.count_nonzero(layer_of_crossings == layer_index)
        if node_count >= max(MIN_NETWORK_NODES, MIN_NODED_SHARE * intersection_count):
            networks.append(layer_index)
    return networks


def _count_arms(streets: StreetNetwork, candidates: pd.DataFrame, point_count: int) -> Array:
    """Count the directions in which streets leave `SNAP_TOLERANCE_M` around each point."""
    ends = streets.ends[candidates["segment"].to_numpy()]
    east_m, north_m = compute_displacement_m(
        candidates[["latitude_deg"]].to_numpy(),
        candidates[["longitude_deg"]].to_numpy(),
        streets.latitude_deg[ends],
        streets.longitude_deg[ends],
    )
    ends_m = east_m + 1j * north_m
    course = ends_m - ends_m[:, ::-1]
    # Rotate each segment onto the real axis, pointing towards the respective endpoint.
    rotated_m = ends_m * np.exp(-1j * np.angle(course))
    is_outgoing = (
        (np.abs(ends_m) > SNAP_TOLERANCE_M)
        & (rotated_m.real > 0)
        & (abs(rotated_m.imag) < SNAP_TOLERANCE_M)
    )
    point = np.repeat(candidates["point"].to_numpy(), 2)[is_outgoing.ravel()]
    return count_directions(
        point, np.angle(course[is_outgoing], deg=True), MIN_ARM_ANGLE_DEG, point_count
    )
