"""The files of a safety programme for a simulated fleet: groups, a roster and an adjustment."""

from collections.abc import Sequence
from datetime import date

import pandas as pd

_GROUPS = ("North depot", "South depot", "Harbour depot")
_VAN_COUNT = 2


class Programme:
    """The last two drivers swap two vans every week; the others have trackers of their own."""

    def __init__(self, driver_ids: Sequence[str]) -> None:
        self._driver_ids = list(driver_ids)
        self._assignments: list[tuple[str, str, str, str]] = []
        self._first_days: dict[str, str] = {}

    def assign_directory(self, driver_id: str, day: str) -> str:
        """Return the directory of a driver's file for the ISO date `day`, and update the roster."""
        self._first_days.setdefault(driver_id, day)
        van_drivers = self._driver_ids[-_VAN_COUNT:]
        if driver_id not in van_drivers:
            return f"recordings/{driver_id}"
        week = date.fromisoformat(day).isocalendar().week
        vehicle_id = f"van-{(van_drivers.index(driver_id) + week) % _VAN_COUNT + 1}"
        self._assignments.append((driver_id, vehicle_id, day, day))
        return f"vehicles/{vehicle_id}"

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the side tables by file name, once every file has its directory."""
        drivers = [
            (driver_id, f"Simulated driver {index + 1}", _GROUPS[index % len(_GROUPS)])
            for index, driver_id in enumerate(self._driver_ids)
        ]
        driver_id, day = next(iter(self._first_days.items()))
        adjustment = ("exclude", driver_id, day, day, "Simulated: the garage's road test")
        return {
            "drivers.csv": pd.DataFrame(drivers, columns=["driver_id", "name", "group"]),
            "assignments.csv": pd.DataFrame(
                self._assignments, columns=["driver_id", "vehicle_id", "start", "end"]
            ),
            "adjustments.csv": pd.DataFrame(
                [adjustment], columns=["action", "driver_id", "start", "end", "reason"]
            ),
        }
