"""Match raw rows against spans whose ends are in UTC, or in local time where the vehicle was."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from gg_pipeline.pipeline.stretches import Mask, Microseconds, convert_to_microseconds
from gg_pipeline.preprocessing.local_time import compute_utc_offsets_s
from gg_pipeline.storage.shards import Shard

Span: TypeAlias = dict[str, Any]
"""A record with `start`, `end`, `is_start_local` and `is_end_local`. A null end is unlimited."""
_MAX_UTC_OFFSET = timedelta(hours=15)
_OFFSET_STEP_US = 900_000_000
_NO_TIME = np.iinfo(np.int64).min


def select_overlapping_spans(spans: Iterable[Span], shard: Shard) -> list[Span]:
    """Return the `spans` that may hold a row of `shard`, in any time zone."""
    if shard.first_at is None or shard.last_at is None:
        return []
    first, last = (convert_to_naive_utc(time) for time in (shard.first_at, shard.last_at))
    return [
        span
        for span in spans
        if (span["start"] is None or span["start"] - _MAX_UTC_OFFSET <= last)
        and (span["end"] is None or span["end"] + _MAX_UTC_OFFSET >= first)
    ]


def convert_to_naive_utc(time: datetime) -> datetime:
    """Return `time` in UTC with no zone, as the ends of a span are."""
    return time.astimezone(UTC).replace(tzinfo=None)


class RowClock:
    """The UTC and the local time of some raw rows."""

    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows
        self.utc_us = convert_to_microseconds(rows["recorded_at"])

    def find_rows(self, span: Span) -> Mask:
        """Return a mask of the rows in `span`."""
        is_inside: Mask = self.utc_us != _NO_TIME
        for name, compare in (("start", np.greater_equal), ("end", np.less)):
            if span[name] is not None:
                times_us = self._local_us if span[f"is_{name}_local"] else self.utc_us
                is_inside &= compare(times_us, np.datetime64(span[name], "us").astype(np.int64))
        return is_inside

    @cached_property
    def _local_us(self) -> Microseconds:
        """The offset is looked up once per quarter of an hour, at the nearest fix in time."""
        steps, step_index = np.unique(self.utc_us // _OFFSET_STEP_US, return_inverse=True)
        latitude, longitude, stated_s = (
            self._rows[name].cast(pa.float64()).to_numpy()
            for name in ("latitude_deg", "longitude_deg", "utc_offset_s")
        )
        has_fix = (np.abs(latitude) <= 90) & (np.abs(longitude) <= 180) & (latitude != 0)
        rows = np.flatnonzero(has_fix) if has_fix.any() else np.arange(len(self.utc_us))
        rows = rows[np.argsort(self.utc_us[rows], kind="stable")]
        rows = rows.take(self.utc_us[rows].searchsorted(steps * _OFFSET_STEP_US), mode="clip")
        position_deg = np.where(has_fix[rows], [latitude[rows], longitude[rows]], np.nan)
        offsets_s = compute_utc_offsets_s(position_deg, steps * 900, stated_s[rows])
        return self.utc_us + offsets_s.astype(np.int64)[step_index] * 1_000_000
