"""The batch type that every format yields, and the parsers of numbers and ids."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gg_pipeline.io.headings import Heading, Headings

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
RowIndexer = BoolArray | IntArray | slice
"""A subset of rows. A slice selects all rows without a copy."""

NULL_VALUES = (
    "", "-", "--", "–", "—", ".", "?", "∞", "-∞", "NA", "na", "N/A", "n/a", "#N/A", "#NV", "NaN",
    "nan", "NaT", "<NA>", "null", "NULL", "Null", "None", "none", "\\N",
)  # fmt: skip
USE_ORIGINAL_ADVICE = "Use the file as the device wrote it, not a copy saved from a spreadsheet."
PADDING = " \t\r\u00a0\u202f\u200b"

_NULL_SET = pa.array(NULL_VALUES)
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# Digit groups whose separator cannot be a decimal mark, with the pattern of that separator.
_DIGIT_GROUPS = (
    (r"^[-+]?\d{1,3}([ '’]\d{3})+([.,]\d+)?$", "[ '’]"),
    (r"^[-+]?\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})$", ","),
    (r"^[-+]?\d{1,3}((\.\d{3})+,\d+|(\.\d{3}){2,})$", r"\."),
)
# A spreadsheet's text formula, and an object such as {"id": "b1"} serialized into one cell.
_WRAPPED_ID = r"""^="(.*)"$|^\{(?:[^{}]*, *)?["']id["']: *["']?([^"',}]*).*\}$"""


@dataclass
class Cells:
    """A batch of rows as columns by role, in the file's own types, formats and units."""

    columns: dict[str, pa.Array]
    headings: Headings
    unreadable_count: int = 0
    """Number of additional rows that could not be split into cells."""
    names: Sequence[str] = ()
    """Every heading of the table, matched or not."""
    start_time: str | None = None
    """The date and time from which elapsed times count, as written in the file."""
    date_order: str | None = None
    """The `date_order` that the format always uses."""

    @classmethod
    def from_standard_columns(
        cls, columns: dict[str, pa.Array], unreadable_count: int = 0
    ) -> "Cells":
        """Wrap `columns` that hold UTC times and standard units."""
        headings = {role: Heading(0, role, 1.0) for role in columns}
        return cls(columns, headings | {"time": Heading(0, "UTC time")}, unreadable_count)

    def mask_rows(self, roles: Sequence[str], mask: BoolArray) -> None:
        """Set the columns of `roles` to null where `mask` is true."""
        for role in self.columns.keys() & roles:
            self.columns[role] = pc.if_else(pa.array(mask), None, self.columns[role])


CellSource = Callable[[], Iterator[Cells]]
"""Reads a recording from its start on each call."""


def mask_to_indexer(mask: BoolArray) -> RowIndexer:
    """Return `mask`, or a slice if it selects every row."""
    return slice(None) if mask.all() else mask


def to_mask(booleans: pa.Array) -> BoolArray:
    """Convert Arrow `booleans` to NumPy, with nulls as false."""
    return np.asarray(booleans.fill_null(False).to_numpy(zero_copy_only=False))


def is_text(cells: pa.Array) -> bool:
    """Return whether `cells` holds strings."""
    return bool(cells.type == pa.string())


def trim_text(cells: pa.Array) -> pa.Array:
    """Cast `cells` to text without padding or spreadsheet quoting; `NULL_VALUES` become null."""
    text = pc.utf8_trim(cells.cast(pa.string()), PADDING + "\"'=")
    return pc.if_else(pc.is_in(text, _NULL_SET), None, text)


def get_string_buffers(text: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Return the offsets and the data buffer of a string array."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, text.offset * 4)
    return bounds, np.frombuffer(data or b"", np.uint8)


def parse_numbers(cells: pa.Array, thousands_mark: str | None = None) -> FloatArray:
    """Parse numbers with a decimal point or comma; other cells give NaN.

    `1,234` and `1.234` are decimals unless their separator is `thousands_mark`.
    """
    if is_text(cells):
        cells = _parse_number_text(trim_text(cells), thousands_mark)
    if not pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64(), safe=False)
    return np.asarray(cells.to_numpy(zero_copy_only=False), dtype=np.float64)


def find_unparsed_cells(text: pa.Array, numbers: FloatArray) -> BoolArray:
    """Flag the cells of trimmed `text` that are not null but are NaN in `numbers`."""
    return np.isnan(numbers) & to_mask(text.is_valid())


def parse_ids(cells: pa.Array) -> pa.DictionaryArray:
    """Convert `cells` to NFC text without padding; blank cells become null, and `NA` stays."""
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_finite(cells), cells, None)
        if pc.all(pc.equal(cells, pc.floor(cells))).as_py():
            cells = cells.cast(pa.int64())
    encoded = cells.dictionary_encode()
    names = pc.utf8_trim(encoded.dictionary.cast(pa.string()), PADDING)
    names = pc.replace_substring_regex(names, _WRAPPED_ID, r"\1\2")
    composed = [unicodedata.normalize("NFC", name) or None for name in names.to_pylist()]
    return pa.array(composed, pa.string()).dictionary_encode().take(encoded.indices)


def _parse_number_text(text: pa.Array, thousands_mark: str | None) -> pa.Array:
    if thousands_mark:
        is_grouped = pc.match_substring_regex(text, rf"^[-+]?[1-9]\d?\d?\{thousands_mark}\d{{3}}$")
        text = pc.if_else(is_grouped, pc.replace_substring(text, thousands_mark, ""), text)
    is_localized = pc.invert(pc.match_substring_regex(text, _NUMBER)).fill_null(False)
    if is_localized.true_count:
        text = pc.replace_with_mask(
            text, is_localized, _convert_to_c_locale(text.filter(is_localized))
        )
    return text.cast(pa.float64())


def _convert_to_c_locale(text: pa.Array) -> pa.Array:
    """Rewrite localized numbers in the C locale's format; other cells become null."""
    if pc.match_substring_regex(text, r"[^\d.,-]|-$").true_count:
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
        text = pc.replace_substring_regex(text, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")
    for pattern, separator in _DIGIT_GROUPS:
        is_grouped = pc.match_substring_regex(text, pattern)
        if is_grouped.true_count:
            text = pc.if_else(is_grouped, pc.replace_substring_regex(text, separator, ""), text)
    text = pc.replace_substring(text, ",", ".")
    return pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None)
