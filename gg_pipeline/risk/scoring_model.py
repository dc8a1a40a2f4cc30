"""The part of a reference that decides which seconds are risky, and how it is fitted."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from gg_pipeline.risk.base import ReferenceModel
from gg_pipeline.risk.calibration import Calibration, Thinning
from gg_pipeline.risk.patterns import Thresholds
from gg_pipeline.risk.profiles import profile_drivers
from gg_pipeline.risk.reference_settings import ReferenceSettings
from gg_pipeline.risk.safe_area import SafeArea, compute_driver_weights, fit_safe_area
from gg_pipeline.risk.signal_quality import has_base_signal, select_base_signal
from gg_pipeline.trip_keys import TRIP_KEY

_CALM_SHARE = 0.75
_MAX_SAMPLED_DRIVERS = 40
_MAX_SAMPLED_S = 200_000


class ScoringModel(ReferenceModel):
    """The safe area, its calibration for other recorders, and the settings in force."""

    safe_area: SafeArea
    settings: ReferenceSettings
    calibration: Calibration | None = None

    @property
    def thresholds(self) -> Thresholds:
        """The limits by which a second or an event is named from its own accelerations."""
        return Thresholds.from_settings(self.settings.to_risk_settings())


def fit_scoring_model(
    driver_profiles: pd.DataFrame,
    trips: pd.DataFrame,
    read_samples: Callable[[pd.DataFrame], pd.DataFrame],
    thin: Thinning,
    settings: ReferenceSettings,
) -> ScoringModel:
    """Fit the safe area to the trips that have the fleet's best common signal.

    Args:
        driver_profiles: The drivers to fit to.
        trips: Their `trip_profiles`, with the `SIGNAL_COLUMNS` and `has_samples`.
        read_samples: Returns the samples of the trips in a frame with `driver_id` and `trip_id`.
        thin: Records samples again as slow trackers.
        settings: The settings to fit with.
    """
    if trips.empty:
        return ScoringModel(safe_area=SafeArea(strips=()), settings=settings)
    base_signal = select_base_signal(trips)
    is_base = has_base_signal(trips, base_signal)
    mixed_ids, trips = trips["driver_id"][~is_base].unique(), trips[is_base]
    profiles = driver_profiles[~driver_profiles["driver_id"].isin(mixed_ids)]
    if len(mixed := trips[trips["driver_id"].isin(mixed_ids)]):
        profiles = pd.concat([profiles, profile_drivers(mixed)], ignore_index=True)
    area = fit_safe_area(profiles, settings.to_risk_settings())

    trips = trips[trips["has_samples"]]
    profiles = profiles[profiles["driver_id"].isin(trips["driver_id"])].sort_values("driver_id")
    if profiles.empty:
        return ScoringModel(safe_area=area, settings=settings)
    rows = zip(profiles["cells"], profiles["cell_seconds"], strict=True)
    safe_shares = [np.average(area.grid.take(cells), weights=seconds) for cells, seconds in rows]
    order = np.argsort(np.negative(safe_shares), kind="stable")
    calm_count = max(int(_CALM_SHARE * len(order)), 1)
    weights = profiles["seconds"] * compute_driver_weights(profiles, settings.to_risk_settings())
    calm, others = (
        read_samples(_sample_trips(profiles["driver_id"].take(group), trips, share))
        for group, share in (
            (order[:calm_count], _CALM_SHARE),
            (order[min(calm_count, len(order) - 1) :], 1 - _CALM_SHARE),
        )
    )
    is_slow = trips["slow_interval_s"].notna().mean() > 0.5
    calm_share = weights.take(order[:calm_count]).sum() / weights.sum()
    calibration = Calibration.from_samples(
        calm, others, calm_share, base_signal, None if is_slow else thin
    )
    return ScoringModel(safe_area=area, settings=settings, calibration=calibration)


def _sample_trips(driver_ids: "pd.Series[str]", trips: pd.DataFrame, share: float) -> pd.DataFrame:
    """Return the latest trips of an even sample of `driver_ids`, about equally long for each."""
    count = min(len(driver_ids), round(share * _MAX_SAMPLED_DRIVERS))
    sampled_ids = driver_ids.take(((np.arange(count) + 0.5) * len(driver_ids) / count).astype(int))
    trips = trips[trips["driver_id"].isin(sampled_ids)].sort_values(TRIP_KEY, ascending=False)
    later_s = trips.groupby("driver_id")["seconds"].cumsum() - trips["seconds"]
    return trips.loc[later_s * count < share * _MAX_SAMPLED_S, TRIP_KEY]
