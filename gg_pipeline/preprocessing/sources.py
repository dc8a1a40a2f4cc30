"""Separate the rows of a stretch into sources, so that two recorders are never blended.

A segment is a run of one file's rows for one vehicle in which time does not step back. Segments
join into one source unless they measure the same quantity at the same time with different values.
So consecutive files, overlapping exports and files with complementary channels form one source.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gg_pipeline.preprocessing.interleaving import detect_alternation, split_interleaved_tracks
from gg_pipeline.preprocessing.rows import MICROSECONDS_PER_SECOND, SENSOR_CHANNELS, Rows
from gg_pipeline.preprocessing.series import Integers, Mask
from gg_pipeline.preprocessing.timestamps import detect_irregular_times, restore_spacing

_MIN_CLOCK_STEP_US = MICROSECONDS_PER_SECOND // 2
_MIN_MEAN_SEGMENT_ROWS = 20  # with more backward steps than this allows, the file is unsorted
_MAX_BOUNDARY_COLLISIONS = 2
_POSITION_TOLERANCE_M = 200.0
_MAX_ROAD_SPEED_MPS = 60.0


class RowOrigins(NamedTuple):
    """Each row's index in the input and its index into `vehicle_ids`, where 0 is no vehicle."""

    input_index: Integers
    vehicle_index: Integers
    vehicle_ids: NDArray[np.object_]


@dataclass(frozen=True)
class _Source:
    """Row indices in time order, with each row's segment number and file."""

    indices: Integers
    segment_index: Integers
    file_index: Integers
    vehicle_index: int


class _Stretch(NamedTuple):
    indices: Integers
    time_us: Integers
    file_index: Integers
    parent_index: int
    vehicle_index: int
    duplicate_count: int


def separate_sources(rows: Rows, origins: RowOrigins, trip_gap_s: float) -> Rows:
    """Return `rows` with one source per stretch, and with batch timestamps respaced."""
    is_mixed = np.zeros(len(rows), bool)
    is_mixed[1:] = origins.input_index[1:] < origins.input_index[:-1]
    for index in (rows.file_index, origins.vehicle_index):
        is_mixed[1:] |= index[1:] != index[:-1]
    is_mixed[rows.starts] = False
    alternates = detect_alternation(rows)
    needs_split = np.logical_or.reduceat(is_mixed, rows.starts) | alternates
    needs_check = needs_split | detect_irregular_times(rows)
    if not needs_check.any():
        return rows

    stretches = []
    for parent, indices in enumerate(np.split(np.arange(len(rows)), rows.starts[1:])):
        vehicle = int(origins.vehicle_index[indices[0]])
        files = rows.file_index[indices]
        if not needs_check[parent]:
            stretches.append(_Stretch(indices, rows.time_us[indices], files, parent, vehicle, 0))
            continue
        sources = [_Source(indices, np.zeros_like(indices), files, vehicle)]
        if needs_split[parent]:
            sources = _join_segments(rows, origins, _split_segments(rows, origins, indices))
        if alternates[parent]:
            tracks = [
                t for s in sources for t in split_interleaved_tracks(rows, np.sort(s.indices))
            ]
            if len(tracks) > len(sources):
                sources = _join_segments(rows, origins, tracks)
        for source in sources:
            stretches += _split_at_gaps(rows, source, parent, trip_gap_s)

    order = np.concatenate([stretch.indices for stretch in stretches])
    lengths = np.array([len(stretch.indices) for stretch in stretches])
    return Rows(
        time_us=np.concatenate([stretch.time_us for stretch in stretches]),
        channels={name: values[order] for name, values in rows.channels.items()},
        starts=np.cumsum(lengths) - lengths,
        stretch_start_us=rows.stretch_start_us[[stretch.parent_index for stretch in stretches]],
        duplicate_counts=np.array([stretch.duplicate_count for stretch in stretches]),
        vehicle_ids=origins.vehicle_ids[[stretch.vehicle_index for stretch in stretches]],
        file_index=np.concatenate([stretch.file_index for stretch in stretches]),
    )


def _split_at_gaps(rows: Rows, source: _Source, parent: int, trip_gap_s: float) -> list[_Stretch]:
    """Cut `source` at its own gaps over `trip_gap_s`, and restore each part's row spacing."""
    steps_us = np.diff(rows.time_us[source.indices])
    gaps = np.flatnonzero(steps_us > trip_gap_s * MICROSECONDS_PER_SECOND) + 1
    stretches = []
    for part in np.split(np.arange(len(source.indices)), gaps):
        indices = source.indices[part]
        order, time_us = restore_spacing(rows, indices, source.segment_index[part], trip_gap_s / 4)
        files, copy_count = source.file_index[part][order], len(part) - len(order)
        stretches.append(
            _Stretch(indices[order], time_us, files, parent, source.vehicle_index, copy_count)
        )
    return stretches


def _split_segments(rows: Rows, origins: RowOrigins, indices: Integers) -> list[Integers]:
    """Return the row indices of each segment among `indices`, in time order."""
    files, vehicles = rows.file_index[indices], origins.vehicle_index[indices]
    order = np.lexsort((origins.input_index[indices], files, vehicles))
    changes = np.flatnonzero((np.diff(files[order]) != 0) | (np.diff(vehicles[order]) != 0))
    segments: list[Integers] = []
    for group in np.split(indices[order], changes + 1):
        steps_back = np.flatnonzero(np.diff(rows.time_us[group]) < -_MIN_CLOCK_STEP_US) + 1
        is_unsorted = len(steps_back) * _MIN_MEAN_SEGMENT_ROWS > len(group)
        segments += map(np.sort, [group] if is_unsorted else np.split(group, steps_back))
    return segments


def _join_segments(rows: Rows, origins: RowOrigins, segments: list[Integers]) -> list[_Source]:
    """Add each segment, in time order, to the compatible source that it continues best."""
    latitude = rows.get_channel("latitude_deg")
    segments.sort(key=lambda segment: (np.isnan(latitude[segment]).all(), rows.time_us[segment[0]]))
    sources: list[_Source] = []
    for number, indices in enumerate(segments):
        vehicle = int(origins.vehicle_index[indices[0]])
        segment = _Source(indices, np.full_like(indices, number), rows.file_index[indices], vehicle)
        costs = [_compute_join_cost(rows, source, segment) for source in sources]
        if min(costs, default=np.inf) == np.inf:
            sources.append(segment)
        else:
            best = int(np.argmin(costs))
            sources[best] = _merge_sources(rows, sources[best], segment)
    return sources


def _merge_sources(rows: Rows, source: _Source, segment: _Source) -> _Source:
    if rows.time_us[segment.indices[0]] <= rows.time_us[source.indices[-1]]:
        # Files that overlap within one source count as one file.
        previous = max(np.searchsorted(source.indices, segment.indices[0]) - 1, 0)
        files = np.full_like(segment.file_index, source.file_index[previous])
        segment = replace(segment, file_index=files)
    indices = np.append(source.indices, segment.indices)
    order = np.argsort(rows.time_us[indices], kind="stable")
    return _Source(
        indices[order],
        np.append(source.segment_index, segment.segment_index)[order],
        np.append(source.file_index, segment.file_index)[order],
        max(source.vehicle_index, segment.vehicle_index),
    )


def _compute_join_cost(rows: Rows, source: _Source, segment: _Source) -> float:
    """Return infinity if `segment` is from another recorder than `source`; else lower is better.

    The cost is the distance in metres between their fixes. A segment without fixes prefers the
    source that moves most during it.
    """
    source_us, segment_us = rows.time_us[source.indices], rows.time_us[segment.indices]
    start = np.searchsorted(source_us, segment_us[0])
    concurrent = source.indices[start : np.searchsorted(source_us, segment_us[-1], "right")]
    are_both_named = source.vehicle_index and segment.vehicle_index
    if source.vehicle_index != segment.vehicle_index and (are_both_named or not len(concurrent)):
        return np.inf
    cost = _POSITION_TOLERANCE_M
    for name in SENSOR_CHANNELS:
        if name not in rows.channels:
            continue
        values = rows.channels[name]
        first, second = (
            part[~np.isnan(values[part])] for part in (source.indices, segment.indices)
        )
        if len(first) and len(second):
            if _detect_collisions(rows, first, second, name):
                return np.inf
            if name == "latitude_deg":
                cost = _measure_separation_m(rows, first, second)
        elif name == "latitude_deg" and len(concurrent):
            cost = -float(np.nansum(np.abs(np.diff(values[concurrent]).clip(-1, 1))))
    return cost


def _find_nearest_rows(rows: Rows, candidates: Integers, targets: Integers) -> Integers:
    """Return, for each row in `targets`, the row in `candidates` that is nearest in time."""
    time_us = rows.time_us[candidates]
    return candidates[np.searchsorted(time_us[:-1] + np.diff(time_us) // 2, rows.time_us[targets])]


def _detect_collisions(rows: Rows, first: Integers, second: Integers, name: str) -> bool:
    """Return whether two sets of rows measure channel `name` at the same times, and disagree."""
    first_us, second_us = rows.time_us[first], rows.time_us[second]
    start_us, end_us = max(first_us[0], second_us[0]), min(first_us[-1], second_us[-1])
    steps_us = np.append(np.diff(first_us), np.diff(second_us))
    if start_us > end_us or not steps_us.any():
        return False
    interval_us = np.quantile(steps_us[steps_us > 0], 0.05)
    inside = [
        part[(time_us >= start_us - interval_us) & (time_us <= end_us + interval_us)]
        for part, time_us in ((first, first_us), (second, second_us))
    ]
    smaller, larger = sorted(inside, key=len)
    if not len(smaller):
        return False
    offset_us = rows.time_us[_find_nearest_rows(rows, larger, smaller)] - rows.time_us[smaller]
    keys = [
        rows.time_us[part] + 1j * rows.channels[name][part].clip(-1e9, 1e9)
        for part in (smaller, larger)
    ]
    collides: Mask = (np.abs(offset_us) < 0.75 * interval_us) & ~np.isin(*keys)
    return bool(collides.sum() > max(_MAX_BOUNDARY_COLLISIONS, 0.1 * len(smaller)))


def _measure_separation_m(rows: Rows, first: Integers, second: Integers) -> float:
    """Return the median distance from the fixes `second` to `first`; infinity if unreachable.

    It uses the fixes that overlap in time, and at least five, since a first fix is often wrong.
    """
    overlap_count = np.searchsorted(rows.time_us[second], rows.time_us[first[-1]], "right")
    targets = second[: max(5, overlap_count)]
    nearest = _find_nearest_rows(rows, first, targets)
    distance_m = rows.compute_distance_m(nearest, targets)
    elapsed_s = np.abs(rows.time_us[targets] - rows.time_us[nearest]) / MICROSECONDS_PER_SECOND
    reachable = distance_m < _POSITION_TOLERANCE_M + _MAX_ROAD_SPEED_MPS * elapsed_s
    return float(np.median(distance_m[reachable])) if reachable.mean() >= 0.5 else np.inf
