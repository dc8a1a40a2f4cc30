"""phyphox's CSV export: one file per sensor in elapsed seconds, dated by `meta/time.csv`."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from gg_pipeline.io.cells import Cells, FloatArray, parse_numbers
from gg_pipeline.io.content import Content
from gg_pipeline.io.csv_layout import iterate_lines, split_line
from gg_pipeline.io.formats.base import DirectoryFormat, ListDirectory, LoadMember
from gg_pipeline.io.formats.sensor_files import (
    is_sensor_file,
    read_sensor_files,
    select_sensor_file,
)
from gg_pipeline.io.text import read_line_blocks

_TIME_FILE = "meta/time.csv"
_MEMBER = re.compile(
    r"(?i)(raw data|location|gps|(linear )?accel|gyro|magnet|gravity|pressure|light|proximity"
    r"|orientation|attitude|temperature|humidity)\D*\.csv"
)
_LOCATION = re.compile(r"(?i)location|gps")
_ACCELEROMETER = re.compile(r"(?i)(linear )?accel|raw data")


def select_members(list_directory: ListDirectory) -> list[str]:
    """List the sensor files and `meta/`, if the directory has `meta/time.csv`."""
    names = list_directory("")
    if "meta" not in names or "time.csv" not in (metadata := list_directory("meta")):
        return []
    sensors = [name for name in names if _MEMBER.fullmatch(name)]
    return [*sensors, *(f"meta/{name}" for name in metadata)] if sensors else []


def read_phyphox(members: Sequence[str], load_member: LoadMember) -> Iterator[Cells]:
    """Yield the fixes, then the accelerometer's rows, in Unix time."""
    # Sorted by name, the accelerometer with gravity precedes the linear one.
    location, accelerometer = (
        select_sensor_file(filter(is_sensor_file, map(load_member, filter(pattern.match, members))))
        for pattern in (_LOCATION, _ACCELEROMETER)
    )
    elapsed_s, unix_s = _read_start_events(load_member(_TIME_FILE))
    for cells in read_sensor_files(location, accelerometer):
        if len(unix_s) and "time" in cells.columns:
            # Elapsed time stops during a pause, so each START event has its own offset.
            time_s = parse_numbers(cells.columns["time"])
            event = (np.searchsorted(elapsed_s, time_s, "right") - 1).clip(0)
            cells.columns["time"] = pa.array(time_s + (unix_s - elapsed_s)[event])
        yield cells


def _read_start_events(content: Content) -> tuple[FloatArray, FloatArray]:
    """Return the elapsed time and the Unix time of each START event, in seconds."""
    with content.open() as stream:
        block = next(read_line_blocks(stream), b"")
    rows = [
        split_line(line, match[1])
        for line, _ in iterate_lines(block, 0)
        if (match := re.match(r'"?START"?([,;\t])', line))
    ]
    elapsed_s, unix_s = (
        parse_numbers(pa.array([row[index] for row in rows if len(row) > 2], pa.string()))
        for index in (1, 2)
    )
    is_valid = np.isfinite(elapsed_s + unix_s)
    return elapsed_s[is_valid], unix_s[is_valid]


FORMAT = DirectoryFormat("phyphox", select_members, read_phyphox)
