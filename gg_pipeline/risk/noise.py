"""The sampling error of a risk index measured on a set of trips.

The sum of risky magnitudes varies in three ways. Manoeuvres occur at random, which adds variance
proportional to the sum and is visible between the blocks of one trip. Each trip has its own route
and traffic, and each day its own conditions; both add variance proportional to the squared sum.
The reference holds the fleet's estimate of all three, and a driver's own days rescale it.

`period_index` numbers sets of one driver's trips from 0, with no number unused.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field

from gg_pipeline.risk.base import Floats, Integers, ReferenceModel, divide_or_zero, sum_by_group

_FLEET_WEIGHT = 12
"""The fleet's estimate weighs as much as this many of a driver's own days, or blocks."""
_FLEET_DEGREES_OF_FREEDOM = 40
_REWEIGHTING_ITERATIONS = 5
_PARAMETER_BOUNDS = np.array([0.2, 0, 0]), np.array([1, 1000, 1000])
_PRIOR_SHARE_DEVIATION = 0.3
_PRIOR_TRIP_VARIANCE, _PRIOR_TRIP_DURATION_S = 0.25**2, 1800
_PRIOR_DAY_VARIANCE = 0.1**2
_PRIOR_DISPERSION_G = 0.6
_STATIONARY_DAY_COUNT = 10
"""Days are compared within runs of this many driven days, so that a trend is not noise."""
_MIXTURE_VARIANCE = 0.01**2
"""The relative variance of the mixture's severity, which does not shrink with more driving."""


@dataclass(frozen=True)
class Totals:
    """Additive totals of sets of trips, such as each driver's or each week's."""

    seconds: Floats
    squared_trip_seconds: Floats
    squared_day_seconds: Floats
    risky_seconds: Floats
    sum_g: Floats

    @classmethod
    def from_trips(cls, trips: pd.DataFrame, period_index: Integers) -> Self:
        """Sum the rows of `trip_totals` by period."""
        seconds = trips["seconds"].to_numpy(float)
        day_index, _ = index_subperiods(period_index, trips["local_day"].to_numpy(np.int64))
        day_seconds = sum_by_group(day_index, seconds)[day_index]
        risky = trips["risky_seconds"], trips["risky_sum_g"]
        columns = seconds, seconds**2, seconds * day_seconds, *risky
        return cls(*(sum_by_group(period_index, column) for column in columns))

    def to_array(self) -> Floats:
        """Return the totals with one row per field, in the order of the constructor."""
        return np.array(list(vars(self).values()))

    @property
    def rate_g(self) -> Floats:
        """The limit of the risk index: the sum of the risky magnitudes per second."""
        return divide_or_zero(self.sum_g, self.seconds)

    @property
    def effective_trip_count(self) -> Floats:
        """The number of trips, reduced where their durations are unequal."""
        return np.maximum(divide_or_zero(self.seconds**2, self.squared_trip_seconds), 1)

    @property
    def effective_day_count(self) -> Floats:
        """The number of days with driving, reduced where their durations are unequal."""
        return np.maximum(divide_or_zero(self.seconds**2, self.squared_day_seconds), 1)

    @property
    def sensitivity(self) -> Floats:
        """The factor on relative variances: 1 at a risky share of 5%, and more in the far tail."""
        share = np.clip(divide_or_zero(self.risky_seconds, self.seconds), 0.005, 0.5)
        return np.asarray(np.sqrt(np.log(share) / np.log(0.05)))


def index_subperiods(period_index: Integers, keys: Integers) -> tuple[Integers, Integers]:
    """Split periods by integer `keys`; return each row's subperiod and each subperiod's period."""
    offsets = keys - keys.min(initial=0)
    stride = offsets.max(initial=0) + 1
    pairs, subperiod_index = np.unique(period_index * stride + offsets, return_inverse=True)
    return subperiod_index, pairs // stride


class _Scatter(NamedTuple):
    """Squared residuals within each period, and their expectation per unit of each parameter."""

    observed: Floats
    per_dispersion: Floats
    per_trip_variance: Floats
    per_day_variance: Floats
    degrees_of_freedom: Floats


def _measure_scatter(trips: pd.DataFrame, period_index: Integers, *, by_day: bool) -> _Scatter:
    """Measure the scatter between the days of each period, or between the trips of one-day periods.

    The squared residuals sum to the variance that resampling whole units gives. The expectations
    allow for the period's rate being fitted.
    """
    keys = trips["local_day"].to_numpy(np.int64) if by_day else np.arange(len(trips))
    unit_index, period = index_subperiods(period_index, keys)
    totals = Totals.from_trips(trips, period_index)
    weight = sum_by_group(unit_index, trips["seconds"]) / totals.seconds[period]
    residual_g = sum_by_group(unit_index, trips["risky_sum_g"]) - weight * totals.sum_g[period]
    squares, cubes = sum_by_group(period, weight**2), sum_by_group(period, weight**3)
    per_variance = totals.sum_g**2 * totals.sensitivity * (squares - 2 * cubes + squares**2)
    return _Scatter(
        sum_by_group(period, residual_g**2),
        totals.sum_g * (1 - squares),
        per_variance / (squares * totals.effective_trip_count),
        per_variance * by_day,
        1 / squares - 1,
    )


def _estimate_dispersion(trips: pd.DataFrame, group_index: Integers) -> tuple[Floats, Floats]:
    """Return each group's variance-to-mean ratio of block sums, and its degrees of freedom."""
    pair_count = trips["blocks"].to_numpy(float) - 1
    expected_g = sum_by_group(group_index, trips["risky_sum_g"] * pair_count / (pair_count + 1))
    scatter_g2 = sum_by_group(group_index, trips["block_scatter_g2"])
    # Blocks with no risky second carry no information on how risky seconds cluster.
    informative = sum_by_group(group_index, np.minimum(pair_count, trips["risky_seconds"] / 3))
    return divide_or_zero(scatter_g2, expected_g), informative


def _shrink_to_fleet(fleet_value: float, own_value: Floats, own_weight: Floats) -> Floats:
    return (_FLEET_WEIGHT * fleet_value + own_weight * own_value) / (_FLEET_WEIGHT + own_weight)


def _measure_driver_scatter(trips: pd.DataFrame, driver_index: Integers) -> _Scatter:
    """Return each driver's scatter within days, followed by each driver's scatter between days."""
    day_index, day_driver = index_subperiods(driver_index, trips["local_day"].to_numpy(np.int64))
    day_rank = day_index - np.searchsorted(day_driver, driver_index)
    run_index, run_driver = index_subperiods(driver_index, day_rank // _STATIONARY_DAY_COUNT)
    within = _measure_scatter(trips, day_index, by_day=False)
    between = _measure_scatter(trips, run_index, by_day=True)
    row_index = np.concatenate([day_driver, run_driver + day_driver[-1] + 1])
    columns = zip(within, between, strict=True)
    return _Scatter(*(sum_by_group(row_index, np.concatenate(pair)) for pair in columns))


class FleetNoise(ReferenceModel):
    """The fleet's variance components."""

    dispersion_g: float = Field(gt=0, le=1000)
    """Variance of a block's sum of risky magnitudes, per unit of that sum."""
    chance_share: float = Field(gt=0, le=1)
    """The share of it that is random. The rest, such as a route's junctions, recurs."""
    trip_variance: float = Field(ge=0, le=1000)
    """Further relative variance between a driver's trips, at a risky share of 5%."""
    day_variance: float | None = Field(default=None, ge=0, le=1000)
    """The same between days. In format 1 it is part of `trip_variance`."""

    @classmethod
    def from_trips(cls, trips: pd.DataFrame) -> Self:
        """Fit the components to each driver's scatter by iteratively reweighted least squares."""
        from scipy.optimize import lsq_linear

        driver_index, _ = pd.factorize(trips["driver_id"], sort=True)
        own_g, block_count = _estimate_dispersion(trips, driver_index)
        fleet_g = float((own_g @ block_count + _PRIOR_DISPERSION_G) / (block_count.sum() + 1))
        scatter = _measure_driver_scatter(trips, driver_index)
        design = np.column_stack(scatter[1:4])
        design[:, 0] *= np.tile(_shrink_to_fleet(fleet_g, own_g, block_count), 2)
        # A variance from n units has a relative error of sqrt(2 / n), and more for skewed sums.
        precision = np.sqrt(np.maximum(scatter.degrees_of_freedom, 0) / 3)

        # The prior decides if drivers have one trip each. A long trip averages over more roads.
        duration_factor = min(1, _PRIOR_TRIP_DURATION_S / trips["seconds"].mean())
        prior = fit = np.array([1, _PRIOR_TRIP_VARIANCE * duration_factor, _PRIOR_DAY_VARIANCE])
        for _ in range(_REWEIGHTING_ITERATIONS):
            weight = divide_or_zero(precision, design @ fit)
            prior_weight = 1 / np.array([_PRIOR_SHARE_DEVIATION, *(prior + fit)[1:]])
            fit = lsq_linear(
                np.vstack([weight[:, None] * design, np.diag(prior_weight)]),
                np.concatenate([weight * scatter.observed, prior_weight * prior]),
                bounds=_PARAMETER_BOUNDS,
                method="bvls",
            ).x.clip(*_PARAMETER_BOUNDS)
        return cls(
            dispersion_g=fleet_g, chance_share=fit[0], trip_variance=fit[1], day_variance=fit[2]
        )


@dataclass(frozen=True)
class Noise:
    """The variance components of each of several periods, and their degrees of freedom."""

    dispersion_g: Floats
    trip_variance: Floats
    day_variance: Floats
    degrees_of_freedom: Floats

    @classmethod
    def from_fleet(cls, fleet: FleetNoise) -> Self:
        """Return the noise of a driver with no data of their own."""
        random_g, day_variance = fleet.dispersion_g * fleet.chance_share, fleet.day_variance or 0
        values = random_g, fleet.trip_variance, day_variance, _FLEET_DEGREES_OF_FREEDOM
        return cls(*(np.array([value], dtype=float) for value in values))

    @classmethod
    def from_trips(
        cls,
        trips: pd.DataFrame,
        period_index: Integers,
        fleet: FleetNoise,
        pool_index: Integers | None = None,
    ) -> Self:
        """Rescale the fleet's noise by the scatter within each period.

        Args:
            trips: Rows of `trip_totals`.
            period_index: Each trip's period.
            fleet: The reference's variance components.
            pool_index: Each period's pool. Periods of one pool share an estimate. By default a
                period's noise depends on its own trips alone.
        """
        scatter = _measure_scatter(trips, period_index, by_day=True)
        pool = np.arange(len(scatter.observed)) if pool_index is None else pool_index
        own_g, block_count = _estimate_dispersion(trips, pool[period_index])
        random_g = fleet.chance_share * _shrink_to_fleet(fleet.dispersion_g, own_g, block_count)
        day_variance = fleet.day_variance or 0
        expected = (
            random_g[pool] * scatter.per_dispersion
            + fleet.trip_variance * scatter.per_trip_variance
            + day_variance * scatter.per_day_variance
        )
        weight = np.where(expected > 0, scatter.degrees_of_freedom, 0)
        pool_weight = sum_by_group(pool, weight)
        excess = sum_by_group(pool, weight * divide_or_zero(scatter.observed, expected))
        factor = _shrink_to_fleet(1, divide_or_zero(excess, pool_weight), pool_weight)[pool]
        return cls(
            factor * random_g[pool],
            factor * fleet.trip_variance,
            factor * day_variance,
            _FLEET_DEGREES_OF_FREEDOM + pool_weight[pool],
        )

    def compute_relative_variance(self, periods: Totals, expected: Totals) -> Floats:
        """Return the variance of each period's rate over the square of the `expected` rate."""
        random = divide_or_zero(self.dispersion_g, expected.rate_g * periods.seconds)
        between_trips = self.trip_variance / periods.effective_trip_count
        between_days = self.day_variance / periods.effective_day_count
        return random + expected.sensitivity * (between_trips + between_days)

    def compute_critical_value(self, probability: float) -> Floats:
        """Return the quantile of Student's t at `probability` for each period."""
        from scipy.special import stdtrit

        return np.asarray(stdtrit(self.degrees_of_freedom, probability), dtype=float)

    def compute_interval(self, periods: Totals, scale_deviation: Floats) -> tuple[Floats, Floats]:
        """Return the 90% interval of each period's expected rate, in g.

        Args:
            periods: The totals of each period.
            scale_deviation: Relative standard deviation of each period's calibration.
        """
        relative_variance = self.compute_relative_variance(periods, periods) + scale_deviation**2
        variance = np.log1p(relative_variance) + _MIXTURE_VARIANCE
        factor = np.exp(self.compute_critical_value(0.95) * np.sqrt(variance))
        # Sums are right-skewed, so the measured rate is below its expectation more often than not.
        centre_g = periods.rate_g * np.minimum(np.exp(variance / 2), factor)
        # The rule of three: observing no manoeuvre is plausible while fewer than 3 are expected.
        unobserved_g = 3 * self.dispersion_g / periods.seconds
        return centre_g / factor, np.maximum(centre_g * factor, unobserved_g)


def compute_cube_root_deviation(periods: Totals, expected: Totals) -> Floats:
    """Return each rate's relative deviation from `expected`, on a scale that removes skew."""
    ratio = divide_or_zero(periods.rate_g, expected.rate_g)
    return np.where(expected.sum_g > 0, 3 * (np.cbrt(ratio) - 1), 0)


def compute_difference_statistic(later: Totals, earlier: Totals, noise: Noise) -> Floats:
    """Return by how many standard errors `later` is riskier than `earlier`; 0 if one is empty."""
    pooled = Totals(*(later.to_array() + earlier.to_array()))
    variance = sum(noise.compute_relative_variance(part, pooled) for part in (later, earlier))
    difference = compute_cube_root_deviation(later, pooled)
    difference -= compute_cube_root_deviation(earlier, pooled)
    has_both = (later.seconds > 0) & (earlier.seconds > 0)
    return divide_or_zero(difference, np.sqrt(variance) * has_both)
