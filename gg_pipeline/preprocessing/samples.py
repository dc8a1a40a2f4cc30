"""Build the sample columns and the per-trip summary columns from the kept slots."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gg_pipeline.geodesy import METRES_PER_DEGREE, compute_displacement_m
from gg_pipeline.preprocessing.bad_fixes import MAX_SPEED_MPS
from gg_pipeline.preprocessing.local_time import compute_utc_offsets_s
from gg_pipeline.preprocessing.resampling import Timeline
from gg_pipeline.preprocessing.rows import MICROSECONDS_PER_SECOND, Rows
from gg_pipeline.preprocessing.series import (
    Floats,
    Integers,
    Mask,
    find_first_and_last,
    reduce_ranges,
)
from gg_pipeline.schemas.recordings import UNDATED_BEFORE_S

Columns = dict[str, NDArray[Any]]

_MAX_INTERPOLATED_LEG_S = 60
_MAX_PATH_PER_LINE = 1.25
_MAX_STOP_CREEP_M = 20
# A median of these fractions of a trip's steps. The golden ratio avoids aliasing with any period.
_INTERVAL_PROBES = np.arange(101) * (5**0.5 - 1) / 2 % 1


class Motion(NamedTuple):
    """The cleaned series, per slot."""

    position_deg: Floats
    speed_mps: Floats
    acceleration_g: Floats


def summarize_trips(
    rows: Rows,
    timeline: Timeline,
    motion: Motion,
    kept: Mask,
    trips: tuple[Integers, Integers],
    max_speed_mps: float = MAX_SPEED_MPS,
) -> Columns:
    """Return the time, vehicle and distance columns of the slot ranges `trips`.

    Only the `kept` slots count, and each range has one. A gap adds distance if it can be crossed
    at `max_speed_mps`.
    """
    start_s, end_s = (timeline.second[end] for end in find_first_and_last(kept, *trips))
    first_fixes = find_first_and_last(~np.isnan(motion.position_deg[0]), *trips)[0]
    stated_s = np.full(len(start_s), np.nan)
    if "utc_offset_s" in rows.channels:
        stated_s = timeline.resample_last(rows.channels["utc_offset_s"])
        stated_s = stated_s[find_first_and_last(~np.isnan(stated_s), *trips)[0]]
    distance_km, scored_km = _compute_distances_km(timeline, motion, kept, trips, max_speed_mps)
    return {
        "vehicle_id": rows.vehicle_ids[timeline.get_stretch_index(trips[0])],
        "started_at": start_s * MICROSECONDS_PER_SECOND,
        "ended_at": end_s * MICROSECONDS_PER_SECOND,
        "utc_offset_s": compute_utc_offsets_s(
            motion.position_deg[:, first_fixes], start_s, stated_s
        ),
        "is_time_known": start_s >= UNDATED_BEFORE_S,
        "distance_km": distance_km,
        "scored_km": scored_km,
        "sample_interval_s": _estimate_intervals_s(rows, timeline, trips),
    }


def build_columns(
    rows: Rows,
    timeline: Timeline,
    motion: Motion,
    kept: Mask,
    trips: tuple[Integers, Integers],
    private_end_m: float,
) -> tuple[Columns, Columns]:
    """Return the sample columns of the `kept` slots, and the columns of the slot ranges `trips`."""
    position_deg, speed_mps, acceleration_g = motion
    slot = np.flatnonzero(kept)
    starts, stops = np.searchsorted(slot, trips)
    position = position_deg.take(slot, axis=1)
    summary = summarize_trips(rows, timeline, motion, kept, trips)
    summary |= {
        "outcome": np.full(len(starts), "kept"),
        "excluded_km": np.zeros(len(starts)),
        "sample_count": stops - starts,
    }

    is_interpolated, row_slot = ~timeline.recorded[slot], slot
    if is_interpolated.any():
        row_slot = timeline.slot[np.searchsorted(timeline.slot, slot, "right") - 1]

    # A trip's first second or two may not be kept, and both beginnings are private.
    located = ~np.isnan(position_deg[0])
    ends = [
        position_deg[:, end]
        for mask in (located, located & kept)
        for end in find_first_and_last(mask, *trips)
    ]
    samples = {
        "recorded_at": timeline.second[slot] * MICROSECONDS_PER_SECOND,
        "latitude_deg": position[0],
        "longitude_deg": position[1],
        "speed_mps": speed_mps[slot],
        "lateral_g": acceleration_g[0][slot],
        "longitudinal_g": acceleration_g[1][slot],
        "speed_limit_kmh": timeline.resample_last(rows.get_channel("speed_limit_kmh"))[row_slot],
        "is_interpolated": is_interpolated,
        "utc_offset_s": np.repeat(summary["utc_offset_s"], stops - starts),
        "near_trip_end": _is_near_any(position, ends, stops - starts, private_end_m),
    }
    return samples, summary


def _estimate_intervals_s(
    rows: Rows, timeline: Timeline, trips: tuple[Integers, Integers]
) -> Floats:
    """Return each trip's median time between fixes, or between rows if it has under two fixes."""
    intervals_s = np.full(len(trips[0]), np.nan)
    has_fix = ~np.isnan(rows.get_channel("latitude_deg"))
    selections: list[slice | Mask] = [slice(None)] if has_fix.all() else [slice(None), has_fix]
    for selection in selections:
        time_us = rows.time_us[selection]
        first, stop = np.searchsorted(timeline.slot[selection], trips)
        measured = np.flatnonzero(stop - first > 1)
        steps = (
            first[measured, None] + (stop - first - 1)[measured, None] * _INTERVAL_PROBES
        ).astype(int)
        step_us = np.sort(time_us[steps + 1] - time_us[steps])[:, len(_INTERVAL_PROBES) // 2]
        intervals_s[measured] = np.round(step_us / MICROSECONDS_PER_SECOND, 3)
    return intervals_s


def _is_near_any(
    position_deg: Floats, endpoints: list[Floats], lengths: Integers, radius_m: float
) -> Mask:
    """Return whether each position is within `radius_m` of one of its trip's `endpoints`."""
    latitude = position_deg[0].astype(np.float32)
    radius_deg = (radius_m + 5) / METRES_PER_DEGREE
    in_band = np.zeros(len(latitude), bool)
    for endpoint in endpoints:
        in_band |= (
            np.abs(latitude - np.repeat(endpoint[0].astype(np.float32), lengths)) < radius_deg
        )
    close = np.flatnonzero(in_band)
    counts = np.diff(np.searchsorted(close, np.cumsum(lengths)), prepend=0)
    candidates = position_deg.take(close, axis=1)
    near = np.zeros(len(latitude), bool)
    for endpoint in endpoints:
        east, north = compute_displacement_m(*candidates, *np.repeat(endpoint, counts, axis=1))
        near[close[east * east + north * north < radius_m**2]] = True
    return near


def _compute_distances_km(
    timeline: Timeline,
    motion: Motion,
    kept: Mask,
    trips: tuple[Integers, Integers],
    max_speed_mps: float,
) -> Floats:
    """Return each trip's distance, and the part of it with accelerations; NaN without speed.

    Distance is the integral of speed, with straight lines across gaps.
    """
    slot = np.flatnonzero(kept & ~np.isnan(motion.speed_mps))
    speed, leg_s = motion.speed_mps[slot], np.diff(timeline.second[slot])
    leg_m = (speed[1:] + speed[:-1]) / 2 * leg_s
    gaps = np.flatnonzero(leg_s > 1)
    before, after = slot[gaps], slot[gaps + 1]
    line_m = np.hypot(
        *compute_displacement_m(*motion.position_deg[:, before], *motion.position_deg[:, after])
    )
    is_moving = np.minimum(speed[gaps], speed[gaps + 1]) > 1
    interpolated_m = leg_m[gaps] * (is_moving & (leg_s[gaps] <= _MAX_INTERPOLATED_LEG_S))
    # The road bends between slow fixes, so the speeds count, within a plausible detour.
    path_m = np.clip(interpolated_m, line_m, _MAX_PATH_PER_LINE * line_m)
    leg_m[gaps] = np.where(line_m < max_speed_mps * leg_s[gaps], path_m, interpolated_m)

    is_scored = kept & ~np.isnan(motion.acceleration_g[0])
    scored_m = leg_m * is_scored[slot[:-1]]
    # The accelerometer can cover a gap in speed. A stop is a gap with nothing to cover.
    covered_share = reduce_ranges(np.add, is_scored, before, after) / leg_s[gaps]
    scored_m[gaps] *= np.where(leg_m[gaps] < _MAX_STOP_CREEP_M, 1, covered_share)

    first, stop = np.searchsorted(slot, trips)
    measured = stop - first > 1
    distances_km = np.full((2, len(first)), np.nan)
    for distance_km, values_m in zip(distances_km, (leg_m, scored_m), strict=True):
        distance_km[measured] = (
            reduce_ranges(np.add, values_m, first[measured], stop[measured] - 1) / 1000
        )
    return distances_km
