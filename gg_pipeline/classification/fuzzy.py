"""Sugeno inference, and the paper's two fuzzy systems: traffic violations and driving style."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gg_pipeline.classification.array_types import FloatArray, IntArray

LOW, NORMAL, HIGH = range(3)


class Rule(NamedTuple):
    """A Sugeno rule: the label required of each input column, and a constant output."""

    conditions: Mapping[int, int]
    output: float
    weight: float = 1.0


ACCELERATION, DECELERATION, SUDDEN_ACCELERATIONS, SUDDEN_BRAKINGS, VIOLATIONS = range(5)
_CALM, _NORMAL, _AGGRESSIVE = (0.0, 0.8), (0.5, 0.9), (1.0, 1.0)

# Table 2, in its order.
STYLE_RULES = (
    Rule({SUDDEN_ACCELERATIONS: HIGH, ACCELERATION: HIGH}, *_AGGRESSIVE),
    Rule({SUDDEN_BRAKINGS: HIGH, DECELERATION: HIGH}, *_AGGRESSIVE),
    Rule({ACCELERATION: LOW}, *_CALM),
    Rule({SUDDEN_ACCELERATIONS: HIGH, SUDDEN_BRAKINGS: HIGH}, *_AGGRESSIVE),
    Rule({DECELERATION: LOW, SUDDEN_BRAKINGS: LOW}, *_CALM),
    Rule({ACCELERATION: NORMAL, DECELERATION: NORMAL}, *_NORMAL),
    Rule({VIOLATIONS: HIGH}, *_AGGRESSIVE),
    Rule({VIOLATIONS: LOW}, *_CALM),
    Rule({VIOLATIONS: NORMAL}, *_NORMAL),
    Rule({SUDDEN_ACCELERATIONS: NORMAL, SUDDEN_BRAKINGS: NORMAL}, *_NORMAL),
)

# Where each input is fully low, normal and high. The paper prints only the first row.
FIXED_PEAKS = np.array(
    [
        [0.40, 0.65, 0.90],
        [0.45, 0.70, 0.95],
        [2.0, 20.0, 60.0],
        [2.0, 20.0, 60.0],
        [0.02, 0.15, 0.45],
    ]
)

_EXCESS, _SEVERITY = range(2)
_VIOLATION_RULES = (
    Rule({_EXCESS: LOW, _SEVERITY: LOW}, 0.0),
    Rule({_EXCESS: NORMAL}, 0.5),
    Rule({_SEVERITY: NORMAL}, 0.5),
    Rule({_EXCESS: HIGH}, 1.0),
    Rule({_SEVERITY: HIGH}, 1.0),
)
_VIOLATION_PEAKS = np.array([[0.0, 15.0, 30.0], [0.0, 0.25, 0.5]])


def compute_memberships(values: ArrayLike, peaks: ArrayLike) -> FloatArray:
    """Return Figure 2's memberships in low, normal and high, with shape (3, values).

    They are a triangle between two shoulders, each reaching 0 at its neighbour's peak.

    Args:
        values: One input's values. NaN has no membership.
        peaks: The three increasing values at which the input is fully low, normal and high.
    """
    return np.asarray(np.fmax(1 - _compute_label_distances(values, peaks), 0))


def _compute_label_distances(values: ArrayLike, peaks: ArrayLike) -> FloatArray:
    """Return the distances to the three labels, on a scale that puts `peaks` at 0, 1 and 2."""
    labels = np.array([LOW, NORMAL, HIGH])
    coordinates = np.interp(np.asarray(values, float), np.asarray(peaks, float), labels)
    return np.asarray(np.abs(coordinates - labels[:, None]))


def _select_conditions(by_input: Sequence[FloatArray], rule: Rule) -> FloatArray:
    return np.array([by_input[column][label] for column, label in rule.conditions.items()])


def infer_sugeno(
    inputs: ArrayLike, peaks: FloatArray = FIXED_PEAKS, rules: Sequence[Rule] = STYLE_RULES
) -> FloatArray:
    """Return each row's mean of the rule outputs, weighted by firing strength.

    A rule's strength is its weight times the least membership of its conditions. A rule with a NaN
    input does not fire. Where no rule fires, the nearest rules decide.

    Args:
        inputs: Shape (rows, inputs).
        peaks: Shape (inputs, 3): the values at which each input is fully low, normal and high.
        rules: The rule base; by default Table 2, whose output is 0 for calm and 1 for aggressive.
    """
    columns = np.asarray(inputs, float).T
    memberships = [compute_memberships(*pair) for pair in zip(columns, peaks, strict=True)]
    strengths = np.array([r.weight * _select_conditions(memberships, r).min(axis=0) for r in rules])

    no_rule_fires = ~strengths.any(axis=0)
    by_input = list(map(_compute_label_distances, columns[:, no_rule_fires], peaks))
    distances = [_select_conditions(by_input, rule).mean(axis=0) for rule in rules]
    finite_distances = np.nan_to_num(distances, nan=np.inf)
    strengths[:, no_rule_fires] = finite_distances == finite_distances.min(axis=0)
    outputs = np.array([[rule.output] for rule in rules])
    return np.asarray((outputs * strengths).sum(axis=0) / strengths.sum(axis=0))


def compute_traffic_violation(speed_kmh: ArrayLike, limit_kmh: ArrayLike) -> FloatArray:
    """Return the violation score of section 4.2: 0 within the limit, rising to 1.

    The inputs are the excess speed and its severity, which is the excess divided by the limit.

    Args:
        speed_kmh: Speeds, in km/h.
        limit_kmh: The positive speed limit at each, in km/h.
    """
    excess_kmh = np.subtract(speed_kmh, limit_kmh)
    inputs = np.column_stack([excess_kmh, excess_kmh / limit_kmh])
    return infer_sugeno(inputs, _VIOLATION_PEAKS, _VIOLATION_RULES)


def predict_style_ranks(
    inputs: ArrayLike, peaks: FloatArray = FIXED_PEAKS, class_count: int = 3
) -> IntArray:
    """Return each row's class by section 4.5.1, from 0 (calm) to `class_count` - 1.

    Args:
        inputs: Shape (rows, 5), in the order and units of `MODEL_INPUTS`; NaN where missing.
        peaks: Shape (5, 3): the values at which each input is fully low, normal and high.
        class_count: The number of equal bins into which the rules' output is cut.
    """
    return convert_to_ranks(infer_sugeno(inputs, peaks, STYLE_RULES), class_count)


def convert_to_ranks(outputs: FloatArray, class_count: int = 3) -> IntArray:
    """Cut the rules' `outputs`, from 0 to 1, into `class_count` equal bins."""
    return np.digitize(outputs, np.arange(1, class_count) / class_count)
