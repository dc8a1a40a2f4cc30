"""Which hotspots may be published, and which of them a map labels."""

import numpy as np
import pandas as pd

from gg_pipeline import privacy
from gg_pipeline.geodesy import to_cartesian
from gg_pipeline.visualization.results import Results, select_rows
from gg_pipeline.visualization.viewports import get_positions

MAX_LISTED_COUNT = 10
_SAME_LOCATION_M = 50
_CAUSE_ORDER = pd.Index(["driver", "road", "unclear"])


def select_public_hotspots(assessment: Results, driver_id: str | None = None) -> pd.DataFrame:
    """Return the rows of `hotspots` that the privacy rule allows, for one driver or for all."""
    hotspots = select_rows(assessment, "hotspots", driver_id)
    is_private = privacy.is_near_trip_end(
        hotspots,
        select_rows(assessment, "trip_ends", driver_id),
        assessment.settings.cleaning.private_end_m,
    )
    return hotspots[~is_private].drop(columns="near_trip_end")


def select_public_fleet_hotspots(assessment: Results) -> pd.DataFrame:
    """Return the rows of `fleet_hotspots` that the privacy rule allows."""
    hotspots, radius_m = assessment["fleet_hotspots"], assessment.settings.cleaning.private_end_m
    return hotspots[~privacy.reveals_trip_end(hotspots, assessment["trip_ends"], radius_m)]


def flag_listed_hotspots(hotspots: pd.DataFrame) -> pd.DataFrame:
    """Sort each driver's hotspots by cause and frequency, and set `is_listed` on the first ten.

    A second pattern at the same location is listed only if its cause is known.
    """
    hotspots = hotspots.assign(order=_CAUSE_ORDER.get_indexer(pd.Index(hotspots["cause"])))
    hotspots = hotspots.sort_values(
        ["driver_id", "order", "samples"], ascending=[True, True, False]
    )
    is_repeated = hotspots.duplicated(["driver_id", *privacy.POSITION_COLUMNS])
    is_eligible = (hotspots["cause"] != "unclear") | ~is_repeated
    rank = is_eligible.groupby(hotspots["driver_id"]).cumsum()
    return hotspots.assign(is_listed=is_eligible & (rank <= MAX_LISTED_COUNT))


def select_displayed_hotspots(assessment: Results, driver_id: str | None) -> pd.DataFrame:
    """Return a driver's or the fleet's public hotspots with `cause`, `weight` and `label`.

    The listed hotspots come first, and those at one location share a label. The others have none.
    """
    if driver_id is None:
        hotspots = select_public_fleet_hotspots(assessment)
        hotspots = hotspots.assign(cause="road", weight=hotspots["risky_passes"])
        is_listed = np.arange(len(hotspots)) < MAX_LISTED_COUNT
    else:
        hotspots = flag_listed_hotspots(select_public_hotspots(assessment, driver_id))
        hotspots = hotspots.assign(weight=hotspots["samples"])
        is_listed = hotspots["is_listed"].to_numpy(bool)
    points_m = to_cartesian(*get_positions(hotspots)[is_listed].T)
    is_same = np.linalg.norm(points_m[:, None] - points_m, axis=2) < _SAME_LOCATION_M
    location_index, _ = pd.factorize(np.array([row.argmax() for row in is_same], dtype=int))
    numbers = np.full(len(hotspots), np.inf)
    numbers[is_listed] = location_index + 1
    labels = [f"{number:.0f}" if np.isfinite(number) else None for number in numbers]
    return hotspots.assign(label=pd.array(labels, "str")).take(numbers.argsort(kind="stable"))


def to_markers(displayed: pd.DataFrame) -> pd.DataFrame:
    """Merge the rows of `select_displayed_hotspots` by location, as `draw_map` takes them."""
    markers = displayed.groupby(privacy.POSITION_COLUMNS, sort=False, as_index=False).agg(
        label=("label", "first"), kind=("cause", "first"), weight=("weight", "sum")
    )
    labels = markers["label"].mask(markers["label"].duplicated())
    return markers.assign(label=labels, kind=markers["kind"].where(labels.notna(), "unclear"))
