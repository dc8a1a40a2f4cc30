"""The Poisson regression of crashes on one predictor, its power, and the Gini index."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

CONFIDENCE = 0.95
POWER = 0.8


class PoissonFit(NamedTuple):
    """The model: expected crashes = distance_km × exp(intercept + slope × predictor)."""

    intercept: float
    slope: float
    model_error: float
    """The slope's standard error if crashes are independent and Poisson."""
    clustered_error: float
    """Its standard error clustered by driver, with Mancl and DeRouen's bias correction."""
    driver_count: int

    def compute_rate_ratio(self) -> tuple[float, float, float]:
        """Return the rate ratio per unit of the predictor, and the ends of its 95% interval."""
        from scipy.stats import t

        # With few crashes the clustered error is noisy, and too small as often as too large.
        error = max(self.clustered_error, self.model_error)
        margin = t.ppf((1 + CONFIDENCE) / 2, self.driver_count - 1) * error
        with np.errstate(over="ignore"):
            ratio, low, high = np.exp(self.slope + np.array([0, -margin, margin])).tolist()
        return ratio, low, high

    def predict_crashes(self, predictor: ArrayLike, distance_km: ArrayLike) -> NDArray[np.float64]:
        """Return the expected crash count of each row."""
        rate_per_km = np.exp(self.intercept + self.slope * np.asarray(predictor, float))
        return np.asarray(np.multiply(distance_km, rate_per_km))


def fit_poisson(
    crash_count: ArrayLike, predictor: ArrayLike, distance_km: ArrayLike, driver_id: ArrayLike
) -> PoissonFit:
    """Fit an unpenalized Poisson regression with the logarithm of distance as the offset.

    Args:
        crash_count: Each row's crashes. Rows with crashes must have different predictors.
        predictor: Each row's predictor, such as log2 of the relative risk.
        distance_km: Each row's exposure, above 0.
        driver_id: Each row's cluster.
    """
    from sklearn.linear_model import PoissonRegressor

    counts, distance = np.asarray(crash_count, float), np.asarray(distance_km, float)
    design = np.column_stack([np.ones(len(counts)), predictor])
    # Rates weighted by exposure have the likelihood of counts with an offset. Exposure is in
    # expected crashes, so that the solver's tolerance does not depend on the crash rate.
    mean_rate = counts.sum() / distance.sum()
    exposure = distance * mean_rate
    model = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-9)
    model.fit(design[:, 1:], counts / exposure, sample_weight=exposure)
    expected = exposure * model.predict(design[:, 1:])

    cluster = pd.factorize(np.asarray(driver_id))[0]
    gradients, information = np.zeros((cluster.max() + 1, 2)), np.zeros((cluster.max() + 1, 2, 2))
    np.add.at(gradients, cluster, design * (counts - expected)[:, None])
    np.add.at(information, cluster, np.einsum("n,ni,nj->nij", expected, design, design))
    total_information = information.sum(axis=0)
    # One Newton step estimates how the coefficients move when each driver is left out.
    influence = np.linalg.pinv(total_information - information) @ gradients[:, :, None]
    return PoissonFit(
        intercept=float(model.intercept_ + np.log(mean_rate)),
        slope=float(model.coef_[0]),
        model_error=float(np.sqrt(np.linalg.inv(total_information)[1, 1])),
        clustered_error=float(np.linalg.norm(influence[:, 1])),
        driver_count=len(gradients),
    )


def estimate_crashes_needed(
    predictor: ArrayLike, distance_km: ArrayLike, rate_ratio: float
) -> float:
    """Return the crash count at which `rate_ratio` is detected with 80% power.

    The result is infinite if the predictor is constant.

    Args:
        predictor: Each row's predictor. `rate_ratio` is per unit of it.
        distance_km: Each row's exposure.
        rate_ratio: The effect to detect.
    """
    from scipy.stats import norm

    values, weights = np.asarray(predictor, float), np.asarray(distance_km, float)
    if np.ptp(values) < 1e-3:
        return np.inf
    variance = np.cov(values, aweights=weights, ddof=0)
    z_sum = norm.ppf((1 + CONFIDENCE) / 2) + norm.ppf(POWER)
    return float(np.ceil(z_sum**2 / (variance * np.log(rate_ratio) ** 2)))


def compute_gini(crash_count: ArrayLike, prediction: ArrayLike) -> float:
    """Return the Gini index: twice the area between the diagonal and the crashes' Lorenz curve.

    It is 0 for a random or constant order, and near 1 if the crashes are in the top few rows.

    Args:
        crash_count: Each row's crashes; at least one in all.
        prediction: Each row's predicted crashes, which order the rows.
    """
    from scipy.stats import rankdata

    ranks = rankdata(np.asarray(prediction, float))
    mean_rank = np.average(ranks, weights=np.asarray(crash_count, float))
    return float((2 * mean_rank - 1) / len(ranks) - 1)
