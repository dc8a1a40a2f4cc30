"""The settings that a reference was fitted with."""

from typing import Literal, Self

from pydantic import Field

from gg_pipeline.risk.base import ReferenceModel
from gg_pipeline.settings import CleaningSettings, RiskSettings

ELIGIBILITY_SETTINGS = frozenset({"minimum_km", "minimum_hours"})
"""These select the drivers of a fit, and move no score under a given reference."""


class ReferenceSettings(ReferenceModel):
    """Every setting that moves a score. `RiskSettings` and `CleaningSettings` describe them."""

    safe_share: float = Field(ge=0.5, le=0.999)
    max_driver_weight: float = Field(ge=1)
    grouping: Literal["auto", "ward"]
    max_groups: int = Field(ge=2, le=12)
    max_components: int = Field(ge=1, le=60)
    pattern_thresholds: Literal["fixed", "percentile"]
    lateral_threshold_g: float = Field(gt=0)
    longitudinal_threshold_g: float = Field(gt=0)
    minimum_km: float = Field(ge=0)
    minimum_hours: float = Field(ge=0)
    trip_gap_s: float = Field(gt=0)
    max_acceleration_g: float = Field(gt=0)

    @classmethod
    def from_sections(cls, risk: RiskSettings, cleaning: CleaningSettings) -> Self:
        """Select the values from the `[risk]` and `[cleaning]` sections."""
        values = risk.model_dump() | cleaning.model_dump()
        return cls(**{name: values[name] for name in cls.model_fields})

    def to_risk_settings(self) -> RiskSettings:
        """Return the `[risk]` section with these values, and defaults for the other keys."""
        return RiskSettings(**self.model_dump(include=set(RiskSettings.model_fields)))

    def find_differences(self, other: Self) -> list[str]:
        """Return the names of the settings whose value in `other` differs."""
        return [name for name, value in self if getattr(other, name) != value]
