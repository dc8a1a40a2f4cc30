"""Section 4.6: compare the models and select one."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from gg_pipeline.classification.array_types import FloatArray, IntArray
from gg_pipeline.classification.dataset import Dataset
from gg_pipeline.classification.metrics import compute_class_metrics, compute_overall_metrics
from gg_pipeline.classification.protocols import (
    BASELINE,
    OUTER_FOLDS,
    MapFunction,
    Outcome,
    evaluate_models,
)
from gg_pipeline.classification.ratings import format_values
from gg_pipeline.classification.significance import (
    EffectiveCounts,
    compute_sign_flip_p_value,
    compute_wilcoxon_p_value,
)
from gg_pipeline.exceptions import InputError
from gg_pipeline.schemas.classification import (
    STYLE_CLASS_METRICS,
    STYLE_CONFUSIONS,
    STYLE_MODEL_TESTS,
    STYLE_MODELS,
)

SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every classifier's metrics under both protocols, and the selected model."""

    models: pd.DataFrame
    """As `style_models`: a row per model and protocol."""
    class_metrics: pd.DataFrame
    """As `style_class_metrics`."""
    confusions: pd.DataFrame
    """As `style_confusions`."""
    tests: pd.DataFrame
    """As `style_model_tests`."""
    selected: str | None
    """The model to use; None if none beats the majority baseline."""
    reason: str
    """The reason for the selection."""
    notes: list[str]
    """Excluded rows and columns, and other warnings."""


def compare_models(
    data: Dataset, map_function: MapFunction, group_noun: str, notes: Sequence[str] = ()
) -> Comparison:
    """Evaluate every model on `data` and select one.

    Args:
        data: The labelled rows.
        map_function: Runs the folds, possibly in parallel.
        group_noun: The word for a group in messages, such as "driver".
        notes: Notes to prepend to the result's.
    """
    class_notes = _check_classes(data, group_noun)
    protocols = evaluate_models(data, map_function)
    true_labels, groups = data.get_case_values(data.labels), data.get_case_values(data.groups)

    models, classes, cells, tests = [], [], [], []
    for protocol, outcomes in protocols.items():
        for model, (predicted, setting) in outcomes.items():
            key = {"model": model, "protocol": protocol}
            metrics = compute_overall_metrics(true_labels, predicted)
            models.append({**key, **metrics, "settings": json.dumps(setting)})
            classes.append(
                compute_class_metrics(true_labels, predicted).assign(label=data.classes, **key)
            )
            cells.append(_build_confusion_rows(true_labels, predicted, data.classes).assign(**key))
        tests += [
            (*pair, protocol, *p) for pair, p in _test_model_pairs(outcomes, true_labels, groups)
        ]

    nested = _test_against_baseline(protocols["nested"], true_labels, groups)
    table = pd.DataFrame(models).merge(nested, on=["model", "protocol"], how="left")
    leaks = table["protocol"] == "paper"
    correct_counts = _count_correct_by_group(protocols["nested"], true_labels, groups)
    selected, reason = _select_model(table[~leaks].set_index("model"), correct_counts, group_noun)
    table = table.assign(leaks=leaks, selected=~leaks & (table["model"] == selected))
    return Comparison(
        models=table[STYLE_MODELS.names],
        class_metrics=pd.concat(classes, ignore_index=True)[STYLE_CLASS_METRICS.names],
        confusions=pd.concat(cells, ignore_index=True)[STYLE_CONFUSIONS.names],
        tests=pd.DataFrame(tests, columns=STYLE_MODEL_TESTS.names),
        selected=selected,
        reason=reason,
        notes=[*notes, *class_notes],
    )


def _check_classes(data: Dataset, group_noun: str) -> list[str]:
    """Return notes on small classes; raise `InputError` if no test is possible."""
    if len(data.classes) < 2:
        raise InputError(
            f"There is only one class, {format_values(data.classes)}, and so nothing to tell "
            "apart. Add examples of another."
        )
    sizes = dict(zip(data.classes, data.count_groups_per_class().tolist(), strict=True))
    if sum(size >= 2 for size in sizes.values()) < 2:
        raise InputError(
            f"Too few examples: to learn from one {group_noun} and test on another, two classes "
            f"need at least two {group_noun}s each, and "
            f"{format_values(c for c in sizes if sizes[c] < 2)} occur(s) in only one. Add more."
        )
    return [
        f"Class {label!r} occurs in only {size} {group_noun}(s), so "
        + ("no model has seen it when it is tested." if size == 1 else "its figures are rough.")
        for label, size in sizes.items()
        if size < OUTER_FOLDS
    ]


def _count_correct_by_group(
    outcomes: Mapping[str, Outcome], true_labels: IntArray, groups: IntArray
) -> dict[str, FloatArray]:
    """Return each model's number of correct cases in each group."""
    return {
        model: np.bincount(groups, outcome.predicted == true_labels).astype(float)
        for model, outcome in outcomes.items()
    }


def _test_against_baseline(
    nested: Mapping[str, Outcome], true_labels: IntArray, groups: IntArray
) -> pd.DataFrame:
    """Return each model's accuracy interval and its p-value against the baseline.

    The p-value is the larger of two tests: against the majority class's share, and against chance
    with Bonferroni's correction for the number of models.
    """
    shares = np.bincount(true_labels) / len(true_labels)
    rows = []
    for model, (predicted, _) in nested.items():
        counts = EffectiveCounts.from_cases(predicted == true_labels, groups, true_labels)
        chance_p_value = (len(nested) - 1) * counts.test_accuracy_above(shares[predicted].mean())
        p_value = min(1.0, max(counts.test_accuracy_above(shares.max()), chance_p_value))
        rows.append((model, *counts.compute_interval(), np.nan if model == BASELINE else p_value))
    columns = ["model", "accuracy_low", "accuracy_high", "baseline_p_value"]
    return pd.DataFrame(rows, columns=columns).assign(protocol="nested")


def _select_model(
    nested: pd.DataFrame, correct_counts: Mapping[str, FloatArray], group_noun: str
) -> tuple[str | None, str]:
    """Select the simplest model that beats the baseline and is not significantly below the best."""
    accuracy, baseline_p = nested["accuracy"], nested["baseline_p_value"].drop(BASELINE)
    significant_models = list(baseline_p.index[baseline_p < SIGNIFICANCE_LEVEL])
    best = str(accuracy[significant_models or baseline_p.index].idxmax())
    if not significant_models:
        return None, (
            f"No model beats the majority baseline significantly on unseen {group_noun}s: the "
            f"best, {best}, is right {accuracy[best]:.0%} of the time against "
            f"{accuracy[BASELINE]:.0%} (p = {baseline_p[best]:.2f}). More {group_noun}s, above all "
            "of the rarer classes, may change that."
        )
    selected = next(
        m
        for m in significant_models
        if compute_sign_flip_p_value(correct_counts[best] - correct_counts[m]) >= SIGNIFICANCE_LEVEL
    )
    explanation = (
        "No model that beats the baseline is right more often."
        if selected == best
        else f"It is the simplest that is not significantly behind {best} ({accuracy[best]:.0%})."
    )
    return selected, (
        f"The {selected} model is right {accuracy[selected]:.0%} of the time on unseen "
        f"{group_noun}s, against {accuracy[BASELINE]:.0%} for the majority baseline. "
        f"{explanation}"
    )


def _build_confusion_rows(
    true_labels: IntArray, predicted: IntArray, classes: Sequence[str]
) -> pd.DataFrame:
    from sklearn.metrics import confusion_matrix

    cells = pd.MultiIndex.from_product([classes, classes], names=["label", "predicted"])
    return cells.to_frame(index=False).assign(
        cases=confusion_matrix(true_labels, predicted).ravel()
    )


def _test_model_pairs(
    outcomes: Mapping[str, Outcome], true_labels: IntArray, groups: IntArray
) -> Iterator[tuple[tuple[str, str], tuple[float, float]]]:
    """Yield each pair of models with its Wilcoxon and sign-flip p-values."""
    correct_counts = _count_correct_by_group(outcomes, true_labels, groups)
    for model, other in combinations(outcomes, 2):
        differences = correct_counts[model] - correct_counts[other]
        correctness_p = min(
            1.0,
            2 * compute_sign_flip_p_value(differences if differences.sum() >= 0 else -differences),
        )
        wilcoxon_p = compute_wilcoxon_p_value(outcomes[model].predicted, outcomes[other].predicted)
        yield (model, other), (wilcoxon_p, correctness_p)
