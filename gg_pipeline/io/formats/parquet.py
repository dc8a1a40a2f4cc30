"""Parquet, streamed in batches."""

from collections.abc import Iterator

import pyarrow as pa

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import limits
from gg_pipeline.io.cells import Cells
from gg_pipeline.io.content import Content
from gg_pipeline.io.dialects import Header, HeaderMatcher
from gg_pipeline.io.formats.base import FileFormat
from gg_pipeline.io.roles import CHANNELS


def read_parquet(content: Content, matcher: HeaderMatcher) -> Iterator[Cells]:
    """Yield the columns that have a role, including struct fields. No other column is decoded."""
    from pyarrow.parquet import ParquetFile

    with content.open() as stream:
        file = ParquetFile(
            stream, buffer_size=2**20, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
        header = matcher(_flatten_structs(file.schema_arrow.empty_table()).column_names)
        header.check_is_recording()
        names = {role: header.names[heading.index] for role, heading in header.headings.items()}
        # Spark and Hive write UTC instants as INT96, which has no annotation that says so.
        utc_names = {column.path for column in file.schema if column.physical_type == "INT96"}
        for batch in file.iter_batches(
            limits.BATCH_ROWS, columns=list(names.values()), use_threads=False
        ):
            table = _flatten_structs(pa.Table.from_batches([batch]))
            columns = {}
            for role, name in names.items():
                column = table.column(table.column_names.index(name)).chunk(0)
                is_utc = name in utc_names
                columns[role] = column.cast(pa.timestamp("us", "UTC")) if is_utc else column
            yield convert_arrow_columns(columns, header)


def convert_arrow_columns(columns: dict[str, pa.Array], header: Header) -> Cells:
    """Convert `columns` of any Arrow type to numbers, timestamps, durations or text."""
    return header.build_cells(
        {
            role: _convert_column(column, role, header.headings[role].text)
            for role, column in columns.items()
        }
    )


def _flatten_structs(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _convert_column(column: pa.Array, role: str, heading: str) -> pa.Array:
    data_type = column.type
    if pa.types.is_dictionary(data_type):
        return _convert_column(column.dictionary_decode(), role, heading)
    if pa.types.is_integer(data_type) or pa.types.is_floating(data_type):
        return column.cast(pa.float32()) if pa.types.is_float16(data_type) else column
    if pa.types.is_timestamp(data_type) and role not in CHANNELS:
        return column
    if pa.types.is_duration(data_type) and role == "time":
        return column.cast(pa.duration("us"), safe=False)
    if pa.types.is_nested(data_type):
        raise InputError(f"{heading!r} holds lists. Give each value a row of its own.")
    if isinstance(data_type, pa.UuidType):
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    return column.cast(pa.string())


FORMAT = FileFormat(lambda content, _: "Parquet" if content.is_parquet else None, read_parquet)
