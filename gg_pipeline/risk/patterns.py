"""The eight risky driving patterns (Table III), of mixture components and of samples."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from gg_pipeline.risk.base import Integers, ReferenceModel
from gg_pipeline.risk.mixtures import MIXTURE_COLUMNS, compute_log_densities
from gg_pipeline.schemas.table import PATTERNS
from gg_pipeline.settings import RiskSettings

_BATCH_SIZE = 20_000
_THRESHOLD_QUANTILE = 0.1


class Thresholds(ReferenceModel):
    """Up to `lateral_g` a point is straight; up to `longitudinal_g` it is pure cornering."""

    lateral_g: float = Field(ge=0)
    longitudinal_g: float = Field(ge=0)

    @classmethod
    def from_settings(cls, settings: RiskSettings) -> Self:
        """Return the fixed thresholds in `settings`."""
        return cls(
            lateral_g=settings.lateral_threshold_g, longitudinal_g=settings.longitudinal_threshold_g
        )

    @classmethod
    def from_components(cls, components: pd.DataFrame, settings: RiskSettings) -> Self:
        """Return the fixed thresholds, or the 10th percentiles of the absolute centroids."""
        if settings.pattern_thresholds == "fixed" or components.empty:
            return cls.from_settings(settings)
        centroids_g = components[["lateral_g", "longitudinal_g"]].abs()
        return cls.model_validate(centroids_g.quantile(_THRESHOLD_QUANTILE).to_dict())


def classify_patterns(
    lateral_g: ArrayLike, longitudinal_g: ArrayLike, thresholds: Thresholds
) -> Integers:
    """Apply Table III to each point, in g, and return indices into `PATTERNS`."""
    is_right, is_braking = np.less_equal(lateral_g, 0), np.less_equal(longitudinal_g, 0)
    is_straight = np.abs(lateral_g) <= thresholds.lateral_g
    is_steady = np.abs(longitudinal_g) <= thresholds.longitudinal_g
    indices: Integers = np.select(
        [is_straight, is_steady],
        [PATTERNS.index("acceleration") + is_braking, PATTERNS.index("left_cornering") + is_right],
        PATTERNS.index("left_turn_acceleration") + 2 * is_right + is_braking,
    )
    return indices


def name_patterns(
    lateral_g: ArrayLike, longitudinal_g: ArrayLike, thresholds: Thresholds
) -> NDArray[np.str_]:
    """Apply Table III to each point, in g, and return the names of the patterns."""
    return np.array(PATTERNS)[classify_patterns(lateral_g, longitudinal_g, thresholds)]


def label_risky_samples(risky_samples: pd.DataFrame, gmms: pd.DataFrame) -> NDArray[np.int8]:
    """Return the pattern of each sample's most probable component, as an index into `PATTERNS`.

    Args:
        risky_samples: Rows with `driver_id`, `lateral_g` and `longitudinal_g`.
        gmms: Rows of `driver_gmms`. Samples of a driver with no component get -1.
    """
    labels = np.full(len(risky_samples), -1, dtype=np.int8)
    lateral_g, longitudinal_g = risky_samples[["lateral_g", "longitudinal_g"]].to_numpy(float).T
    mixtures = gmms[MIXTURE_COLUMNS].to_numpy(float).T
    patterns = pd.Index(PATTERNS).get_indexer(pd.Index(gmms["pattern"]))
    sample_rows = risky_samples.groupby("driver_id", observed=True).indices
    for driver_id, components in gmms.groupby("driver_id", observed=True).indices.items():
        rows = np.asarray(sample_rows.get(driver_id, []), np.int64)
        for batch in np.array_split(rows, len(rows) // _BATCH_SIZE + 1):
            densities = compute_log_densities(
                lateral_g[batch], longitudinal_g[batch], mixtures[:, components]
            )
            labels[batch] = patterns[components][densities.argmax(axis=1)]
    return labels
