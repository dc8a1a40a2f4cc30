"""Separate the tracks of several recorders that share one file and have no `vehicle_id`."""

import numpy as np

from gg_pipeline.geodesy import METRES_PER_DEGREE
from gg_pipeline.preprocessing.rows import MICROSECONDS_PER_SECOND, Rows
from gg_pipeline.preprocessing.series import Floats, Integers, Mask, compute_norm

_MIN_JUMP_M = 10.0
_MAX_SPEED_MPS = 70.0
_MIN_JUMP_SHARE = 0.25
_MIN_FIX_COUNT = 60
_MAX_TRACK_COUNT = 16
_MAX_EXTRAPOLATION_S = 3.0
_MIN_TRACK_SHARE = 0.05


def detect_alternation(rows: Rows) -> Mask:
    """Return the stretches whose positions often reverse by `_MIN_JUMP_M` between rows."""
    reverses = np.zeros(len(rows), bool)
    for name in rows.channels.keys() & {"latitude_deg", "longitude_deg"}:
        step_deg = np.diff(rows.channels[name])
        reverses[2:] |= step_deg[1:] * step_deg[:-1] < -((_MIN_JUMP_M / METRES_PER_DEGREE) ** 2)
    reverses[rows.starts] = reverses[np.minimum(rows.starts + 1, len(rows) - 1)] = False
    return rows.count_rows(reverses) > 0.1 * np.diff(rows.starts, append=len(rows))


def split_interleaved_tracks(rows: Rows, indices: Integers) -> list[Integers]:
    """Split the time-ordered rows `indices` into one array for each recorder's track.

    Interleaved tracks show as steps that no vehicle can make, back and forth. A row without a fix
    follows the previous fix.
    """
    has_fix = ~np.isnan(
        rows.get_channel("latitude_deg")[indices] + rows.get_channel("longitude_deg")[indices]
    )
    fixes = indices[has_fix]
    if len(fixes) < _MIN_FIX_COUNT:
        return [indices]
    time_s = (rows.time_us[fixes] - rows.time_us[fixes[0]]) / MICROSECONDS_PER_SECOND
    step_m = rows.compute_displacement_m(fixes[:-1], fixes[1:])
    jumps_m = step_m[:, compute_norm(step_m) > _MIN_JUMP_M + _MAX_SPEED_MPS * np.diff(time_s)]
    reversal_count = ((jumps_m[:, 1:] * jumps_m[:, :-1]).sum(axis=0) < 0).sum()
    if reversal_count < _MIN_JUMP_SHARE * len(fixes):
        return [indices]
    east_m, north_m = rows.compute_displacement_m(np.full_like(fixes, fixes[0]), fixes)
    labels = _assign_tracks(time_s, east_m + 1j * north_m)
    counts = np.bincount(labels)
    is_track = counts >= _MIN_TRACK_SHARE * counts.max()
    labels[~is_track[labels]] = counts.argmax()  # isolated outliers, which are masked later
    labels = labels[np.maximum(np.cumsum(has_fix) - 1, 0)]
    return [indices[labels == label] for label in np.flatnonzero(is_track)]


def _assign_tracks(time_s: Floats, position_m: Floats) -> Integers:
    """Label each fix with the track that predicts it best; `position_m` is east + i × north."""
    tracks: list[tuple[float, complex, complex]] = []  # last time, position and velocity
    labels = []
    for time, position in zip(time_s.tolist(), position_m.tolist(), strict=True):
        label, best_error_m, best_velocity = len(tracks), np.inf, 0j
        for index, (last_time, last_position, velocity) in enumerate(tracks):
            elapsed_s, step = time - last_time, position - last_position
            if not elapsed_s and not step:  # A duplicate row.
                label, best_velocity = index, velocity
                break
            is_reachable = elapsed_s > 0 and abs(step) < _MIN_JUMP_M + _MAX_SPEED_MPS * elapsed_s
            error_m = abs(step - velocity * min(elapsed_s, _MAX_EXTRAPOLATION_S))
            if is_reachable and error_m < best_error_m:
                label, best_error_m, best_velocity = index, error_m, step / elapsed_s
        if label == _MAX_TRACK_COUNT:
            label = tracks.index(min(tracks, key=lambda track: track[0]))
        tracks[label : label + 1] = [(time, position, best_velocity)]
        labels.append(label)
    return np.array(labels)
