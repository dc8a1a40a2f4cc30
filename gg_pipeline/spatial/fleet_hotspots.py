"""Intersections and stretches where many drivers are riskier than they are elsewhere."""

import re

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import to_cartesian
from gg_pipeline.schemas.table import PATTERNS
from gg_pipeline.spatial.neighbours import find_nearest, select_spaced_points
from gg_pipeline.spatial.rates import PRIOR_PASSES, Exposure, RiskyRates
from gg_pipeline.spatial.runs import Array, divide_or_nan

MIN_DRIVERS = 3
FLEET_SIGNIFICANCE = 0.0005
MERGE_RADIUS_M = 80
"""A stretch this close to a hotspot of the same pattern is part of that hotspot."""
NAMING_RADIUS_M = 250


def build_fleet_hotspots(
    junctions: pd.DataFrame, stretches: pd.DataFrame, intersections_by_location: pd.DataFrame
) -> pd.DataFrame:
    """Merge and rank the `find_risky_locations` results `junctions` and `stretches`."""
    junctions = junctions.drop(columns=["latitude_deg", "longitude_deg"]).join(
        intersections_by_location, on="location_id"
    )
    hotspots = pd.concat(
        [
            junctions.assign(kind="intersection"),
            stretches.assign(
                kind="stretch",
                name=_name_by_nearest_intersection(stretches, intersections_by_location),
            ),
        ],
        ignore_index=True,
    )
    # The pattern as a fourth coordinate keeps different patterns at one location apart.
    points_m = np.column_stack(
        [_to_cartesian_m(hotspots), hotspots["pattern_index"] * 2 * MERGE_RADIUS_M]
    )
    hotspots = hotspots[
        select_spaced_points(points_m, MERGE_RADIUS_M) | (hotspots["kind"] == "intersection")
    ]
    return hotspots.sort_values("excess", ascending=False, kind="stable").assign(
        rank=np.arange(len(hotspots)) + 1,
        pattern=lambda rows: np.take(PATTERNS, rows["pattern_index"]),
    )


def select_fleet_hotspot_rows(rates: RiskyRates, riskiest: Array) -> Array:
    """Filter `riskiest`, one row of `rates` per location and pattern, to the fleet's hotspots."""
    is_road_effect = rates.pooled[riskiest].indicates_road_effect(
        rates.capped[riskiest], FLEET_SIGNIFICANCE
    )
    return np.asarray(riskiest[is_road_effect & (rates.drivers[riskiest] >= MIN_DRIVERS)])


def find_risky_locations(exposure: Exposure, passes: Array, risky: pd.DataFrame) -> pd.DataFrame:
    """Return the hotspots among locations of one kind, by descending lower bound of the excess.

    The arguments are those of `RiskyRates`.
    """
    from scipy.special import betaincinv

    rates = RiskyRates(exposure, passes, risky)
    order, starts = rates.sort_by_group_and_risk()
    rows = select_fleet_hotspot_rows(rates, order[starts])
    pooled = rates.pooled[rows]
    strength = pooled.passes + PRIOR_PASSES
    rate_lower_bound = betaincinv(pooled.rate * strength, (1 - pooled.rate) * strength, 0.05)
    hotspots = pd.DataFrame(
        {
            "location_id": rates.location_id[rows],
            "pattern_index": rates.pattern[rows],
            "drivers": rates.drivers[rows],
            "passing_drivers": rates.passing_drivers[rows],
            "passes": rates.all_passes[rows],
            "risky_passes": rates.all_risky_passes[rows],
            "risky_rate": pooled.rate,
            "usual_rate": pooled.usual_rate,
            "excess": rate_lower_bound - pooled.usual_rate,
        }
    )
    risky = risky[risky["location_id"].isin(hotspots["location_id"])]
    events = risky.merge(hotspots[["location_id", "pattern_index"]].reset_index(names="hotspot"))
    # The lower median does not average values, so it is valid at the antimeridian.
    position = events.groupby("hotspot")[["latitude_deg", "longitude_deg"]].quantile(0.5, "lower")
    events = events[events["local_hour"] >= 0]
    hours = np.bincount(events["hotspot"] * 24 + events["local_hour"], minlength=24 * len(hotspots))
    hotspots = hotspots.assign(**_summarize_peak_hours(hours.reshape(-1, 24))).join(position)
    return hotspots.sort_values("excess", ascending=False, kind="stable")


def _summarize_peak_hours(by_hour: Array) -> dict[str, Array]:
    """Return each location's modal hour, and the top hours that hold half of its risky passes."""
    total = by_hour.sum(axis=1)
    descending = -np.sort(-by_hour, axis=1)
    last_peak_index = np.argmax(2 * np.cumsum(descending, axis=1) >= total[:, None], axis=1)
    is_peak = by_hour >= descending[np.arange(len(by_hour)), last_peak_index, None]
    spans = [
        ", ".join(f"{run.start():02}-{run.end():02}" for run in re.finditer(b"\1+", day.tobytes()))
        for day in is_peak
    ]
    return {
        "peak_hour": np.where(total > 0, by_hour.argmax(axis=1), np.nan),
        "peak_share": divide_or_nan(descending[:, 0], total),
        "peak_hours": np.where(total > 0, np.array(spans, dtype=object), np.array(None)),
    }


def _to_cartesian_m(locations: pd.DataFrame) -> Array:
    return to_cartesian(locations["latitude_deg"].to_numpy(), locations["longitude_deg"].to_numpy())


def _name_by_nearest_intersection(
    stretches: pd.DataFrame, intersections_by_location: pd.DataFrame
) -> Array:
    named = intersections_by_location.dropna(subset="name")
    names = np.array([*(f"near {name}" for name in named["name"]), None], dtype=object)
    return names[find_nearest(_to_cartesian_m(stretches), _to_cartesian_m(named), NAMING_RADIUS_M)]
