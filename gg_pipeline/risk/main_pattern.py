"""The main pattern: one whose share of a driver's risk exceeds the baseline's beyond noise."""

import numpy as np
import pandas as pd

from gg_pipeline.risk.base import (
    Floats,
    Integers,
    divide_or_zero,
    stack_lists,
    sum_by_group,
    sum_rows_by_group,
)
from gg_pipeline.schemas.table import PATTERNS

_CRITICAL_VALUE = 3.0
_ROUTE_DEVIATION = 0.04
"""The standard deviation of arcsin(sqrt(share)) between drivers who differ only in their roads."""


def compute_pattern_shares(trips: pd.DataFrame, period_index: Integers) -> Floats:
    """Return each pattern's share of each period's risk, from rows of `trip_totals`."""
    sums_g = sum_rows_by_group(period_index, stack_lists(trips["pattern_sums_g"], len(PATTERNS)))
    return divide_or_zero(sums_g, sums_g.sum(axis=1, keepdims=True))


def find_main_patterns(
    trips: pd.DataFrame,
    period_index: Integers,
    baseline_shares: tuple[float, ...] | None,
    dispersion_g: float,
) -> pd.DataFrame:
    """Return each period's `main_pattern`, its share and the baseline's; null if there is none.

    Args:
        trips: Rows of `trip_totals`.
        period_index: Each trip's period, numbered from 0.
        baseline_shares: Each pattern's share of the baseline drivers' risk, if known.
        dispersion_g: Variance of a sum of risky magnitudes, per unit of that sum.
    """
    shares = compute_pattern_shares(trips, period_index)
    expected = np.array(baseline_shares or [1.0] * len(PATTERNS))
    # After the arcsine transform, a share's variance is independent of its value.
    excess = np.arcsin(np.sqrt(shares)) - np.arcsin(np.sqrt(expected))
    manoeuvre_count = sum_by_group(period_index, trips["risky_sum_g"]) / dispersion_g
    deviation = np.sqrt(divide_or_zero(0.25, manoeuvre_count) + _ROUTE_DEVIATION**2)
    is_significant = excess > _CRITICAL_VALUE * deviation[:, None]
    # Of several, the one whose excess is the largest part of the risk.
    rows, largest = np.arange(len(shares)), ((shares - expected) * is_significant).argmax(axis=1)
    patterns = pd.DataFrame(
        {
            "main_pattern": pd.Series(np.take(PATTERNS, largest), dtype="str"),
            "main_pattern_share": shares[rows, largest],
            "baseline_pattern_share": expected[largest],
        }
    )
    named_rows = np.flatnonzero(is_significant.any(axis=1))
    return patterns.take(named_rows).reindex(patterns.index)
