"""The published tables, in the order of the data's path."""

from gg_pipeline.schemas import (
    assignment,
    classification,
    events,
    inputs,
    operations,
    recordings,
    risk,
    scores,
    spatial,
    speeding,
    trips,
    validation,
)

PUBLISHED = (
    recordings.RAW_RECORDINGS,
    recordings.CLEANED_ACCELERATIONS,
    trips.TRIPS,
    inputs.DRIVERS,
    *risk.PUBLISHED,
    *scores.PUBLISHED,
    *events.PUBLISHED,
    *speeding.PUBLISHED,
    *spatial.PUBLISHED,
    *validation.PUBLISHED,
    *classification.PUBLISHED,
    *operations.PUBLISHED,
)
SHARD_INDEXES = {
    table.name
    for table in (
        operations.PARSED_SHARDS,
        assignment.SPLIT_SHARDS,
        assignment.ASSIGNED_SHARDS,
        operations.RAW_SHARDS,
        operations.SAMPLE_SHARDS,
    )
}

# Listed one by one, so that a new table is never shared by oversight.
WITHOUT_PLACE_OR_TIME = tuple(
    table.drop_times()
    for table in (
        risk.SAFE_AREA,
        risk.DRIVER_FEATURES,
        risk.RISK_GROUPS,
        risk.DRIVER_GMMS,
        scores.SCORES,
        risk.RISK_COMPONENTS,
        risk.CRASH_VALIDATION,
        validation.CLAIMS_VALIDATION,
        speeding.DRIVER_SPEEDING,
        classification.STYLE_MODELS,
        classification.DRIVING_STYLES,
    )
)
