"""Speeding: episodes over a known limit, and their share of the distance with a known limit."""

import numpy as np
import pandas as pd

from gg_pipeline.event_ids import SPEEDING, format_event_ids
from gg_pipeline.schemas.recordings import UNDATED_BEFORE_S
from gg_pipeline.schemas.speeding import (
    DRIVER_SPEEDING,
    LIMIT_COVERAGE,
    MONTHLY_SPEEDING,
    SPEEDING_EPISODES,
    SPEEDING_EVENTS,
)
from gg_pipeline.schemas.table import Table
from gg_pipeline.spatial.runs import Array, compute_run_lengths, divide_or_nan
from gg_pipeline.spatial.speed_limits import LIMIT_SOURCES, SpeedLimits
from gg_pipeline.spatial.tracks import Track, to_timestamps, to_unix_seconds
from gg_pipeline.trip_keys import TRIP_KEY

TOLERANCE_KMH = 5
MIN_DURATION_S = 10
MAX_STEP_S = 120
"""Nothing is assumed about the time between two samples that are further apart."""

_CRUISING_ACCELERATION_MPS2 = 0.4
_MAX_STOPLESS_STEP_S = 15
_MAX_PATH_PER_CHORD = 1.3
_ROUNDING_KMH = 1e-3
"""Keeps a speed of exactly the limit plus the tolerance compliant after conversion from m/s."""


def detect_speeding(samples: pd.DataFrame, limits: SpeedLimits) -> dict[Table, pd.DataFrame]:
    """Return `speeding_episodes` and `limit_coverage` for the trips in `samples`.

    Each sample represents half of the time to each of its neighbours, which is unbiased at any
    sampling interval.
    """
    speed_mps = samples["speed_mps"].to_numpy(np.float32)
    is_known = np.isfinite(limits.limit_kmh + speed_mps)
    if not is_known.any():
        return {table: table.empty() for table in (SPEEDING_EPISODES, LIMIT_COVERAGE)}
    track = Track.from_samples(samples)
    is_step = (track.step_s > 0) & (track.step_s <= MAX_STEP_S)
    half_step_s = np.where(is_step, track.step_s, 1).astype(np.float32) / 2
    # A long step that covers much less ground than its speeds imply contains a stop.
    rows = np.flatnonzero(half_step_s[:-1] > _MAX_STOPLESS_STEP_S / 2)
    chord_m = np.hypot(*track.compute_offsets_m(rows, rows + 1))
    implied_m = (speed_mps[rows] + speed_mps[rows + 1]) * half_step_s[rows]
    half_step_s[rows] *= np.fmin(divide_or_nan(_MAX_PATH_PER_CHORD * chord_m, implied_m), 1)
    distance_m = np.where(is_known, speed_mps * (half_step_s + np.roll(half_step_s, 1)), 0)
    known_km = np.bincount(track.trip_index, distance_m) / 1000
    return {
        SPEEDING_EPISODES: _find_episodes(samples, track, limits, half_step_s),
        LIMIT_COVERAGE: track.trips.assign(known_limit_km=known_km)[known_km > 0],
    }


def _find_episodes(
    samples: pd.DataFrame, track: Track, limits: SpeedLimits, half_step_s: Array
) -> pd.DataFrame:
    threshold_mps = (limits.limit_kmh + TOLERANCE_KMH + _ROUNDING_KMH) / 3.6
    speed_mps = samples["speed_mps"].to_numpy(np.float32)
    rows = np.flatnonzero(speed_mps > threshold_mps)
    speed_mps, threshold_mps = speed_mps[rows], threshold_mps[rows]
    trip_interval_s = np.add.reduceat(track.step_s, track.trip_starts) / np.maximum(
        track.trip_lengths - 1, 1
    )
    interval_s = trip_interval_s[track.trip_index[rows]]

    def assess_steps(start_rows: Array) -> tuple[Array, Array, Array]:
        """Return each step's credited seconds, its continuity, and its mean speed."""
        step_s = track.step_s[start_rows]
        step_m = np.hypot(*track.compute_offsets_m(start_rows, (start_rows + 1) % len(track)))
        is_step = (step_s > 0) & (step_s <= MAX_STEP_S)
        is_fast = is_step & (step_m > threshold_mps * step_s)
        # An unusually long step is a dropout, unless the positions show that the speed was held.
        is_continuous = is_fast | (is_step & (step_s <= 2 * interval_s + 1))
        half_s = half_step_s[start_rows]
        credited_s = np.where(is_continuous, half_s, np.minimum(half_s, interval_s / 2))
        return credited_s, is_continuous, step_m * is_step / np.maximum(step_s, 1)

    before_s, continues, before_mps = assess_steps(rows - 1)
    after_s, _, after_mps = assess_steps(rows)
    starts = np.flatnonzero((np.diff(rows, prepend=-2) != 1) | ~continues)
    lengths = compute_run_lengths(starts, len(rows))
    duration_s = np.add.reduceat(before_s + after_s, starts)
    distance_m = np.add.reduceat((before_s + after_s) * speed_mps, starts)
    # A single fix counts if its excess takes that long to gain and lose, a neighbour has the same
    # limit, and the mean speed to a neighbour exceeds that neighbour's speed or the threshold.
    neighbours = np.stack([rows - 1, (rows + 1) % len(track)])
    slow_mps = np.fmin(samples["speed_mps"].to_numpy(np.float32)[neighbours] + 0.5, threshold_mps)
    is_sustained = (
        (speed_mps - threshold_mps > _CRUISING_ACCELERATION_MPS2 * MIN_DURATION_S / 2)
        & (limits.limit_kmh[neighbours] == limits.limit_kmh[rows]).any(axis=0)
        & (np.stack([before_mps, after_mps]) > slow_mps).any(axis=0)
    )
    is_confirmed = (lengths > 1) | is_sustained[starts]
    kept = np.flatnonzero(is_confirmed & (duration_s >= MIN_DURATION_S))

    peaks = np.lexsort((-speed_mps, np.repeat(np.arange(len(starts)), lengths)))[starts][kept]
    first_rows, peak_rows = rows[starts[kept]], rows[peaks]
    trips = track.trips.take(track.trip_index[first_rows]).reset_index(drop=True)
    started_s = track.time_s[first_rows]
    return trips.assign(
        event_id=format_event_ids(SPEEDING, trips["driver_id"], started_s),
        started_at=to_timestamps(started_s),
        utc_offset_s=samples["utc_offset_s"].to_numpy()[first_rows],
        duration_s=duration_s[kept].astype(np.float64),
        distance_km=distance_m[kept].astype(np.float64) / 1000,
        limit_kmh=limits.limit_kmh[peak_rows].astype(np.float64).round(1),
        limit_source=pd.array(LIMIT_SOURCES, dtype="str").take(limits.source_index[peak_rows]),
        max_speed_kmh=(3.6 * speed_mps[peaks].astype(np.float64)).round(1),
        latitude_deg=track.latitude_deg[peak_rows],
        longitude_deg=track.longitude_deg[peak_rows],
    )[SPEEDING_EPISODES.names]


def summarize_speeding(
    speeding_events: pd.DataFrame, limit_coverage: pd.DataFrame, trips: pd.DataFrame
) -> dict[Table, pd.DataFrame]:
    """Return `speeding_events`, `driver_speeding` and `monthly_speeding`.

    Args:
        speeding_events: `speeding_episodes` with `excluded` and `near_trip_end`.
            The distance of an excluded event counts as compliant.
        limit_coverage: The same drivers' table.
        trips: Their trips: `driver_id`, `trip_id`, `started_at` and `utc_offset_s`.
    """
    counted = speeding_events[~speeding_events["excluded"]].groupby(TRIP_KEY)["distance_km"]
    totals = (
        trips[TRIP_KEY]
        .join(limit_coverage.set_index(TRIP_KEY), on=TRIP_KEY)
        .join(counted.agg(speeding_km="sum", event_count="size"), on=TRIP_KEY)
        .drop(columns="trip_id")
    )
    started_s = to_unix_seconds(trips["started_at"])
    local_times = (started_s + trips["utc_offset_s"].to_numpy()).astype("datetime64[s]")
    monthly = totals.assign(month=local_times.astype("datetime64[M]"))[
        started_s >= UNDATED_BEFORE_S
    ]
    monthly = _sum_speeding(monthly, ["driver_id", "month"])
    return {
        SPEEDING_EVENTS: speeding_events[SPEEDING_EVENTS.names],
        DRIVER_SPEEDING: _sum_speeding(totals, ["driver_id"])[DRIVER_SPEEDING.names],
        MONTHLY_SPEEDING: monthly.assign(month=monthly["month"].dt.date)[MONTHLY_SPEEDING.names],
    }


def _sum_speeding(totals: pd.DataFrame, key: list[str]) -> pd.DataFrame:
    sums = totals.groupby(key, as_index=False).sum().astype({"event_count": "int32"})
    share = divide_or_nan(sums["speeding_km"].to_numpy(), sums["known_limit_km"].to_numpy())
    return sums.assign(speeding_share=np.minimum(share, 1))
