"""The fuzzy style model as an estimator. Separate, so that `fuzzy` needs no scikit-learn."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from gg_pipeline.classification.fuzzy import predict_style_ranks


class SugenoClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Table 2's rules, with memberships that peak at the training classes' means.

    It takes the five `MODEL_INPUTS` in order, unscaled, NaN where missing. The labels may be
    anything: classes are ranked from calmest to most aggressive by their inputs.
    """

    def fit(self, inputs: ArrayLike, labels: ArrayLike) -> Self:
        """Rank the classes of `labels` and set the membership peaks from `inputs`."""
        means = pd.DataFrame(np.asarray(inputs, float)).groupby(np.asarray(labels)).mean()
        self.classes_ = means.index.to_numpy()
        self.ranked_ = self.classes_[np.argsort(means.rank().mean(axis=1), kind="stable")]
        self.peaks_ = means.quantile([0, 0.5, 1]).to_numpy().T
        # An input with equal class means is treated as missing.
        self.informative_ = self.peaks_[:, 0] < self.peaks_[:, 2]
        return self

    def predict(self, inputs: ArrayLike) -> NDArray[Any]:
        """Return the class of each row of `inputs`."""
        informative_inputs = np.where(self.informative_, np.asarray(inputs, float), np.nan)
        return np.asarray(
            self.ranked_[predict_style_ranks(informative_inputs, self.peaks_, len(self.ranked_))]
        )
