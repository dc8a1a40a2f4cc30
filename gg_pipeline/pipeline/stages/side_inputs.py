"""Stages that parse the optional inputs. One that has become unusable keeps its last good rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pandas as pd

from gg_pipeline import classification, io, spatial
from gg_pipeline.exceptions import InputError
from gg_pipeline.pipeline import sources
from gg_pipeline.pipeline.stage import Stage, StageFunction, StageOutputs
from gg_pipeline.pipeline.stage_inputs import StageInputs
from gg_pipeline.schemas import inputs as tables
from gg_pipeline.schemas.operations import TOMBSTONES, declare_alert_conditions, declare_notices
from gg_pipeline.schemas.spatial import ROAD_SEGMENTS
from gg_pipeline.schemas.table import Table

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

Reader = Callable[[Any], tuple[pd.DataFrame, list[str]]]
"""From a source's value to its good rows and the problems with the others."""


def parse_roads(inputs: StageInputs) -> StageOutputs:
    """Parse the maps in roads/."""

    def read_roads(value: Any) -> tuple[pd.DataFrame, list[str]]:
        from gg_pipeline.io import roads

        if isinstance(value, pd.DataFrame):
            return roads.standardize_roads(value).to_wkb(), []  # type: ignore[arg-type]
        streets, rejected = roads.read_roads(value)
        problems = [f"{path.name}: {reason}" for path, reason in rejected.items()]
        if problems and _can_keep_previous(inputs) and len(streets) < _count_previous(inputs):
            raise InputError(" ".join(problems))
        return streets.to_wkb(), problems

    outputs = _parse_source(inputs, read_roads)
    roads = convert_roads(outputs[tables.ROADS.name]) if outputs else None
    return outputs | {ROAD_SEGMENTS.name: spatial.build_road_segments(roads)}


def parse_crashes(inputs: StageInputs) -> StageOutputs:
    """Parse crashes.csv."""
    return _parse_source(
        inputs, lambda value: (io.read_crashes(value, inputs.settings.reading), [])
    )


def parse_ratings(inputs: StageInputs) -> StageOutputs:
    """Parse ratings.csv."""
    return _parse_source(inputs, lambda value: classification.check_ratings(io.read_ratings(value)))


def parse_speed_signs(inputs: StageInputs) -> StageOutputs:
    """Parse speed_signs.csv."""
    return _parse_source(inputs, lambda value: (io.read_speed_signs(value), []))


def parse_drivers(inputs: StageInputs) -> StageOutputs:
    """Parse drivers.csv."""
    return _parse_source(inputs, io.read_drivers)


def parse_adjustments(inputs: StageInputs) -> StageOutputs:
    """Parse adjustments.csv. Driving that is reassigned to a forgotten driver is excluded."""

    def read_adjustments(value: Any) -> tuple[pd.DataFrame, list[str]]:
        rows, problems = io.read_adjustments(value, inputs.settings.reading)
        is_forgotten = _find_forgotten(inputs, rows["new_driver_id"])
        rows.loc[is_forgotten, ["action", "new_driver_id", "reason"]] = ["exclude", None, None]
        return rows, problems

    return _parse_source(inputs, read_adjustments)


def parse_assignments(inputs: StageInputs) -> StageOutputs:
    """Parse assignments.csv, and note when forgotten drivers had each vehicle."""
    source, forgotten = inputs.sources[sources.ASSIGNMENTS], [tables.ASSIGNMENTS.empty()]

    def read_assignments(value: Any) -> tuple[pd.DataFrame, list[str]]:
        rows, problems = io.read_assignments(value, inputs.settings.reading)
        forgotten.append(rows[_find_forgotten(inputs, rows["driver_id"])])
        return rows, problems

    outputs = _parse_source(inputs, read_assignments)
    spans = _update_erased_spans(
        inputs.read_previous(tables.ERASED_SPANS).to_pandas(), forgotten[-1]
    )
    status = [] if source.value is None else [{"version": source.version}]
    return outputs | {tables.ERASED_SPANS.name: spans, tables.ROSTER_STATUS.name: status}


def _update_erased_spans(previous: pd.DataFrame, listed: pd.DataFrame) -> pd.DataFrame:
    """Keep a span that has left the roster, but only up to the time of its erasure."""
    key, now = ["vehicle_id", "start"], pd.Timestamp.now("UTC").tz_localize(None).floor("s")
    listed = listed.merge(previous[[*key, "erased_at"]].drop_duplicates(key), "left", key)
    unlisted = previous.merge(listed[key].drop_duplicates(), "left", key, indicator=True)
    unlisted = unlisted[unlisted["_merge"] == "left_only"]
    unlisted = unlisted.assign(end=unlisted[["end", "erased_at"]].min(axis=1))
    names = tables.ERASED_SPANS.names
    return pd.concat([listed.fillna({"erased_at": now})[names], unlisted[names]])


def convert_roads(rows: pd.DataFrame) -> "GeoDataFrame | None":
    """Convert the rows of `roads` to a GeoDataFrame in WGS 84, or to None if there are none."""
    if rows.empty:
        return None
    import geopandas as gpd

    return gpd.GeoDataFrame(rows, geometry=gpd.GeoSeries.from_wkb(rows["geometry"], crs=4326))


def _count_previous(inputs: StageInputs) -> int:
    return len(inputs.read_previous(inputs.stage.outputs[0]))


def _can_keep_previous(inputs: StageInputs) -> bool:
    return _count_previous(inputs) > 0 and not inputs.options.confirm_removals


def _find_forgotten(inputs: StageInputs, driver_ids: "pd.Series[str]") -> "pd.Series[bool]":
    tombstones = inputs.read_tombstones()
    return driver_ids.isin([each for each in driver_ids.unique() if each in tombstones])


def _parse_source(inputs: StageInputs, read: Reader) -> dict[str, Any]:
    (name,), (table, notices, alert_conditions) = inputs.stage.sources, inputs.stage.outputs[:3]
    if (value := inputs.sources[name].value) is None:
        return {}
    conditions = []
    try:
        rows, problems = read(value)
    except InputError as error:
        rows, problems = table.empty(), [str(error)]
        if _can_keep_previous(inputs):
            rows = inputs.read_previous(table).to_pandas()
            problems = [f"{error} Its last good rows still count."]
        conditions = [{"kind": "rejected_file", "subject": name, "message": problems[0]}]
    if table.has_driver_id:
        rows = rows[~_find_forgotten(inputs, rows["driver_id"])]
    return {
        table.name: rows,
        notices.name: [{"source": name, "message": message} for message in set(problems)],
        alert_conditions.name: conditions,
    }


def _declare_parser(
    function: StageFunction, source: str, table: Table, *other_outputs: Table, version: int
) -> Stage:
    return Stage(
        function,
        version=version,
        group="inputs",
        sources=(source,),
        inputs=(TOMBSTONES,),
        outputs=(
            table,
            declare_notices(table.name),
            declare_alert_conditions(table.name),
            *other_outputs,
        ),
        settings=("reading.date_order",) if {"start", "date"} & {*table.names} else (),
        is_stateful=True,
    )


PARSE_ROADS = _declare_parser(parse_roads, sources.ROADS, tables.ROADS, ROAD_SEGMENTS, version=1)
PARSE_CRASHES = _declare_parser(parse_crashes, sources.CRASHES, tables.CRASHES, version=1)
PARSE_RATINGS = _declare_parser(parse_ratings, sources.RATINGS, tables.RATINGS, version=1)
PARSE_SPEED_SIGNS = _declare_parser(
    parse_speed_signs, sources.SPEED_SIGNS, tables.SPEED_SIGNS, version=1
)
PARSE_DRIVERS = _declare_parser(parse_drivers, sources.DRIVERS, tables.DRIVERS, version=1)
PARSE_ADJUSTMENTS = _declare_parser(
    parse_adjustments, sources.ADJUSTMENTS, tables.ADJUSTMENTS, version=1
)
PARSE_ASSIGNMENTS = _declare_parser(
    parse_assignments,
    sources.ASSIGNMENTS,
    tables.ASSIGNMENTS,
    tables.ROSTER_STATUS,
    tables.ERASED_SPANS,
    version=1,
)
