"""Events: runs of risky seconds, each named by Table III at its own peak."""

import numpy as np
import pandas as pd
import pyarrow as pa

from gg_pipeline.event_ids import MANOEUVRE, format_event_ids
from gg_pipeline.risk.base import Integers
from gg_pipeline.risk.patterns import Thresholds, classify_patterns
from gg_pipeline.schemas.events import MANOEUVRES, TRACE_MARGIN_S
from gg_pipeline.schemas.table import PATTERNS
from gg_pipeline.trip_keys import find_trip_starts

_MAX_GAP_S = 2
_MAX_TRACED_DURATION_S = 60
_PATTERN_NAMES = pd.array(PATTERNS, dtype="str")
_SEVERITIES = pd.array(["mild", "harsh"], dtype="str")


def detect_events(
    samples: pd.DataFrame, risky_samples: pd.DataFrame, thresholds: Thresholds, harsh_g: float
) -> pd.DataFrame:
    """Build `manoeuvres`.

    Args:
        samples: Whole trips, each in time order.
        risky_samples: Their risky seconds, whose index is their row in `samples`.
        thresholds: The limits that name a pattern.
        harsh_g: The peak from which an event is harsh.
    """
    if risky_samples.empty:
        return MANOEUVRES.empty()
    trip_starts = find_trip_starts(samples)
    # One clock for all trips, on which no two trips are close.
    unix_s = samples["recorded_at"].to_numpy("datetime64[us]").view(np.int64) // 10**6
    clock_s = unix_s + np.repeat(
        np.arange(len(trip_starts)) << 36, np.diff(trip_starts, append=len(samples))
    )
    rows = risky_samples.index.to_numpy()
    risky_s = clock_s[rows]
    is_start = np.append(True, np.diff(risky_s) > _MAX_GAP_S + 1)
    starts, event_index = np.flatnonzero(is_start), np.cumsum(is_start) - 1
    magnitude_g = np.hypot(*risky_samples[["lateral_g", "longitudinal_g"]].to_numpy().T)
    peak_g = np.maximum.reduceat(magnitude_g, starts)
    maxima = np.flatnonzero(magnitude_g == peak_g[event_index])
    peaks = maxima[event_index[maxima].searchsorted(np.arange(len(starts)))]
    duration_s = np.maximum.reduceat(risky_s, starts) - risky_s[starts] + 1
    events, is_harsh = risky_samples.take(peaks).reset_index(drop=True), peak_g >= harsh_g
    patterns = classify_patterns(events["lateral_g"], events["longitudinal_g"], thresholds)
    lengths = (np.minimum(duration_s, _MAX_TRACED_DURATION_S) + 2 * TRACE_MARGIN_S) * is_harsh
    traces = _extract_traces(samples, clock_s, risky_s[starts] - TRACE_MARGIN_S, lengths)
    return events.assign(
        event_id=format_event_ids(MANOEUVRE, events["driver_id"], unix_s[rows[peaks]]),
        started_at=risky_samples["recorded_at"].array.take(starts),
        duration_s=duration_s.astype(np.int32),
        pattern=_PATTERN_NAMES.take(patterns),
        peak_g=peak_g.astype(float),
        severity=_SEVERITIES.take(is_harsh.astype(int)),
        speed_trace_mps=pd.arrays.ArrowExtensionArray(traces),
    )[MANOEUVRES.names]


def _extract_traces(
    samples: pd.DataFrame, clock_s: Integers, first_s: Integers, lengths: Integers
) -> pa.Array:
    """Return a list of `lengths` speeds from each of `first_s`; null for a length of 0."""
    offsets = np.append(0, np.cumsum(lengths))
    seconds = np.repeat(first_s - offsets[:-1], lengths) + np.arange(offsets[-1])
    rows = np.minimum(clock_s.searchsorted(seconds), len(clock_s) - 1)
    speed_mps = samples["speed_mps"].to_numpy(np.float32)[rows].round(1)
    values = pa.array(speed_mps, mask=(clock_s[rows] != seconds) | np.isnan(speed_mps))
    return pa.ListArray.from_arrays(offsets.astype(np.int32), values, mask=pa.array(lengths == 0))


def drop_excluded_seconds(risky_samples: pd.DataFrame, excluded: pd.DataFrame) -> pd.DataFrame:
    """Return `risky_samples` without the seconds of the manoeuvres in `excluded_events`."""
    excluded = excluded[excluded["pattern"].isin(PATTERNS)]
    if excluded.empty:
        return risky_samples
    key = ["driver_id", "trip_id"]
    pairs = risky_samples[[*key, "recorded_at"]].reset_index().merge(excluded, on=key)
    elapsed_s = (pairs["recorded_at"] - pairs["started_at"]).dt.total_seconds()
    is_excluded = (elapsed_s >= 0) & (elapsed_s < pairs["duration_s"])
    return risky_samples.drop(index=pairs["index"][is_excluded]).reset_index(drop=True)
