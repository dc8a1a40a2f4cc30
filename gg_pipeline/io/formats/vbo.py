"""Racelogic VBO: a text file of `[sections]`, whose `[data]` is separated by spaces."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain

import numpy as np
import pyarrow as pa

from gg_pipeline.exceptions import InputError
from gg_pipeline.io.cells import Cells, parse_numbers
from gg_pipeline.io.content import Content
from gg_pipeline.io.dialects import HeaderMatcher
from gg_pipeline.io.formats.base import FileFormat, build_text_detector
from gg_pipeline.io.formats.delimited import read_csv_blocks
from gg_pipeline.io.headings import Heading, parse_unit
from gg_pipeline.io.roles import KMH, KNOT
from gg_pipeline.io.text import read_line_blocks
from gg_pipeline.io.timestamps import parse_hhmmss_s, unwrap_times_of_day_s

_SIGNATURE = rb"(?mi)^\[(column names\]|header\]\s+(satellites|time)\b)"
_COLUMN_NAMES = re.compile(rb"(?mi)^\[column names\]\s+(.+)")
_DATA = re.compile(rb"(?mi)^\[data\].*\n")
_SPEED_UNIT = re.compile(rb"(?mi)^velocity (kmh|km/h|mph|knots|kts)\s*$")
_CREATION_TIME = re.compile(
    rb"(?i)created on (\d\d?)[/.-](\d\d?)[/.-](\d{4})(?:\D+(\d\d?):(\d\d))?"
)


def read_vbo(content: Content, matcher: HeaderMatcher) -> Iterator[Cells]:
    """Yield the `[data]` rows, whose times are UTC `hhmmss.ss` and positions are in minutes."""
    with content.open() as stream:
        blocks = read_line_blocks(stream)
        block = next(blocks)
        names, data = _COLUMN_NAMES.search(block), _DATA.search(block)
        if not names or not data:
            raise InputError(
                "The Racelogic VBO file lacks [column names] or [data]. Copy it again."
            )
        preamble = block[: data.start()]
        previous_s = _parse_creation_time_s(preamble)
        unit = _SPEED_UNIT.search(preamble)
        speed_scale = parse_unit("speed_mps", unit[1].decode()) if unit else None
        rows = chain([names[1] + b"\n" + block[data.end() :]], blocks)
        for cells in read_csv_blocks(rows, replace(matcher, dialects=())):
            time_s = parse_hhmmss_s(parse_numbers(cells.columns.get("time", pa.nulls(0))))
            headings = {**cells.headings, "time": Heading(0, "UTC time", 1.0)}
            if previous_s is not None and not np.isnan(time_s).all():
                time_s = unwrap_times_of_day_s(time_s, previous_s)
                previous_s = float(np.nanmax(time_s))
            cells.columns["time"] = pa.array(time_s)
            if "latitude_deg" in headings:
                # Longitude is positive to the west.
                headings["latitude_deg"] = Heading(0, "lat", 1 / 60)
                headings["longitude_deg"] = Heading(0, "long", -1 / 60)
            if "speed_mps" in headings:
                headings["speed_mps"] = Heading(0, "velocity", speed_scale, (KMH, KNOT))
            yield replace(cells, headings=headings, names=())


def _parse_creation_time_s(preamble: bytes) -> float | None:
    """Return the Unix time of `File created on dd/mm/yyyy at hh:mm`, or None if it is absent."""
    if not (match := _CREATION_TIME.search(preamble)):
        return None
    day, month, year, hour, minute = map(int, match.groups(b"12"))
    if month > 12:
        day, month = month, day
    try:
        return datetime(year, month, day, hour, minute, tzinfo=UTC).timestamp()
    except ValueError:
        return None


FORMAT = FileFormat(build_text_detector("Racelogic VBO", _SIGNATURE), read_vbo)
