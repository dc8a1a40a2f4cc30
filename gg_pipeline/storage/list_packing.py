"""Store lists of numbers as binary values, which Parquet copies instead of encoding each item."""

import numpy as np
import pyarrow as pa


def pack_lists(rows: pa.Table) -> pa.Table:
    """Replace each column of numeric lists that has no null by its items' bytes, without a copy."""
    for index, field in enumerate(rows.schema):
        if _is_numeric_list(field.type):
            chunks = [lists for lists in rows.column(index).chunks if len(lists)]
            if not any(lists.null_count or lists.flatten().null_count for lists in chunks):
                packed = pa.chunked_array([*map(_pack_array, chunks)], pa.large_binary())
                rows = rows.set_column(index, field.name, packed)
    return rows


def unpack_lists(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """Undo `pack_lists`, for the columns that `schema` declares as lists."""
    for index, field in enumerate(rows.schema):
        if field.type == pa.large_binary() and field.name in schema.names:
            list_type = schema.field(field.name).type
            chunks = [_unpack_array(chunk, list_type) for chunk in rows.column(index).chunks]
            rows = rows.set_column(index, field.name, pa.chunked_array(chunks, list_type))
    return rows


def _pack_array(lists: pa.ListArray) -> pa.Array:
    offsets = lists.offsets.to_numpy().astype(np.int64)
    byte_offsets = (offsets - offsets[0]) * lists.type.value_type.byte_width
    buffers = [None, pa.py_buffer(byte_offsets), pa.py_buffer(lists.flatten().to_numpy())]
    return pa.Array.from_buffers(pa.large_binary(), len(lists), buffers)


def _unpack_array(packed: pa.Array, list_type: pa.ListType) -> pa.Array:
    _, offsets, data = packed.buffers()
    byte_offsets = np.frombuffer(offsets, np.int64, len(packed) + 1, 8 * packed.offset)
    item_offsets = byte_offsets // list_type.value_type.byte_width
    items = pa.Array.from_buffers(list_type.value_type, item_offsets[-1], [None, data])
    return pa.ListArray.from_arrays(item_offsets.astype(np.int32), items, list_type)


def _is_numeric_list(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_list(data_type)) and (
        pa.types.is_integer(data_type.value_type) or pa.types.is_floating(data_type.value_type)
    )
