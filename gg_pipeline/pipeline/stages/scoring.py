"""Stages that score drivers, months and trips against the reference."""

import pandas as pd

from gg_pipeline import risk, spatial
from gg_pipeline.pipeline.periods import compute_local_times
from gg_pipeline.pipeline.reference import parse_reference
from gg_pipeline.pipeline.stage import Partitioning, Stage, StageOutputs
from gg_pipeline.pipeline.stage_inputs import StageInputs, name_outputs
from gg_pipeline.pipeline.stages.reference import DRIVER_TABLES
from gg_pipeline.schemas import scores as tables
from gg_pipeline.schemas.events import EVENTS
from gg_pipeline.schemas.inputs import DRIVERS
from gg_pipeline.schemas.operations import REFERENCE, TOMBSTONES
from gg_pipeline.schemas.preprocessing import CLEANED_TRIPS
from gg_pipeline.schemas.retention import include_archives
from gg_pipeline.schemas.risk import DRIVER_FEATURES, RISK_GROUPS
from gg_pipeline.schemas.spatial import ROAD_EXPOSURES
from gg_pipeline.schemas.speeding import MONTHLY_SPEEDING
from gg_pipeline.schemas.summaries import TRIP_CALIBRATIONS
from gg_pipeline.schemas.trips import TRIPS
from gg_pipeline.trip_keys import TRIP_KEY

_FORMAT_1_NOTE = (
    "Not scored: the reference predates slow trackers. Run `gg reference unpin` and `gg run`, or "
    "import a newer reference."
)


def compute_scores(inputs: StageInputs) -> StageOutputs:
    """Compute the driver's score and level, also by month and week, against the reference."""
    fleet = risk.DriverTables(*map(inputs.read_frame, DRIVER_TABLES))
    reference = parse_reference(inputs.read(REFERENCE))
    return name_outputs(risk.score_drivers(reference, fleet, inputs.settings.risk))


def list_trips(inputs: StageInputs) -> StageOutputs:
    """List each trip's distance, sensor and risk."""
    trips = inputs.read_frame(CLEANED_TRIPS).merge(inputs.read_frame(tables.TRIP_RISKS), "left")
    calibrations = trips[TRIP_KEY].merge(inputs.read_frame(TRIP_CALIBRATIONS), "left")
    needs_refit = trips["slow_interval_s"].notna() & calibrations["scale_deviation"].isna()
    return {
        TRIPS.name: trips.assign(
            scored_km=trips["scored_km"].mask(needs_refit, 0),
            sensor=trips["sensor"].mask(needs_refit, "sparse_gps"),
            note=trips["note"].mask(needs_refit, _FORMAT_1_NOTE),
        )
    }


def complete_scores(inputs: StageInputs) -> StageOutputs:
    """Add the comparison with other drivers on the same roads, and how much was assessed."""
    roads = spatial.compare_on_same_roads(
        inputs.read_peers(ROAD_EXPOSURES), inputs.read_peers(tables.DRIVER_SCORES)
    )
    for score, ratio in (("", ""), ("_low", "_high"), ("_high", "_low")):
        relative_risk = roads[f"road_relative_risk{ratio}"] * roads["others_relative_risk"]
        adjusted = pd.Series(risk.compute_performance_score(relative_risk, 1))
        roads[f"road_adjusted_score{score}"] = adjusted.where(relative_risk.notna())
    by_driver = inputs.read_frame(TRIPS).query("outcome == 'kept'").groupby("driver_id")
    share = by_driver["scored_km"].sum() / by_driver["distance_km"].sum(min_count=1)
    coverage = pd.DataFrame(
        {"assessed_share": share.clip(upper=1), "last_driven_at": by_driver["ended_at"].max()}
    )
    scores = inputs.read_frame(tables.DRIVER_SCORES).merge(roads, "left", "driver_id")
    return {tables.SCORES.name: scores.join(coverage, on="driver_id")}


def complete_months(inputs: StageInputs) -> StageOutputs:
    """Add each month's harsh events and speeding to its score."""
    events = inputs.read(EVENTS).select([*TRIP_KEY, "severity", "excluded"]).to_pandas()
    harsh = events[(events["severity"] == "harsh") & ~events["excluded"]]
    trips = inputs.read(TRIPS).select([*TRIP_KEY, "started_at", "utc_offset_s"]).to_pandas()
    trips = trips.join(harsh.groupby(TRIP_KEY).size().rename("harsh_events"), on=TRIP_KEY)
    months = compute_local_times(trips).astype("datetime64[M]").astype("datetime64[D]")
    counts = trips.assign(month=months.astype(object)).groupby(["driver_id", "month"])
    scores = inputs.read_frame(tables.MONTHLY_SCORES).merge(
        inputs.read_frame(MONTHLY_SPEEDING), "left"
    )
    scores = scores.merge(counts["harsh_events"].sum().reset_index(), "left")
    return {tables.PERIOD_SCORES.name: scores.fillna({"harsh_events": 0})}


def summarize_levels(inputs: StageInputs) -> StageOutputs:
    """Summarize the low, medium and high risk groups. Materializing it by hand refits them."""
    scores, features = map(inputs.read_frame, (tables.DRIVER_SCORES, DRIVER_FEATURES))
    reference = parse_reference(inputs.read(REFERENCE))
    return {RISK_GROUPS.name: risk.summarize_risk_groups(scores, features, reference)}


def summarize_groups(inputs: StageInputs) -> StageOutputs:
    """Summarize the scores of each group in drivers.csv."""
    drivers = inputs.read_frame(DRIVERS).merge(inputs.read_frame(tables.DRIVER_SCORES))
    drivers = drivers.merge(inputs.read_frame(DRIVER_FEATURES)[["driver_id", "distance_km"]])
    summary = (
        drivers.assign(is_high=drivers["risk_level"] == "high")
        .groupby("group", as_index=False)
        .agg(
            drivers=("score", "size"),
            high_risk_drivers=("is_high", "sum"),
            median_score=("score", "median"),
            median_recent_score=("recent_score", "median"),
            distance_km=("distance_km", "sum"),
        )
    )
    return {tables.GROUP_SCORES.name: summary}


COMPUTE_SCORES = Stage(
    compute_scores,
    version=1,
    group="risk",
    inputs=(REFERENCE, *DRIVER_TABLES),
    outputs=(
        tables.DRIVER_SCORES,
        tables.MONTHLY_SCORES,
        tables.SCORE_TRENDS,
        tables.TRIP_RISKS,
        tables.DRIVER_ELIGIBILITY,
    ),
    partitioning=Partitioning.DRIVER,
    settings=("risk",),
)
LIST_TRIPS = Stage(
    list_trips,
    version=1,
    group="risk",
    inputs=(*include_archives(CLEANED_TRIPS, TRIP_CALIBRATIONS), tables.TRIP_RISKS),
    outputs=(TRIPS,),
    partitioning=Partitioning.DRIVER,
)
COMPLETE_SCORES = Stage(
    complete_scores,
    version=1,
    group="risk",
    inputs=(tables.DRIVER_SCORES, TRIPS, TOMBSTONES),
    peer_inputs=(ROAD_EXPOSURES, tables.DRIVER_SCORES),
    outputs=(tables.SCORES,),
    partitioning=Partitioning.DRIVER,
)
COMPLETE_MONTHS = Stage(
    complete_months,
    version=1,
    group="risk",
    inputs=(tables.MONTHLY_SCORES, MONTHLY_SPEEDING, EVENTS, TRIPS),
    outputs=(tables.PERIOD_SCORES,),
    partitioning=Partitioning.DRIVER,
)
SUMMARIZE_LEVELS = Stage(
    summarize_levels,
    version=1,
    group="risk",
    inputs=(tables.DRIVER_SCORES, DRIVER_FEATURES, REFERENCE),
    outputs=(RISK_GROUPS,),
)
SUMMARIZE_GROUPS = Stage(
    summarize_groups,
    version=1,
    group="results",
    inputs=(DRIVERS, tables.DRIVER_SCORES, DRIVER_FEATURES),
    outputs=(tables.GROUP_SCORES,),
)
