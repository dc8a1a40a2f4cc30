"""The parsed rows, assigned to drivers by the roster and the adjustments."""

from dataclasses import replace

from gg_pipeline.schemas.operations import PARSED_FILE_ROWS, PARSED_SHARDS
from gg_pipeline.schemas.table import Column, Table

VEHICLE_PREFIX = "\x1f"
"""Until rows are assigned, their `driver_id` is their owner: a driver, or this and a vehicle."""

_KEY = Column("split_key", "VARCHAR", "A hash of the shard that was split, and of the rules.")
_PORTION = (
    Column("driver_id", "VARCHAR", "The driver; null for rows that are unassigned."),
    Column("path", "VARCHAR", "The file."),
    Column("owner", "VARCHAR", "Whose rows they were before."),
    Column("outcome", "VARCHAR", "`kept`, `unassigned` or `excluded`."),
    Column("line", "INTEGER", "The line of the rule that decided; 0 for none."),
    Column("row_count", "BIGINT", "Number of rows."),
    Column("first_at", "TIMESTAMPTZ", "Time of the earliest row."),
    Column("last_at", "TIMESTAMPTZ", "Time of the latest row."),
    Column("checksum", "BIGINT", "A sum of the rows' times."),
)

ASSIGNED_FILE_ROWS = replace(
    PARSED_FILE_ROWS, name="assigned_rows", description="What each file holds of each driver."
)
ASSIGNED_SHARDS = replace(
    PARSED_SHARDS, name="assigned_shards", description="The files that hold the assigned rows."
)
SPLIT_SHARDS = replace(
    PARSED_SHARDS,
    name="split_shards",
    description="The shards into which each split shard went.",
    columns=(*PARSED_SHARDS.columns, _KEY),
)
SPLIT_PORTIONS = Table(
    "split_portions",
    "Where the rows of each split shard went.",
    ("split_key", "driver_id", "path", "outcome", "line"),
    (_KEY, Column("is_adjustment", "BOOLEAN", "The rules were adjustments."), *_PORTION),
)
ADJUSTED_TRIPS = Table(
    "adjusted_trips",
    "The trips that adjustments name.",
    ("lookup_key",),
    (
        Column("lookup_key", "VARCHAR", "A hash of the trip's name and of the shards searched."),
        Column("driver_id", "VARCHAR", "The driver who had it."),
        Column("line", "INTEGER", "The line of adjustments.csv."),
        Column("vehicle_id", "VARCHAR", "The trip's vehicle."),
        Column("started_at", "TIMESTAMPTZ", "Its first second; null if there is no such trip."),
        Column("ended_at", "TIMESTAMPTZ", "Its last second."),
        Column("utc_offset_s", "INTEGER", "Local time minus UTC."),
    ),
)
