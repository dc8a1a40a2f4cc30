"""Convert a time column of any type to microseconds."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.exceptions import InputError
from gg_pipeline.io.cells import (
    USE_ORIGINAL_ADVICE,
    BoolArray,
    Cells,
    FloatArray,
    IntArray,
    is_text,
    parse_numbers,
    trim_text,
)
from gg_pipeline.io.date_order import expand_six_digit_dates, find_date_layout
from gg_pipeline.io.datetime_parsing import DAY_US, ParsedDatetimes, parse_datetimes
from gg_pipeline.io.time_zones import parse_zone_offset_s

DAY_S = 86_400
SPREADSHEET_EPOCH_DAYS = 25_569

_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(?P<zone>Z|[-+][\d:]+)?")
_PLAIN = re.compile(rf"{_ISO.pattern}|1\d{{9,18}}(\.\d+)?")
_NUMBER = re.compile(
    r"-?\d+([.,]\d*)?(?P<exponent>[eE]\+?\d+)?|\d{1,3}([., '’\xa0\u202f]\d{3})+\S*"
)
_CLOCK = re.compile(r"\d\d?([:h]\d\d|([:.]\d\d?){2}([.,:]\d+)?)(\s*[-+A-Za-z].*)?")
_HHMMSS = re.compile(r"\d{5,6}([.,]\d+)?")
_EARLIEST_US, _LATEST_US = -25_567 * DAY_US, 84_006 * DAY_US  # The years 1900 and 2200.
_MAX_ELAPSED_S = 1e8


@dataclass
class Times:
    """Microseconds since 1970 in UTC, unless `is_wall_time` or `is_elapsed` is set."""

    us: IntArray
    valid: BoolArray
    is_wall_time: bool = False
    zones: pa.DictionaryArray | None = None
    """The zone that was written with each wall time."""
    is_elapsed: bool = False
    compute_offsets_s: Callable[[], IntArray | int] = int
    """Returns the written UTC offsets, which only recordings without positions need."""


def select_time_column(cells: Cells) -> pa.Array:
    """Return the time column, joined from a date and a time of day where they are separate."""
    time, date = cells.columns.get("time"), cells.columns.get("date")
    if time is None or date is None:
        return date if time is None else time
    clock, day = _select_example(time), _select_example(date)
    is_number = _NUMBER.fullmatch(clock) is not None
    is_hhmmss = is_number and (
        "hhmmss" in cells.headings["time"].text.lower()
        or bool(_HHMMSS.fullmatch(clock) and (clock.isdigit() or ":" not in day))
        or bool(re.fullmatch(r"\d{6}", day) and cells.headings["time"].scale is None)
    )
    if is_hhmmss or _CLOCK.fullmatch(clock):
        clocks = trim_text(time)
        if is_hhmmss:
            padded = pc.binary_join_element_wise("00000", clocks, "")
            clocks = pc.replace_substring_regex(padded, r"^\d*(\d{6})", r"\1")
        days = _format_dates(date, day, cells.headings["date"].text)
        return pc.binary_join_element_wise(days, clocks, " ")
    is_elapsed = is_number and not parse_numbers(pa.array([clock]))[0] > _MAX_ELAPSED_S
    return date if is_elapsed and day else time


def read_times(
    cells: pa.Array, scale: float | None, is_month_first: Callable[[ParsedDatetimes], bool]
) -> Times:
    """Read timestamps, durations, numbers or text.

    Args:
        cells: The time column.
        scale: The unit of numbers in seconds, if the file states it.
        is_month_first: Resolves dates such as `03/04/2025`.
    """
    if pa.types.is_timestamp(cells.type):
        return _convert_timestamps(cells)
    if pa.types.is_duration(cells.type):
        return _convert_numbers(parse_numbers(cells.cast(pa.int64())) / 1e6, 1.0)
    if pa.types.is_float32(cells.type) and (parse_numbers(cells) > _MAX_ELAPSED_S).any():
        raise InputError(
            "The times are 32-bit floats, which round Unix time to minutes. Export them as "
            "64-bit numbers or as timestamps."
        )
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return _convert_numbers(parse_numbers(cells), scale)
    text = cells if is_text(cells) else cells.cast(pa.string())
    example = _select_example(text)
    if number := _NUMBER.fullmatch(example):
        if number["exponent"] and number.start("exponent") < 11:
            raise InputError(
                f"A spreadsheet has rounded the times, as in {example!r}. {USE_ORIGINAL_ADVICE}"
            )
        with suppress(pa.ArrowInvalid):
            text = text.cast(pa.float64())
        return _convert_numbers(parse_numbers(text), scale)
    if iso := _ISO.fullmatch(example):
        with suppress(pa.ArrowInvalid):
            times = _convert_timestamps(text.cast(pa.timestamp("us", iso["zone"] and "UTC")))
            times.compute_offsets_s = lambda: _parse_iso_offsets_s(text)
            return times
    parsed = parse_datetimes(trim_text(text))
    month_first = bool(parsed.is_order_ambiguous.any()) and is_month_first(parsed)
    return Times(*parsed.get_wall_us(month_first), is_wall_time=True, zones=parsed.zones)


def parse_hhmmss_s(hhmmss: FloatArray) -> FloatArray:
    """Convert numbers such as 81502.5 to seconds since midnight; invalid ones give NaN."""
    hours, minutes, seconds = hhmmss // 10_000, hhmmss // 100 % 100, hhmmss % 100
    is_valid = (hhmmss >= 0) & (hours < 24) & (minutes < 60) & (seconds < 61)
    return np.where(is_valid, hours * 3600 + minutes * 60 + seconds, np.nan)


def unwrap_times_of_day_s(time_of_day_s: FloatArray, previous_s: float) -> FloatArray:
    """Convert times of day to Unix seconds, each within 12 hours of the one before it.

    `previous_s` is the Unix time that precedes the first.
    """
    unix_s, is_known = time_of_day_s.copy(), ~np.isnan(time_of_day_s)
    unix_s[is_known] = np.unwrap(np.r_[previous_s, time_of_day_s[is_known]], period=DAY_S)[1:]
    return np.asarray(time_of_day_s + np.rint((unix_s - time_of_day_s) / DAY_S) * DAY_S)


def build_time_error(cells: pa.Array, heading: str) -> InputError:
    """Build the error for a column in which no row has a time."""
    example = _select_example(cells)
    if not example:
        return InputError(f"{heading!r} is blank in every row. Export the file with its times.")
    if re.fullmatch(r"\d\d:\d\d[.,]\d", example):
        return InputError(
            f"A spreadsheet has cut the times down to {example!r}. {USE_ORIGINAL_ADVICE}"
        )
    return InputError(
        f"{heading!r} holds values such as {example[:60]!r}, which are not a date with a time. "
        "Write times as 2025-06-03T08:15:02+02:00 or as Unix time, or add a date column."
    )


def check_resolution(times: Times, sources: IntArray, cells: pa.Array) -> None:
    """Raise `InputError` if the times are rounded so that most rows repeat the previous one."""
    if (times.us[:16][times.valid[:16]] % 10_000_000).any():
        return
    us = times.us[times.valid]
    is_repeated = (np.diff(us) == 0) & (np.diff(sources[times.valid]) == 0)
    if len(us) > 3 and is_repeated.mean() > 0.6 and not (us % 10_000_000).any() and us.any():
        raise InputError(
            f"The times have lost their seconds, as in {_select_example(cells)!r}, so many rows "
            f"share one. Spreadsheets do this on saving. {USE_ORIGINAL_ADVICE}"
        )


def _format_dates(dates: pa.Array, example: str, heading: str) -> pa.Array:
    """Return the dates as text without a time of day."""
    if re.fullmatch(r"\d{5,6}", example) and (len(example) == 6 or find_date_layout(heading)):
        return expand_six_digit_dates(dates, heading)
    if re.fullmatch(r"\d{5}", example):
        serial = pa.array(np.floor(parse_numbers(dates)).clip(0, 1e5), from_pandas=True)
        dates = pc.subtract(serial, SPREADSHEET_EPOCH_DAYS).cast(pa.int32()).cast(pa.date32())
    return pc.replace_substring_regex(trim_text(dates), r"[T ]+\d\d?:\d\d.*", "")


def _select_example(cells: pa.Array) -> str:
    """Return the cell of median length in a sample, so that one bad row has no effect."""
    if len(cells) and is_text(cells) and _PLAIN.fullmatch(first := cells[0].as_py() or ""):
        return first
    sample = trim_text(cells[:: max(len(cells) // 9, 1)]).drop_null() if len(cells) else cells
    examples = (sample if len(sample) else trim_text(cells).drop_null()[:9]).to_pylist()
    return str(sorted(examples, key=len)[len(examples) // 2]) if examples else ""


def _convert_timestamps(cells: pa.Array) -> Times:
    if cells.type.unit != "us":
        cells = cells.cast(pa.timestamp("us", cells.type.tz), safe=False)
    us = cells.to_numpy(zero_copy_only=False).view(np.int64)
    valid = (us > _EARLIEST_US) & (us < _LATEST_US)
    if cells.type.tz is None:
        return Times(us, valid, is_wall_time=True)

    def compute_offsets_s() -> IntArray:
        wall = pc.local_timestamp(cells).to_numpy(zero_copy_only=False)
        return np.asarray((wall.view(np.int64) - us) // 1_000_000)

    return Times(us, valid, compute_offsets_s=compute_offsets_s)


def _parse_iso_offsets_s(text: pa.Array) -> IntArray:
    suffixes = pc.binary_slice(text.fill_null("").view(pa.binary()), -6).dictionary_encode()
    zones = (re.search("[-+].*|$", suffix.decode()) for suffix in suffixes.dictionary.to_pylist())
    offsets_s = np.array([(zone and parse_zone_offset_s(zone[0])) or 0 for zone in zones])
    return np.asarray(offsets_s[suffixes.indices.to_numpy()])


def _convert_numbers(numbers: FloatArray, scale: float | None) -> Times:
    """Read Unix time in any unit, elapsed time, spreadsheet serial days, or `20250603081502`."""
    numbers = np.where(np.abs(numbers) < 1e19, numbers, np.nan)
    known = numbers[~np.isnan(numbers)]
    typical = np.sort(known[:: len(known) // 9 + 1])[min(len(known), 9) // 3] if len(known) else 0
    if 1.97e13 < typical < 2.1e13:
        digits = pa.array(np.nan_to_num(numbers).clip(0, 1e15).astype(np.int64)).cast(pa.string())
        return Times(*parse_datetimes(digits).get_wall_us(), is_wall_time=True)
    # No recorder logs a thousand rows a second, so steps this small are in days.
    is_serial = scale is None and 30_000 < typical < 80_000 and _compute_median_step(known) < 9e-4
    unit_s = scale or 1.0
    if is_serial:
        us = np.rint((numbers - SPREADSHEET_EPOCH_DAYS) * 86_400_000) * 1000
    elif typical < _MAX_ELAPSED_S or (unit_s < 1 and typical < 1e11 and not 1e9 < typical < 3e9):
        us = np.rint(numbers * (unit_s * 1e6))
    else:
        sizes = np.searchsorted([1e11, 1e14, 1e17], [known.min(), known.max()])
        size = sizes[0] if sizes[0] == sizes[1] else np.searchsorted([1e11, 1e14, 1e17], numbers)
        us = np.rint(numbers * np.array([1e6, 1e3, 1, 1e-3])[size])
    valid = (us >= 0) & (us < _LATEST_US)
    us = np.where(valid, us, 0).astype(np.int64)
    is_elapsed = bool(valid.any() and us.max() < _MAX_ELAPSED_S * 1e6)
    return Times(us, valid, is_wall_time=bool(is_serial), is_elapsed=is_elapsed)


def _compute_median_step(numbers: FloatArray) -> float:
    return float(np.median(np.diff(np.sort(numbers)))) if len(numbers) > 1 else 0.0
