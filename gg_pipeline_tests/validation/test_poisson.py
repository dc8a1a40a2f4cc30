import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import t
from sklearn.metrics import auc

from gg_pipeline.validation import compute_gini, fit_poisson
from gg_pipeline.validation.poisson import estimate_crashes_needed
from gg_pipeline_tests.validation.fleets import (
    build_months,
    draw_crashes,
    run_claims,
    simulate_trips,
)


@pytest.mark.parametrize(("crash_count", "frailty"), [(25, 0), (2000, 0.8)])
def test_the_fit_and_the_published_interval_match_statsmodels(crash_count, frailty):
    rng = np.random.default_rng(0)
    trips = simulate_trips(rng, driver_count=40)
    crashes = draw_crashes(rng, trips, crash_count, rate_ratio=1.5, frailty=frailty)
    months = build_months(trips, crashes)
    counts, distance_km = months["crash_count"].to_numpy(), months["distance_km"].to_numpy()
    predictor = np.log2(months["relative_risk"].to_numpy())
    options = {"family": sm.families.Poisson(), "offset": np.log(distance_km)}
    design, groups = sm.add_constant(predictor), months["driver_id"].to_numpy(int)
    glm = sm.GLM(counts, design, **options).fit()
    gee = sm.GEE(counts, design, groups, **options).fit(cov_type="bias_reduced")

    fit = fit_poisson(counts, predictor, distance_km, groups)
    assert [fit.intercept, fit.slope] == pytest.approx(glm.params, rel=1e-6)
    assert fit.model_error == pytest.approx(glm.bse[1], rel=1e-4)
    assert fit.clustered_error == pytest.approx(gee.bse[1], rel=1e-4)
    assert fit.predict_crashes(predictor, distance_km) == pytest.approx(glm.mu, rel=1e-5)

    margin = t.ppf(0.975, 39) * max(glm.bse[1], gee.bse[1])
    row, _ = run_claims(trips, crashes)
    assert row[["rate_ratio_low", "rate_ratio", "rate_ratio_high"]].tolist() == pytest.approx(
        np.exp(glm.params[1] + np.array([-margin, 0, margin])), rel=1e-4
    )


def test_the_gini_index_is_twice_the_area_above_the_lorenz_curve():
    rng = np.random.default_rng(0)
    prediction = rng.random(200)
    counts = rng.poisson(prediction)
    lorenz = np.append(0, counts[np.argsort(prediction)].cumsum() / counts.sum())
    expected = 1 - 2 * auc(np.linspace(0, 1, 201), lorenz)
    assert compute_gini(counts, prediction) == pytest.approx(expected)
    assert compute_gini(counts, np.ones(200)) == 0


def test_the_estimated_crash_count_gives_80_percent_power():
    rng = np.random.default_rng(0)
    predictor, distance_km = rng.normal(0, 1.5, 400), rng.lognormal(6, 0.5, 400)
    crash_count = estimate_crashes_needed(predictor, distance_km, 1.25)
    weight = distance_km * 1.25**predictor
    draws = rng.poisson(crash_count * weight / weight.sum(), (200, 400))
    fits = [fit_poisson(counts, predictor, distance_km, np.arange(400)) for counts in draws]
    assert np.mean([fit.compute_rate_ratio()[1] > 1 for fit in fits]) == pytest.approx(0.8, abs=0.1)
