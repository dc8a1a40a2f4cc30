"""Detect malformed CSV lines that a check of the cell count does not catch."""

import re
from collections.abc import Iterator

import numpy as np

from gg_pipeline.io.csv_layout import FOOTER, split_line

_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_MAX_CELL_LINES = 20


def drop_footer(rows: bytes) -> bytes:
    """Remove a last line of totals, which would be read as a driver called Total."""
    start = rows.rfind(b"\n", 0, -1) + 1
    return rows[:start] if FOOTER.fullmatch(rows[start:].decode().strip()) else rows


def drop_truncated_line(rows: bytes, separator: str) -> tuple[bytes, int]:
    """Remove a last line that ends inside its last cell; also return the count removed.

    Many valid files lack the final line terminator. The line therefore counts as truncated only
    if the digit pattern of its last cell, such as `00.`, is a strict prefix of those above.
    """
    if rows.endswith((b"\n", b"\r")):
        return rows, 0
    lines = rows[-16_384:].translate(_DIGITS_TO_ZERO).splitlines()[1:]
    patterns = [line.rpartition(separator.encode())[2] for line in lines]
    if len(patterns) < 2 or patterns[-1] in patterns[:-1]:
        return rows, 0
    if not any(pattern.startswith(patterns[-1]) for pattern in patterns[:-1]):
        return rows, 0
    return rows[: rows.rfind(b"\n") + 1], 1


def blank_unclosed_quotes(rows: bytes, separator: str, width: int) -> tuple[bytes, list[int]]:
    """Blank the lines that open a quote without closing it; also return their zero-based indices.

    `width` is the cell count of a row. A quoted cell that spans several lines is kept.
    """
    if b'"' not in rows:
        return rows, []
    parts, line_indices, start = [], [], 0
    for line_index, line_start, line_end in _find_unclosed_quotes(rows, separator, width):
        parts.append(rows[start:line_start])
        line_indices.append(line_index)
        start = line_end
    return b"\n".join([*parts, rows[start:]]), line_indices


def _find_unclosed_quotes(
    rows: bytes, separator: str, width: int
) -> Iterator[tuple[int, int, int]]:
    characters = np.frombuffer(rows, np.uint8)
    bounds = np.concatenate([[0], np.flatnonzero(characters[:-1] == ord("\n")) + 1, [len(rows)]])
    quote_counts = np.diff(np.searchsorted(np.flatnonzero(characters == ord('"')), bounds))
    unbalanced = np.flatnonzero(quote_counts % 2).tolist()
    opening = re.compile(rb'(^|%b) *"([^"]|"")*$' % re.escape(separator.encode()))
    closing_line = -1
    for line, next_line in zip(unbalanced, [*unbalanced[1:], None], strict=False):
        if line == closing_line or not opening.search(rows[bounds[line] : bounds[line + 1]]):
            continue
        if next_line is not None and next_line - line < _MAX_CELL_LINES:
            record = rows[bounds[line] : bounds[next_line + 1]].decode()
            if _is_single_record(record, separator, width):
                closing_line = next_line
                continue
        yield line, bounds[line], bounds[line + 1]


def _is_single_record(text: str, separator: str, width: int) -> bool:
    """Return whether `text` is one record with a multi-line cell, rather than several records."""
    lines = text.splitlines()
    complete_line_count = sum(line.count(separator) >= width - 1 for line in lines)
    return complete_line_count <= 1 and len(split_line(" ".join(lines), separator)) == width
