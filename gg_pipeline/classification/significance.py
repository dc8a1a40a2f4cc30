"""Section 4.6.2: the interval of an accuracy, and paired tests between models."""

from typing import NamedTuple, Self

import numpy as np

from gg_pipeline.classification.array_types import BoolArray, FloatArray, IntArray
from gg_pipeline.classification.dataset import SEED

_RESAMPLE_COUNT = 4096
_BATCH_SIZE = 256


class EffectiveCounts(NamedTuple):
    """Correct and wrong predictions, scaled to the effective number of independent cases."""

    correct_count: float
    error_count: float

    @classmethod
    def from_cases(cls, correct: BoolArray, groups: IntArray, true_labels: IntArray) -> Self:
        """Discount the cases by the correlation of `correct` within `groups`.

        At worst a group's cases of one class count as one; at best each counts in full.
        """
        from scipy.special import stdtrit

        case_count, group_count, accuracy = len(correct), groups.max() + 1, float(correct.mean())
        residuals = np.bincount(groups, correct - accuracy)
        variance = group_count / (group_count - 1) * (residuals**2).sum() / case_count**2
        # Korn and Graubard's adjustment for the variance's degrees of freedom.
        variance *= (stdtrit(group_count - 1, 0.975) / stdtrit(case_count - 1, 0.975)) ** 2
        min_count = len(np.unique(true_labels * group_count + groups))
        effective_count = float(
            np.clip(accuracy * (1 - accuracy) / max(variance, 1e-12), min_count, case_count)
        )
        return cls(effective_count * accuracy, effective_count * (1 - accuracy))

    def compute_interval(self) -> tuple[float, float]:
        """Return the 95% Clopper-Pearson interval of the accuracy."""
        from scipy.special import betaincinv

        return (
            float(betaincinv(self.correct_count, self.error_count + 1, 0.025))
            if self.correct_count
            else 0.0,
            float(betaincinv(self.correct_count + 1, self.error_count, 0.975))
            if self.error_count
            else 1.0,
        )

    def test_accuracy_above(self, accuracy: float) -> float:
        """Return the one-sided binomial p-value that the true accuracy exceeds `accuracy`."""
        from scipy.special import betainc

        return (
            float(betainc(self.correct_count, self.error_count + 1, accuracy))
            if self.correct_count
            else 1.0
        )


def compute_wilcoxon_p_value(predicted: IntArray, other: IntArray) -> float:
    """Return the p-value of Table 7: the signed-rank test, by the normal approximation.

    Args:
        predicted: One model's class rank for each case.
        other: Another model's, for the same cases.
    """
    from scipy.stats import wilcoxon

    if np.array_equal(predicted, other):
        return 1.0
    return float(wilcoxon(np.subtract(predicted, other), correction=False, method="approx").pvalue)


def compute_sign_flip_p_value(differences: FloatArray) -> float:
    """Return the one-sided p-value that one model is correct more often than another.

    Args:
        differences: For each group, the first model's correct cases minus the second's. If all
            have one magnitude, the permutation test reduces to McNemar's exact test.
    """
    from scipy.stats import binomtest, permutation_test

    differences = differences[differences != 0]
    if not len(differences):
        return 1.0
    if np.ptp(np.abs(differences)) == 0:
        win_count = int((differences > 0).sum())
        return float(binomtest(win_count, len(differences), alternative="greater").pvalue)
    result = permutation_test(
        (differences,),
        np.sum,
        permutation_type="samples",
        alternative="greater",
        n_resamples=_RESAMPLE_COUNT,
        batch=_BATCH_SIZE,
        rng=SEED,
    )
    return float(result.pvalue)
