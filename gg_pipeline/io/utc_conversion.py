"""Convert one recording's times to UTC, and note each assumption."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import xxhash

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import date_order, time_zones
from gg_pipeline.io.cells import (
    Cells,
    CellSource,
    FloatArray,
    IntArray,
    RowIndexer,
    mask_to_indexer,
    trim_text,
)
from gg_pipeline.io.channels import has_fix, read_channels
from gg_pipeline.io.date_order import READING_SETTING
from gg_pipeline.io.datetime_parsing import DAY_US, ParsedDatetimes, parse_datetimes
from gg_pipeline.io.roles import POSITION
from gg_pipeline.io.timestamps import (
    Times,
    build_time_error,
    check_resolution,
    read_times,
    select_time_column,
)
from gg_pipeline.schemas.recordings import UNDATED_BEFORE_S
from gg_pipeline.settings import ReadingSettings

_GPS_ROLLOVER_DAYS = 7168
_UNDATED_ORIGIN_RANGE_S = 240_000_000


@dataclass(frozen=True)
class _Batch:
    cells: Cells
    sources: IntArray
    """The index of each row's driver and vehicle."""
    position: list[FloatArray]


class UtcConverter:
    """Converts the times of one recording, with the same assumptions for all its batches."""

    def __init__(self, source: CellSource, settings: ReadingSettings, notes: list[str]) -> None:
        self._source, self._settings, self._notes = source, settings, notes
        self._month_first: bool | None = None
        self._fix: tuple[float, float] | None = None
        self._has_searched_for_fix = False
        self._undated_origin_us: int | None = None
        self._valid_row_count = 0
        self._error = InputError("There are headings but no rows. Export the file again.")

    def convert(
        self, cells: Cells, sources: IntArray, channels: Mapping[str, FloatArray]
    ) -> tuple[Times, IntArray | None]:
        """Return the rows' UTC times and, if the recording has no positions, their UTC offsets."""
        column = select_time_column(cells)
        heading = cells.headings.get("time") or cells.headings["date"]
        times = read_times(column, heading.scale, lambda one: self._is_month_first(one, cells))
        if "time_zone" in cells.columns:
            times.zones = cells.columns["time_zone"]
        check_resolution(times, sources, column)
        if not self._valid_row_count and not times.valid.any():
            if len(column):
                self._error = build_time_error(column, heading.text)
            elif cells.unreadable_count:
                self._error = InputError("No row is whole and readable. Export the file again.")
        self._find_fix(channels)
        batch = _Batch(cells, sources, [channels[role] for role in POSITION if role in channels])
        if times.is_elapsed:
            times = self._add_start_time(times, cells, channels)
        elif times.is_wall_time:
            times = self._convert_wall_times(times, batch)
        self._note_implausible_dates(times.us[mask_to_indexer(times.valid)], times.is_elapsed)
        self._valid_row_count += int(np.count_nonzero(times.valid))
        return times, None if self._fix else self._compute_offsets_s(times)

    def check_has_times(self) -> None:
        """Raise `InputError` if no row of any batch had a time."""
        if not self._valid_row_count:
            raise self._error

    def _is_month_first(self, parsed: ParsedDatetimes, cells: Cells) -> bool:
        detected = date_order.detect_date_order(parsed)
        if self._month_first is None:
            if detected is None and not date_order.depends_on_date_order(parsed):
                return False
            self._month_first = self._infer_order(parsed, cells) if detected is None else detected
        elif detected not in (None, self._month_first):
            raise InputError(
                "Later dates have day and month the other way round. Write dates as 2025-06-03, "
                f"or correct date_order {READING_SETTING}."
            )
        return self._month_first

    def _infer_order(self, parsed: ParsedDatetimes, cells: Cells) -> bool:
        stated_order = cells.date_order or self._settings.date_order
        if (month_first := date_order.get_default_date_order(parsed, stated_order)) is not None:
            return month_first
        batches = (parse_datetimes(trim_text(select_time_column(one))) for one in self._source())
        if (month_first := date_order.infer_date_order(batches)) is None:
            raise date_order.build_date_order_error(parsed)
        first = "month" if month_first else "day"
        self._notes.append(f"Dates were read {first} first, as the run of dates suggests.")
        return month_first

    def _find_fix(self, channels: Mapping[str, FloatArray]) -> None:
        """Find one fix, reading ahead if necessary, to locate the batches that have none."""
        if self._has_searched_for_fix or "latitude_deg" not in channels:
            return
        self._has_searched_for_fix = True
        later_fixes = (_select_fix(read_channels(cells, [])) for cells in self._source())
        self._fix = _select_fix(channels) or next(filter(None, later_fixes), None)

    def _compute_offsets_s(self, times: Times) -> IntArray:
        offsets_s = np.zeros(len(times.us), np.int64) + times.compute_offsets_s()
        if self._settings.timezone and not offsets_s.any():
            zone = ZoneInfo(self._settings.timezone)
            offsets_s[times.valid] = time_zones.compute_utc_offsets_s(times.us[times.valid], zone)
        return offsets_s

    def _add_start_time(
        self, elapsed: Times, cells: Cells, channels: Mapping[str, FloatArray]
    ) -> Times:
        """Date elapsed times from the file's start time, or give them an origin of their own."""
        if cells.start_time:
            text = pa.array([cells.start_time])
            start = read_times(text, None, lambda parsed: self._is_month_first(parsed, cells))
            if start.is_wall_time:
                start = self._convert_wall_times(start, _Batch(cells, np.zeros(1, np.int64), []))
            if start.valid[0] and not start.is_elapsed:
                return replace(start, us=elapsed.us + start.us[0], valid=elapsed.valid)
        if self._undated_origin_us is None:
            # A hash of the values separates different drives, and aligns copies of one drive.
            values = np.nan_to_num([*channels.values()]).astype(np.float32)
            digest = xxhash.xxh3_64_intdigest(values.tobytes())
            self._undated_origin_us = digest % _UNDATED_ORIGIN_RANGE_S * 1_000_000
        return replace(elapsed, us=elapsed.us + self._undated_origin_us)

    def _convert_wall_times(self, times: Times, batch: _Batch) -> Times:
        offsets_s, is_ambiguous = np.zeros_like(times.us), np.zeros(len(times.us), bool)
        for zone, rows in self._group_by_zone(times, batch):
            offsets_s[rows], is_ambiguous[rows] = time_zones.compute_wall_offsets_s(
                times.us[rows], batch.sources[rows], zone
            )
        if is_ambiguous.any():
            self._error = InputError(
                f"Times on {_format_date(times.us[is_ambiguous][0])} lie in the hour that repeats "
                "when the clocks go back, and the order of the rows does not show which pass they "
                "belong to, so they cannot be read. Write the offset, or set timezone to a fixed "
                f'one such as "Etc/GMT-1" {READING_SETTING}.'
            )
            self._notes.append(str(self._error))
        utc_us = times.us - offsets_s * 1_000_000
        return Times(utc_us, times.valid & ~is_ambiguous, compute_offsets_s=lambda: offsets_s)

    def _group_by_zone(self, times: Times, batch: _Batch) -> list[tuple[tzinfo, RowIndexer]]:
        """Group the valid rows by their written zone, or else by their default zone."""
        groups: list[tuple[tzinfo, RowIndexer]] = []
        has_no_zone = times.valid.copy()
        if times.zones is not None:
            written = time_zones.resolve_zones(times.zones, times.us, self._get_local_zone)
            for zone, is_in_zone in written:
                groups.append((zone, mask_to_indexer(is_in_zone & times.valid)))
                has_no_zone &= ~is_in_zone
        if has_no_zone.any():
            rows = mask_to_indexer(has_no_zone)
            position = [channel[rows] for channel in batch.position]
            subset = _Batch(batch.cells, batch.sources[rows], position)
            for zone, own in self._find_default_zones(times.us[rows], subset).items():
                is_all = isinstance(own, slice)
                groups.append((zone, rows if is_all else np.flatnonzero(has_no_zone)[own]))
        return groups

    def _get_local_zone(self) -> tzinfo:
        if self._fix:
            return time_zones.get_zone_at(*self._fix)
        return ZoneInfo(self._settings.timezone or "UTC")

    def _find_default_zones(self, wall_us: IntArray, batch: _Batch) -> dict[tzinfo, RowIndexer]:
        """Use the heading's zone, else the `timezone` setting, else the vehicle's location."""
        headings = batch.cells.headings
        titles = (headings[role].text for role in ("time", "date") if role in headings)
        if zone := time_zones.find_heading_zone(" ".join(titles)):
            return {zone: slice(None)}
        if self._settings.timezone:
            return {ZoneInfo(self._settings.timezone): slice(None)}
        if self._fix is None:
            self._notes.append(
                "The times have no zone and there are no positions to find it from, so they were "
                f"taken as written, as if UTC. To place them, set timezone {READING_SETTING}."
            )
            return {UTC: slice(None)}
        if batch.position and (is_fix := has_fix(*batch.position)).any():
            zones = time_zones.group_rows_by_zone(wall_us, batch.sources, is_fix, *batch.position)
        else:
            zones = {self._get_local_zone(): slice(None)}
        self._notes.extend(
            f"The times have no zone, and were taken as local where the car was: {zone}."
            for zone in zones
        )
        return zones

    def _note_implausible_dates(self, us: IntArray, is_elapsed: bool) -> None:
        if not len(us):
            return
        now_us, earliest_us, latest_us = time.time_ns() // 1000, us.min(), us.max()
        rollover_us, dated_us = now_us - (_GPS_ROLLOVER_DAYS - 1) * DAY_US, UNDATED_BEFORE_S * 10**6
        if is_elapsed:
            self._notes.append(
                "The times count from the start of the drive, and the file gives no start time. "
                "It counts as a drive of its own, with an unknown date and time of day."
            )
        elif earliest_us < dated_us:
            self._notes.append(
                f"Some rows are dated {_format_date(earliest_us)[:4]}: the recorder's clock was "
                "not set. Their date and time of day count as unknown."
            )
        if earliest_us < rollover_us and len(early := us[(us >= dated_us) & (us < rollover_us)]):
            self._notes.append(
                f"Some rows are dated {_format_date(early[0])}. A GPS week rollover makes dates "
                "7,168 days early, which would mean "
                f"{_format_date(early[0] + _GPS_ROLLOVER_DAYS * DAY_US)}. They were kept as "
                "written; if they are wrong, update the receiver's firmware."
            )
        if latest_us > now_us + 2 * DAY_US:
            self._notes.append(
                f"Some rows are dated in the future, up to {_format_date(latest_us)}. They were "
                "kept as written; check the recorder's clock."
            )


def _select_fix(channels: Mapping[str, FloatArray]) -> tuple[float, float] | None:
    """Return the latitude and longitude of a fix near the middle of the batch, if it has one."""
    if "latitude_deg" not in channels:
        return None
    latitude_deg, longitude_deg = (channels[role] for role in POSITION)
    for step in (len(latitude_deg) // 16 + 1, 1):
        fixes = np.flatnonzero(has_fix(latitude_deg[::step], longitude_deg[::step]))
        if len(fixes):
            middle = fixes[len(fixes) // 2] * step
            return float(latitude_deg[middle]), float(longitude_deg[middle])
    return None


def _format_date(us: int) -> str:
    return str(np.datetime64(int(us) // DAY_US, "D"))
