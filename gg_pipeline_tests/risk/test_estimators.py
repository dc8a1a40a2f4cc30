"""The scikit-learn estimators."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import estimator_checks_generator

from gg_pipeline import RiskMixture, SafeAreaEstimator
from gg_pipeline_tests.risk.fleets import FAST_SETTINGS, assess, join_samples, simulate_point_fleet

AXES = ["lateral_g", "longitudinal_g"]


def is_caused_by_column_count(error):
    return error is not None and (
        "but must have 2" in str(error)
        or is_caused_by_column_count(error.__cause__ or error.__context__)
    )


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [SafeAreaEstimator(), RiskMixture(3)], ids=repr)
def test_the_estimator_checks_that_use_two_columns(estimator):
    passed_count = 0
    for instance, check in estimator_checks_generator(estimator):
        if check.func.__name__ == "check_array_api_input":
            continue
        try:
            check(instance)
            passed_count += 1
        except (ValueError, AssertionError) as error:
            if not is_caused_by_column_count(error):
                raise
    assert passed_count >= 15


def test_the_estimators_give_the_pipelines_results():
    fleet = simulate_point_fleet([1, 1.1, 1.5])
    result, points_g = assess(fleet), join_samples(fleet)[AXES].to_numpy()
    pipeline = clone(
        make_pipeline(
            FunctionTransformer(np.negative), FunctionTransformer(np.negative), SafeAreaEstimator()
        )
    )
    labels = pipeline.fit(points_g).predict(points_g)
    assert np.array_equal(points_g[labels == -1], result.risky_samples[AXES])

    risky_g = result.risky_samples.query("driver_id == 'd002'")[AXES].to_numpy()
    mixture = clone(RiskMixture(FAST_SETTINGS.max_components)).fit(risky_g)
    expected = result.driver_gmms.query("driver_id == 'd002'")
    assert mixture.weights_ == pytest.approx(expected["weight"].to_numpy())
    assert mixture.means_ == pytest.approx(expected[AXES].to_numpy())
    assert mixture.covariances_[:, 0, 1] == pytest.approx(expected["covariance_g2"].to_numpy())
    assert mixture.bic_ == pytest.approx(
        result.bic_curves.query("driver_id == 'd002'")["bic"].to_numpy()
    )


def test_the_decision_function_is_the_distance_to_the_boundary_in_g():
    points_g = np.random.default_rng(0).normal(0, 0.1, (200_000, 2))
    radius_g = 0.1 * np.sqrt(-2 * np.log(0.05))
    distances_g = SafeAreaEstimator().fit(points_g).decision_function([[0, 0], [0.4, 0]])
    assert distances_g == pytest.approx([radius_g, radius_g - 0.4], abs=0.015)
