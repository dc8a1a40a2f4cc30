"""Section 4.6.1: accuracy, F1, AUC and kappa of predicted classes."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def compute_class_metrics(true_labels: ArrayLike, predicted: ArrayLike) -> pd.DataFrame:
    """Return Table 6: the metrics of each class against the rest, a row per class in sorted order.

    Args:
        true_labels: Each case's rated class. At least two classes must occur.
        predicted: Each case's predicted class. The AUC is that of these hard predictions.
    """
    from sklearn import metrics

    classes = np.unique(true_labels)
    precision, recall, f1, cases = metrics.precision_recall_fscore_support(
        true_labels, predicted, labels=classes, zero_division=0
    )
    pairs = [(np.asarray(true_labels) == c, np.asarray(predicted) == c) for c in classes]
    return pd.DataFrame(
        {
            "cases": cases,
            "accuracy": [metrics.accuracy_score(*pair) for pair in pairs],
            "precision": precision,
            "recall": recall,
            "f1": f1,
            "auc": [metrics.roc_auc_score(*pair) for pair in pairs],
            "kappa": [metrics.cohen_kappa_score(*pair) for pair in pairs],
        },
        index=classes,
    )


def compute_overall_metrics(true_labels: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """Return Table 5: accuracy, kappa, and the unweighted means of the classes' F1 and AUC.

    The arguments are those of `compute_class_metrics`.
    """
    from sklearn import metrics

    class_means = compute_class_metrics(true_labels, predicted).mean()
    return {
        "accuracy": metrics.accuracy_score(true_labels, predicted),
        "f1": class_means["f1"],
        "auc": class_means["auc"],
        "kappa": metrics.cohen_kappa_score(true_labels, predicted),
    }
