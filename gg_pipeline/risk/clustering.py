"""Ward's clustering with the count by silhouette (equation 6), and a test for real groups."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gg_pipeline.risk.base import Floats, Integers, Mask
from gg_pipeline.risk.outliers import MIN_OUTLIER_FLEET_SIZE

_MIN_CLUSTERED_COUNT, _MAX_CLUSTERED_COUNT = 4, 2000
"""Ward's method and silhouettes are quadratic, so a larger fleet is subsampled to the maximum."""
_CRITICAL_SILHOUETTES = {4: 0.91, 6: 0.88, 8: 0.85, 12: 0.82, 18: 0.79, 30: 0.74, 60: 0.7}
"""By fleet size: the best silhouette that 2% of uniform one-dimensional samples exceed.

Among unimodal distributions the uniform is the easiest to split. The value is kept at 0.7 above
60 drivers, where it would otherwise accept a weak structure.
"""
_FEATURE_OFFSETS = (0.002, 0.001)
"""Added to the risky share and the instability before taking logarithms."""

HeterogeneityTest = Callable[[Mask], bool]


class Partition(NamedTuple):
    """The `labels` of the rows `members`, which represent the drivers in `core`."""

    core: Mask
    members: Integers
    labels: Integers
    silhouettes: dict[int, float]


def compute_feature_scale(points: Floats) -> Floats:
    """Return each column's standard deviation, or 1 for a constant column."""
    deviation = points.std(axis=0)
    return np.where(deviation > 1e-9, deviation, 1.0)


def compute_silhouette(points: ArrayLike, labels: ArrayLike) -> float:
    """Compute equation 6, averaged over the drivers, on standardised features.

    Args:
        points: One row of features per driver, such as risky share and instability.
        labels: Each driver's group, with at least two distinct values.
    """
    from scipy.spatial.distance import cdist  # scikit-learn's import would cost a second.

    features = np.asarray(points, float)
    features = features / compute_feature_scale(features)
    is_member = np.equal.outer(labels, np.unique(labels))
    sums, counts = cdist(features, features) @ is_member, is_member.sum(axis=0)
    peer_counts = is_member @ counts - 1
    within = sums[is_member] / np.maximum(peer_counts, 1)
    nearest = np.where(is_member, np.inf, sums / counts).min(axis=1)
    widths = (nearest - within) / np.maximum(np.maximum(within, nearest), 1e-300)
    return float(np.mean(widths * (peer_counts > 0)))


def cluster_with_ward(points: Floats, max_groups: int) -> tuple[Integers, dict[int, float]]:
    """Return Ward's best partition, numbered by the first feature, and each count's silhouette."""
    from scipy.cluster.hierarchy import fcluster, ward

    tree = ward(points / compute_feature_scale(points))
    counts = range(2, min(max_groups, len(points) - 1) + 1)
    # Identical drivers cannot be separated, so a cut may give fewer groups than requested.
    cuts = (fcluster(tree, count, "maxclust").astype(np.int64) - 1 for count in counts)
    partitions = {int(labels.max()) + 1: labels for labels in cuts if labels.any()}
    silhouettes = {count: compute_silhouette(points, cut) for count, cut in partitions.items()}
    if not silhouettes:
        return np.zeros(len(points), dtype=np.int64), {}
    labels = partitions[max(silhouettes, key=lambda count: silhouettes[count])]
    means = [np.bincount(labels, feature) / np.bincount(labels) for feature in points.T]
    return np.argsort(np.lexsort(means[::-1]))[labels], silhouettes


def get_critical_silhouette(driver_count: int) -> float:
    """Return the silhouette above which a fleet of `driver_count` drivers is multimodal."""
    sizes, values = zip(*_CRITICAL_SILHOUETTES.items(), strict=True)
    return float(np.interp(np.log(driver_count), np.log(sizes), values))


def has_separated_groups(
    points: Floats, partition: Partition, is_heterogeneous: HeterogeneityTest
) -> bool:
    """Test whether `partition` separates the drivers better than a unimodal fleet would allow.

    The silhouette is measured on the sum of the standardised log features. On the raw features,
    the long tail of a continuum looks like a group.
    """
    _, members, labels, _ = partition
    log_points = np.log(points[members] + _FEATURE_OFFSETS)
    positions = (log_points / compute_feature_scale(log_points)).sum(axis=1, keepdims=True)
    silhouette = compute_silhouette(positions, labels)
    if silhouette <= min(_CRITICAL_SILHOUETTES.values()):
        return False
    # Sampling error alone keeps a small fleet's groups below the critical value, so groups whose
    # members differ by no more than that error count as separated too.
    rows = np.arange(len(points))
    return silhouette > get_critical_silhouette(len(members)) or not any(
        is_heterogeneous(np.isin(rows, members[labels == label])) for label in np.unique(labels)
    )


def _subsample_rows(is_included: Mask) -> Integers:
    """Return the included rows, or an evenly spaced subset with the first and the last."""
    count = is_included.sum()
    positions = np.linspace(0, count - 1, min(count, _MAX_CLUSTERED_COUNT))
    return np.asarray(np.flatnonzero(is_included)[positions.round().astype(int)])


def cluster_without_singletons(
    points: Floats, is_outlier: Mask, max_groups: int, is_heterogeneous: HeterogeneityTest
) -> Partition:
    """Find Ward's groups of two or more, or one group if the rest are homogeneous or too few.

    `points` is in ascending order of risky share.
    """
    core = ~is_outlier
    silhouettes: dict[int, float] = {}
    while core.sum() >= _MIN_CLUSTERED_COUNT:
        members = _subsample_rows(core)
        labels, silhouettes = cluster_with_ward(points[members], max_groups)
        if not is_heterogeneous(core):
            break
        is_singleton = np.bincount(labels)[labels] == 1
        if not is_singleton.any():
            return Partition(core, members, labels, silhouettes)
        core[members[is_singleton]] = False
    members = np.flatnonzero(core)
    return Partition(core, members, np.zeros_like(members), silhouettes)


def group_singletons(points: Floats, core: Mask, max_groups: int) -> Partition | None:
    """Partition a fleet whose only further levels are single drivers outside `core`.

    `points` is in ascending order of risky share.
    """
    rank = np.arange(len(points))
    if core.sum() < _MIN_CLUSTERED_COUNT:
        core = np.ones(len(points), dtype=bool)
        members, candidates = rank, [(rank >= cut).astype(np.int64) for cut in rank[2:]]
    else:
        level = np.clip(rank - rank[core][-1], 0, max_groups - 1)
        # In a larger fleet, a single outlier does not make all other drivers a level.
        if level[-1] < (1 if len(points) < MIN_OUTLIER_FLEET_SIZE else 2):
            return None
        members = np.concatenate([_subsample_rows(core), np.flatnonzero(level)])
        candidates = [level[members]]
    silhouettes = [compute_silhouette(points[members], labels) for labels in candidates]
    labels, best = candidates[int(np.argmax(silhouettes))], max(silhouettes)
    return Partition(core, members, labels, {int(labels[-1]) + 1: best}) if best > 0 else None
