"""The limits that posted signs set along a route."""

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import compute_displacement_m, to_cartesian
from gg_pipeline.spatial.grid import offset_positions
from gg_pipeline.spatial.road_matching import AMBIGUITY_M, MAX_ANGLE_DEG, RoadMatcher
from gg_pipeline.spatial.route import MAX_RELIABLE_LEG_M, Route
from gg_pipeline.spatial.runs import Array, concatenate_lists

SIGN_RADIUS_M = 15
"""A sign this close to the route applies to it."""
UNCERTAIN_RADIUS_M = 30
"""A sign this close may apply, so a higher limit on it ends the current one."""
CORNER_CUT_RATIO = 0.25
"""The road may be this share of a long leg's length away from the leg."""
ROADSIDE_M = 10
"""A sign that is this much nearer to a mapped road than to the route belongs to another road."""
MAX_BEARING_ERROR_DEG = 60
SIGN_RANGE_M = 2000
MIN_TURN_DEG = 40
MAP_CHANGE_TOLERANCE_M = 60


def find_sign_limits(
    route: Route, signs: pd.DataFrame, matcher: RoadMatcher, map_limit_kmh: Array
) -> tuple[Array, Array]:
    """Return the limit from `signs` at each row of the route's track, and the rows of sign passes.

    A limit holds until the next sign, a turn, a change of `map_limit_kmh`, or `SIGN_RANGE_M`.
    """
    track = route.track
    passes = _find_sign_passes(route, signs, matcher)
    if passes.empty:
        return np.full(len(track), np.nan, dtype=np.float32), np.empty(0, dtype=np.int64)
    pass_rows = passes["row"].to_numpy()
    pass_cm = track.odometer_cm[pass_rows]

    incoming, outgoing = route.courses.T
    is_turn = np.abs(np.angle(outgoing * incoming.conj(), deg=True)) >= MIN_TURN_DEG
    turn_rows = route.vertex_rows[is_turn & (incoming * outgoing != 0)]
    mapped_rows = np.flatnonzero(map_limit_kmh > 0)
    is_change = (np.diff(map_limit_kmh[mapped_rows]) != 0) & (
        np.diff(track.trip_index[mapped_rows]) == 0
    )
    trip_first_rows = track.trip_index.searchsorted(track.trip_index[pass_rows])
    # The map's limit usually changes at the sign itself, and then the map takes over.
    approach_rows = track.odometer_cm.searchsorted(pass_cm - 100 * MAP_CHANGE_TOLERANCE_M)

    def find_next(candidate_rows: Array, from_rows: Array) -> Array:
        return np.append(candidate_rows, len(track))[candidate_rows.searchsorted(from_rows)]

    end_rows = np.minimum.reduce(
        [
            find_next(turn_rows, pass_rows),
            find_next(track.trip_starts, pass_rows + 1),
            find_next(mapped_rows[1:][is_change], np.maximum(approach_rows, trip_first_rows)),
            track.odometer_cm.searchsorted(pass_cm + 100 * SIGN_RANGE_M),
        ]
    )
    rows = np.arange(len(track))
    latest = pass_rows.searchsorted(rows, "right") - 1
    limit_kmh = passes["limit_kmh"].to_numpy(np.float32)
    is_in_force = (latest >= 0) & (rows < end_rows[latest])
    return np.where(is_in_force, limit_kmh[latest], np.nan), pass_rows[limit_kmh > 0]


def _find_sign_passes(route: Route, signs: pd.DataFrame, matcher: RoadMatcher) -> pd.DataFrame:
    """Return the first `row` after each pass of a sign, and the `limit_kmh` that begins there.

    Signs that are passed together count as one, with the highest limit. The limit is NaN where an
    uncertain sign ends the previous one.
    """
    pairs = _find_signs_near_legs(route, signs, matcher)
    if pairs.empty:
        return pairs
    pairs = pairs.sort_values(["trip_index", "odometer_cm"], ignore_index=True)
    is_new_group = pairs["odometer_cm"].diff().gt(100 * UNCERTAIN_RADIUS_M)
    groups = pairs.groupby((is_new_group | pairs["trip_index"].diff().ne(0)).cumsum())
    closest = pairs.loc[groups["distance_m"].idxmin()]
    passes = closest.assign(limit_kmh=groups["limit_kmh"].max().to_numpy())
    applies = passes["distance_m"] <= SIGN_RADIUS_M
    applied_kmh = passes["limit_kmh"].where(applies)
    current_kmh = applied_kmh.groupby(passes["trip_index"]).ffill()
    passes = passes.assign(limit_kmh=applied_kmh)[applies | (passes["limit_kmh"] > current_kmh)]
    track = route.track
    rows = track.odometer_cm.searchsorted(passes["odometer_cm"])
    # The odometer does not advance between trips, so a tie must resolve to the pass's own trip.
    return passes.assign(row=np.maximum(rows, track.trip_index.searchsorted(passes["trip_index"])))


def _find_signs_near_legs(route: Route, signs: pd.DataFrame, matcher: RoadMatcher) -> pd.DataFrame:
    """Return a row for each leg of `route` and each nearby sign that faces its traffic."""
    from scipy.spatial import KDTree

    track = route.track
    sign_deg = signs[["latitude_deg", "longitude_deg"]].to_numpy(np.float64).T
    tree = KDTree(to_cartesian(*sign_deg))
    legs = np.flatnonzero(route.legs_m)
    leg_m, rows = route.legs_m[legs], route.vertex_rows[legs]
    start_deg = track.latitude_deg[rows], track.longitude_deg[rows]
    length_m = np.abs(leg_m)
    margin_m = UNCERTAIN_RADIUS_M + CORNER_CUT_RATIO * length_m * (length_m > MAX_RELIABLE_LEG_M)
    centres_m = to_cartesian(*offset_positions(*start_deg, leg_m.real / 2, leg_m.imag / 2))
    radius_m = length_m / 2 + margin_m
    near = np.flatnonzero(tree.query(centres_m)[0] <= radius_m)
    neighbours = tree.query_ball_point(centres_m[near], radius_m[near])
    leg = np.repeat(near, [*map(len, neighbours)])
    sign = concatenate_lists(neighbours)

    east_m, north_m = compute_displacement_m(
        start_deg[0][leg], start_deg[1][leg], sign_deg[0, sign], sign_deg[1, sign]
    )
    # In units of the leg: the real part runs along it from 0 to 1, the imaginary part across.
    relative = (east_m + 1j * north_m) / leg_m[leg]
    fraction = np.clip(relative.real, 0, 1)
    distance_m = np.abs(relative - fraction) * length_m[leg]
    course = leg_m[leg] / length_m[leg]

    bearing = np.radians(signs.reindex(columns=["bearing_deg"]).to_numpy(np.float64)[sign, 0])
    bearing_cosine = course.real * np.sin(bearing) + course.imag * np.cos(bearing)
    road_distance_m, road_direction = (
        values[sign] for values in matcher.find_nearest_roads(*sign_deg)
    )
    # Each comparison is False where the sign has no bearing, or no mapped road.
    is_for_other_traffic = (bearing_cosine < np.cos(np.radians(MAX_BEARING_ERROR_DEG))) | (
        (length_m[leg] <= MAX_RELIABLE_LEG_M)
        & (np.abs((course * road_direction.conj()).real) < np.cos(np.radians(MAX_ANGLE_DEG)))
    )
    # From the sign to just beyond the route. A second road there may be the one that was driven.
    across_m = (fraction - relative) * leg_m[leg] * (1 + AMBIGUITY_M / np.maximum(distance_m, 1))
    beyond_distance_m, beyond_direction = matcher.find_nearest_roads(
        *offset_positions(sign_deg[0, sign], sign_deg[1, sign], across_m.real, across_m.imag)
    )
    is_parallel = np.abs((course * beyond_direction.conj()).real) >= np.cos(
        np.radians(MAX_ANGLE_DEG)
    )
    has_second_road = is_parallel & (np.abs(across_m) > road_distance_m + beyond_distance_m + 2)
    is_on_other_road = has_second_road | (distance_m > road_distance_m + ROADSIDE_M)
    start_cm, end_cm = (track.odometer_cm[route.vertex_rows[legs[leg] + step]] for step in (0, 1))
    pairs = pd.DataFrame(
        {
            "trip_index": track.trip_index[rows[leg]],
            "odometer_cm": start_cm + (fraction * (end_cm - start_cm)).astype(np.int64),
            "distance_m": np.where(is_on_other_road, np.inf, distance_m),
            "limit_kmh": signs["limit_kmh"].to_numpy(np.float64)[sign],
        }
    )
    return pairs.take(np.flatnonzero((distance_m <= margin_m[leg]) & ~is_for_other_traffic))
