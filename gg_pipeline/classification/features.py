"""Section 4.2: the five features of each trip, from its summaries and its traffic level."""

import numpy as np
import pandas as pd

from gg_pipeline.classification.array_types import IntArray
from gg_pipeline.classification.ratings import compute_median_labels
from gg_pipeline.schemas.classification import STYLE_FEATURES, SUDDEN_COUNT_COLUMNS, TRAFFIC_LEVELS
from gg_pipeline.trip_keys import TRIP_KEY

ROUTE_KM = 18.0
MIN_DISTANCE_KM = 1.0

EVENT_SCALE = np.array([1.0, 3.0, 8.0])
"""By traffic level: the seconds of ordinary driving that reach its threshold, relative to low."""
CONGESTED_KMH = (20.0, 12.0)
"""Mean speeds, stops included, under which traffic is estimated as medium and as high."""


def build_style_features(
    accelerations: pd.DataFrame, violations: pd.DataFrame, ratings: pd.DataFrame
) -> pd.DataFrame:
    """Return `style_features`. It needs no samples, so ratings also apply after retention.

    Args:
        accelerations: `trip_accelerations` rows of any drivers.
        violations: Their `trip_violations` rows.
        ratings: The rows that `check_ratings` returns, for their traffic levels.
    """
    if accelerations.empty:
        return STYLE_FEATURES.empty()
    trips = accelerations.merge(violations, on=TRIP_KEY, how="left")
    rated_traffic = _get_rated_traffic(trips[TRIP_KEY], ratings)
    estimated_traffic = np.digitize(trips["mean_speed_kmh"], CONGESTED_KMH)
    traffic = np.where(rated_traffic >= 0, rated_traffic, estimated_traffic)
    counts = {
        name: np.choose(traffic, trips[columns].to_numpy().T)
        for name, columns in SUDDEN_COUNT_COLUMNS.items()
    }
    distance_km = np.maximum(trips["distance_km"].to_numpy(), MIN_DISTANCE_KM)
    rate_per_event = ROUTE_KM / distance_km / EVENT_SCALE[traffic]
    return trips.assign(
        traffic_level=pd.Index(TRAFFIC_LEVELS)[traffic],
        traffic_source=np.where(rated_traffic >= 0, "rated", "estimated"),
        sudden_acceleration_rate=counts["sudden_accelerations"] * rate_per_event,
        sudden_braking_rate=counts["sudden_brakings"] * rate_per_event,
        **counts,
    )[STYLE_FEATURES.names]


def _get_rated_traffic(keys: pd.DataFrame, ratings: pd.DataFrame) -> IntArray:
    """Return each trip's index in `TRAFFIC_LEVELS`: its own rating, its driver's, or -1."""
    if ratings["traffic_level"].isna().all():
        return np.full(len(keys), -1)
    labels = compute_median_labels(ratings, "traffic_level", TRAFFIC_LEVELS)
    by_trip, by_driver = (
        rows.merge(labels, on=TRIP_KEY, how="left")["traffic_level"]
        for rows in (keys, keys.assign(trip_id=""))
    )
    return pd.Index(TRAFFIC_LEVELS).get_indexer(pd.Index(by_trip.fillna(by_driver)))
