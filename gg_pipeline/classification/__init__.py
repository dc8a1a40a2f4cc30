"""Calm, normal or aggressive: the six steps of Silva and Naranjo, Sensors 20(6):1692, 2020."""

from gg_pipeline.classification.accelerations import (
    compute_instant_acceleration,
    compute_mean_acceleration,
    count_sudden_events,
)
from gg_pipeline.classification.augmentation import balance_classes
from gg_pipeline.classification.comparison import Comparison
from gg_pipeline.classification.feature_table import compare_classifiers
from gg_pipeline.classification.features import build_style_features
from gg_pipeline.classification.fuzzy import (
    compute_memberships,
    compute_traffic_violation,
    infer_sugeno,
    predict_style_ranks,
)
from gg_pipeline.classification.metrics import compute_class_metrics, compute_overall_metrics
from gg_pipeline.classification.prediction import classify_drivers, compute_style_agreement
from gg_pipeline.classification.ratings import (
    build_rating_sheet,
    check_ratings,
    compute_intraclass_correlation,
)
from gg_pipeline.classification.significance import compute_wilcoxon_p_value
from gg_pipeline.classification.training import build_training_set, train_styles
from gg_pipeline.classification.trip_summaries import (
    compute_trip_violations,
    summarize_accelerations,
)

__all__ = [
    "Comparison",
    "balance_classes",
    "build_rating_sheet",
    "build_style_features",
    "build_training_set",
    "check_ratings",
    "classify_drivers",
    "compare_classifiers",
    "compute_class_metrics",
    "compute_instant_acceleration",
    "compute_intraclass_correlation",
    "compute_mean_acceleration",
    "compute_memberships",
    "compute_overall_metrics",
    "compute_style_agreement",
    "compute_traffic_violation",
    "compute_trip_violations",
    "compute_wilcoxon_p_value",
    "count_sudden_events",
    "infer_sugeno",
    "predict_style_ranks",
    "summarize_accelerations",
    "train_styles",
]
