"""The crash check: do crash-involved drivers score lower than crash-free ones?"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gg_pipeline.schemas.risk import CRASH_VALIDATION

Floats = NDArray[np.float64]
_MIN_CHI_SQUARE_GROUP_SIZE = 5


def _compute_auc_interval(auc: float, involved: int, free: int) -> tuple[float, float]:
    """Return Newcombe's 90% score interval, which keeps its width for separated groups."""
    from scipy.stats import norm

    candidate = np.linspace(0, 1, 10_001)
    shape = (1 - candidate) / (2 - candidate) + candidate / (1 + candidate)
    inflation = 1 + ((involved + free) / 2 - 1) * shape
    variance = candidate * (1 - candidate) * inflation / (involved * free)
    plausible = candidate[abs(candidate - auc) <= norm.ppf(0.95) * np.sqrt(variance)]
    return plausible.min(initial=auc), plausible.max(initial=auc)


def _compare_scores(involved: Floats, free: Floats) -> tuple[dict[str, float], str]:
    """Return the test's statistics, and a note on their validity."""
    from scipy.stats import kruskal, mannwhitneyu

    if not len(involved) or not len(free):
        missing_group = "crash-free" if len(involved) else "crash-involved"
        return {}, f"No test: no scored driver is {missing_group}."
    if np.ptp(np.concatenate([involved, free])) == 0:
        return {}, "No test: all these drivers have the same score."
    statistic, p_value = map(float, kruskal(involved, free))
    pairs_in_order = float(mannwhitneyu(free, involved, method="asymptotic").statistic)
    auc = pairs_in_order / (len(free) * len(involved))
    low, high = _compute_auc_interval(auc, len(involved), len(free))
    statistics = {
        "statistic": statistic,
        "p_value": p_value,
        "auc": auc,
        "auc_low": low,
        "auc_high": high,
    }
    is_approximate = min(len(involved), len(free)) < _MIN_CHI_SQUARE_GROUP_SIZE
    warning = f"With under {_MIN_CHI_SQUARE_GROUP_SIZE} drivers in a group the p-value is rough."
    return statistics, warning if is_approximate else ""


def count_crashes(ids: "pd.Series[str]", crashes: pd.DataFrame) -> tuple[Floats, list[str]]:
    """Return each driver's crashes, NaN for one who is left out, and notes on the matching."""
    listed = crashes.groupby("driver_id")["crashes"].sum(min_count=1).astype(float)
    counts = np.array(listed.reindex(ids), dtype=np.float64)
    absent = ~ids.isin(listed.index).to_numpy()
    notes = []
    if absent.any() and not (crashes["crashes"] == 0).any():
        counts[absent] = 0
        notes.append(
            "crashes.csv lists no driver with 0 crashes, so the scored drivers missing from it "
            f"({absent.sum()}) count as crash-free."
        )
    if unknown := np.isnan(counts).sum():
        notes.append(f"Scored drivers with no count in crashes.csv ({unknown}) are left out.")
    if unscored := (~listed.index.isin(ids)).sum():
        notes.append(f"Drivers in crashes.csv who have no score ({unscored}) are left out.")
    return counts, notes


def validate_against_crashes(scores: pd.DataFrame, crashes: pd.DataFrame | None) -> pd.DataFrame:
    """Return `crash_validation`: one row, or none without crash records."""
    if crashes is None or crashes.empty:
        return CRASH_VALIDATION.empty()
    counts, notes = count_crashes(scores["driver_id"], crashes)
    score = scores["score"].to_numpy(float)
    involved, free = score[counts > 0], score[counts == 0]
    statistics, warning = _compare_scores(involved, free)
    row = {
        "test": "kruskal_wallis",
        "crash_involved_drivers": len(involved),
        "crash_free_drivers": len(free),
        "crash_involved_median": pd.Series(involved).median(),
        "crash_free_median": pd.Series(free).median(),
        **statistics,
        "note": " ".join([warning, *notes]).strip() or None,
    }
    table = pd.DataFrame([row], columns=CRASH_VALIDATION.names)
    return table.astype(CRASH_VALIDATION.empty().dtypes.to_dict())
