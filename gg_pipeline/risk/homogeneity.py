"""A test for any difference between drivers. Clustering finds groups even in pure noise."""

import numpy as np
import pandas as pd

from gg_pipeline.risk.base import Mask
from gg_pipeline.risk.noise import FleetNoise, Noise, Totals, compute_cube_root_deviation

_SIGNIFICANCE_LEVEL = 0.005
_ROUTE_VARIANCE = 0.06**2
"""Equally bold drivers use different roads, which more driving does not average out."""
_MIN_VARIANCE_RATIO = 1.5
"""In a large fleet any misfit of the noise model is significant, so effect size counts too."""
_EXTREME_STANDARD_ERRORS = 5
"""Two drivers beyond this are a level of their own, whatever the size of the fleet."""


def detect_heterogeneity(trips: pd.DataFrame, is_included: Mask) -> bool:
    """Test by an F test whether drivers' risks differ by more than their sampling error.

    Args:
        trips: Rows of `trip_totals`, with a `driver_index`.
        is_included: Whether to include each driver.
    """
    from scipy.special import fdtri

    trips = trips[is_included[trips["driver_index"].to_numpy()]]
    _, driver_index = np.unique(trips["driver_index"], return_inverse=True)
    drivers = Totals.from_trips(trips, driver_index)
    fleet = Totals(*drivers.to_array().sum(axis=1, keepdims=True))
    noise = Noise.from_fleet(FleetNoise.from_trips(trips))
    variance = noise.compute_relative_variance(drivers, fleet) + _ROUTE_VARIANCE
    deviations = compute_cube_root_deviation(drivers, fleet)
    squares = (deviations - np.average(deviations, weights=1 / variance)) ** 2 / variance

    between = len(squares) - 1
    within = noise.degrees_of_freedom[0] + (drivers.effective_trip_count - 1).sum()
    limit = max(float(fdtri(between, within, 1 - _SIGNIFICANCE_LEVEL)), _MIN_VARIANCE_RATIO)
    extreme_count = (squares > _EXTREME_STANDARD_ERRORS**2).sum()
    return bool(squares.sum() / between > limit or extreme_count >= 2)
