"""No position that a page, a map or a GeoJSON file shows is near its driver's trip ends."""

import json
import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from gg_pipeline.pipeline.graph import TABLES
from gg_pipeline.pipeline.partitions import open_published_store, read_table
from gg_pipeline.reports import ReportContext
from gg_pipeline.reports.locations import describe_other_passes
from gg_pipeline.schemas.recordings import CLEANED_ACCELERATIONS
from gg_pipeline.settings import Settings
from gg_pipeline.simulation import write_fleet
from gg_pipeline.visualization.map_layers import MapLayers
from gg_pipeline.visualization.maps import position_labels
from gg_pipeline_tests.reports.directories import (
    create_data_directory,
    get_page_path,
    run_and_render,
)
from gg_pipeline_tests.spatial.builders import compute_distances_m

POSITION = ["latitude_deg", "longitude_deg"]
_COORDINATES = re.compile(r"(\d\d\.\d{4,}), ?(-?\d+\.\d{4,})")


def find_page_positions(path):
    return [
        tuple(map(float, pair))
        for pair in _COORDINATES.findall(re.sub(r"(?s)<svg.*?</svg>", "", path.read_text("utf-8")))
    ]


def read_geojson_positions(path, driver_id=None):
    features = json.loads(path.read_text("utf-8"))["features"]
    return [
        f["geometry"]["coordinates"][::-1]
        for f in features
        if f["properties"].get("driver_id") == driver_id
    ]


def measure_clearances_m(directory):
    """Return each published position's distance from the nearest trip end that it could reveal."""
    store, clearances_m = open_published_store(directory), []
    tables = {
        name: store.read_frame(TABLES[name])
        for name in ("road_segments", "trip_paths", "trip_ends", "driver_status")
    }
    fleet_positions = find_page_positions(get_page_path(directory))
    fleet_positions += read_geojson_positions(directory.reports / "fleet_hotspots.geojson")
    samples = read_table(store, CLEANED_ACCELERATIONS).dropna(subset=POSITION)
    for driver_id, rows in samples.groupby("driver_id"):
        routes_deg = MapLayers.from_results(ReportContext(tables, Settings()), driver_id).routes_deg
        positions = [
            *fleet_positions,
            *find_page_positions(get_page_path(directory, driver_id)),
            *read_geojson_positions(directory.reports / "hotspots.geojson", driver_id),
            *routes_deg.reshape(-1, 2),
        ]
        ends = rows.groupby("trip_id").nth([0, -1])
        clearances_m += [
            *compute_distances_m(pd.DataFrame(positions, columns=POSITION), ends).min(axis=1)
        ]
    return np.array(clearances_m)


def test_published_positions_avoid_trip_ends(fleet_directory):
    assert len(find_page_positions(get_page_path(fleet_directory, "driver-02"))) >= 3
    assert 200 <= measure_clearances_m(fleet_directory).min() < 400


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_published_positions_avoid_trip_ends_in_many_fleets(tmp_path, seed):
    write_fleet(tmp_path, drivers=4, hours=1.5, seed=seed)
    (tmp_path / "ratings.csv").unlink()
    run_and_render(directory := create_data_directory(tmp_path))
    assert measure_clearances_m(directory).min() >= 200


def test_labels_of_crowded_points_do_not_overlap():
    centres = position_labels(0.5 + np.random.default_rng(0).normal(0, 0.01, (10, 2)))
    assert min(np.linalg.norm(a - b) for a, b in combinations(centres, 2)) >= 0.065


def test_few_passes_give_counts_and_no_claim():
    assert describe_other_passes(1, 1) == "others 1 of 1, too few to compare"
    assert describe_other_passes(130, 220) == "others about 60% of 200+"
