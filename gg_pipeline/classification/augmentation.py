"""Section 4.4: imputation, scaling and SMOTE, fitted to training rows only."""

from functools import partial
from typing import Any

import numpy as np

from gg_pipeline.classification.array_types import FloatArray, IntArray
from gg_pipeline.classification.dataset import SEED

PAPER_ROWS_PER_CLASS = 55
_SMOTE_NEIGHBOURS = 5
_MAX_Z_SCORE = 50


def build_preprocessor(max_rows: int) -> Any:
    """Build an imbalanced-learn `Pipeline` that imputes, scales, and balances up to `max_rows`.

    A feature that is constant in training is dropped, whatever its later values.
    """
    from imblearn import FunctionSampler
    from imblearn.pipeline import make_pipeline
    from sklearn.feature_selection import VarianceThreshold
    from sklearn.impute import SimpleImputer
    from sklearn.preprocessing import FunctionTransformer, StandardScaler

    return make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True),
        VarianceThreshold(),
        StandardScaler(),
        FunctionTransformer(partial(np.clip, min=-_MAX_Z_SCORE, max=_MAX_Z_SCORE)),
        FunctionSampler(func=partial(balance_classes, max_rows=max_rows), validate=False),
    )


def balance_classes(
    features: FloatArray, labels: IntArray, max_rows: int
) -> tuple[FloatArray, IntArray]:
    """Resample every class to the size of the largest, and at least to the paper's 55 rows.

    Args:
        features: Shape (rows, features), with no NaN.
        labels: Each row's class.
        max_rows: The limit on the total. Smaller classes grow by SMOTE; larger ones are sampled.

    Returns:
        The resampled features and labels.
    """
    classes, counts = np.unique(labels, return_counts=True)
    size = max(PAPER_ROWS_PER_CLASS, min(int(counts.max()), max_rows // len(classes)))
    resampled = [_resample_class(features[labels == label], size) for label in classes]
    return np.concatenate(resampled), np.repeat(classes, size)


def _resample_class(rows: FloatArray, size: int) -> FloatArray:
    from imblearn.over_sampling import SMOTE

    if len(rows) >= size:
        return np.random.default_rng(SEED).permutation(rows)[:size]
    if len(rows) == 1:
        return np.repeat(rows, size, axis=0)
    # One class per call, so that a small class does not lower `k_neighbors` for the others. SMOTE
    # requires two classes, so one dummy row has label 0.
    smote = SMOTE(
        sampling_strategy={1: size},
        k_neighbors=min(_SMOTE_NEIGHBOURS, len(rows) - 1),
        random_state=SEED,
    )
    resampled, labels = smote.fit_resample(np.vstack([rows[:1], rows]), [0] + [1] * len(rows))
    return np.asarray(resampled[np.equal(labels, 1)])
