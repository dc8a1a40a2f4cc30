"""Risky passes per pass: of each driver at each location, and of its drivers pooled."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gg_pipeline.schemas.table import PATTERNS
from gg_pipeline.spatial.runs import Array, concatenate_lists, find_run_starts

PRIOR_PASSES = 4
"""Any rate is shrunk as if this many more passes had shown the more general rate."""
MAX_PASSES_PER_DRIVER = 10
"""The cap on one driver's weight when a location's drivers are pooled."""
ODDS_RATIO = 3
ROAD_MIN_RATE = 0.15


def exceeds_odds_ratio(rate: Array, usual_rate: Array) -> Array:
    """Test whether the odds of `rate` are at least `ODDS_RATIO` times those of `usual_rate`."""
    is_higher: Array = rate * (1 - usual_rate) >= ODDS_RATIO * usual_rate * (1 - rate)
    return is_higher


def compute_binomial_tail(count: Array, passes: Array, rate: Array) -> Array:
    """Return P(X >= `count`) for X ~ Binomial(`passes`, `rate`). Counts may be fractional."""
    from scipy.special import betainc

    rest = np.maximum(passes - count, 0)
    return np.asarray(betainc(np.maximum(count, 1e-9), rest + 1, np.clip(rate, 0, 1)))


@dataclass(frozen=True)
class PassCounts:
    """Risky passes, all passes, and the risky ones expected from the same driving elsewhere."""

    risky: Array
    passes: Array
    expected: Array

    def __getitem__(self, rows: Array) -> PassCounts:
        return PassCounts(self.risky[rows], self.passes[rows], self.expected[rows])

    def __sub__(self, part: PassCounts) -> PassCounts:
        return PassCounts(
            np.maximum(self.risky - part.risky, 0),
            self.passes - part.passes,
            np.maximum(self.expected - part.expected, 0),
        )

    @property
    def usual_rate(self) -> Array:
        """The expected risky share of the passes."""
        return np.asarray(self.expected / np.maximum(self.passes, 1))

    @property
    def rate(self) -> Array:
        """The risky share of the passes, shrunk towards the usual: a beta posterior's mean."""
        prior_risky = PRIOR_PASSES * self.usual_rate
        return np.asarray((self.risky + prior_risky) / (self.passes + PRIOR_PASSES))

    def indicates_road_effect(self, riskiest: PassCounts, significance: float) -> Array:
        """Test whether the rate exceeds the usual rate, also without the `riskiest` driver."""
        rest = self - riskiest
        rest_rate = rest.risky / np.maximum(rest.passes, 1)
        is_road_effect: Array = (rest_rate >= ROAD_MIN_RATE) & exceeds_odds_ratio(
            rest_rate, rest.usual_rate
        )
        candidates = self[is_road_effect]
        is_road_effect[is_road_effect] = (
            compute_binomial_tail(candidates.risky, candidates.passes, candidates.usual_rate)
            < significance
        )
        return is_road_effect


class Exposure:
    """The locations of one kind that each driver passed: a row per driver and location, sorted."""

    def __init__(self, location_lists: pd.Series) -> None:
        self.location_index, self.location_ids = pd.factorize(
            concatenate_lists(location_lists).astype(np.int64), sort=True
        )
        self._lengths = np.array([*map(len, location_lists)], dtype=np.int64)
        self._starts = np.concatenate([[0], np.cumsum(self._lengths)])
        self.drivers = len(location_lists)

    def find_location_indices(self, location_ids: Array) -> Array:
        """Return the index of each of `location_ids` among the sorted locations, or -1."""
        return pd.Index(self.location_ids).get_indexer(pd.Index(location_ids))

    def find_rows(self, driver: Array, location_index: Array) -> Array:
        """Return the row of each pair of `driver` index and `location_index`."""
        return np.asarray(
            np.searchsorted(self._compute_keys(), driver * len(self.location_ids) + location_index)
        )

    def _compute_keys(self) -> Array:
        keys: Array = np.repeat(np.arange(self.drivers) * len(self.location_ids), self._lengths)
        keys += self.location_index
        return keys

    def count_other_passes(self, passes: Array) -> Array:
        """Return, for each row, its driver's `passes` at other locations plus `PRIOR_PASSES`."""
        totals = np.zeros(self.drivers, dtype=np.float32)
        present = self._lengths > 0
        totals[present] = np.add.reduceat(passes, self._starts[:-1][present], dtype=np.int32)
        others: Array = np.repeat(totals + PRIOR_PASSES, self._lengths)
        others -= passes
        return others

    def sum_by_location(self, factor: Array, by_driver: Array) -> Array:
        """Sum, over each location's rows, `factor` times the driver's row of `by_driver`."""
        from scipy.sparse import csc_array

        shape = len(self.location_ids), self.drivers
        return np.asarray(csc_array((factor, self.location_index, self._starts), shape) @ by_driver)


class RiskyRates:
    """A row for each driver, location and pattern with a risky pass, in that order.

    Attributes:
        row: The row of the exposure.
        location_pattern_key: Identifies the location and pattern.
        driver_pattern_key: Identifies the driver and pattern.
        own: The driver's own passes.
        capped: `own`, scaled down to at most `MAX_PASSES_PER_DRIVER` passes.
        pooled: The sum of `capped` over all drivers who passed the location, risky or not.
        drivers: The number of those drivers with a risky pass.
    """

    def __init__(self, exposure: Exposure, passes: Array, risky: pd.DataFrame) -> None:
        """Count the passes.

        Args:
            exposure: The locations that each driver passed.
            passes: A row for each of the exposure's, and a column for each manoeuvre.
            risky: The risky ones among them, as in `risky_passes`, with `driver` as an index.
        """
        shape = exposure.drivers, max(len(exposure.location_ids), 1), len(PATTERNS)
        location_index = exposure.find_location_indices(risky["location_id"].to_numpy())
        keys = np.ravel_multi_index(
            (risky["driver"], location_index, risky["pattern_index"]), shape
        )
        keys, event = np.unique(keys, return_inverse=True)
        self.driver, location_index, self.pattern = np.unravel_index(keys, shape)
        self.row, self.location_id = (
            exposure.find_rows(self.driver, location_index),
            exposure.location_ids[location_index],
        )
        self.location_pattern_key = location_index * len(PATTERNS) + self.pattern
        self.driver_pattern_key = self.driver * len(PATTERNS) + self.pattern
        self.samples = np.bincount(event, risky["samples"]).astype(np.int64)
        # Sums of integer thousandths do not depend on the row order.
        self.peak_g = (
            np.bincount(event, np.rint(risky["peak_g"] * 1000)) / np.bincount(event) / 1000
        )
        self.drivers = np.bincount(self.location_pattern_key)[self.location_pattern_key]

        total = np.einsum("ij->i", passes)
        weight = np.minimum(total, MAX_PASSES_PER_DRIVER)
        scale = np.divide(weight, np.maximum(total, 1), dtype=np.float32)
        manoeuvre = risky["manoeuvre"].to_numpy()
        counts = [
            np.bincount(event[manoeuvre == kind], minlength=len(keys))
            for kind in range(passes.shape[1])
        ]
        expected, all_expected = self._compute_expected(exposure, passes, total, scale, counts)

        risky_passes, own_passes, own_weight = sum(counts), total[self.row], weight[self.row]
        self.own = PassCounts(
            np.asarray(risky_passes), own_passes, expected * own_passes / own_weight
        )
        self.capped = PassCounts(risky_passes * own_weight / own_passes, own_weight, expected)
        all_risky = np.bincount(self.location_pattern_key, self.capped.risky)[
            self.location_pattern_key
        ]
        self.pooled = PassCounts(
            all_risky, np.bincount(exposure.location_index, weight)[location_index], all_expected
        )
        self.passing_drivers = np.bincount(exposure.location_index, total > 0)[location_index]
        keys = self.location_pattern_key
        self.all_risky_passes = np.bincount(keys, self.own.risky)[keys]
        self.all_passes = np.bincount(exposure.location_index, total)[location_index]

    def sort_by_group_and_risk(self) -> tuple[Array, Array]:
        """Return the row order by `location_pattern_key`, riskiest first, and each key's start."""
        part = self.capped.risky / (2 * MAX_PASSES_PER_DRIVER)
        order = np.argsort(self.location_pattern_key - part, kind="stable")
        return order, find_run_starts(self.location_pattern_key[order])

    def _compute_expected(
        self, exposure: Exposure, passes: Array, total: Array, scale: Array, counts: list[Array]
    ) -> tuple[Array, Array]:
        """Return the expected capped risky passes of the driver, and of the pooled drivers.

        A driver's rate in a manoeuvre is taken at all other locations, and shrunk towards their
        rate in any manoeuvre there, which is shrunk towards the fleet's. All of that is linear in
        the drivers' counts of risky passes, so a sum over drivers is a sparse matrix product.
        """
        factors = [
            np.multiply(scale, column, dtype=np.float32) / exposure.count_other_passes(column)
            for column in passes.T
        ]
        factors.append(PRIOR_PASSES * sum(factors) / exposure.count_other_passes(total))
        counts = [*counts, np.sum(counts, axis=0)]
        driver_pattern_key, patterns = self.driver_pattern_key, len(PATTERNS)
        driver_totals = [
            np.bincount(driver_pattern_key, count, exposure.drivers * patterns).reshape(
                -1, patterns
            )
            for count in counts
        ]
        driver_totals[-1] = driver_totals[-1] + PRIOR_PASSES * driver_totals[-1].sum(axis=0) / max(
            total.sum(), 1
        )

        own, own_location = np.zeros((2, len(driver_pattern_key)))
        pooled = np.zeros((len(exposure.location_ids), patterns))
        for factor, count, by_driver in zip(factors, counts, driver_totals, strict=True):
            own_factor = factor[self.row]
            own += own_factor * by_driver.ravel()[driver_pattern_key]
            own_location += own_factor * count
            pooled += exposure.sum_by_location(factor, by_driver)
        all_own_location = np.bincount(self.location_pattern_key, own_location, pooled.size)
        return np.maximum(own - own_location, 0), np.maximum(pooled.ravel() - all_own_location, 0)[
            self.location_pattern_key
        ]
