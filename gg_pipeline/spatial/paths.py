"""Each trip's path as waypoints: the summary from which passes and road exposure are computed.

A path depends on neither the intersections nor the safe area, so a trip's samples are read once.
"""

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import GRAVITY_MPS2
from gg_pipeline.schemas.spatial import TRIP_PATHS
from gg_pipeline.settings import PlaceSettings
from gg_pipeline.spatial.grid import POSITION_DECIMALS
from gg_pipeline.spatial.runs import (
    Array,
    accumulate_within_runs,
    compute_run_lengths,
    concatenate_lists,
    find_run_starts,
    split_into_lists,
)
from gg_pipeline.spatial.tracks import Track, to_timestamps, to_unix_seconds
from gg_pipeline.trip_keys import find_trip_indices

MAX_WAYPOINT_SPACING_M = 35
STOP_MPS = 3
STOP_WINDOW_S = 8
"""Driving this close in time to a stop includes the braking for it, or the pulling away."""
MAX_SCORED_STEP_S = 10
"""A longer time between two samples is a gap, which adds no distance and no turn."""

_FLAG_BITS = {"is_scored": 1, "is_near_stop": 2, "near_trip_end": 4}
_STEPS_PER_DEGREE = 10**POSITION_DECIMALS


def summarize_trip_paths(samples: pd.DataFrame, settings: PlaceSettings) -> pd.DataFrame:
    """Return the `trip_paths` rows of the trips in `samples` that have positions.

    A waypoint represents a section of the trip no longer than `intersection_radius_m`, so that
    every pass through an intersection has one.
    """
    track = Track.from_samples(samples).drop_missing_positions()
    if not len(track):
        return TRIP_PATHS.empty()
    speed_mps, lateral_g, near_trip_end = (
        track.get_column(samples, name) for name in ("speed_mps", "lateral_g", "near_trip_end")
    )
    is_scored = np.isfinite(lateral_g)
    spacing_m = min(MAX_WAYPOINT_SPACING_M, settings.intersection_radius_m)
    starts, middles = track.split_by_distance(spacing_m, is_scored, near_trip_end)
    lengths = compute_run_lengths(starts, len(track))
    trip_starts = find_run_starts(track.trip_index[starts])

    is_regular = (track.step_s > 0) & (track.step_s <= MAX_SCORED_STEP_S)
    duration_s = np.where(is_regular, track.step_s, 1).astype(np.float32)
    turn_rad = lateral_g * np.float32(GRAVITY_MPS2) / np.fmax(speed_mps, STOP_MPS) * duration_s
    flags = {
        "is_scored": is_scored[starts],
        "is_near_stop": _detect_nearby_stops(track, speed_mps, starts, starts + lengths - 1),
        "near_trip_end": near_trip_end[starts],
    }

    def encode_steps(degrees: Array) -> Array:
        values = np.rint(degrees[middles] * _STEPS_PER_DEGREE)
        steps = np.diff(values, prepend=0)
        steps[trip_starts] = values[trip_starts]
        return np.asarray(steps)

    lists = {
        "latitude_steps": encode_steps(track.latitude_deg),
        "longitude_steps": encode_steps(track.longitude_deg),
        "durations_s": np.add.reduceat(np.maximum(track.step_s, 1), starts),
        "distances_m": np.add.reduceat(np.fmax(speed_mps, 0) * duration_s, starts),
        "turns_deg": np.degrees(np.nan_to_num(np.add.reduceat(turn_rad, starts))),
        "flags": sum(bit * flags[name] for name, bit in _FLAG_BITS.items()),
    }
    return (
        track.trips.take(track.trip_index[track.trip_starts])
        .reset_index(drop=True)
        .assign(
            started_at=to_timestamps(track.time_s[track.trip_starts]),
            **{
                name: split_into_lists(np.rint(values).astype(np.int32), trip_starts)
                for name, values in lists.items()
            },
        )
    )


def _detect_nearby_stops(track: Track, speed_mps: Array, first: Array, last: Array) -> Array:
    """Flag the sections from row `first` to row `last` within `STOP_WINDOW_S` of a stop."""

    def get_keys(rows: Array) -> Array:
        return _encode_trip_times(track.trip_index[rows], track.time_s[rows])

    stop_keys = np.append(get_keys(np.flatnonzero(speed_mps < STOP_MPS)), np.iinfo(np.int64).max)
    next_stop_keys = stop_keys[stop_keys.searchsorted(get_keys(first) - STOP_WINDOW_S)]
    return np.asarray(next_stop_keys <= get_keys(last) + STOP_WINDOW_S)


def _encode_trip_times(trip_index: Array, time_s: Array) -> Array:
    """Return integers that sort by trip, then time."""
    return np.asarray(trip_index.astype(np.int64) * 2**36 + time_s)


def decode_waypoints(trip_paths: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each waypoint of `trip_paths`, in the same order.

    Returns:
        `trip_index` (the row of `trip_paths`), `latitude_deg`, `longitude_deg`, and for the
        waypoint's section: `time_s` (its start, since 1970), `duration_s`, `distance_m`,
        `turn_deg` (positive to the left), `is_scored`, `is_near_stop` and `near_trip_end`.
    """
    lengths = np.array([*map(len, trip_paths["flags"])], dtype=np.int64)

    def decode_steps(name: str) -> Array:
        steps = concatenate_lists(trip_paths[name])
        return np.asarray(accumulate_within_runs(steps, lengths) / _STEPS_PER_DEGREE)

    duration_s, flags = (concatenate_lists(trip_paths[name]) for name in ("durations_s", "flags"))
    trip_start_s = np.repeat(to_unix_seconds(trip_paths["started_at"]), lengths)
    return pd.DataFrame(
        {
            "trip_index": np.repeat(np.arange(len(lengths), dtype=np.int32), lengths),
            "latitude_deg": decode_steps("latitude_steps"),
            "longitude_deg": decode_steps("longitude_steps"),
            "time_s": trip_start_s + accumulate_within_runs(duration_s, lengths) - duration_s,
            "duration_s": duration_s,
            "distance_m": concatenate_lists(trip_paths["distances_m"]),
            "turn_deg": concatenate_lists(trip_paths["turns_deg"]),
            **{name: flags & bit > 0 for name, bit in _FLAG_BITS.items()},
        },
        copy=False,
    )


def decode_scored_waypoints(trip_paths: pd.DataFrame) -> pd.DataFrame:
    """Return the scored rows of `decode_waypoints`. Other driving could not have been risky."""
    waypoints = decode_waypoints(trip_paths)
    is_scored = waypoints["is_scored"]
    return waypoints if is_scored.all() else waypoints[is_scored].reset_index(drop=True)


def find_waypoint_rows(
    samples: pd.DataFrame, trip_paths: pd.DataFrame, waypoints: pd.DataFrame
) -> Array:
    """Return the row of `waypoints` whose section contains each of `samples`.

    Args:
        samples: `driver_id`, `trip_id`, `recorded_at` and `latitude_deg`.
        trip_paths: The table that `waypoints` was decoded from.
        waypoints: Rows of `decode_waypoints`, in order.

    Returns:
        -1 for a sample with no time, no position or no path.
    """
    if waypoints.empty:
        return np.full(len(samples), -1)
    trip_index = find_trip_indices(samples, trip_paths)
    waypoint_trips = waypoints["trip_index"].to_numpy()
    keys = _encode_trip_times(waypoint_trips, waypoints["time_s"].to_numpy())
    sample_keys = _encode_trip_times(trip_index, to_unix_seconds(samples["recorded_at"]))
    rows = keys.searchsorted(sample_keys, "right") - 1
    is_complete = (samples["latitude_deg"].notna() & samples["recorded_at"].notna()).to_numpy()
    return np.where(is_complete & (waypoint_trips[rows] == trip_index), rows, -1)
