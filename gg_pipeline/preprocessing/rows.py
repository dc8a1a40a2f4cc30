"""The container for a batch of raw rows, and the removal of identical rows."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gg_pipeline.geodesy import compute_displacement_m
from gg_pipeline.preprocessing.series import (
    Floats,
    Integers,
    Mask,
    compute_norm,
    find_first_and_last,
)
from gg_pipeline.schemas.recordings import RAW_RECORDINGS

MICROSECONDS_PER_SECOND = 1_000_000
CHANNEL_TYPES = {
    column.name: np.float64 if column.type == "DOUBLE" else np.float32
    for column in RAW_RECORDINGS.columns
    if column.type in ("DOUBLE", "FLOAT", "INTEGER", "BOOLEAN")
}
SENSOR_CHANNELS = ("latitude_deg", "speed_mps", "lateral_g", "accel_x_g")
"""One channel for each sensor that can have rows or files of its own."""


@dataclass(frozen=True)
class Rows:
    """Whole stretches of rows, each in time order. A stretch ends at a gap over `trip_gap_s`.

    After `separate_sources`, a stretch holds one source, and stretches can overlap in time.
    """

    time_us: Integers
    channels: dict[str, Floats]
    starts: Integers
    """The first row of each stretch."""
    stretch_start_us: Integers
    """The start time of the driver's unsplit stretch, of all sources, that contains each one."""
    duplicate_counts: Integers
    """The number of duplicate rows dropped from each stretch."""
    vehicle_ids: NDArray[np.object_]
    """Each stretch's vehicle, or None."""
    file_index: Integers
    """Each row's file, as its rank among the sorted file names."""

    def __len__(self) -> int:
        return len(self.time_us)

    def get_channel(self, name: str) -> Floats:
        """Return the column `name`, or all NaN if it is absent."""
        if name in self.channels:
            return self.channels[name]
        return np.full(len(self), np.nan, CHANNEL_TYPES[name])

    def get_stretch_index(self, rows: Integers) -> Integers:
        """Return the stretch index of each row index in `rows`."""
        return np.searchsorted(self.starts, rows, side="right") - 1

    def broadcast_to_rows(self, stretch_values: NDArray[Any]) -> NDArray[Any]:
        """Repeat each of `stretch_values` for every row of its stretch."""
        return np.repeat(stretch_values, np.diff(self.starts, append=len(self)))

    def find_first_row(self, mask: Mask) -> Integers:
        """Return each stretch's first row where `mask` is true, or its last row if none is."""
        return find_first_and_last(mask, self.starts, np.append(self.starts[1:], len(self)))[0]

    def compute_displacement_m(
        self, origins: Integers | slice, targets: Integers | slice
    ) -> Floats:
        """Return the east and north metres from the rows `origins` to the rows `targets`."""
        latitude, longitude = self.get_channel("latitude_deg"), self.get_channel("longitude_deg")
        return np.stack(
            compute_displacement_m(
                latitude[origins], longitude[origins], latitude[targets], longitude[targets]
            )
        )

    def compute_distance_m(self, origins: Integers | slice, targets: Integers | slice) -> Floats:
        """Return the distance in metres from the rows `origins` to the rows `targets`."""
        return compute_norm(self.compute_displacement_m(origins, targets))

    def count_rows(self, mask: Mask) -> Integers:
        """Count the true rows of `mask` in each stretch."""
        return np.add.reduceat(mask, self.starts, dtype=np.int32)


def drop_duplicates(rows: Rows) -> Rows:
    """Drop identical rows within each stretch, and order rows with equal times by their hash."""
    same_time = rows.time_us[1:] == rows.time_us[:-1]
    same_time[rows.starts[1:] - 1] = False
    if not same_time.any():
        return rows
    follows_tie = np.append(False, same_time)
    tied = np.flatnonzero(np.append(same_time, False) | follows_tie)
    hashes = hash_rows(rows, tied)
    hash_order = np.lexsort((rows.file_index[tied], hashes, np.cumsum(~follows_tie[tied])))
    order = np.arange(len(rows))
    order[tied], hashes = tied[hash_order], hashes[hash_order]
    copies = tied[1:][(hashes[1:] == hashes[:-1]) & same_time[tied[:-1]]]
    order = np.delete(order, copies)
    copies_before = np.searchsorted(copies, rows.starts)
    return replace(
        rows,
        time_us=rows.time_us[order],
        channels={name: values[order] for name, values in rows.channels.items()},
        starts=rows.starts - copies_before,
        duplicate_counts=rows.duplicate_counts + np.diff(copies_before, append=len(copies)),
        file_index=rows.file_index[order],
    )


def hash_rows(rows: Rows, indices: Integers) -> NDArray[np.uint64]:
    """Hash the channels of the rows at `indices`. A NaN and an absent channel hash alike."""
    total = np.zeros(len(indices), np.uint64)
    for name, channel in rows.channels.items():
        values, multiplier = channel[indices], np.uint64(2 * zlib.crc32(name.encode()) + 1)
        total += pd.util.hash_array(values + 1e-30) * multiplier * ~np.isnan(values)
    return total
