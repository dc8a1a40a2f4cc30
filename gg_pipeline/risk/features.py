"""The features that drivers are grouped by: the risky share and the instability index."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gg_pipeline.risk.base import Floats, Integers
from gg_pipeline.schemas.risk import DRIVER_FEATURES

_TAIL_SHARE = 0.05


def compute_instability_index(
    lateral_g: ArrayLike, longitudinal_g: ArrayLike, weights: ArrayLike | None = None
) -> float:
    """Compute equation 5: the mean distance of the points from their centroid, in g.

    Args:
        lateral_g: Lateral acceleration of each point.
        longitudinal_g: Longitudinal acceleration of each point.
        weights: Seconds that each point stands for; 1 by default.
    """
    points_g = np.array([lateral_g, longitudinal_g], dtype=float)
    seconds = None if weights is None else np.asarray(weights, float)
    offsets_g = points_g - np.average(points_g, axis=1, weights=seconds, keepdims=True)
    return float(np.average(np.hypot(*offsets_g), weights=seconds))


def compute_tail_magnitude(magnitude_g: Floats, seconds: Integers) -> float:
    """Compute the mean of the largest 5% of `magnitude_g`, each weighted by its `seconds`."""
    order = np.argsort(-magnitude_g, kind="stable")
    cumulative_s = np.minimum(np.cumsum(seconds[order]), seconds.sum() * _TAIL_SHARE)
    return float(np.average(magnitude_g[order], weights=np.diff(cumulative_s, prepend=0)))


def compute_driver_features(profiles: pd.DataFrame, trip_totals: pd.DataFrame) -> pd.DataFrame:
    """Build `driver_features` from `driver_profiles` and the scored trips in `trip_totals`."""
    exposure = ["seconds", "distance_km", "seconds_without_speed"]
    by_driver = trip_totals.groupby("driver_id")[[*exposure, "risky_seconds", "magnitude_sum_g"]]
    totals = by_driver.sum(min_count=1)
    profiles = profiles.set_index("driver_id").loc[totals.index]
    # A slow tracker flattens all magnitudes. The totals are calibrated, and the profile is not.
    scale = totals["magnitude_sum_g"] / totals["seconds"] / profiles["mean_magnitude_g"]
    scale = scale.fillna(1).round(9)
    features = totals.assign(
        risky_share=(totals["risky_seconds"] / totals["seconds"]).clip(upper=1),
        instability_g=profiles["instability_g"] * scale,
        hardest_g=profiles["hardest_g"] * scale,
    )
    return features.reset_index()[DRIVER_FEATURES.names]
