"""Write tables as a formatted Excel workbook, in which text is never a formula or a link."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter

from gg_pipeline.exceptions import InputError
from gg_pipeline.schemas.table import Table

_MAX_ROW_COUNT = 1_048_575
_MAX_COLUMN_WIDTH = 60
_OPTIONS = {
    "constant_memory": True,
    "strings_to_formulas": False,
    "strings_to_urls": False,
    "nan_inf_to_errors": True,
    "remove_timezone": True,
}
_FLOAT_FORMATS = {
    "_deg": "0.00000",
    "_share": "0.0%",
    "_km": "#,##0.0",
    "_kmh": "0",
    "_s": "0",
    "score": "0.0",
    "score_low": "0.0",
    "score_high": "0.0",
    "": "0.000",
}


def write_workbook(
    path: Path, sheets: Mapping[Table, pd.DataFrame], facts: Mapping[str, str]
) -> None:
    """Write one sheet per table, then a sheet with `facts` and the meaning of each column."""
    for table, rows in sheets.items():
        if len(rows) > _MAX_ROW_COUNT:
            raise InputError(
                f"{table.name} has {len(rows):,} rows, and a sheet holds {_MAX_ROW_COUNT:,}. "
                "Select fewer with --from, --to or --driver, or export to DuckDB."
            )
    about = [("", name, text) for name, text in facts.items()]
    about += [(t.name, column.name, column.description) for t in sheets for column in t.columns]
    with path.open("wb") as file, xlsxwriter.Workbook(file, _OPTIONS) as workbook:
        for table, rows in sheets.items():
            _write_sheet(workbook, table.name, rows)
        _write_sheet(workbook, "about", pd.DataFrame(about, columns=["sheet", "name", "meaning"]))


def _write_sheet(workbook: Any, name: str, rows: pd.DataFrame) -> None:
    sheet = workbook.add_worksheet(name)
    formats = []
    for index, (heading, column) in enumerate(rows.items()):
        formats.append(workbook.add_format({"num_format": _select_number_format(column)}))
        sample = column.head(200).dropna()
        width = 8 if column.dtype.kind == "f" else max(map(len, map(str, sample)), default=0)
        sheet.set_column(
            index, index, min(max(width, len(str(heading)) + 2) + 2, _MAX_COLUMN_WIDTH)
        )
    header_format = workbook.add_format({"bold": True, "bg_color": "#e8edf2", "bottom": 1})
    sheet.write_row(0, 0, rows.columns, header_format)
    sheet.freeze_panes(1, list(rows.columns).index("driver_id") + 1 if "driver_id" in rows else 0)
    sheet.autofilter(0, 0, len(rows), rows.shape[1] - 1)
    for row_index, row in enumerate(rows.astype(object).where(rows.notna(), None).to_numpy(), 1):
        for index, value in enumerate(row):
            if isinstance(value, str):
                sheet.write_string(row_index, index, value, formats[index])
            elif isinstance(value, np.ndarray):
                text = (f"{each:.1f}" if isinstance(each, np.floating) else each for each in value)
                sheet.write_string(row_index, index, " ".join(map(str, text)))
            elif value is not None:
                sheet.write(row_index, index, value, formats[index])


def _select_number_format(column: "pd.Series[Any]") -> str:
    if column.dtype.kind == "M":
        return "yyyy-mm-dd hh:mm:ss"
    if column.dtype.kind == "f":
        name = str(column.name)
        return next(text for suffix, text in _FLOAT_FORMATS.items() if name.endswith(suffix))
    example = next(iter(column.dropna()), None)
    return (
        "yyyy-mm-dd"
        if isinstance(example, date)
        else "@"
        if isinstance(example, str)
        else "General"
    )
