import numpy as np
import pytest
from scipy.stats import binomtest

from gg_pipeline.classification.metrics import compute_class_metrics, compute_overall_metrics
from gg_pipeline.classification.significance import (
    EffectiveCounts,
    compute_sign_flip_p_value,
    compute_wilcoxon_p_value,
)

SVM = np.array([[10, 0, 0], [1, 21, 0], [0, 1, 17]])
FOREST = np.array([[10, 0, 0], [1, 20, 1], [0, 2, 16]])
FUZZY = np.array([[9, 1, 0], [1, 20, 1], [0, 3, 15]])


def expand_confusion(confusion):
    return np.repeat(np.indices((3, 3)).reshape(2, -1), confusion.ravel(), axis=1)


@pytest.mark.parametrize(
    ("confusion", "printed"),
    [
        (SVM, [0.96, 0.9595, 0.9730, 0.9375]),
        (FOREST, [0.92, 0.9253, 0.9451, 0.8750]),
        (FUZZY, [0.88, 0.8840, 0.9072, 0.8106]),
    ],
)
def test_table_5(confusion, printed):
    metrics = compute_overall_metrics(*expand_confusion(confusion))
    actual = [metrics[name] for name in ("accuracy", "f1", "auc", "kappa")]
    assert actual == pytest.approx(printed, abs=5e-5)


def test_table_6():
    metrics = compute_class_metrics(*expand_confusion(SVM))
    assert metrics["f1"].tolist() == pytest.approx([0.9524, 0.9545, 0.9714], abs=5e-5)
    assert metrics["auc"].tolist() == pytest.approx([0.9875, 0.9594, 0.9722], abs=5e-5)


def test_table_7():
    predicted = np.repeat([0, 1, 2], [10, 22, 18])
    other = predicted + (np.arange(50) < 5)
    assert compute_wilcoxon_p_value(predicted, other) == pytest.approx(0.025, abs=5e-4)
    assert compute_wilcoxon_p_value(predicted, predicted) == 1


def test_only_the_sign_flip_test_separates_a_perfect_model_from_the_baseline():
    truth = np.repeat([0, 1, 2], [10, 22, 18])
    assert compute_wilcoxon_p_value(truth, np.ones(50, int)) == pytest.approx(0.13, abs=0.005)
    assert compute_sign_flip_p_value((truth != 1).astype(float)) < 0.001


def test_class_metrics_follow_their_definitions_when_a_class_is_never_predicted():
    metrics = compute_class_metrics(list("aaabbc"), list("aabbab"))
    assert metrics["cases"].tolist() == [3, 2, 1]
    assert metrics["precision"].tolist() == pytest.approx([2 / 3, 1 / 3, 0])
    assert metrics["recall"].tolist() == pytest.approx([2 / 3, 1 / 2, 0])
    assert metrics["accuracy"].tolist() == pytest.approx([4 / 6, 3 / 6, 5 / 6])
    assert metrics["kappa"].tolist() == pytest.approx([1 / 3, 0, 0])


def test_the_sign_flip_test_weighs_groups_by_their_difference():
    # Of the 16 sign patterns, the totals 11 and 9 reach the observed 9.
    assert compute_sign_flip_p_value(np.array([5.0, 3, 2, -1, 0])) == pytest.approx(2 / 16)
    assert compute_sign_flip_p_value(np.zeros(5)) == 1


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (7, 3), (2, 6), (30, 18)])
def test_one_case_a_group_is_mcnemars_test(wins, losses):
    differences = np.repeat([1.0, -1.0, 0.0], [wins, losses, 9])
    exact = binomtest(wins, wins + losses, alternative="greater").pvalue
    assert compute_sign_flip_p_value(differences) == pytest.approx(exact)


@pytest.mark.parametrize("right", [0, 31, 50])
@pytest.mark.parametrize("copies", [1, 20])
def test_cases_that_repeat_their_group_add_no_evidence(right, copies):
    groups = np.repeat(np.arange(50), copies)
    counts = EffectiveCounts.from_cases(groups < right, groups, groups % 3)
    exact = binomtest(right, 50, 0.5, alternative="greater")
    assert counts.compute_interval() == pytest.approx(binomtest(right, 50).proportion_ci())
    assert counts.test_accuracy_above(0.5) == pytest.approx(exact.pvalue)


def test_independent_cases_within_groups_do_add_evidence():
    correct = np.random.default_rng(0).random(1000) < 0.7
    groups = np.arange(1000) // 20
    assert sum(EffectiveCounts.from_cases(correct, groups, groups % 3)) > 500
