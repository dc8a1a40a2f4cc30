"""Proximity queries on Earth-centred points, in metres."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gg_pipeline.spatial.runs import Array

if TYPE_CHECKING:
    from scipy.spatial import KDTree


def _build_tree(points_m: Array) -> KDTree:
    from scipy.spatial import KDTree

    return KDTree(points_m, balanced_tree=False)


def find_nearest(points_m: Array, others_m: Array, radius_m: float) -> Array:
    """Return, for each of `points_m`, the nearest row of `others_m` within `radius_m`, or -1."""
    distance_m, row = _build_tree(others_m).query(points_m, distance_upper_bound=radius_m)
    return np.where(np.isfinite(distance_m), row, -1)


def has_neighbour(points_m: Array, others_m: Array, radius_m: float) -> Array:
    """Flag the `points_m` that have one of `others_m` within `radius_m`."""
    return find_nearest(points_m, others_m, radius_m) >= 0


def find_close_pairs(points_m: Array, radius_m: float) -> Array:
    """Return the row pairs (i, j), i < j, of `points_m` within `radius_m` of each other."""
    return _build_tree(points_m).query_pairs(radius_m, output_type="ndarray")


def sum_neighbour_values(points_m: Array, others_m: Array, values: Array, radius_m: float) -> Array:
    """Sum, for each of `points_m`, the `values` of the `others_m` within `radius_m`."""
    adjacency = _build_tree(points_m).sparse_distance_matrix(
        _build_tree(others_m), radius_m, output_type="coo_matrix"
    )
    adjacency.data[:] = 1
    return np.asarray(adjacency @ values)


def select_spaced_points(points_m: Array, spacing_m: float) -> Array:
    """Flag a subset of `points_m` with no two within `spacing_m`, preferring earlier rows."""
    earlier, later = find_close_pairs(points_m, spacing_m).T
    kept = np.ones(len(points_m), dtype=bool)
    while len(earlier):
        has_earlier_neighbour = np.zeros_like(kept)
        has_earlier_neighbour[later] = True
        kept[later[~has_earlier_neighbour[earlier]]] = False
        both = kept[earlier] & kept[later]
        earlier, later = earlier[both], later[both]
    return kept
