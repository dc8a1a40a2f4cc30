"""Read drivers.csv, assignments.csv and adjustments.csv.

Each reader returns the valid rows, and a message for each invalid line.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gg_pipeline.io.headings import normalize_heading
from gg_pipeline.io.named_columns import (
    DRIVER_COLUMN,
    NamedTable,
    parse_time_columns,
    read_named_columns,
)
from gg_pipeline.io.text_tables import TableSource, name_read_errors
from gg_pipeline.settings import ReadingSettings

_Result = tuple[pd.DataFrame, list[str]]

_VEHICLE_COLUMN = {"vehicle_id": "vehicle(no|number|name)?|device(id)?"}
_START_COLUMN = {"start": "(start|begin)(s|ed)?(at|date|time|datetime)?|(valid|date)?from(date)?"}
_END_COLUMN = {"end": "end(s|ed)?(at|date|time|datetime)|(valid|date)?(to|until)(date)?"}
_DRIVER_COLUMNS = {"name": "(driver|full|display)name", "group": "group(name|id)|depot|team"}
_ADJUSTMENT_COLUMNS = {
    "reason": "note|comment",
    "event_id": "event",
    "trip_id": "trip",
    "new_driver_id": "newdriver|reassign(ed)?to",
}
_MAX_PROBLEM_COUNT = 50
_MAX_UTC_OFFSET = pd.Timedelta(hours=15)


def read_drivers(source: TableSource) -> _Result:
    """Read `driver_id`, `name` and `group`. Groups that differ in letter case are one."""
    with name_read_errors(source):
        table = read_named_columns(
            source, {"driver_id": "driver(no|number|code)?|id"}, _DRIVER_COLUMNS
        )
    groups = table.rows["group"]
    keys = groups.str.normalize("NFKC").str.casefold().str.rstrip(".")
    table.rows = table.rows.assign(group=groups.groupby(keys).transform("first")).drop_duplicates()
    _reject_blanks(table, "driver_id")
    ids = table.rows["driver_id"]
    table.reject_cells(ids, ids.duplicated().to_numpy(), "is listed twice. Its first row counts.")
    return table.get_valid_rows(), _list_problems(table)


def read_assignments(source: TableSource, settings: ReadingSettings) -> _Result:
    """Read the roster as rows of the `assignments` table. Overlaps are reported and kept."""
    with name_read_errors(source):
        table = read_named_columns(
            source, DRIVER_COLUMN | _VEHICLE_COLUMN, _START_COLUMN | _END_COLUMN
        )
        _reject_blanks(table, "driver_id", "vehicle_id")
        _parse_spans(table, settings)
    rows = table.get_valid_rows()
    return rows, _list_problems(table, *_describe_overlaps(rows))


def read_adjustments(source: TableSource, settings: ReadingSettings) -> _Result:
    """Read the rows of the `adjustments` table."""
    with name_read_errors(source):
        optional = _ADJUSTMENT_COLUMNS | _START_COLUMN | _END_COLUMN
        table = read_named_columns(source, DRIVER_COLUMN | {"action": "adjustment"}, optional)
        _reject_blanks(table, "driver_id")
        _parse_spans(table, settings)
    rows = table.rows
    action = rows["action"].map(normalize_heading, na_action="ignore")
    has_start, has_end = rows["start"].notna(), rows["end"].notna()
    target_count = rows[["event_id", "trip_id"]].notna().sum(axis=1) + (has_start | has_end)
    is_reassigned = action == "reassign"
    for name, is_invalid, reason in (
        ("action", ~action.isin(["exclude", "reassign"]), "is neither exclude nor reassign."),
        ("action", target_count != 1, "needs exactly one of event_id, trip_id, or start with end."),
        ("action", has_start != has_end, "needs both start and end."),
        ("new_driver_id", is_reassigned & rows["new_driver_id"].isna(), "names no new driver."),
        ("new_driver_id", rows["new_driver_id"] == rows["driver_id"], "is the same driver."),
    ):
        table.reject_cells(rows[name], is_invalid.to_numpy(bool), reason)
    table.rows = rows.assign(
        action=action, new_driver_id=rows["new_driver_id"].where(is_reassigned)
    )
    return table.get_valid_rows(), _list_problems(table)


def _reject_blanks(table: NamedTable, *names: str) -> None:
    for name in names:
        table.reject_cells(
            table.rows[name], table.rows[name].isna().to_numpy(), "must be filled in."
        )


def _parse_spans(table: NamedTable, settings: ReadingSettings) -> None:
    """Replace `start` and `end` with a half-open span, and add `line`. An end date is inclusive."""
    start, end = parse_time_columns(table, ["start", "end"], settings)
    # Spreadsheets add 00:00 to dates. A span from midnight to the same midnight reveals it.
    times = np.r_[start.wall_times, end.wall_times]
    is_midnight = np.isnat(times) | (times == times.astype("M8[D]"))
    is_date = ~end.has_clock | (is_midnight.all() & (start.times == end.times).any())
    end_times = end.times + is_date * np.timedelta64(1, "D")
    is_reversed = (end_times <= start.times) & (start.is_local == end.is_local)
    table.reject_cells(table.rows["end"], is_reversed, "is not after the start.")
    table.rows = table.rows.assign(
        line=table.rows.index,
        start=start.times,
        end=end_times,
        is_start_local=start.is_local,
        is_end_local=end.is_local,
    )


def _describe_overlaps(assignments: pd.DataFrame) -> Iterator[str]:
    """Name the rows that give one vehicle to two drivers at the same time."""
    rows = assignments.fillna({"start": pd.Timestamp("1900"), "end": pd.Timestamp("2200")})
    latest = None
    for row in rows.sort_values(["vehicle_id", "start"]).to_dict("records"):
        if latest is None or latest["vehicle_id"] != row["vehicle_id"]:
            latest = row
        # Local time and UTC are comparable only to within the largest offset.
        margin = _MAX_UTC_OFFSET * int(latest["is_end_local"] != row["is_start_local"])
        if latest["driver_id"] != row["driver_id"] and row["start"] + margin < latest["end"]:
            first, second = sorted((latest["line"], row["line"]))
            yield (
                f"Lines {first} and {second} overlap: they give vehicle {row['vehicle_id']!r} to "
                "two drivers at once. Its driving at that time is scored for nobody."
            )
        if row["end"] > latest["end"]:
            latest = row


def _list_problems(table: NamedTable, *other_problems: str) -> list[str]:
    problems = [*(table.problems[line] for line in sorted(table.problems)), *other_problems]
    if (omitted_count := len(problems) - _MAX_PROBLEM_COUNT) > 0:
        return [*problems[:_MAX_PROBLEM_COUNT], f"There are {omitted_count:,} more such problems."]
    return problems
