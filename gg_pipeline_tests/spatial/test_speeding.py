import numpy as np
import pandas as pd
import pytest

from gg_pipeline.schemas.speeding import (
    DRIVER_SPEEDING,
    LIMIT_COVERAGE,
    MONTHLY_SPEEDING,
    SPEEDING_EPISODES,
)
from gg_pipeline.spatial import (
    build_road_segments,
    detect_speeding,
    find_speed_limits,
    summarize_speeding,
)
from gg_pipeline_tests.spatial.builders import (
    ORIGINS,
    assert_matches_schema,
    assert_positions,
    build_path,
    build_roads,
    build_samples,
    concatenate_drivers,
    to_positions,
)

MAIN_ROAD = np.array([-500, 100_000])


def build_segments(*lines, **attributes):
    return build_road_segments(build_roads(*lines, **attributes))


def build_signs(points_m, limits_kmh, **columns):
    return pd.DataFrame({**to_positions(points_m), "limit_kmh": limits_kmh, **columns})


def build_eastward_trip(*phases, limit_kmh=np.nan):
    """Return 1 Hz samples from `phases`, each a pair of seconds and km/h."""
    speed_mps = np.concatenate([np.full(seconds, kmh / 3.6) for seconds, kmh in phases])
    return build_samples([np.cumsum(speed_mps) - speed_mps / 2]).assign(
        speed_mps=speed_mps.astype(np.float32), speed_limit_kmh=np.float32(limit_kmh)
    )


def find_episodes(samples, segments=None, signs=None):
    return detect_speeding(samples, find_speed_limits(samples, segments, signs))[SPEEDING_EPISODES]


def get_limits_at(points_m, path_m, segments=None, signs=None):
    """Return the limit at the sample of `path_m` nearest to each of `points_m`; 0 if unknown."""
    limit_kmh = find_speed_limits(build_samples([path_m]), segments, signs).limit_kmh
    return np.nan_to_num(limit_kmh[np.abs(path_m[:, None] - points_m).argmin(axis=0)]).tolist()


@pytest.mark.parametrize(
    ("seconds", "speed_kmh", "expected_count"), [(10, 55.1, 1), (9, 90, 0), (100, 55, 0)]
)
def test_speeding_is_ten_seconds_at_more_than_five_kmh_over(seconds, speed_kmh, expected_count):
    samples = build_eastward_trip((20, 40), (seconds, speed_kmh), (20, 40), limit_kmh=50)
    assert len(find_episodes(samples)) == expected_count


def test_an_episode_reports_its_start_extent_and_peak():
    samples = build_eastward_trip((20, 36), (10, 72), (1, 90), (9, 72), (20, 36), limit_kmh=50)
    episodes = find_episodes(samples)
    assert_matches_schema(episodes, SPEEDING_EPISODES)
    assert_positions(episodes, [412.5])
    assert episodes["started_at"].item() == samples["recorded_at"][20]
    columns = ["duration_s", "distance_km", "limit_kmh", "max_speed_kmh"]
    assert list(episodes.loc[0, columns]) == pytest.approx([20, 0.405, 50, 90])


@pytest.mark.parametrize("interval_s", [1, 10, 30])
@pytest.mark.parametrize("source", ["recording", "sign", "map"])
def test_planted_distance_is_measured_at_any_interval_from_any_source(interval_s, source):
    phases = [phase for seconds in range(61, 200, 13) for phase in ((107, 48), (seconds, 72))]
    samples = build_eastward_trip(*phases, (60, 48), limit_kmh=50 if source == "recording" else 0)
    episodes = find_episodes(
        samples[::interval_s],
        build_segments(MAIN_ROAD, maxspeed=[50]) if source == "map" else None,
        build_signs(np.arange(100, 50_000, 900) - 5j, 50) if source == "sign" else None,
    )
    assert list(episodes["limit_source"]) == [source] * 11
    planted_km = sum(seconds for seconds, kmh in phases if kmh == 72) * 0.02
    assert episodes["distance_km"].sum() == pytest.approx(planted_km, rel=0.05)


def test_one_fast_fix_needs_confirmation_from_the_positions():
    burst = build_eastward_trip((59, 45), (3, 80), (60, 45), limit_kmh=50)
    assert find_episodes(burst[::30]).empty
    sustained = build_eastward_trip((35, 45), (50, 80), (60, 45), limit_kmh=50)
    assert list(find_episodes(sustained[::30])["duration_s"]) == [30]


@pytest.mark.parametrize(("hidden_kmh", "expected_s"), [(20, []), (80, [68])])
def test_a_dropout_counts_only_if_the_positions_show_speeding(hidden_kmh, expected_s):
    phases = (200, 40), (4, 80), (60, hidden_kmh), (4, 80), (200, 40)
    samples = build_eastward_trip(*phases, limit_kmh=50).drop(range(204, 264))
    assert list(find_episodes(samples)["duration_s"]) == expected_s


def test_episodes_do_not_span_trips_or_drivers():
    samples = build_eastward_trip((6, 80), limit_kmh=50)
    assert find_episodes(concatenate_drivers({"a": samples, "b": samples})).empty


def test_ids_are_unique_and_survive_added_samples():
    samples = build_eastward_trip((50, 40), (100, 80), (50, 40), (30, 80))
    segments = build_segments([-500, 1000], [1000, 9000], maxspeed=[100, 50])
    both = find_episodes(concatenate_drivers({"a": samples, "b": samples}), segments)
    assert both["event_id"].nunique() == 4
    for first_row in range(5):
        partial = find_episodes(samples[first_row:120], segments)
        assert list(partial["event_id"]) == [both["event_id"][0]]


@pytest.mark.parametrize("interval_s", [1, 10, 30])
@pytest.mark.parametrize("gap_m", [15, 25])
@pytest.mark.parametrize("main_limit", [100, None])
def test_a_slower_parallel_road_or_its_signs_cause_no_speeding(interval_s, gap_m, main_limit):
    samples = build_eastward_trip((1800, 98))
    # An offset towards the parallel road, a slow drift, and white noise.
    noise_m = 3 + 3 * np.sin(np.arange(1800) / 40) + np.random.default_rng(0).normal(0, 2, 1800)
    samples["latitude_deg"] += noise_m / 111_195
    segments = build_segments(MAIN_ROAD, MAIN_ROAD + gap_m * 1j, maxspeed=[main_limit, 30])
    signs = build_signs(np.arange(100, 50_000, 700) + (gap_m + 3) * 1j, 30)
    limits = find_speed_limits(samples[::interval_s], segments, signs)
    assert detect_speeding(samples[::interval_s], limits)[SPEEDING_EPISODES].empty
    assert np.mean(limits.limit_kmh == 100) == pytest.approx(float(bool(main_limit)), abs=0.02)


@pytest.mark.parametrize("origin", ORIGINS)
def test_the_limit_is_that_of_the_direction_of_travel(origin):
    tags = {"maxspeed:forward": [50, 20], "maxspeed:backward": [70, 20]}
    segments = build_segments([-900, 900], [-900j, 900j], origin=origin, **tags)
    samples = build_samples([build_path(-400, 400), build_path(400, -400)], origin)
    assert list(find_speed_limits(samples, segments).limit_kmh) == [50] * 100 + [70] * 100


def test_the_opposite_carriageway_is_not_matched_even_if_nearer():
    segments = build_segments(
        MAIN_ROAD - 12j, MAIN_ROAD[::-1] + 1j, maxspeed=[60, 100], oneway=["yes", "yes"]
    )
    assert get_limits_at([200], build_path(0, 400), segments) == [60]


def test_the_limit_is_unknown_off_the_map():
    segments = build_segments([0, 500], [500 + 25j, 1000 + 25j], maxspeed=[50, 50])
    assert get_limits_at([250, 750, 9000], build_path(0, 10_000), segments) == [50, 0, 0]


def test_the_recording_precedes_signs_and_signs_precede_the_map_until_it_changes():
    path_m = build_path(0, 1600)
    samples = build_samples([path_m])
    samples.loc[50:59, "speed_limit_kmh"] = 20
    segments = build_segments([0, 1000], [1000, 2000], maxspeed=[50, 80])
    limits = find_speed_limits(samples, segments, build_signs([204 - 4j], 30))
    assert list(limits.limit_kmh[[20, 30, 55, 100, 150]]) == [50, 30, 20, 30, 80]
    assert list(limits.source_index[[20, 30, 55, 100, 150]]) == [2, 1, 0, 1, 2]
    assert list(np.flatnonzero(limits.is_sign_pass)) == [26]


@pytest.mark.parametrize(
    ("signs", "expected"),
    [
        pytest.param(build_signs([100], 50), [0, 50, 50, 0, 0], id="range"),
        pytest.param(build_signs([100, 1000], [50, 30]), [0, 50, 30, 30, 0], id="next sign"),
        pytest.param(build_signs([2900], 50), [0] * 5, id="turn"),
        pytest.param(build_signs([95 - 4j, 105 + 9j], [50, 90]), [0, 90, 90, 0, 0], id="pair"),
        pytest.param(build_signs([100], 50, bearing_deg=270), [0] * 5, id="oncoming"),
        pytest.param(build_signs([100], 50, bearing_deg=80), [0, 50, 50, 0, 0], id="facing"),
        pytest.param(build_signs([100, 900 + 25j], [50, 30]), [0, 50, 50, 0, 0], id="far lower"),
        pytest.param(build_signs([100, 900 + 25j], [50, 90]), [0, 50, 0, 0, 0], id="far higher"),
    ],
)
def test_extent_of_a_signs_limit(signs, expected):
    path_m = build_path(0, 3000, 3000 + 500j)
    assert get_limits_at([50, 500, 1500, 2500, 3000 + 200j], path_m, signs=signs) == expected


def test_a_sign_on_a_mapped_side_street_is_ignored():
    segments = build_segments(MAIN_ROAD, [200, 200 + 300j])
    assert get_limits_at([400], build_path(0, 800), segments, build_signs([203 + 12j], 30)) == [0]


def test_shares_are_null_without_a_known_limit_and_ignore_excluded_events():
    phases = (100, 36), (20, 72), (100, 36), (30, 72), (100, 36)
    samples = concatenate_drivers(
        {"a": build_eastward_trip(*phases, limit_kmh=50), "b": build_eastward_trip(*phases)}
    )
    detected = detect_speeding(samples, find_speed_limits(samples))
    trips = pd.DataFrame({"driver_id": ["a", "b"], "trip_id": "t0", "utc_offset_s": 7200})
    trips["started_at"] = pd.Timestamp("2025-05-31T23:00Z")
    events = detected[SPEEDING_EPISODES].assign(excluded=[False, True], near_trip_end=False)
    tables = summarize_speeding(events, detected[LIMIT_COVERAGE], trips)
    for table, rows in tables.items():
        assert_matches_schema(rows, table)
    totals = tables[DRIVER_SPEEDING].drop(columns="driver_id").to_numpy()
    np.testing.assert_allclose(totals, [[4, 0.4, 0.1, 1], [0, 0, np.nan, 0]], rtol=1e-6)
    assert list(tables[MONTHLY_SPEEDING]["month"].astype(str)) == ["2025-06-01"] * 2


@pytest.mark.parametrize("row_count", [0, 1, 2, 40])
@pytest.mark.parametrize("missing_column", ["latitude_deg", "speed_mps", "lateral_g"])
def test_short_or_incomplete_trips_give_valid_tables(row_count, missing_column):
    samples = build_eastward_trip((40, 40))[:row_count].assign(**{missing_column: np.nan})
    segments = build_segments(MAIN_ROAD, maxspeed=[50])
    limits = find_speed_limits(samples, segments, build_signs([5, 9000j], 50))
    for table, rows in detect_speeding(samples, limits).items():
        assert_matches_schema(rows, table)
