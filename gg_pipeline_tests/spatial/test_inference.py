import numpy as np
import pandas as pd
import pytest

from gg_pipeline.schemas.spatial import JUNCTION_EVIDENCE
from gg_pipeline.spatial import extract_junction_evidence, find_intersections
from gg_pipeline_tests.spatial.builders import (
    ORIGINS,
    SETTINGS,
    assert_positions,
    build_path,
    build_samples,
    compute_distances_m,
    to_positions,
)


def infer_intersections(trips, **options):
    return find_intersections(
        extract_junction_evidence(build_samples(trips, **options)), None, SETTINGS
    )


@pytest.mark.parametrize("origin", ORIGINS)
@pytest.mark.parametrize("every_s", [1, 3, 6])
def test_one_drive_shows_its_corners(origin, every_s):
    trip = build_path(-410, 0, 300j, 500 + 300j)[::every_s]
    samples = build_samples([trip], origin)
    samples["recorded_at"] += pd.to_timedelta(np.arange(len(trip)) * (every_s - 1), "s")
    found = find_intersections(extract_junction_evidence(samples), None, SETTINGS)
    assert_positions(found, [0, 300j], tolerance_m=8, origin=origin)


@pytest.mark.parametrize(
    "trip",
    [
        pytest.param(100 * np.exp(1j * np.arange(0, 3, 0.08)), id="bend"),
        pytest.param(build_path(-400, 0, -400 + 5j), id="U-turn"),
        pytest.param(build_path(20j, 20j, 0, 500, 500 + 20j, 500 + 20j), id="parking"),
        pytest.param(build_path(-400, 0, 400j, speed_mps=25), id="too fast to be a turn"),
    ],
)
def test_non_junction_paths_give_no_intersection(trip):
    assert infer_intersections([trip] * 5).empty


def test_a_stop_counts_only_when_it_recurs():
    stopping = build_path(-400, -12, -12, 400)
    assert infer_intersections([stopping, build_path(-400, 400)]).empty
    assert_positions(infer_intersections([stopping] * 3), [0], tolerance_m=3)


def test_a_queue_belongs_to_the_junction_ahead():
    assert_positions(
        infer_intersections([build_path(-400, -60, -60, 0, 400j)] * 5), [0], tolerance_m=8
    )


def test_short_blocks_keep_their_corners():
    steps = np.arange(5) * 55
    corners = np.repeat((steps[:, None] + 1j * steps).ravel(), 30)
    evidence = pd.DataFrame({"is_turn": True, "bearing_deg": 0.0, **to_positions(corners)})
    assert_positions(find_intersections(evidence, None, SETTINGS), corners[::30])


def test_evidence_of_a_trip_is_independent_of_other_trips():
    random = np.random.default_rng(0)
    trips = [build_path(*np.repeat(random.normal(0, 3000, (6, 2)) @ [1, 1j], 2)) for _ in range(30)]
    trips[3:5] = [trips[3][:1], trips[4][:9]]
    samples = build_samples([trip + random.normal(0, 1, len(trip)) for trip in trips])
    samples.loc[::97, "latitude_deg"] = np.nan
    per_trip = [extract_junction_evidence(trip) for _, trip in samples.groupby("trip_id")]
    combined = extract_junction_evidence(samples)
    assert len(combined) > 100
    pd.testing.assert_frame_equal(
        combined, pd.concat(per_trip, ignore_index=True), check_exact=True
    )


def test_no_positions_give_no_evidence():
    samples = build_samples([build_path(0, 400, 400j)]).assign(
        latitude_deg=np.nan, longitude_deg=np.nan
    )
    expected = JUNCTION_EVIDENCE.empty()
    pd.testing.assert_frame_equal(extract_junction_evidence(samples), expected)
    pd.testing.assert_frame_equal(extract_junction_evidence(samples[:0]), expected)


def build_grid_evidence(event_count):
    """Turns and queues at a grid's junctions, and stray stops and turns all along its streets."""
    random = np.random.default_rng(1)
    junctions = (np.arange(10)[:, None] * 120 + np.arange(10) * 120j).ravel()
    course = 1j ** random.integers(4, size=event_count)
    kind = random.choice(4, event_count, p=[0.4, 0.35, 0.24, 0.01])
    queue_m, stray_m = random.exponential(15, event_count), random.uniform(0, 120, event_count)
    short_m = np.choose(kind, [0, queue_m, stray_m, stray_m])
    noise_m = random.normal(0, 4, (event_count, 2)) @ [1, 1j]
    return junctions, pd.DataFrame(
        {
            "is_turn": kind % 3 == 0,
            **to_positions(random.choice(junctions, event_count) - short_m * course + noise_m),
            "bearing_deg": (90 - np.angle(course, deg=True)) % 360,
        }
    )


@pytest.mark.parametrize("event_count", [20_000, 1_000_000])
def test_more_evidence_neither_merges_nor_invents_junctions(event_count):
    junctions, evidence = build_grid_evidence(event_count)
    distance_m = compute_distances_m(
        find_intersections(evidence, None, SETTINGS), to_positions(junctions)
    )
    assert distance_m.min(axis=0).max() < 8
    assert len(distance_m) <= 1.1 * len(junctions)


def test_ids_are_stable_under_row_order_and_added_evidence():
    _, evidence = build_grid_evidence(50_000)
    found = find_intersections(evidence, None, SETTINGS)
    pd.testing.assert_frame_equal(find_intersections(evidence[::-1], None, SETTINGS), found)
    earlier = find_intersections(evidence[:-100], None, SETTINGS)
    assert found["intersection_id"].isin(earlier["intersection_id"]).mean() > 0.95
