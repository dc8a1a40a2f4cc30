"""Stages that list harsh and speeding events, and apply the adjustments to them."""

import pandas as pd

from gg_pipeline import classification, event_ids, privacy, spatial
from gg_pipeline.pipeline.adjustments import describe_adjustments
from gg_pipeline.pipeline.stage import Partitioning, Stage, StageOutputs
from gg_pipeline.pipeline.stage_inputs import StageInputs, name_outputs
from gg_pipeline.schemas import events as tables
from gg_pipeline.schemas import speeding
from gg_pipeline.schemas.assignment import ADJUSTED_TRIPS, SPLIT_PORTIONS
from gg_pipeline.schemas.classification import TRIP_VIOLATIONS
from gg_pipeline.schemas.inputs import ADJUSTMENTS, SPEED_SIGNS
from gg_pipeline.schemas.operations import SAMPLE_SHARDS, declare_notices
from gg_pipeline.schemas.preprocessing import CLEANED_TRIPS
from gg_pipeline.schemas.privacy import TRIP_ENDS
from gg_pipeline.schemas.retention import include_archives
from gg_pipeline.schemas.spatial import ROAD_SEGMENTS
from gg_pipeline.schemas.table import Table

_SPEEDING_COLUMNS = [
    "recorded_at", "utc_offset_s", "latitude_deg", "longitude_deg", "speed_mps", "speed_limit_kmh",
]  # fmt: skip
_MATCH_TOLERANCE_S = 2
_NOTICES = declare_notices("applied_adjustments")


def detect_speeding(inputs: StageInputs) -> StageOutputs:
    """Compare each trip's speed with the limits in the recording, on signs and on the map."""
    segments, signs = inputs.read_frame(ROAD_SEGMENTS), inputs.read_frame(SPEED_SIGNS)

    def summarize_samples(samples: pd.DataFrame) -> dict[Table, pd.DataFrame]:
        # Interpolation between slow fixes rounds off each episode's ends, and so shortens it.
        is_interpolated = samples["is_interpolated"].to_numpy(bool)
        samples = samples[~is_interpolated] if is_interpolated.any() else samples
        limits = spatial.find_speed_limits(samples, segments, signs)
        violations = classification.compute_trip_violations(
            samples, limits.limit_kmh, limits.is_sign_pass
        )
        return spatial.detect_speeding(samples, limits) | {TRIP_VIOLATIONS: violations}

    return inputs.map_samples([*_SPEEDING_COLUMNS, "is_interpolated"], summarize_samples)


def list_events(inputs: StageInputs) -> StageOutputs:
    """List the driver's manoeuvres and speeding, and mark what is excluded or private."""
    adjustments = inputs.read_frame(ADJUSTMENTS).query("action == 'exclude' and event_id.notna()")
    trip_ends, radius_m = inputs.read_frame(TRIP_ENDS), inputs.settings.cleaning.private_end_m
    manoeuvres = inputs.read(tables.MANOEUVRES)
    frames = {
        event_ids.MANOEUVRE: manoeuvres.drop_columns("speed_trace_mps").to_pandas(),
        event_ids.SPEEDING: inputs.read_frame(speeding.SPEEDING_EPISODES).assign(
            pattern="speeding"
        ),
    }
    exclusions = []
    for kind, rows in frames.items():
        lines = _match_adjustments(rows, kind, adjustments)
        rows["excluded"] = rows.index.isin(lines.index)
        rows["near_trip_end"] = privacy.is_near_trip_end(rows, trip_ends, radius_m)
        exclusions.append(rows.loc[lines.index].assign(line=lines.to_numpy()))
    for name in ("excluded", "near_trip_end"):
        manoeuvres = manoeuvres.append_column(name, [frames[event_ids.MANOEUVRE][name].to_numpy()])
    summaries = spatial.summarize_speeding(
        frames[event_ids.SPEEDING],
        inputs.read_frame(speeding.LIMIT_COVERAGE),
        inputs.read_frame(CLEANED_TRIPS).query("outcome == 'kept'"),
    )
    return name_outputs(summaries) | {
        tables.EVENTS.name: manoeuvres,
        tables.EXCLUDED_EVENTS.name: pd.concat(exclusions),
    }


def _match_adjustments(events: pd.DataFrame, kind: str, adjustments: pd.DataFrame) -> pd.Series:
    """Return the line that names each event. Ids match by time, since a refit can move a peak."""
    indices, lines = [], []
    for driver_id, own in adjustments.groupby("driver_id"):
        candidates = events[events["driver_id"] == driver_id]
        started_s = candidates["started_at"].to_numpy("datetime64[s]").view("int64")
        ended_s = started_s + candidates["duration_s"].to_numpy() - 1
        for event_id, line in zip(own["event_id"], own["line"], strict=True):
            parsed = event_ids.parse_event_id(event_id, str(driver_id))
            if parsed and parsed[0] == kind and len(candidates):
                distance_s = (started_s - parsed[1]).clip(0) + (parsed[1] - ended_s).clip(0)
                if distance_s.min() <= _MATCH_TOLERANCE_S:
                    indices.append(candidates.index[distance_s.argmin()])
                    lines.append(line)
    return pd.Series(lines, pd.Index(indices, dtype="int64"), dtype="int32")


def list_applied_adjustments(inputs: StageInputs) -> StageOutputs:
    """List what each row of adjustments.csv changed, and report the rows that match nothing."""
    applied, problems = describe_adjustments(*map(inputs.read_records, inputs.stage.inputs))
    notices = [{"source": "adjustments.csv", "message": message} for message in problems]
    return {tables.APPLIED_ADJUSTMENTS.name: applied, _NOTICES.name: notices}


DETECT_SPEEDING = Stage(
    detect_speeding,
    version=1,
    group="events",
    inputs=(SAMPLE_SHARDS, ROAD_SEGMENTS, SPEED_SIGNS),
    outputs=(speeding.SPEEDING_EPISODES, speeding.LIMIT_COVERAGE, TRIP_VIOLATIONS),
    partitioning=Partitioning.TRIP,
    cost_s=(0.001, 0.1),
)
LIST_EVENTS = Stage(
    list_events,
    version=1,
    group="events",
    inputs=(
        *include_archives(
            tables.MANOEUVRES, speeding.SPEEDING_EPISODES, speeding.LIMIT_COVERAGE, CLEANED_TRIPS
        ),
        ADJUSTMENTS,
        TRIP_ENDS,
    ),
    outputs=(
        tables.EVENTS,
        tables.EXCLUDED_EVENTS,
        speeding.SPEEDING_EVENTS,
        speeding.DRIVER_SPEEDING,
        speeding.MONTHLY_SPEEDING,
    ),
    partitioning=Partitioning.DRIVER,
    settings=("cleaning.private_end_m",),
    cost_s=(0, 0.04),
)
LIST_APPLIED_ADJUSTMENTS = Stage(
    list_applied_adjustments,
    version=1,
    group="events",
    inputs=(ADJUSTMENTS, tables.EXCLUDED_EVENTS, ADJUSTED_TRIPS, SPLIT_PORTIONS),
    outputs=(tables.APPLIED_ADJUSTMENTS, _NOTICES),
)
