import json

import numpy as np
import pandas as pd
import pytest

from gg_pipeline.io.roads import read_roads
from gg_pipeline.schemas.spatial import INTERSECTIONS, JUNCTION_EVIDENCE
from gg_pipeline.simulation import City
from gg_pipeline.spatial import (
    extract_junction_evidence,
    find_intersections,
)
from gg_pipeline_tests.spatial.builders import (
    ORIGINS,
    SETTINGS,
    assert_positions,
    build_path,
    build_roads,
    build_samples,
    compute_distances_m,
)

EAST_WEST, NORTH_SOUTH = [-100, 100], [-100j, 100j]


def find_mapped_intersections(roads):
    return find_intersections(JUNCTION_EVIDENCE.empty(), roads, SETTINGS)


def build_grid_lines(block_m, streets):
    steps = np.arange(-1, streets + 1) * block_m
    return [
        line for offset_m in steps[1:-1] for line in (steps + 1j * offset_m, offset_m + 1j * steps)
    ]


@pytest.mark.parametrize("roads", [None, read_roads([])[0], build_roads(EAST_WEST)])
def test_nothing_gives_an_empty_table(roads):
    pd.testing.assert_frame_equal(find_mapped_intersections(roads), INTERSECTIONS.empty())


@pytest.mark.parametrize("origin", ORIGINS)
@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        pytest.param([[-100, 0, 100], [-100j, 0, 100j]], [0], id="shared vertex"),
        pytest.param([EAST_WEST, NORTH_SOUTH], [0], id="crossing"),
        pytest.param([EAST_WEST, [0, 100j]], [0], id="touching"),
        pytest.param([EAST_WEST, [1j, 100j]], [1j], id="stopping short"),
        pytest.param([EAST_WEST, [-1j, 100j]], [0], id="overshooting"),
        pytest.param([EAST_WEST, [15j, 100j]], [], id="dead end"),
        pytest.param([[-100, 0], [0, 100j]], [], id="corner"),
        pytest.param([[-100, 1], [-1j, 100j]], [], id="untidy corner"),
        pytest.param([[-100, 0, 100], [100, 0, -100]], [], id="both directions"),
        pytest.param([[-100, 0, 100], [-100, -50 + 0.2j, 0, 100]], [], id="drawn twice"),
        pytest.param([[-100, 50], [-50, 100]], [], id="overlapping"),
        pytest.param([[0], [500j]], [0, 500j], id="points"),
    ],
)
def test_drawn_streets(lines, expected, origin):
    assert_positions(
        find_mapped_intersections(build_roads(*lines, origin=origin)), expected, origin=origin
    )


@pytest.mark.parametrize("lines", [[EAST_WEST, NORTH_SOUTH], [[-100, 0, 100], [-100j, 0, 100j]]])
@pytest.mark.parametrize(
    ("attributes", "junctions"),
    [
        ({"bridge": ["yes", None]}, 0),
        ({"tunnel": [False, True]}, 0),
        ({"layer": [0, 1]}, 0),
        ({"bridge": ["no", "F"], "Layer": ["Roads", "Roads"]}, 1),
    ],
)
def test_bridges_are_not_junctions(lines, attributes, junctions):
    assert len(find_mapped_intersections(build_roads(*lines, **attributes))) == junctions


def test_a_bridge_may_end_at_a_junction():
    assert_positions(
        find_mapped_intersections(build_roads([-100, 0, 100], [0, 100j], bridge=[None, "yes"])), [0]
    )


def test_openstreetmap_streets_meet_only_at_nodes():
    assert find_mapped_intersections(build_roads(EAST_WEST, NORTH_SOUTH, drawing=-1)).empty


def test_a_routable_network_keeps_its_unmarked_bridges_but_joins_a_drawing():
    overpass = [50 - 50j, 50 + 50j]
    assert len(find_mapped_intersections(build_roads(*build_grid_lines(100, 8), overpass))) == 64
    assert (
        len(
            find_mapped_intersections(
                pd.concat(
                    [build_roads(*build_grid_lines(100, 8)), build_roads(overpass, drawing=1)]
                )
            )
        )
        == 65
    )


def test_two_dual_carriageways_make_one_named_intersection():
    lines = [np.add(EAST_WEST, side * 1j) for side in (-12, 12)]
    lines += [np.add(NORTH_SOUTH, side) for side in (-12, 12)]
    found = find_mapped_intersections(
        build_roads(*lines, name=["Mill Lane"] * 2 + ["High Street"] * 2)
    )
    assert_positions(found, [0])
    assert found.iloc[0].tolist() == ["N48.00000E9.00000", 48, 9, "map", "High Street & Mill Lane"]


def test_a_roundabout_is_one_intersection():
    ring = 28 * np.exp(2j * np.pi * np.arange(13) / 12)
    arms = [[entry, 4 * entry] for entry in ring[:12:3]]
    assert_positions(
        find_mapped_intersections(build_roads(ring, *arms, junction=["roundabout", *[None] * 4])),
        [0],
    )


def test_a_dense_downtown_is_not_chained_into_one():
    assert len(find_mapped_intersections(build_roads(*build_grid_lines(40, 10)))) == 100
    assert len(find_mapped_intersections(build_roads(*build_grid_lines(20, 10)))) >= 100 / 6


def test_order_and_distant_streets_change_no_id():
    roads = build_roads(*build_grid_lines(20, 6))
    extended_roads = pd.concat([build_roads([900, 1100], [1000 - 99j, 1000 + 99j]), roads[::-1]])
    assert set(find_mapped_intersections(roads)["intersection_id"]) < set(
        find_mapped_intersections(extended_roads)["intersection_id"]
    )


def test_inference_fills_in_only_where_the_map_ends():
    evidence = extract_junction_evidence(
        build_samples([build_path(-300, 50, 50 + 900j, 600 + 900j)])
    )
    found = find_intersections(evidence, build_roads(EAST_WEST, NORTH_SOUTH), SETTINGS)
    assert_positions(found[found["source"] == "map"], [0])
    assert_positions(found[found["source"] == "inferred"], [50 + 900j], tolerance_m=5)


def test_simulated_city(tmp_path):
    city = City(3)
    (tmp_path / "city.json").write_text(json.dumps(city.geojson()))
    found = find_mapped_intersections(read_roads([tmp_path / "city.json"])[0])
    assert len(found) == len(city.junctions)
    assert compute_distances_m(found, city.junctions).min(axis=0).max() < 1


def test_real_extract(real_data):
    found = find_mapped_intersections(read_roads([real_data / "osm" / "columbus.osm.pbf"])[0])
    assert found["intersection_id"].is_unique
    assert found["name"].notna().mean() > 0.95
    assert (found["name"] == "Indianola Avenue & Morse Road").sum() == 1
