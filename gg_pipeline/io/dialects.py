"""Vendor dialects of tabular formats, and the matching of a whole header."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import pyarrow as pa

from gg_pipeline.io.cells import Cells
from gg_pipeline.io.headings import (
    ColumnMap,
    Heading,
    Headings,
    build_missing_column_error,
    find_missing_column,
    list_path_suffixes,
    match_headings,
    normalize_heading,
)


@dataclass(frozen=True, eq=False)
class Dialect:
    """A vendor's column conventions, which apply to CSV, workbooks, JSON, Parquet and frames."""

    name: str
    signatures: tuple[set[str], ...] = ()
    """Sets of normalized headings. The dialect applies to a header that contains any one set."""
    columns: Mapping[str, tuple[str, float | None]] = field(default_factory=dict)
    """Role and unit size by normalized heading. These override the general heading rules."""
    fallback_columns: Mapping[str, str] = field(default_factory=dict)
    """Role by normalized heading, in order of priority, for roles that no heading matched."""
    speed_scales: tuple[float, ...] = ()
    """Sizes in m/s of the units of a speed that states none, the usual one first."""
    date_order: str | None = None
    preamble_pattern: str = ""
    """A pattern that the lines above the header must also contain."""
    transform: Callable[[Cells], Cells] = lambda cells: cells


GENERIC = Dialect("CSV")


@dataclass(frozen=True, eq=False)
class Header:
    """The column names of a table, with their roles."""

    names: Sequence[str]
    headings: Headings
    is_complete: bool
    """Whether every required column is present."""
    dialect: Dialect = GENERIC

    def check_is_recording(self) -> None:
        """Raise `InputError` if a column that recordings require is missing."""
        if not self.is_complete:
            raise build_missing_column_error(self.names, self.headings)

    def build_cells(
        self,
        columns: dict[str, pa.Array],
        headings: Headings | None = None,
        unreadable_count: int = 0,
        start_time: str | None = None,
    ) -> Cells:
        """Wrap `columns` and apply the dialect. `headings` replaces the header's own."""
        dialect, headings = self.dialect, headings or self.headings
        return dialect.transform(
            Cells(columns, headings, unreadable_count, self.names, start_time, dialect.date_order)
        )


@dataclass(frozen=True)
class HeaderMatcher:
    """Matches the headers of recordings under one column map and one set of dialects."""

    column_map: ColumnMap = ()
    dialects: tuple[Dialect, ...] = ()

    def __call__(self, names: Sequence[str], separator: str = "") -> Header:
        """Match `names`. `separator` is part of the `csv_layout.MatchHeader` signature only."""
        return _match_header(self, tuple(names))

    def select_dialects(self, text: bytes) -> "HeaderMatcher":
        """Drop the dialects whose `preamble_pattern` is absent from `text`, a file's start."""
        dialects = (one for one in self.dialects if re.search(one.preamble_pattern.encode(), text))
        return replace(self, dialects=tuple(dialects))


@lru_cache(maxsize=1024)
def _match_header(matcher: HeaderMatcher, names: tuple[str, ...]) -> Header:
    headings = match_headings(names, matcher.column_map)
    keys = [normalize_heading(name) for name in names]
    suffixes = {normalize_heading(suffix) for name in names for suffix in list_path_suffixes(name)}
    dialect = next(
        (one for one in matcher.dialects if any(map(suffixes.issuperset, one.signatures))), GENERIC
    )
    mapped_keys = {normalize_heading(name) for _, name in matcher.column_map}
    for key, (role, scale) in dialect.columns.items():
        if key in keys and not (role in headings and keys[headings[role].index] in mapped_keys):
            headings[role] = Heading(keys.index(key), names[keys.index(key)].strip(), scale)
    for key, role in dialect.fallback_columns.items():
        if key in keys:
            headings.setdefault(role, Heading(keys.index(key), names[keys.index(key)].strip()))
    if "speed_mps" in headings:
        headings["speed_mps"] = replace(headings["speed_mps"], default_scales=dialect.speed_scales)
    return Header(names, headings, not find_missing_column(headings), dialect)
