"""Load a small table as text, from delimited text, a workbook, Parquet or a DataFrame."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import limits
from gg_pipeline.io.cells import PADDING, BoolArray
from gg_pipeline.io.content import Content, load_file_content, translate_read_errors
from gg_pipeline.io.csv_layout import FOOTER, SEPARATORS, split_line
from gg_pipeline.io.formats.workbook import is_workbook, read_sheets
from gg_pipeline.io.text import check_is_text, read_line_blocks

IsHeader = Callable[[Sequence[str]], bool]
TableSource = Path | pd.DataFrame
_Row = tuple[int, list[str]]

_UNIT = re.compile(
    r"(?i)|-|[(\[].*[)\]]|%|°.?|\w{1,3}/(h|s|s2|s²)|deg|degrees|[km]?[gms]|[km]ph|kmh"
)
_SIZE_MESSAGE = (
    f"The table is over the limit of {limits.SMALL_TABLE_BYTES >> 20} MiB or "
    f"{limits.COLUMNS:,} columns. Leave out what is not needed."
)


@dataclass
class TextTable:
    """A table of text, with nulls for blank cells, indexed by line number."""

    rows: pd.DataFrame
    units: Sequence[str] = ()
    """The row of units below the header, if there is one."""
    problems: dict[int, str] = field(default_factory=dict)
    """The first problem of each invalid line."""

    def reject_cells(self, column: "pd.Series[str]", is_invalid: BoolArray, reason: str) -> None:
        """Record a problem for each cell of `column` where `is_invalid` is true."""
        for line, cell in zip(column.index[is_invalid], column[is_invalid], strict=True):
            value = "a blank" if pd.isna(cell) else repr(cell[:40])
            self.problems.setdefault(line, f"Line {line}: {value} under {column.name!r} {reason}")

    def check_is_valid(self) -> None:
        """Raise `InputError` for the first invalid line."""
        if self.problems:
            raise InputError(self.problems[min(self.problems)])


def read_text_table(source: TableSource, is_header: IsHeader | None = None) -> TextTable:
    """Load `source`. The header is the first row that `is_header` accepts, or else is full."""
    if isinstance(source, pd.DataFrame):
        return _convert_frame(source)
    content = load_file_content(source)
    if content.is_parquet:
        return _convert_frame(_read_parquet(content))
    tables = [_split_rows(text, separator) for text, separator in _read_texts(content)]
    if not any(tables):
        raise InputError("The file is empty. Fill it in, or remove it.")
    for rows in tables if is_header else ():
        for index, (_, names) in enumerate(rows[: limits.TITLE_LINES + 1]):
            if is_header and is_header(names):
                return _build_table(rows[index:])
    rows = max(tables, key=lambda rows: (_compute_typical_width(rows) > 1, len(rows)))
    min_cell_count = max(_compute_typical_width(rows) - 1, 2)
    is_full = (sum(map(bool, cells)) >= min_cell_count for _, cells in rows)
    return _build_table(rows[next((index for index, full in enumerate(is_full) if full), 0) :])


@contextmanager
def name_read_errors(source: TableSource) -> Iterator[None]:
    """Convert any failure to read `source` to an `InputError` that names it."""
    try:
        with translate_read_errors():
            yield
    except (InputError, csv.Error) as error:
        name = source.name if isinstance(source, Path) else "The DataFrame"
        raise InputError(f"{name}: {error}") from None


def convert_to_arrow(column: "pd.Series[str]") -> pa.Array:
    """Convert a column of a `TextTable` to an Arrow string array."""
    return pa.array(column.tolist(), pa.string(), from_pandas=True)


def _read_texts(content: Content) -> Iterator[tuple[str, str]]:
    """Yield the text and the separator of each table in a file."""
    if is_workbook(content):
        yield from ((_read_text(sheet), ",") for _, sheet in read_sheets(content))
    elif content.is_zip:
        raise InputError("This is a zip archive. Unpack the table first.")
    else:
        text = _read_text(content)
        yield text, max(SEPARATORS, key=lambda one: _score_separator(text[:200_000], one))


def _read_text(content: Content) -> str:
    data = b""
    with content.open() as stream:
        for block in read_line_blocks(stream):
            data += block
            if len(data) > limits.SMALL_TABLE_BYTES:
                raise InputError(_SIZE_MESSAGE)
    check_is_text(data)
    return unicodedata.normalize("NFC", data.decode())


def _score_separator(text: str, separator: str) -> tuple[bool, int, bool]:
    """Count the rows that `separator` splits into as many cells as a row of words."""
    lines = (line for line in text.splitlines() if line.strip(SEPARATORS))
    rows = [split_line(line, separator) for line in islice(lines, 200)]
    header_widths = {
        len(row)
        for row in rows
        if len(row) > 1 and all(re.search(r"[^\W\d]|^\s*$", cell) for cell in row[:2])
    }
    row_counts = Counter(len(row) for row in rows if len(row) in header_widths)
    row_count = max(row_counts.values(), default=0)
    return row_count > 0 and separator != " ", row_count, separator != ","


def _split_rows(text: str, separator: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = []
    for row in reader:
        if len(row) > limits.COLUMNS:
            raise InputError(_SIZE_MESSAGE)
        cells = [cell.strip(PADDING) for cell in row]
        if any(cell.count("\n") > 1 and cell.count(separator) > 1 for cell in cells):
            raise InputError(f"A quote above line {reader.line_num} is never closed. Close it.")
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append((reader.line_num, cells))
    return rows


def _compute_typical_width(rows: list[_Row]) -> int:
    widths = sorted(len(cells) for _, cells in rows)
    return widths[len(widths) * 3 // 4] if widths else 0


def _build_table(rows: list[_Row]) -> TextTable:
    (_, names), *rows = rows
    if rows and FOOTER.fullmatch(rows[-1][1][0]):
        rows.pop()
    units = rows.pop(0)[1] if rows and all(map(_UNIT.fullmatch, rows[0][1])) else []
    body, problems = {}, {}
    for line, cells in rows:
        is_comment = len(cells) == 1 < len(names) and cells[0].startswith("#")
        if len(cells) > len(names):
            problems[line] = (
                f"Line {line} has {len(cells)} cells under {len(names)} headings. Put quotes "
                "round any cell that contains the separator."
            )
        elif cells != names and not is_comment:
            body[line] = [cell or None for cell in cells] + [None] * (len(names) - len(cells))
    frame = pd.DataFrame(list(body.values()), list(body), _deduplicate_names(names), dtype="str")
    is_used = [bool(name) or frame.iloc[:, i].notna().any() for i, name in enumerate(names)]
    units = [unit for unit, used in zip(units, is_used, strict=False) if used]
    return TextTable(frame.loc[:, np.array(is_used, bool)], units, problems)


def _deduplicate_names(names: Sequence[str]) -> list[str]:
    counts = Counter[str]()
    distinct = []
    for name in names:
        counts[name] += 1
        distinct.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return distinct


def _convert_frame(frame: pd.DataFrame) -> TextTable:
    """Number the rows from 2, as in a file with a header. Whole floats lose their `.0`."""
    frame = frame.reset_index(drop=not any(frame.index.names))
    columns = [
        column.convert_dtypes().astype("str").str.strip(PADDING).replace("", None)
        for _, column in frame.items()
    ]
    names = _deduplicate_names([str(name) for name in frame.columns])
    rows = pd.DataFrame(dict(zip(names, columns, strict=True)), dtype="str")
    return TextTable(rows.set_axis(rows.index + 2).dropna(how="all"))


def _read_parquet(content: Content) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    with content.open() as stream:
        file = ParquetFile(stream)
        if file.metadata.num_rows * file.metadata.num_columns * 8 > limits.SMALL_TABLE_BYTES:
            raise InputError(_SIZE_MESSAGE)
        table = file.read(use_threads=False)
    indices = [
        index
        for index, column in enumerate(table.schema)
        if not pa.types.is_nested(column.type) and not column.name.startswith("__index_level_")
    ]
    frame: pd.DataFrame = table.select(indices).to_pandas(ignore_metadata=True)
    return frame
