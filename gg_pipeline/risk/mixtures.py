"""Gaussian mixtures of the risky samples (equations 7 and 8), and the choice of their size.

A mixture is laid out as in `em`. x is lateral and y longitudinal, in g.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gg_pipeline.risk.base import Float32s, Floats
from gg_pipeline.risk.diagram import compute_cell_indices
from gg_pipeline.risk.em import (
    CellMoments,
    compute_coefficients,
    compute_quadratic_terms,
    grow_mixtures,
)
from gg_pipeline.risk.risk_index import compute_risk_index
from gg_pipeline.schemas.risk import BIC_CURVES, MIXTURE_COMPONENTS

MIXTURE_COLUMNS = MIXTURE_COMPONENTS.names[2:]
"""The columns that hold a mixture's six rows, in order."""
MIN_MAGNITUDE_RATIO = 0.95
_TOLERANCE_PER_SAMPLE, _TOTAL_TOLERANCE = 2e-4, 0.3
_MAX_BATCH_CELLS = 8192
"""Keeps a batch's working arrays in the processor's cache."""


class Sweep(NamedTuple):
    """The mixtures of 1, 2, 3... components. `knee` and `chosen` index them."""

    mixtures: list[Floats]
    bic: Floats
    magnitude_ratio: Floats
    knee: int
    chosen: int

    @property
    def chosen_mixture(self) -> Floats:
        """The selected mixture, with its components in descending order of weight."""
        mixture = self.mixtures[self.chosen]
        mixture = mixture[:, np.argsort(-mixture[0], kind="stable")]
        mixture[0] /= mixture[0].sum()
        return mixture


def compute_log_densities(
    lateral_g: ArrayLike, longitudinal_g: ArrayLike, mixture: Floats
) -> Floats:
    """Compute the terms of equation 7: log(weight * density) by point and component, shape (n, k).

    Args:
        lateral_g: Lateral acceleration of each point.
        longitudinal_g: Longitudinal acceleration of each point.
        mixture: Shape (6, k): weights, lateral and longitudinal means in g, then lateral
            variances, longitudinal variances and covariances in g².
    """
    return compute_quadratic_terms(lateral_g, longitudinal_g).T @ compute_coefficients(mixture)


def compute_bic(log_likelihood: ArrayLike, component_count: ArrayLike, sample_count: int) -> Floats:
    """Compute equation 8 from the total `log_likelihood` of a two-dimensional mixture.

    Each component has six parameters, and the weights sum to 1.
    """
    parameter_count = np.multiply(6, component_count) - 1
    return np.asarray(np.multiply(-2, log_likelihood) + parameter_count * np.log(sample_count))


def _find_knee(curve: Floats) -> int:
    """Return Kneedle's knee: the point furthest below the diagonal of the bounding box."""
    distance = np.linspace(curve.max(), curve.min(), len(curve)) - curve
    return int(np.argmax(distance) if distance.max() > 0 else np.argmin(curve))


def sweep_mixtures(lateral_g: Float32s, longitudinal_g: Float32s, max_components: int) -> Sweep:
    """Fit mixtures of 1 to `max_components` components to at least one point, and select one."""
    return _sweep_point_sets([np.stack([lateral_g, longitudinal_g])], max_components)[0]


def _sweep_point_sets(point_sets: Sequence[Float32s], max_components: int) -> list[Sweep]:
    """Sweep each array of shape (2, n). Those with similar numbers of cells share a batch."""
    moments, groups = [], defaultdict(list)
    for index, points_g in enumerate(point_sets):
        cells, cell_count = _compute_cell_moments(points_g)
        moments.append(cells)
        groups[cells.means.shape[2], min(max_components, cell_count)].append(index)
    sweeps = {}
    for (padded_count, size), indices in groups.items():
        batch_size = max(_MAX_BATCH_CELLS // padded_count, 1)
        for start in range(0, len(indices), batch_size):
            batch = indices[start : start + batch_size]
            fields = zip(*(moments[index] for index in batch), strict=True)
            fits = grow_mixtures(CellMoments(*map(np.concatenate, fields)), size)
            for row, index in enumerate(batch):
                own_fits = [(mixtures[:, row], values[row]) for mixtures, values in fits]
                sweeps[index] = _select_size(point_sets[index], own_fits)
    return [sweeps[index] for index in range(len(point_sets))]


def _compute_cell_moments(points_g: Float32s) -> tuple[CellMoments, int]:
    """Return a batch of one, padded with empty cells to a common size, and its occupied count."""
    sample_count = points_g.shape[1]
    _, cell = np.unique(compute_cell_indices(*points_g), return_inverse=True)
    sums = np.array([np.bincount(cell, term) for term in compute_quadratic_terms(*points_g)])
    cell_count = sums.shape[1]
    padding = (0, 0), (0, -cell_count % 2 ** max(cell_count.bit_length() - 3, 5))
    return CellMoments(
        np.pad(sums / sums[0], padding, "edge")[None].astype(np.float32),
        np.pad(sums / sample_count, padding)[None].astype(np.float32),
        np.array([max(_TOLERANCE_PER_SAMPLE, _TOTAL_TOLERANCE / sample_count)]),
    ), cell_count


def _select_size(points_g: Float32s, fits: Sequence[tuple[Floats, float]]) -> Sweep:
    (mixtures, likelihoods), sample_count = zip(*fits, strict=True), points_g.shape[1]
    sizes = np.arange(1, len(fits) + 1)
    curve = compute_bic(sample_count * np.array(likelihoods), sizes, sample_count)
    severity_g = np.array([compute_risk_index(1, each[0], each[1:3].T) for each in mixtures])
    mean_g = np.hypot(*points_g).mean(dtype=np.float64)
    ratio = severity_g / mean_g if mean_g else np.ones(len(fits))
    knee = _find_knee(curve)
    # The first mixture that reaches the ratio or, if none does, the closest.
    chosen = knee + int(np.argmax(np.minimum(ratio[knee:], MIN_MAGNITUDE_RATIO)))
    return Sweep(list(mixtures), curve, ratio, knee, chosen)


def fit_mixtures(
    risky_samples: pd.DataFrame, max_components: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Build `mixture_components` and `bic_curves` for each driver in `risky_samples`."""
    if risky_samples.empty:
        return MIXTURE_COMPONENTS.empty(), BIC_CURVES.empty()
    points_g = risky_samples[["lateral_g", "longitudinal_g"]].to_numpy(np.float32)
    components, curves = [], []
    driver_rows = risky_samples.groupby("driver_id", observed=True).indices
    sweeps = _sweep_point_sets([points_g[rows].T for rows in driver_rows.values()], max_components)
    for driver_id, sweep in zip(driver_rows, sweeps, strict=True):
        components += [
            (driver_id, index + 1, *parameters)
            for index, parameters in enumerate(sweep.chosen_mixture.T)
        ]
        curves += [
            (driver_id, index + 1, bic, ratio, index == sweep.knee, index == sweep.chosen)
            for index, (bic, ratio) in enumerate(zip(sweep.bic, sweep.magnitude_ratio, strict=True))
        ]
    return (
        pd.DataFrame(components, columns=MIXTURE_COMPONENTS.names).astype({"component": "int32"}),
        pd.DataFrame(curves, columns=BIC_CURVES.names).astype({"components": "int32"}),
    )
