"""Intersections from a map: its nodes, clustered where several form one junction."""

import math

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import to_cartesian
from gg_pipeline.spatial.crossings import find_unnoded_junctions
from gg_pipeline.spatial.neighbours import find_close_pairs
from gg_pipeline.spatial.runs import Array
from gg_pipeline.spatial.streets import StreetNetwork

MERGE_DISTANCE_M = 28
"""Nodes within this distance are merged into one junction."""
MAX_DIAMETER_M = 50
"""No merge may leave two nodes of a junction further apart than this."""
ROUNDABOUT_RADIUS_M = 35
"""The entries of a larger roundabout are junctions of their own."""


def find_map_junctions(streets: StreetNetwork) -> tuple[Array, Array]:
    """Return the Earth-centred positions in metres and the names of the junctions in `streets`."""
    degree = streets.compute_vertex_degrees()
    unnoded = find_unnoded_junctions(streets, degree)
    names = streets.get_attribute("name", None)
    segment, side = np.nonzero(((degree >= 3) & ~_find_grade_separations(streets))[streets.ends])
    points_m, point_names = extract_junction_points(streets)
    arms_m = np.concatenate(
        [
            points_m,
            _collapse_roundabouts(streets)[streets.ends[segment, side]],
            to_cartesian(unnoded["latitude_deg"], unnoded["longitude_deg"]),
        ]
    )
    arms = pd.DataFrame(arms_m)
    node = arms.groupby([0, 1, 2]).ngroup().to_numpy()
    nodes_m = arms.groupby(node).first().to_numpy()
    junction = _cluster_nodes(nodes_m)
    centres_m = pd.DataFrame(nodes_m).groupby(junction).mean().to_numpy()

    junction = junction[node]
    street_names = np.concatenate([names[segment], names[unnoded["segment"].to_numpy()]])
    given = _join_names(junction[: len(points_m)], point_names, len(centres_m))
    derived = _join_names(junction[len(points_m) :], street_names, len(centres_m))
    return centres_m, np.where(pd.isna(given), derived, given)


def extract_junction_points(streets: StreetNetwork) -> tuple[Array, Array]:
    """Return the Earth-centred positions in metres and the names of the map's point features."""
    import shapely

    roads = streets.roads
    rows = np.flatnonzero(shapely.get_dimensions(roads.geometry.to_numpy()) == 0)
    coordinates, row = shapely.get_coordinates(roads.geometry.to_numpy()[rows], return_index=True)
    names = roads.reindex(columns=["name"])["name"].to_numpy(object)[rows[row]]
    return to_cartesian(coordinates[:, 1], coordinates[:, 0]), names


def _find_grade_separations(streets: StreetNetwork) -> Array:
    """Flag the vertices shared by a continuing bridge or tunnel and a continuing ground street."""
    continuing = np.flatnonzero(
        (streets.road[1:] == streets.road[:-1]) & (streets.ends[1:, 0] == streets.ends[:-1, 1])
    )
    vertex, level = streets.ends[continuing, 1], streets.get_attribute("level", 0)[continuing]
    vertex_count = len(streets.latitude_deg)
    through = np.bincount(vertex, minlength=vertex_count)
    on_ground = np.bincount(vertex[level == 0], minlength=vertex_count)
    arms = np.bincount(streets.ends.ravel(), minlength=vertex_count)
    is_separated: Array = (through == 2) & (on_ground == 1) & (arms == 4)
    return is_separated


def _collapse_roundabouts(streets: StreetNetwork) -> Array:
    """Return Earth-centred vertices, with those of a small roundabout moved to its centre."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    vertices_m = to_cartesian(streets.latitude_deg, streets.longitude_deg)
    ring_ends = streets.ends[streets.get_attribute("roundabout", False).astype(bool)]
    if not len(ring_ends):
        return vertices_m
    vertex, links = np.unique(ring_ends, return_inverse=True)
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(len(vertex), len(vertex)))
    ring = connected_components(graph, directed=False)[1]
    centre_m = pd.DataFrame(vertices_m[vertex]).groupby(ring).transform("mean").to_numpy()
    radius_m = pd.Series(np.linalg.norm(vertices_m[vertex] - centre_m, axis=1))
    is_small = radius_m.groupby(ring).transform("mean").to_numpy() <= ROUNDABOUT_RADIUS_M
    vertices_m[vertex[is_small]] = centre_m[is_small]
    return vertices_m


def _cluster_nodes(nodes_m: Array) -> Array:
    """Return the junction index of each node, merging the closest nodes first."""
    pairs = find_close_pairs(nodes_m, MERGE_DISTANCE_M)
    length_m = np.linalg.norm(nodes_m[pairs[:, 0]] - nodes_m[pairs[:, 1]], axis=1)
    points = nodes_m.tolist()
    members = [[node] for node in range(len(points))]
    for first, second in pairs[np.lexsort((*pairs.T, length_m))].tolist():
        first_cluster, second_cluster = members[first], members[second]
        if first_cluster is not second_cluster and all(
            math.dist(points[first_node], points[second_node]) <= MAX_DIAMETER_M
            for first_node in first_cluster
            for second_node in second_cluster
        ):
            first_cluster += second_cluster
            for node in second_cluster:
                members[node] = first_cluster
    return pd.factorize(np.array([group[0] for group in members], dtype=np.int64))[0]


def _join_names(junction: Array, names: Array, junction_count: int) -> Array:
    """Join the two most frequent arm names of each junction, as in "High Street & Mill Lane"."""
    arms = pd.DataFrame({"junction": junction, "name": pd.array(names, dtype="str")})
    ranked = arms.groupby(["junction", "name"]).size().sort_values(ascending=False, kind="stable")
    chosen = ranked.groupby("junction").head(2).sort_index().reset_index()
    by_junction = chosen.groupby("junction")["name"]
    first, last = by_junction.first(), by_junction.last()
    joined = first.where(first == last, first + " & " + last)
    return joined.reindex(range(junction_count)).to_numpy(object)
