import numpy as np
import pytest
import shapely

from gg_pipeline import risk
from gg_pipeline.settings import RiskSettings
from gg_pipeline_tests.risk.fleets import (
    SETTINGS,
    build_profiles,
    build_samples,
    simulate_point_fleet,
    simulate_samples,
)


def fit_area_and_share(fleet, settings=SETTINGS):
    area = risk.fit_safe_area(build_profiles(fleet), settings)
    risky = [area.is_risky(s["lateral_g"], s["longitudinal_g"]) for s in fleet.values()]
    point_count = sum(samples["lateral_g"].count() for samples in fleet.values())
    return area, 1 - np.concatenate(risky).sum() / point_count


def assert_connected(area):
    outline = area.outline()
    assert outline.geom_type == "Polygon"
    assert not outline.interiors
    assert outline.area == pytest.approx(len(area.to_table()) * 0.01**2)


@pytest.mark.parametrize("shape", ["normal", "laplace"])
@pytest.mark.parametrize(
    "boldnesses", [[1], [1, 1, 3], [1] * 8 + [1.4, 2], np.linspace(0.7, 2, 20)], ids=len
)
def test_the_area_is_connected_and_holds_just_under_95_percent(shape, boldnesses):
    area, safe_share = fit_area_and_share(simulate_point_fleet(boldnesses, shape=shape, trips=3))
    assert 0.945 <= safe_share <= 0.95
    assert_connected(area)


def test_real_drives_give_a_connected_area(quito):
    area, safe_share = fit_area_and_share(quito)
    assert 0.945 <= safe_share <= 0.95
    assert_connected(area)


def test_a_gaussian_gives_its_confidence_ellipse():
    area, _ = fit_area_and_share(
        simulate_point_fleet([1], shape="normal", trips=200), RiskSettings(safe_share=0.9)
    )
    ellipse_g2 = np.pi * 0.04 * 0.05 * -2 * np.log(0.1)
    assert area.outline().area == pytest.approx(ellipse_g2, rel=0.02)


@pytest.mark.parametrize("step_g", [0.0142, 0.0283, 0.0456])
def test_a_quantised_sensor_leaves_no_gaps_in_the_area(step_g):
    samples = simulate_samples(1.3, 0, trips=40)
    samples["longitudinal_g"] = (samples["longitudinal_g"] / step_g).round() * step_g
    area, safe_share = fit_area_and_share({"a": samples})
    assert 0.945 <= safe_share <= 0.95
    assert area.outline().area > 0.85 * area.outline().convex_hull.area


def test_table_outline_and_is_risky_agree(result):
    area = result.area
    points = np.random.default_rng(0).uniform(-0.4, 0.4, (5000, 2))
    inside = shapely.contains_xy(area.outline(), *points.T)
    assert (inside != area.is_risky(*points.T)).all()
    assert not area.is_risky(*area.to_table().to_numpy().T).any()
    assert area.is_risky([np.nan, 9.0, 0.0], [0.0, -9.0, 0.0]).tolist() == [False, True, False]
    assert risk.SafeArea.model_validate_json(area.model_dump_json()) == area


def test_a_constant_signal_still_gives_an_area():
    area, safe_share = fit_area_and_share({"a": build_samples(np.zeros((500, 2)))})
    assert safe_share == 1
    assert_connected(area)


def test_features_match_the_naive_formulas(fleet, result):
    for row in result.driver_features.itertuples():
        samples = fleet[row.driver_id].dropna(subset="lateral_g")
        points = samples[["lateral_g", "longitudinal_g"]].to_numpy(float)
        distances = np.linalg.norm(points - points.mean(axis=0), axis=1)
        assert row.instability_g == pytest.approx(distances.mean(), rel=2e-4)
        assert row.risky_share == pytest.approx(result.area.is_risky(*points.T).mean())
        assert row.distance_km == pytest.approx(samples["speed_mps"].sum() / 1000, rel=1e-4)
