"""Small inputs for the style tests."""

import numpy as np
import pandas as pd

from gg_pipeline.classification import build_style_features, check_ratings, summarize_accelerations
from gg_pipeline.classification.fuzzy import FIXED_PEAKS
from gg_pipeline.geodesy import GRAVITY_MPS2
from gg_pipeline.schemas.classification import MODEL_INPUTS, STYLE_FEATURES, STYLES, TRIP_VIOLATIONS


def build_samples(speed_mps, *, second=None, trip="t", driver="d", acceleration_mps2=np.nan):
    """Build cleaned samples. Without `acceleration_mps2` they are those of a speed-only trip."""
    speed_mps = np.asarray(speed_mps, np.float32)
    second = np.arange(len(speed_mps)) if second is None else np.asarray(second)
    return pd.DataFrame(
        {
            "driver_id": pd.Categorical(np.broadcast_to(driver, len(speed_mps))),
            "trip_id": pd.Categorical(np.broadcast_to(trip, len(speed_mps))),
            "recorded_at": pd.to_datetime(second, unit="s", utc=True).as_unit("us"),
            "speed_mps": speed_mps,
            "longitudinal_g": np.float32(np.divide(acceleration_mps2, GRAVITY_MPS2)),
        }
    )


def compute_features(samples, traffic_levels=None, smoothing_s2=0.0):
    """Return `style_features`. `traffic_levels` maps driver d's trip ids, or None for all."""
    trips = samples[["driver_id", "trip_id"]].drop_duplicates().astype("str")
    accelerations = summarize_accelerations(
        samples, trips.assign(longitudinal_smoothing_s2=smoothing_s2, slow_interval_s=np.nan)
    )
    ratings = pd.DataFrame((traffic_levels or {}).items(), columns=["trip_id", "traffic_level"])
    checked_ratings, _ = check_ratings(ratings.assign(driver_id="d"))
    return build_style_features(accelerations, TRIP_VIOLATIONS.empty(), checked_ratings)


def build_fleet_features(styles, trips=4, seed=0):
    """Build `style_features` for drivers d00, d01... near the fixed membership peaks."""
    rng = np.random.default_rng(seed)
    ranks = np.repeat([STYLES.index(style) for style in styles], trips)
    inputs = FIXED_PEAKS.T[ranks] * rng.normal(1, 0.04, (len(ranks), 5))
    return (
        pd.DataFrame(inputs, columns=MODEL_INPUTS)
        .assign(
            driver_id=np.repeat([f"d{n:02}" for n in range(len(styles))], trips),
            trip_id=[f"t{n:04}" for n in range(trips)] * len(styles),
            distance_km=rng.uniform(5, 20, len(ranks)),
            traffic_level="low",
            traffic_source="estimated",
            sudden_accelerations=1,
            sudden_brakings=1,
            approximate=False,
        )
        .loc[:, STYLE_FEATURES.names]
    )


def build_driver_ratings(styles):
    ids = [f"d{n:02}" for n in range(len(styles))]
    return check_ratings(pd.DataFrame({"driver_id": ids, "rater": "a", "style": styles}))[0]


def get_protocol_rows(comparison, protocol):
    """Return the `models` rows of `protocol`, indexed by model."""
    return comparison.models[comparison.models["protocol"] == protocol].set_index("model")
