"""Describe each trip's sensor and alignment, as columns and as a note for users."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gg_pipeline.preprocessing.fusion import FusedSignal
from gg_pipeline.preprocessing.selection import Selection
from gg_pipeline.preprocessing.series import Mask
from gg_pipeline.preprocessing.trips import Trips

_ALIGNMENT_NOTES = {
    "unchecked": "The accelerometer is taken as given: there is too little GPS to check it with.",
    "undetermined": "The accelerometer is not used: too few turns and stops to align it with.",
    "stuck": "The accelerometer is not used: it was stuck. Check the recorder.",
    "filtered": "The accelerometer is not used: it is smoothed. Turn the recorder's filter off.",
    "moved": "The accelerometer is not used: it moved during the trip. Fix it in a holder.",
    "noisy": "The accelerometer is not used: it is mostly noise. Mount it more firmly.",
}
_SENSOR_NOTES = {
    "sparse_gps": (
        "Not scored: the fixes are more than 10 s apart, and such sparse fixes hide hard "
        "manoeuvres. Record more often."
    ),
    "noisy_gps": "Not scored: the GPS noise is as large as a manoeuvre. Check the receiver.",
    "speed_only": "Not scored: speed alone shows no cornering. Record positions too.",
}
_NOISY_GPS_DENOISING_S2 = 0.8
"""The denoising variance for about 0.67 m of white position noise."""


def describe_trips(
    trips: Trips, signal: FusedSignal, selection: Selection, repairs: dict[str, Mask]
) -> dict[str, NDArray[Any]]:
    """Return the diagnostic columns of `cleaned_trips`; `repairs` maps notes to their slots."""
    weight, scored = signal.accelerometer_weight, selection.is_scored
    sensor = np.select(
        [selection.is_too_noisy, ~scored & trips.is_sparse, ~scored, weight == 0, signal.has_gps],
        ["noisy_gps", "sparse_gps", "speed_only", "gps", "accelerometer+gps"],
        "accelerometer",
    )
    conditions = {text: sensor == name for name, text in _SENSOR_NOTES.items()}
    for text, slots in repairs.items():
        conditions[text] = trips.count_slots(slots & trips.driving) > 0
    is_smoothed = selection.smoothing_s2.max(axis=0) > _NOISY_GPS_DENOISING_S2
    noisy_gps = selection.is_too_noisy | (scored & is_smoothed & ~trips.is_sparse)
    conditions["The GPS is noisy and was smoothed, so manoeuvres are measured roughly."] = (
        noisy_gps & scored
    )

    status = np.full(len(trips), None, object)
    quality = lag_s = scale = np.full(len(trips), np.nan)
    if (alignment := signal.alignment) is not None:
        status[signal.has_accelerometer] = alignment.status[signal.has_accelerometer]
        aligned = status == "aligned"
        quality = alignment.quality
        lag_s = np.where(aligned, alignment.lag_s, np.nan)
        scale = np.where(aligned | (status == "unchecked"), alignment.scale, np.nan)
        conditions |= {text: status == name for name, text in _ALIGNMENT_NOTES.items()}
        conditions[
            "The lateral and longitudinal columns were swapped, negated or rotated: corrected."
        ] = aligned & alignment.axes_corrected
        conditions["The accelerometer's columns are in m/s², not g: converted."] = scale > 4
    return {
        "sensor": sensor,
        "alignment": status,
        "alignment_quality": quality,
        "accelerometer_weight": np.where(scored, weight, np.nan),
        "accelerometer_lag_s": lag_s,
        "accelerometer_scale": scale,
        "noisy_gps": noisy_gps,
        **{
            f"{axis}_{name}": np.where(scored, values[index], np.nan)
            for name, values in (
                ("smoothing_s2", selection.smoothing_s2),
                ("noise_g", selection.noise_g),
            )
            for index, axis in enumerate(("lateral", "longitudinal"))
        },
        "slow_channels": selection.slow_channels,
        "slow_interval_s": selection.slow_interval_s,
        "note": _join_notes(conditions, len(trips)),
    }


def _join_notes(conditions: dict[str, Mask], trip_count: int) -> NDArray[np.object_]:
    notes = np.full(trip_count, None, object)
    for text, applies in conditions.items():
        notes[applies] = [f"{note} {text}" if note else text for note in notes[applies]]
    return notes
