"""Assemble the results of the batches into the output tables."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gg_pipeline.preprocessing.rows import MICROSECONDS_PER_SECOND
from gg_pipeline.preprocessing.samples import Columns
from gg_pipeline.preprocessing.series import Integers
from gg_pipeline.schemas.preprocessing import CLEANED_TRIPS
from gg_pipeline.schemas.recordings import CLEANED_ACCELERATIONS
from gg_pipeline.schemas.table import Table

_NUMPY_TYPES: dict[str, Any] = {
    "VARCHAR": object,
    "BOOLEAN": bool,
    "INTEGER": np.int32,
    "FLOAT": np.float32,
    "DOUBLE": np.float64,
    "TIMESTAMPTZ": np.int64,
}
_MISSING_VALUES = {"VARCHAR": None, "BOOLEAN": False}


class CleaningResult(NamedTuple):
    """One driver's 1 Hz samples, trips, and row counts by stretch and outcome."""

    samples: pd.DataFrame
    trips: pd.DataFrame
    accounting: pd.DataFrame


class BatchResult(NamedTuple):
    """One batch's row counts per stretch and outcome, samples, and parts of the trips table."""

    stretch_us: Integers
    outcomes: dict[str, Integers]
    samples: Columns
    trips: list[Columns]
    """Each part also has a `sample_count`. A column that it lacks is null."""


def assemble_tables(batches: list[BatchResult], row_count: int) -> CleaningResult:
    """Join `batches`, order trips by their start, and name them. `row_count` is the input's."""
    parts = [part for batch in batches for part in batch.trips]
    trips = _concatenate_columns(parts, CLEANED_TRIPS, "started_at")
    samples = _concatenate_columns(
        [batch.samples for batch in batches if batch.samples], CLEANED_ACCELERATIONS, "recorded_at"
    )
    lengths = np.concatenate([np.empty(0, int), *(part["sample_count"] for part in parts)])
    # Of trips that start in one second, one with samples gets the id without a suffix.
    order = np.lexsort((lengths == 0, trips["started_at"]))
    first_samples, lengths = (np.cumsum(lengths) - lengths)[order], lengths[order]
    shifts = (first_samples - (np.cumsum(lengths) - lengths)) * (lengths > 0)
    if shifts.any():
        sample_order = np.arange(lengths.sum()) + np.repeat(shifts, lengths)
        samples = {name: values[sample_order] for name, values in samples.items()}
    trips = {name: values[order] for name, values in trips.items()}
    trips["trip_id"] = _name_trips(trips["started_at"])
    trip_table = _build_frame(trips, CLEANED_TRIPS)
    codes = np.repeat(np.arange(np.count_nonzero(lengths), dtype=np.int32), lengths[lengths > 0])
    trip_ids = pd.Categorical.from_codes(
        codes, pd.Index(trips["trip_id"][lengths > 0], dtype="str"), validate=False
    )
    sample_table = _build_frame(samples | {"trip_id": trip_ids}, CLEANED_ACCELERATIONS)
    return CleaningResult(sample_table, trip_table, _build_accounting(batches, row_count))


def _name_trips(start_us: Integers) -> NDArray[np.object_]:
    """Return ids such as `20250603T061502Z` for the sorted `start_us`; a repeat gets `-2`."""
    seconds = (start_us // MICROSECONDS_PER_SECOND).view("datetime64[s]")
    repeats = np.arange(len(start_us)) - np.searchsorted(start_us, start_us)
    return np.array(
        [
            text.replace("-", "").replace(":", "") + (f"-{repeat + 1}" if repeat else "")
            for text, repeat in zip(
                np.datetime_as_string(seconds, timezone="UTC").tolist(),
                repeats.tolist(),
                strict=True,
            )
        ],
        object,
    )


def _to_datetime_index(time_us: Integers) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(time_us, dtype="datetime64[us, UTC]", copy=False)


def _concatenate_columns(parts: list[Columns], table: Table, time_column: str) -> Columns:
    """Concatenate the columns of `parts`, except the ids, in the types of `table`."""
    columns = {}
    for column in table.columns:
        if column.name in ("driver_id", "trip_id"):
            continue
        dtype, missing = _NUMPY_TYPES[column.type], _MISSING_VALUES.get(column.type, np.nan)
        pieces = [
            part[column.name] if column.name in part else np.full(len(part[time_column]), missing)
            for part in parts
        ]
        columns[column.name] = np.concatenate([np.empty(0, dtype), *pieces], dtype=dtype)
    return columns


def _build_frame(columns: dict[str, Any], table: Table) -> pd.DataFrame:
    """Return `columns` in the order of `table`, with its text and time columns converted."""
    converted = {}
    for column in table.columns[1:]:
        values = columns[column.name]
        if column.type == "VARCHAR" and isinstance(values, np.ndarray):
            values = pd.array(values, dtype="str")
        converted[column.name] = (
            _to_datetime_index(values) if column.type == "TIMESTAMPTZ" else values
        )
    return pd.DataFrame(converted, copy=False)


def _build_accounting(batches: list[BatchResult], row_count: int) -> pd.DataFrame:
    parts = [
        (batch.stretch_us, np.full(len(counts), outcome), counts)
        for batch in batches
        for outcome, counts in batch.outcomes.items()
    ]
    unreadable = row_count - sum(int(counts.sum()) for _, _, counts in parts)
    parts.append((np.array([pd.NaT.value]), np.array(["unreadable"]), np.array([unreadable])))
    stretch_us, outcome, count = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.lexsort((outcome, stretch_us))
    order = order[count[order] > 0]
    stretch_us, outcome = stretch_us[order], outcome[order]
    is_group_start = np.ones(len(order), bool)  # sum the segments of a split stretch
    is_group_start[1:] = (stretch_us[1:] != stretch_us[:-1]) | (outcome[1:] != outcome[:-1])
    return pd.DataFrame(
        {
            "stretch_started_at": _to_datetime_index(stretch_us[is_group_start]),
            "outcome": pd.array(outcome[is_group_start], dtype="str"),
            "row_count": np.add.reduceat(count[order], np.flatnonzero(is_group_start)),
        }
    )
