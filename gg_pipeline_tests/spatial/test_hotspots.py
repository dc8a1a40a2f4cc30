import numpy as np
import pandas as pd
import pytest

from gg_pipeline.schemas.spatial import FLEET_HOTSPOTS, HOTSPOTS
from gg_pipeline.schemas.table import PATTERNS
from gg_pipeline_tests.spatial.builders import (
    assert_matches_schema,
    assert_positions,
    build_intersections,
    build_path,
    build_samples,
    find_fleet_hotspots,
    find_hotspots,
    locate_fleet,
)

JUNCTIONS_M = np.arange(30) * 400
INTERSECTIONS = build_intersections(JUNCTIONS_M)
ROUTE = build_path(-200, 12_000)


def build_commuter(seed, always_m=(), risky_rate=0.04, trips=(ROUTE,) * 12):
    """Build a driver who brakes hard at `always_m`, and at any junction with `risky_rate`."""
    random = np.random.default_rng(seed)
    points = np.concatenate(trips)
    is_randomly_risky = np.isin(points, JUNCTIONS_M) & (random.random(len(points)) < risky_rate)
    return build_samples(trips), np.where(
        is_randomly_risky | np.isin(points, always_m), 1, -1
    ).astype(np.int8)


def build_fleet(drivers, **options):
    return {f"d{number}": build_commuter(number, **options) for number in range(drivers)}


def test_the_list_is_the_fewest_intersections_with_half_of_the_samples_at_intersections():
    risky_m = [0, 8, 16, 400, 408, 800, 1200, 1600, 2000, 2400, 200, 208, 216, 224]
    hotspots, _ = find_fleet_hotspots({"a": build_commuter(0, risky_m, 0, [ROUTE])}, INTERSECTIONS)
    assert hotspots[["rank", "name", "samples", "share", "passes"]].to_numpy().tolist() == [
        [1, "Junction 0", 3, 0.3, 1],
        [2, "Junction 1", 2, 0.2, 1],
    ]
    assert (hotspots["risky_rate"] < 0.5).all()


def test_road_driver_and_traffic_volume_are_distinguished():
    trips = [ROUTE] * 12 + [build_path(-200, 200)] * 150
    fleet = build_fleet(6, always_m=[2000], trips=trips)
    fleet["own"] = build_commuter(7, [2000, 4000, 4008], trips=trips)
    fleet["bold"] = build_commuter(8, [2000], risky_rate=0.3, trips=trips)
    hotspots, fleet_hotspots = find_fleet_hotspots(fleet, INTERSECTIONS)
    causes = hotspots.groupby("intersection_id")["cause"].agg(set)
    assert (causes["5"], causes["0"]) == ({"road"}, {"unclear"})
    own = hotspots[hotspots["cause"] == "driver"]
    assert own[["driver_id", "intersection_id"]].to_numpy().tolist() == [["own", "10"]]
    columns = ["name", "pattern", "drivers", "passes", "risky_passes", "peak_hour", "peak_hours"]
    assert fleet_hotspots[columns].to_numpy().tolist() == [
        ["Junction 5", "braking", 8, 96, 96, 8, "08-09"]
    ]


@pytest.mark.parametrize("risky_rate", [0.03, 0.15, 0.4])
def test_habits_alone_attribute_no_location(risky_rate):
    hotspots, fleet_hotspots = find_fleet_hotspots(
        build_fleet(15, risky_rate=risky_rate), INTERSECTIONS
    )
    assert set(hotspots["cause"]) == {"unclear"}
    assert fleet_hotspots.empty


@pytest.mark.parametrize(("column", "value"), [("lateral_g", np.float32(0.2)), ("speed_mps", 0)])
@pytest.mark.parametrize(("always", "cause"), [(False, "unclear"), (True, "road")])
def test_a_turn_or_stop_is_compared_with_other_turns_or_stops(column, value, always, cause):
    """Everyone turns, or stops, at every fifth junction, and is risky in 40% of those passes."""
    points = np.tile(ROUTE.real, 12)
    fleet = build_fleet(8, always_m=[2000] * always, risky_rate=0)
    for seed, (samples, patterns) in enumerate(fleet.values()):
        samples.loc[abs((points + 30) % 2000 - 30) < 30, column] = value
        risky = np.random.default_rng(seed).random(len(points)) < 0.4
        patterns[risky & (points % 2000 == 0)] = 1
    hotspots, fleet_hotspots = find_fleet_hotspots(fleet, INTERSECTIONS)
    assert set(hotspots.query("intersection_id == '5'")["cause"]) == {cause}
    assert list(fleet_hotspots["intersection_id"]) == ["5"] * always


@pytest.mark.parametrize(("peak_g", "cause"), [(-0.3, "unclear"), (-0.5, "driver")])
def test_a_driver_who_is_risky_everywhere_stands_out_only_where_harder(peak_g, cause):
    samples, patterns = build_commuter(9, [2000, 2008], risky_rate=0.9)
    samples["longitudinal_g"] = np.where(np.tile(ROUTE, 12) == 2000, peak_g, -0.3)
    hotspots, _ = find_fleet_hotspots(build_fleet(3) | {"bold": (samples, patterns)}, INTERSECTIONS)
    assert hotspots.loc[0, ["intersection_id", "cause"]].tolist() == ["5", cause]
    assert hotspots.loc[0, ["peak_g", "usual_peak_g"]].tolist() == pytest.approx([-peak_g, 0.3])


@pytest.mark.parametrize(
    ("pattern", "cause"), [("left_turn_braking", "road"), ("acceleration", "driver")]
)
def test_a_fleet_hotspot_in_an_adjacent_pattern_is_attributed_to_the_road(pattern, cause):
    fleet = build_fleet(5, always_m=[2000])
    _, patterns = fleet["d0"]
    patterns[patterns >= 0] = PATTERNS.index(pattern)
    hotspots, _ = find_fleet_hotspots(fleet, INTERSECTIONS)
    assert hotspots.loc[0, ["pattern", "intersection_id", "cause"]].tolist() == [
        pattern,
        "5",
        cause,
    ]


def test_usual_rates_match_the_naive_formula():
    fleet = {
        f"d{n}": build_commuter(n, [2000], 0.1 * n, [ROUTE] * (4 * n) + [ROUTE[:500]])
        for n in (1, 2, 3)
    }
    hotspots, fleet_hotspots = find_fleet_hotspots(fleet, INTERSECTIONS)
    passes = np.array([4, 8, 12]) + 1
    elsewhere = np.array([4, 8, 12]) * 30 + 10 - passes
    risky = np.array([(patterns == 1).sum() for _, patterns in fleet.values()]) - passes
    fleet_rate = (risky + passes).sum() / (elsewhere + passes).sum()
    general = (risky + 4 * fleet_rate) / (elsewhere + 4)
    usual = (risky + 4 * general) / (elsewhere + 4)
    at_junction = hotspots.query("intersection_id == '5'")
    assert list(at_junction["usual_rate"]) == pytest.approx(usual, rel=1e-5)
    assert list(at_junction["risky_rate"]) == pytest.approx(
        (passes + 4 * usual) / (passes + 4), rel=1e-5
    )
    assert fleet_hotspots.loc[0, "usual_rate"] == pytest.approx(
        np.average(usual, weights=np.minimum(passes, 10)), rel=1e-5
    )


def test_the_cause_is_unclear_without_other_drivers():
    hotspots, _ = find_fleet_hotspots(build_fleet(1, always_m=[2000]), INTERSECTIONS)
    assert hotspots.loc[0, ["intersection_id", "cause"]].tolist() == ["5", "unclear"]
    assert np.isnan(hotspots.loc[0, "others_rate"])


@pytest.mark.parametrize(("drivers", "expected_count"), [(2, 0), (3, 1)])
def test_a_fleet_hotspot_takes_three_drivers(drivers, expected_count):
    assert (
        len(find_fleet_hotspots(build_fleet(drivers, always_m=[2000]), INTERSECTIONS)[1])
        == expected_count
    )


def test_one_frequent_driver_and_two_random_events_make_no_fleet_hotspot():
    fleet = build_fleet(2, risky_rate=0)
    for _, patterns in fleet.values():
        patterns[np.flatnonzero(ROUTE == 2000)] = 1
    fleet["regular"] = build_commuter(0, [2000], 0, [ROUTE] * 100)
    hotspots, fleet_hotspots = find_fleet_hotspots(fleet, INTERSECTIONS)
    assert fleet_hotspots.empty
    assert list(hotspots["cause"]) == ["unclear", "unclear", "driver"]


@pytest.mark.parametrize("start_m", range(2120, 2200, 16))
def test_a_risky_stretch_is_listed_once_wherever_the_cells_divide_it(start_m):
    fleet = build_fleet(4, always_m=start_m + np.arange(0, 48, 8))
    _, fleet_hotspots = find_fleet_hotspots(fleet, INTERSECTIONS)
    assert_positions(fleet_hotspots, [start_m + 20], tolerance_m=25)
    assert fleet_hotspots.loc[0, ["kind", "name"]].tolist() == ["stretch", "near Junction 5"]


def test_a_dominant_intersection_does_not_hide_the_drivers_own_hotspot():
    fleet = build_fleet(5, always_m=[2000, 2008, 2016], risky_rate=0.01)
    fleet["own"] = build_commuter(7, [2000, 2008, 2016, 4000], 0.01)
    hotspots, _ = find_fleet_hotspots(fleet, INTERSECTIONS)
    columns = ["rank", "intersection_id", "cause", "risky_passes", "other_passes"]
    own = hotspots.query("driver_id == 'own'")
    assert own[columns].to_numpy().tolist() == [
        [1, "5", "road", 12, 60],
        [2, "10", "driver", 12, 60],
    ]
    others_risky_count = sum(
        (patterns[np.tile(ROUTE, 12) == 4000] >= 0).sum() for _, patterns in [*fleet.values()][:5]
    )
    assert list(own["other_risky_passes"]) == [60, others_risky_count]


def test_passes_near_trip_ends_are_unused_for_the_fleet():
    fleet = build_fleet(3, always_m=[0, 8, 2000], risky_rate=0)
    samples, _ = fleet["d0"]
    samples.loc[:50, "near_trip_end"] = True
    hotspots, fleet_hotspots = find_fleet_hotspots(fleet, INTERSECTIONS)
    assert list(hotspots["passes"]) == [12] * 3
    assert fleet_hotspots.set_index("intersection_id")["passes"].to_dict() == {"0": 35, "5": 36}

    samples["near_trip_end"] = np.tile(ROUTE.real < 200, 12)
    assert list(find_fleet_hotspots(fleet, INTERSECTIONS)[1]["intersection_id"]) == ["5"]


@pytest.mark.parametrize(("end_m", "is_private"), [(2000 + 190j, True), (2000 + 210j, False)])
def test_a_hotspot_near_the_end_of_any_trip_is_private(end_m, is_private):
    samples, patterns = build_commuter(0, [2000], 0, [ROUTE, build_path(end_m, 2000 + 900j)])
    samples.loc[len(ROUTE) :, "lateral_g"] = np.nan
    hotspots, _ = find_fleet_hotspots({"a": (samples, patterns)}, INTERSECTIONS)
    assert hotspots[["passes", "near_trip_end"]].to_numpy().tolist() == [[1, is_private]]


def test_undated_trips_give_no_peak_hour():
    fleet = build_fleet(3, always_m=[2000], risky_rate=0)
    for samples, _ in fleet.values():
        samples["recorded_at"] -= pd.Timedelta(days=50 * 365)
    _, fleet_hotspots = find_fleet_hotspots(fleet, INTERSECTIONS)
    assert list(fleet_hotspots["risky_passes"]) == [36]
    assert fleet_hotspots[["peak_hour", "peak_share", "peak_hours"]].isna().all(axis=None)
    assert_matches_schema(fleet_hotspots, FLEET_HOTSPOTS)


def test_order_of_drivers_and_rows_changes_nothing():
    fleet = build_fleet(5, always_m=[2000, 3000, 6000], risky_rate=0.2)
    *pass_tables, trip_ends = locate_fleet(fleet, INTERSECTIONS)
    shuffled = [rows.sample(frac=1, random_state=0) for rows in pass_tables]
    actual = find_hotspots(*shuffled, trip_ends, INTERSECTIONS[::-1])
    for index, rows in enumerate(find_hotspots(*pass_tables, trip_ends, INTERSECTIONS)):
        assert len(rows) >= 3
        pd.testing.assert_frame_equal(actual[index], rows, check_exact=True)


@pytest.mark.parametrize("always_m", [[], [0], [200]])
@pytest.mark.parametrize("intersections", [INTERSECTIONS, INTERSECTIONS[:0]])
@pytest.mark.parametrize("private", [False, True])
def test_tables_match_their_schemas_on_minimal_input(always_m, intersections, private):
    fleet = build_fleet(3, always_m=always_m, risky_rate=0)
    for samples, _ in fleet.values():
        samples["near_trip_end"] = private
    fleet["nowhere"] = fleet["d0"][0].assign(latitude_deg=np.nan), fleet["d0"][1]
    tables = find_fleet_hotspots(fleet, intersections)
    for frame, table in zip(tables, (HOTSPOTS, FLEET_HOTSPOTS), strict=True):
        assert_matches_schema(frame, table)
