"""The G-G assessment of Zhu et al., from one-second samples to scores with intervals."""

from gg_pipeline.risk.clustering import compute_silhouette
from gg_pipeline.risk.drivers import DriverTables
from gg_pipeline.risk.events import detect_events, drop_excluded_seconds
from gg_pipeline.risk.features import compute_driver_features, compute_instability_index
from gg_pipeline.risk.mixtures import compute_bic, compute_log_densities, fit_mixtures
from gg_pipeline.risk.patterns import Thresholds, label_risky_samples, name_patterns
from gg_pipeline.risk.periods import score_date_range, score_periods
from gg_pipeline.risk.profiles import profile_drivers, profile_trips
from gg_pipeline.risk.reference import Reference, fit_reference
from gg_pipeline.risk.reference_settings import ReferenceSettings
from gg_pipeline.risk.risk_index import (
    compute_performance_score,
    compute_risk_components,
    compute_risk_contributions,
    compute_risk_index,
    rank_drivers,
)
from gg_pipeline.risk.risky_samples import (
    extract_risky_samples,
    reclassify_risky_samples,
    sum_risky_samples,
)
from gg_pipeline.risk.safe_area import (
    SafeArea,
    compute_confidence_region,
    compute_density,
    fit_safe_area,
)
from gg_pipeline.risk.scores import name_components, score_drivers, summarize_risk_groups
from gg_pipeline.risk.scoring_model import ScoringModel, fit_scoring_model

__all__ = [
    "DriverTables",
    "Reference",
    "ReferenceSettings",
    "SafeArea",
    "ScoringModel",
    "Thresholds",
    "compute_bic",
    "compute_confidence_region",
    "compute_density",
    "compute_driver_features",
    "compute_instability_index",
    "compute_log_densities",
    "compute_performance_score",
    "compute_risk_components",
    "compute_risk_contributions",
    "compute_risk_index",
    "compute_silhouette",
    "detect_events",
    "drop_excluded_seconds",
    "extract_risky_samples",
    "fit_mixtures",
    "fit_reference",
    "fit_safe_area",
    "fit_scoring_model",
    "label_risky_samples",
    "name_components",
    "name_patterns",
    "profile_drivers",
    "profile_trips",
    "rank_drivers",
    "reclassify_risky_samples",
    "score_date_range",
    "score_drivers",
    "score_periods",
    "sum_risky_samples",
    "summarize_risk_groups",
]
