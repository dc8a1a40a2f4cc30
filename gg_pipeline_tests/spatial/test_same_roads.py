import numpy as np
import pandas as pd
import pytest

from gg_pipeline.schemas.spatial import ROAD_EXPOSURES
from gg_pipeline.spatial import compare_on_same_roads, sum_road_exposures, summarize_trip_paths
from gg_pipeline.spatial.same_roads import PRIOR_DISTANCE_M
from gg_pipeline_tests.spatial.builders import (
    SETTINGS,
    assert_matches_schema,
    build_path,
    build_samples,
    concatenate_drivers,
)

ROAD = build_path(0, 8000)


def build_driver(risky_step, path_m=ROAD, magnitude_g=0.3, trip_count=5):
    """Return samples of which every `risky_step`-th brakes with `magnitude_g`."""
    samples = build_samples([path_m] * trip_count)
    return samples.assign(longitudinal_g=-magnitude_g * (samples.index % risky_step == 0))


def sum_exposures(fleet):
    samples = concatenate_drivers(fleet)
    risky_samples = samples[samples["longitudinal_g"] < 0]
    return sum_road_exposures(summarize_trip_paths(samples, SETTINGS), risky_samples)


def compare_fleet(fleet):
    relative_risk = np.array(
        [-100 * samples["longitudinal_g"].mean() for samples in fleet.values()]
    )
    scores = pd.DataFrame(
        {
            "driver_id": list(fleet),
            "relative_risk": relative_risk,
            "relative_risk_low": relative_risk / 1.2,
            "relative_risk_high": np.maximum(relative_risk * 1.2, 0.1),
        }
    )
    return compare_on_same_roads(sum_exposures(fleet), scores).set_index("driver_id")


def test_exposures_add_up_over_trips():
    exposures = sum_exposures({"a": build_driver(10, trip_count=1), "b": build_driver(10)})
    assert_matches_schema(exposures, ROAD_EXPOSURES)
    assert exposures["distances_m"][0].sum() == 8000
    assert exposures["risky_sums_mg"][0].sum() == 100 * 300
    for name in ("distances_m", "durations_s", "risky_sums_mg"):
        np.testing.assert_array_equal(exposures[name][1], 5 * exposures[name][0])


def test_the_ratio_matches_the_naive_formula():
    fleet = {
        "a": build_driver(7),
        "b": build_driver(31, ROAD[:600]),
        "c": build_driver(13, ROAD[:90]),
    }
    cells = sum_exposures(fleet).explode(ROAD_EXPOSURES.names[1:]).set_index("driver_id")
    others = cells.drop("a").groupby("cell_ids").sum()
    fleet_rate = others["risky_sums_mg"].sum() / others["distances_m"].sum()
    expected = compared_m = 0
    for cell in cells.loc["a"].itertuples():
        risk = others["risky_sums_mg"].get(cell.cell_ids, 0)
        distance_m = others["distances_m"].get(cell.cell_ids, 0)
        rate = (risk + PRIOR_DISTANCE_M * fleet_rate) / (distance_m + PRIOR_DISTANCE_M)
        expected += cell.distances_m * rate
        compared_m += cell.distances_m * (distance_m > 0)
    row = compare_fleet(fleet).loc["a"]
    assert row["road_relative_risk"] == pytest.approx(
        cells.loc["a", "risky_sums_mg"].sum() / expected
    )
    assert row["road_compared_share"] == pytest.approx(compared_m / 40_000)
    assert row["road_compared_share"] == pytest.approx(0.6, abs=0.02)


@pytest.mark.parametrize("hard_road", [ROAD + 900j, ROAD[::-1]], ids=["other road", "reverse"])
def test_the_road_cancels_and_the_driver_remains(hard_road):
    fleet = {f"easy{n}": build_driver(21) for n in range(3)}
    fleet |= {f"hard{n}": build_driver(7, hard_road) for n in range(3)}
    fleet["easy_bold"] = build_driver(21, magnitude_g=0.6)
    fleet["hard_bold"] = build_driver(7, hard_road, magnitude_g=0.6)
    ratios = compare_fleet(fleet)["road_relative_risk"]
    expected = [2, 2, 0.75, 0.75]
    assert list(ratios[["easy_bold", "hard_bold", "easy0", "hard0"]]) == pytest.approx(
        expected, rel=0.08
    )


def test_roads_that_nobody_else_drove_are_compared_by_speed():
    fast_road = build_path(0, 72_000, speed_mps=24)
    fleet = {
        "slow": build_driver(5),
        "fast": build_driver(50, fast_road + 900j).assign(speed_mps=np.float32(24)),
        "alone": build_driver(25, fast_road + 5000j).assign(speed_mps=np.float32(24)),
    }
    row = compare_fleet(fleet).loc["alone"]
    assert row["road_compared_share"] == 0
    assert row["road_relative_risk"] == pytest.approx(2, rel=0.05)


def test_the_interval_widens_when_there_is_little_to_compare_with():
    def get_interval_ratio(other_count):
        fleet = {f"other{n}": build_driver(101 + 2 * n, trip_count=1) for n in range(other_count)}
        row = compare_fleet(fleet | {"a": build_driver(50)}).loc["a"]
        assert row["road_relative_risk_low"] < row["road_relative_risk"]
        return row["road_relative_risk_high"] / row["road_relative_risk"]

    assert 1 < get_interval_ratio(30) < get_interval_ratio(5) < get_interval_ratio(1)


def test_no_risk_no_positions_and_no_other_driver():
    assert compare_fleet({"a": build_driver(9)})["road_relative_risk"].isna().tolist() == [True]
    unlocated = build_driver(9).assign(latitude_deg=np.nan)
    assert compare_fleet({"a": unlocated}).empty
    rows = compare_fleet(
        {"a": build_driver(9), "b": build_driver(9, magnitude_g=0), "c": unlocated}
    )
    assert list(rows.index) == ["a", "b"]
    assert rows.loc["a", "road_relative_risk":"road_relative_risk_high"].isna().all()
    assert list(rows.loc["b", ["road_relative_risk_low", "road_relative_risk"]]) == [0, 0]
    assert 0 < rows.loc["b", "road_relative_risk_high"] < 1
