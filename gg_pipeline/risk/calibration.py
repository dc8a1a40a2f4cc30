"""Put a slow or noisy recorder's trips on the scale of the reference's best ones.

The reference holds the fleet's G-G diagram as several slow trackers would have recorded it, and
under several amounts of smoothing. A trip is scored against the diagram that is degraded as the
trip is: its safe area holds as large a share of it as the reference's holds of the original, and
a factor on the accelerations makes the calm drivers' risk equal in both.
"""

from __future__ import annotations

import base64
import zlib
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Annotated, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, model_validator

from gg_pipeline.risk.base import Floats, Integers, ReferenceModel
from gg_pipeline.risk.diagram import (
    CELL_COUNT,
    CELLS_PER_G,
    GRID_SIZE,
    compute_cell_centres,
    compute_cell_indices,
    decode_cell_counts,
    encode_cell_counts,
)
from gg_pipeline.risk.safe_area import SafeArea, compute_confidence_region
from gg_pipeline.risk.signal_quality import Degradation, smooth_accelerations
from gg_pipeline.schemas.preprocessing import SLOW_CHANNELS, THINNED_INTERVALS_S

Thinning = Callable[[pd.DataFrame], Iterable[tuple[NDArray[np.floating], float]]]
"""From samples to each slow tracker's G-G points and noise, as `preprocessing.thin_samples`."""

_LEVELS_S2 = (0, 0.3, 0.8, 2, 5, 16)
"""The lateral kernel variances of the smoothed diagrams."""
_RATIOS = (0, 1)
"""Their longitudinal kernel variances, as shares of the lateral one."""
_SMOOTHED_COUNT = len(_LEVELS_S2) * len(_RATIOS)
_THINNED_COUNT = len(SLOW_CHANNELS) * len(THINNED_INTERVALS_S)
_DEVIATION_PER_S, _DEVIATION_PER_G = 0.055, 2.0
"""The relative error that calibration leaves, per second of kernel width and per g of noise."""


def _decode_counts(text: str) -> tuple[Integers, Integers]:
    return decode_cell_counts(base64.b64decode(text))


def _validate_counts(text: str) -> str:
    try:
        cells, counts = _decode_counts(text)
    except zlib.error as error:
        raise ValueError(f"a diagram is damaged: {error}") from None
    if not counts.any() or cells.max() >= CELL_COUNT:
        raise ValueError("a diagram is empty or leaves the grid")
    return text


def _count_points(lateral_g: Floats, longitudinal_g: Floats) -> str:
    cells, counts = np.unique(compute_cell_indices(lateral_g, longitudinal_g), return_counts=True)
    return base64.b64encode(encode_cell_counts(cells, counts)).decode()


_Counts = Annotated[str, Field(max_length=2_000_000), AfterValidator(_validate_counts)]
_Amount = Annotated[float, Field(ge=0, le=100)]


class Diagram(ReferenceModel):
    """Cell counts, compressed and in base 64, of the calm drivers and of the others."""

    calm: _Counts
    others: _Counts
    noise_g: _Amount = 0
    """What a slow tracker's noise estimate reads on these roads when there is no noise."""


class Calibration(ReferenceModel):
    """The base signal, and the fleet's diagram under each degradation."""

    base_signal: tuple[_Amount, _Amount, _Amount, _Amount]
    calm_share: float = Field(ge=0, le=1)
    smoothed: tuple[Diagram, ...] = Field(min_length=_SMOOTHED_COUNT, max_length=_SMOOTHED_COUNT)
    thinned: tuple[Diagram, ...]
    """Empty if the base signal is slow itself, or has no positions."""

    @model_validator(mode="after")
    def _validate_thinned(self) -> Self:
        if len(self.thinned) not in (0, _THINNED_COUNT):
            raise ValueError(f"there must be 0 or {_THINNED_COUNT} thinned diagrams")
        return self

    @classmethod
    def from_samples(
        cls,
        calm: pd.DataFrame,
        others: pd.DataFrame,
        calm_share: float,
        base_signal: tuple[float, float, float, float],
        thin: Thinning | None,
    ) -> Self:
        """Degrade whole trips that have `base_signal`, of `calm` drivers and of the `others`."""

        def count_smoothed(samples: pd.DataFrame) -> Iterable[str]:
            samples = samples.dropna(subset=["lateral_g", "longitudinal_g"])
            for level_s2 in _LEVELS_S2:
                lateral_g = smooth_accelerations(samples, "lateral_g", level_s2)
                for ratio in _RATIOS:
                    forward_g = smooth_accelerations(samples, "longitudinal_g", ratio * level_s2)
                    yield _count_points(lateral_g, forward_g)

        smoothed = zip(count_smoothed(calm), count_smoothed(others), strict=True)
        thinned = [
            Diagram(calm=_count_points(*calm_g), others=_count_points(*others_g), noise_g=noise_g)
            for (calm_g, noise_g), (others_g, _) in (
                zip(thin(calm), thin(others), strict=False) if thin else ()
            )
            if calm_g.size and others_g.size
        ]
        return cls(
            base_signal=base_signal,
            calm_share=round(calm_share, 4),
            smoothed=tuple(Diagram(calm=first, others=second) for first, second in smoothed),
            thinned=tuple(thinned) if len(thinned) == _THINNED_COUNT else (),
        )

    def interpolate_diagrams(self, degradation: Degradation) -> list[tuple[float, Diagram]]:
        """Return the stored diagrams that are nearest to `degradation`, with their weights."""
        if degradation.slow_interval_s:
            first = int(degradation.slow_channel_index) * len(THINNED_INTERVALS_S)
            diagrams = (self.smoothed[0], *self.thinned[first : first + len(THINNED_INTERVALS_S)])
            weights = _compute_node_weights(degradation.slow_interval_s, (1, *THINNED_INTERVALS_S))
        else:
            lateral_s2, longitudinal_s2 = degradation[:2]
            level_s2 = max(lateral_s2, (lateral_s2 + longitudinal_s2) / 2)
            diagrams, weights = (
                self.smoothed,
                np.outer(
                    _compute_node_weights(level_s2**0.5, np.sqrt(_LEVELS_S2)),
                    _compute_node_weights(longitudinal_s2 / level_s2 if level_s2 else 0, _RATIOS),
                ).ravel(),
            )
        return [pair for pair in zip(weights.tolist(), diagrams, strict=True) if pair[0]]


def _compute_node_weights(value: float, nodes: Iterable[float]) -> Floats:
    nodes = list(nodes)
    return np.array([np.interp(value, nodes, unit) for unit in np.eye(len(nodes))])


class DegradedArea(NamedTuple):
    """The safe area for one degradation, and the factors that undo it."""

    area: SafeArea
    risk_scale: float = 1
    """The factor on a risky second's accelerations."""
    magnitude_scale: float = 1
    """The factor on the mean magnitude of all seconds."""
    scale_deviation: float = 0


def _compute_densities(calibration: Calibration, degradation: Degradation) -> tuple[Floats, Floats]:
    """Return the degraded density of the calm drivers, and of the whole fleet."""
    from scipy.ndimage import gaussian_filter

    diagrams, densities = calibration.interpolate_diagrams(degradation), np.zeros((2, CELL_COUNT))
    for weight, diagram in diagrams:
        for density, text in zip(densities, (diagram.calm, diagram.others), strict=True):
            cells, counts = _decode_counts(text)
            density[cells] += weight * counts / counts.sum()
    # A slow trip's estimate includes its road's curves, so only a clear excess counts as noise.
    apparent_g = 2 * sum(weight * diagram.noise_g for weight, diagram in diagrams)
    noise_g = np.sqrt(np.maximum(np.square(degradation[2:4]) - apparent_g**2, 0))
    grids = densities.reshape(2, GRID_SIZE, GRID_SIZE)
    calm, others = gaussian_filter(grids, (0, *noise_g * CELLS_PER_G), mode="constant")
    return calm, calibration.calm_share * calm + (1 - calibration.calm_share) * others


@lru_cache(maxsize=1024)
def fit_degraded_area(
    area: SafeArea, calibration: Calibration, degradation: Degradation
) -> DegradedArea:
    """Return what replaces the reference's `area` for trips with this `degradation`."""
    if not any(degradation):
        return DegradedArea(area)
    original_calm, original_fleet = _compute_densities(calibration, Degradation())
    degraded_calm, degraded_fleet = _compute_densities(calibration, degradation)
    region = compute_confidence_region(degraded_fleet, original_fleet[area.grid].sum())
    magnitude_g = np.hypot(*compute_cell_centres(np.arange(CELL_COUNT))).reshape(area.grid.shape)
    original_g, degraded_g = original_calm * magnitude_g, degraded_calm * magnitude_g
    width_s, noise_g = max(degradation[:2]) ** 0.5, max(degradation[2:4])
    return DegradedArea(
        SafeArea.from_grid(region),
        float(original_g[~area.grid].sum() / max(degraded_g[~region].sum(), 1e-12)) or 1,
        float(original_g.sum() / max(degraded_g.sum(), 1e-12)),
        _DEVIATION_PER_S * width_s + _DEVIATION_PER_G * noise_g,
    )
