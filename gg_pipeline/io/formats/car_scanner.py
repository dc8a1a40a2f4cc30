"""Car Scanner's CSV export with one sensor reading per row."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.exceptions import InputError
from gg_pipeline.io.cells import Cells, parse_numbers, to_mask, trim_text
from gg_pipeline.io.dialects import Dialect
from gg_pipeline.io.headings import Heading, parse_unit
from gg_pipeline.io.roles import POSITION

_SPEED_PIDS = ("vehicle speed", "speed (gps)")


def _pivot_speed_readings(cells: Cells) -> Cells:
    """Keep the rows of one speed sensor and the rows that have a new position."""
    pids = pc.utf8_lower(trim_text(cells.columns.pop("pid")))
    units = trim_text(cells.columns.pop("unit"))
    masks = (to_mask(pc.equal(pids, name)) for name in _SPEED_PIDS)
    is_speed = next((mask for mask in masks if mask.any()), np.zeros(len(pids), bool))
    if not is_speed.any() and "latitude_deg" not in cells.columns:
        raise InputError(
            "This Car Scanner export has one sensor per row, and none is named 'Vehicle speed' or "
            "'Speed (GPS)'. Record one of them, with the app's language set to English."
        )
    cells.mask_rows(["speed_mps"], ~is_speed)
    is_new_fix = np.zeros(len(pids), bool)
    for role in cells.columns.keys() & POSITION:
        degrees = parse_numbers(cells.columns[role])
        is_new_fix |= (np.diff(degrees, prepend=np.nan) != 0) & ~np.isnan(degrees)
    cells.mask_rows(POSITION, ~is_new_fix)
    unit = units[int(is_speed.argmax())].as_py() if is_speed.any() else ""
    is_kept = pa.array(is_speed | is_new_fix)
    speed_heading = Heading(0, "Vehicle speed", parse_unit("speed_mps", unit or ""))
    return replace(
        cells,
        columns={role: column.filter(is_kept) for role, column in cells.columns.items()},
        headings={**cells.headings, "speed_mps": speed_heading},
    )


FORMAT = Dialect(
    "Car Scanner",
    ({"seconds", "pid", "value", "units"},),
    columns={
        "seconds": ("time", 1.0),
        "pid": ("pid", None),
        "value": ("speed_mps", None),
        "units": ("unit", None),
    },
    transform=_pivot_speed_readings,
)
