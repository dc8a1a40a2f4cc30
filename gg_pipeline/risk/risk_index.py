"""The risk index, the score and the risk components (equations 9 to 11), and the ranking."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gg_pipeline.risk.base import Floats
from gg_pipeline.schemas.risk import RISK_COMPONENTS


def _compute_severities(weights: ArrayLike, centroids_g: ArrayLike) -> Floats:
    return np.asarray(np.multiply(weights, np.hypot(*np.asarray(centroids_g, float).T)))


def compute_risk_index(risky_share: float, weights: ArrayLike, centroids_g: ArrayLike) -> float:
    """Compute equation 9: the risky share times the weighted magnitude of the centroids, in g.

    Args:
        risky_share: Share of the driver's seconds outside the safe area, from 0 to 1.
        weights: The k weights of the driver's mixture, which sum to 1.
        centroids_g: Lateral and longitudinal mean of each component, shape (k, 2).
    """
    return risky_share * float(_compute_severities(weights, centroids_g).sum())


def compute_performance_score(risk_index: ArrayLike, baseline: ArrayLike) -> Floats:
    """Compute equation 10: 100 * `baseline` / `risk_index`, capped at 100. Both are in g."""
    risk_index, baseline = np.broadcast_arrays(risk_index, baseline)
    ratio = np.divide(baseline, risk_index, np.ones(baseline.shape), where=risk_index > baseline)
    return np.asarray(100 * ratio)


def compute_risk_contributions(weights: ArrayLike, centroids_g: ArrayLike) -> Floats:
    """Compute equation 11: each component's share of the risk index.

    Args:
        weights: The k weights of one driver's mixture.
        centroids_g: Lateral and longitudinal mean of each component, shape (k, 2).
    """
    # A single centroid at the origin has zero severity, and must still have a share of 1.
    severities_g = np.maximum(_compute_severities(weights, centroids_g), np.finfo(float).tiny)
    return np.asarray(severities_g / severities_g.sum())


def compute_risk_components(gmms: pd.DataFrame) -> pd.DataFrame:
    """Build `risk_components` by summing equation 11 over each pattern of `driver_gmms`."""
    weights = gmms["weight"].to_numpy(float)
    centroids_g = gmms[["lateral_g", "longitudinal_g"]].to_numpy(float)
    shares = np.zeros(len(gmms))
    for rows in gmms.groupby("driver_id").indices.values():
        shares[rows] = compute_risk_contributions(weights[rows], centroids_g[rows])
    by_pattern = gmms.assign(contribution=shares).groupby(list(RISK_COMPONENTS.key))
    return by_pattern["contribution"].sum().reset_index()


def rank_drivers(scores: pd.DataFrame) -> pd.DataFrame:
    """Sort `scores` by `risk_index`, then `driver_id`, and add a `rank` column that starts at 1."""
    ranking = scores.sort_values(["risk_index", "driver_id"], ignore_index=True)
    return ranking.assign(rank=np.arange(1, len(ranking) + 1))
