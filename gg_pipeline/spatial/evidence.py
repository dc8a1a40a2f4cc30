"""Evidence of intersections in a trip: its turns and stops."""

import numpy as np
import pandas as pd

from gg_pipeline.spatial.grid import offset_positions
from gg_pipeline.spatial.runs import (
    Array,
    compute_run_lengths,
    enumerate_within_runs,
    find_run_starts,
)
from gg_pipeline.spatial.tracks import Track

CHORD_M = 20
"""Courses are measured over this distance, which is large relative to position noise."""
MIN_CHORD_M = 8
MAX_CHORD_M = 150
TURN_DEG = (50, 140)
"""A smaller angle is a bend; a larger one is a U-turn or a position error."""
TURN_MAX_MPS = 11
STOP_MAX_MPS = 3
"""Above zero because of rolling stops, and because sparse fixes average over a short stop."""
STOP_MAX_S = 180
"""A longer stop is not caused by traffic."""
QUEUE_M = 50
"""Of stops this close together only the last counts: the others were further back in a queue."""
STOP_LINE_M = 12
"""How far the middle of an intersection lies ahead of the first car waiting."""
PARKING_M = 40
"""Turns and stops within this path distance of a trip's start or end are ignored."""


def extract_junction_evidence(samples: pd.DataFrame) -> pd.DataFrame:
    """Return the `junction_evidence` rows of the trips in `samples`."""
    track = Track.from_samples(samples).drop_missing_positions()
    chord_rows = find_run_starts(track.distance_cm // (100 * CHORD_M), track.trip_index)
    turns, stops = _detect_turns(track, chord_rows), _detect_stops(track, chord_rows)
    rows, east_m, north_m, bearing = map(np.concatenate, zip(turns, stops, strict=True))

    trip_ends = track.trip_starts + track.trip_lengths - 1
    remaining_cm = (
        track.distance_cm[trip_ends[trip_ends.searchsorted(rows)]] - track.distance_cm[rows]
    )
    kept = np.flatnonzero(np.minimum(track.distance_cm[rows], remaining_cm) >= 100 * PARKING_M)
    kept = kept[np.argsort(rows[kept], kind="stable")]
    rows = rows[kept]
    latitude_deg, longitude_deg = offset_positions(
        track.latitude_deg[rows], track.longitude_deg[rows], east_m[kept], north_m[kept]
    )
    trip_index = track.trip_index[rows]
    event_counts = compute_run_lengths(find_run_starts(trip_index), len(rows))
    return (
        track.trips.take(trip_index)
        .reset_index(drop=True)
        .assign(
            event=enumerate_within_runs(event_counts).astype(np.int32),
            is_turn=kept < len(turns[0]),
            latitude_deg=latitude_deg,
            longitude_deg=longitude_deg,
            bearing_deg=(np.degrees(bearing[kept]) % 360).astype(np.float32),
        )
    )


def _detect_turns(track: Track, chord_rows: Array) -> tuple[Array, Array, Array, Array]:
    """Return each turn's row, the metres east and north to its corner, and its bearing.

    A turn is a slow chord whose two neighbours differ in course. Its corner is the intersection of
    their extensions, which is nearer the centre of the junction than any fix is.
    """
    east_m, north_m = track.compute_offsets_m(chord_rows[:-1], chord_rows[1:])
    chord_m = np.sqrt(east_m * east_m + north_m * north_m)
    dot = east_m[:-2] * east_m[2:] + north_m[:-2] * north_m[2:]
    cosine = dot / np.maximum(chord_m[:-2] * chord_m[2:], 1)
    is_local_minimum = cosine < np.cos(np.radians(TURN_DEG[0]))
    trip = track.trip_index[chord_rows]
    cosine[trip[:-3] != trip[3:]] = 1
    is_local_minimum[1:] &= cosine[1:] < cosine[:-1]
    is_local_minimum[:-1] &= cosine[:-1] <= cosine[1:]

    incoming = np.flatnonzero(is_local_minimum & (trip[:-3] == trip[3:]))
    middle, outgoing = incoming + 1, incoming + 2
    seconds = track.time_s[chord_rows[outgoing]] - track.time_s[chord_rows[middle]]
    incoming = incoming[
        (cosine[incoming] > np.cos(np.radians(TURN_DEG[1])))
        & (np.minimum(chord_m[incoming], chord_m[outgoing]) >= MIN_CHORD_M)
        & (chord_m[middle] <= np.minimum(TURN_MAX_MPS * seconds, MAX_CHORD_M))
    ]
    middle, outgoing = incoming + 1, incoming + 2

    def compute_cross_product(first: Array, second: Array) -> Array:
        product: Array = east_m[first] * north_m[second] - north_m[first] * east_m[second]
        return product

    extension = np.clip(
        compute_cross_product(middle, outgoing) / compute_cross_product(incoming, outgoing), -1, 2
    )
    bearing = np.arctan2(east_m[incoming], north_m[incoming])
    return chord_rows[middle], extension * east_m[incoming], extension * north_m[incoming], bearing


def _detect_stops(track: Track, chord_rows: Array) -> tuple[Array, Array, Array, Array]:
    """Return each stop's row, the metres east and north to its junction, and its bearing."""
    step_m, distance_cm = track.step_m, track.distance_cm
    slow = np.flatnonzero(step_m < STOP_MAX_MPS * track.step_s)
    slow = slow[step_m[slow] <= 2 * CHORD_M]
    starts_queue = np.ones(len(slow), dtype=bool)
    starts_queue[1:] = (np.diff(distance_cm[slow]) > 100 * QUEUE_M) | (
        np.diff(track.trip_index[slow]) != 0
    )
    queues = np.flatnonzero(starts_queue)
    longest_s = np.maximum.reduceat(track.time_s[slow + 1] - track.time_s[slow], queues)
    rows = slow[queues + compute_run_lengths(queues, len(slow)) - 1][longest_s <= STOP_MAX_S]

    approach_rows = chord_rows[np.maximum(np.searchsorted(chord_rows, rows, "right") - 2, 0)]
    same_trip = track.trip_index[approach_rows] == track.trip_index[rows]
    rows = rows[same_trip]
    bearing = np.arctan2(*track.compute_offsets_m(approach_rows[same_trip], rows))
    return rows, STOP_LINE_M * np.sin(bearing), STOP_LINE_M * np.cos(bearing), bearing
