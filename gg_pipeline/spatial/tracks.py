"""The samples of any number of trips as arrays, with the distance along each trip."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import compute_displacement_m
from gg_pipeline.spatial.runs import Array, compute_run_lengths, find_run_starts
from gg_pipeline.trip_keys import find_trip_starts, get_trip_keys

MICROSECONDS_PER_SECOND = 1_000_000


def find_trips(rows: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """Return the `TRIP_KEY` of each trip in `rows`, and each row's index into those keys.

    A trip whose rows are not contiguous gets one key for each run of rows.
    """
    starts = find_trip_starts(rows)
    lengths = compute_run_lengths(starts, len(rows))
    return get_trip_keys(rows, starts), np.repeat(np.arange(len(starts), dtype=np.int32), lengths)


def to_unix_seconds(times: pd.Series) -> Array:
    """Return `times` as whole seconds since 1970. A null time becomes a large negative number."""
    return times.to_numpy("datetime64[us]").view(np.int64) // MICROSECONDS_PER_SECOND


def to_timestamps(unix_s: Array) -> pd.DatetimeIndex:
    """Return whole seconds since 1970 as UTC timestamps."""
    return pd.to_datetime(unix_s.astype(np.int64) * MICROSECONDS_PER_SECOND, unit="us", utc=True)


@dataclass(frozen=True)
class Track:
    """Samples in order of trip and time. No result for a trip depends on another trip.

    Attributes:
        trips: The `TRIP_KEY` of each trip.
        trip_index: Each sample's row in `trips`.
        sample_rows: Each sample's row in the frame that the track was built from.
    """

    trips: pd.DataFrame
    trip_index: Array
    sample_rows: Array | slice
    time_s: Array
    latitude_deg: Array
    longitude_deg: Array

    @classmethod
    def from_samples(cls, samples: pd.DataFrame) -> Track:
        """Build the track of all `samples`, with or without a position."""
        return cls(
            *find_trips(samples),
            slice(None),
            to_unix_seconds(samples["recorded_at"]),
            samples["latitude_deg"].to_numpy(np.float64),
            samples["longitude_deg"].to_numpy(np.float64),
        )

    def drop_missing_positions(self) -> Track:
        """Return a track from `from_samples` without the samples that have no position."""
        has_position = np.isfinite(self.latitude_deg + self.longitude_deg)
        if has_position.all():
            return self
        rows = np.flatnonzero(has_position)
        columns = (self.time_s, self.latitude_deg, self.longitude_deg)
        return Track(self.trips, self.trip_index[rows], rows, *(column[rows] for column in columns))

    def __len__(self) -> int:
        return len(self.time_s)

    def get_column(self, samples: pd.DataFrame, name: str) -> Array:
        """Return column `name` of the `samples` that this track was built from, for its rows."""
        return samples[name].to_numpy()[self.sample_rows]

    def compute_offsets_m(self, start: Array | slice, end: Array | slice) -> tuple[Array, Array]:
        """Return the metres east and north from rows `start` to rows `end`."""
        east_m, north_m = compute_displacement_m(
            self.latitude_deg[start],
            self.longitude_deg[start],
            self.latitude_deg[end],
            self.longitude_deg[end],
        )
        return east_m.astype(np.float32), north_m.astype(np.float32)

    @cached_property
    def trip_starts(self) -> Array:
        """The first row of each trip that has rows."""
        return find_run_starts(self.trip_index)

    @cached_property
    def trip_lengths(self) -> Array:
        """The row count of each trip that has rows."""
        return compute_run_lengths(self.trip_starts, len(self))

    @cached_property
    def step_s(self) -> Array:
        """The time from each row to the next; 0 at the last row of a trip."""
        step_s = np.diff(self.time_s, append=0).astype(np.int32)
        step_s[self.trip_starts - 1] = 0
        return step_s

    @cached_property
    def step_m(self) -> Array:
        """The distance from each row to the next; 0 at the last row of a trip."""
        east_m, north_m = self.compute_offsets_m(slice(None, -1), slice(1, None))
        step_m = np.zeros(len(self), dtype=np.float32)
        np.sqrt(east_m * east_m + north_m * north_m, out=step_m[:-1])
        step_m[self.trip_starts - 1] = 0
        return step_m

    @cached_property
    def odometer_cm(self) -> Array:
        """The distance over all trips up to each row. Integer sums make differences exact."""
        odometer_cm = np.zeros(len(self), dtype=np.int64)
        np.cumsum((self.step_m[:-1] * 100).astype(np.int64), out=odometer_cm[1:])
        return odometer_cm

    @cached_property
    def distance_cm(self) -> Array:
        """The distance from the start of its trip to each row."""
        return np.asarray(
            self.odometer_cm - np.repeat(self.odometer_cm[self.trip_starts], self.trip_lengths)
        )

    def split_by_distance(self, spacing_m: float, *columns: Array) -> tuple[Array, Array]:
        """Split each trip into sections of `spacing_m`, and wherever one of `columns` changes.

        Returns:
            The first row of each section, and the row nearest to its midpoint.
        """
        section = self.distance_cm // round(100 * spacing_m)
        starts = find_run_starts(section, self.trip_index, *columns)
        last_rows = starts + compute_run_lengths(starts, len(self)) - 1
        middle_cm = (self.odometer_cm[starts] + self.odometer_cm[last_rows]) // 2
        after = np.clip(self.odometer_cm.searchsorted(middle_cm), starts, last_rows)
        before = np.maximum(after - 1, starts)
        is_before_nearer = self.odometer_cm[before] + self.odometer_cm[after] > 2 * middle_cm
        return starts, np.where(is_before_nearer, before, after)
