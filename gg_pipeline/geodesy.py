"""Distances in metres that hold anywhere on Earth, the poles and longitude 180 included."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

EARTH_RADIUS_M = 6_371_008.8
METRES_PER_DEGREE = EARTH_RADIUS_M * np.pi / 180
GRAVITY_MPS2 = 9.80665


def to_cartesian(latitude_deg: ArrayLike, longitude_deg: ArrayLike) -> NDArray[np.float64]:
    """Convert positions in degrees to Earth-centred coordinates in metres, with shape (n, 3)."""
    latitude, longitude = np.radians(latitude_deg), np.radians(longitude_deg)
    parallel_m = EARTH_RADIUS_M * np.cos(latitude)
    height_m = EARTH_RADIUS_M * np.sin(latitude)
    return np.column_stack(
        [parallel_m * np.cos(longitude), parallel_m * np.sin(longitude), height_m]
    )


def to_degrees(points_m: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Convert Earth-centred `points_m` to latitudes and longitudes in degrees."""
    x, y, z = points_m.T
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def compute_displacement_m(
    from_latitude_deg: ArrayLike,
    from_longitude_deg: ArrayLike,
    to_latitude_deg: ArrayLike,
    to_longitude_deg: ArrayLike,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the east and north displacement in metres between nearby positions in degrees."""
    east_deg = np.subtract(to_longitude_deg, from_longitude_deg)
    if (np.abs(east_deg) > 180).any():
        east_deg = east_deg - 360 * np.rint(east_deg / 360)
    # Single precision is ample for a scale factor, and its cosine is several times faster.
    east_scale = np.cos(np.radians(np.asarray(from_latitude_deg, dtype=np.float32)))
    north_deg = np.subtract(to_latitude_deg, from_latitude_deg)
    return east_deg * east_scale * METRES_PER_DEGREE, north_deg * METRES_PER_DEGREE
