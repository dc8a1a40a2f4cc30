"""Stages that find intersections, and where and when each driver's risk occurs."""

import pandas as pd

from gg_pipeline import privacy, risk, spatial
from gg_pipeline.pipeline.stage import Partitioning, Stage, StageOutputs
from gg_pipeline.pipeline.stage_inputs import StageInputs, name_outputs
from gg_pipeline.pipeline.stages.side_inputs import convert_roads
from gg_pipeline.schemas import spatial as tables
from gg_pipeline.schemas.events import EXCLUDED_EVENTS
from gg_pipeline.schemas.inputs import ROADS
from gg_pipeline.schemas.operations import SAMPLE_SHARDS, TOMBSTONES
from gg_pipeline.schemas.privacy import TRIP_ENDS
from gg_pipeline.schemas.retention import ARCHIVES
from gg_pipeline.schemas.risk import DRIVER_GMMS
from gg_pipeline.schemas.summaries import RISKY_SAMPLES, TRIP_CALIBRATIONS
from gg_pipeline.schemas.table import Table

_PASSES = (tables.LOCATION_PASSES, tables.RISKY_PASSES)
_PATH_COLUMNS = [
    "recorded_at", "latitude_deg", "longitude_deg", "speed_mps", "lateral_g", "near_trip_end",
    "is_interpolated",
]  # fmt: skip


def summarize_paths(inputs: StageInputs) -> StageOutputs:
    """Extract each trip's ends, waypoints, turns and stops."""

    def summarize_samples(samples: pd.DataFrame) -> dict[Table, pd.DataFrame]:
        is_interpolated = samples["is_interpolated"]
        fixes = samples[~is_interpolated] if is_interpolated.any() else samples
        return {
            tables.TRIP_PATHS: spatial.summarize_trip_paths(samples, inputs.settings.places),
            tables.JUNCTION_EVIDENCE: spatial.extract_junction_evidence(fixes),
            TRIP_ENDS: privacy.extract_trip_ends(samples),
        }

    return inputs.map_samples(_PATH_COLUMNS, summarize_samples)


def find_intersections(inputs: StageInputs) -> StageOutputs:
    """Find intersections in roads/, and from the fleet's turns and stops where there is no map."""
    evidence = inputs.read_peers(tables.JUNCTION_EVIDENCE)
    roads, settings = convert_roads(inputs.read_frame(ROADS)), inputs.settings.places
    return {tables.INTERSECTIONS.name: spatial.find_intersections(evidence, roads, settings)}


def _read_scored_driving(inputs: StageInputs) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the paths of the scored trips, and the risky seconds that are not excluded."""
    scored_trips = inputs.read_frame(TRIP_CALIBRATIONS)[["driver_id", "trip_id"]]
    risky, excluded = inputs.read_frame(RISKY_SAMPLES), inputs.read_frame(EXCLUDED_EVENTS)
    paths = inputs.read_frame(tables.TRIP_PATHS).merge(scored_trips)
    return paths, risk.drop_excluded_seconds(risky, excluded)


def sum_road_exposures(inputs: StageInputs) -> StageOutputs:
    """Sum the driver's distance and risk in each cell of the road network."""
    return {tables.ROAD_EXPOSURES.name: spatial.sum_road_exposures(*_read_scored_driving(inputs))}


def locate_risk(inputs: StageInputs) -> StageOutputs:
    """Count the driver's passes of each location, and risky seconds by local half hour."""
    paths, risky = _read_scored_driving(inputs)
    patterns = risk.label_risky_samples(risky, inputs.read_frame(DRIVER_GMMS))
    intersections = inputs.read_frame(tables.INTERSECTIONS)
    index = spatial.IntersectionIndex(intersections, inputs.settings.places)
    is_labelled = patterns >= 0
    return name_outputs(
        spatial.locate_risk(paths, risky[is_labelled], patterns[is_labelled], index)
    )


def find_hotspots(inputs: StageInputs) -> StageOutputs:
    """Find where each of the driver's patterns is frequent, and whether driver or road is why."""
    passes, risky_passes = map(inputs.read_peers, _PASSES)
    intersections, trip_ends = map(inputs.read_frame, (tables.INTERSECTIONS, TRIP_ENDS))
    hotspots = spatial.find_driver_hotspots(
        passes, risky_passes, intersections, inputs.settings.places.hotspot_share
    )
    hotspots = hotspots[hotspots["driver_id"].isin(inputs.drivers)]
    is_private = privacy.is_near_trip_end(
        hotspots, trip_ends, inputs.settings.cleaning.private_end_m
    )
    return {tables.HOTSPOTS.name: hotspots.assign(near_trip_end=is_private)}


def find_fleet_hotspots(inputs: StageInputs) -> StageOutputs:
    """Find the intersections and stretches where many drivers are risky."""
    hotspots = spatial.find_fleet_hotspots(*map(inputs.read_frame, inputs.stage.inputs))
    return {tables.FLEET_HOTSPOTS.name: hotspots}


_SCORED_DRIVING = (tables.TRIP_PATHS, RISKY_SAMPLES, TRIP_CALIBRATIONS, EXCLUDED_EVENTS)

SUMMARIZE_PATHS = Stage(
    summarize_paths,
    version=1,
    group="places",
    inputs=(SAMPLE_SHARDS,),
    outputs=(tables.TRIP_PATHS, tables.JUNCTION_EVIDENCE, TRIP_ENDS),
    partitioning=Partitioning.TRIP,
    settings=("places.intersection_radius_m",),
    cost_s=(0.001, 0.2),
)
FIND_INTERSECTIONS = Stage(
    find_intersections,
    version=1,
    group="places",
    inputs=(ROADS, TOMBSTONES),
    peer_inputs=(tables.JUNCTION_EVIDENCE,),
    outputs=(tables.INTERSECTIONS,),
    settings=("places",),
)
SUM_ROAD_EXPOSURES = Stage(
    sum_road_exposures,
    version=1,
    group="places",
    inputs=_SCORED_DRIVING,
    outputs=(tables.ROAD_EXPOSURES,),
    partitioning=Partitioning.DRIVER,
    cost_s=(0.001, 0.1),
)
LOCATE_RISK = Stage(
    locate_risk,
    version=1,
    group="places",
    inputs=(*_SCORED_DRIVING, ARCHIVES[RISKY_SAMPLES], DRIVER_GMMS, tables.INTERSECTIONS),
    outputs=(tables.TIME_OF_DAY, tables.PATTERN_SPREAD, *_PASSES),
    partitioning=Partitioning.DRIVER,
    settings=("places",),
    cost_s=(0.001, 0.15),
)
FIND_HOTSPOTS = Stage(
    find_hotspots,
    version=1,
    group="places",
    inputs=(*_PASSES, tables.INTERSECTIONS, TRIP_ENDS, TOMBSTONES),
    peer_inputs=_PASSES,
    outputs=(tables.HOTSPOTS,),
    partitioning=Partitioning.DRIVER,
    settings=("places", "cleaning.private_end_m"),
)
FIND_FLEET_HOTSPOTS = Stage(
    find_fleet_hotspots,
    version=1,
    group="places",
    inputs=(*_PASSES, tables.INTERSECTIONS),
    outputs=(tables.FLEET_HOTSPOTS,),
)
