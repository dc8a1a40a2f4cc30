"""Section 4.5: the five models, their grids, and the grid search."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any

import numpy as np

from gg_pipeline.classification.array_types import FloatArray, IntArray
from gg_pipeline.classification.augmentation import build_preprocessor
from gg_pipeline.classification.dataset import SEED, Dataset, Split

Setting = dict[str, Any]
Grids = Mapping[str, Sequence[Setting]]

_MAX_FITTING_ROWS = 6000
_MAX_TUNING_ROWS = 900
_MAX_VALIDATION_ROWS = 2000
_EPOCHS = 400
_SVM_ITERATIONS_PER_ROW = 20

# From the keys of the published `settings` column to scikit-learn's parameters.
_PARAMETER_NAMES = {
    "neighbours": "n_neighbors",
    "trees": "n_estimators",
    "split_features": "max_features",
    "neurons": "hidden_layer_sizes",
    "learning_rate": "learning_rate_init",
}


def build_grids(data: Dataset) -> Grids:
    """Return the settings to try for each model that applies to `data`, simplest model first.

    Each grid starts with the paper's choice, and the first of equally accurate settings wins.
    """
    costs = [2.0**power for power in (5, 0, 10, -5)]
    svm = [
        *product(["rbf"], costs[:3], [2.0**power for power in (-2, -5, 1)]),
        *product(["linear"], costs, ["scale"]),
        *product(["poly", "sigmoid"], costs[:2], [2.0**-2, 2.0**-5]),
        *product(["rbf"], costs[:1], [2.0**4, 2.0**10]),
    ]
    # The paper also tries up to 500 trees, which would double the time of the whole comparison.
    forests = [(100, 4), (30, 1), (30, 10), (10, 4), (1, 4)]
    forests = list(dict.fromkeys((n, min(m, data.features.shape[1])) for n, m in forests))
    networks = [(4, 0.4), (10, 0.4), (12, 1.0), (3, 1.0), (10, 0.1)]
    return {
        **({} if data.fuzzy_inputs is None else {"fuzzy": [{}]}),
        "knn": [{"neighbours": k} for k in (3, 5, 7, 9, 10, 8, 6, 4, 2, 1)],
        "svm": [{"kernel": kernel, "C": cost, "gamma": gamma} for kernel, cost, gamma in svm],
        "rf": [{"trees": trees, "split_features": m} for trees, m in forests],
        "ann": [{"neurons": neurons, "learning_rate": rate} for neurons, rate in networks],
    }


def fit_classifier(data: Dataset, rows: IntArray, model: str, setting: Setting) -> Any:
    """Fit `model` with `setting` to `rows` of `data`, and return the scikit-learn estimator.

    The estimator takes the columns of `data.get_inputs(model)`, unscaled.
    """
    from imblearn.pipeline import Pipeline
    from sklearn.dummy import DummyClassifier

    from gg_pipeline.classification.fuzzy_classifier import SugenoClassifier

    if not data.is_learnable(rows):
        estimator = DummyClassifier()
    elif model == "fuzzy":
        # The rules accept NaN and unscaled inputs, and SMOTE preserves the means that they fit.
        estimator = SugenoClassifier()
    else:
        learner = _build_learner(model, _MAX_FITTING_ROWS).set_params(**_to_parameters(setting))
        estimator = Pipeline([*build_preprocessor(_MAX_FITTING_ROWS).steps, (model, learner)])
    with _configure_fitting():
        return estimator.fit(data.get_inputs(model)[rows], data.labels[rows])


def score_grids(data: Dataset, splits: Sequence[Split], grids: Grids) -> dict[str, FloatArray]:
    """Return each setting's mean validation accuracy over `splits`, by model.

    The scores are 0 where there is nothing to tune: one setting, or no learnable split.
    """
    from sklearn.model_selection import GridSearchCV

    scores: dict[str, FloatArray] = {model: np.zeros(len(grid)) for model, grid in grids.items()}
    splits = [split for split in splits if data.is_learnable(split[0])]
    tuned_models = [model for model, grid in grids.items() if len(grid) > 1]
    if not splits or not tuned_models:
        return scores
    with _configure_fitting():
        features, labels, stacked_splits = _preprocess_splits(data, splits)
        for model in tuned_models:
            search = GridSearchCV(
                _build_learner(model, len(stacked_splits[0][0])),
                [{k: [v] for k, v in _to_parameters(setting).items()} for setting in grids[model]],
                cv=stacked_splits,
                refit=False,
                error_score="raise",
            )
            scores[model] = search.fit(features, labels).cv_results_["mean_test_score"]
    return scores


def _preprocess_splits(
    data: Dataset, splits: Sequence[Split]
) -> tuple[FloatArray, IntArray, list[Split]]:
    """Preprocess each split once, instead of once per setting, and stack the results."""
    features, labels = [], []
    for train, test in splits:
        preprocessor = build_preprocessor(_MAX_TUNING_ROWS)
        balanced = preprocessor.fit_resample(data.features[train], data.labels[train])
        sampled = np.random.default_rng(SEED).permutation(test)[:_MAX_VALIDATION_ROWS]
        features += [balanced[0], preprocessor[:-1].transform(data.features[sampled])]
        labels += [balanced[1], data.labels[sampled]]
    # Splits may drop different constant features; zero columns restore a common width.
    width = max(block.shape[1] for block in features)
    padded = [np.pad(block, [(0, 0), (0, width - block.shape[1])]) for block in features]
    ends = np.cumsum([len(block) for block in labels])
    rows = np.split(np.arange(ends[-1]), ends[:-1])
    return np.vstack(padded), np.concatenate(labels), list(zip(rows[::2], rows[1::2], strict=True))


def _to_parameters(setting: Setting) -> dict[str, Any]:
    return {_PARAMETER_NAMES.get(name, name): value for name, value in setting.items()}


def _build_learner(model: str, row_count: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.neural_network import MLPClassifier
    from sklearn.svm import SVC

    return {
        "knn": KNeighborsClassifier(),
        # With a large C and overlapping classes, the solver may never converge.
        "svm": SVC(max_iter=_SVM_ITERATIONS_PER_ROW * row_count),
        "rf": RandomForestClassifier(random_state=SEED),
        "ann": MLPClassifier(
            activation="logistic", solver="sgd", max_iter=_EPOCHS, tol=1e-3, random_state=SEED
        ),
    }[model]


@contextmanager
def _configure_fitting() -> Iterator[None]:
    """Ignore convergence warnings, and re-raise the Ctrl-C that `MLPClassifier` only warns of."""
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning

    with (
        config_context(assume_finite=True, skip_parameter_validation=True),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        warnings.filterwarnings("error", "Training interrupted")
        try:
            yield
        except UserWarning as warning:
            if isinstance(warning.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise
