"""Sort raw rows by time, and split them into batches of stretches."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gg_pipeline.preprocessing.bad_fixes import mask_out_of_range_values
from gg_pipeline.preprocessing.rows import (
    CHANNEL_TYPES,
    MICROSECONDS_PER_SECOND,
    Rows,
    drop_duplicates,
)
from gg_pipeline.preprocessing.series import BLOCK_SIZE, Floats, Integers, coalesce_nan
from gg_pipeline.preprocessing.sources import RowOrigins, separate_sources

_BATCH_ROWS = 80_000  # a batch's working arrays stay in the processor's cache
_MAX_SEGMENT_US = 2 * 86_400 * MICROSECONDS_PER_SECOND
# Maximum range of each channel while parked.
_PARKED_GPS_RANGES = {"latitude_deg": 0.0005, "longitude_deg": 0.001, "speed_mps": 2.5}
_PARKED_ACCELEROMETER_RANGES = {"longitudinal_g": 0.15, "accel_x_g": 0.15, "accel_y_g": 0.15}


def iterate_sorted_batches(raw: pd.DataFrame, trip_gap_s: float) -> Iterator[Rows]:
    """Yield the rows of `raw` that have a time, in batches of stretches of one source each."""
    time_us = raw["recorded_at"].to_numpy("datetime64[us]").view(np.int64)
    channels = {
        name: _to_float_array(raw[name], dtype)
        for name, dtype in CHANNEL_TYPES.items()
        if name in raw
    }
    file_index, _ = _rank_categories(raw, "source_file")
    vehicle_index, vehicle_ids = _rank_categories(raw, "vehicle_id")
    order = None
    if (time_us[1:] < time_us[:-1]).any():
        order = np.argsort(time_us, kind="stable")
        time_us = time_us[order]
    first = int(np.searchsorted(time_us, np.iinfo(np.int64).min, side="right"))  # NaT sorts first
    if first == len(time_us):
        return
    gaps = np.flatnonzero(np.diff(time_us[first:]) > trip_gap_s * MICROSECONDS_PER_SECOND)
    edges = np.concatenate([[first], first + gaps + 1, [len(time_us)]])
    stretch_starts, stretch_stops = edges[:-1], edges[1:]
    for index in np.flatnonzero(
        time_us[stretch_stops - 1] - time_us[stretch_starts] > _MAX_SEGMENT_US
    ):
        start, stop = stretch_starts[index], stretch_stops[index]
        selection = slice(start, stop) if order is None else order[start:stop]
        split_rows = _find_parked_split_rows(time_us[start:stop], channels, selection, trip_gap_s)
        edges = np.union1d(edges, start + split_rows)
    stretch_start_us = time_us[
        stretch_starts[np.searchsorted(stretch_starts, edges[:-1], side="right") - 1]
    ]
    cumulative_size = edges[:-1] + BLOCK_SIZE * np.arange(len(edges) - 1)  # at least a block each
    cuts = np.flatnonzero(np.diff(cumulative_size // _BATCH_ROWS, prepend=-1, append=-1))
    for start, stop in pairwise(cuts):
        part = slice(edges[start], edges[stop])
        selection = part if order is None else order[part]
        batch = {name: values[selection] for name, values in channels.items()}
        present = {name: values for name, values in batch.items() if not np.isnan(values).all()}
        starts = edges[start:stop] - edges[start]
        rows = Rows(
            time_us=time_us[part],
            channels=present,
            starts=starts,
            stretch_start_us=stretch_start_us[start:stop],
            duplicate_counts=np.zeros_like(starts),
            vehicle_ids=vehicle_ids[vehicle_index[selection][starts]],
            file_index=file_index[selection],
        )
        input_index = np.arange(part.start, part.stop) if order is None else order[part]
        origins = RowOrigins(input_index, vehicle_index[selection], vehicle_ids)
        yield drop_duplicates(separate_sources(mask_out_of_range_values(rows), origins, trip_gap_s))


def _rank_categories(raw: pd.DataFrame, name: str) -> tuple[Integers, NDArray[np.object_]]:
    """Return each row's index into the sorted values of column `name`, which start with None."""
    if name not in raw:
        return np.zeros(len(raw), np.int32), np.array([None])
    column = pd.Categorical(raw[name])
    values, ranks = np.unique(column.categories.to_numpy(object), return_inverse=True)
    return np.append(ranks + 1, 0).astype(np.int32)[column.codes], np.array([None, *values], object)


def _find_parked_split_rows(
    time_us: Integers, channels: dict[str, Floats], selection: Integers | slice, trip_gap_s: float
) -> Integers:
    """Return row indices inside long standstills, days apart, at which to split a stretch.

    Splitting bounds the working memory for a recorder that logs continuously.
    """
    half_us = int(trip_gap_s * MICROSECONDS_PER_SECOND)
    edges = np.searchsorted(time_us, np.arange(time_us[0], time_us[-1], half_us))
    firsts, middles = edges[:-1:2], edges[1::2]

    def compute_relative_range(limits: dict[str, float]) -> Floats:
        largest = np.full(len(firsts), np.nan)
        for name in limits.keys() & channels.keys():
            values = channels[name][selection]
            with np.errstate(over="ignore", invalid="ignore"):  # values are not yet validated
                extent = np.fmax.reduceat(values, firsts) - np.fmin.reduceat(values, firsts)
                largest = np.fmax(largest, extent / limits[name])
        return largest

    split_rows: Integers = middles[
        coalesce_nan(
            compute_relative_range(_PARKED_GPS_RANGES),
            compute_relative_range(_PARKED_ACCELEROMETER_RANGES),
        )
        < 1
    ]
    period = (time_us[split_rows] - time_us[0]) // _MAX_SEGMENT_US
    return np.compress(np.diff(period, prepend=0) > 0, split_rows)


def _to_float_array(column: pd.Series, dtype: type[np.floating[Any]]) -> Floats:
    with np.errstate(over="ignore"):  # float32 overflow is out of range anyway
        return column.to_numpy(dtype, na_value=np.nan)
