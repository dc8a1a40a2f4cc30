"""From recordings to hotspots: the simulator's planted truth, and real drives."""

from collections import Counter

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.spatial import KDTree

from gg_pipeline import assess
from gg_pipeline.geodesy import to_cartesian
from gg_pipeline.simulation import simulate_fleet
from gg_pipeline.spatial import extract_junction_evidence, find_intersections
from gg_pipeline.spatial.neighbours import select_spaced_points
from gg_pipeline_tests.preprocessing.drives import run_cleaning, to_raw_rows
from gg_pipeline_tests.spatial.builders import SETTINGS, compute_distances_m

_POSITION_NAMES = {"latitude": "latitude_deg", "longitude": "longitude_deg"}


def to_cartesian_m(table):
    return to_cartesian(table["latitude_deg"], table["longitude_deg"])


def assess_locations(recordings, roads=None):
    result = assess(recordings, roads=roads)
    return result.intersections, result.hotspots, result.fleet_hotspots


def assess_simulated_fleet(seed, with_map):
    fleet = simulate_fleet(12, 4, seed, population="three_groups")
    roads = gpd.GeoDataFrame.from_features(fleet.city.geojson(), 4326) if with_map else None
    return fleet, *assess_locations(fleet.recordings, roads)


@pytest.fixture(scope="module", params=[True, False], ids=["map", "no map"])
def with_map(request):
    return request.param


@pytest.fixture(scope="module")
def assessed_fleet(with_map):
    return assess_simulated_fleet(1, with_map)


def select_nearby(table, latitude_deg, longitude_deg):
    position = {"latitude_deg": [latitude_deg], "longitude_deg": [longitude_deg]}
    return table[compute_distances_m(table, position)[:, 0] <= 35]


def test_intersections_are_the_citys(assessed_fleet):
    fleet, intersections, _, _ = assessed_fleet
    assert len(intersections) > 60
    assert (compute_distances_m(intersections, fleet.city.junctions).min(axis=1) <= 35).mean() > 0.9


def get_attribution(planted_hotspot, hotspots):
    """Return the cause given to a planted hotspot, or `unlisted`."""
    own = hotspots[
        (hotspots["driver_id"] == planted_hotspot.driver_id)
        & (hotspots["pattern"] == planted_hotspot.pattern)
    ]
    there = select_nearby(own, planted_hotspot.latitude_deg, planted_hotspot.longitude_deg)
    return "unlisted" if there.empty else there["cause"].iloc[0]


def test_a_drivers_own_hard_turn_is_found_and_put_down_to_the_driver(assessed_fleet):
    fleet, _, hotspots, _ = assessed_fleet
    turns = fleet.hotspots.dropna(subset="driver_id").query("pattern != 'braking'")
    assert [
        get_attribution(planted_hotspot, hotspots) for planted_hotspot in turns.itertuples()
    ] == ["driver"] * 2


def count_attributions(seeds, with_map):
    """Count the causes given to the planted hotspots of one fleet per seed, by pattern."""
    counts = Counter()
    for seed in seeds:
        fleet, _, hotspots, _ = assess_simulated_fleet(seed, with_map)
        planted = fleet.hotspots.dropna(subset="driver_id").itertuples()
        counts.update((row.pattern == "braking", get_attribution(row, hotspots)) for row in planted)
    return counts


@pytest.mark.slow
def test_own_braking_hotspots_are_attributed_in_several_fleets():
    assert count_attributions(range(5), with_map=True)[True, "driver"] >= 4


def test_where_everyone_brakes_hard_is_the_road(assessed_fleet):
    fleet, _, hotspots, fleet_hotspots = assessed_fleet
    position = fleet.city.landmarks["hard_braking"]
    braking = select_nearby(hotspots, *position).query("pattern == 'braking'")
    assert len(braking) >= 10
    assert set(braking["cause"]) == {"road"}
    assert "braking" in set(select_nearby(fleet_hotspots[:3], *position)["pattern"])


def test_the_bend_is_a_fleet_hotspot_both_ways(assessed_fleet):
    fleet, _, _, fleet_hotspots = assessed_fleet
    patterns = select_nearby(fleet_hotspots[:5], *fleet.city.landmarks["bend"])["pattern"]
    assert {pattern.partition("_")[0] for pattern in patterns} == {"left", "right"}


def test_a_junction_merely_passed_often_is_neither(assessed_fleet):
    fleet, intersections, hotspots, fleet_hotspots = assessed_fleet
    position = fleet.city.landmarks["busy"]
    passes = select_nearby(fleet.recordings.rename(columns=_POSITION_NAMES), *position)
    assert passes["driver_id"].nunique() >= 10
    assert not select_nearby(intersections, *position).empty
    assert {"driver", "road"} <= set(hotspots["cause"])
    assert set(select_nearby(hotspots, *position)["cause"]) <= {"unclear"}
    assert len(fleet_hotspots) >= 3
    assert select_nearby(fleet_hotspots, *position).empty


def measure_chicago_accuracy(directory):
    """Return the inferred intersections' precision and recall, in the west and east halves."""
    traces = pd.read_parquet(directory / "traces.parquet")
    # The shuttles ran at the same time: a day between trips makes them one driver's.
    seconds = traces["seconds"] - traces.groupby("trip")["seconds"].transform("min")
    traces["timestamp"] = pd.to_datetime(1.3e9 + traces["trip"] * 86_400 + seconds, unit="s")
    evidence = extract_junction_evidence(
        run_cleaning(to_raw_rows(traces)).samples.assign(driver_id="shuttle")
    )
    inferred = find_intersections(evidence, None, SETTINGS)
    inferred_m = to_cartesian_m(inferred)

    segments = gpd.read_file(directory / "roads.gpkg").to_crs(4326).normalize().drop_duplicates()
    vertices, degree = np.unique(shapely.get_coordinates(segments), axis=0, return_counts=True)
    nodes = KDTree(to_cartesian(*vertices[degree >= 3].T[::-1]))
    fixes = KDTree(to_cartesian(traces["latitude"], traces["longitude"]))
    trip = traces["trip"].to_numpy()
    driven = [len(set(trip[rows])) >= 5 for rows in fixes.query_ball_point(nodes.data, 15)]
    is_correct = nodes.query(inferred_m)[0] <= 35
    is_found = KDTree(inferred_m).query(nodes.data[driven])[0] <= 35
    longitudes_deg = vertices[degree >= 3][driven, 0]
    boundary_deg = np.median(longitudes_deg)
    return {
        half: (
            is_correct[(inferred["longitude_deg"] < boundary_deg) == is_west].mean(),
            is_found[(longitudes_deg < boundary_deg) == is_west].mean(),
        )
        for half, is_west in (("west", True), ("east", False))
    }


def test_chicago_intersections_from_sparse_traces(real_data):
    for precision, recall in measure_chicago_accuracy(real_data / "chicago").values():
        assert precision >= 0.8
        assert recall >= 0.45


def read_quito_recordings(directory):
    paths = sorted((directory / "recordings").glob("*/*.csv"))
    return pd.concat([pd.read_csv(path).assign(driver_id=path.parent.name) for path in paths])


@pytest.fixture(scope="module")
def quito(real_data):
    recordings = read_quito_recordings(real_data / "quito")
    return recordings, *assess_locations(recordings)[1:]


def test_quito_has_hotspots_without_a_map(quito):
    recordings, hotspots, fleet_hotspots = quito
    assert set(hotspots["driver_id"]) == set(recordings["driver_id"])
    assert hotspots.groupby(["driver_id", "pattern"])["share"].sum().between(0.499, 1.001).all()
    assert fleet_hotspots["drivers"].min() >= 3


def list_recorded_accidents(recordings, fleet_hotspots):
    """Return Quito's accident counts at the hotspots and along the road that 3 drivers share."""
    fixes = recordings.dropna(subset=["latitude", "longitude", "accidents_onsite"])
    fixes_m = to_cartesian(fixes["latitude"], fixes["longitude"])
    tree, accidents = KDTree(fixes_m), fixes["accidents_onsite"].to_numpy()
    driver = pd.factorize(fixes["driver_id"])[0]

    def get_shared_road_accidents(locations_m):
        around = tree.query_ball_point(locations_m[select_spaced_points(locations_m, 80)], 35)
        return [np.median(accidents[rows]) for rows in around if len(set(driver[rows])) >= 3]

    return tuple(map(get_shared_road_accidents, (to_cartesian_m(fleet_hotspots), fixes_m[::10])))


def test_quito_fleet_hotspots_lie_on_the_shared_road(quito):
    recordings, _, fleet_hotspots = quito
    at_hotspots, _ = list_recorded_accidents(recordings, fleet_hotspots)
    assert len(at_hotspots) == select_spaced_points(to_cartesian_m(fleet_hotspots), 80).sum() > 0
