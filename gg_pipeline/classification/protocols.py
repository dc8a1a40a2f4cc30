"""The two evaluation protocols: nested cross-validation, and the paper's resubstitution."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gg_pipeline.classification.array_types import FloatArray, IntArray
from gg_pipeline.classification.classifiers import Setting, build_grids, fit_classifier, score_grids
from gg_pipeline.classification.dataset import Dataset, Split, compute_median_class, sum_by_label

MapFunction = Callable[[Callable[[Any], Any], Sequence[Any], str], list[Any]]
"""Takes a function, its items and a progress description; returns the results in order."""

BASELINE = "majority"
OUTER_FOLDS = 5
INNER_FOLDS = 3


class Outcome(NamedTuple):
    """A model's class for each case under one protocol, and its best setting."""

    predicted: IntArray
    setting: Setting


class _Fold(NamedTuple):
    data: Dataset
    split: Split
    tuning_splits: list[Split]


class _FoldResult(NamedTuple):
    predicted: dict[str, IntArray]
    tuning_scores: dict[str, FloatArray]


def map_serially(function: Callable[[Any], Any], items: Sequence[Any], _: str) -> list[Any]:
    """Apply `function` to each of `items` in this process: the default `MapFunction`."""
    return [function(item) for item in items]


def evaluate_models(data: Dataset, map_function: MapFunction) -> dict[str, dict[str, Outcome]]:
    """Return every model's outcome, by protocol and model.

    `nested` holds out whole groups, and tunes on inner folds of the rest. `paper` tunes, trains
    and tests on the same rows.
    """
    all_rows = np.arange(len(data.labels))
    nested = [
        _Fold(data, split, data.split_rows(split[0], INNER_FOLDS))
        for split in data.split_rows(all_rows, OUTER_FOLDS)
    ]
    paper = _Fold(data, (all_rows, all_rows), [(all_rows, all_rows)])
    results = map_function(_tune_and_test, [*nested, paper], "Comparing classifiers")
    return {
        "nested": _collect_outcomes(data, nested, results[:-1]),
        "paper": _collect_outcomes(data, [paper], results[-1:]),
    }


def _tune_and_test(fold: _Fold) -> _FoldResult:
    data, (train, test), grids = fold.data, fold.split, build_grids(fold.data)
    scores = score_grids(data, fold.tuning_splits, grids)
    predicted = {}
    for model, grid in grids.items():
        classifier = fit_classifier(data, train, model, grid[int(scores[model].argmax())])
        predicted[model] = classifier.predict(data.get_inputs(model)[test])
    return _FoldResult(predicted, scores)


def _collect_outcomes(
    data: Dataset, folds: Sequence[_Fold], results: Sequence[_FoldResult]
) -> dict[str, Outcome]:
    row_order = np.argsort(np.concatenate([fold.split[1] for fold in folds]))
    outcomes = {}
    for model, grid in build_grids(data).items():
        labels = np.concatenate([result.predicted[model] for result in results])[row_order]
        votes = sum_by_label(data.cases, labels, len(data.classes), data.weights)
        scores = np.sum([result.tuning_scores[model] for result in results], axis=0)
        outcomes[model] = Outcome(compute_median_class(votes), grid[scores.argmax()])
    # The majority class of all cases, not of each training fold: holding a class out makes it
    # rarer in training, which would put the baseline below chance.
    true_labels = data.get_case_values(data.labels)
    majority = np.full_like(true_labels, np.bincount(true_labels).argmax())
    return {**outcomes, BASELINE: Outcome(majority, {})}
