"""Read a pandas DataFrame as a recording."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import limits
from gg_pipeline.io.cells import Cells
from gg_pipeline.io.formats.parquet import convert_arrow_columns
from gg_pipeline.io.headings import match_headings
from gg_pipeline.io.recordings import build_header_matcher
from gg_pipeline.io.standardization import ReadOptions, Recording, standardize_cells
from gg_pipeline.settings import ReadingSettings


def read_frame(frame: pd.DataFrame, settings: ReadingSettings) -> Recording:
    """Read the columns and index levels of `frame` as a recording, without modifying it.

    The batches have `driver_id` and `vehicle_id` whenever `frame` has those columns.
    """
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Recordings must be a pandas DataFrame, not {type(frame).__name__}.")
    match_header = build_header_matcher(settings).select_dialects(b"")
    names = [str(name) for name in frame.columns]
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    has_time = "time" in match_header(names).headings
    for level in levels:
        name = str(level.name or "")
        is_time = isinstance(level, pd.DatetimeIndex | pd.TimedeltaIndex) and not has_time
        names.append("timestamp" if is_time and "time" not in match_headings([name]) else name)
    header = match_header(names if names[-1] else names[:-1])
    header.check_is_recording()
    series = [*(column for _, column in frame.items()), *map(pd.Series, levels)]

    def read_cells() -> Iterator[Cells]:
        for start in range(0, len(frame), limits.BATCH_ROWS):
            rows = slice(start, start + limits.BATCH_ROWS)
            columns = {
                role: convert_series(series[heading.index].iloc[rows])
                for role, heading in header.headings.items()
            }
            yield convert_arrow_columns(columns, header)

    notes: list[str] = []
    return Recording(
        "DataFrame", standardize_cells(read_cells, ReadOptions(settings), notes), notes
    )


def convert_series(column: pd.Series) -> pa.Array:
    """Convert `column` to Arrow. Objects become text, since Arrow coerces mixed types and zones."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype == object:
        column = column.astype(object)
    if (
        column.dtype == object
        or column.dtype.kind == "c"
        or isinstance(column.dtype, pd.SparseDtype | pd.PeriodDtype)
    ):
        column = column.astype(object).astype("str")
    array = pa.array(column, from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
