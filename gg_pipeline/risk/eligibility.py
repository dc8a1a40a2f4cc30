"""Which drivers have enough driving for a score, and for one that is not provisional."""

import numpy as np
import pandas as pd

from gg_pipeline.risk.base import Floats, Mask
from gg_pipeline.settings import RiskSettings

MIN_DRIVER_COUNT = 3
"""A score is relative to a fleet, so a reference needs at least this many drivers."""


def compute_exposure(rows: pd.DataFrame, required_km: float, required_hours: float) -> Floats:
    """Return each row's driving as a fraction of the requirement. Fractions are additive.

    `distance_km` counts against `required_km`, and `seconds_without_speed` against
    `required_hours`.
    """
    distance_km = np.nan_to_num(rows["distance_km"].to_numpy(float, na_value=np.nan))
    hours = rows["seconds_without_speed"].to_numpy(float) / 3600
    exposure = np.full(len(rows), float(required_km == required_hours == 0))
    for amount, required in ((distance_km, required_km), (hours, required_hours)):
        exposure += amount / required if required else amount > 0
    return exposure


def is_scorable(rows: pd.DataFrame, settings: RiskSettings) -> Mask:
    """Return whether each row, of a driver or a period, has enough driving for a score."""
    return compute_exposure(rows, settings.minimum_km, settings.minimum_hours) >= 1


def is_provisional(rows: pd.DataFrame, settings: RiskSettings) -> Mask:
    """Return whether each row has less driving than `provisional_km` or `provisional_hours`."""
    return compute_exposure(rows, settings.provisional_km, settings.provisional_hours) < 1


def _describe_shortfall(
    distance_km: float, seconds: int, required_km: float, required_hours: float
) -> str:
    # Rounded down, so that 19.96 km is never shown as the required 20 km.
    if np.isnan(distance_km):
        return f"{seconds // 60} minutes of driving, of the {required_hours * 60:.0f} needed"
    return f"{np.floor(distance_km * 10) / 10:.1f} km of driving, of the {required_km:g} km needed"


def compute_driver_eligibility(
    features: pd.DataFrame, settings: RiskSettings, *, has_reference: bool
) -> pd.DataFrame:
    """Build `driver_eligibility`: each driver's status, with a reason unless it is `scored`."""
    minimum = settings.minimum_km, settings.minimum_hours
    full = settings.provisional_km, settings.provisional_hours

    def get_status(
        scorable: bool, provisional: bool, distance_km: float, seconds: int
    ) -> tuple[str, str | None]:
        if not scorable:
            shortfall = _describe_shortfall(distance_km, seconds, *minimum)
            return "unscored", f"Only {shortfall} for a score."
        if not has_reference:
            return "unscored", (
                "A score compares a driver with a fleet, which takes at least "
                f"{MIN_DRIVER_COUNT} drivers with enough driving. Add drivers, or use another "
                "fleet's reference with `gg reference import`."
            )
        if provisional:
            shortfall = _describe_shortfall(distance_km, seconds, *full)
            return "provisional", f"{shortfall} for a firm score."
        return "scored", None

    rows = map(
        get_status,
        is_scorable(features, settings),
        is_provisional(features, settings),
        features["distance_km"].to_numpy(float, na_value=np.nan),
        features["seconds"],
    )
    table = pd.DataFrame(list(rows), columns=["status", "reason"], dtype="str")
    table.insert(0, "driver_id", features["driver_id"].array)
    return table
