"""Replace sentinel values, stale fixes and outlier fixes by NaN, keeping their rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gg_pipeline.preprocessing.rows import MICROSECONDS_PER_SECOND, Rows
from gg_pipeline.preprocessing.series import (
    Floats,
    Integers,
    Mask,
    build_range_mask,
    find_runs,
    reduce_ranges,
)

MAX_SPEED_MPS = 100.0
_SENSOR_RANGE = 160.0  # 16 g, in case the column is in m/s²
_RANGES = {
    "latitude_deg": (-90, 90),
    "longitude_deg": (-180, 360),
    "speed_mps": (0, MAX_SPEED_MPS),
    "heading_deg": (-360, 360),
    "speed_limit_kmh": (1, MAX_SPEED_MPS * 3.6),
    "utc_offset_s": (-86_400, 86_400),
    "accuracy_m": (0, np.inf),
}
_GOOD_ACCURACY_M, _MAX_ACCURACY_M = 25.0, 150.0
_MAX_START_MPS2 = 4.0  # the most that a road vehicle gains or loses next to a standstill
_MIN_JUMP_M = 35.0
_MAX_EXCURSION_S = 60
_EXCURSION_ITERATIONS = 4


def mask_out_of_range_values(rows: Rows) -> Rows:
    """Return `rows` with NaN for values that no sensor measures."""
    return _mask_channels(
        rows, {name: _is_out_of_range(name, values) for name, values in rows.channels.items()}
    )


def mask_unreliable_fixes(rows: Rows) -> Rows:
    """Return `rows` with NaN for fixes that the recorder marks as inaccurate or not measured."""
    return _mask_channels(rows, _find_unreliable_fixes(rows))


def mask_bad_fixes(rows: Rows) -> tuple[Rows, Mask]:
    """Return `rows` with NaN for stale fixes, outlier fixes and false zeros; and the outliers."""
    rows = _mask_placeholders(rows, _find_false_standstills(rows))
    latitude, longitude = rows.get_channel("latitude_deg"), rows.get_channel("longitude_deg")
    is_outlier = (np.abs(latitude) < 1e-4) & (np.abs(longitude) < 1e-4)
    has_fix = ~(np.isnan(latitude) | np.isnan(longitude) | is_outlier)
    if has_fix.any():
        stale, held = _find_repeated_fixes(rows, has_fix)
        rows = _mask_channels(rows, held)
        is_outlier |= _find_outlier_fixes(rows, has_fix & ~stale)
        has_fix &= ~(stale | is_outlier)
    channels = {
        "latitude_deg": _set_nan(latitude, ~has_fix),
        "longitude_deg": _set_nan(longitude, ~has_fix),
    }
    return replace(rows, channels=rows.channels | channels), is_outlier


def _mask_channels(rows: Rows, masks: dict[str, Mask]) -> Rows:
    """Return `rows` with each channel that is in `masks` set to NaN where its mask is true."""
    masked = {
        name: _set_nan(rows.channels[name], masks[name]) for name in masks if name in rows.channels
    }
    return replace(rows, channels=rows.channels | masked)


def _mask_placeholders(rows: Rows, is_false_zero: Mask) -> Rows:
    """Mask false zero speeds, with their headings. A zero heading too marks a network fix."""
    if not is_false_zero.any():
        return rows
    is_network_fix = is_false_zero & (rows.get_channel("heading_deg") == 0)
    return _mask_channels(
        rows,
        {"speed_mps": is_false_zero, "heading_deg": is_false_zero, "latitude_deg": is_network_fix},
    )


def _set_nan(values: Floats, mask: Mask) -> Floats:
    return np.where(mask, np.nan, values) if mask.any() else values


def _is_out_of_range(name: str, values: Floats) -> Mask:
    low, high = _RANGES.get(name, (-_SENSOR_RANGE, _SENSOR_RANGE))
    invalid: Mask = (values < low) | (values > high)
    if name == "speed_mps":
        invalid |= (values > 253.9 / 3.6) & (values < 255.1 / 3.6)  # a full byte: OBD's "no answer"
    elif name == "heading_deg":
        invalid |= values == -1
    return invalid


def _find_unreliable_fixes(rows: Rows) -> dict[str, Mask]:
    """Return, for each GPS channel, the rows that the recorder itself marks as unreliable."""
    if not rows.channels.keys() & {"is_satellite_fix", "accuracy_m"}:
        return {}
    is_invalid = rows.get_channel("is_satellite_fix") == 0
    accuracy_m = rows.get_channel("accuracy_m")
    is_inaccurate = accuracy_m > _GOOD_ACCURACY_M
    if is_inaccurate.any():
        # Recorders scale accuracy differently, so the limit follows each stretch's typical value.
        reported = pd.Series(np.where(accuracy_m > 0, accuracy_m.clip(max=1e6), np.nan))
        stretch = rows.broadcast_to_rows(np.arange(len(rows.starts)))
        typical_m = rows.broadcast_to_rows(reported.groupby(stretch).quantile(0.25).to_numpy())
        is_inaccurate &= accuracy_m > np.minimum(3 * typical_m, _MAX_ACCURACY_M)
    masks = dict.fromkeys(("latitude_deg", "longitude_deg"), is_invalid | is_inaccurate)
    for name in ("speed_mps", "heading_deg"):
        masks[name] = is_invalid | (is_inaccurate & (rows.get_channel(name) == 0))
    return masks


def _find_false_standstills(rows: Rows) -> Mask:
    """Return the rows with a speed of zero that stands for "unknown", as in a tunnel.

    Such a run of zeros starts or ends more abruptly than a vehicle can, and either does both or
    has positions that advance.
    """
    speed = rows.get_channel("speed_mps")
    is_false = np.zeros(len(rows), bool)
    known = np.flatnonzero(~np.isnan(speed))
    starts, stops = find_runs(speed[known] == 0)
    first, last = known[starts], known[stops - 1]
    stretch = rows.get_stretch_index(first)
    before, after = known[np.maximum(starts - 1, 0)], known[np.minimum(stops, len(known) - 1)]
    before = np.where(rows.get_stretch_index(before) == stretch, before, first)
    after = np.where(rows.get_stretch_index(after) == stretch, after, last)
    entry_s, exit_s, duration_s = (
        (rows.time_us[end] - rows.time_us[start]) / MICROSECONDS_PER_SECOND
        for start, end in ((before, first), (last, after), (before, after))
    )
    entry_mps2, exit_mps2 = speed[before] / (entry_s + 0.1), speed[after] / (exit_s + 0.1)
    is_abrupt = np.maximum(entry_mps2, exit_mps2) > _MAX_START_MPS2
    is_abrupt &= np.maximum(speed[before], speed[after]) > _MAX_START_MPS2 / 2
    is_abrupt &= rows.get_stretch_index(last) == stretch
    advances = rows.compute_distance_m(before, after) > 15 + 1.5 * duration_s
    is_dropout = (np.minimum(entry_mps2, exit_mps2) > _MAX_START_MPS2) & (duration_s < 60)
    selected = is_abrupt & (advances | is_dropout)
    is_false[known] = build_range_mask(starts[selected], stops[selected], len(known))
    return is_false


def _find_repeated_fixes(rows: Rows, has_fix: Mask) -> tuple[Mask, dict[str, Mask]]:
    """Return the mask of fixes repeated in motion, and masks of the columns held with them."""
    fix_rows = np.flatnonzero(has_fix)
    latitude, longitude = (
        rows.get_channel("latitude_deg")[has_fix],
        rows.get_channel("longitude_deg")[has_fix],
    )
    repeats = np.append(False, (latitude[1:] == latitude[:-1]) & (longitude[1:] == longitude[:-1]))
    repeats[np.searchsorted(fix_rows, rows.starts[rows.starts <= fix_rows[-1]])] = False
    starts, stops = find_runs(repeats)
    first, last, next_fix = (
        fix_rows[starts - 1],
        fix_rows[stops - 1],
        fix_rows[np.minimum(stops, len(fix_rows) - 1)],
    )
    held_s = (rows.time_us[next_fix] - rows.time_us[first]) / MICROSECONDS_PER_SECOND
    resumed = (next_fix > last) & (
        rows.time_us[next_fix] - rows.time_us[last] < 2.5 * MICROSECONDS_PER_SECOND
    )
    stretch_stops = np.searchsorted(fix_rows, np.append(rows.starts[1:], len(rows)))
    later_fix = fix_rows[np.minimum(stops + 5, stretch_stops[rows.get_stretch_index(first)] - 1)]
    moved_m = np.minimum(
        rows.compute_distance_m(first, next_fix), rows.compute_distance_m(first, later_fix)
    )
    has_moved = resumed & ((held_s < 1.6) | (moved_m > 1.5 * held_s))
    # An outlier next to a standstill resembles motion, unless it returns or the speed is zero.
    speed = rows.get_channel("speed_mps")[has_fix]
    is_stationary = (reduce_ranges(np.fmax, speed, starts, stops) < 0.5) & (held_s >= 1.6)
    starts, stops = starts[has_moved & ~is_stationary], stops[has_moved & ~is_stationary]

    def expand_to_rows(mask: Mask) -> Mask:
        result = np.zeros(len(rows), bool)
        result[has_fix] = mask
        return result

    held = {}
    for name in rows.channels.keys() & {"speed_mps", "heading_deg"} if len(starts) else ():
        values = rows.channels[name][has_fix]
        changes = np.append(False, values[1:] != values[:-1])
        is_constant = ~reduce_ranges(np.logical_or, changes, starts, stops)
        held[name] = expand_to_rows(
            build_range_mask(starts[is_constant], stops[is_constant], len(fix_rows))
        )
    return expand_to_rows(
        build_range_mask(starts, stops, len(fix_rows)) | (repeats & (speed > 2))
    ), held


def _find_outlier_fixes(rows: Rows, has_fix: Mask) -> Mask:
    """Return the mask of fixes in short segments that jumps separate from longer ones."""
    is_outlier = np.zeros(len(rows), bool)
    for _ in range(_EXCURSION_ITERATIONS):
        fix_rows = np.flatnonzero(has_fix & ~is_outlier)
        if len(fix_rows) < 2:
            break
        stretch_starts = np.searchsorted(fix_rows, rows.starts[rows.starts <= fix_rows[-1]])
        jumps = np.setdiff1d(_find_position_jumps(rows, fix_rows, stretch_starts), stretch_starts)
        if not len(jumps):
            break
        starts, stops = _find_excursions(rows, fix_rows, jumps, stretch_starts)
        if not len(starts):
            break
        is_outlier[fix_rows[build_range_mask(starts, stops, len(fix_rows))]] = True
    return is_outlier


def _find_position_jumps(rows: Rows, fix_rows: Integers, stretch_starts: Integers) -> Integers:
    """Return the fixes whose step from the previous fix is too long for the local speed."""
    all_rows_fixed = len(fix_rows) == len(rows)
    step_m = rows.compute_distance_m(
        *((slice(-1), slice(1, None)) if all_rows_fixed else (fix_rows[:-1], fix_rows[1:]))
    )
    step_m[stretch_starts[stretch_starts > 0] - 1] = np.nan
    candidates = np.flatnonzero(step_m > _MIN_JUMP_M)
    window = np.clip(candidates[:, None] + np.arange(-4, 5), 0, len(step_m) - 1)
    step_s = (
        rows.time_us[fix_rows[window + 1]] - rows.time_us[fix_rows[window]]
    ) / MICROSECONDS_PER_SECOND
    step_speed_mps = step_m[window] / np.maximum(step_s, 0.02)
    same_stretch = (
        rows.get_stretch_index(fix_rows[window])
        == rows.get_stretch_index(fix_rows[candidates])[:, None]
    )
    step_speed_mps[~same_stretch | (window != candidates[:, None] + np.arange(-4, 5))] = np.nan
    step_speed_mps[step_speed_mps > MAX_SPEED_MPS] = np.nan
    median_speed_mps = np.nan_to_num(compute_lower_median(step_speed_mps), nan=MAX_SPEED_MPS)
    elapsed_s = step_s[:, 4]
    max_speed_mps = np.minimum(1.5 * median_speed_mps + 2 * elapsed_s, MAX_SPEED_MPS)
    jumps: Integers = candidates[step_m[candidates] > _MIN_JUMP_M + max_speed_mps * elapsed_s] + 1
    return jumps


def compute_lower_median(windows: Floats) -> Floats:
    """Return the lower median along the last axis, ignoring NaN; NaN if all values are NaN."""
    middle = np.maximum(np.sum(~np.isnan(windows), axis=-1, keepdims=True) - 1, 0) // 2
    return np.take_along_axis(np.sort(windows), middle, axis=-1)[..., 0]


def _find_excursions(
    rows: Rows, fix_rows: Integers, jumps: Integers, stretch_starts: Integers
) -> tuple[Integers, Integers]:
    """Return the segments between `jumps` that are brief and no longer than their neighbours."""
    starts = np.union1d(jumps, stretch_starts)
    stops = np.append(starts[1:], len(fix_rows))
    size = (stops - starts).astype(float)
    starts_with_jump = np.isin(starts, jumps)
    ends_with_jump = np.append(starts_with_jump[1:], False)
    # A receiver that falls back on a cached position reports that position repeatedly.
    position = (
        rows.get_channel("latitude_deg")[fix_rows[starts]]
        + 1j * rows.get_channel("longitude_deg")[fix_rows[starts]]
    )
    is_repeated = (position[2:] == position[:-2]) & starts_with_jump[2:] & starts_with_jump[1:-1]
    size[2:][is_repeated] -= 0.5
    size[:-2][is_repeated] -= 0.25
    shortest = (size <= np.where(starts_with_jump, np.roll(size, 1), np.inf)) & (
        size <= np.where(ends_with_jump, np.roll(size, -1), np.inf)
    )
    duration_us = rows.time_us[fix_rows[stops - 1]] - rows.time_us[fix_rows[starts]]
    is_outlier = (
        (starts_with_jump | ends_with_jump)
        & shortest
        & (duration_us < _MAX_EXCURSION_S * MICROSECONDS_PER_SECOND)
    )
    return starts[is_outlier], stops[is_outlier]
