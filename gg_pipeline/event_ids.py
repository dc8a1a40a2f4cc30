"""Event ids, such as `e1678089600-9c2e`: a kind, a Unix second and a hash of the driver.

They depend on nothing else, so they survive new data, a refit and a rebuild.
"""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gg_pipeline.hashing import hash_values

MANOEUVRE, SPEEDING = "e", "s"
_EVENT_ID = re.compile(r"([es])(-?\d{1,11})-([0-9a-f]{4})")


def format_event_ids(kind: str, driver_ids: "pd.Series[str]", unix_s: NDArray[np.int64]) -> Any:
    """Return an array with the id of each event of `kind`."""
    codes, distinct_ids = pd.factorize(driver_ids)
    suffixes = pd.array([f"-{_hash_driver(each)}" for each in distinct_ids], "str").take(codes)
    seconds = pd.Series(unix_s, dtype="int64[pyarrow]").astype("string[pyarrow]").astype("str")
    return (kind + seconds + np.asarray(suffixes, str)).array


def parse_event_id(event_id: str, driver_id: str) -> tuple[str, int] | None:
    """Return the kind and the Unix second, or None if this is not an id of that driver's."""
    match = _EVENT_ID.fullmatch(event_id.lower())
    return (match[1], int(match[2])) if match and match[3] == _hash_driver(driver_id) else None


def _hash_driver(driver_id: str) -> str:
    return hash_values(str(driver_id))[:4]
