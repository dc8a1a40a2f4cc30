"""Split-half reliability of the risk index, and the distance that a reliable score needs."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from gg_pipeline.schemas.validation import SCORE_REPEATABILITY

TARGET_RELIABILITY = 0.8
MIN_DRIVERS = 5


def predict_reliability(reliability: float, length_factor: float) -> float:
    """Return the Spearman-Brown reliability of a measurement `length_factor` times as long."""
    return length_factor * reliability / (1 + (length_factor - 1) * reliability)


def compute_length_factor(reliability: float, target: float) -> float:
    """Return how many times longer a measurement of `reliability` must be to reach `target`."""
    return target * (1 - reliability) / (reliability * (1 - target))


def measure_repeatability(trip_totals: pd.DataFrame) -> pd.DataFrame:
    """Return `score_repeatability`: one row, or none without trips.

    Each driver's days of driving alternate between two halves. Days are kept whole, because trips
    of one day share weather, traffic and mood, and would agree for that reason alone.

    Args:
        trip_totals: The scored drivers' trips: `driver_id`, `local_day`, `seconds`, `distance_km`
            and `risky_sum_g`.
    """
    if trip_totals.empty:
        return SCORE_REPEATABILITY.empty()
    risk_index, distance_km = _split_halves(trip_totals)
    row = {"method": "alternate_days", "driver_count": len(risk_index)}
    if len(risk_index) < MIN_DRIVERS or (risk_index.nunique() < 2).any():
        summary = (
            f"Repeatability cannot be measured yet: it needs {MIN_DRIVERS} scored drivers who "
            "differ in risk and drove on two or more days each."
        )
        results: dict[str, object] = {"summary": summary}
    else:
        results = _estimate_reliability(risk_index, distance_km)
    return pd.DataFrame([row | results], columns=SCORE_REPEATABILITY.names)


def _split_halves(trip_totals: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the risk index and the distance, with a row per driver and a column per half."""
    half = trip_totals.groupby("driver_id")["local_day"].rank(method="dense") % 2
    totals = trip_totals.groupby(["driver_id", half])[["seconds", "distance_km", "risky_sum_g"]]
    sums = totals.sum().query("distance_km > 0 and seconds > 0")
    risk_index = (sums["risky_sum_g"] / sums["seconds"]).unstack().reindex(columns=[0, 1]).dropna()
    return risk_index, sums["distance_km"].unstack().loc[risk_index.index]


def _estimate_reliability(risk_index: pd.DataFrame, halves_km: pd.DataFrame) -> dict[str, object]:
    driver_count = len(risk_index)
    correlation = float(np.corrcoef(risk_index.rank().to_numpy().T)[0, 1])
    # Identical orders show only that the error is below the ranks' resolution, not that it is 0.
    max_correlation = 1 - 6 / (driver_count**3 - driver_count)
    fisher_z = np.arctanh(np.clip(correlation, -max_correlation, max_correlation))
    # Bonett and Wright's standard error of a rank correlation.
    margin = NormalDist().inv_cdf(0.975) * np.sqrt((1 + correlation**2 / 2) / (driver_count - 3))
    reliability, low, high = (
        predict_reliability(max(float(np.tanh(fisher_z + shift)), 0), 2)
        for shift in (0, -margin, margin)
    )
    # Error variance is proportional to 1 / distance, so the harmonic mean is the typical half.
    distance_km = float(2 / np.mean(1 / halves_km.to_numpy()))
    summary = (
        f"With about {distance_km:,.0f} km per driver, the score's reliability is "
        f"{reliability:.2f} (95% interval {low:.2f} to {high:.2f})"
    )
    if reliability > 0:
        needed_km = distance_km * compute_length_factor(reliability, TARGET_RELIABILITY)
        rounded_km = max(float(f"{needed_km:.2g}"), 1)
        summary += f"; about {rounded_km:,.0f} km per driver gives {TARGET_RELIABILITY}."
    else:
        needed_km = np.nan
        summary += ", so the order of these drivers does not repeat."
    return {
        "distance_km": distance_km,
        "half_correlation": correlation,
        "reliability": reliability,
        "reliability_low": low,
        "reliability_high": high,
        "distance_needed_km": needed_km,
        "summary": summary,
    }
