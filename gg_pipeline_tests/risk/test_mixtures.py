import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from gg_pipeline import risk
from gg_pipeline.risk.em import VARIANCE_FLOOR_G2
from gg_pipeline.risk.mixtures import MIXTURE_COLUMNS, sweep_mixtures
from gg_pipeline.risk.patterns import Thresholds, name_patterns
from gg_pipeline.risk.risk_index import compute_risk_components, compute_risk_index
from gg_pipeline.schemas.table import PATTERNS
from gg_pipeline.settings import RiskSettings
from gg_pipeline.simulation import Driver
from gg_pipeline_tests.risk.fleets import assess, simulate_cleaned_fleet, simulate_point_fleet

FIXED_THRESHOLDS = Thresholds(lateral_g=0.05, longitudinal_g=0.03)


def compute_densities(mixture, points):
    return np.array(
        [
            weight * multivariate_normal([x, y], [[xx, xy], [xy, yy]]).pdf(points)
            for weight, x, y, xx, yy, xy in mixture.T
        ]
    )


def select_risky_points(samples, area):
    points = samples[["lateral_g", "longitudinal_g"]].to_numpy()
    return points[area.is_risky(*points.T)]


def test_table_i_is_reproduced():
    percent = [13.25, 12.38, 7.11, 13.83, 12.36, 3.86, 15.49, 10.56, 9.44, 1.73]
    lateral_g = np.array([0.05, 0.03, 0.02, 0.11, 0.16, 0.28, -0.06, -0.13, -0.17, -0.3])
    longitudinal_g = np.array([0.26, 0.31, 0.36, 0.21, 0.24, 0.15, 0.28, 0.24, 0.28, 0.21])
    names = ["acceleration", "left_turn_acceleration", "right_turn_acceleration"]
    patterns = name_patterns(lateral_g, longitudinal_g, FIXED_THRESHOLDS)
    assert patterns.tolist() == np.repeat(names, [3, 3, 4]).tolist()
    gmms = pd.DataFrame({"lateral_g": lateral_g, "longitudinal_g": longitudinal_g}).assign(
        driver_id="44", weight=np.divide(percent, 100), pattern=patterns
    )
    risk_index = compute_risk_index(0.5, gmms["weight"], gmms[["lateral_g", "longitudinal_g"]])
    assert risk_index == pytest.approx(0.5 * 0.2904, abs=5e-5)
    contributions = compute_risk_components(gmms).set_index("pattern")["contribution"]
    assert contributions[names].tolist() == pytest.approx([0.3418, 0.2779, 0.3803], abs=1e-4)


def test_table_iii_names_all_eight_patterns():
    lateral_g = np.array([0, -0.05, 0.2, -0.2, 0.2, 0.2, -0.2, -0.2])
    longitudinal_g = np.array([0.2, -0.2, 0.03, -0.03, 0.2, -0.2, 0.2, -0.2])
    assert tuple(name_patterns(lateral_g, longitudinal_g, FIXED_THRESHOLDS)) == PATTERNS


def test_percentile_thresholds_come_from_the_fleet():
    settings = RiskSettings(pattern_thresholds="percentile", max_components=10)
    result = assess(simulate_point_fleet([1, 1, 1.5, 1.5]), settings)
    thresholds, gmms = result.reference.thresholds, result.driver_gmms
    assert thresholds.lateral_g == pytest.approx(gmms["lateral_g"].abs().quantile(0.1))
    straight = gmms["pattern"].isin(["acceleration", "braking"])
    assert straight.mean() == pytest.approx(0.1, abs=0.03)


def test_planted_components_are_found():
    random = np.random.default_rng(0)
    centres = np.array([[-0.3, 0.1], [0.0, -0.3], [0.3, 0.2]])
    points = centres.repeat([500, 1500, 3000], axis=0) + random.normal(0, 0.03, (5000, 2))
    sweep = sweep_mixtures(*points.astype(np.float32).T, 30)
    mixture = sweep.mixtures[sweep.chosen]
    mixture = mixture[:, np.argsort(mixture[0])]
    assert mixture[0] == pytest.approx([0.1, 0.3, 0.6], abs=0.005)
    assert pytest.approx(centres, abs=0.005) == mixture[1:3].T
    naive = -2 * np.log(compute_densities(mixture, points).sum(axis=0)).sum() + 17 * np.log(5000)
    assert sweep.bic[2] == pytest.approx(naive, abs=5)


def test_likelihood_is_that_of_scikit_learn(city, result):
    count = 4000
    samples = simulate_cleaned_fleet([Driver("bold", 1.9, "braking")], city, hours=count / 450)[
        "bold"
    ]
    points = select_risky_points(samples, result.area)[:count]
    assert len(points) == count
    sweep = sweep_mixtures(*points.T, 30)
    points = points.astype(float)
    for size in (5, 10, 20, 30):
        oracle = GaussianMixture(size, reg_covar=VARIANCE_FLOOR_G2, random_state=0).fit(points)
        likelihood = np.log(compute_densities(sweep.mixtures[size - 1], points).sum(axis=0)).mean()
        assert likelihood > oracle.score(points) - 0.03


def test_the_count_is_the_first_from_the_knee_that_keeps_the_magnitude(result):
    for _, curve in result.bic_curves.groupby("driver_id"):
        from_knee = curve[curve["knee"].cummax()]
        assert from_knee[from_knee["magnitude_ratio"] >= 0.95]["chosen"].iloc[0]
    chosen = result.bic_curves.query("chosen")["components"]
    assert chosen.tolist() == result.driver_gmms.groupby("driver_id").size().tolist()


_G = st.floats(-3, 3, width=32)


@given(st.lists(st.tuples(_G, _G, st.integers(1, 2000)), min_size=1, max_size=40))
def test_any_points_give_a_valid_mixture(repeated):
    *axes, times = np.transpose(repeated)
    points = np.repeat(axes, times.astype(int), axis=1).astype(np.float32)
    sweep = sweep_mixtures(*points, 30)
    assert np.isfinite(sweep.bic).all()
    weight, x, y, xx, yy, xy = sweep.mixtures[sweep.chosen]
    assert weight.sum() == pytest.approx(1, abs=1e-4)
    assert (xx * yy > xy**2).all()
    assert [weight @ x, weight @ y] == pytest.approx(points.mean(axis=1, dtype=float), abs=1e-4)


def test_a_risky_sample_takes_the_pattern_of_its_most_probable_component(result):
    gmms = result.driver_gmms.query("driver_id == 'driver-02'")
    labels = risk.label_risky_samples(result.risky_samples, gmms)
    is_own = result.risky_samples["driver_id"] == "driver-02"
    points = result.risky_samples.loc[is_own, ["lateral_g", "longitudinal_g"]]
    components = compute_densities(gmms[MIXTURE_COLUMNS].to_numpy().T, points).argmax(axis=0)
    assert np.take(PATTERNS, labels[is_own]).tolist() == gmms["pattern"].iloc[components].tolist()
    assert (labels[~is_own] == -1).all()
