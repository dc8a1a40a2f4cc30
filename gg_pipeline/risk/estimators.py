"""The safe area and the risk mixture as scikit-learn estimators.

Both take an (n, 2) array of lateral and longitudinal acceleration in g.
"""

# scikit-learn names its input `X`.
# ruff: noqa: N803

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax
from sklearn.base import BaseEstimator, DensityMixin, OutlierMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from gg_pipeline.risk.base import Float32s, Floats, Integers
from gg_pipeline.risk.diagram import CELLS_PER_G, compute_cell_indices
from gg_pipeline.risk.mixtures import compute_log_densities, sweep_mixtures
from gg_pipeline.risk.safe_area import SafeArea, compute_confidence_region, compute_density


def _validate_points(estimator: BaseEstimator, points: ArrayLike, *, reset: bool) -> Float32s:
    """Return `points` transposed, as the pipeline's float32, or raise ValueError."""
    if not reset:
        check_is_fitted(estimator)
    points_g: Float32s = validate_data(estimator, points, dtype=np.float32, reset=reset)
    if points_g.shape[1] != 2:
        raise ValueError(
            f"X has {points_g.shape[1]} feature(s), but must have 2: lateral_g and longitudinal_g."
        )
    return points_g.T


class SafeAreaEstimator(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Equations 1 to 4: the densest connected region of the G-G diagram.

    The grid spans 3 g in each direction, and points beyond it count in its edge cells.

    Args:
        safe_share: Share of the points that the region holds, from 0.5 to 0.999.

    Attributes:
        safe_area_: The region. `safe_area_.outline()` is a shapely polygon in g.
        density_: Each 0.01 g cell's share of the points, shape (601, 601), lateral axis first.
    """

    def __init__(self, safe_share: float = 0.95) -> None:
        self.safe_share = safe_share

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Fit the region to the points `X`, in g. `y` is ignored."""
        check_scalar(self.safe_share, "safe_share", Real, min_val=0.5, max_val=0.999)
        self.density_ = compute_density(*_validate_points(self, X, reset=True))
        region = compute_confidence_region(self.density_, self.safe_share)
        self.safe_area_ = SafeArea.from_grid(region)
        self.offset_ = 0.0
        return self

    def predict(self, X: ArrayLike) -> Integers:
        """Return 1 for each safe point of `X`, in g, and -1 for each risky one."""
        points_g = _validate_points(self, X, reset=False)
        return np.where(self.safe_area_.is_risky(*points_g), -1, 1)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return each point's distance from the region's boundary in g, negative if it is risky."""
        from scipy.ndimage import distance_transform_edt

        cells = compute_cell_indices(*_validate_points(self, X, reset=False))
        grid = self.safe_area_.grid
        inside, outside = (np.asarray(distance_transform_edt(mask)) for mask in (grid, ~grid))
        return np.asarray(np.where(grid, inside - 0.5, 0.5 - outside).take(cells) / CELLS_PER_G)

    def score_samples(self, X: ArrayLike) -> Floats:
        """Return `decision_function(X)`; `offset_` is 0."""
        return self.decision_function(X)


class RiskMixture(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """Equations 7 and 8: a Gaussian mixture of risky points, with its size selected by BIC.

    Args:
        max_components: The largest mixture to try.

    Attributes:
        n_components_: The selected size, k.
        weights_: Shape (k,), in descending order.
        means_: Shape (k, 2), in g.
        covariances_: Shape (k, 2, 2), in g².
        bic_: The BIC of every size tried, starting at 1 component.
    """

    def __init__(self, max_components: int = 30) -> None:
        self.max_components = max_components

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Fit the mixture to the risky points `X`, in g. `y` is ignored."""
        check_scalar(self.max_components, "max_components", Integral, min_val=1)
        lateral_g, longitudinal_g = _validate_points(self, X, reset=True)
        sweep = sweep_mixtures(lateral_g, longitudinal_g, self.max_components)
        self._mixture = mixture = sweep.chosen_mixture
        self.n_components_ = mixture.shape[1]
        self.weights_, self.means_ = mixture[0], mixture[1:3].T
        self.covariances_ = mixture[[3, 5, 5, 4]].T.reshape(-1, 2, 2)
        self.bic_ = sweep.bic
        return self

    def _compute_log_densities(self, points: ArrayLike) -> Floats:
        lateral_g, longitudinal_g = _validate_points(self, points, reset=False)
        return compute_log_densities(lateral_g, longitudinal_g, self._mixture)

    def predict(self, X: ArrayLike) -> Integers:
        """Return the index of the most probable component of each point of `X`, in g."""
        return np.asarray(self._compute_log_densities(X).argmax(axis=1))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return each component's posterior probability for each point of `X`, shape (n, k)."""
        return np.asarray(softmax(self._compute_log_densities(X), axis=1))

    def score_samples(self, X: ArrayLike) -> Floats:
        """Return the logarithm of equation 7 at each point of `X`, in g."""
        return np.asarray(logsumexp(self._compute_log_densities(X), axis=1))

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return the mean log-likelihood of the points `X`, in g. `y` is ignored."""
        return float(self.score_samples(X).mean())
