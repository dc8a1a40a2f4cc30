"""Find the trips in a table whose rows are grouped by trip."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

TRIP_KEY = ["driver_id", "trip_id"]


def find_trip_starts(rows: pd.DataFrame) -> NDArray[np.int64]:
    """Return the index of the first row of each run of equal `TRIP_KEY`."""
    is_start = np.ones(len(rows), bool)
    driver_ids, trip_ids = (rows[name].array for name in TRIP_KEY)
    is_start[1:] = np.asarray(driver_ids[1:] != driver_ids[:-1])
    is_start[1:] |= np.asarray(trip_ids[1:] != trip_ids[:-1])
    return np.flatnonzero(is_start)


def get_trip_keys(rows: pd.DataFrame, indices: NDArray[np.integer]) -> pd.DataFrame:
    """Return the `TRIP_KEY` columns of `rows` at `indices`, as text."""
    return pd.DataFrame(
        {name: rows[name].array.take(indices).astype("str") for name in TRIP_KEY}, dtype="str"
    )


def find_trip_indices(rows: pd.DataFrame, trips: pd.DataFrame) -> NDArray[np.int64]:
    """Return the index in `trips` of each row's trip, or -1."""
    starts = find_trip_starts(rows)
    keys = pd.MultiIndex.from_frame(get_trip_keys(rows, starts))
    indices = pd.MultiIndex.from_frame(trips[TRIP_KEY].astype("str")).get_indexer(keys)
    return np.repeat(indices, np.diff(starts, append=len(rows))).astype(np.int64)
