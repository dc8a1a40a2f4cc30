"""Resolve the order of day, month and year in numeric dates."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.exceptions import InputError
from gg_pipeline.io.cells import USE_ORIGINAL_ADVICE, IntArray, trim_text
from gg_pipeline.io.datetime_parsing import DAY_US, ParsedDatetimes
from gg_pipeline.io.headings import normalize_heading

READING_SETTING = "under [reading] in settings.toml"

_ISO_REPLACEMENTS = {"yymmdd": r"20\1-\2-\3", "ddmmyy": r"20\3-\2-\1", "mmddyy": r"20\3-\1-\2"}
_MIN_LAYOUT_DIFFERENCE = timedelta(days=5 * 365)


def detect_date_order(parsed: ParsedDatetimes) -> bool | None:
    """Return whether the month is first, if dates with a field above 12 show it."""
    day, month = parsed.day[parsed.is_order_ambiguous], parsed.month[parsed.is_order_ambiguous]
    day_first_count = np.count_nonzero((day > 12) & (month <= 12))
    month_first_count = np.count_nonzero((month > 12) & (day <= 12))
    if min(day_first_count, month_first_count) > 0.01 * len(day):
        raise InputError(
            f"Some dates have the day first and others the month. {USE_ORIGINAL_ADVICE}"
        )
    if day_first_count == month_first_count:
        return None
    return bool(month_first_count > day_first_count)


def depends_on_date_order(parsed: ParsedDatetimes) -> bool:
    """Return whether swapping day and month changes any date."""
    return bool((parsed.is_order_ambiguous & (parsed.day != parsed.month)).any())


def get_default_date_order(parsed: ParsedDatetimes, date_order: str | None) -> bool | None:
    """Return whether the month is first by the `date_order` setting, or by a dotted format."""
    if date_order:
        return date_order == "month_first"
    return False if parsed.has_dotted_dates else None


def infer_date_order(batches: Iterable[ParsedDatetimes]) -> bool | None:
    """Return whether the month is first, if any batch or the sequence of dates shows it."""
    steps_us: tuple[list[IntArray], list[IntArray]] = ([], [])
    for parsed in batches:
        if (month_first := detect_date_order(parsed)) is not None:
            return month_first
        for order, steps in enumerate(steps_us):
            wall_us, valid = parsed.get_wall_us(month_first=bool(order))
            wall_us = wall_us[valid]
            steps.append(np.diff(wall_us)[np.diff(wall_us // DAY_US) != 0])
    candidates = [np.concatenate(steps) for steps in steps_us]
    # In the wrong order, a step to the next day becomes a step of a month.
    has_next_day = [(abs(steps) < 1.5 * DAY_US).any() for steps in candidates]
    is_ascending = [(steps > 0).all() for steps in candidates]
    for day_first_fits, month_first_fits in (has_next_day, is_ascending):
        if day_first_fits != month_first_fits:
            return bool(month_first_fits)
    return None


def build_date_order_error(parsed: ParsedDatetimes) -> InputError:
    """Build the error for dates whose order nothing resolves."""
    row = (parsed.is_order_ambiguous & (parsed.day != parsed.month)).argmax()
    return InputError(
        f"Nothing in the file says whether {parsed.day[row]:02}/{parsed.month[row]:02}/"
        f'{parsed.year[row]} has the day or the month first. Set date_order = "day_first" '
        f'or "month_first" {READING_SETTING}.'
    )


def expand_six_digit_dates(dates: pa.Array, heading: str) -> pa.Array:
    """Rewrite dates such as `250603` as ISO 8601, in the layout that `heading` or they show."""
    text = pc.utf8_lpad(trim_text(dates), 6, "0")
    layout = find_date_layout(heading) or _infer_layout(text.unique().drop_null(), heading)
    return _convert_to_iso(text, layout)


def find_date_layout(heading: str) -> str | None:
    """Return the six-digit layout that `heading` names, such as `yymmdd`."""
    match = re.search("(?<!y)(yymmdd|ddmmyy|mmddyy)(?!y)", normalize_heading(heading))
    return match[1] if match else None


def _convert_to_iso(text: pa.Array, layout: str) -> pa.Array:
    return pc.replace_substring_regex(text, r"^(\d\d)(\d\d)(\d\d)$", _ISO_REPLACEMENTS[layout])


def _infer_layout(distinct: pa.Array, heading: str) -> str:
    """Select the layout that gives valid past dates, or the one that is years more recent."""
    distinct = distinct.filter(pc.match_substring_regex(distinct, r"^\d{6}$"))
    distinct = distinct.filter(pc.not_equal(distinct, "000000"))
    tomorrow, earliest = datetime.now(UTC).date() + timedelta(days=1), {}
    for layout in ("yymmdd", "ddmmyy"):
        try:
            days = list(map(date.fromisoformat, _convert_to_iso(distinct, layout).to_pylist()))
        except ValueError:
            continue
        if max(days, default=tomorrow) <= tomorrow:
            earliest[layout] = min(days, default=tomorrow)
    dates = list(earliest.values())
    is_ambiguous = (
        len(dates) == 2 and timedelta() < abs(dates[0] - dates[1]) < _MIN_LAYOUT_DIFFERENCE
    )
    if not dates or is_ambiguous:
        raise InputError(
            f"The layout of dates such as {distinct[0].as_py()} in {heading!r} is ambiguous. "
            f"Add it to the heading: '{heading} (yymmdd)', '(ddmmyy)' or '(mmddyy)'."
        )
    return max(earliest, key=earliest.__getitem__)
