"""Simulated per-trip summaries with a known risk per driver: no samples, so thousands are cheap."""

import numpy as np
import pandas as pd

from gg_pipeline.validation import build_driver_months, validate_claims

BASELINE_G = 0.01


def simulate_trips(rng, driver_count=60, day_count=60, risk_spread=0.7, mileage_spread=0.7):
    """Simulate a trip every sixth day, whose risky seconds come in Poisson bursts.

    The result serves as both `trips` and `trip_totals`, and holds the truth in `true_risk`.
    """
    driver = np.repeat(np.arange(driver_count), day_count)
    local_day = np.tile(19_800 + 6 * np.arange(day_count), driver_count)
    true_risk = rng.lognormal(0, risk_spread, driver_count)[driver]
    distance_km = 30 * rng.lognormal(0, mileage_spread, driver_count)[driver]
    distance_km *= rng.lognormal(0, 0.3, len(driver))
    seconds, burst_g = 100 * distance_km, 10
    return pd.DataFrame(
        {
            "driver_id": driver.astype(str),
            "trip_id": local_day.astype(str),
            "local_day": local_day,
            "ended_at": pd.to_datetime(local_day * 86_400 + 43_200, unit="s", utc=True),
            "utc_offset_s": 0,
            "distance_km": distance_km,
            "seconds": seconds,
            "risky_sum_g": burst_g * rng.poisson(true_risk * BASELINE_G * seconds / burst_g),
            "true_risk": true_risk,
        }
    )


def draw_crashes(rng, trips, expected_count, rate_ratio=1.0, frailty=0.0):
    """Draw dated crashes at `rate_ratio` per doubling of `true_risk`.

    `frailty` is the log-normal spread of a driver's rate that is unrelated to their risk.
    """
    driver = pd.factorize(trips["driver_id"])[0]
    weight = trips["distance_km"] * rate_ratio ** np.log2(trips["true_risk"])
    weight *= rng.lognormal(0, frailty, driver.max() + 1)[driver]
    crashed = trips.loc[trips.index.repeat(rng.poisson(expected_count * weight / weight.sum()))]
    date = crashed["ended_at"].dt.tz_convert(None).dt.normalize()
    return crashed[["driver_id"]].assign(crashes=1, date=date).reset_index(drop=True)


def build_months(trips, crashes):
    return build_driver_months(trips, trips, crashes, BASELINE_G, minimum_km=20)


def run_claims(trips, crashes):
    """Return the `distance_and_score` row, and both tables by name."""
    tables = validate_claims(build_months(trips, crashes), crashes)
    return tables["claims_validation"].iloc[1], tables
