"""A driver's risk relative to that of other drivers on the same roads, per metre."""

import numpy as np
import pandas as pd

from gg_pipeline.geodesy import compute_displacement_m
from gg_pipeline.schemas.spatial import ROAD_EXPOSURES
from gg_pipeline.spatial.grid import Grid
from gg_pipeline.spatial.paths import decode_scored_waypoints, find_waypoint_rows
from gg_pipeline.spatial.runs import (
    Array,
    concatenate_lists,
    divide_or_nan,
    find_run_starts,
    split_into_lists,
)

CELL_M = 100
DIRECTION_COUNT = 4
NORMAL_95TH_PERCENTILE = 1.645
PRIOR_DISTANCE_M = 25
"""A cell's rate is shrunk as if this much more driving had shown the speed band's rate."""
SPEED_BAND_KMH = 10
SPEED_BAND_COUNT = 15
BAND_PRIOR_DISTANCE_M = 2000
"""A speed band's rate is shrunk as if this much more driving had shown the fleet's rate."""
_MANOEUVRE_SUM_MG = 600
"""The typical sum of one manoeuvre's risky magnitudes."""


def sum_road_exposures(trip_paths: pd.DataFrame, risky_samples: pd.DataFrame) -> pd.DataFrame:
    """Return `road_exposures`: each driver's distance, time and risk in each road cell.

    Args:
        trip_paths: The paths of one or more drivers.
        risky_samples: The same drivers' risky samples.
    """
    waypoints = decode_scored_waypoints(trip_paths)
    if waypoints.empty:
        return ROAD_EXPOSURES.empty()
    cell_index, cell_ids = pd.factorize(_find_road_cells(waypoints), sort=True)
    trip_drivers, driver_ids = pd.factorize(trip_paths["driver_id"], sort=True)
    driver_index = trip_drivers[waypoints["trip_index"].to_numpy()]
    exposure_row, keys = pd.factorize(driver_index * len(cell_ids) + cell_index, sort=True)
    driver_index, cell_index = np.divmod(keys, len(cell_ids))

    waypoint_rows = find_waypoint_rows(risky_samples, trip_paths, waypoints)
    magnitude_g = np.hypot(*risky_samples[["lateral_g", "longitudinal_g"]].to_numpy().T)
    is_located = waypoint_rows >= 0
    # Sums of integers do not depend on the order of the trips.
    magnitude_mg = np.rint(1000 * magnitude_g)[is_located]
    lists = {
        "cell_ids": cell_ids[cell_index].astype(np.float64),
        "distances_m": np.bincount(exposure_row, waypoints["distance_m"]).astype(np.int32),
        "durations_s": np.bincount(exposure_row, waypoints["duration_s"]).astype(np.int32),
        "risky_sums_mg": np.bincount(
            exposure_row[waypoint_rows[is_located]], magnitude_mg, len(keys)
        ).astype(np.int32),
    }
    starts = find_run_starts(driver_index)
    return pd.DataFrame(
        {"driver_id": driver_ids.take(driver_index[starts]).astype("str")}
        | {name: split_into_lists(np.asarray(values), starts) for name, values in lists.items()}
    )


def _find_road_cells(waypoints: pd.DataFrame) -> Array:
    """Return each waypoint's road cell: its grid cell combined with its direction of travel."""
    latitude_deg, longitude_deg, trip_index = (
        waypoints[name].to_numpy() for name in ("latitude_deg", "longitude_deg", "trip_index")
    )
    legs_m = compute_displacement_m(
        latitude_deg[:-1], longitude_deg[:-1], latitude_deg[1:], longitude_deg[1:]
    )
    is_within_trip = trip_index[1:] == trip_index[:-1]
    east_m, north_m = (np.pad(leg_m * is_within_trip, 1) for leg_m in legs_m)
    east_m, north_m = east_m[1:] + east_m[:-1], north_m[1:] + north_m[:-1]
    direction = 2 * (east_m > north_m) + (east_m > -north_m)
    cells = Grid(CELL_M).find_cells(latitude_deg, longitude_deg)
    return np.asarray(cells * DIRECTION_COUNT + direction)


def compare_on_same_roads(road_exposures: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Compare each driver in `scores` with the other drivers in `scores`, cell by cell.

    Args:
        road_exposures: The whole fleet's table.
        scores: `driver_id`, `relative_risk`, `relative_risk_low` and `relative_risk_high`.

    Returns:
        For each driver with positions: `driver_id`; `road_relative_risk` (observed over expected
        risk) with `_low` and `_high`; `road_compared_share`; and `others_relative_risk`, the other
        drivers' distance-weighted `relative_risk`, which converts the ratio to the baseline's
        scale. The ratio is NaN if no other driver has any risk.
    """
    drivers = road_exposures.merge(scores, on="driver_id").sort_values("driver_id")
    lengths = np.array([*map(len, drivers["cell_ids"])], dtype=np.int64)
    driver_index = np.repeat(np.arange(len(drivers)), lengths)
    cell_index, _ = pd.factorize(concatenate_lists(drivers["cell_ids"]))
    distance_m, duration_s, risk = (
        concatenate_lists(drivers[name]).astype(np.float64)
        for name in ("distances_m", "durations_s", "risky_sums_mg")
    )

    def sum_by_driver(values: Array) -> Array:
        return np.bincount(driver_index, values, len(drivers))

    def sum_other_drivers(values: Array) -> Array:
        return np.asarray(np.bincount(cell_index, values)[cell_index] - values)

    others_m, others_risk = sum_other_drivers(distance_m), sum_other_drivers(risk)
    band_rate = _compute_speed_band_rates(driver_index, distance_m, duration_s, risk, len(drivers))
    weight = distance_m / (others_m + PRIOR_DISTANCE_M)
    others_rate = (others_risk + PRIOR_DISTANCE_M * band_rate) / (others_m + PRIOR_DISTANCE_M)
    expected = sum_by_driver(distance_m * others_rate)
    observed, total_m = sum_by_driver(risk), sum_by_driver(distance_m)
    ratio = divide_or_nan(observed, expected)

    # The others' risk in a cell is a sample too: a sum whose variance is the sum of its terms'
    # squared residuals. Fitting the rate absorbs a share of them, all of it for a single driver,
    # and that share is replaced by the variance of manoeuvres that occur at random.
    squared_m = sum_other_drivers(distance_m**2)
    cell_variance = _MANOEUVRE_SUM_MG * others_rate * squared_m / np.maximum(others_m, 1)
    cell_variance += np.maximum(
        sum_other_drivers(risk**2)
        - 2 * others_rate * sum_other_drivers(risk * distance_m)
        + others_rate**2 * squared_m,
        0,
    )
    expected_deviation = divide_or_nan(np.sqrt(sum_by_driver(weight**2 * cell_variance)), expected)

    own, low, high = (
        drivers[f"relative_risk{suffix}"].to_numpy(np.float64) for suffix in ("", "_low", "_high")
    )
    others_relative_risk = divide_or_nan(own @ total_m - own * total_m, total_m.sum() - total_m)
    margin = NORMAL_95TH_PERCENTILE * expected_deviation

    def widen_bound(bound: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.exp(np.hypot(np.log(divide_or_nan(bound, own)), margin)))

    # With no risky sample there is no relative interval, so the plain upper bound is rescaled.
    zero_risk_high = divide_or_nan(high, others_relative_risk) * np.exp(margin)
    return pd.DataFrame(
        {
            "driver_id": drivers["driver_id"].array,
            "road_relative_risk": ratio,
            "road_relative_risk_low": np.where(ratio > 0, ratio / widen_bound(low), ratio),
            "road_relative_risk_high": np.where(
                ratio > 0, ratio * widen_bound(high), zero_risk_high
            ),
            "road_compared_share": divide_or_nan(
                sum_by_driver(distance_m * (others_m > 0)), total_m
            ),
            "others_relative_risk": others_relative_risk,
        }
    )


def _compute_speed_band_rates(
    driver_index: Array, distance_m: Array, duration_s: Array, risk: Array, driver_count: int
) -> Array:
    """Return, for each driver and cell, the other drivers' risk per metre at the same speed."""
    band = (3.6 * distance_m / duration_s // SPEED_BAND_KMH).astype(np.int64)
    keys = driver_index * SPEED_BAND_COUNT + np.minimum(band, SPEED_BAND_COUNT - 1)
    own_m, own_risk = (
        np.bincount(keys, values, driver_count * SPEED_BAND_COUNT).reshape(-1, SPEED_BAND_COUNT)
        for values in (distance_m, risk)
    )
    others_m, others_risk = own_m.sum(axis=0) - own_m, own_risk.sum(axis=0) - own_risk
    fleet_rate = divide_or_nan(others_risk.sum(axis=1), others_m.sum(axis=1))[:, None]
    rate = (others_risk + BAND_PRIOR_DISTANCE_M * fleet_rate) / (others_m + BAND_PRIOR_DISTANCE_M)
    return np.asarray(rate.ravel()[keys])
