"""The whole pipeline on public recordings."""

import duckdb
import pytest
import shapely

from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline_tests.data_directories import run_pipeline, run_query


def build_warehouse(source, root):
    directory = DataDirectory(root)
    directory.recordings.symlink_to(source / "recordings")
    run_pipeline(directory)
    return directory.warehouse


@pytest.fixture(scope="module")
def quito(real_data, tmp_path_factory):
    return build_warehouse(real_data / "quito", tmp_path_factory.mktemp("quito"))


def test_quito_is_scored_and_has_hotspots_without_a_map(quito):
    assert run_query(quito, "SELECT status, count(*) FROM driver_status GROUP BY 1") == [
        ("provisional", 5)
    ]
    assert run_query(quito, "SELECT count(DISTINCT driver_id) FROM hotspots") == [(5,)]
    assert run_query(quito, "SELECT DISTINCT source FROM intersections") == [("inferred",)]
    assert run_query(quito, "SELECT drivers FROM risk_groups ORDER BY risk_index")[0][0] >= 2


def test_quitos_safe_area_is_one_piece_that_holds_its_share(quito):
    cell = "round(100 * lateral_g::DOUBLE) AS x, round(100 * longitudinal_g::DOUBLE) AS y"
    cells = run_query(quito, f"SELECT {cell} FROM safe_area")
    outline = shapely.union_all([shapely.box(x, y, x + 1, y + 1) for x, y in cells])
    assert (outline.geom_type, len(outline.interiors)) == ("Polygon", 0)
    samples, safe = run_query(quito, f"SELECT {cell} FROM cleaned_accelerations"), set(cells)
    assert 0.945 <= sum(sample in safe for sample in samples) / len(samples) <= 0.95


def test_omahas_one_car_has_features_and_a_reason_for_no_score(real_data, tmp_path):
    with duckdb.connect(
        build_warehouse(real_data / "omaha", tmp_path), read_only=True
    ) as warehouse:
        ((status, reason),) = warehouse.sql("SELECT status, reason FROM driver_status").fetchall()
        ((distance_km,),) = warehouse.sql("SELECT distance_km FROM driver_features").fetchall()
    assert status == "unscored"
    assert "drivers" in reason
    assert distance_km == pytest.approx(370, rel=0.05)
