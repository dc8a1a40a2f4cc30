"""Drivers' risky samples by location and time of day, with the passes that they belong to."""

import numpy as np
import pandas as pd

from gg_pipeline.schemas.recordings import UNDATED_BEFORE_S
from gg_pipeline.schemas.spatial import LOCATION_PASSES, PATTERN_SPREAD, RISKY_PASSES, TIME_OF_DAY
from gg_pipeline.schemas.table import PATTERNS, Table
from gg_pipeline.spatial.index import IntersectionIndex
from gg_pipeline.spatial.passes import Passes
from gg_pipeline.spatial.paths import decode_scored_waypoints, find_waypoint_rows
from gg_pipeline.spatial.pattern_summaries import (
    HALF_HOURS,
    build_pattern_spread,
    build_time_of_day,
)
from gg_pipeline.spatial.runs import (
    Array,
    compute_run_lengths,
    enumerate_within_runs,
    find_run_starts,
)
from gg_pipeline.spatial.tracks import find_trips, to_unix_seconds


def locate_risk(
    trip_paths: pd.DataFrame,
    risky_samples: pd.DataFrame,
    pattern_indices: Array,
    index: IntersectionIndex,
) -> dict[Table, pd.DataFrame]:
    """Return `time_of_day`, `pattern_spread`, `location_passes` and `risky_passes`.

    Args:
        trip_paths: The paths of one or more drivers.
        risky_samples: The same drivers' risky samples. Those with no position or no path count in
            `time_of_day` only, and those with no known time in `pattern_spread` only.
        pattern_indices: For each risky sample, an index into `PATTERNS`.
        index: The fleet's intersections.
    """
    risky_trips, risky_trip_index = find_trips(risky_samples)
    driver_ids = pd.Index(
        sorted({*trip_paths["driver_id"], *risky_trips["driver_id"]}), dtype="str"
    )
    waypoints = decode_scored_waypoints(trip_paths)
    waypoint_locations = _find_locations(waypoints, index)
    passes = Passes.from_waypoints(
        waypoints, waypoint_locations, driver_ids.get_indexer(pd.Index(trip_paths["driver_id"]))
    )

    waypoint_rows = find_waypoint_rows(risky_samples, trip_paths, waypoints)
    is_located = waypoint_rows >= 0
    waypoint_rows = _select_waypoint_at_same_location(
        waypoint_rows[is_located],
        _find_locations(risky_samples[is_located], index),
        waypoint_locations,
        waypoints["trip_index"].to_numpy(),
    )
    pass_index = np.full(len(risky_samples), -1)
    pass_index[is_located] = passes.waypoint_pass[waypoint_rows]
    is_at_intersection = is_located.copy()
    is_at_intersection[is_located] = waypoint_locations[waypoint_rows] >= 0

    time_s = to_unix_seconds(risky_samples["recorded_at"])
    local_s = time_s + risky_samples["utc_offset_s"].fillna(0).to_numpy(np.int64)
    driver_index = driver_ids.get_indexer(pd.Index(risky_trips["driver_id"]))[risky_trip_index]
    risky = pd.DataFrame(
        {
            "driver_pattern_key": driver_index * len(PATTERNS) + pattern_indices,
            "half_hour": np.where(time_s >= UNDATED_BEFORE_S, local_s // 1800 % HALF_HOURS, -1),
            "pass_index": pass_index,
            "is_at_intersection": is_at_intersection,
        },
        copy=False,
    )
    risky_passes = _build_risky_passes(risky_samples, risky, passes, driver_ids)
    return {
        TIME_OF_DAY: build_time_of_day(risky, driver_ids),
        PATTERN_SPREAD: build_pattern_spread(risky, passes, driver_ids),
        LOCATION_PASSES: passes.to_table(driver_ids),
        RISKY_PASSES: risky_passes,
    }


def _find_locations(rows: pd.DataFrame, index: IntersectionIndex) -> Array:
    return index.find_locations(rows["latitude_deg"].to_numpy(), rows["longitude_deg"].to_numpy())


def _select_waypoint_at_same_location(
    rows: Array, sample_locations: Array, waypoint_locations: Array, trip_index: Array
) -> Array:
    """Replace each of `rows` by an adjacent waypoint if only that is at the sample's location.

    A sample near a boundary and the waypoint of its section can be on different sides of it.
    """
    for offset in (-1, 1):
        adjacent = np.clip(rows + offset, 0, len(waypoint_locations) - 1)
        is_better = waypoint_locations[adjacent] == sample_locations
        is_better &= waypoint_locations[rows] != sample_locations
        rows = np.where(is_better & (trip_index[adjacent] == trip_index[rows]), adjacent, rows)
    return rows


def _build_risky_passes(
    risky_samples: pd.DataFrame, risky: pd.DataFrame, passes: Passes, driver_ids: pd.Index
) -> pd.DataFrame:
    pass_index, key = risky["pass_index"].to_numpy(), risky["driver_pattern_key"].to_numpy()
    order = np.flatnonzero(pass_index >= 0)
    order = order[np.lexsort((pass_index[order], key[order]))]
    starts = find_run_starts(key[order], pass_index[order])
    first = order[starts]
    pass_index = pass_index[first]
    driver_index, pattern_index = np.divmod(key[first], len(PATTERNS))
    pass_counts = compute_run_lengths(find_run_starts(key[first]), len(first))
    magnitude_g = np.hypot(*risky_samples[["lateral_g", "longitudinal_g"]].to_numpy().T)
    return pd.DataFrame(
        {
            "driver_id": driver_ids.take(driver_index),
            "pattern_index": pattern_index.astype(np.int32),
            "pass_number": enumerate_within_runs(pass_counts).astype(np.int32),
            "location_id": passes.location_id[passes.exposure_row[pass_index]],
            "manoeuvre": passes.manoeuvre[pass_index].astype(np.int32),
            "samples": compute_run_lengths(starts, len(order)).astype(np.int32),
            "peak_g": np.maximum.reduceat(magnitude_g[order], starts).astype(np.float32),
            "latitude_deg": risky_samples["latitude_deg"].to_numpy()[first],
            "longitude_deg": risky_samples["longitude_deg"].to_numpy()[first],
            "local_hour": (risky["half_hour"].to_numpy()[first] // 2).astype(np.int32),
            "near_trip_end": passes.near_trip_end[pass_index],
        },
        copy=False,
    )
