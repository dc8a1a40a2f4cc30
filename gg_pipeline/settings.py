"""`settings.toml`: one section per stage, a sound default for everything, no unknown keys."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from gg_pipeline.exceptions import SettingsError


def _validate_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone name such as 'Europe/Paris'") from None
    return name


ZoneName = Annotated[str, AfterValidator(_validate_zone)]
InputColumn = Literal[
    "timestamp", "date", "time", "driver_id", "latitude", "longitude", "speed_kmh", "speed_mph",
    "speed_mps", "heading_deg", "lateral_g", "longitudinal_g", "accel_x_g", "accel_y_g",
    "accel_z_g", "accel_x_mps2", "accel_y_mps2", "accel_z_mps2", "speed_limit_kmh",
    "vehicle_id", "accuracy_m",
]  # fmt: skip


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class ReadingSettings(_Section):
    """What files leave unsaid."""

    timezone: ZoneName | None = None
    """Zone of times written without one. By default, the zone where the car was."""
    date_order: Literal["day_first", "month_first"] | None = None
    """`day_first` or `month_first`: how to read `03/04/2025` when the file cannot settle it."""
    speed_unit: Literal["kmh", "mph", "mps"] | None = None
    """`kmh`, `mph` or `mps`, for a speed with no unit. By default, found from the positions."""
    columns: dict[InputColumn, str] = {}
    """Standard column name to the heading your files use, such as `speed_kmh = "Tempo"`."""


class CleaningSettings(_Section):
    """From rows to seconds of driving."""

    trip_gap_s: float = Field(default=300, ge=30, le=86_400)
    """A silence or a standstill longer than this ends a trip."""
    max_acceleration_g: float = Field(default=1.2, ge=0.5, le=3)
    """Seconds with a larger acceleration are dropped as impossible."""
    private_end_m: float = Field(default=200, ge=0)
    """This much of each end of a trip stays out of maps, lists of places and GeoJSON."""


class RiskSettings(_Section):
    """The G-G assessment."""

    safe_share: float = Field(default=0.95, ge=0.5, le=0.999)
    """Share of the fleet's samples that the safe area holds: the paper's q."""
    max_driver_weight: float = Field(default=3, ge=1)
    """A driver weighs at most this many times the median driver's seconds in the safe area."""
    grouping: Literal["auto", "ward"] = "auto"
    """`ward` uses the paper's clustering even where the drivers form a continuum."""
    max_groups: int = Field(default=6, ge=2, le=12)
    """Most risk groups to try."""
    max_components: int = Field(default=30, ge=1, le=60)
    """Most mixture components to try."""
    pattern_thresholds: Literal["fixed", "percentile"] = "fixed"
    """`percentile` takes the two thresholds from the 10th percentile of the fleet's centroids."""
    lateral_threshold_g: float = Field(default=0.05, gt=0)
    """Up to this lateral acceleration a component is straight."""
    longitudinal_threshold_g: float = Field(default=0.03, gt=0)
    """Up to this longitudinal acceleration a component is pure cornering."""
    minimum_km: float = Field(default=20, ge=0)
    """No score on less driving."""
    provisional_km: float = Field(default=160, ge=0)
    """A score on less driving is provisional."""
    minimum_hours: float = Field(default=2 / 3, ge=0)
    """Stands in for `minimum_km` where distance is unknown."""
    provisional_hours: float = Field(default=5, ge=0)
    """Stands in for `provisional_km` where distance is unknown."""
    harsh_g: float = Field(default=0.3, gt=0)
    """An event that peaks at this or more is `harsh`."""
    recent_days: int = Field(default=28, ge=1)
    """The window of `recent_score`, which is extended until it holds `provisional_km`."""


class PlaceSettings(_Section):
    """Intersections and hotspots."""

    intersection_radius_m: float = Field(default=35, ge=5, le=200)
    """A sample this close to an intersection is at it."""
    hotspot_share: float = Field(default=0.5, gt=0, le=1)
    """Hotspots are the most frequent intersections that make up this share of a pattern."""


class OperationSettings(_Section):
    """When and where the work runs, and what is kept."""

    nightly_at: str = Field(default="02:00", pattern=r"^([01]?\d|2[0-3]):[0-5]\d$")
    """Time of the nightly run."""
    nightly_timezone: ZoneName = "UTC"
    """Zone of `nightly_at`."""
    settle_s: float = Field(default=30, ge=1)
    """The sensor takes a new driver whose files have not changed for this long."""
    workers: int | None = Field(default=None, ge=1)
    """Local worker processes. By default, one per core."""
    scheduler: str | None = None
    """Address of a Dask scheduler that takes the per-driver work instead."""
    scheduler_timeout_s: float = Field(default=30, gt=0)
    """A run fails when the cluster has had no workers for this long."""
    retention_days: int | None = Field(default=None, ge=1)
    """Stored rows and positions older than this are deleted. Scores and events stay."""
    webhook_url: str | None = Field(default=None, pattern=r"^https?://\S+$")
    """New alerts are posted here as JSON. Nothing is sent without it."""
    keep_runs: int = Field(default=20, ge=1)
    """Dagster's history keeps this many runs, and older ones that a partition's status needs."""


class Settings(_Section):
    """All settings."""

    reading: ReadingSettings = ReadingSettings()
    cleaning: CleaningSettings = CleaningSettings()
    risk: RiskSettings = RiskSettings()
    places: PlaceSettings = PlaceSettings()
    operations: OperationSettings = OperationSettings()

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any], origin: str = "settings") -> Self:
        """Settings from nested mappings, or an error that names each wrong key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, problem['loc']))}: "
                + ("no such setting" if problem["type"] == "extra_forbidden" else problem["msg"])
                for problem in error.errors()
            )
            raise SettingsError(f"{origin}: {'; '.join(problems)}") from None

    def select(self, names: Iterable[str]) -> "Settings":
        """Return the default settings, but for `names`, each a `section` or a `section.key`."""
        sections = dict(Settings())
        for name in names:
            section, _, key = name.partition(".")
            given = getattr(self, section)
            sections[section] = (
                sections[section].model_copy(update={key: getattr(given, key)}) if key else given
            )
        return Settings(**sections)

    @classmethod
    def read(cls, path: Path) -> Self:
        """The settings in a TOML file, or the defaults if there is no such file."""
        try:
            return cls.from_mapping(tomllib.loads(path.read_text("utf-8-sig")), str(path))
        except FileNotFoundError:
            return cls()
        except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise SettingsError(f"{path} is not valid UTF-8 TOML: {error}") from None
