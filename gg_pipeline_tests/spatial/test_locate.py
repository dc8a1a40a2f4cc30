import numpy as np
import pandas as pd
import pytest

from gg_pipeline.schemas import spatial as tables
from gg_pipeline.settings import PlaceSettings
from gg_pipeline.spatial import IntersectionIndex, decode_waypoints, summarize_trip_paths
from gg_pipeline.spatial.grid import encode_positions
from gg_pipeline_tests.spatial.builders import (
    ORIGINS,
    SETTINGS,
    assert_matches_schema,
    build_intersections,
    build_path,
    build_samples,
    compute_distances_m,
    concatenate_drivers,
    locate_samples,
    to_positions,
)

INDEX = IntersectionIndex(build_intersections([0]), SETTINGS)


def label_braking(where):
    return np.where(where, 1, -1).astype(np.int8)


def count_intersection_passes(samples):
    passes = locate_samples(samples, label_braking([False] * len(samples)), INDEX)[
        "location_passes"
    ].iloc[0]
    return passes["intersection_passes"].sum()


@pytest.mark.parametrize("origin", ORIGINS)
@pytest.mark.parametrize("radius_m", [5, 35, 40, 200])
def test_matching_equals_brute_force(origin, radius_m):
    random = np.random.default_rng(radius_m)
    intersections = build_intersections(random.normal(0, 5 * radius_m, (60, 2)) @ [1, 1j], origin)
    points = to_positions(random.normal(0, 6 * radius_m, (5000, 2)) @ [1, 1j], origin)
    index = IntersectionIndex(intersections, PlaceSettings(intersection_radius_m=radius_m))
    location_ids = index.find_locations(*points.values())

    distance_m = compute_distances_m(points, intersections)
    numbers = encode_positions(*intersections[list(points)].to_numpy().T)
    expected = np.where(distance_m.min(axis=1) <= radius_m, numbers[distance_m.argmin(axis=1)], -1)
    nearest_m, next_m = np.sort(distance_m)[:, :2].T
    clear = np.minimum(abs(nearest_m - radius_m), next_m - nearest_m) > 0.001 * radius_m
    assert (expected >= 0).sum() > 500
    np.testing.assert_array_equal(np.maximum(location_ids, -1)[clear], expected[clear])


def test_the_poles_and_the_antimeridian_have_locations():
    corners = np.array([[90, 90, -90, -90], [180, -180, 180, -180]], dtype=float)
    assert (INDEX.find_locations(*corners) < 0).all()


def test_passes_count_each_time_through():
    through = build_path(-300, 300)
    assert count_intersection_passes(build_samples([through] * 3)) == 3
    assert count_intersection_passes(build_samples([build_path(-300, 300, -300)])) == 2
    assert count_intersection_passes(build_samples([build_path(-300, 0), build_path(0, 300)])) == 2


def test_fixes_that_oscillate_across_the_boundary_are_one_pass():
    trip = np.concatenate([build_path(-300, -36), [-34.9, -35.1] * 5, build_path(-34, 300)])
    assert count_intersection_passes(build_samples([trip])) == 1


def test_a_trip_that_cannot_be_scored_is_no_safe_pass():
    samples = build_samples([build_path(-300, 300)] * 3)
    samples.loc[samples["trip_id"] == "t1", "lateral_g"] = np.nan
    assert count_intersection_passes(samples) == 2


def test_time_of_day_is_local_and_split_by_location():
    trip = build_path(-320, 320)
    samples = build_samples([trip, trip])
    samples["utc_offset_s"] = np.repeat([-7 * 3600, 5 * 3600 + 2700], len(trip)).astype(np.int32)
    patterns = np.concatenate(
        [label_braking(np.isin(trip, [-200, 0, 8])), label_braking(trip == 200)]
    )
    patterns[0] = 0
    table = locate_samples(samples, patterns, INDEX)["time_of_day"].drop(columns="driver_id")
    assert table.to_numpy().tolist() == [
        ["acceleration", 23.0, 1, 1.0, 0.0, 1.0],
        ["braking", 11.5, 1, 0.25, 0.0, 0.25],
        ["braking", 23.0, 3, 0.75, 0.5, 0.25],
    ]


def test_without_positions_there_is_still_a_time_of_day():
    trip = build_path(-320, 320)
    samples = build_samples([trip]).assign(latitude_deg=np.nan, longitude_deg=np.nan)
    located = locate_samples(samples, label_braking(trip.real > 0), INDEX)
    assert list(located["time_of_day"]["share"]) == [1]
    assert located["time_of_day"]["intersection_share"].isna().all()
    assert located["pattern_spread"][["concentration", "spread"]].isna().all(axis=None)
    assert located["risky_passes"].empty
    assert located["location_passes"].empty


@pytest.mark.parametrize("rows", [0, 1, 80])
@pytest.mark.parametrize("risky", [False, True])
@pytest.mark.parametrize("junctions", [[], [0]])
def test_tables_match_their_schemas(rows, risky, junctions):
    index = IntersectionIndex(build_intersections(junctions), SETTINGS)
    located = locate_samples(
        build_samples([build_path(-320, 320)])[:rows], label_braking([risky] * rows), index
    )
    for name, frame in located.items():
        assert_matches_schema(frame, getattr(tables, name.upper()))


@pytest.mark.parametrize("trips", [3, 40])
@pytest.mark.parametrize(("tied", "spread"), [(0, "scattered"), (1, "concentrated")])
def test_concentration_tells_habit_from_location_however_much_is_driven(trips, tied, spread):
    junctions = np.arange(200) * 400
    trip = build_path(-200, 80_000)
    random = np.random.default_rng(trips)
    chosen = [junctions[::10] if tied else random.choice(junctions, 20) for _ in range(trips)]
    patterns = np.concatenate(
        [label_braking(np.isin(trip, location_ids)) for location_ids in chosen]
    )
    index = IntersectionIndex(build_intersections(junctions), SETTINGS)
    row = locate_samples(build_samples([trip] * trips), patterns, index)["pattern_spread"].iloc[0]
    assert row["concentration"] == pytest.approx(tied, abs=0.1)
    assert (row["spread"], row["intersection_share"]) == (spread, 1)


@pytest.mark.parametrize("origin", ORIGINS)
def test_waypoints_follow_the_path_and_keep_its_totals(origin):
    trips = [build_path(-400, 0, 0, 800j), build_path(90, 2000)]
    samples = build_samples(trips, origin)
    samples.loc[10:14, "lateral_g"] = np.float32(np.radians(18) * 8 / 9.80665)
    waypoints = decode_waypoints(summarize_trip_paths(samples, SETTINGS))
    distances_m = compute_distances_m(waypoints, samples)
    assert distances_m.min(axis=1).max() < 1
    assert distances_m.min(axis=0).max() < 25
    assert len(waypoints) < len(samples) / 4
    totals = waypoints.groupby("trip_index")[["duration_s", "distance_m", "turn_deg"]].sum()
    assert totals.to_numpy().tolist() == [[155, 155 * 8, 90], [239, 239 * 8, 0]]


@pytest.mark.parametrize("radius_m", [10, 35, 100])
def test_every_pass_is_counted_at_any_radius(radius_m):
    settings = PlaceSettings(intersection_radius_m=radius_m)
    samples = build_samples([build_path(-300 - offset_m, 300) for offset_m in range(40)])
    waypoints = decode_waypoints(summarize_trip_paths(samples, settings))
    is_inside = compute_distances_m(waypoints, to_positions([0]))[:, 0] <= radius_m
    assert waypoints["trip_index"][is_inside].nunique() == 40


def test_a_risky_sample_is_located_by_its_own_position():
    trips = [build_path(-320 - 8 * offset, 320) for offset in range(5)]
    points_m = np.concatenate(trips)
    patterns = np.select([np.isclose(abs(points_m), 32), np.isclose(abs(points_m), 40)], [0, 1], -1)
    spread = locate_samples(build_samples(trips), patterns, INDEX)["pattern_spread"]
    assert spread[["samples", "intersection_share"]].to_numpy().tolist() == [[10, 1], [10, 0]]


def test_a_drivers_tables_do_not_depend_on_the_other_drivers_in_the_batch():
    random = np.random.default_rng(0)
    fleet = {name: build_samples([build_path(-320, 320)] * 9) for name in "abc"}
    fleet["c"]["latitude_deg"] = np.nan
    samples = concatenate_drivers(fleet)
    patterns = random.integers(-8, 2, len(samples)).clip(-1)
    batch = locate_samples(samples, patterns, INDEX)
    is_selected = (samples["driver_id"] == "b").to_numpy()
    for name, rows in locate_samples(samples[is_selected], patterns[is_selected], INDEX).items():
        assert len(rows)
        expected = batch[name].query("driver_id == 'b'").reset_index(drop=True)
        pd.testing.assert_frame_equal(rows, expected)


def test_a_sample_with_no_known_time_has_no_time_of_day():
    trip = build_path(-320, 320)
    samples = build_samples([trip, trip])
    samples.loc[: len(trip) - 1, "recorded_at"] -= pd.Timedelta(days=50 * 365)
    located = locate_samples(samples, label_braking(np.tile(trip, 2) == 0), INDEX)
    assert list(located["time_of_day"]["samples"]) == [1]
    assert list(located["pattern_spread"]["samples"]) == [2]
