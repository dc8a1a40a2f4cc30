"""Detect the layout of delimited text: separator, header, unit rows and decimal mark.

Recordings and side tables share this module; they differ in their `MatchHeader` function.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import limits
from gg_pipeline.io.dialects import Header
from gg_pipeline.io.headings import Headings, apply_unit_row, normalize_heading

MatchHeader = Callable[[Sequence[str], str], Header]
"""Matches the cells of a line, given the separator that split them."""

SEPARATORS = ",;\t| "
FOOTER = re.compile(r"(?i)\W*(grand )?(total[es]?|sum|summe|gesamt|somme)\W*(\W\d.*)?|```\w*\s*")
"""A last line, or its first cell, that is not a data row."""

_SAMPLE_ROWS = 8
_VALUE = re.compile(r"\s*[-+]?\.?\d(?!\d*: )")
_DECIMAL_COMMA = re.compile(r"(?m)^ *[-+]?\d+,\d+ *$")
_PREAMBLE_ENTRY = re.compile(r"""[#"\s]*([^\d=:,;\t|]+)[=:,;\t|]["\s]*([^";\t|]*[^",;|\s])""")
_START_KEY = re.compile(
    r"(log(ging)?|session|recording|trip)?(start(ed)?(at|on)?)?(date)?(time)?(?P<utc>utc|gmt)?"
)


@dataclass(frozen=True, eq=False)
class HeaderLine:
    """A matched header with the separator of its line."""

    header: Header
    separator: str


@dataclass(frozen=True)
class Layout:
    """The parameters for splitting the rows below a header."""

    header_line: HeaderLine
    unit_rows: tuple[tuple[str, ...], ...]
    width: int
    decimal_mark: str

    def get_headings(self) -> Headings:
        """Return the header's headings, completed from `unit_rows`."""
        headings = self.header_line.header.headings
        for row in self.unit_rows:
            headings = apply_unit_row(headings, row)
        return headings


def split_line(line: str, separator: str) -> list[str]:
    """Split one record into cells."""
    if separator == " ":
        line = line.strip()
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return line.split(separator)


def iterate_lines(block: bytes, start: int) -> Iterator[tuple[str, int]]:
    """Yield each line of `block` from byte offset `start`, with the offset of the next."""
    while start < len(block):
        end = block.find(b"\n", start) + 1 or len(block)
        yield block[start:end].decode(errors="replace").rstrip("\r\n"), end
        start = end


def find_header(block: bytes, match_header: MatchHeader) -> tuple[HeaderLine, int]:
    """Return the first complete header in `block` and the byte offset after it.

    If there is none, return the line with the most matched headings.
    """
    candidates = []
    for line, end in islice(iterate_lines(block, 0), limits.TITLE_LINES + 1):
        header_line = parse_header_line(line, match_header)
        if header_line.header.is_complete:
            return header_line, end
        if line.strip(SEPARATORS):
            candidates.append((header_line, end))
    if not candidates:
        raise InputError("The file is empty. Copy it again, or remove it.")
    return max(candidates, key=lambda candidate: len(candidate[0].header.headings))


@lru_cache(maxsize=256)
def parse_header_line(line: str, match_header: MatchHeader) -> HeaderLine:
    """Match `line` as a header, using the separator that matches the most headings."""
    separators = [separator for separator in SEPARATORS[:-1] if separator in line] or [" "]
    candidates = (
        HeaderLine(match_header(split_line(line.lstrip("#"), separator), separator), separator)
        for separator in separators
    )
    return max(candidates, key=lambda one: (len(one.header.headings), len(one.header.names)))


def find_start_time(preamble: bytes) -> str | None:
    """Extract the start date and time from lines such as `# StartTime = …` or `Date,…`."""
    date = time = zone = ""
    for line, _ in iterate_lines(preamble, 0):
        entry = _PREAMBLE_ENTRY.match(line[:200])
        key = normalize_heading(entry[1]) if entry else ""
        if entry and re.search("start|date|time", key) and (match := _START_KEY.fullmatch(key)):
            zone = zone or match["utc"] or ""
            if re.match(r"\d\d?:\d\d[^/]{0,20}$", entry[2]):
                time = time or entry[2]
            elif re.search(r"\d", entry[2]):
                date = date or entry[2]
    return f"{date} {time} {zone}".strip() if date else None


def find_layout(header_line: HeaderLine, block: bytes, start: int) -> tuple[Layout, int]:
    """Infer the layout from the rows at byte offset `start`; also return the first row's offset."""
    unit_rows: list[tuple[str, ...]] = []
    sample: list[list[str]] = []
    for line, end in islice(iterate_lines(block, start), limits.TITLE_LINES):
        row = split_line(line, header_line.separator)
        if line.startswith("#") or not any(row):
            start = start if sample else end
        elif not sample and len(unit_rows) < 3 and _is_unit_row(row, bool(unit_rows)):
            unit_rows.append(tuple(row))
            start = end
        else:
            sample.append(row)
            if len(sample) == _SAMPLE_ROWS:
                break
    cells = "\n".join(chain.from_iterable(sample))
    decimal_mark = "," if "," in cells and _DECIMAL_COMMA.search(cells) else "."
    width = _infer_width(header_line.header.names, sample)
    return Layout(header_line, tuple(unit_rows), width, decimal_mark), start


def _is_unit_row(row: list[str], follows_units: bool) -> bool:
    """Return whether `row` has no number or, below the units, only the column numbers."""
    values = [cell for cell in row if cell]
    if follows_units and values[1:] and values == [str(i + 1) for i in range(len(values))]:
        return True
    return len(row) > 1 and not any(map(_VALUE.match, row))


def _infer_width(names: Sequence[str], sample: list[list[str]]) -> int:
    """Count the cells of a complete row, which trailing separators can make differ from `names`."""
    name_count = len(names)
    widths = Counter(map(len, sample))
    if not sample or widths[name_count] * 4 >= len(sample):
        return name_count
    width = widths.most_common(1)[0][0]
    extra_cells = (cell for row in sample if len(row) == width for cell in row[name_count:])
    if not any(cell.strip() for cell in chain(extra_cells, names[width:])):
        return width
    if (len(sample) < _SAMPLE_ROWS and width < name_count) or widths[name_count]:
        return name_count
    cause = "Decimal commas in a comma-separated file do this. " if width > name_count else ""
    raise InputError(
        f"There are {name_count} headings but {width} cells in most rows, so the cells cannot be "
        f"matched to their columns. {cause}Export the file again, with one heading to a column."
    )
