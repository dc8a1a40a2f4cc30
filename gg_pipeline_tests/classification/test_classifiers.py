from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neural_network import MLPClassifier

from gg_pipeline.classification.augmentation import balance_classes
from gg_pipeline.classification.classifiers import build_grids, fit_classifier, score_grids
from gg_pipeline.classification.dataset import Dataset


def build_random_dataset(labels, groups=None, spread=1.5):
    rows = np.arange(len(labels))
    features = np.random.default_rng(0).normal(size=(len(rows), 5)) + spread * labels[:, None]
    classes = tuple(map(str, range(labels.max() + 1)))
    groups = rows if groups is None else groups
    return Dataset(classes, features, features, labels, groups, rows, np.ones(len(rows)))


def test_the_papers_drivers_grow_to_55_a_class_between_their_neighbours():
    data = build_random_dataset(np.repeat([0, 1, 2], [10, 22, 18]))
    features, labels = balance_classes(data.features, data.labels, 1000)
    assert np.bincount(labels).tolist() == [55, 55, 55]
    assert len(np.unique(features, axis=0)) == 165
    for label in range(3):
        real, grown = data.features[data.labels == label], features[labels == label]
        assert ((real.min(axis=0) <= grown) & (grown <= real.max(axis=0))).all()


def test_tiny_classes_grow_and_huge_ones_are_sampled():
    data = build_random_dataset(np.repeat([0, 1, 2], [1, 2, 5000]))
    assert np.bincount(balance_classes(data.features, data.labels, 300)[1]).tolist() == [
        100,
        100,
        100,
    ]


@given(st.integers(0, 1000), st.integers(2, 12))
def test_folds_keep_groups_whole_and_test_each_row_once(seed, count):
    groups = np.random.default_rng(seed).permutation(np.arange(60) % count)
    folds = build_random_dataset(groups % 2, groups).split_rows(np.arange(60), 5)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(60))
    for train, test in folds:
        assert len(test)
        assert not set(groups[train]) & set(groups[test])
        assert count < 4 or set(groups[train] % 2) == {0, 1}


@pytest.mark.parametrize("model", ["knn", "svm", "rf", "ann"])
def test_grid_scores_equal_the_accuracy_of_the_complete_pipeline(model):
    data = build_random_dataset(np.arange(120) % 3, spread=0.5)
    splits, grid = data.split_rows(np.arange(120), 2), build_grids(data)[model][-2:]
    expected = [
        np.mean(
            [
                fit_classifier(data, train, model, setting).score(
                    data.features[test], data.labels[test]
                )
                for train, test in splits
            ]
        )
        for setting in grid
    ]
    assert score_grids(data, splits, {model: grid})[model] == pytest.approx(expected)


def test_a_feature_that_was_missing_in_training_does_not_change_predictions():
    data = build_random_dataset(np.arange(60) % 3)
    data.features[:, 4] = np.nan
    classifier = fit_classifier(data, np.arange(60), "svm", {"gamma": 0.25})
    predicted = classifier.predict(np.nan_to_num(data.features, nan=1000))
    assert predicted.tolist() == classifier.predict(data.features).tolist()
    assert np.mean(predicted == data.labels) > 0.8


def test_an_interrupt_while_training_the_network_is_propagated(monkeypatch):
    monkeypatch.setattr(MLPClassifier, "_backprop", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        fit_classifier(build_random_dataset(np.arange(30) % 3), np.arange(30), "ann", {})
