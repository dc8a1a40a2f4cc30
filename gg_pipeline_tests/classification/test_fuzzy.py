import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score

from gg_pipeline.classification.fuzzy import (
    FIXED_PEAKS,
    STYLE_RULES,
    compute_traffic_violation,
    infer_sugeno,
    predict_style_ranks,
)
from gg_pipeline.classification.fuzzy_classifier import SugenoClassifier


def compute_table_2_output(row):
    """The ten rules written out, with memberships as plain trapezoids and triangles."""
    low, normal, high = (
        [np.interp(value, peaks, shape) for value, peaks in zip(row, FIXED_PEAKS, strict=True)]
        for shape in np.eye(3)
    )
    aggressive = min(high[2], high[0]) + min(high[3], high[1]) + min(high[2], high[3]) + high[4]
    calm = 0.8 * (low[0] + min(low[1], low[3]) + low[4])
    normal_strength = 0.9 * (min(normal[0], normal[1]) + normal[4] + min(normal[2], normal[3]))
    return (aggressive + normal_strength / 2) / (aggressive + normal_strength + calm)


@given(st.integers(0, 1000))
def test_inference_is_table_2(seed):
    rows = np.random.default_rng(seed).uniform(0, 1.2, (20, 5)) * FIXED_PEAKS[:, 2]
    assert infer_sugeno(rows, FIXED_PEAKS, STYLE_RULES) == pytest.approx(
        [compute_table_2_output(row) for row in rows]
    )


def test_unknown_violations_do_not_count_as_none():
    inputs = [0.65, 0.95, 20, 60]
    assert predict_style_ranks(np.array([[*inputs, np.nan], [*inputs, 0]])).tolist() == [2, 1]


def test_the_nearest_rule_decides_when_none_fires():
    # Rules 6 and 10, both normal, are nearest to the first; rules 2 and 10 to the second.
    rows = np.array([[1.0, 0.7, 0, 20, np.nan], [1.0, 1.0, 0, 20, np.nan]])
    assert infer_sugeno(rows, FIXED_PEAKS, STYLE_RULES) == pytest.approx([0.5, 0.75])


def test_violation_rises_with_excess_and_is_worse_at_a_low_limit():
    excess_kmh = np.linspace(-10, 60, 141)
    town, motorway = (
        compute_traffic_violation(limit + excess_kmh, np.full(141, limit))
        for limit in (30.0, 120.0)
    )
    for scores in (town, motorway):
        assert (scores[excess_kmh <= 0] == 0).all()
        assert (np.diff(scores) > -1e-12).all()
        assert scores[-1] == 1
    assert town[excess_kmh == 15] > motorway[excess_kmh == 15]


@pytest.mark.parametrize("names", [["z", "a"], ["m", "z", "a"]])
def test_the_estimator_learns_any_scale_and_any_labels(names):
    ranks = np.arange(60) % len(names)
    inputs = 100 + 10 * ranks[:, None] + np.random.default_rng(0).normal(size=(60, 5))
    inputs[:, 4], inputs[::7, 2] = np.nan, np.nan
    assert cross_val_score(SugenoClassifier(), inputs, np.array(names)[ranks], cv=3).min() == 1
