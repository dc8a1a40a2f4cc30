"""The privacy rule for every position that leaves the warehouse.

A driver's position is private if it is within `private_end_m` of the start or end of any of that
driver's trips. The distance is measured from the coordinates that would be published.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from gg_pipeline.geodesy import EARTH_RADIUS_M, to_cartesian
from gg_pipeline.trip_keys import find_trip_starts

POSITION_COLUMNS = ["latitude_deg", "longitude_deg"]
MIN_ANONYMOUS_DRIVER_COUNT = 10
"""A location where this many drivers end trips, such as a depot, identifies none of them."""

_ELLIPSOID_FACTOR = 1.006
"""A distance on the sphere exceeds the one on the WGS 84 ellipsoid by at most this factor."""
_ROUNDING_MARGIN_M = 1.0
"""Publication with five decimals moves a position by less than this."""
_DRIVER_SPACING_M = 4 * EARTH_RADIUS_M


def extract_trip_ends(samples: pd.DataFrame) -> pd.DataFrame:
    """Return the `trip_ends` table: each trip's first and last position.

    `cleaned_accelerations` publishes only the samples that have accelerations, so the first and
    last of those are trip ends too, where they differ.

    Args:
        samples: `driver_id`, `trip_id`, `latitude_deg`, `longitude_deg` and `lateral_g`. Each
            trip's rows are contiguous and in time order.
    """
    boundaries = np.append(find_trip_starts(samples), len(samples))
    has_position = ~np.isnan(samples["latitude_deg"].to_numpy())
    is_published = has_position & ~np.isnan(samples["lateral_g"].to_numpy())
    end_rows = []
    for is_candidate in (has_position, is_published):
        candidates = np.flatnonzero(is_candidate)
        offsets = np.unique(candidates.searchsorted(boundaries))
        end_rows += [candidates[offsets[:-1]], candidates[offsets[1:] - 1]]
    rows = np.unique(np.concatenate(end_rows))
    trip_index = boundaries.searchsorted(rows, "right")
    trip_ends = samples[["driver_id", "trip_id", *POSITION_COLUMNS]].take(rows)
    end_index = np.arange(len(rows)) - trip_index.searchsorted(trip_index)
    trip_ends.insert(2, "end_index", end_index.astype(np.int32))
    return trip_ends.astype({"driver_id": "str", "trip_id": "str"}).reset_index(drop=True)


def is_near_trip_end(
    rows: pd.DataFrame, trip_ends: pd.DataFrame, radius_m: ArrayLike
) -> NDArray[np.bool_]:
    """Return whether each row's position is private for that row's driver.

    Args:
        rows: `driver_id`, `latitude_deg` and `longitude_deg`. A null position is not private.
        trip_ends: The `trip_ends` table, with all trips of those drivers.
        radius_m: The `private_end_m` setting, or one radius per row. 0 makes nothing private.
    """
    from scipy.spatial import KDTree

    radii_m = np.broadcast_to(np.asarray(radius_m, np.float64), len(rows))
    is_tested = rows["latitude_deg"].notna().to_numpy() & (radii_m > 0)
    is_private = np.zeros(len(rows), dtype=bool)
    if trip_ends.empty or not is_tested.any():
        return is_private
    # A k-d tree cannot split identical points, so duplicates would make each query linear.
    trip_ends = trip_ends.drop_duplicates(["driver_id", *POSITION_COLUMNS])
    driver_ids = pd.Index(trip_ends["driver_id"].unique())

    def to_points_m(frame: pd.DataFrame) -> NDArray[np.float64]:
        """Add the driver as a fourth coordinate, so that one tree serves all drivers."""
        driver_index = driver_ids.get_indexer(pd.Index(frame["driver_id"]))
        return np.column_stack([_to_cartesian_m(frame), driver_index * _DRIVER_SPACING_M])

    limits_m = radii_m[is_tested] * _ELLIPSOID_FACTOR + _ROUNDING_MARGIN_M
    distances_m, _ = KDTree(to_points_m(trip_ends)).query(
        to_points_m(rows[is_tested]), distance_upper_bound=limits_m.max()
    )
    is_private[is_tested] = distances_m < limits_m
    return is_private


def mask_private_positions(
    rows: pd.DataFrame, trip_ends: pd.DataFrame, radius_m: float
) -> pd.DataFrame:
    """Return a copy of `rows` with null in place of each private position.

    The arguments are those of `is_near_trip_end`.
    """
    masked = rows.copy()
    masked.loc[is_near_trip_end(rows, trip_ends, radius_m), POSITION_COLUMNS] = np.nan
    return masked


def reveals_trip_end(
    rows: pd.DataFrame, trip_ends: pd.DataFrame, radius_m: float
) -> NDArray[np.bool_]:
    """Return whether each fleet-wide position is private for some driver, but for few drivers.

    Args:
        rows: `latitude_deg` and `longitude_deg`, not null, of positions that have no driver.
        trip_ends: The whole fleet's `trip_ends` table.
        radius_m: The `private_end_m` setting. 0 makes nothing private.
    """
    from scipy.spatial import KDTree

    if trip_ends.empty or rows.empty or not radius_m:
        return np.zeros(len(rows), dtype=bool)
    neighbours = KDTree(_to_cartesian_m(trip_ends)).query_ball_point(
        _to_cartesian_m(rows), radius_m * _ELLIPSOID_FACTOR + _ROUNDING_MARGIN_M
    )
    driver_index, _ = pd.factorize(trip_ends["driver_id"])
    driver_counts = np.array([len(np.unique(driver_index[indices])) for indices in neighbours])
    return (driver_counts > 0) & (driver_counts < MIN_ANONYMOUS_DRIVER_COUNT)


def _to_cartesian_m(rows: pd.DataFrame) -> NDArray[np.float64]:
    return to_cartesian(*rows[POSITION_COLUMNS].to_numpy(np.float64).T)
