"""CSV and other delimited text, streamed in blocks with constant memory."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import limits
from gg_pipeline.io.cells import NULL_VALUES, Cells, is_text
from gg_pipeline.io.content import Content
from gg_pipeline.io.csv_layout import (
    HeaderLine,
    Layout,
    find_header,
    find_layout,
    find_start_time,
    iterate_lines,
    parse_header_line,
)
from gg_pipeline.io.dialects import HeaderMatcher
from gg_pipeline.io.formats.base import FileFormat
from gg_pipeline.io.headings import Heading, Headings
from gg_pipeline.io.malformed_lines import blank_unclosed_quotes, drop_footer, drop_truncated_line
from gg_pipeline.io.roles import CHANNELS
from gg_pipeline.io.text import read_line_blocks

_THREAD_COUNT = 2
_MAX_FALSE_HEADERS = 20
_ALIGNMENT_SPACES = re.compile(rb"(?m)^ +| +(?= |\r?$)")
_TRAILING_COMMENTS = re.compile(rb"(?m)(^#.*\n\s*)+\Z")

_Section = tuple[Layout, bytes, str | None]
"""A layout, the rows that have it, and the start time from their preamble."""


def detect_csv(content: Content, matcher: HeaderMatcher) -> str | None:
    """Return the dialect's name if the head of `content` has a recording's header."""
    try:
        header = find_header(content.text_head, matcher.select_dialects(content.text_head))[
            0
        ].header
    except InputError:
        return None
    return header.dialect.name if header.is_complete else None


def read_csv(content: Content, matcher: HeaderMatcher) -> Iterator[Cells]:
    """Yield the cells of delimited text."""
    with content.open() as stream:
        blocks = read_line_blocks(stream)
        yield from read_csv_blocks(blocks, matcher.select_dialects(content.text_head))


def read_csv_blocks(blocks: Iterable[bytes], matcher: HeaderMatcher) -> Iterator[Cells]:
    """Yield the cells of each block of lines. Worker threads parse large blocks in advance."""
    pending: deque[Future[Cells]] = deque()
    with ThreadPoolExecutor(_THREAD_COUNT) as executor:
        for layout, rows, start_time in _split_sections(blocks, matcher):
            if not pending and len(rows) < limits.BLOCK_BYTES // 2:
                yield _parse_section(layout, rows, start_time)
                continue
            pending.append(executor.submit(_parse_section, layout, rows, start_time))
            if len(pending) > _THREAD_COUNT:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _split_sections(blocks: Iterable[bytes], matcher: HeaderMatcher) -> Iterator[_Section]:
    """Split `blocks` at each header. Concatenated files repeat it, possibly with other columns."""
    layout = start_time = None
    for block in blocks:
        start = 0
        if layout is None:
            header_line, start = find_header(block, matcher)
            header_line.header.check_is_recording()
            start_time = find_start_time(block[: block.rfind(b"\n", 0, start - 1) + 1])
            layout, start = find_layout(header_line, block, start)
        for line_start, header_line, line_end in _find_repeated_headers(
            block, start, _get_time_heading(layout), matcher
        ):
            if line_start > start:
                yield layout, block[start:line_start], start_time
            comments = _TRAILING_COMMENTS.search(block[max(start, line_start - 2048) : line_start])
            start_time = (comments and find_start_time(comments[0])) or start_time
            layout, start = find_layout(header_line, block, line_end)
        if start < len(block):
            yield layout, block[start:], start_time


def _get_time_heading(layout: Layout) -> Heading:
    headings = layout.header_line.header.headings
    return headings.get("time") or headings["date"]


def _find_repeated_headers(
    block: bytes, start: int, time_heading: Heading, matcher: HeaderMatcher
) -> Iterator[tuple[int, HeaderLine, int]]:
    """Yield each header line that contains `time_heading`, between its start and end offsets."""
    needle = time_heading.text.encode()
    # A single-byte search is many times faster, and numeric rows lack most letters.
    if any(block.find(letter, start) < 0 for letter in needle):
        return
    false_header_count = 0
    while false_header_count < _MAX_FALSE_HEADERS and (offset := block.find(needle, start)) >= 0:
        line_start = block.rfind(b"\n", 0, offset) + 1
        line, start = next(iterate_lines(block, line_start))
        is_mostly_text = sum(map(str.isdigit, line)) * 4 < len(line)
        if is_mostly_text and (header_line := parse_header_line(line, matcher)).header.is_complete:
            yield line_start, header_line, start
        else:
            false_header_count += 1


def _parse_section(layout: Layout, rows: bytes, start_time: str | None) -> Cells:
    separator = layout.header_line.separator
    if separator == " ":
        rows = _ALIGNMENT_SPACES.sub(b"", rows)
    headings, read_options, typed_options, text_options = _build_csv_options(layout)
    rows, truncated_count = drop_footer(rows), 0
    if any(heading.index == layout.width - 1 for heading in headings.values()):
        rows, truncated_count = drop_truncated_line(rows, separator)
    rows, unclosed_lines = blank_unclosed_quotes(rows, separator, layout.width)
    try:
        table, malformed_count = _parse_rows(rows, separator, read_options, typed_options)
    except pa.ArrowInvalid:
        # A cell is not a plain number, so `read_channels` parses each column from text.
        table, malformed_count = _parse_rows(rows, separator, read_options, text_options)
    table = _drop_blank_rows(table, str(_get_time_heading(layout).index))
    columns = {role: table[str(one.index)].combine_chunks() for role, one in headings.items()}
    unreadable_count = truncated_count + len(unclosed_lines) + malformed_count
    return layout.header_line.header.build_cells(columns, headings, unreadable_count, start_time)


def _drop_blank_rows(table: pa.Table, time_column: str) -> pa.Table:
    """Remove rows of separators only, which spreadsheets write for empty rows."""
    if pc.min(pc.binary_length(table[time_column])).as_py() != 0:
        return table
    is_filled = (
        pc.not_equal(column, "") if is_text(column) else column.is_valid()
        for column in table.columns
    )
    return table.filter(reduce(pc.or_, is_filled))


@lru_cache(maxsize=64)
def _build_csv_options(
    layout: Layout,
) -> tuple[Headings, csv.ReadOptions, csv.ConvertOptions, csv.ConvertOptions]:
    """Return the headings, and options that read the channels as numbers and as text."""
    headings = layout.get_headings()
    text = {str(heading.index): pa.string() for heading in headings.values()}
    numbers = {str(headings[role].index): pa.float64() for role in CHANNELS if role in headings}
    typed_options, text_options = (
        csv.ConvertOptions(
            column_types=types,
            include_columns=list(text),
            null_values=NULL_VALUES,
            decimal_point=layout.decimal_mark,
            check_utf8=False,
        )
        for types in (text | numbers, text)
    )
    names = [str(index) for index in range(layout.width)]
    read_options = csv.ReadOptions(column_names=names, use_threads=False)
    return headings, read_options, typed_options, text_options


def _parse_rows(
    rows: bytes, separator: str, read_options: csv.ReadOptions, convert_options: csv.ConvertOptions
) -> tuple[pa.Table, int]:
    """Parse the rows that have the expected cell count; also return the count of the others."""
    malformed_count = 0

    def skip_row(row: csv.InvalidRow) -> str:
        nonlocal malformed_count
        malformed_count += bool(row.text.strip(f"{separator} \t")) and not row.text.startswith("#")
        return "skip"

    parse_options = csv.ParseOptions(
        delimiter=separator, newlines_in_values=b'"' in rows, invalid_row_handler=skip_row
    )
    source = pa.BufferReader(rows or b"\n")
    return csv.read_csv(source, read_options, parse_options, convert_options), malformed_count


FORMAT = FileFormat(detect_csv, read_csv)
