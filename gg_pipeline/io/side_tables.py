"""Read ratings.csv, crashes.csv and speed_signs.csv. One invalid row rejects the file."""

import numpy as np
import pandas as pd

from gg_pipeline.exceptions import InputError
from gg_pipeline.io.cells import Cells, parse_numbers
from gg_pipeline.io.channels import read_channels
from gg_pipeline.io.headings import apply_unit_row, match_headings
from gg_pipeline.io.named_columns import (
    DRIVER_COLUMN,
    build_missing_columns_error,
    find_filled_cells,
    parse_time_columns,
    read_named_columns,
)
from gg_pipeline.io.text_tables import (
    TableSource,
    convert_to_arrow,
    name_read_errors,
    read_text_table,
)
from gg_pipeline.settings import ReadingSettings

_RATING_COLUMNS = {"rater": "rater(id|name)|expert|assessor", "style": "drivingstyle|rating"}
_OPTIONAL_RATING_COLUMNS = {"trip_id": "trip", "traffic_level": "traffic"}
_CRASH_COLUMNS = {
    "crashes": "(n|num|numberof)?(crash(es)?|accidents?|collisions?)(count)?",
    "date": "(crash|accident|collision|claim|loss|incident)(date|time|edat)|dateof.*"
    "|datetime|timestamp|occurred(at|on)",
}
_SIGN_RANGES = {
    "latitude_deg": (-90, 90),
    "longitude_deg": (-180, 180),
    "speed_limit_kmh": (1, 300),
}


def read_ratings(source: TableSource) -> pd.DataFrame:
    """Read `driver_id`, `rater`, `style`, `trip_id` and `traffic_level` as text."""
    with name_read_errors(source):
        table = read_named_columns(
            source, DRIVER_COLUMN | _RATING_COLUMNS, _OPTIONAL_RATING_COLUMNS
        )
        table.check_is_valid()
    return table.rows.reset_index(drop=True)


def read_crashes(source: TableSource, settings: ReadingSettings) -> pd.DataFrame:
    """Read `driver_id`, `crashes` and `date`, from one row per driver or one row per crash."""
    with name_read_errors(source):
        table = read_named_columns(source, DRIVER_COLUMN, _CRASH_COLUMNS)
        if table.headings.keys().isdisjoint(_CRASH_COLUMNS):
            raise InputError("It needs a column headed crashes or date, beside driver_id.")
        is_dated = find_filled_cells(table.rows["date"])
        if "crashes" not in table.headings:
            table.rows["crashes"] = pd.Series(is_dated * 1, table.rows.index).astype("str")
        rows = table.rows = table.rows[find_filled_cells(table.rows["crashes"])]
        counts = parse_numbers(convert_to_arrow(rows["crashes"]))
        is_count = (counts >= 0) & (counts < 1000) & (np.floor(counts) == counts)
        ids, dates = rows["driver_id"], parse_time_columns(table, ["date"], settings)[0].wall_times
        table.reject_cells(
            rows["crashes"], ~is_count, "is not a number of crashes. Write a whole number."
        )
        table.reject_cells(ids, ids.isna().to_numpy(), "names no driver. Add the driver_id.")
        if is_dated.any() or "crashes" not in table.headings:
            reason = "leaves a crash undated. Give every crash a date."
            table.reject_cells(rows["date"], np.isnat(dates) & (counts > 0), reason)
        else:
            reason = "is listed twice. Give each driver one total."
            table.reject_cells(ids, ids.duplicated().to_numpy(), reason)
        table.check_is_valid()
    days = dates.astype("M8[D]").astype(object)
    return rows.assign(crashes=counts.astype(np.int64), date=days).reset_index(drop=True)


def read_speed_signs(source: TableSource) -> pd.DataFrame:
    """Read `latitude_deg`, `longitude_deg`, `limit_kmh` and `bearing_deg` of signs with a limit."""
    with name_read_errors(source):
        table = read_text_table(
            source, lambda names: _SIGN_RANGES.keys() <= {*match_headings(names)}
        )
        names = list(table.rows.columns)
        headings = apply_unit_row(match_headings(names), table.units)
        if not _SIGN_RANGES.keys() <= headings.keys():
            raise build_missing_columns_error(["latitude", "longitude", "limit_kmh"], names)
        rows = table.rows[find_filled_cells(table.rows.iloc[:, headings["speed_limit_kmh"].index])]
        columns = {role: rows.iloc[:, heading.index] for role, heading in headings.items()}
        cells = Cells({role: convert_to_arrow(one) for role, one in columns.items()}, headings)
        signs = read_channels(cells, [])
        for role, (low, high) in _SIGN_RANGES.items():
            is_in_range = (signs[role] >= low) & (signs[role] <= high)
            table.reject_cells(
                columns[role], ~is_in_range, f"is not a number from {low} to {high}."
            )
        table.check_is_valid()
    frame = pd.DataFrame(signs).reindex(columns=[*_SIGN_RANGES, "heading_deg"])
    return frame.rename(columns={"speed_limit_kmh": "limit_kmh", "heading_deg": "bearing_deg"})
