"""Cut cleaned trips by file into recordings, the unit in which duplicate drives are found."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gg_pipeline.preprocessing.resampling import Timeline
from gg_pipeline.preprocessing.rows import MICROSECONDS_PER_SECOND, Rows
from gg_pipeline.preprocessing.samples import Columns
from gg_pipeline.preprocessing.series import Floats, Integers, Mask

_NEGLIGIBLE_NOISE_G = 0.008
_MIN_SAMPLE_COUNT = 3


@dataclass(frozen=True)
class Recording:
    """The samples of one trip that come from one file."""

    batch_index: int
    stretch_index: int
    source_key: tuple[str, int]
    """The vehicle, or the empty string, and the file index."""
    quality_key: tuple[float, ...]
    """Sorts the better of two recordings first."""
    second: Integers
    latitude_deg: Floats
    longitude_deg: Floats
    speed_mps: Floats
    longitudinal_g: Floats


def rank_quality(trips: Columns, noise_g: Floats) -> Floats:
    """Return a row of sort keys for each of `trips`, with GPS noise `noise_g`; lower is better.

    The keys are coarse, so that one of two similar recorders is preferred on all their trips.
    """
    sensor = trips["sensor"]
    return np.column_stack(
        [
            ~(np.nan_to_num(trips["scored_km"], nan=1) > 0),
            np.isin(sensor, ["accelerometer", "speed_only"]),
            np.rint(np.fmax(trips["sample_interval_s"], 1)),
            trips["noisy_gps"],
            np.floor(np.log2(np.fmax(noise_g / _NEGLIGIBLE_NOISE_G, 1))),
            sensor != "accelerometer+gps",
        ]
    )


def list_recordings(
    rows: Rows,
    timeline: Timeline,
    kept: Mask,
    samples: Columns,
    trips: Columns,
    quality: Floats,
    batch_index: int,
) -> list[Recording]:
    """Return a recording for each file of each of `trips`, whose `samples` are the `kept` slots."""
    slot = np.flatnonzero(kept)
    trip_stops = np.cumsum(trips["sample_count"])
    file_starts = np.flatnonzero(np.diff(rows.file_index, prepend=-1))
    file_slots = timeline.slot[file_starts]
    edges = np.union1d(np.searchsorted(slot, file_slots), trip_stops)
    starts = edges[:-1]
    trip_index = np.searchsorted(trip_stops, starts, side="right")
    stretch_index = timeline.get_stretch_index(slot[starts])
    file_index = rows.file_index[
        file_starts[np.searchsorted(file_slots, slot[starts], "right") - 1]
    ]
    second = samples["recorded_at"] // MICROSECONDS_PER_SECOND
    series = [
        second,
        *(
            samples[name]
            for name in ("latitude_deg", "longitude_deg", "speed_mps", "longitudinal_g")
        ),
    ]
    return [
        Recording(
            batch_index,
            stretch,
            (trips["vehicle_id"][trip] or "", file),
            tuple(quality[trip].tolist()),
            *(values[start:stop] for values in series),
        )
        for (start, stop), trip, stretch, file in zip(
            pairwise(edges.tolist()),
            trip_index.tolist(),
            stretch_index.tolist(),
            file_index.tolist(),
            strict=True,
        )
        if stop - start >= _MIN_SAMPLE_COUNT
    ]
