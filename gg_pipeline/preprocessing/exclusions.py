"""The reasons for which recorded travel is excluded, and the trips that report them."""

from enum import IntEnum

import numpy as np

from gg_pipeline.preprocessing.duplicates import Duplicate
from gg_pipeline.preprocessing.resampling import Timeline
from gg_pipeline.preprocessing.rows import Rows
from gg_pipeline.preprocessing.samples import Columns, Motion, summarize_trips
from gg_pipeline.preprocessing.series import Integers

_MIN_REMAINDER_S = 30
_EDGE_S = 5  # rows next to a trip that gave no sample


class Exclusion(IntEnum):
    """The reason for excluding a slot. Zero in an array of these means that it is not excluded."""

    FLIGHT = 1
    TRAIN = 2
    FERRY = 3
    DRIFT = 4
    BICYCLE = 5
    WALKING = 6
    DUPLICATE = 7


_NOTES = {
    Exclusion.FLIGHT: "Not driving: a flight or a high-speed train, faster than any road vehicle.",
    Exclusion.TRAIN: "Not driving: a train, with long even starts and stops and no tight turn.",
    Exclusion.FERRY: "Not driving: a ferry, with minutes at one low speed and no tight turn.",
    Exclusion.DRIFT: "Not driving: the drift of a parked receiver, which stays in one small area.",
    Exclusion.BICYCLE: "Not driving: a bicycle or a run, steadily slow and with little power.",
    Exclusion.WALKING: "Not driving: steady motion at walking speed.",
    Exclusion.DUPLICATE: "Counted once: another source recorded this drive at least as well.",
}


def mark_duplicates(
    exclusion: Integers, rows: Rows, timeline: Timeline, duplicates: list[Duplicate]
) -> None:
    """Mark the slots of `duplicates` in `exclusion`, with any short remainder of each."""
    stops = np.append(rows.starts[1:], len(rows))
    for recording, first_s, last_s in duplicates:
        if first_s - recording.second[0] < _MIN_REMAINDER_S:
            first_s = recording.second[0] - _EDGE_S
        if recording.second[-1] - last_s < _MIN_REMAINDER_S:
            last_s = recording.second[-1] + _EDGE_S
        slots = timeline.slot[rows.starts[recording.stretch_index] : stops[recording.stretch_index]]
        start, stop = np.searchsorted(timeline.second[slots], [first_s, last_s + 1])
        if stop > start:
            covered = exclusion[slots[start] : slots[stop - 1] + 1]
            covered[covered == 0] = Exclusion.DUPLICATE


def describe_excluded_trips(
    rows: Rows, timeline: Timeline, motion: Motion, exclusion: Integers
) -> Columns:
    """Return the columns of `cleaned_trips` for each run of one reason in the slots `exclusion`."""
    edges = np.flatnonzero(np.diff(exclusion, prepend=0, append=0))
    is_excluded = exclusion[edges[:-1]] > 0
    starts, stops = edges[:-1][is_excluded], edges[1:][is_excluded]
    reasons = exclusion[starts]
    summary = summarize_trips(rows, timeline, motion, exclusion > 0, (starts, stops), np.inf)
    return summary | {
        "outcome": np.where(reasons == Exclusion.DUPLICATE, "duplicate_source", "not_driving"),
        "sample_count": np.zeros(len(starts), int),
        "distance_km": np.zeros(len(starts)),
        "scored_km": np.zeros(len(starts)),
        "excluded_km": summary["distance_km"],
        "note": np.array([_NOTES[reason] for reason in reasons], object),
    }
