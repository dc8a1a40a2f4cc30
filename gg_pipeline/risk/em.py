"""Expectation-maximization of two-dimensional Gaussian mixtures on cell moments, many at once.

A Gaussian's log-density is linear in 1, x, y, x², y² and xy. The samples of a small cell can
therefore be replaced by the sums of those six terms, and each half of an EM step is one matrix
product whose cost depends on the number of cells, not of samples.

A mixture has a column per component and six rows: weight, mean x, mean y, variance of x, variance
of y and covariance. A batch has shape (6, mixtures, components). No mixture's result depends on
the others in its batch.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gg_pipeline.risk.base import Float32s, Floats, Integers

VARIANCE_FLOOR_G2 = 0.005**2
"""Added to every variance, so that no component collapses onto a quantised sensor's steps."""
_MAX_ITERATIONS = 100
_SPLIT_CANDIDATES, _SMALL_MIXTURE_SIZE = 3, 10
"""In a small mixture a poor split loses much likelihood, and alternatives are cheap to try."""
# Smaller responsibilities have no effect, and subnormal floats are slow.
_MIN_LOG_RESPONSIBILITY = np.float32(-40)


class CellMoments(NamedTuple):
    """The data of a batch. The first axis of each field is the mixture.

    Attributes:
        means: Each cell's mean of each quadratic term, with shape (mixtures, 6, cells).
        sums: Each cell's sums of them, divided by the number of samples in all cells.
        tolerance: The gain in log-likelihood per sample under which EM has converged.
    """

    means: Float32s
    sums: Float32s
    tolerance: Floats

    def take(self, indices: Integers) -> "CellMoments":
        """Return the data of the mixtures at `indices`."""
        return CellMoments(self.means[indices], self.sums[indices], self.tolerance[indices])


def compute_quadratic_terms(lateral_g: ArrayLike, longitudinal_g: ArrayLike) -> Floats:
    """Return 1, x, y, x², y² and xy of each point, with shape (6, n)."""
    x, y = np.asarray(lateral_g, np.float64), np.asarray(longitudinal_g, np.float64)
    return np.array([np.ones_like(x), x, y, x * x, y * y, x * y])


def compute_coefficients(mixture: Floats) -> Floats:
    """Return each quadratic term's coefficient in log(weight * density), along the first axis."""
    weight, x, y, xx, yy, xy = mixture
    determinant = xx * yy - xy * xy
    inverse_yy, inverse_xx, minus_inverse_xy = mixture[3:] / determinant
    linear_x = inverse_xx * x - minus_inverse_xy * y
    linear_y = inverse_yy * y - minus_inverse_xy * x
    normalization = np.log(weight / np.sqrt(determinant * (2 * np.pi) ** 2))
    constant = normalization - (linear_x * x + linear_y * y) / 2
    rows = [constant, linear_x, linear_y, inverse_xx / -2, inverse_yy / -2, minus_inverse_xy]
    return np.array(rows)


def grow_mixtures(cells: CellMoments, max_components: int) -> list[tuple[Floats, Floats]]:
    """Fit batches of 1 to `max_components` components, each from a split of the one before.

    Returns:
        For each size, the batch and each mixture's log-likelihood per sample.
    """
    indices = np.arange(len(cells.tolerance))
    fits = [_run_em(_estimate_mixtures(cells.sums.sum(axis=2, dtype=float, keepdims=True)), cells)]
    while len(fits) < max_components:
        attempts = min(len(fits), _SPLIT_CANDIDATES) if len(fits) < _SMALL_MIXTURE_SIZE else 1
        splits = np.hstack([_split_component(fits[-1][0], rank) for rank in range(attempts)])
        mixtures, likelihoods = _run_em(splits, cells.take(np.tile(indices, attempts)))
        best = likelihoods.reshape(attempts, -1).argmax(axis=0) * len(indices) + indices
        fits.append((mixtures[:, best], likelihoods[best]))
    return fits


def _estimate_mixtures(moments: Floats) -> Floats:
    """Run the M step on responsibility-weighted term sums of shape (mixtures, 6, components)."""
    moments = np.ascontiguousarray(moments.swapaxes(0, 1), np.float64)
    mixtures: Floats = moments / moments[0]
    mixtures[0] = moments[0]
    mixtures[3:5] -= mixtures[1:3] ** 2 - VARIANCE_FLOOR_G2
    mixtures[5] -= mixtures[1] * mixtures[2]
    return mixtures


def _run_em(mixtures: Floats, cells: CellMoments) -> tuple[Floats, Floats]:
    """Iterate each of `mixtures` until it converges. Return them and their log-likelihoods."""
    results, likelihoods = np.empty_like(mixtures), np.full(mixtures.shape[1], -np.inf)
    active = np.arange(len(likelihoods))
    for iteration in range(_MAX_ITERATIONS + 1):
        coefficients = compute_coefficients(mixtures).transpose(1, 2, 0)
        density = np.ascontiguousarray(coefficients, np.float32) @ cells.means
        peak = density.max(axis=1, keepdims=True)
        density -= peak
        np.exp(density.clip(_MIN_LOG_RESPONSIBILITY, 0, out=density), out=density)
        total = density.sum(axis=1, keepdims=True)
        likelihood = (cells.sums[:, :1] * (np.log(total) + peak)).sum(axis=2)[:, 0]
        # The halves of a new split separate slowly at first, so early gains are not convergence.
        is_active = (likelihood - likelihoods[active] >= cells.tolerance) | (iteration <= 2)
        results[:, active], likelihoods[active] = mixtures, likelihood
        if not is_active.any():
            break
        mixtures = _estimate_mixtures((cells.sums / total) @ density.swapaxes(1, 2))
        if not is_active.all():
            active, mixtures = active[is_active], mixtures[:, is_active]
            cells = cells.take(np.flatnonzero(is_active))
    return results, likelihoods


def _split_component(mixtures: Floats, rank: int) -> Floats:
    """Split the component of this `rank` by weight times variance along its major axis."""
    weight, _, _, xx, yy, xy = mixtures
    major_variance = (xx + yy) / 2 + np.hypot((xx - yy) / 2, xy)
    order = np.argsort(weight * (VARIANCE_FLOOR_G2 - major_variance), kind="stable")
    rows, columns = np.arange(len(order)), order[:, rank]
    weight, x, y, xx, yy, xy = mixtures[:, rows, columns]
    angle = np.arctan2(2 * xy, xx - yy) / 2
    # The mean of each half of a Gaussian is sqrt(2 / pi) standard deviations from the centre.
    shift = np.sqrt(2 / np.pi * major_variance[rows, columns])
    dx, dy = shift * np.cos(angle), shift * np.sin(angle)
    covariance = xx - dx * dx, yy - dy * dy, xy - dx * dy
    extended = np.dstack([mixtures, np.array([weight / 2, x + dx, y + dy, *covariance])])
    extended[:, rows, columns] = weight / 2, x - dx, y - dy, *covariance
    return extended
