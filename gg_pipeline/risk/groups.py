"""Risk levels: Ward's groups where groups exist, and Table II's proportions on a continuum."""

from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from gg_pipeline.risk.base import Floats, Integers, Mask, ReferenceModel
from gg_pipeline.risk.clustering import (
    HeterogeneityTest,
    cluster_without_singletons,
    compute_feature_scale,
    group_singletons,
    has_separated_groups,
)
from gg_pipeline.settings import RiskSettings

_LOW_SHARE, _HIGH_SHARE = 53 / 71, 5 / 71
"""The shares of low-risk and high-risk drivers in Table II."""
_LEARNING_RATE = 0.01
_MAX_ITERATIONS = 300

_Coordinate = Annotated[float, Field(ge=-100, le=100)]
_Scale = Annotated[float, Field(ge=1e-9, le=100)]
GroupingRule = Literal["ward", "proportions", "ungrouped"]


def _find_nearest_centre(points: Floats, centres: Floats) -> Integers:
    nearest: Integers = np.square(points[:, None] - centres).sum(axis=2).argmin(axis=1)
    return nearest


def _compute_means(points: Floats, labels: Integers) -> Floats:
    return np.array([points[labels == label].mean(axis=0) for label in np.unique(labels)])


class Groups(ReferenceModel):
    """The risk groups, safest first."""

    scale: tuple[_Scale, _Scale]
    """The standard deviations of risky share and instability."""
    centres: tuple[tuple[_Coordinate, _Coordinate], ...] = Field(min_length=1, max_length=12)
    risk_cuts: tuple[Annotated[float, Field(ge=0, le=10)], ...] | None = None
    """The risk indices between the groups. Without them, the nearest centre decides."""

    @model_validator(mode="after")
    def _validate_cuts(self) -> Self:
        cuts = self.risk_cuts
        if cuts is not None and (len(cuts) != len(self.centres) - 1 or list(cuts) != sorted(cuts)):
            raise ValueError("risk_cuts must ascend, with one value between each pair of centres")
        return self

    @classmethod
    def from_labels(cls, points: Floats, labels: Integers) -> Self:
        """Fit centres so that as many drivers as possible are nearest to their own group's.

        Ward's boundaries are not midway between the means, so the means are adjusted by learning
        vector quantisation.
        """
        scale = compute_feature_scale(points)
        scaled = points / scale
        centres = _compute_means(scaled, labels)
        best_centres, min_error_count = centres, len(points) + 1
        for _ in range(_MAX_ITERATIONS):
            nearest = _find_nearest_centre(scaled, centres)
            errors = np.flatnonzero(nearest != labels)
            if len(errors) < min_error_count:
                best_centres, min_error_count = centres, len(errors)
            if not min_error_count:
                break
            step = np.zeros_like(centres)
            for group, sign in ((labels[errors], 1), (nearest[errors], -1)):
                np.add.at(step, group, sign * (scaled[errors] - centres[group]))
            centres = centres + _LEARNING_RATE * step / len(errors)
        return cls(scale=scale.tolist(), centres=(best_centres * scale).tolist())

    @classmethod
    def from_proportions(cls, points: Floats, risk_index: Floats) -> Self:
        """Cut three or more drivers by `risk_index` at Table II's proportions."""
        ascending, count = np.sort(risk_index), len(risk_index)
        ranks = np.array([round(count * _LOW_SHARE), count - max(round(count * _HIGH_SHARE), 1)])
        cuts = (ascending[ranks - 1] + ascending[ranks]) / 2
        # Tied drivers, or a very small fleet, can leave a band empty.
        occupied = np.unique(np.searchsorted(cuts, risk_index))
        cuts = cuts[occupied[:-1]]
        return cls(
            scale=compute_feature_scale(points).tolist(),
            centres=_compute_means(points, np.searchsorted(cuts, risk_index)).tolist(),
            risk_cuts=cuts.tolist(),
        )

    @property
    def rule(self) -> GroupingRule:
        """The rule that produced the groups."""
        if len(self.centres) == 1:
            return "ungrouped"
        return "ward" if self.risk_cuts is None else "proportions"

    def assign_groups(self, points: Floats, risk_index: Floats) -> Integers:
        """Return each driver's group, from their two features and their risk index in g."""
        if self.risk_cuts is not None:
            return np.searchsorted(self.risk_cuts, risk_index)
        return _find_nearest_centre(points / self.scale, np.divide(self.centres, self.scale))

    def assign_levels(self, points: Floats, risk_index: Floats) -> NDArray[np.str_]:
        """Return each driver's risk level, from their two features and their risk index in g."""
        medium_count = len(self.centres) - 2
        names = ["ungrouped"] if medium_count < 0 else ["low", *["medium"] * medium_count, "high"]
        return np.array(names)[self.assign_groups(points, risk_index)]


class Grouping(NamedTuple):
    """The groups, the drivers whose mean is the baseline, and the silhouette of each count."""

    groups: Groups
    in_baseline: Mask
    silhouettes: dict[int, float]


def fit_groups(
    points: Floats,
    risk_index: Floats,
    is_outlier: Mask,
    settings: RiskSettings,
    is_heterogeneous: HeterogeneityTest,
) -> Grouping:
    """Group three or more drivers.

    Args:
        points: Each driver's risky share and instability.
        risk_index: Each driver's risk index, in g.
        is_outlier: The drivers to leave out of the groups and the baseline.
        settings: `grouping` and `max_groups` apply.
        is_heterogeneous: Tests whether the drivers in a mask differ by more than noise.
    """
    order = np.lexsort((points[:, 1], points[:, 0]))
    points, risk_index, is_outlier = points[order], risk_index[order], is_outlier[order]
    inverse = np.argsort(order)

    def test_sorted_rows(mask: Mask) -> bool:
        return is_heterogeneous(mask[inverse])

    partition = cluster_without_singletons(
        points, is_outlier, settings.max_groups, test_sorted_rows
    )
    is_clustered = partition.labels.any()
    if not is_clustered and is_heterogeneous(np.ones(len(points), dtype=bool)):
        partition = group_singletons(points, partition.core, settings.max_groups) or partition
    core, members, labels, silhouettes = partition
    is_continuum = is_clustered and not has_separated_groups(points, partition, test_sorted_rows)
    if is_continuum and settings.grouping == "auto":
        core = ~is_outlier
        groups = Groups.from_proportions(points[core], risk_index[core])
    else:
        groups = Groups.from_labels(points[members], labels)
    in_baseline = core & (groups.assign_groups(points, risk_index) == 0)
    if in_baseline.sum() < 2:
        in_baseline[members[labels == 0]] = True
    return Grouping(groups, in_baseline[inverse], silhouettes)
