"""The parameters of a simulated driver."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, get_args

from gg_pipeline.exceptions import InputError

Manoeuvre = Literal["acceleration", "braking", "left_cornering", "right_cornering"]
MANOEUVRES: tuple[Manoeuvre, ...] = get_args(Manoeuvre)

FIRST_DAY = date(2023, 3, 6)
"""The Monday on which every simulated driver's first week starts."""
BOLDNESS = {"low": 1.0, "medium": 1.38, "high": 1.88}
"""The boldness typical of each risk level."""
STYLES = {"low": "calm", "medium": "normal", "high": "aggressive"}
_DAYS_PER_MONTH = 365.25 / 12
_MAX_DRIFT_FACTOR = 2


@dataclass(frozen=True)
class Driver:
    """The parameters of one simulated driver.

    Attributes:
        driver_id: Also determines the home and the habitual routes, which no seed changes.
        boldness: Scales every acceleration, and raises the cruising speed. See `BOLDNESS`.
        habit: The manoeuvre done harder than the rest, everywhere.
        motorway_share: Share of the distance driven on the motorway, up to 0.85.
        own_hotspots: Manoeuvres done very hard at one junction each, which everyone else passes
            normally: `City.landmarks["own_braking"]` and so on.
        change_on: From this local date, boldness is multiplied by `change_factor`. The first
            week starts on `FIRST_DAY`, a Monday.
        change_factor: 1.3 is a rise of 30%.
        trip_spread: Standard deviation of the logarithm of boldness from trip to trip.
        trips_per_week: Raised when needed to fit the driving into about two years.
        day_spread: Standard deviation of the logarithm of boldness from day to day.
        monthly_change: Compound change of boldness a month: 0.05 is a rise of 5%. It stops once
            boldness has doubled or halved.
        drift_from: The local date on which `monthly_change` starts.
        winding_share: Share of the round trips that include the 8 km winding rural road.
        straight_share: The same for the straight rural road.
        speed_variation: Scales the random fluctuation of the cruising speed.
        mileage_factor: Multiplies the `hours` of `simulate_fleet` and `write_fleet`.
        hard_events_per_trip: Mean number of hard manoeuvres planted at random junctions.
        speeding_share: Share of the distance on which the cruising speed is 20 km/h over the
            limit; elsewhere it is at most the limit. With None, it follows boldness alone.
    """

    driver_id: str
    boldness: float = 1.0
    habit: Manoeuvre | None = None
    motorway_share: float = 0.0
    own_hotspots: tuple[Manoeuvre, ...] = ()
    change_on: date | None = None
    change_factor: float = 1.3
    trip_spread: float = 0.04
    trips_per_week: float = 10
    day_spread: float = 0.0
    monthly_change: float = 0.0
    drift_from: date = FIRST_DAY
    winding_share: float = 0.0
    straight_share: float = 0.0
    speed_variation: float = 1.0
    mileage_factor: float = 1.0
    hard_events_per_trip: float = 0.0
    speeding_share: float | None = None

    def __post_init__(self) -> None:
        if unknown := {self.habit, *self.own_hotspots} - {None, *MANOEUVRES}:
            raise InputError(f"habit and own_hotspots must be among {MANOEUVRES}, got {unknown}.")
        for name in ("boldness", "change_factor", "trips_per_week", "mileage_factor"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be above 0, got {getattr(self, name)}.")
        for name, minimum, maximum in (
            ("motorway_share", 0, 0.85),
            ("winding_share", 0, 1),
            ("straight_share", 0, 1 - self.winding_share + 1e-9),
            ("speeding_share", 0, 1),
            ("monthly_change", -0.5, 1),
            ("day_spread", 0, 1),
            ("hard_events_per_trip", 0, 10),
        ):
            if not minimum <= (value := getattr(self, name) or 0) <= maximum:
                raise InputError(f"{name} must be from {minimum} to {maximum:g}, got {value}.")

    @property
    def risk_level(self) -> str:
        """The level whose typical boldness is nearest."""
        return min(BOLDNESS, key=lambda level: abs(BOLDNESS[level] - self.boldness))

    def get_boldness(self, day: date) -> float:
        """Return the boldness on a local date, before day-to-day and trip-to-trip variation."""
        has_changed = self.change_on is not None and day >= self.change_on
        months = max((day - self.drift_from).days, 0) / _DAYS_PER_MONTH
        drift_factor: float = (1 + self.monthly_change) ** months
        drift_factor = min(max(drift_factor, 1 / _MAX_DRIFT_FACTOR), _MAX_DRIFT_FACTOR)
        return self.boldness * drift_factor * (self.change_factor if has_changed else 1)
