"""Resolve time zones, and convert wall-clock times, including those in a repeated hour."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from gg_pipeline.io.cells import BoolArray, FloatArray, IntArray, RowIndexer
from gg_pipeline.io.datetime_parsing import DAY_US

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MINUTE_US = 60_000_000
# Every zone in use changes its offset on a quarter of an hour.
_QUARTER, _QUARTER_US = timedelta(minutes=15), 15 * _MINUTE_US
# The usual meaning of each abbreviation. CST, IST and BST have none.
_ZONE_HOURS = {
    "Z": 0, "UTC": 0, "UT": 0, "GMT": 0, "WET": 0, "WEZ": 0, "WEST": 1, "WESZ": 1, "CET": 1,
    "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2, "OEZ": 2, "EEST": 3, "OESZ": 3, "MSK": 3, "SAST": 2,
    "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9,
    "AKDT": -8, "HST": -10, "BRT": -3, "JST": 9, "KST": 9, "HKT": 8, "SGT": 8, "AWST": 8,
    "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}  # fmt: skip


def parse_zone_offset_s(zone: str) -> int | None:
    """Return the UTC offset of `Z`, `MESZ`, `+02:00` or `UTC-5`, or None for other text."""
    if match := re.fullmatch(r"(?:UTC|GMT)? ?([-+])(\d\d?):?(\d\d)?", zone.upper()):
        return int(match[1] + "1") * (int(match[2]) * 3600 + int(match[3] or 0) * 60)
    hours = _ZONE_HOURS.get(zone.upper())
    return None if hours is None else round(hours * 3600)


def parse_zone(name: str) -> tzinfo | None:
    """Return the zone of an IANA name, an offset or an abbreviation with a usual meaning."""
    if "/" in name:
        try:
            return ZoneInfo(name)
        except (KeyError, OSError, ValueError):
            return None
    offset_s = parse_zone_offset_s(name)
    if offset_s is None or abs(offset_s) >= 86_400:
        return None
    return timezone(timedelta(seconds=offset_s))


def resolve_zones(
    names: pa.DictionaryArray, wall_us: IntArray, get_local_zone: Callable[[], tzinfo]
) -> Iterator[tuple[tzinfo, BoolArray]]:
    """Yield each known zone among `names`, with a mask of its rows.

    An abbreviation that the local zone uses has its local meaning: `PST` in Manila is UTC+8.
    """
    indices = names.indices.to_numpy()
    for index, name in enumerate(names.dictionary.to_pylist()):
        if not name or not (is_in_zone := indices == index).any():
            continue
        zone = parse_zone(name)
        if name.isalpha() and zone != UTC:
            year = 1970 + min(max(int(wall_us[is_in_zone].max()) // (DAY_US * 365), 0), 230)
            seasons = (datetime(year, month, 1, tzinfo=get_local_zone()) for month in (1, 7))
            offsets = {each.tzname(): each.utcoffset() for each in seasons}
            if (offset := offsets.get(name.upper())) is not None:
                zone = timezone(offset)
        if zone:
            yield zone, is_in_zone


@lru_cache(maxsize=256)
def find_heading_zone(heading: str) -> tzinfo | None:
    """Return the zone in a heading such as `time_utc`, `Time (UTC+2)` or `Time [Europe/Paris]`."""
    patterns = (
        r"[A-Z][a-z]+(?:/[A-Z][A-Za-z_]+)+",
        r"(?i)(?:utc|gmt)(?: ?[-+]\d\d?(?::?\d\d)?)?",
        "[A-Za-z]{3,}",
    )
    names = (name for pattern in patterns for name in re.findall(pattern, heading))
    return next(filter(None, map(parse_zone, names)), None)


def get_zone_at(latitude_deg: float, longitude_deg: float) -> tzinfo:
    """Return the time zone at a position."""
    from tzfpy import get_tz

    return ZoneInfo(get_tz(longitude_deg, latitude_deg) or "UTC")


def group_rows_by_zone(
    wall_us: IntArray,
    sources: IntArray,
    is_fix: BoolArray,
    latitude_deg: FloatArray,
    longitude_deg: FloatArray,
) -> dict[tzinfo, RowIndexer]:
    """Return the rows of each zone. At least one row must have a fix.

    A contiguous run of rows keeps its initial zone. A clock that changes at a border ends the run
    by jumping, so the result is correct whether or not the clock changes.
    """
    order = sort_by_source_and_time(wall_us, sources)
    wall_us, sources = wall_us[order], sources[order]
    is_break = (wall_us[1:] - wall_us[:-1] > 2 * _QUARTER_US) | (sources[1:] != sources[:-1])
    bounds = np.concatenate([[0], np.flatnonzero(is_break) + 1, [len(wall_us)]])
    fixes = np.flatnonzero(is_fix[order])
    first = np.searchsorted(fixes, bounds)
    # The median of several early fixes, because the first is often stale or an outlier.
    early = fixes[np.minimum(first[:-1, None] + [0, 7, 16, 29, 45], first[1:, None] - 1).clip(0)]
    medians = (np.sort(one[order][early])[:, 2].tolist() for one in (latitude_deg, longitude_deg))
    run_zones = list(map(get_zone_at, *medians))
    if len(set(run_zones)) == 1:
        return {run_zones[0]: slice(None)}
    runs = np.empty(len(wall_us), np.int64)
    runs[order] = np.repeat(np.arange(len(run_zones)), np.diff(bounds))
    return {
        zone: np.array([other is zone for other in run_zones])[runs]
        for zone in dict.fromkeys(run_zones)
    }


def sort_by_source_and_time(us: IntArray, sources: IntArray) -> RowIndexer:
    """Return the indexer that sorts rows by `sources`, then by `us`."""
    is_sorted = ((us[1:] >= us[:-1]) | (sources[1:] != sources[:-1])).all()
    if is_sorted and (sources[1:] >= sources[:-1]).all():
        return slice(None)
    return np.lexsort((us, sources))


def compute_utc_offsets_s(utc_us: IntArray, zone: tzinfo) -> IntArray:
    """Return the UTC offset of `zone` at each instant."""
    quarters, rows = _group_quarter_hours(utc_us)
    offsets_s = [_get_offset_s(quarter.astimezone(zone), zone) for quarter in quarters]
    return np.array(offsets_s, np.int64)[rows]


def compute_wall_offsets_s(
    wall_us: IntArray, sources: IntArray, zone: tzinfo
) -> tuple[IntArray, BoolArray]:
    """Return the offset of `zone` at each wall time, in file order, and which stay ambiguous."""
    quarters, rows = _group_quarter_hours(wall_us)
    before_s, after_s = (
        np.array([_get_offset_s(one.replace(fold=fold), zone) for one in quarters], np.int64)
        for fold in (0, 1)
    )
    offsets_s, is_ambiguous = before_s[rows], np.zeros(len(rows), bool)
    if not (before_s > after_s).any():
        return offsets_s, is_ambiguous
    is_repeated = (before_s > after_s)[rows]
    for source, day in np.unique(np.c_[sources, wall_us // DAY_US][is_repeated], axis=0):
        own = np.flatnonzero(sources == source)
        if np.sign(np.diff(wall_us[own])).sum() < 0:
            own = own[::-1]
        repeated = np.flatnonzero(is_repeated[own] & (wall_us[own] // DAY_US == day))
        fold_index = _find_fold_index(wall_us[own], repeated)
        if fold_index is None:
            is_ambiguous[own[repeated]] = True
        else:
            second_pass = own[repeated[fold_index:]]
            offsets_s[second_pass] = after_s[rows[second_pass]]
    return offsets_s, is_ambiguous


def _find_fold_index(wall_us: IntArray, repeated: IntArray) -> int | None:
    """Count the rows in the repeated hour that precede the change, or return None if unknown."""
    backward_steps = np.flatnonzero(np.diff(wall_us[repeated]) < -_MINUTE_US)
    if len(backward_steps):
        return int(backward_steps[0]) + 1 if len(backward_steps) == 1 else None
    first, last = repeated[0], repeated[-1]
    if first > 0 and 0 <= wall_us[first] - wall_us[first - 1] < 5 * _MINUTE_US:
        return len(repeated)
    if last + 1 < len(wall_us) and 0 <= wall_us[last + 1] - wall_us[last] < 5 * _MINUTE_US:
        return 0
    return None


def _group_quarter_hours(us: IntArray) -> tuple[list[datetime], IntArray]:
    """Return the distinct quarters of an hour, and each row's index among them."""
    quarters = us // _QUARTER_US
    changes = np.flatnonzero(quarters[1:] != quarters[:-1]) + 1
    bounds = np.concatenate([[0], changes, [len(us)]]) if len(us) else np.zeros(1, np.int64)
    distinct, indices = np.unique(quarters[bounds[:-1]], return_inverse=True)
    starts = [_EPOCH + quarter * _QUARTER for quarter in distinct.tolist()]
    return starts, np.repeat(indices, bounds[1:] - bounds[:-1])


def _get_offset_s(wall_time: datetime, zone: tzinfo) -> int:
    """Return the offset of `zone` at `wall_time`, whose own zone is ignored."""
    return round((zone.utcoffset(wall_time) or timedelta()).total_seconds())
