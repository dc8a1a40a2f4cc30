"""Each driver's hotspots, as the paper lists them, with the cause of each."""

import numpy as np
import pandas as pd

from gg_pipeline.schemas.spatial import FLEET_HOTSPOTS, HOTSPOTS
from gg_pipeline.schemas.table import PATTERNS
from gg_pipeline.spatial.fleet_hotspots import (
    MIN_DRIVERS,
    build_fleet_hotspots,
    find_risky_locations,
    select_fleet_hotspot_rows,
)
from gg_pipeline.spatial.grid import encode_positions
from gg_pipeline.spatial.passes import INTERSECTION_MANOEUVRE_COUNT, STRETCH_MANOEUVRE_COUNT
from gg_pipeline.spatial.rates import (
    Exposure,
    PassCounts,
    RiskyRates,
    compute_binomial_tail,
    exceeds_odds_ratio,
)
from gg_pipeline.spatial.runs import (
    Array,
    accumulate_within_runs,
    compute_run_lengths,
    concatenate_lists,
    enumerate_within_runs,
    find_run_starts,
)

DRIVER_MIN_RATE = 0.25
OWN_RATE_SIGNIFICANCE = 0.001
"""Strict, since hotspots are the most extreme of a driver's many intersections."""
OTHERS_SIGNIFICANCE = 0.01
HARDER_RATIO = 4 / 3
HARDER_MIN_RATE = 1 / 3
HARDER_MIN_PASSES = 4
"""A driver whose usual rate is near 1 can exceed it only in magnitude."""

_PATTERNS_BY_ANGLE = (
    "acceleration", "left_turn_acceleration", "left_cornering", "left_turn_braking",
    "braking", "right_turn_braking", "right_cornering", "right_turn_acceleration",
)  # fmt: skip
_RING = np.array([PATTERNS.index(name) for name in _PATTERNS_BY_ANGLE])
_ADJACENT_PATTERNS = np.column_stack([np.roll(_RING, 1), np.roll(_RING, -1)])[np.argsort(_RING)]
"""Patterns come from each driver's own mixture, so one manoeuvre may take a neighbour's name."""
_CAUSES = pd.array(["unclear", "road", "driver"], dtype="str")


def find_driver_hotspots(
    location_passes: pd.DataFrame,
    risky_passes: pd.DataFrame,
    intersections: pd.DataFrame,
    hotspot_share: float,
) -> pd.DataFrame:
    """Return `hotspots`, without `near_trip_end`, from the whole fleet's tables of those names."""
    if risky_passes.empty:
        return HOTSPOTS.empty()
    pass_lists, risky = _index_drivers(location_passes, risky_passes)
    by_location = _index_by_location(intersections)
    passes = sum(
        _stack_passes(pass_lists[name]) for name in ("intersection_passes", "private_passes")
    )
    known = risky[risky["location_id"].isin(by_location.index)]
    rates = RiskyRates(Exposure(pass_lists["intersections"]), np.asarray(passes), known)
    driver_ids = pd.Index(pass_lists["driver_id"])
    hotspots = _build_driver_hotspots(rates, driver_ids, by_location, hotspot_share)
    return hotspots[HOTSPOTS.names[:-1]].reset_index(drop=True)


def find_fleet_hotspots(
    location_passes: pd.DataFrame, risky_passes: pd.DataFrame, intersections: pd.DataFrame
) -> pd.DataFrame:
    """Return `fleet_hotspots` from the whole fleet's tables. Passes near trip ends do not count."""
    if risky_passes.empty:
        return FLEET_HOTSPOTS.empty()
    pass_lists, risky = _index_drivers(location_passes, risky_passes)
    by_location, risky = _index_by_location(intersections), risky[~risky["near_trip_end"]]
    junctions = find_risky_locations(
        Exposure(pass_lists["intersections"]),
        _stack_passes(pass_lists["intersection_passes"]),
        risky[risky["location_id"].isin(by_location.index)],
    )
    stretches = find_risky_locations(
        Exposure(pass_lists["stretches"]),
        _stack_passes(pass_lists["stretch_passes"], STRETCH_MANOEUVRE_COUNT),
        risky[risky["location_id"] < 0],
    )
    hotspots = build_fleet_hotspots(junctions, stretches, by_location)
    return hotspots[FLEET_HOTSPOTS.names].reset_index(drop=True)


def _index_drivers(
    location_passes: pd.DataFrame, risky_passes: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Sort `location_passes`, and give each of `risky_passes` its `driver`'s row in the result."""
    pass_lists = location_passes.sort_values("driver_id")
    codes, ids = pd.factorize(risky_passes["driver_id"])
    driver = pd.Index(pass_lists["driver_id"]).get_indexer(ids)[codes]
    return pass_lists, risky_passes.drop(columns="driver_id").assign(driver=driver)


def _stack_passes(lists: pd.Series, manoeuvre_count: int = INTERSECTION_MANOEUVRE_COUNT) -> Array:
    return concatenate_lists(lists).reshape(-1, manoeuvre_count)


def _index_by_location(intersections: pd.DataFrame) -> pd.DataFrame:
    position = ["latitude_deg", "longitude_deg"]
    table = intersections.reindex(columns=["intersection_id", "name", *position])
    table.index = pd.Index(encode_positions(*table[position].to_numpy(np.float64).T))
    table = table.sort_values("intersection_id")
    return table[~table.index.duplicated()]


def _build_driver_hotspots(
    rates: RiskyRates,
    driver_ids: pd.Index,
    intersections_by_location: pd.DataFrame,
    hotspot_share: float,
) -> pd.DataFrame:
    rows, rank, share, preceding_share = _rank_by_frequency(rates)
    own, others = rates.own[rows], rates.pooled[rows] - rates.capped[rows]
    peak_g, usual_peak_g = rates.peak_g[rows], _compute_usual_peaks_g(rates)[rows]
    is_harder = (peak_g > HARDER_RATIO * usual_peak_g) & (own.risky >= HARDER_MIN_PASSES)
    is_driver = _is_driver_effect(own, others, is_harder & (own.rate >= HARDER_MIN_RATE))
    is_road, is_road_in_adjacent_pattern = _is_road_effect(rates, rows)
    is_road |= is_driver & is_road_in_adjacent_pattern
    is_driver &= ~is_road
    # One dominant intersection must not keep a driver's own hotspot off the paper's list.
    is_listed = (preceding_share < hotspot_share) | is_driver
    columns = {
        "driver_id": driver_ids.array.take(rates.driver[rows]),
        "pattern": pd.array(PATTERNS, dtype="str").take(rates.pattern[rows]),
        "rank": rank,
        "samples": rates.samples[rows],
        "share": share,
        "passes": own.passes,
        "risky_passes": own.risky,
        "risky_rate": own.rate,
        "usual_rate": own.usual_rate,
        "other_drivers": rates.passing_drivers[rows] - 1,
        "other_passes": (rates.all_passes[rows] - own.passes).astype(np.int32),
        "other_risky_passes": (rates.all_risky_passes[rows] - own.risky).astype(np.int32),
        "others_rate": np.where(others.passes > 0, others.rate, np.nan),
        "peak_g": peak_g,
        "usual_peak_g": usual_peak_g,
        "cause": _CAUSES.take(is_road + 2 * is_driver),
    }
    return intersections_by_location.loc[rates.location_id[rows[is_listed]]].assign(
        **{name: values[is_listed] for name, values in columns.items()}
    )


def _rank_by_frequency(rates: RiskyRates) -> tuple[Array, Array, Array, Array]:
    """Sort each driver's intersections for each pattern by descending sample count.

    Returns:
        The rows of `rates` in that order, and for each its rank, its share of the pattern's
        samples, and the share of the rows before it.
    """
    # Of equally frequent intersections, the one that took fewer passes comes first.
    order = np.lexsort((rates.own.passes, rates.driver_pattern_key * 2**32 - rates.samples))
    samples, starts = rates.samples[order], find_run_starts(rates.driver_pattern_key[order])
    lengths = compute_run_lengths(starts, len(order))
    total = np.repeat(np.add.reduceat(samples, starts), lengths)
    preceding = accumulate_within_runs(samples, lengths) - samples
    return order, enumerate_within_runs(lengths) + 1, samples / total, preceding / total


def _compute_usual_peaks_g(rates: RiskyRates) -> Array:
    """Return, for each row, the mean peak at the driver's other intersections with the pattern."""
    others = np.bincount(rates.driver_pattern_key)[rates.driver_pattern_key] - 1
    total_g = (
        np.bincount(rates.driver_pattern_key, rates.peak_g)[rates.driver_pattern_key] - rates.peak_g
    )
    return np.asarray(total_g / np.where(others > 0, others, np.nan))


def _is_road_effect(rates: RiskyRates, rows: Array) -> tuple[Array, Array]:
    """Test whether other drivers exceed their usual rate: in this pattern; in an adjacent one."""
    order, starts = rates.sort_by_group_and_risk()
    riskiest = order[starts]
    first = starts[
        np.searchsorted(rates.location_pattern_key[riskiest], rates.location_pattern_key[rows])
    ]
    riskiest_other = order.take(first + (order[first] == rows), mode="clip")
    others = rates.pooled[rows] - rates.capped[rows]
    is_attributed = others.indicates_road_effect(rates.capped[riskiest_other], OTHERS_SIGNIFICANCE)

    pattern = rates.pattern[rows]
    adjacent_keys = (rates.location_pattern_key[rows] - pattern)[:, None] + _ADJACENT_PATTERNS[
        pattern
    ]
    is_adjacent_attributed = np.isin(
        adjacent_keys, rates.location_pattern_key[select_fleet_hotspot_rows(rates, riskiest)]
    ).any(axis=1)
    return is_attributed & (rates.drivers[rows] >= MIN_DRIVERS), np.asarray(is_adjacent_attributed)


def _is_driver_effect(own: PassCounts, others: PassCounts, is_harder: Array) -> Array:
    """Test whether each driver exceeds both their own usual rate and the others' rate."""
    is_attributed: Array = (own.rate >= DRIVER_MIN_RATE) & (others.passes > 0)
    is_attributed &= exceeds_odds_ratio(own.rate, others.rate)
    own, others = own[is_attributed], others[is_attributed]
    is_more_frequent = exceeds_odds_ratio(own.risky / own.passes, own.usual_rate)
    is_more_frequent &= (
        compute_binomial_tail(own.risky, own.passes, own.usual_rate) < OWN_RATE_SIGNIFICANCE
    )
    # Null hypothesis: the other drivers have this driver's rate.
    safe = others.passes - others.risky
    exceeds_others = compute_binomial_tail(safe, others.passes, 1 - own.rate) < OTHERS_SIGNIFICANCE
    is_attributed[is_attributed] = (is_more_frequent | is_harder[is_attributed]) & exceeds_others
    return is_attributed
