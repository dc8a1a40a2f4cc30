"""Excel workbooks. Each sheet is converted to CSV text and read by the rules for CSV."""

import csv
import io
import re
import string
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import limits
from gg_pipeline.io.content import HEAD_BYTES, Content, open_zip
from gg_pipeline.io.formats.base import ContainerFormat
from gg_pipeline.io.text import read_chunk

# A self-closing cell element only carries formatting.
_FILLED_CELL = re.compile(rb"""r=["']([A-Z]{1,7}\d{1,9})[^>/]*>""")
_SIZE_MESSAGE = (
    f"The workbook is over the limit of {limits.WORKBOOK_BYTES >> 20} MiB unpacked or "
    f"{limits.SHEET_CELLS:,} cells to a sheet. Save it as CSV."
)


def is_workbook(content: Content) -> bool:
    """Return whether `content` is an `.xlsx` workbook."""
    if not content.is_zip:
        return False
    with content.open() as stream, open_zip(stream) as archive:
        return "xl/workbook.xml" in archive.namelist()


def read_sheets(content: Content) -> Iterator[tuple[str, Content]]:
    """Yield a label and the comma-separated text of each visible, non-empty sheet."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with content.open() as stream:
        with open_zip(stream) as archive:
            _check_size(archive)
        stream.seek(0)
        try:
            workbook = CalamineWorkbook.from_filelike(stream)
            for sheet in workbook.sheets_metadata:
                cells = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
                if sheet.visible == SheetVisibleEnum.Visible and cells.start is not None:
                    text = io.StringIO()
                    rows = (map(_format_cell, row) for row in cells.iter_rows())
                    csv.writer(text, lineterminator="\n").writerows(rows)
                    open_sheet = partial(io.BytesIO, text.getvalue().encode())
                    head = read_chunk(open_sheet(), HEAD_BYTES)
                    yield f"sheet {sheet.name!r}", Content(open_sheet, head)
        except CalamineError as error:
            raise InputError(f"The workbook is damaged ({error}). Save it again.") from None


def _format_cell(value: object) -> object:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, timedelta) and value.days:
        return value.total_seconds()
    # One line per row keeps the line numbers in messages equal to the sheet's row numbers.
    return " ".join(value.splitlines()) if isinstance(value, str) else value


def _check_size(archive: zipfile.ZipFile) -> None:
    """Limit each sheet's bounding rectangle, which calamine allocates densely."""
    if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
        raise InputError(_SIZE_MESSAGE)
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            row_count = column_count = 0
            sheet = archive.read(name)
            for start in range(0, len(sheet), 2**22):
                part = sheet[start : start + 2**22 + 1024]
                cells = pa.array(_FILLED_CELL.findall(part), pa.string())
                numbers = pc.ascii_ltrim(cells, string.ascii_uppercase).cast(pa.int64())
                letters = pc.ascii_rtrim(cells, string.digits).unique().to_pylist()
                row_count = max(row_count, pc.max(numbers).as_py() or 0)
                column_count = max([column_count, *map(_parse_column_letters, letters)])
            if row_count * column_count > limits.SHEET_CELLS:
                raise InputError(_SIZE_MESSAGE)


def _parse_column_letters(letters: str) -> int:
    return sum(
        (ord(letter) - 64) * int(26**power) for power, letter in enumerate(reversed(letters))
    )


FORMAT = ContainerFormat(lambda content, _: "Excel" if is_workbook(content) else None, read_sheets)
