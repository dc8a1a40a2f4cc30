"""Look up the UTC offset at the start of each trip."""

from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from gg_pipeline.preprocessing.series import Floats, Integers, fill_nan_with_zero


def compute_utc_offsets_s(position_deg: Floats, second: Integers, stated_s: Floats) -> Integers:
    """Return the UTC offset at each position and Unix `second`; else `stated_s`; else zero."""
    offsets = fill_nan_with_zero(stated_s).astype(np.int32)
    located = np.flatnonzero(~np.isnan(position_deg[0]))
    positions = np.round(position_deg[:, located], 2).T.tolist()  # 1 km, for cache hits
    for trip, position in zip(located.tolist(), positions, strict=True):
        try:
            offset = datetime.fromtimestamp(int(second[trip]), _lookup_zone(*position)).utcoffset()
        except (ZoneInfoNotFoundError, ValueError, OverflowError):
            continue  # no zone at this position, or a year out of range
        offsets[trip] = offset.total_seconds() if offset else 0
    return offsets


@lru_cache(maxsize=65_536)
def _lookup_zone(latitude_deg: float, longitude_deg: float) -> ZoneInfo:
    from tzfpy import get_tz

    return ZoneInfo(get_tz(longitude_deg, latitude_deg))
