"""Stages from samples to features and mixtures, in the order of Zhu et al."""

import pandas as pd

from gg_pipeline import risk
from gg_pipeline.pipeline.reference import parse_reference
from gg_pipeline.pipeline.stage import Partitioning, Stage, StageOutputs
from gg_pipeline.pipeline.stage_inputs import StageInputs
from gg_pipeline.pipeline.stages.reference import read_scoring_model
from gg_pipeline.risk.risky_samples import RISKY_SAMPLE_COLUMNS
from gg_pipeline.risk.signal_quality import SIGNAL_COLUMNS
from gg_pipeline.schemas import risk as tables
from gg_pipeline.schemas.events import EXCLUDED_EVENTS, MANOEUVRES
from gg_pipeline.schemas.operations import REFERENCE, SAMPLE_SHARDS, SCORING_MODEL
from gg_pipeline.schemas.preprocessing import CLEANED_TRIPS
from gg_pipeline.schemas.retention import ARCHIVES, include_archives
from gg_pipeline.schemas.summaries import (
    RISKY_SAMPLES,
    TRIP_CALIBRATIONS,
    TRIP_PROFILES,
    TRIP_TOTALS,
)
from gg_pipeline.schemas.table import Table
from gg_pipeline.storage.arrow_rows import conform_rows
from gg_pipeline.trip_keys import TRIP_KEY

_PROFILE_COLUMNS = ["recorded_at", "utc_offset_s", "lateral_g", "longitudinal_g", "speed_mps"]
_RISKY_SAMPLE_INPUTS = (
    SCORING_MODEL,
    *include_archives(RISKY_SAMPLES),
    ARCHIVES[TRIP_PROFILES],
    ARCHIVES[TRIP_CALIBRATIONS],
)


def profile_trips(inputs: StageInputs) -> StageOutputs:
    """Count each trip's seconds by speed, and in each cell of the G-G diagram."""
    return inputs.map_samples(
        _PROFILE_COLUMNS, lambda samples: {TRIP_PROFILES: risk.profile_trips(samples)}
    )


def profile_drivers(inputs: StageInputs) -> StageOutputs:
    """Add up the driver's trips to one G-G diagram."""
    return {tables.DRIVER_PROFILES.name: risk.profile_drivers(inputs.read_frame(TRIP_PROFILES))}


def extract_risk(inputs: StageInputs) -> StageOutputs:
    """Find each trip's risky seconds, allowing for its recorder, and join them into events."""
    model = read_scoring_model(inputs)
    trips = inputs.read(CLEANED_TRIPS).select([*TRIP_KEY, *SIGNAL_COLUMNS]).to_pandas()

    def summarize_samples(samples: pd.DataFrame) -> dict[Table, pd.DataFrame]:
        risky, calibrations = risk.extract_risky_samples(samples, trips, model)
        events = risk.detect_events(samples, risky, model.thresholds, inputs.settings.risk.harsh_g)
        return {RISKY_SAMPLES: risky, TRIP_CALIBRATIONS: calibrations, MANOEUVRES: events}

    return inputs.map_samples(RISKY_SAMPLE_COLUMNS[2:], summarize_samples)


def _read_risky_samples(inputs: StageInputs) -> pd.DataFrame:
    """Return the risky seconds. Those of expired trips follow the safe area by their cells."""
    risky, expired = inputs.read_frame(RISKY_SAMPLES), inputs.read_frame(ARCHIVES[TRIP_PROFILES])
    if expired.empty:
        return risky
    # Cell counts are as recorded, so a calibrated trip keeps the risky seconds that it had.
    calibrations = inputs.read_frame(ARCHIVES[TRIP_CALIBRATIONS]).query("scale_deviation == 0")
    expired = expired.merge(calibrations[TRIP_KEY])
    updated = risk.reclassify_risky_samples(expired, risky, read_scoring_model(inputs).safe_area)
    is_kept = risky.merge(expired[TRIP_KEY], "left", indicator=True)["_merge"] == "left_only"
    updated = conform_rows(RISKY_SAMPLES, updated).to_pandas()
    return pd.concat([updated, risky[is_kept]], ignore_index=True)


def compute_features(inputs: StageInputs) -> StageOutputs:
    """Compute the driver's distance, share of risky seconds and instability index."""
    totals, bands = risk.sum_risky_samples(
        inputs.read_frame(TRIP_PROFILES),
        inputs.read_frame(TRIP_CALIBRATIONS),
        risk.drop_excluded_seconds(_read_risky_samples(inputs), inputs.read_frame(EXCLUDED_EVENTS)),
        read_scoring_model(inputs).thresholds,
    )
    features = risk.compute_driver_features(inputs.read_frame(tables.DRIVER_PROFILES), totals)
    return {
        tables.DRIVER_FEATURES.name: features,
        TRIP_TOTALS.name: totals,
        tables.SPEED_BANDS.name: bands,
    }


def fit_mixtures(inputs: StageInputs) -> StageOutputs:
    """Fit a Gaussian mixture to the driver's risky seconds."""
    max_components = read_scoring_model(inputs).settings.max_components
    components, curves = risk.fit_mixtures(_read_risky_samples(inputs), max_components)
    return {tables.MIXTURE_COMPONENTS.name: components, tables.BIC_CURVES.name: curves}


def name_components(inputs: StageInputs) -> StageOutputs:
    """Name each component of the driver's mixture as a pattern, and sum each pattern's risk."""
    source = parse_reference(inputs.read(REFERENCE)) or read_scoring_model(inputs)
    gmms = risk.name_components(inputs.read_frame(tables.MIXTURE_COMPONENTS), source.thresholds)
    return {
        tables.DRIVER_GMMS.name: gmms,
        tables.RISK_COMPONENTS.name: risk.compute_risk_components(gmms),
    }


PROFILE_TRIPS = Stage(
    profile_trips,
    version=1,
    group="risk",
    inputs=(SAMPLE_SHARDS,),
    outputs=(TRIP_PROFILES,),
    partitioning=Partitioning.TRIP,
    cost_s=(0.001, 0.12),
)
PROFILE_DRIVERS = Stage(
    profile_drivers,
    version=1,
    group="risk",
    inputs=include_archives(TRIP_PROFILES),
    outputs=(tables.DRIVER_PROFILES,),
    partitioning=Partitioning.DRIVER,
    cost_s=(0.001, 0.05),
)
EXTRACT_RISK = Stage(
    extract_risk,
    version=1,
    group="risk",
    inputs=(SAMPLE_SHARDS, CLEANED_TRIPS, SCORING_MODEL),
    outputs=(RISKY_SAMPLES, TRIP_CALIBRATIONS, MANOEUVRES),
    partitioning=Partitioning.TRIP,
    settings=("risk.harsh_g",),
    cost_s=(0.001, 0.1),
)
COMPUTE_FEATURES = Stage(
    compute_features,
    version=1,
    group="risk",
    inputs=(
        *_RISKY_SAMPLE_INPUTS,
        TRIP_PROFILES,
        TRIP_CALIBRATIONS,
        EXCLUDED_EVENTS,
        tables.DRIVER_PROFILES,
    ),
    outputs=(tables.DRIVER_FEATURES, TRIP_TOTALS, tables.SPEED_BANDS),
    partitioning=Partitioning.DRIVER,
)
FIT_MIXTURES = Stage(
    fit_mixtures,
    version=1,
    group="risk",
    inputs=_RISKY_SAMPLE_INPUTS,
    outputs=(tables.MIXTURE_COMPONENTS, tables.BIC_CURVES),
    partitioning=Partitioning.DRIVER,
    cost_s=(0.06, 0),
)
NAME_COMPONENTS = Stage(
    name_components,
    version=1,
    group="risk",
    inputs=(tables.MIXTURE_COMPONENTS, REFERENCE, SCORING_MODEL),
    outputs=(tables.DRIVER_GMMS, tables.RISK_COMPONENTS),
    partitioning=Partitioning.DRIVER,
)
