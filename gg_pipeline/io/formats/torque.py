"""Torque Pro's trip logs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.io.cells import Cells, FloatArray, parse_numbers, trim_text
from gg_pipeline.io.datetime_parsing import parse_datetimes
from gg_pipeline.io.dialects import Dialect
from gg_pipeline.io.roles import FIX_CHANNELS, KMH, MPH, MPS2

_STALE_FIX_S = 3


def _transform_rows(cells: Cells) -> Cells:
    """Time each row from its fix, and keep a repeated fix in its first row only."""
    if "time" not in cells.columns:
        return cells
    columns = cells.columns
    cells.headings = headings = dict(cells.headings)
    is_stale = np.ones(len(columns["time"]), bool)
    if "fix_time" in columns and (age_s := _retime_from_fixes(columns)) is not None:
        headings["time"] = headings["fix_time"]
        is_stale = np.abs(age_s) > _STALE_FIX_S
        cells.mask_rows(FIX_CHANNELS, age_s != 0)
    elif "speed_mps" in columns:
        is_stale = np.isnan(parse_numbers(columns["speed_mps"]))
    if "obd_speed" in columns:
        # The OBD speed replaces a missing or stale GPS speed.
        speed_mps = _parse_speed_mps(cells, "obd_speed")
        heading = headings["obd_speed"]
        if "speed_mps" in columns and headings["speed_mps"].scale:
            gps_speed_mps = _parse_speed_mps(cells, "speed_mps")
            if (gps_speed_mps > 0).any():
                speed_mps = np.where(is_stale, speed_mps, gps_speed_mps)
                heading = headings["speed_mps"]
        columns["speed_mps"] = pa.array(speed_mps / (heading.scale or 1))
        headings["speed_mps"] = heading
    return cells


def _parse_speed_mps(cells: Cells, role: str) -> FloatArray:
    return parse_numbers(cells.columns[role]) * (cells.headings[role].scale or 1)


def _retime_from_fixes(columns: dict[str, pa.Array]) -> FloatArray | None:
    """Replace the `time` column; return each row's fix age in seconds, or None with no GPS time.

    GPS time is accurate but in whole seconds; device time is precise but may be offset. A row's
    time is therefore its fix's time plus the device time elapsed since that fix first appeared.
    """
    parsed = parse_datetimes(trim_text(columns.pop("fix_time")))
    fix_us, is_valid = parsed.get_wall_us()
    fix_rows = np.flatnonzero(is_valid)
    if not len(fix_rows):
        return None
    new_rows = fix_rows[np.diff(fix_us[fix_rows], prepend=-1) != 0]
    first_row = new_rows[(np.searchsorted(new_rows, np.arange(len(fix_us)), "right") - 1).clip(0)]
    device_s = _parse_device_time_s(columns["time"])
    age_s = device_s - device_s[first_row]
    age_s[np.isnan(age_s) & is_valid] = 0
    wall_us = fix_us[first_row] + np.rint(np.nan_to_num(age_s) * 1e6).astype(np.int64)
    columns["time"] = pa.array(wall_us, pa.timestamp("us"), np.isnan(age_s))
    columns["time_zone"] = parsed.zones.take(first_row)
    return np.asarray(age_s)


def _parse_device_time_s(device_time: pa.Array) -> FloatArray:
    """Unwrap the minutes and seconds, which remain even in a spreadsheet's `15:01.1`."""
    pattern = r"(?:\d:(?P<a>\d\d):|^(?P<b>\d\d):)(?P<seconds>\d\d(?:[.,]\d+)?)$"
    parts = pc.extract_regex(trim_text(device_time), pattern).flatten()
    minutes_after_hour, leading_minutes, seconds = map(parse_numbers, parts)
    device_s = np.fmax(minutes_after_hour, leading_minutes) * 60 + seconds
    is_known = ~np.isnan(device_s)
    device_s[is_known] = np.unwrap(device_s[is_known], period=3600)
    return np.asarray(device_s)


FORMAT = Dialect(
    "Torque Pro",
    tuple({"devicetime", key} for key in ("gpstime", "gx", "speedobdkmh", "speedobdmph")),
    columns={
        "devicetime": ("time", None),
        "gpstime": ("fix_time", None),
        "gpsspeedkmh": ("speed_mps", KMH),
        "gpsspeedmeterssecond": ("speed_mps", 1.0),
        "speedobdmph": ("obd_speed", MPH),
        "speedobdkmh": ("obd_speed", KMH),
        **{f"gravity{axis}g": (f"accel_{axis}_g", 1.0) for axis in "xyz"},
        # Despite its name, G(x) is in m/s².
        **{f"g{axis}": (f"accel_{axis}_g", MPS2) for axis in "xyz"},
    },
    transform=_transform_rows,
)
