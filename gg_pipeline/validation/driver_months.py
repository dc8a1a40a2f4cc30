"""Build the claims model's table: each month's crashes beside the risk of the months before."""

import numpy as np
import pandas as pd

from gg_pipeline.schemas.recordings import UNDATED_BEFORE_S
from gg_pipeline.trip_keys import TRIP_KEY

MIN_RELATIVE_RISK = 1 / 32
"""The floor of the predictor, whose logarithm must be finite for a driver with no risky second."""

_MONTH_KEY = ["driver_id", "month"]


def build_driver_months(
    trips: pd.DataFrame,
    trip_totals: pd.DataFrame,
    crashes: pd.DataFrame,
    baseline_risk_index: float,
    minimum_km: float,
) -> pd.DataFrame:
    """Return a row per driver and local calendar month that has distance and an earlier score.

    Args:
        trips: All trips, scored or not: `driver_id`, `trip_id`, `ended_at`, `utc_offset_s` and
            `distance_km`.
        trip_totals: The scored trips: `driver_id`, `trip_id`, `seconds`, `distance_km` and
            `risky_sum_g`.
        crashes: `driver_id`, `crashes` and the local `date`.
        baseline_risk_index: The reference's baseline, in g.
        minimum_km: The scored distance that the earlier months must hold.

    Returns:
        `driver_id`, `month`, `distance_km`, `crash_count`, and `relative_risk` over all of that
        driver's earlier months.
    """
    trips = trips[trips["ended_at"] >= pd.Timestamp(UNDATED_BEFORE_S, unit="s", tz="UTC")]
    # A trip belongs to the month of its end. Otherwise one that crosses midnight could put a
    # crash's own deceleration into that crash's predictor.
    offset = pd.to_timedelta(trips["utc_offset_s"].fillna(0), unit="s")
    month = _to_month(trips["ended_at"].dt.tz_convert(None) + offset)
    scored = trip_totals[[*TRIP_KEY, "seconds", "distance_km", "risky_sum_g"]]
    totals = (
        trips[[*TRIP_KEY, "distance_km"]]
        .assign(month=month)
        .merge(scored.rename(columns={"distance_km": "scored_km"}), on=TRIP_KEY, how="left")
        .drop(columns="trip_id")
        .groupby(_MONTH_KEY)
        .sum()
    )
    earlier = totals.groupby("driver_id").cumsum().groupby("driver_id").shift()
    relative_risk = earlier["risky_sum_g"] / earlier["seconds"] / baseline_risk_index
    crash_counts = crashes.assign(month=_to_month(crashes["date"])).groupby(_MONTH_KEY)["crashes"]
    table = totals[["distance_km"]].assign(
        crash_count=crash_counts.sum().reindex(totals.index, fill_value=0).astype(int),
        relative_risk=relative_risk.clip(lower=MIN_RELATIVE_RISK),
    )
    is_usable = (earlier["scored_km"] >= minimum_km) & np.isfinite(relative_risk)
    usable: pd.DataFrame = table[is_usable & (table["distance_km"] > 0)]
    return usable.reset_index()


def _to_month(times: pd.Series) -> np.ndarray:
    return pd.to_datetime(times).to_numpy("datetime64[s]").astype("datetime64[M]")
