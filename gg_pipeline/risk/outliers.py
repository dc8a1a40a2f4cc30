"""Outlier drivers, who are scored but do not shape the reference."""

import numpy as np
import pandas as pd

from gg_pipeline.risk.base import Floats, Mask

MIN_OUTLIER_FLEET_SIZE = 8
"""In a smaller fleet, wide gaps between drivers are common."""
_MIN_GAP, _MAX_GAP = np.log([1.2, 1.4])
_NEXT_GAP_FACTOR = 3
_MEDIAN_GAP_FACTOR = 12


def detect_outliers(drivers: pd.DataFrame) -> Mask:
    """Return whether a wide gap in `instability_g` or `hardest_g` isolates each driver.

    Neither feature depends on the safe area, which an outlier would distort. Instability alone
    would miss a driver whose manoeuvres are hard but short.
    """
    instability_g, hardest_g = drivers[["instability_g", "hardest_g"]].to_numpy(float).T
    return _detect_gap_outliers(instability_g) | _detect_gap_outliers(hardest_g)


def _detect_gap_outliers(values_g: Floats) -> Mask:
    """Trim both ends while the outer gap exceeds 40%, or 20% among closely spaced drivers."""
    order = np.argsort(values_g)
    gaps = np.diff(np.log(np.maximum(values_g[order], 1e-6)))

    def is_wide(index: int, next_index: int) -> bool:
        limit = max(_NEXT_GAP_FACTOR * gaps[next_index], _MEDIAN_GAP_FACTOR * np.median(gaps))
        return bool(gaps[index] > np.clip(limit, _MIN_GAP, _MAX_GAP))

    first, last = 0, len(order) - 1
    while last - first + 1 >= MIN_OUTLIER_FLEET_SIZE:
        if is_wide(last - 1, last - 2):
            last -= 1
        elif is_wide(first, first + 1):
            first += 1
        else:
            break
    is_outlier = np.ones(len(order), dtype=bool)
    is_outlier[order[first : last + 1]] = False
    return is_outlier
