"""Find drives that two sources both recorded, whatever the offset between their clocks.

Two recordings are one drive if, at some constant offset, they are in the same position throughout.
Separate drives on one route drift apart within a minute or two.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import compute_displacement_m
from gg_pipeline.preprocessing.recordings import Recording
from gg_pipeline.preprocessing.series import Floats, Integers
from gg_pipeline.schemas.recordings import UNDATED_BEFORE_S

MAX_CLOCK_OFFSET_S = 15 * 3600
"""The largest offset between two clocks that is searched: above any time zone's offset from UTC."""
_GRID_DEG = 0.002
_OFFSET_BIN_S = 8.0
_MIN_OVERLAP_S = 10
_MIN_SHIFTED_OVERLAP_S = 180
_MAX_CLOCK_ERROR_S = 60
_ZONE_STEP_S = 1800
_POSITION_TOLERANCE_M = 25.0
_TIME_TOLERANCE_S = 0.5
_MIN_MATCHING_SHARE = 0.8
_MIN_CORRELATION = 0.8


class Duplicate(NamedTuple):
    """A range of Unix seconds, both included, of `recording` that a better recording covers."""

    recording: Recording
    first_s: int
    last_s: int


def find_duplicates(recordings: list[Recording]) -> list[Duplicate]:
    """Return the parts of `recordings` that a better one of them also holds."""
    duplicates = []
    for (first, second), offset_s in _find_candidates(recordings).items():
        pair = recordings[first], recordings[second]
        if offset_s is None:
            offset_s = _match_without_positions(*pair)
        elif not _match_positions(*pair, offset_s):
            continue
        if offset_s is not None:
            ranks = [(item.quality_key, item.source_key, item.second[0]) for item in pair]
            better, worse = pair if ranks[0] <= ranks[1] else pair[::-1]
            shift_s = round(offset_s if better is pair[0] else -offset_s)
            first_s = max(better.second[0] + shift_s, worse.second[0])
            last_s = min(better.second[-1] + shift_s, worse.second[-1])
            duplicates.append(Duplicate(worse, int(first_s), int(last_s)))
    return duplicates


def _iterate_concurrent_pairs(recordings: list[Recording]) -> Iterator[tuple[int, int]]:
    active: list[int] = []
    for index in sorted(range(len(recordings)), key=lambda index: recordings[index].second[0]):
        active = [
            other for other in active if recordings[other].second[-1] > recordings[index].second[0]
        ]
        yield from ((other, index) for other in active)
        active.append(index)


def _find_candidates(recordings: list[Recording]) -> dict[tuple[int, int], float | None]:
    """Return pairs of recordings, and the second one's likely offset; None without positions."""
    candidates: dict[tuple[int, int], float | None] = {}
    for pair in _iterate_concurrent_pairs(recordings):
        is_located = all((~np.isnan(recordings[index].latitude_deg)).mean() > 0.5 for index in pair)
        candidates[pair] = 0.0 if is_located else None
    if candidates or len({recording.source_key for recording in recordings}) > 1:
        for pair, offset_s in _vote_for_offsets(recordings):
            if (
                pair in candidates
                or recordings[pair[0]].source_key != recordings[pair[1]].source_key
            ):
                candidates[pair] = offset_s
    return candidates


def _find_grid_crossings(recordings: list[Recording]) -> tuple[Integers, Floats, Integers]:
    """Return a key for the location and direction, the time and the recording of each crossing."""
    lengths = np.array([len(recording.second) for recording in recordings])
    starts = np.cumsum(lengths) - lengths
    second = np.concatenate([recording.second for recording in recordings])
    grid = [
        np.concatenate([getattr(recording, name) for recording in recordings]) / _GRID_DEG
        for name in ("latitude_deg", "longitude_deg")
    ]
    cells = [np.floor(values) for values in grid]
    keys, times, samples = [], [], []
    for axis in (0, 1):
        crosses = np.abs(np.diff(cells[axis])) >= 1
        crosses[starts[1:] - 1] = False
        before = np.flatnonzero(crosses)
        line = np.maximum(cells[axis][before], cells[axis][before + 1])
        step = grid[axis][before + 1] - grid[axis][before]
        fraction = (line - grid[axis][before]) / step
        across = (
            grid[1 - axis][before]
            + fraction * np.diff(grid[1 - axis][[before, before + 1]], axis=0)[0]
        )
        cell = line.astype(np.int64) * 2**20 + np.floor(across).astype(np.int64)
        keys.append(cell * 4 + 2 * axis + (step > 0))
        times.append(second[before] + fraction * (second[before + 1] - second[before]))
        samples.append(before)
    owners = np.searchsorted(starts, np.concatenate(samples), side="right") - 1
    return np.concatenate(keys), np.concatenate(times), owners


def _vote_for_offsets(recordings: list[Recording]) -> Iterator[tuple[tuple[int, int], float]]:
    """Yield the pairs that cross many of the same grid lines with one time offset."""
    key, time_s, owner = _find_grid_crossings(recordings)
    crossing_counts = np.bincount(owner, minlength=len(recordings))
    order = np.lexsort((time_s, key))
    key, time_s, owner = key[order], time_s[order], owner[order]
    earlier, pairs = np.arange(len(key)), []
    for lag in range(1, len(key)):
        earlier = earlier[earlier + lag < len(key)]
        later = earlier + lag
        earlier = earlier[
            (key[later] == key[earlier]) & (time_s[later] - time_s[earlier] < MAX_CLOCK_OFFSET_S)
        ]
        if not len(earlier):
            break
        distinct = earlier[owner[earlier] != owner[earlier + lag]]
        pairs.append(np.stack([distinct, distinct + lag]))
    if not pairs:
        return
    first, second = np.concatenate(pairs, axis=1)
    start_rank = np.argsort(np.argsort([item.second[0] for item in recordings], kind="stable"))
    is_swapped = start_rank[owner[first]] > start_rank[owner[second]]
    first, second = np.where(is_swapped, [second, first], [first, second])
    pair_key, offset_s = (
        owner[first] * len(recordings) + owner[second],
        time_s[second] - time_s[first],
    )
    order = np.lexsort((offset_s, pair_key))
    pair_key, offset_s = pair_key[order], offset_s[order]
    # Each vote is supported by the votes of its pair whose offsets follow within a bin.
    position = pair_key * 4 * MAX_CLOCK_OFFSET_S * 10 + np.rint(offset_s * 10).astype(np.int64)
    support = np.searchsorted(position, position + round(_OFFSET_BIN_S * 10)) - np.arange(
        len(position)
    )
    counts = np.minimum(*crossing_counts[np.stack(np.divmod(pair_key, len(recordings)))])
    votes = np.flatnonzero(support >= np.minimum(0.4 * counts, 20))
    votes = votes[np.lexsort((-support[votes], pair_key[votes]))]
    for vote in votes[np.diff(pair_key[votes], prepend=-1) > 0]:
        yield (
            divmod(int(pair_key[vote]), len(recordings)),
            float(offset_s[vote + support[vote] // 2]),
        )


def _match_positions(first: Recording, second: Recording, offset_s: float) -> bool:
    """Return whether `second` follows the same trajectory as `first`, `offset_s` later."""
    if np.median(np.diff(first.second)) < np.median(np.diff(second.second)):
        first, second, offset_s = second, first, -offset_s  # interpolate the denser one
    is_located = ~np.isnan(second.latitude_deg)
    other_s, time_s = second.second[is_located], first.second + offset_s
    if len(other_s) < 2:
        return False
    samples = np.flatnonzero(
        (time_s >= other_s[0]) & (time_s <= other_s[-1]) & ~np.isnan(first.latitude_deg)
    )
    if len(samples) < 3 or np.ptp(time_s[samples]) < _MIN_OVERLAP_S:
        return False
    time_s, speed = time_s[samples], np.nan_to_num(first.speed_mps[samples])
    if abs(offset_s) > _MAX_CLOCK_ERROR_S:
        # A short match can be chance, unless the offset is one that a wrong time zone explains.
        is_zone_offset = (offset_s + _MAX_CLOCK_ERROR_S) % _ZONE_STEP_S < 2 * _MAX_CLOCK_ERROR_S
        is_short = np.ptp(time_s) < _MIN_SHIFTED_OVERLAP_S and not is_zone_offset
        vehicles = {first.source_key[0], second.source_key[0]} - {""}
        if len(vehicles) == 2 and not is_zone_offset:
            return False
        if is_short or speed.std() < 0.2 or first.second[0] < UNDATED_BEFORE_S:
            return False
    latitude = np.interp(time_s, other_s, second.latitude_deg[is_located])
    longitude = np.interp(time_s, other_s, second.longitude_deg[is_located])
    error_m = np.hypot(
        *compute_displacement_m(
            first.latitude_deg[samples], first.longitude_deg[samples], latitude, longitude
        )
    )
    # Linear interpolation errs by up to acceleration × interval² / 8.
    interval_s = np.median(np.diff(other_s))
    tolerance_m = _POSITION_TOLERANCE_M + _TIME_TOLERANCE_S * speed + interval_s**2 / 8
    return bool(np.mean(error_m < tolerance_m) >= _MIN_MATCHING_SHARE)


def _match_without_positions(first: Recording, second: Recording) -> float | None:
    """Return the offset within a minute at which speeds, or else accelerations, match; or None."""
    has_speed = all((~np.isnan(item.speed_mps)).mean() > 0.5 for item in (first, second))
    series = [
        pd.Series(item.speed_mps if has_speed else item.longitudinal_g, item.second)
        for item in (first, second)
    ]
    if has_speed:  # all speed profiles are alike over minutes, but their changes are not
        series = [values.diff() for values in series]
    offsets_s = np.arange(-_MAX_CLOCK_ERROR_S, _MAX_CLOCK_ERROR_S + 1)
    seconds = np.arange(first.second[0] + offsets_s[0], first.second[-1] + offsets_s[-1] + 1)
    reference = series[0].reindex(seconds[-offsets_s[0] : -offsets_s[-1]]).to_numpy(float)
    other = series[1].reindex(seconds).to_numpy(float)
    masks = [~np.isnan(values) * 1.0 for values in (reference, other)]
    reference, other = np.nan_to_num(reference), np.nan_to_num(other)
    energy = np.correlate(other**2, masks[0]) * np.correlate(masks[1], reference**2)
    correlation = np.correlate(other, reference) / np.sqrt(energy + 1e-12)
    correlation[np.correlate(masks[1], masks[0]) < _MIN_SHIFTED_OVERLAP_S / 2] = 0
    best = int(correlation.argmax())
    return float(offsets_s[best]) if correlation[best] > _MIN_CORRELATION else None
