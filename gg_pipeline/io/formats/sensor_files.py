"""Shared reader of exports that have one CSV file per sensor."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from gg_pipeline.io.cells import Cells, parse_numbers
from gg_pipeline.io.content import Content
from gg_pipeline.io.dialects import HeaderMatcher
from gg_pipeline.io.formats.delimited import detect_csv, read_csv
from gg_pipeline.io.headings import Heading
from gg_pipeline.io.roles import DEVICE_AXES, FIX_CHANNELS

# Both apps log SI units, and may head the accelerometer's columns by axis alone.
_MATCHER = HeaderMatcher(
    (
        ("speed_mps", "speed"),
        *((f"accel_{axis}_mps2", axis + unit) for axis in "xyz" for unit in ("", " (m/s^2)")),
    )
)


def select_sensor_file(candidates: Iterable[Content]) -> Content | None:
    """Return the first of `candidates` that has rows. A disabled sensor leaves an empty file."""
    return next((one for one in candidates if b"\n" in one.text_head.strip()), None)


def is_sensor_file(content: Content) -> bool:
    """Return whether `content` has times with positions, speeds or accelerations."""
    return detect_csv(content, _MATCHER) is not None


def read_sensor_files(location: Content | None, accelerometer: Content | None) -> Iterator[Cells]:
    """Yield the rows of `location`, then of `accelerometer`, each null in the other's columns."""
    roles = FIX_CHANNELS * bool(location) + DEVICE_AXES * bool(accelerometer)
    for sensor in filter(None, (location, accelerometer)):
        for cells in read_csv(sensor, _MATCHER):
            # iOS writes -1 for an unknown speed or course.
            for role in cells.columns.keys() & {"speed_mps", "heading_deg"}:
                cells.mask_rows([role], parse_numbers(cells.columns[role]) < 0)
            nulls = pa.nulls(len(next(iter(cells.columns.values()))), pa.float64())
            yield Cells(
                dict.fromkeys(roles, nulls) | cells.columns,
                {role: Heading(0, role, 1.0) for role in roles} | dict(cells.headings),
                cells.unreadable_count,
            )
