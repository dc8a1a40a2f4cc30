"""Estimate the unit of a speed column from the positions."""

from dataclasses import dataclass

import numpy as np

from gg_pipeline.geodesy import compute_displacement_m
from gg_pipeline.io.cells import FloatArray, IntArray
from gg_pipeline.io.channels import has_fix
from gg_pipeline.io.roles import KMH, KNOT, MPH
from gg_pipeline.io.time_zones import sort_by_source_and_time

SPEED_UNITS = {"km/h": KMH, "mph": MPH, "m/s": 1.0, "knots": KNOT}
# Position noise lengthens a path and cars seldom log knots, so the mph range is the wider.
_UNIT_RANGES = {"km/h": (0.22, 0.35), "mph": (0.36, 0.49), "knots": (0.49, 0.6), "m/s": (0.8, 1.25)}

# A segment is long compared with position noise, and each of its halves is nearly straight.
_SEGMENT_S = 8
_MAX_SEGMENT_S = 130
_MIN_SEGMENT_M = 20
_SEGMENT_COUNT = 200


@dataclass(frozen=True)
class SpeedRatio:
    """The speed over ground per unit of the speed column."""

    mps_per_unit: float
    is_reliable: bool
    """Whether the segments are many and too short to contain corners and stops."""

    def find_unit(self, applied_scale: float = 1.0) -> str | None:
        """Name the unit of speeds that have already been multiplied by `applied_scale`."""
        size = self.mps_per_unit * applied_scale
        return next(
            (name for name, (low, high) in _UNIT_RANGES.items() if low < size <= high), None
        )


def estimate_speed_ratio(
    us: IntArray,
    sources: IntArray,
    latitude_deg: FloatArray,
    longitude_deg: FloatArray,
    speed: FloatArray,
) -> SpeedRatio | None:
    """Compare `speed` with the distance between fixes; return None if most segments disagree."""
    order = sort_by_source_and_time(us, sources)
    # The offset between sources keeps a segment from spanning two of them.
    time_s = us[order] * 1e-6 + sources[order] * 2e10
    latitude_deg, longitude_deg, speed = latitude_deg[order], longitude_deg[order], speed[order]
    fixes = np.flatnonzero(has_fix(latitude_deg, longitude_deg))
    # Only the first row of a repeated fix has that fix's time.
    is_new = (np.diff(latitude_deg[fixes]) != 0) | (np.diff(longitude_deg[fixes]) != 0)
    fixes, speed_rows = fixes[1:][is_new], np.flatnonzero(speed >= 0)
    if len(fixes) < 2 or not len(speed_rows):
        return None
    start_s = time_s[fixes[:: len(fixes) // _SEGMENT_COUNT + 1]]
    indices = np.searchsorted(time_s[fixes], start_s + np.array([[0], [0.5], [1]]) * _SEGMENT_S)
    vertices = fixes[np.minimum(indices, len(fixes) - 1)]
    north, east = latitude_deg[vertices], longitude_deg[vertices]
    steps_m = np.hypot(*compute_displacement_m(north[:-1], east[:-1], north[1:], east[1:]))
    length_m, duration_s = steps_m.sum(axis=0), time_s[vertices[-1]] - start_s
    sample_s = start_s + duration_s * np.array([[0.1], [0.3], [0.5], [0.7], [0.9]])
    mean_speed = np.interp(sample_s, time_s[speed_rows], speed[speed_rows]).mean(axis=0)
    is_usable = (length_m > _MIN_SEGMENT_M) & (mean_speed > 0)
    is_usable &= (duration_s > 0) & (duration_s < _MAX_SEGMENT_S)
    # At low speed, the drift of the fixes exceeds the distance driven.
    is_usable &= mean_speed >= 0.3 * np.sort(mean_speed[is_usable])[-4:].min(initial=np.inf)
    ratios = np.sort(length_m[is_usable] / (mean_speed * duration_s)[is_usable])
    if not len(ratios):
        return None
    ratio = float(ratios[len(ratios) // 2])
    if np.count_nonzero(abs(ratios / ratio - 1) < 0.2) <= len(ratios) / 2:
        return None
    return SpeedRatio(ratio, bool((duration_s[is_usable] < 20).sum() >= max(8, len(ratios) / 2)))
