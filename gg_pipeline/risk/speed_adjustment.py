"""The speed-adjusted score: a driver against the baseline drivers at the same speeds."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from gg_pipeline.risk.base import Floats, Mask, ReferenceModel
from gg_pipeline.risk.drivers import Drivers
from gg_pipeline.risk.risk_index import compute_performance_score
from gg_pipeline.risk.speed_bands import BAND_COUNT, BAND_WIDTH_KMH

_ROUNDING_TOLERANCE = 0.5
_PRIOR_WEIGHT_S = 120
"""A band with this many baseline seconds takes half of its rate from the adjacent bands."""
_BAND_DECAY = 0.2

_PerBand = Annotated[
    tuple[Annotated[float, Field(ge=0, le=10)], ...],
    Field(min_length=BAND_COUNT, max_length=BAND_COUNT),
]


def _tabulate_bands(drivers: Drivers) -> tuple[Floats, Floats, Mask]:
    """Return each driver's time share and risk index by band, and who has enough known speeds."""
    bands = drivers.bands
    seconds, sum_g = np.zeros((2, len(drivers.features), BAND_COUNT))
    index = bands["driver_index"].to_numpy(), bands["from_kmh"].to_numpy(int) // BAND_WIDTH_KMH
    seconds[index], sum_g[index] = bands["seconds"], bands["risky_sum_g"]
    known_s = seconds.sum(axis=1, keepdims=True)
    has_speed = 2 * known_s[:, 0] >= drivers.features["seconds"].to_numpy(float)
    known_s = np.maximum(known_s, 1)
    return seconds / known_s, sum_g * drivers.scale[:, None] / known_s, has_speed


class SpeedBaseline(ReferenceModel):
    """The baseline drivers' share of time and risk index in each speed band."""

    time_share: _PerBand
    risk_index: _PerBand

    @classmethod
    def from_drivers(cls, drivers: Drivers, in_baseline: Mask) -> Self | None:
        """Average the baseline drivers with equal weights. Return None if none has speeds."""
        time_share, risk, has_speed = _tabulate_bands(drivers)
        included = in_baseline & has_speed
        if not included.any():
            return None
        time_share, risk = time_share[included].mean(axis=0), risk[included].mean(axis=0)
        prior_weight = _PRIOR_WEIGHT_S / drivers.features["seconds"].to_numpy(float)[included].sum()
        kernel = _BAND_DECAY ** abs(np.subtract.outer(np.arange(BAND_COUNT), np.arange(BAND_COUNT)))
        smoothed = kernel @ risk / (kernel @ time_share)
        rate = (risk + prior_weight * smoothed) / (time_share + prior_weight)
        return cls(time_share=time_share.tolist(), risk_index=rate.tolist())

    def _describe_difference(self, time_share: Floats, *, is_raised: bool) -> str:
        """Name the speed at which `time_share` differs most from the baseline drivers'."""
        own, baseline = np.cumsum(time_share), np.cumsum(self.time_share)
        band = int(np.argmax(abs(own - baseline)))
        side, own_share, baseline_share = "below", own[band], baseline[band]
        if own_share < baseline_share:
            side, own_share, baseline_share = "above", 1 - own_share, abs(1 - baseline_share)
        effect = (
            "more risk, so the plain score is harsh on this driver"
            if is_raised
            else "less risk, so the plain score flatters this driver"
        )
        return (
            f"Drives {side} {(band + 1) * BAND_WIDTH_KMH} km/h {own_share:.0%} of the time, "
            f"against {baseline_share:.0%} for the baseline drivers. At this driver's speeds those "
            f"drivers show {effect}."
        )

    def adjust_scores(
        self, drivers: Drivers, score_low: Floats, score_high: Floats
    ) -> tuple[Floats, list[str | None]]:
        """Return the adjusted scores, and a note on each outside `score_low` to `score_high`."""
        time_share, risk, has_speed = _tabulate_bands(drivers)
        expected = (time_share * self.risk_index).sum(axis=1)
        adjusted = compute_performance_score(risk.sum(axis=1), expected)
        adjusted[~has_speed] = np.nan
        notes: list[str | None] = [None] * len(adjusted)
        distance = np.maximum(score_low - adjusted, adjusted - score_high)
        for index in np.flatnonzero(distance > _ROUNDING_TOLERANCE):
            is_raised = adjusted[index] > score_high[index]
            notes[index] = self._describe_difference(time_share[index], is_raised=is_raised)
        return adjusted, notes
