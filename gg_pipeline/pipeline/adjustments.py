"""Describe what each row of adjustments.csv has changed."""

from collections import Counter
from datetime import datetime, timedelta
from typing import Any

Record = dict[str, Any]


def describe_adjustments(
    adjustments: list[Record],
    excluded_events: list[Record],
    adjusted_trips: list[Record],
    split_portions: list[Record],
) -> tuple[list[Record], list[str]]:
    """Return the rows of `applied_adjustments`, and a message for each row that matches nothing."""
    events = {row["line"]: row for row in excluded_events}
    trips = {row["line"]: row for row in adjusted_trips}
    row_counts = Counter[int]()
    for portion in split_portions:
        row_counts[portion["line"]] += portion["row_count"] * portion["is_adjustment"]
    applied, problems = [], []
    for row in adjustments:
        line, new_driver_id = row["line"], row["new_driver_id"]
        if line in events:
            pattern = events[line]["pattern"].replace("_", " ")
            subject = f"the event at {_format_local_time(events[line])} ({pattern})"
        elif row_counts[line] and line in trips:
            subject = f"the trip that began at {_format_local_time(trips[line])}"
        elif row_counts[line]:
            subject = (
                f"the driving from {row['start']:%Y-%m-%d %H:%M} until {row['end']:%Y-%m-%d %H:%M}"
            )
        else:
            named = "event" if row["event_id"] else "trip" if row["trip_id"] else "driving"
            problems.append(f"Line {line} matches nothing: that driver has no such {named}.")
            continue
        description = (
            f"Reassigned {subject} to another driver." if new_driver_id else f"Excluded {subject}."
        )
        applied.append(row | {"description": description})
        if new_driver_id:
            description = f"Took over {subject} from another driver."
            applied.append(row | {"driver_id": new_driver_id, "description": description})
    return applied, problems


def _format_local_time(row: Record) -> str:
    local_time: datetime = row["started_at"] + timedelta(seconds=row["utc_offset_s"])
    return f"{local_time:%Y-%m-%d %H:%M:%S}"
