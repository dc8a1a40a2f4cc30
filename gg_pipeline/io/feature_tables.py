"""Read a table with unknown columns, such as the features for `gg compare`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.io.cells import find_unparsed_cells, parse_numbers, trim_text
from gg_pipeline.io.text_tables import convert_to_arrow, name_read_errors, read_text_table


def read_table(path: Path) -> pd.DataFrame:
    """Read a table whose columns are numeric where all their cells are, and otherwise text.

    Ids with leading zeros stay text. The rows are numbered from 0.
    """
    with name_read_errors(path):
        table = read_text_table(path)
        columns = {name: trim_text(convert_to_arrow(cells)) for name, cells in table.rows.items()}
        thousands_mark = _detect_thousands_mark(list(columns.values()))
        for name, text in columns.items():
            if pc.match_substring_regex(text, r"^(0\d+|\d{16,})$").true_count:
                continue
            numbers = parse_numbers(text, thousands_mark)
            numbers = np.where(np.isinf(numbers), np.nan, numbers)
            is_unparsed = find_unparsed_cells(text, numbers)
            # Ids may mix numbers and words, but a word among measurements is an error.
            has_errors = pc.match_substring_regex(text, "^#[A-Z]").true_count
            is_measurement = (numbers % 1 > 0).any() or has_errors
            if not is_unparsed.any():
                is_integer = (numbers % 1 == 0).all() and (abs(numbers) < 2**53).all()
                table.rows[name] = numbers.astype(np.int64) if is_integer else numbers
            elif is_measurement and is_unparsed.sum() < np.isfinite(numbers).sum():
                reason = "is not a number. Correct it, or leave the cell blank."
                table.reject_cells(table.rows[name], is_unparsed, reason)
        table.check_is_valid()
    return table.rows.reset_index(drop=True)


def _detect_thousands_mark(columns: list[pa.Array]) -> str | None:
    """Return the mark in `1,234` or `1.234`, if other cells show which mark is the decimal one."""
    cells = pa.chunked_array(columns, pa.string())
    patterns = (rf"^[-+]?(0\{mark}\d+|[\d.,]*\d\{mark}(\d\d?|\d{{4,}}))$" for mark in ".,")
    has_point, has_comma = (
        bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py()) for pattern in patterns
    )
    return None if has_point == has_comma else "," if has_point else "."
