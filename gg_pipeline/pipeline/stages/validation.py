"""Stages that test the scores against crashes, and against themselves."""

from gg_pipeline import validation
from gg_pipeline.pipeline.reference import parse_reference
from gg_pipeline.pipeline.stage import Stage, StageOutputs
from gg_pipeline.pipeline.stage_inputs import StageInputs
from gg_pipeline.schemas import validation as tables
from gg_pipeline.schemas.inputs import CRASHES
from gg_pipeline.schemas.operations import REFERENCE
from gg_pipeline.schemas.risk import CRASH_VALIDATION
from gg_pipeline.schemas.scores import DRIVER_SCORES
from gg_pipeline.schemas.summaries import TRIP_TOTALS
from gg_pipeline.schemas.trips import TRIPS


def check_against_crashes(inputs: StageInputs) -> StageOutputs:
    """Test whether drivers who crashed score lower, and whether scores predict later crashes."""
    crashes, reference = inputs.read_frame(CRASHES), parse_reference(inputs.read(REFERENCE))
    if crashes.empty:
        return {}
    scores = inputs.read_frame(DRIVER_SCORES)
    outputs = {CRASH_VALIDATION.name: validation.validate_against_crashes(scores, crashes)}
    if reference is None or crashes["date"].isna().all():
        return outputs
    months = validation.build_driver_months(
        inputs.read_frame(TRIPS),
        inputs.read_frame(TRIP_TOTALS),
        crashes,
        reference.baseline_risk_index / reference.period_scale,
        inputs.settings.risk.minimum_km,
    )
    return outputs | validation.validate_claims(months, crashes)


def measure_repeatability(inputs: StageInputs) -> StageOutputs:
    """Measure how well two halves of each driver's days agree on the order of the drivers."""
    totals = inputs.read(TRIP_TOTALS).drop_columns("pattern_sums_g").to_pandas()
    scored = totals[totals["driver_id"].isin(inputs.read_frame(DRIVER_SCORES)["driver_id"])]
    return {tables.SCORE_REPEATABILITY.name: validation.measure_repeatability(scored)}


CHECK_AGAINST_CRASHES = Stage(
    check_against_crashes,
    version=1,
    group="validation",
    inputs=(DRIVER_SCORES, CRASHES, REFERENCE, TRIPS, TRIP_TOTALS),
    outputs=(CRASH_VALIDATION, tables.CLAIMS_VALIDATION, tables.CLAIMS_LIFT),
    settings=("risk.minimum_km",),
)
MEASURE_REPEATABILITY = Stage(
    measure_repeatability,
    version=1,
    group="validation",
    inputs=(DRIVER_SCORES, TRIP_TOTALS),
    outputs=(tables.SCORE_REPEATABILITY,),
)
