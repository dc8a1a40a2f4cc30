"""Select the results of a range of local dates, from per-trip summaries and never from samples."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from gg_pipeline import risk
from gg_pipeline.exceptions import InputError
from gg_pipeline.pipeline.reference import parse_reference
from gg_pipeline.risk.eligibility import compute_exposure
from gg_pipeline.schemas.operations import REFERENCE
from gg_pipeline.schemas.scores import SCORES
from gg_pipeline.schemas.summaries import TRIP_TOTALS
from gg_pipeline.settings import RiskSettings
from gg_pipeline.storage.store import Store


@dataclass(frozen=True)
class Period:
    """Local dates from `start` to `end`, both included. None is no limit."""

    start: date | None = None
    end: date | None = None

    def __post_init__(self) -> None:
        if self.start and self.end and self.start > self.end:
            raise InputError(f"The start date {self.start} is after the end date {self.end}.")

    def __bool__(self) -> bool:
        return bool(self.start or self.end)

    def score_drivers(self, store: Store, settings: RiskSettings) -> pd.DataFrame:
        """Return `scores`, `status` and exposure for the trips begun in the period."""
        reference = parse_reference(store.read(REFERENCE))
        if reference is None:
            return SCORES.empty()
        trips = store.read_frame(TRIP_TOTALS)
        scores = risk.score_date_range(trips, reference, settings, self.start, self.end)
        missing = SCORES.empty().drop(columns=scores.columns, errors="ignore")
        exposure = compute_exposure(scores, settings.provisional_km, settings.provisional_hours)
        status = np.where(exposure < 1, "provisional", "scored")
        return scores.join(missing.reindex(scores.index)).assign(status=status)

    def select_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the trips, events, weeks or months in the period; other tables are unchanged."""
        if not self:
            return rows
        first, last = np.datetime64(self.start or date.min), np.datetime64(self.end or date.max)
        if {"started_at", "utc_offset_s"} <= set(rows.columns):
            starts = ends = compute_local_times(rows).astype("datetime64[D]")
        elif "week" in rows:
            starts = rows["week"].to_numpy("datetime64[D]")
            ends = starts + 6
        elif "month" in rows:
            starts = rows["month"].to_numpy("datetime64[D]")
            ends = (starts.astype("datetime64[M]") + 1).astype("datetime64[D]") - 1
        else:
            return rows
        return rows[(ends >= first) & (starts <= last)].reset_index(drop=True)


def compute_local_times(rows: pd.DataFrame) -> np.ndarray:
    """Return `started_at` plus `utc_offset_s`, with no zone."""
    offsets = rows["utc_offset_s"].to_numpy(np.int64).astype("timedelta64[s]")
    return np.asarray(rows["started_at"].to_numpy("datetime64[s]") + offsets)
