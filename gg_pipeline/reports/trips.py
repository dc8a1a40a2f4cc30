"""Which trips the pages count, and the dates that they cover."""

from datetime import date

import pandas as pd


def select_driven_trips(trips: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `trips` that were kept as driving."""
    return trips[trips["outcome"] == "kept"]


def get_date_range(trips: pd.DataFrame) -> tuple[date, date] | None:
    """Return the local dates on which the first and the last dated trip began, if there is one."""
    trips = trips[trips["is_time_known"].to_numpy(bool)]
    local_times = trips["started_at"] + pd.to_timedelta(trips["utc_offset_s"], "s")
    return (local_times.min().date(), local_times.max().date()) if len(trips) else None
