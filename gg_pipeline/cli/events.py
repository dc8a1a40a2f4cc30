"""The command that lists harsh and speeding events."""

from typing import Annotated, Any

import typer

from gg_pipeline.cli.options import (
    DataOption,
    DriverOption,
    Format,
    FormatOption,
    FromOption,
    ToOption,
    parse_period,
)
from gg_pipeline.cli.output import format_number, print_records, print_table, print_warning
from gg_pipeline.exceptions import InputError
from gg_pipeline.io.discovery import normalize_id
from gg_pipeline.schemas.events import EVENTS
from gg_pipeline.schemas.inputs import DRIVERS
from gg_pipeline.schemas.operations import DRIVER_STATUS
from gg_pipeline.schemas.recordings import UNDATED_BEFORE_S
from gg_pipeline.schemas.speeding import SPEEDING_EVENTS
from gg_pipeline.storage.paths import DataDirectory

_COLUMNS = [
    "event_id", "kind", "driver_id", "name", "trip_id", "started_at", "local_time", "duration_s",
    "pattern", "severity", "peak_g", "speed_mps", "limit_kmh", "max_speed_kmh", "latitude_deg",
    "longitude_deg", "excluded",
]  # fmt: skip
_MAX_TABLE_ROW_COUNT = 500


def print_events(
    data: DataOption = None,
    start: FromOption = None,
    end: ToOption = None,
    driver: DriverOption = None,
    include_mild: Annotated[bool, typer.Option("--all", help="Add the mild events.")] = False,
    output_format: FormatOption = Format.table,
) -> None:
    """List harsh and speeding events, newest first. Positions near trip ends are left out."""
    from gg_pipeline.storage.database import PublishedTables

    tables, period = PublishedTables.open(DataDirectory.locate(data)), parse_period(start, end)
    driver_id, select = None if driver is None else normalize_id(driver), tables.build_select
    known_drivers = tables.read_records(DRIVER_STATUS, "driver_id")
    if driver_id is not None and {"driver_id": driver_id} not in known_drivers:
        raise InputError(f"There is no driver {driver_id!r}. `gg scores` lists the ids.")
    rows = tables.run_query(
        f"""
        SELECT * REPLACE (
                if(near_trip_end, NULL, latitude_deg) AS latitude_deg,
                if(near_trip_end, NULL, longitude_deg) AS longitude_deg
            ),
            if(epoch(started_at) < {UNDATED_BEFORE_S}, NULL,
                make_timestamp(epoch_us(started_at)) + to_seconds(utc_offset_s)) AS local_time,
            count(*) OVER () AS event_count
        FROM (
            SELECT 'manoeuvre' AS kind, * EXCLUDE (speed_trace_mps) FROM ({select(EVENTS)})
            WHERE severity = 'harsh' OR $1
            UNION ALL BY NAME
            SELECT 'speeding' AS kind, 'speeding' AS pattern, * FROM ({select(SPEEDING_EVENTS)})
        ) LEFT JOIN ({select(DRIVERS)}) USING (driver_id)
        WHERE ($2 IS NULL OR driver_id = $2)
            AND ($3 IS NULL OR local_time::DATE >= $3) AND ($4 IS NULL OR local_time::DATE <= $4)
        ORDER BY started_at DESC, event_id
        {f"LIMIT {_MAX_TABLE_ROW_COUNT}" if output_format is Format.table else ""}
        """,
        [include_mild, driver_id, *period],
    )
    if output_format is not Format.table:
        print_records(rows, _COLUMNS, output_format)
    elif not rows:
        print_warning("There are no such events.")
    else:
        print_table([_format_row(row) for row in rows], ("peak g", "km/h", "limit", "s"))
        if omitted_count := rows[0]["event_count"] - len(rows):
            print_warning(f"{omitted_count:,} earlier events: use --to, --driver or --format csv.")


def _format_row(row: dict[str, Any]) -> dict[str, str]:
    speed_kmh = row["max_speed_kmh"] if row["speed_mps"] is None else row["speed_mps"] * 3.6
    position = [row["latitude_deg"], row["longitude_deg"]]
    return {
        "local time": str(row["local_time"] or "unknown"),
        "driver": row["driver_id"],
        "name": row["name"] or "",
        "event": row["pattern"].replace("_", " "),
        "peak g": format_number(row["peak_g"], 2),
        "km/h": format_number(speed_kmh),
        "limit": format_number(row["limit_kmh"]),
        "s": format_number(row["duration_s"]),
        "position": "" if None in position else "{:.5f}, {:.5f}".format(*position),
        "id": row["event_id"],
        "note": "excluded" if row["excluded"] else "mild" if row["severity"] == "mild" else "",
    }
