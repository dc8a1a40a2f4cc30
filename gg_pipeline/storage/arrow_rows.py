"""Convert, filter, sort and hash rows as Arrow tables."""

from collections.abc import Collection, Iterable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gg_pipeline.schemas.table import Table
from gg_pipeline.storage.database import connect_database

Rows: TypeAlias = pd.DataFrame | pa.Table | list[dict[str, Any]]
_MIN_MEAN_RUN_LENGTH = 32


class DriverVersion(NamedTuple):
    """The content hash and the number of one driver's rows in a table."""

    version: str
    row_count: int


class IndexedTable:
    """A table from which many batches of drivers are selected."""

    def __init__(self, rows: pa.Table) -> None:
        self._rows, self._drivers = rows, None
        if "driver_id" in rows.schema.names and len(rows):
            self._drivers = rows["driver_id"].dictionary_encode("encode").combine_chunks()

    def select_drivers(self, drivers: Collection[str]) -> pa.Table:
        """Return the rows of `drivers`, or all rows of a table that has no `driver_id`."""
        if self._drivers is None:
            return self._rows
        is_selected = np.asarray(match_values(self._drivers.dictionary, drivers))
        rows = filter_rows(self._rows, is_selected[self._drivers.indices.to_numpy()])
        # A slice would be pickled with the whole of its buffers.
        columns = [pa.concat_arrays(column.chunks) for column in rows.columns]
        return pa.Table.from_arrays(columns, schema=rows.schema)


def conform_rows(table: Table, rows: Rows) -> pa.Table:
    """Return `rows` with the declared columns and types, matched by name. NaN becomes null."""
    schema = table.arrow_schema
    if not len(rows):
        return pa.Table.from_batches([], schema)
    if isinstance(rows, list):
        return pa.Table.from_pylist(rows, schema)
    if isinstance(rows, pd.DataFrame):
        columns = [_convert_series(rows[field.name], field.type) for field in schema]
        return pa.Table.from_arrays(columns, schema=schema)
    return rows if rows.schema == schema else rows.select(table.names).cast(schema)


def _convert_series(values: "pd.Series[Any]", data_type: pa.DataType) -> pa.Array:
    column = pa.array(values, from_pandas=True)
    is_all_null = column.null_count == len(column)
    return pa.nulls(len(column), data_type) if is_all_null else column.cast(data_type)


def convert_to_frame(rows: pa.Table) -> pd.DataFrame:
    """Convert on the calling thread, without the copy that consolidates a frame's columns."""
    frame: pd.DataFrame = rows.to_pandas(use_threads=False, split_blocks=True)
    return frame


def match_values(column: pa.ChunkedArray, values: Iterable[str | None]) -> pa.ChunkedArray:
    """Return a mask of the entries of `column` that are in `values`."""
    return pc.is_in(column, pa.array(list(values), pa.string()))


def match_trips(rows: pa.Table, trips: pa.Table) -> pa.ChunkedArray:
    """Return a mask of the `rows` whose `driver_id` and `trip_id` occur in `trips`."""
    keys, trip_keys = (
        pc.binary_join_element_wise(each["driver_id"], each["trip_id"], "\x00")
        for each in (rows, trips)
    )
    return pc.is_in(keys, pc.unique(trip_keys))


def repeat_text(text: str, row_count: int) -> pa.DictionaryArray:
    """Return a dictionary-encoded column with `text` in each of `row_count` rows."""
    buffer = pa.py_buffer(np.zeros(row_count, np.int32))
    codes = pa.Array.from_buffers(pa.int32(), row_count, [None, buffer])
    return pa.DictionaryArray.from_arrays(codes, pa.array([text], pa.string()), safe=False)


def sort_rows(table: Table, rows: pa.Table) -> pa.Table:
    """Sort `rows` by the table's key. The sort is stable."""
    if not table.key or len(rows) < 2:
        return rows
    keys = pa.table({name: _rank_strings(rows[name]) for name in table.key})
    order = pc.sort_indices(keys, [(name, "ascending") for name in table.key])
    return _take_rows(rows, order.to_numpy().astype(np.int64))


def filter_rows(rows: pa.Table, mask: pa.ChunkedArray | NDArray[np.bool_]) -> pa.Table:
    """Return the `rows` where `mask`, which has no null, is true."""
    return _take_rows(rows, np.flatnonzero(np.asarray(mask)))


def _take_rows(rows: pa.Table, indices: NDArray[np.int64]) -> pa.Table:
    """Share long runs of consecutive `indices` with `rows`, which `take` would copy."""
    starts = np.flatnonzero(np.diff(indices, prepend=-2) != 1)
    if len(starts) * _MIN_MEAN_RUN_LENGTH >= len(indices):
        return rows.take(indices)
    lengths = np.diff(starts, append=len(indices))
    return pa.concat_tables(map(rows.slice, indices[starts].tolist(), lengths.tolist()))


def _rank_strings(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Replace repeated strings by their ranks, which sort several times faster."""
    if column.type != pa.string():
        return column
    encoded = column.dictionary_encode().combine_chunks()
    return pc.rank(encoded.dictionary).take(encoded.indices)


def hash_rows(rows: pa.Table) -> dict[str | None, DriverVersion]:
    """Hash each driver's rows, regardless of their order. Rows with no driver are under None."""
    if not len(rows):
        return {}
    driver = "driver_id" if "driver_id" in rows.schema.names else "NULL"
    with _get_connection().cursor() as cursor:
        cursor.register("hashed", rows.to_reader())
        query = f"SELECT {driver}, hex(sum(hash(hash(hashed)))), count(*) FROM hashed GROUP BY 1"
        return {row[0]: DriverVersion(*row[1:]) for row in cursor.execute(query).fetchall()}


@cache
def _get_connection() -> duckdb.DuckDBPyConnection:
    return connect_database()
