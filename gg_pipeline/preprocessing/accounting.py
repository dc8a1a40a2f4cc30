"""Assign an outcome to every raw row."""

import numpy as np

from gg_pipeline.preprocessing.exclusions import Exclusion
from gg_pipeline.preprocessing.resampling import Timeline
from gg_pipeline.preprocessing.rows import Rows
from gg_pipeline.preprocessing.series import Integers, Mask

OUTCOMES = {
    "kept": "Part of a second of driving. Nothing to do.",
    "standstill": (
        "The car was parked, or in the middle of a stop. Such rows would flatter the score, so "
        "they are left out. Nothing to do."
    ),
    "duplicate": (
        "The same as another row, and counted once. If there are many, look for a file that was "
        "sent twice."
    ),
    "duplicate_source": (
        "Another recorder, or another file, holds the same drive at least as well, and that one "
        "counts. The trip's note says so. Nothing to do."
    ),
    "not_driving": (
        "A train, ferry, flight, bicycle ride or walk, or the drift of a parked receiver. The "
        "trip's note says which. Nothing to do."
    ),
    "impossible": (
        "An acceleration that no road car reaches, so a sensor fault. For track driving, raise "
        "cleaning.max_acceleration_g."
    ),
    "no_signal": (
        "No acceleration can be derived: the row is at the edge of a gap, or has no usable "
        "position, speed or accelerometer reading. If there are many, check the recorder's view of "
        "the sky; an accelerometer in device axes needs a GPS to be aligned with."
    ),
    "unreadable": (
        "The row has no valid time, or its cells do not match the header. If there are many, "
        "export the file again."
    ),
}


def count_outcomes(
    rows: Rows,
    timeline: Timeline,
    kept: Mask,
    stationary: Mask,
    impossible: Mask,
    exclusion: Integers,
) -> dict[str, Integers]:
    """Count each stretch's rows by outcome. A row has the outcome of its slot."""
    slot_outcomes = {
        "kept": kept,
        "impossible": impossible & ~kept,
        "standstill": stationary & ~impossible & ~kept,
    }
    if exclusion.any():
        is_duplicate = exclusion == Exclusion.DUPLICATE
        slot_outcomes["standstill"] &= exclusion == 0
        slot_outcomes |= {
            "duplicate_source": is_duplicate,
            "not_driving": (exclusion > 0) & ~is_duplicate,
        }
    counts = {name: rows.count_rows(slots[timeline.slot]) for name, slots in slot_outcomes.items()}
    counts["no_signal"] = np.diff(rows.starts, append=len(rows)) - np.sum(
        [*counts.values()], 0, int
    )
    return counts | {"duplicate": rows.duplicate_counts}
