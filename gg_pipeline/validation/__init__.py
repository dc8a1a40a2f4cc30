"""Evidence for the score on a fleet's own data: crashes, later claims, and repeatability."""

from gg_pipeline.validation.claims import validate_claims
from gg_pipeline.validation.crashes import count_crashes, validate_against_crashes
from gg_pipeline.validation.driver_months import build_driver_months
from gg_pipeline.validation.poisson import compute_gini, fit_poisson
from gg_pipeline.validation.repeatability import measure_repeatability

__all__ = [
    "build_driver_months",
    "compute_gini",
    "count_crashes",
    "fit_poisson",
    "measure_repeatability",
    "validate_against_crashes",
    "validate_claims",
]
