"""Passes: each time a driver goes through an intersection or a stretch, and its manoeuvre."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gg_pipeline.spatial.runs import Array, compute_run_lengths, find_run_starts, split_into_lists

THROUGH, STOP, LEFT, RIGHT = range(4)
INTERSECTION_MANOEUVRE_COUNT, STRETCH_MANOEUVRE_COUNT = 4, 2
"""On a stretch the driver does not choose to turn, so only THROUGH and STOP are distinguished."""
MIN_TURN_DEG = 40


@dataclass(frozen=True)
class Passes:
    """The passes of some drivers, and their exposure: a row for each driver and location.

    Attributes:
        waypoint_pass: The pass of each waypoint.
        exposure_row: The row of each pass in the exposure.
        manoeuvre: Of each pass.
        near_trip_end: Whether a part of each pass is near a trip's start or end.
        driver_index: Of each exposure row, ascending.
        location_id: Of each exposure row, ascending within a driver: stretches first.
    """

    waypoint_pass: Array
    exposure_row: Array
    manoeuvre: Array
    near_trip_end: Array
    driver_index: Array
    location_id: Array

    @classmethod
    def from_waypoints(
        cls, waypoints: pd.DataFrame, location_ids: Array, trip_drivers: Array
    ) -> Self:
        """Group `waypoints` into passes.

        Args:
            waypoints: Rows of `decode_waypoints`.
            location_ids: The location of each waypoint.
            trip_drivers: The driver index for each `trip_index`.
        """
        trip_index = waypoints["trip_index"].to_numpy()
        visit_starts = find_run_starts(location_ids, trip_index)
        location_ids, trip_index = location_ids[visit_starts], trip_index[visit_starts]
        # Crossing a boundary and returning at once, as noisy fixes do at a stop, is one pass.
        is_first = np.ones(len(visit_starts), dtype=bool)
        is_first[2:] = (location_ids[2:] != location_ids[:-2]) | (trip_index[2:] != trip_index[:-2])
        visit_pass = (np.cumsum(is_first) - 1) * is_first
        for alternate_visits in (visit_pass[::2], visit_pass[1::2]):
            np.maximum.accumulate(alternate_visits, out=alternate_visits)
        waypoint_pass = np.repeat(visit_pass, compute_run_lengths(visit_starts, len(waypoints)))
        location_ids, trip_index = location_ids[is_first], trip_index[is_first]

        def sum_by_pass(name: str) -> Array:
            return np.bincount(waypoint_pass, waypoints[name].to_numpy(), len(location_ids))

        turn_deg = sum_by_pass("turn_deg")
        turns = np.flatnonzero((np.abs(turn_deg) >= MIN_TURN_DEG) & (location_ids >= 0))
        manoeuvre = (sum_by_pass("is_near_stop") > 0) * np.int8(STOP)
        manoeuvre[turns] = np.where(turn_deg[turns] > 0, LEFT, RIGHT)

        location_index, unique_ids = pd.factorize(location_ids, sort=True)
        pair_keys = trip_drivers[trip_index].astype(np.int64) * len(unique_ids) + location_index
        exposure_row, pair_keys = pd.factorize(pair_keys, sort=True)
        driver_index, location_index = np.divmod(pair_keys, max(len(unique_ids), 1))
        near_trip_end = sum_by_pass("near_trip_end") > 0
        return cls(
            waypoint_pass,
            exposure_row,
            manoeuvre,
            near_trip_end,
            driver_index,
            unique_ids[location_index],
        )

    def count_by_exposure_row(self) -> Array:
        """Count the passes of each driver and location."""
        return np.bincount(self.exposure_row, minlength=len(self.location_id))

    def to_table(self, driver_ids: pd.Index) -> pd.DataFrame:
        """Return `location_passes`: a row for each of `driver_ids` that has a pass."""
        shape = len(self.location_id), 2, INTERSECTION_MANOEUVRE_COUNT
        keys = (self.exposure_row * shape[1] + self.near_trip_end) * shape[2] + self.manoeuvre
        counts = np.bincount(keys, minlength=np.prod(shape)).astype(np.int32).reshape(shape)
        drivers = np.unique(self.driver_index)

        def build_lists(values: Array, is_selected: Array) -> Array:
            starts = self.driver_index[is_selected].searchsorted(drivers)
            return split_into_lists(values[is_selected], starts)

        location_id, is_stretch = self.location_id.astype(np.float64), self.location_id < 0
        return pd.DataFrame(
            {
                "driver_id": driver_ids.take(drivers),
                "intersections": build_lists(location_id, ~is_stretch),
                "intersection_passes": build_lists(counts[:, 0], ~is_stretch),
                "private_passes": build_lists(counts[:, 1], ~is_stretch),
                "stretches": build_lists(location_id, is_stretch),
                "stretch_passes": build_lists(counts[:, 0, :STRETCH_MANOEUVRE_COUNT], is_stretch),
            }
        )
