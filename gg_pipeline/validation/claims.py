"""Test whether the score predicts later crashes better than distance alone."""

import numpy as np
import pandas as pd

from gg_pipeline.schemas.validation import CLAIMS_LIFT, CLAIMS_VALIDATION
from gg_pipeline.validation.poisson import (
    CONFIDENCE,
    PoissonFit,
    compute_gini,
    estimate_crashes_needed,
    fit_poisson,
)

MIN_CRASHES = 10
MIN_CRASHED_DRIVERS = 3
TARGET_RATE_RATIO = 1.25
BAND_COUNT = 5

_MAX_CRASHES_NEEDED = 10**6


def validate_claims(driver_months: pd.DataFrame, crashes: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return `claims_validation` and `claims_lift`, by table name; empty without dated crashes.

    Args:
        driver_months: The rows that `build_driver_months` returns.
        crashes: `driver_id`, `crashes` and `date`, which is null in an undated row.
    """
    if not crashes["date"].notna().any():
        return {table.name: table.empty() for table in (CLAIMS_VALIDATION, CLAIMS_LIFT)}
    months = driver_months.assign(predictor=np.log2(driver_months["relative_risk"]))
    crash_count = int(months["crash_count"].sum())
    fit = _fit_months(months, MIN_CRASHES)
    ratio, low, high = fit.compute_rate_ratio() if fit else (np.nan, np.nan, np.nan)
    crashes_needed = _count_crashes_needed(months)
    verdict = _select_verdict(low, high, crash_count, crashes_needed)
    table = pd.DataFrame(
        {
            "model": ["distance", "distance_and_score"],
            "rate_ratio": [np.nan, ratio],
            "rate_ratio_low": [np.nan, low],
            "rate_ratio_high": [np.nan, high],
            "gini": _compute_holdout_ginis(months),
            "crash_count": crash_count,
            "driver_count": months["driver_id"].nunique(),
            "driver_months": len(months),
            "crashes_needed": crashes_needed,
            "verdict": verdict,
            "summary": _format_summary(verdict, (ratio, low, high), crash_count, crashes_needed),
            "note": _describe_exclusions(crashes, crash_count),
        }
    )
    return {CLAIMS_VALIDATION.name: table, CLAIMS_LIFT.name: _tabulate_lift(months)}


def _fit_months(months: pd.DataFrame, min_crashes: int) -> PoissonFit | None:
    """Return the fit, or None if `months` has too few crashes for a finite estimate."""
    crashed = months[months["crash_count"] > 0]
    if (
        crashed["crash_count"].sum() < min_crashes
        or crashed["driver_id"].nunique() < MIN_CRASHED_DRIVERS
        or np.ptp(crashed["predictor"].to_numpy()) < 1e-3
    ):
        return None
    return fit_poisson(
        months["crash_count"], months["predictor"], months["distance_km"], months["driver_id"]
    )


def _count_crashes_needed(months: pd.DataFrame) -> int | None:
    if months["driver_id"].nunique() < MIN_CRASHED_DRIVERS:
        return None
    count = estimate_crashes_needed(months["predictor"], months["distance_km"], TARGET_RATE_RATIO)
    return max(int(count), MIN_CRASHES) if count <= _MAX_CRASHES_NEEDED else None


def _compute_holdout_ginis(months: pd.DataFrame) -> tuple[float, float]:
    """Fit the earlier months, and return both models' Gini index on the later ones.

    The split is the month boundary that comes closest to halving the crashes.
    """
    cumulative = months.groupby("month")["crash_count"].sum().cumsum()
    if len(cumulative) < 2:
        return np.nan, np.nan
    is_training = months["month"] <= (cumulative - cumulative.iloc[-1] / 2).abs().idxmin()
    fit, test = _fit_months(months[is_training], MIN_CRASHED_DRIVERS), months[~is_training]
    if fit is None or test["crash_count"].sum() < MIN_CRASHED_DRIVERS:
        return np.nan, np.nan
    predicted = fit.predict_crashes(test["predictor"], test["distance_km"])
    return (
        compute_gini(test["crash_count"], test["distance_km"]),
        compute_gini(test["crash_count"], predicted),
    )


def _select_verdict(low: float, high: float, crash_count: int, crashes_needed: int | None) -> str:
    if low > 1:
        return "predictive"
    if high < 1:
        return "inverse"
    has_power = crashes_needed is not None and crash_count >= crashes_needed
    return "inconclusive" if has_power and np.isfinite(low) else "too_few_crashes"


def _format_summary(
    verdict: str,
    rate_ratio: tuple[float, float, float],
    crash_count: int,
    crashes_needed: int | None,
) -> str:
    ratio, low, high = rate_ratio
    effect = (
        f"over {crash_count:,} crashes, twice the risk went with {ratio:.2f} times the crashes per "
        f"km ({CONFIDENCE:.0%} interval {low:.2f} to {high:.2f})."
    )
    if verdict == "predictive":
        return f"The score predicted later crashes better than distance alone: {effect}"
    if verdict == "inverse":
        return f"Drivers with worse scores later crashed less often, not more: {effect}"
    if verdict == "inconclusive":
        return f"The score was not shown to predict later crashes beyond distance alone: {effect}"
    if crashes_needed is None:
        requirement = (
            f"the test needs at least {MIN_CRASHES}, among {MIN_CRASHED_DRIVERS} or more drivers "
            "who differ in risk and have a score from an earlier month"
        )
    elif crash_count >= crashes_needed:
        requirement = f"they must involve {MIN_CRASHED_DRIVERS} or more drivers who differ in risk"
    else:
        requirement = (
            f"about {crashes_needed:,} are needed to detect {TARGET_RATE_RATIO - 1:.0%} more "
            "crashes at twice the risk"
        )
    return (
        "There are too few crashes to tell whether the score predicts them: "
        f"{crash_count:,} could be used, and {requirement}."
    )


def _describe_exclusions(crashes: pd.DataFrame, used_count: int) -> str | None:
    undated_count = int(crashes["crashes"][crashes["date"].isna()].sum())
    unmatched_count = int(crashes["crashes"].sum()) - undated_count - used_count
    notes = []
    if unmatched_count:
        notes.append(
            f"Left out {unmatched_count:,} crash(es) whose driver has no recorded distance in that "
            "month, or too little driving before it for a score."
        )
    if undated_count:
        notes.append(f"Left out {undated_count:,} crash(es) with no date.")
    return " ".join(notes) or None


def _tabulate_lift(months: pd.DataFrame) -> pd.DataFrame:
    from scipy.special import gammaincinv

    if not months["crash_count"].any():
        return CLAIMS_LIFT.empty()
    # Bands are cut on distinct values, so that equal risks share a band.
    distance_by_risk = months.groupby("relative_risk")["distance_km"].sum()
    quantile = (distance_by_risk.cumsum() - distance_by_risk / 2) / distance_by_risk.sum()
    band = months["relative_risk"].map((quantile * BAND_COUNT).astype(int))
    bands = (
        months.assign(risk_km=months["relative_risk"] * months["distance_km"], driver_months=1)
        .groupby(band.to_numpy())[["risk_km", "driver_months", "distance_km", "crash_count"]]
        .sum()
        .reset_index(drop=True)
    )
    observed, tail = bands["crash_count"], (1 - CONFIDENCE) / 2
    expected = bands["distance_km"] * observed.sum() / bands["distance_km"].sum()
    return bands.assign(
        band=bands.index + 1,
        relative_risk=bands["risk_km"] / bands["distance_km"],
        expected_crashes=expected,
        lift=observed / expected,
        lift_low=np.where(observed > 0, gammaincinv(observed, tail), 0) / expected,
        lift_high=gammaincinv(observed + 1, 1 - tail) / expected,
    )[CLAIMS_LIFT.names]
