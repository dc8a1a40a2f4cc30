"""Assign the parsed rows to drivers: first by the roster, then by the adjustments."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline import event_ids, preprocessing
from gg_pipeline.hashing import hash_values
from gg_pipeline.pipeline.shard_splitting import OwnedRows, Record, ShardSplitter
from gg_pipeline.pipeline.stage_inputs import StageInputs
from gg_pipeline.pipeline.stretches import RawRowReader, Stretches, convert_to_microseconds
from gg_pipeline.pipeline.time_spans import Span, convert_to_naive_utc
from gg_pipeline.schemas import assignment as tables
from gg_pipeline.schemas.assignment import VEHICLE_PREFIX
from gg_pipeline.schemas.inputs import ADJUSTMENTS, ASSIGNMENTS, ROSTER_STATUS, SPAN_COLUMNS
from gg_pipeline.schemas.operations import declare_notices
from gg_pipeline.storage.arrow_rows import match_values
from gg_pipeline.storage.shards import Shard

NOTICES = declare_notices("assignment")
_TRIP_SEARCH_RADIUS = timedelta(hours=20)
_TRIP_MARGIN = timedelta(seconds=10)
"""The rows just outside a trip's samples go with it, or they would form a trip of their own."""


def assign_rows(inputs: StageInputs, parsed: OwnedRows) -> dict[str, Any]:
    """Return the tables of `schemas.assignment`, and notices about unassigned rows."""
    splitter = ShardSplitter(inputs)
    rostered = splitter.apply_rules(parsed, _list_roster_rules(inputs, parsed), is_adjustment=False)
    adjustments = [
        row
        for row in inputs.read_records(ADJUSTMENTS)
        if row["action"] == "reassign" or not row["event_id"]
    ]
    trips = {row["line"]: row for row in _find_adjusted_trips(inputs, rostered, adjustments)}
    rules = defaultdict(list)
    for row in adjustments:
        if span := _get_adjusted_span(row, trips.get(row["line"])):
            rules[row["driver_id"]].append(
                span | {"driver_id": row["new_driver_id"], "line": row["line"]}
            )
    assigned = splitter.apply_rules(rostered, rules, is_adjustment=True)
    is_vehicle = pc.starts_with(assigned.file_rows["driver_id"], VEHICLE_PREFIX).fill_null(False)
    return {
        tables.ASSIGNED_FILE_ROWS.name: assigned.file_rows.filter(pc.invert(is_vehicle)),
        tables.ASSIGNED_SHARDS.name: assigned.shards,
        tables.SPLIT_SHARDS.name: splitter.shard_records,
        tables.SPLIT_PORTIONS.name: splitter.portions,
        tables.ADJUSTED_TRIPS.name: list(trips.values()),
        NOTICES.name: list(_describe_unassigned_rows(splitter.portions)),
    }


def _list_roster_rules(inputs: StageInputs, parsed: OwnedRows) -> dict[str, list[Span]]:
    """Return each vehicle's rules. Without a roster, a vehicle is its own driver."""
    owners = pc.unique(parsed.shards["driver_id"]).to_pylist()
    rules: dict[str, list[Span]] = {each: [] for each in owners if each.startswith(VEHICLE_PREFIX)}
    if not len(inputs.read(ROSTER_STATUS)):
        always = dict.fromkeys(SPAN_COLUMNS) | {"line": 0}
        return {key: [always | {"driver_id": key.removeprefix(VEHICLE_PREFIX)}] for key in rules}
    for row in inputs.read_records(ASSIGNMENTS):
        # The line is left out, so that a new row above this one invalidates no split.
        rules.get(VEHICLE_PREFIX + row.pop("vehicle_id"), []).append(row | {"line": -1})
    return rules


def _get_adjusted_span(adjustment: Record, trip: Record | None) -> Span | None:
    if trip is None:
        has_period = not adjustment["trip_id"] and not adjustment["event_id"]
        return {name: adjustment[name] for name in SPAN_COLUMNS} if has_period else None
    if trip["started_at"] is None:
        return None
    return dict.fromkeys(SPAN_COLUMNS) | {
        "start": convert_to_naive_utc(trip["started_at"] - _TRIP_MARGIN),
        "end": convert_to_naive_utc(trip["ended_at"] + _TRIP_MARGIN),
        "vehicle_id": trip["vehicle_id"],
    }


def _find_adjusted_trips(
    inputs: StageInputs, owned: OwnedRows, adjustments: list[Record]
) -> Iterator[Record]:
    """Yield the trip that each adjustment names, or that holds the event that it reassigns."""
    known = {r["lookup_key"]: r for r in inputs.read_previous(tables.ADJUSTED_TRIPS).to_pylist()}
    for row in adjustments:
        if (time := _parse_named_time(row)) is None:
            continue
        first_at, last_at = time - _TRIP_SEARCH_RADIUS, time + _TRIP_SEARCH_RADIUS
        own = owned.shards.filter(match_values(owned.shards["driver_id"], [row["driver_id"]]))
        shards = [
            shard
            for shard in (Shard(**record) for record in own.to_pylist())
            if shard.first_at
            and shard.last_at
            and shard.first_at <= last_at
            and shard.last_at >= first_at
        ]
        files = sorted(shard.file for shard in shards)
        key = hash_values(row["trip_id"], row["event_id"], files, inputs.settings.cleaning)
        if key not in known:
            first_us, last_us = (convert_to_microseconds([each]) for each in (first_at, last_at))
            window = Stretches(first_us, last_us, first_us)
            rows = RawRowReader(inputs.files, shards).read_stretches(window) if shards else None
            known[key] = {"started_at": None} | _select_trip(inputs, rows, row["trip_id"], time)
        yield known[key] | {"lookup_key": key, "driver_id": row["driver_id"], "line": row["line"]}


def _parse_named_time(adjustment: Record) -> datetime | None:
    if event_id := adjustment["event_id"]:
        parsed = event_ids.parse_event_id(event_id, adjustment["driver_id"])
        return datetime.fromtimestamp(parsed[1], UTC) if parsed else None
    try:
        return datetime.strptime((adjustment["trip_id"] or "")[:16], "%Y%m%dT%H%M%S%z")
    except ValueError:
        return None


def _select_trip(
    inputs: StageInputs, rows: pd.DataFrame | None, trip_id: str | None, time: datetime
) -> Record:
    if rows is None or rows.empty:
        return {}
    trips = preprocessing.clean_rows(rows, inputs.settings.cleaning).trips
    holds_time = (trips["started_at"] <= time) & (trips["ended_at"] >= time)
    is_match = trips["trip_id"] == trip_id if trip_id else holds_time & (trips["outcome"] == "kept")
    columns = ["vehicle_id", "started_at", "ended_at", "utc_offset_s"]
    return next(iter(pa.Table.from_pandas(trips.loc[is_match, columns]).to_pylist()), {})


def _describe_unassigned_rows(portions: list[Record]) -> Iterator[Record]:
    by_vehicle = defaultdict(list)
    for portion in portions:
        if portion["outcome"] == "unassigned" and portion["first_at"]:
            by_vehicle[portion["owner"].removeprefix(VEHICLE_PREFIX)].append(portion)
    for vehicle_id, own in by_vehicle.items():
        first_at, last_at = min(p["first_at"] for p in own), max(p["last_at"] for p in own)
        message = (
            f"{sum(p['row_count'] for p in own):,} rows of vehicle {vehicle_id!r}, between "
            f"{first_at:%Y-%m-%d %H:%M} and {last_at:%Y-%m-%d %H:%M} UTC, are unassigned: no "
            "driver has it then, or more than one. They are scored for nobody."
        )
        yield {"source": "assignments.csv", "message": message}
