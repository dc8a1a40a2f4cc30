"""Print rows and messages. Users' text stays text on a terminal and in a spreadsheet."""

import csv
import json
import logging
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

from gg_pipeline.cli.options import Format

Row = Mapping[str, Any]
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_UNLIMITED_WIDTH = 10_000


def escape_control_characters(text: str) -> str:
    """Return `text` with each character that a terminal would interpret as an escape sequence."""
    return _CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], text)


def print_warning(text: str) -> None:
    """Print `text` to standard error."""
    print(escape_control_characters(text), file=sys.stderr)


class _WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_warning(self.format(record))


_HANDLER = _WarningHandler()


def configure_logging(*, verbose: bool) -> None:
    """Print the package's warnings to standard error, or with `verbose` all its log records."""
    _HANDLER.setLevel(logging.DEBUG if verbose else logging.WARNING)
    _HANDLER.setFormatter(logging.Formatter("%(asctime)s %(message)s" if verbose else None))
    logger = logging.getLogger("gg_pipeline")
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    logger.addHandler(_HANDLER)


def write_csv(rows: Sequence[Row], columns: Sequence[str], file: TextIO) -> None:
    """Write `rows`, with an apostrophe before any text that a spreadsheet would evaluate."""

    def escape_formula(value: Any) -> Any:
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([escape_formula(row[column]) for column in columns] for row in rows)


def print_records(rows: Sequence[Row], columns: Sequence[str], output_format: Format) -> None:
    """Print `columns` of `rows` as CSV or JSON."""
    if output_format is Format.csv:
        write_csv(rows, columns, sys.stdout)
    else:
        print(json.dumps([{c: row[c] for c in columns} for row in rows], indent=1, default=str))


def print_table(rows: Sequence[Mapping[str, str]], right_aligned: Sequence[str] = ()) -> None:
    """Print aligned columns, omitting any that is blank throughout."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    columns = [column for column in rows[0] if any(row[column] for row in rows)] if rows else []
    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column, justify="right" if column in right_aligned else "left")
    for row in rows:
        cells = (escape_control_characters(row[column]).replace("\n", " ") for column in columns)
        table.add_row(*map(Text, cells))
    Console(width=_UNLIMITED_WIDTH).print(table)


def format_number(value: float | None, digits: int = 0) -> str:
    """Format `value` for a table cell, which is blank for None."""
    return "" if value is None else f"{value:,.{digits}f}"


def format_interval(low: float | None, high: float | None, digits: int = 0) -> str:
    """Format an interval for a table cell, which is blank if it is unknown."""
    return "" if low is None else f"{format_number(low, digits)}-{format_number(high, digits)}"
