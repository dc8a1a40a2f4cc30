"""Parse dates and times in any common format.

A column has only a few templates, such as `00/00/0000 0:00:00 PM`. Each template is matched once,
and the digits of all its rows are then read by position.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gg_pipeline.io.cells import BoolArray, IntArray, get_string_buffers
from gg_pipeline.io.headings import normalize_heading

DAY_US = 86_400_000_000

_MONTH_LOCALES = (
    "en", "de", "de_AT", "fr", "es", "it", "pt", "nl", "sv", "da", "nb", "fi", "pl", "cs", "tr",
    "ro", "hu", "id", "ru", "uk", "el",
)  # fmt: skip
_WORD = r"[^\W\d_]+"
_WEEKDAY = rf"(?:{_WORD}\.?,? +)?"
_CLOCK = (
    r"(?P<hour>00?)(?P<mark>[:.h-])(?P<minute>00?)(?:[:.-](?P<second>00?)(?:[.,:](?P<part>0+))?)?"
    r"(?: ?(?P<half>[ap])\.? ?m\b\.?)?"
)
_COMPACT_CLOCK = r"(?P<hour>00)(?P<minute>00)(?P<second>00)(?:[.,]?(?P<part>0+))?"
_ZONE = (
    rf" ?\[?(?P<zone>{_WORD}(?:/[^\W\d][\w/]*(?:-{_WORD})*)?)?\]? ?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?)?"
    r"(?: ?[(\[].*[)\]]| [a-z/_]+)?"
)
_DATE_TIME_SEPARATOR = r"(?:T|_|\.?,? +(?:at |um |- )?)"
_DATES = (
    r"(?P<year>0000)(?:[-/年]|\. ?)(?P<month>00?)(?:[-/月]|\. ?)(?P<day>00?)日?",
    r"(?P<year>0000)(?P<month>00)(?P<day>00)",
    r"(?P<day>00?)(?P<separator>[-/.]) ?(?P<month>00?)[-/.] ?(?P<year>0000|00)",
    rf"(?P<day>00?)(?:st|nd|rd|th)?[-/. ]*(?P<name>{_WORD})[-/., ]*(?P<year>0000|00)",
    rf"(?P<name>{_WORD})[-/. ]+(?P<day>00?)(?:st|nd|rd|th)?[-/, ]+(?P<year>0000)",
    rf"(?P<year>0000)[-/ ](?P<name>{_WORD})[-/. ]+(?P<day>00?)",
)
_FORMATS = (
    *(f"{_WEEKDAY}{date}{_DATE_TIME_SEPARATOR}{_CLOCK}{_ZONE}" for date in _DATES),
    *(f"{date}[T_ -]?{_COMPACT_CLOCK}{_ZONE}" for date in _DATES[:3]),
    rf"{_WEEKDAY}(?P<name>{_WORD})\.? +(?P<day>00?) {_CLOCK}{_ZONE} (?P<year>0000)",
    *(f"{_CLOCK},? +{date}" for date in _DATES),
    *(f"{_WEEKDAY}{date}" for date in _DATES),
)
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_NUMERIC_FIELDS = ("year", "month", "day", "hour", "minute", "second", "zone_hour", "zone_minute")
_MONTH_STARTS = np.arange("1900-01", "2200-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)


@dataclass
class ParsedDatetimes:
    """The fields of times as they were written. A row that is not a time has year 0."""

    year: IntArray
    month: IntArray
    day: IntArray
    clock_us: IntArray
    has_clock: BoolArray
    is_order_ambiguous: BoolArray
    """Whether `day` and `month` may be swapped, as in `03/04/2025`."""
    zones: pa.DictionaryArray
    """An offset such as `+0200`, an abbreviation, an IANA name, or an empty string."""
    has_dotted_dates: bool = False

    def get_wall_us(self, month_first: bool = False) -> tuple[IntArray, BoolArray]:
        """Return microseconds since 1970 in wall-clock time, and which rows are valid dates."""
        swap = self.is_order_ambiguous & month_first
        month, day = np.where(swap, self.day, self.month), np.where(swap, self.month, self.day)
        valid = (month >= 1) & (month <= 12) & (day >= 1) & (self.year >= 1900) & (self.year < 2200)
        index = np.where(valid, (self.year - 1900) * 12 + month - 1, 0)
        days = _MONTH_STARTS[index] + day - 1
        return days * DAY_US + self.clock_us, valid & (days < _MONTH_STARTS[index + 1])


def parse_datetimes(text: pa.Array) -> ParsedDatetimes:
    """Split each string of `text` into its date, time and zone fields."""
    year, month, day, clock_us, zone_indices = np.zeros((5, len(text)), np.int64)
    has_clock, is_order_ambiguous = np.zeros((2, len(text)), bool)
    zones, has_dotted_dates = {"": 0}, False
    for match, rows, characters in _group_by_template(text):
        words = match.groupdict()
        fields = {name: _read_digits(match, name, characters) for name in _NUMERIC_FIELDS}
        hour = fields["hour"]
        if words.get("half"):
            hour = hour % 12 + 12 * (words["half"] in "pP")
        if len(words["year"]) == 2:
            fields["year"] += np.where(fields["year"] < 70, 2000, 1900)
        seconds = (hour * 60 + fields["minute"]) * 60 + fields["second"]
        fraction_scale = 10 ** max(6 - len(words.get("part") or ""), 0)
        is_valid = (seconds <= 86_400) & (fields["minute"] < 60) & (fields["second"] <= 60)
        year[rows], day[rows] = fields["year"] * is_valid, fields["day"]
        month[rows] = _parse_month(words["name"]) if "name" in words else fields["month"]
        clock_us[rows] = seconds * 10**6 + _read_digits(match, "part", characters) * fraction_scale
        hhmm = pa.array(fields["zone_hour"] * 100 + fields["zone_minute"]).dictionary_encode()
        names = (
            f"{words['sign']}{offset:04}" if words.get("sign") else words.get("zone") or ""
            for offset in hhmm.dictionary.to_pylist()
        )
        indices = np.array([zones.setdefault(name, len(zones)) for name in names])
        zone_indices[rows] = indices[hhmm.indices.to_numpy()]
        has_clock[rows], is_order_ambiguous[rows] = "hour" in words, "separator" in words
        has_dotted_dates |= words.get("separator") == "."
    zone_column = pa.DictionaryArray.from_arrays(zone_indices, list(zones))
    return ParsedDatetimes(
        year, month, day, clock_us, has_clock, is_order_ambiguous, zone_column, has_dotted_dates
    )


def _group_by_template(
    text: pa.Array,
) -> Iterator[tuple[re.Match[str], IntArray, NDArray[np.uint8]]]:
    """Yield each template that is a time: its match, its rows, and their bytes as a matrix."""
    text = text.fill_null("")
    bounds, data = get_string_buffers(text)
    zeroed = pa.py_buffer(data.tobytes().translate(_DIGITS_TO_ZERO))
    templates = pa.StringArray.from_buffers(len(text), pa.py_buffer(bounds), zeroed)
    templates = templates.dictionary_encode()
    codes = templates.indices.to_numpy()
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    for template, rows in zip(templates.dictionary.to_pylist(), groups, strict=False):
        if len(template) <= 100 and (match := _match_template(template)):
            windows = np.lib.stride_tricks.sliding_window_view(data, len(template.encode()))
            yield match, rows, windows[bounds[rows]]


@lru_cache(maxsize=1024)
def _match_template(template: str) -> re.Match[str] | None:
    if template.count("0") < 4:
        return None
    return next(filter(None, (pattern.fullmatch(template) for pattern in _compile_formats())), None)


@cache
def _compile_formats() -> list[re.Pattern[str]]:
    return [re.compile(pattern.replace(" ", r"\s"), re.IGNORECASE) for pattern in _FORMATS]


def _read_digits(match: re.Match[str], name: str, characters: NDArray[np.uint8]) -> IntArray:
    """Read at most six digits of the field `name` in each row; 0 if the template lacks it."""
    number = np.zeros(len(characters), np.int64)
    if name in match.re.groupindex and match[name]:
        start = len(match.string[: match.start(name)].encode())
        for column in range(start, start + min(len(match[name]), 6)):
            number *= 10
            number += characters[:, column] & 15
    return number


@lru_cache(maxsize=256)
def _parse_month(name: str) -> int:
    """Return the month that `name` abbreviates in the first locale where it is unique, or 0."""
    prefix = normalize_heading(name)
    for locale in _MONTH_LOCALES if len(prefix) >= 3 else ():
        months = [
            month
            for month, names in _load_month_names(locale).items()
            if any(each.startswith(prefix) for each in names)
        ]
        if len(months) == 1:
            return months[0]
    return 3 if prefix in ("mrz", "maerz") else 0  # Excel's German abbreviation is not in CLDR.


@cache
def _load_month_names(locale: str) -> dict[int, set[str]]:
    from babel.dates import get_month_names

    names = defaultdict(set)
    for width in ("wide", "abbreviated"):
        for context in ("format", "stand-alone"):
            for month, name in get_month_names(width, context, locale).items():
                names[month].add(normalize_heading(name))
    return names
