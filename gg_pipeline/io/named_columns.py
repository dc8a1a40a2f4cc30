"""Select the columns of a side table by heading, and parse their times."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import date_order, time_zones
from gg_pipeline.io.cells import BoolArray, parse_ids, parse_numbers, to_mask, trim_text
from gg_pipeline.io.datetime_parsing import DAY_US, parse_datetimes
from gg_pipeline.io.headings import normalize_heading
from gg_pipeline.io.text_tables import TableSource, TextTable, convert_to_arrow, read_text_table
from gg_pipeline.io.timestamps import SPREADSHEET_EPOCH_DAYS
from gg_pipeline.settings import ReadingSettings

Synonyms = Mapping[str, str]
"""By standard column name, a pattern of the other normalized headings that it may have."""

DRIVER_COLUMN = {"driver_id": "driver(name|no|number|code)?"}


@dataclass
class NamedTable(TextTable):
    """A `TextTable` with standard column names. An absent optional column is all null."""

    headings: Mapping[str, str] = field(default_factory=dict)
    """The heading in the file of each column that it has."""

    def get_valid_rows(self) -> pd.DataFrame:
        """Return the rows that have no problem."""
        return self.rows[~self.rows.index.isin(self.problems)]


@dataclass(frozen=True)
class TableTimes:
    """The times of one column, with NaT for blank and invalid cells."""

    times: NDArray[np.datetime64]
    """In local time where `is_local` is true, and otherwise in UTC."""
    wall_times: NDArray[np.datetime64]
    is_local: BoolArray
    has_clock: BoolArray


def read_named_columns(source: TableSource, required: Synonyms, optional: Synonyms) -> NamedTable:
    """Read the `required` and `optional` columns of `source` as text."""
    table = read_text_table(
        source, lambda names: len(_find_columns(names, required)) == len(required)
    )
    names = list(table.rows.columns)
    indices = _find_columns(names, {**required, **optional})
    if missing := [name for name in required if name not in indices]:
        raise build_missing_columns_error(missing, names)
    columns = {
        name: parse_ids(convert_to_arrow(table.rows.iloc[:, indices[name]])).to_pylist()
        if name in indices
        else None
        for name in (*required, *optional)
    }
    rows = pd.DataFrame(columns, index=table.rows.index, dtype="str")
    return NamedTable(rows, (), table.problems, {name: names[i] for name, i in indices.items()})


def build_missing_columns_error(missing: Sequence[str], names: Sequence[str]) -> InputError:
    """Build the error for a table with the headings `names` that lacks the columns `missing`."""
    found = ", ".join(repr(name[:40]) for name in names[:12])
    return InputError(
        f"It needs columns headed {', '.join(missing)}, but its headings are {found}."
    )


def find_filled_cells(column: "pd.Series[str]") -> BoolArray:
    """Flag the cells that are neither blank nor a null marker such as `N/A`."""
    return to_mask(trim_text(convert_to_arrow(column)).is_valid())


def parse_time_columns(
    table: NamedTable, names: Sequence[str], settings: ReadingSettings
) -> list[TableTimes]:
    """Parse the columns `names` with one date order, and record the cells that are not times."""
    text = trim_text(pa.concat_arrays([convert_to_arrow(table.rows[name]) for name in names]))
    parsed = parse_datetimes(text)
    month_first = date_order.detect_date_order(parsed)
    if month_first is None and date_order.depends_on_date_order(parsed):
        month_first = date_order.get_default_date_order(parsed, settings.date_order)
        if month_first is None:
            raise date_order.build_date_order_error(parsed)
    wall_us, is_valid = parsed.get_wall_us(bool(month_first))
    numbers = np.nan_to_num(parse_numbers(text), posinf=0)
    is_serial, is_unix = (numbers > 30_000) & (numbers < 80_000), (numbers > 1e9) & (numbers < 4e9)
    wall_us[is_serial] = np.rint((numbers[is_serial] - SPREADSHEET_EPOCH_DAYS) * 86_400) * 10**6
    wall_us[is_unix] = numbers[is_unix] * 10**6
    is_valid |= is_serial | is_unix
    has_clock = parsed.has_clock | is_unix | (is_serial & (wall_us % DAY_US > 0))

    zones = list(time_zones.resolve_zones(parsed.zones, wall_us, lambda: UTC))
    column_index = np.repeat(np.arange(len(names)), len(table.rows))
    for index, name in enumerate(names):
        if zone := time_zones.find_heading_zone(table.headings.get(name, "")):
            zones.append((zone, column_index == index))
    us, is_local = wall_us.copy(), ~is_unix
    for zone, is_in_zone in zones:
        rows = np.flatnonzero(is_in_zone & is_local & is_valid)
        # Each row is a source of its own, because side tables are in no particular order.
        us[rows] -= time_zones.compute_wall_offsets_s(wall_us[rows], rows, zone)[0] * 10**6
        is_local[rows] = False

    is_invalid = (~is_valid & to_mask(pc.is_valid(text))).reshape(len(names), -1)
    for name, mask in zip(names, is_invalid, strict=True):
        table.reject_cells(table.rows[name], mask, "is not a date. Write it as 2025-06-03 08:15.")
    times = (
        np.where(is_valid, one.view("M8[us]"), np.datetime64("NaT", "us")) for one in (us, wall_us)
    )
    parts = (np.split(array, len(names)) for array in (*times, is_local, has_clock))
    return list(map(TableTimes, *parts))


def _find_columns(names: Sequence[str], synonyms: Synonyms) -> dict[str, int]:
    """Return each column's index, preferring its standard name. No heading is used twice."""
    keys = [normalize_heading(re.sub(r"(?i)\(.*\)|[_ ](utc|local)$", "", name)) for name in names]
    indices: dict[str, int] = {}
    for patterns in ({name: normalize_heading(name) for name in synonyms}, synonyms):
        for name, pattern in patterns.items():
            for index, key in enumerate(keys):
                if index not in indices.values() and re.fullmatch(pattern, key):
                    indices.setdefault(name, index)
    return indices
