"""Store immutable Arrow tables under unique keys, on disk or in memory."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from gg_pipeline.exceptions import GGError, StoreError
from gg_pipeline.storage.files import get_permission_mask

_PACKED_GROUP_ROWS = 4096
"""A packed list can hold kilobytes, and a row group is buffered whole."""


class TableStore(Protocol):
    """Keys are never reused, so a task that is killed or runs twice overwrites nothing."""

    def put(self, rows: pa.Table) -> str:
        """Store `rows` and return their key."""

    def get(self, key: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the rows stored under `key`, with all columns or those in `columns`."""

    def require_reachable(self) -> None:
        """Raise `GGError` on a machine that cannot access the store."""


@dataclass(frozen=True)
class DirectoryTableStore:
    """One Parquet file per table. Its name ends in the checksum of its bytes."""

    path: Path

    def put(self, rows: pa.Table) -> str:
        """Store `rows` and return their file name."""
        types = dict(zip(rows.schema.names, rows.schema.types, strict=True))
        time_columns = [name for name, kind in types.items() if pa.types.is_timestamp(kind)]
        float_columns = [name for name, kind in types.items() if pa.types.is_floating(kind)]
        packed_columns = [name for name, kind in types.items() if kind == pa.large_binary()]
        plain_columns = time_columns + float_columns + packed_columns
        sink = pa.BufferOutputStream()
        pq.write_table(
            rows,
            sink,
            # Measured values hardly compress.
            compression={name: "none" if name in float_columns else "lz4" for name in types},
            use_dictionary=[name for name in types if name not in plain_columns],
            column_encoding=dict.fromkeys(time_columns, "DELTA_BINARY_PACKED"),
            write_statistics=[*time_columns, "driver_id"],
            write_batch_size=16_384,
            row_group_size=_PACKED_GROUP_ROWS if packed_columns else None,
        )
        content = sink.getvalue()
        key = f"{uuid4().hex[:16]}-{xxhash.xxh3_64_hexdigest(content)}.parquet"
        mode = 0o666 & ~get_permission_mask(self.path)
        with os.fdopen(os.open(self.path / key, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
            file.write(content)
        return key

    def get(self, key: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the rows stored under `key`, with all columns or those in `columns`."""
        try:
            with pq.ParquetFile(self.path / key, memory_map=True) as file:
                groups = range(file.num_row_groups)
                return pa.concat_tables(file.read_row_group(i, columns, False) for i in groups)
        except (FileNotFoundError, pa.ArrowInvalid) as error:
            raise StoreError(
                f"{self.path / key} is missing or damaged ({error}). `gg run` repairs the store."
            ) from None

    def require_reachable(self) -> None:
        """Raise `GGError` on a machine that cannot access the store."""
        if not self.path.is_dir():
            raise GGError(
                f"A worker cannot access {self.path}. Every machine needs the data directory at "
                "the same path."
            )


@dataclass(frozen=True)
class MemoryTableStore:
    """A store that writes no file. Keys that it lacks are read from `base`."""

    tables: dict[str, pa.Table] = field(default_factory=dict)
    base: TableStore | None = None

    def put(self, rows: pa.Table) -> str:
        """Store `rows` and return their key."""
        key = uuid4().hex
        self.tables[key] = rows
        return key

    def get(self, key: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the rows stored under `key`, with all columns or those in `columns`."""
        if self.base and key not in self.tables:
            return self.base.get(key, columns)
        return self.tables[key] if columns is None else self.tables[key].select(columns)

    def require_reachable(self) -> None:
        """Do nothing: every thread of this process can access it."""


def is_file_intact(path: Path) -> bool:
    """Return whether a table's file matches the checksum in its name.

    A file of store format 1 has no checksum, and is intact if it can be decoded.
    """
    _, _, checksum = path.stem.partition("-")
    try:
        if checksum:
            return xxhash.xxh3_64_hexdigest(path.read_bytes()) == checksum
        with pq.ParquetFile(path) as file:
            file.scan_contents()
    except (OSError, pa.ArrowException):
        return False
    return True
