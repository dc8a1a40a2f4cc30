"""The speed limit at each sample: from the recording, else from a sign, else from the map."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gg_pipeline.schemas.spatial import ROAD_SEGMENTS
from gg_pipeline.spatial.road_matching import RoadMatcher
from gg_pipeline.spatial.route import Route
from gg_pipeline.spatial.runs import Array
from gg_pipeline.spatial.speed_signs import find_sign_limits
from gg_pipeline.spatial.tracks import Track

LIMIT_SOURCES = ("recording", "sign", "map")
"""In order of precedence."""


@dataclass(frozen=True)
class SpeedLimits:
    """Arrays with an element for each sample.

    Attributes:
        limit_kmh: NaN where it is unknown.
        source_index: An index into `LIMIT_SOURCES`, where the limit is known.
        is_sign_pass: True at the first sample after each sign.
    """

    limit_kmh: Array
    source_index: Array
    is_sign_pass: Array


def find_speed_limits(
    samples: pd.DataFrame,
    road_segments: pd.DataFrame | None = None,
    speed_signs: pd.DataFrame | None = None,
) -> SpeedLimits:
    """Look up the speed limit at each of `samples`.

    Args:
        samples: `driver_id`, `trip_id`, `recorded_at`, `latitude_deg`, `longitude_deg` and
            `speed_limit_kmh`, each trip contiguous and in time order, at any sampling interval.
        road_segments: The map, if any.
        speed_signs: `latitude_deg`, `longitude_deg`, `limit_kmh` and optionally `bearing_deg`,
            the course of the traffic that a sign applies to.
    """
    recorded_kmh = samples["speed_limit_kmh"].to_numpy(np.float32)
    limits = SpeedLimits(
        np.where(recorded_kmh > 0, recorded_kmh, np.nan),
        np.zeros(len(samples), dtype=np.int8),
        np.zeros(len(samples), dtype=bool),
    )
    segments = ROAD_SEGMENTS.empty() if road_segments is None else road_segments
    has_map_limits = segments[["limit_kmh", "backward_limit_kmh"]].notna().any(axis=None)
    signs = pd.DataFrame(speed_signs)
    if not (has_map_limits or len(signs)) or samples["latitude_deg"].isna().all():
        return limits

    track = Track.from_samples(samples).drop_missing_positions()
    route = Route.from_track(track)
    rows = route.vertex_rows
    matcher = RoadMatcher(segments, track.latitude_deg[rows], track.longitude_deg[rows])
    map_kmh = _find_map_limits(route, matcher)

    def fill_unknown_limits(source: str, source_kmh: Array) -> None:
        rows = np.flatnonzero(np.isnan(limits.limit_kmh[track.sample_rows]))
        limits.limit_kmh[sample_rows[rows]] = source_kmh[rows]
        limits.source_index[sample_rows[rows]] = LIMIT_SOURCES.index(source)

    sample_rows = np.arange(len(samples))[track.sample_rows]
    if len(signs):
        sign_kmh, pass_rows = find_sign_limits(route, signs, matcher, map_kmh)
        fill_unknown_limits("sign", sign_kmh)
        limits.is_sign_pass[sample_rows[pass_rows]] = True
    fill_unknown_limits("map", map_kmh)
    return limits


def _find_map_limits(route: Route, matcher: RoadMatcher) -> Array:
    """Match the route's vertices, and each single row only where the limit changes."""
    track, is_reliable = route.track, route.is_course_reliable

    def match_rows(rows: Array) -> Array:
        vertex = route.row_vertex[rows]
        return matcher.match_limits_kmh(
            track.latitude_deg[rows],
            track.longitude_deg[rows],
            route.courses[vertex],
            is_reliable[vertex],
        )

    vertex_kmh = np.nan_to_num(match_rows(route.vertex_rows))
    is_connected = route.legs_m[:-1] != 0
    # One vertex that differs from two equal neighbours is a position error.
    is_outlier = (vertex_kmh[:-2] == vertex_kmh[2:]) & is_reliable[1:-1]
    is_outlier &= is_connected[:-1] & is_connected[1:]
    vertex_kmh[1:-1] = np.where(is_outlier, vertex_kmh[2:], vertex_kmh[1:-1])

    is_change = np.pad((np.diff(vertex_kmh) != 0) & is_connected, 1)
    limit_kmh = np.where(vertex_kmh > 0, vertex_kmh, np.nan)[route.row_vertex]
    rows = np.flatnonzero((is_change[1:] | is_change[:-1])[route.row_vertex])
    limit_kmh[rows] = match_rows(rows)
    return limit_kmh
