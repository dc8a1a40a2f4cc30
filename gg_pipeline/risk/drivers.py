"""The per-driver tables, aligned to one order of drivers."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import pandas as pd

from gg_pipeline.risk.base import Floats, sum_by_group


class DriverTables(NamedTuple):
    """The tables that the reference is fitted on and that drivers are scored from."""

    driver_features: pd.DataFrame
    trip_totals: pd.DataFrame
    speed_bands: pd.DataFrame
    mixture_components: pd.DataFrame
    bic_curves: pd.DataFrame


@dataclass(frozen=True)
class Drivers:
    """In `components`, `trips` and `bands`, `driver_index` is a row of `features`."""

    features: pd.DataFrame
    components: pd.DataFrame
    trips: pd.DataFrame
    bands: pd.DataFrame
    rate_g: Floats
    """The limit of equation 9: the sum of the risky magnitudes per second of driving."""
    scale: Floats
    """Equation 9 over its limit. Removing risky samples from the totals does not change it."""

    @classmethod
    def from_tables(cls, tables: DriverTables) -> Self:
        """Align the drivers in `tables.driver_features`, ignoring rows of other drivers."""
        features = tables.driver_features.sort_values("driver_id", ignore_index=True)
        driver_ids = pd.Index(features["driver_id"])

        def align_rows(rows: pd.DataFrame, sort_column: str) -> pd.DataFrame:
            rows = rows.assign(driver_index=driver_ids.get_indexer(pd.Index(rows["driver_id"])))
            rows = rows[rows["driver_index"] >= 0]
            return rows.sort_values(["driver_index", sort_column], ignore_index=True)

        trips = align_rows(tables.trip_totals, "trip_id")
        sum_g = sum_by_group(trips["driver_index"].to_numpy(), trips["risky_sum_g"], len(features))
        chosen = tables.bic_curves[tables.bic_curves["chosen"]].set_index("driver_id")
        return cls(
            features,
            align_rows(tables.mixture_components, "component"),
            trips,
            align_rows(tables.speed_bands, "from_kmh"),
            rate_g=sum_g / features["seconds"].to_numpy(float),
            scale=chosen["magnitude_ratio"].reindex(driver_ids, fill_value=1).to_numpy(float),
        )

    @property
    def risk_index(self) -> Floats:
        """Equation 9 for each driver, in g."""
        return self.rate_g * self.scale

    @property
    def points(self) -> Floats:
        """The two features that drivers are grouped by, one row per driver."""
        return self.features[["risky_share", "instability_g"]].to_numpy(float)
