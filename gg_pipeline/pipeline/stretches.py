"""Stretches of recording: runs of one driver's rows with no long gap between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from gg_pipeline.storage.arrow_rows import convert_to_frame
from gg_pipeline.storage.shards import FULL_SHARD_ROWS, RAW, Shard
from gg_pipeline.storage.table_store import TableStore

Microseconds = NDArray[np.int64]
Mask = NDArray[np.bool_]
_RAW_COLUMNS = [name for name in RAW.table.names if name != "driver_id"]
_NO_TIME = np.iinfo(np.int64).min


def convert_to_microseconds(times: Any) -> Microseconds:
    """Convert an Arrow column, a Series or a list to Unix time. A null becomes the minimum."""
    if not isinstance(times, pa.ChunkedArray):
        times = pa.chunked_array([pa.array(times, pa.timestamp("us", "UTC"))])
    times_us: Microseconds = times.to_numpy().view(np.int64)
    return times_us


@dataclass(frozen=True)
class Stretches:
    """Disjoint stretches in order of time."""

    first_us: Microseconds
    last_us: Microseconds
    row_counts: NDArray[np.int64]

    @classmethod
    def from_times(cls, times_us: Microseconds, gap_us: int) -> Self:
        """Cut `times_us` wherever consecutive times are more than `gap_us` apart."""
        times_us = times_us[times_us != _NO_TIME]
        if (np.diff(times_us) < 0).any():
            times_us.sort()
        starts = np.flatnonzero(np.diff(times_us, prepend=times_us[:1] - gap_us - 1) > gap_us)
        row_counts = np.diff(starts, append=len(times_us))
        return cls(times_us[starts], times_us[starts + row_counts - 1], row_counts)

    def __getitem__(self, selection: Any) -> "Stretches":
        return Stretches(
            self.first_us[selection], self.last_us[selection], self.row_counts[selection]
        )

    def __len__(self) -> int:
        return len(self.first_us)

    def find_near(self, first_us: Microseconds, last_us: Microseconds, distance_us: int) -> Mask:
        """Return a mask of the stretches within `distance_us` of any of the given spans."""
        depth = np.zeros(len(self) + 1, np.int64)
        np.add.at(depth, self.last_us.searchsorted(first_us - distance_us), 1)
        np.add.at(depth, self.first_us.searchsorted(last_us + distance_us, "right"), -1)
        return depth.cumsum()[:-1] > 0

    def contains(self, times_us: Microseconds, tolerance_us: int = 0) -> Mask:
        """Return a mask of the `times_us` that are within `tolerance_us` of a stretch."""
        edges = np.column_stack([self.first_us - tolerance_us, self.last_us + tolerance_us + 1])
        is_inside: Mask = edges.ravel().searchsorted(times_us, "right") % 2 == 1
        return is_inside

    def iterate_batches(self) -> Iterator["Stretches"]:
        """Yield consecutive stretches with about a full shard's rows."""
        batch_index = (np.cumsum(self.row_counts) - self.row_counts) // FULL_SHARD_ROWS
        return (self[batch_index == index] for index in np.unique(batch_index))


class RawRowReader:
    """Reads a driver's raw shards, each once, as the requested stretches advance in time."""

    def __init__(self, files: TableStore, shards: Sequence[Shard]) -> None:
        self._files = files
        self._shards = [shard for shard in shards if shard.first_at]
        self._first_us = convert_to_microseconds([shard.first_at for shard in self._shards])
        self._last_us = convert_to_microseconds([shard.last_at for shard in self._shards])
        self._loaded: dict[str, pa.Table] = {}

    def read_stretches(self, stretches: Stretches) -> pd.DataFrame:
        """Return the rows in `stretches`, without the columns that are null throughout."""
        is_needed = (self._first_us <= stretches.last_us[-1]) & (
            self._last_us >= stretches.first_us[0]
        )
        keys = [self._shards[index].file for index in np.flatnonzero(is_needed)]
        self._loaded = {key: self._loaded[key] for key in keys if key in self._loaded}
        for key in keys:
            if key not in self._loaded:
                self._loaded[key] = self._files.get(key, _RAW_COLUMNS)
        rows = pa.concat_tables([select_rows(self._loaded[key], stretches) for key in keys])
        return convert_to_frame(
            rows.select([c for c in _RAW_COLUMNS if rows[c].null_count < len(rows)])
        )


def select_rows(rows: pa.Table, stretches: Stretches, tolerance_us: int = 0) -> pa.Table:
    """Return the `rows` recorded within `tolerance_us` of `stretches`, as a slice if possible."""
    times_us = convert_to_microseconds(rows["recorded_at"])
    indices = np.flatnonzero(stretches.contains(times_us, tolerance_us))
    if len(indices) and indices[-1] - indices[0] + 1 == len(indices):
        return rows.slice(indices[0], len(indices))
    return rows.take(indices)
