"""Labelled training rows, their cross-validation folds, and weighted voting."""

import warnings
from dataclasses import dataclass

import numpy as np

from gg_pipeline.classification.array_types import FloatArray, IntArray

SEED = 1692

Split = tuple[IntArray, IntArray]
"""The training rows and the test rows of one fold."""


@dataclass(frozen=True)
class Dataset:
    """Training rows. `labels`, `groups` and `cases` are consecutive integer codes from 0.

    A group is never split between training and testing. A case is the unit that received one label
    and is scored once: a row, or all trips of a rated driver, which vote with their `weights`.
    """

    classes: tuple[str, ...]
    features: FloatArray
    fuzzy_inputs: FloatArray | None
    labels: IntArray
    groups: IntArray
    cases: IntArray
    weights: FloatArray

    def get_case_values(self, values: IntArray) -> IntArray:
        """Return, for each case, the element of `values` that its rows share."""
        return values[np.unique(self.cases, return_index=True)[1]]

    def count_groups_per_class(self) -> IntArray:
        """Return the number of groups in which each class occurs."""
        return np.asarray(
            (sum_by_label(self.groups, self.labels, len(self.classes)) > 0).sum(axis=0)
        )

    def get_inputs(self, model: str) -> FloatArray:
        """Return the columns that `model` reads."""
        is_fuzzy = model == "fuzzy"
        return self.fuzzy_inputs if is_fuzzy and self.fuzzy_inputs is not None else self.features

    def is_learnable(self, rows: IntArray) -> bool:
        """Return whether `rows` have two classes and a feature that is not constant."""
        features = self.features[rows]
        is_variable = np.fmax.reduce(features) > np.fmin.reduce(features)
        return bool(np.ptp(self.labels[rows]) > 0 and is_variable.any())

    def split_rows(self, rows: IntArray, max_folds: int) -> list[Split]:
        """Split `rows` into stratified folds of whole groups; none if there are too few."""
        from sklearn.model_selection import StratifiedGroupKFold

        labels, groups = self.labels[rows], self.groups[rows]
        fold_count = min(max_folds, len(np.unique(groups)), np.bincount(labels).max())
        if fold_count < 2:
            return []
        splitter = StratifiedGroupKFold(fold_count, shuffle=True, random_state=SEED)
        with warnings.catch_warnings():
            # `Comparison.notes` reports the small classes.
            warnings.filterwarnings("ignore", "The least populated class")
            splits = list(splitter.split(rows, labels, groups))
        return [(rows[train], rows[test]) for train, test in splits if len(test)]


def sum_by_label(
    keys: IntArray, labels: IntArray, classes: int, weights: FloatArray | None = None
) -> FloatArray:
    """Sum `weights` into a matrix with a row per value of `keys` and a column per label."""
    totals = np.bincount(keys * classes + labels, weights, (keys.max() + 1) * classes)
    return totals.reshape(-1, classes).astype(float)


def compute_median_class(totals: FloatArray) -> IntArray:
    """Return the weighted median column of each row of `totals`; the lower one on a tie."""
    cumulative = totals.cumsum(axis=1)
    return np.asarray((cumulative >= cumulative[:, -1:] / 2).argmax(axis=1))
