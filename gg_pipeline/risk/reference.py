"""The fleet reference: everything that a driver is scored against, with no personal data."""

import hashlib
import json
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from gg_pipeline.risk.base import Floats, ReferenceModel
from gg_pipeline.risk.calibration import Calibration
from gg_pipeline.risk.drivers import Drivers, DriverTables
from gg_pipeline.risk.eligibility import MIN_DRIVER_COUNT, is_scorable
from gg_pipeline.risk.groups import GroupingRule, Groups, fit_groups
from gg_pipeline.risk.homogeneity import detect_heterogeneity
from gg_pipeline.risk.main_pattern import compute_pattern_shares
from gg_pipeline.risk.mixtures import MIN_MAGNITUDE_RATIO
from gg_pipeline.risk.noise import FleetNoise
from gg_pipeline.risk.outliers import detect_outliers
from gg_pipeline.risk.patterns import Thresholds
from gg_pipeline.risk.reference_settings import ReferenceSettings
from gg_pipeline.risk.safe_area import SafeArea
from gg_pipeline.risk.scoring_model import ScoringModel
from gg_pipeline.risk.speed_adjustment import SpeedBaseline
from gg_pipeline.schemas.risk import GROUP_SILHOUETTES
from gg_pipeline.schemas.table import PATTERNS

_MAX_QUANTILE_COUNT = 100
_FORMAT_2_FIELDS = ("settings", "mixture_scale", "risk_quantiles", "pattern_shares")

_RiskIndex = Annotated[float, Field(ge=0, le=10)]
_Share = Annotated[float, Field(ge=0, le=1)]


class _Content(ReferenceModel):
    """The fields of the reference file. Fields with a default were added in format 2."""

    format_version: Literal[1, 2]
    drivers: int = Field(ge=MIN_DRIVER_COUNT)
    """The number of drivers that it was fitted on."""
    baseline_drivers: int = Field(ge=2)
    baseline_risk_index: _RiskIndex
    groups: Groups
    thresholds: Thresholds
    spread: FleetNoise
    speeds: SpeedBaseline | None
    safe_area: SafeArea
    settings: ReferenceSettings | None = None
    calibration: Calibration | None = None
    mixture_scale: float | None = Field(default=None, ge=0, le=2)
    """The baseline drivers' equation 9 over its limit."""
    risk_quantiles: tuple[_RiskIndex, ...] | None = Field(
        default=None, min_length=MIN_DRIVER_COUNT, max_length=_MAX_QUANTILE_COUNT
    )
    """The fleet's risk index at the midpoints of equal steps of probability."""
    pattern_shares: tuple[_Share, ...] | None = Field(
        default=None, min_length=len(PATTERNS), max_length=len(PATTERNS)
    )
    """Each pattern's share of the baseline drivers' risk."""

    def _compute_digest(self) -> str:
        content = json.dumps(self.model_dump(exclude={"reference_id"}), sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:12]


def _compute_midpoints(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


class Reference(_Content):
    """A fleet reference. Its id is a hash of the other fields, so a damaged file is rejected."""

    reference_id: str

    @model_validator(mode="after")
    def _validate_content(self) -> Self:
        if not self.safe_area.strips:
            raise ValueError("the safe area is empty")
        if self.reference_id != self._compute_digest():
            raise ValueError("the content does not match reference_id: it was edited or damaged")
        missing = [name for name in _FORMAT_2_FIELDS if getattr(self, name) is None]
        if self.format_version == 2 and missing:
            raise ValueError(f"format 2 requires {', '.join(missing)}")
        return self

    @classmethod
    def from_fields(cls, **fields: Any) -> Self:
        """Build a reference and its id. Floats keep 10 digits, so summation order has no effect."""
        exact = _Content(format_version=2, **fields).model_dump_json()
        rounded = json.loads(exact, parse_float=lambda digits: float(f"{float(digits):.10g}"))
        rounded["settings"] = json.loads(exact)["settings"]
        return cls(**rounded, reference_id=_Content(**rounded)._compute_digest())

    @property
    def grouping_rule(self) -> GroupingRule:
        """The rule that produced the levels and the baseline."""
        return self.groups.rule

    @property
    def period_scale(self) -> float:
        """The constant that puts the limit of equation 9 on the scale of the baseline."""
        return MIN_MAGNITUDE_RATIO if self.mixture_scale is None else self.mixture_scale

    def get_scoring_model(self, fallback_settings: ReferenceSettings) -> ScoringModel:
        """Return the part that finds risky seconds. Format 1 has no settings of its own."""
        return ScoringModel(
            safe_area=self.safe_area,
            settings=self.settings or fallback_settings,
            calibration=self.calibration,
        )

    def compute_relative_risk(self, risk_index: Floats) -> Floats:
        """Return `risk_index`, in g, over the baseline; NaN if the baseline is 0."""
        return risk_index / (self.baseline_risk_index or np.nan)

    def compute_percentile(self, risk_index: Floats) -> Floats:
        """Return the percentage of the fitted fleet with a higher risk; NaN in format 1."""
        if self.risk_quantiles is None or not any(self.risk_quantiles):
            return np.full(len(risk_index), np.nan)
        # Mapping risk to [0, 1) extends the interpolation beyond the fleet's extremes.
        quantiles, unit = np.array(self.risk_quantiles), np.mean(self.risk_quantiles)
        positions = [0, *(quantiles / (quantiles + unit)), 1]
        probabilities = [0, *_compute_midpoints(len(quantiles)), 1]
        return np.asarray(
            100 * (1 - np.interp(risk_index / (risk_index + unit), positions, probabilities))
        )


def fit_reference(
    model: ScoringModel, tables: DriverTables
) -> tuple[Reference | None, pd.DataFrame]:
    """Fit the reference to the scorable drivers, and build `group_silhouettes`.

    Args:
        model: What `tables` were computed with, which becomes part of the reference.
        tables: The rows of the whole fleet.

    Returns:
        The reference, or None with fewer than three scorable drivers, and the silhouettes.
    """
    risk_settings = model.settings.to_risk_settings()
    features = tables.driver_features[is_scorable(tables.driver_features, risk_settings)]
    if len(features) < MIN_DRIVER_COUNT:
        return None, GROUP_SILHOUETTES.empty()
    drivers = Drivers.from_tables(tables._replace(driver_features=features))
    groups, in_baseline, silhouettes = fit_groups(
        drivers.points,
        drivers.risk_index,
        detect_outliers(drivers.features),
        risk_settings,
        partial(detect_heterogeneity, drivers.trips),
    )
    baseline, baseline_rate_g = drivers.risk_index[in_baseline], drivers.rate_g[in_baseline]
    probabilities = _compute_midpoints(min(len(features), _MAX_QUANTILE_COUNT))
    pattern_shares = compute_pattern_shares(drivers.trips, drivers.trips["driver_index"].to_numpy())
    reference = Reference.from_fields(
        drivers=len(features),
        baseline_drivers=len(baseline),
        baseline_risk_index=baseline.mean(),
        groups=groups,
        thresholds=Thresholds.from_components(drivers.components, risk_settings),
        spread=FleetNoise.from_trips(drivers.trips),
        speeds=SpeedBaseline.from_drivers(drivers, in_baseline),
        **dict(model),
        mixture_scale=baseline.sum() / baseline_rate_g.sum() if baseline_rate_g.any() else 1,
        risk_quantiles=np.quantile(drivers.risk_index, probabilities, method="hazen").tolist(),
        pattern_shares=(baseline @ pattern_shares[in_baseline] / (baseline.sum() or 1)).tolist(),
    )
    counts = np.array(list(silhouettes), dtype=np.int32)
    rows = {
        "groups": counts,
        "silhouette": np.array(list(silhouettes.values()), dtype=float),
        "chosen": (counts == len(groups.centres)) & (groups.rule == "ward"),
    }
    return reference, pd.DataFrame(rows)
