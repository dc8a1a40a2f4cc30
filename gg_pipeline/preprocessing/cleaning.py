"""Run the cleaning steps in order."""

import numpy as np
import pandas as pd

from gg_pipeline.preprocessing.accelerometer import read_accelerometer
from gg_pipeline.preprocessing.accounting import count_outcomes
from gg_pipeline.preprocessing.bad_fixes import mask_bad_fixes, mask_unreliable_fixes
from gg_pipeline.preprocessing.batching import iterate_sorted_batches
from gg_pipeline.preprocessing.column_checks import mask_contradicted_columns
from gg_pipeline.preprocessing.diagnostics import describe_trips
from gg_pipeline.preprocessing.duplicates import Duplicate, find_duplicates
from gg_pipeline.preprocessing.exclusions import describe_excluded_trips, mark_duplicates
from gg_pipeline.preprocessing.fusion import fuse_sensors
from gg_pipeline.preprocessing.kinematics import derive_kinematics
from gg_pipeline.preprocessing.legs import Legs
from gg_pipeline.preprocessing.recordings import Recording, list_recordings, rank_quality
from gg_pipeline.preprocessing.resampling import Timeline
from gg_pipeline.preprocessing.rows import Rows
from gg_pipeline.preprocessing.samples import Motion, build_columns
from gg_pipeline.preprocessing.selection import add_sparse_trips, select_samples
from gg_pipeline.preprocessing.tables import BatchResult, CleaningResult, assemble_tables
from gg_pipeline.preprocessing.track import derive_track
from gg_pipeline.preprocessing.travel_mode import classify_travel, find_flights
from gg_pipeline.preprocessing.trips import detect_motion_from_speed, find_trips
from gg_pipeline.settings import CleaningSettings

_OUTLIER_NOTE = "Fixes that jumped away from the track were dropped."


def clean_rows(raw: pd.DataFrame, settings: CleaningSettings) -> CleaningResult:
    """Convert one driver's raw rows, at any rate, to one sample per second of driving.

    `raw` has any of the columns of `raw_recordings`, with each file's rows in file order. A stretch
    is a run of rows, of all sources, with no gap over `settings.trip_gap_s`. Its result depends
    only on the stretches that come within `MAX_CLOCK_OFFSET_S` of it. Each of its trips starts
    within a third of `trip_gap_s` of it.
    """
    batches = list(iterate_sorted_batches(raw, settings.trip_gap_s))
    results, recordings = [], []
    for index, rows in enumerate(batches):
        result, batch_recordings = _clean_batch(rows, index, [], settings)
        results.append(result)
        recordings += batch_recordings
    duplicates = find_duplicates(recordings)
    for index in {duplicate.recording.batch_index for duplicate in duplicates}:
        own = [item for item in duplicates if item.recording.batch_index == index]
        results[index], _ = _clean_batch(batches[index], index, own, settings)
    return assemble_tables(results, len(raw))


def _clean_batch(
    rows: Rows, batch_index: int, duplicates: list[Duplicate], settings: CleaningSettings
) -> tuple[BatchResult, list[Recording]]:
    """Clean `rows` without their `duplicates`. Also return the recordings that they hold."""
    limit_g = settings.max_acceleration_g
    rows = mask_unreliable_fixes(rows)
    flights = find_flights(rows)
    rows, is_outlier = mask_bad_fixes(rows)
    timeline = Timeline.from_rows(rows)
    track = derive_track(rows, timeline)
    rows, repairs = mask_contradicted_columns(rows, timeline, track)
    gps = derive_kinematics(rows, timeline, track, limit_g)
    sensor = read_accelerometer(rows, timeline, limit_g)

    moving, travelling = detect_motion_from_speed(timeline, gps.speed_mps, gps.speed_noise_mps)
    legs = Legs.from_motion(timeline, track.position_deg, gps.speed_mps, travelling)
    exclusion = classify_travel(timeline, track, legs, moving, flights)
    mark_duplicates(exclusion, rows, timeline, duplicates)
    trips = find_trips(timeline, track, gps, sensor, moving, exclusion > 0, settings.trip_gap_s)
    trip_parts = []
    if exclusion.any():
        motion = Motion(track.position_deg, gps.speed_mps, gps.acceleration_g)
        trip_parts.append(describe_excluded_trips(rows, timeline, motion, exclusion))

    stretch_us, stationary = rows.stretch_start_us, trips.stationary
    if not len(trips):
        no_slots = np.zeros(len(timeline), bool)
        outcomes = count_outcomes(rows, timeline, no_slots, stationary, no_slots, exclusion)
        return BatchResult(stretch_us, outcomes, {}, trip_parts), []

    signal = fuse_sensors(sensor, gps, trips, limit_g)
    selection = select_samples(trips, track, gps, signal)
    selection = add_sparse_trips(selection, rows, timeline, trips, limit_g)
    motion, kept = selection.motion, selection.kept
    stationary = stationary & ~kept
    outcomes = count_outcomes(rows, timeline, kept, stationary, selection.impossible, exclusion)
    if not kept.any():
        return BatchResult(stretch_us, outcomes, {}, trip_parts), []

    used = trips.count_slots(kept) > 0
    ranges = trips.starts[used], trips.stops[used]
    samples, summary = build_columns(rows, timeline, motion, kept, ranges, settings.private_end_m)
    repairs[_OUTLIER_NOTE] = timeline.mark_slots(is_outlier)
    diagnostics = describe_trips(trips, signal, selection, repairs)
    summary |= {name: values[used] for name, values in diagnostics.items()}
    quality = rank_quality(summary, selection.noise_g.max(axis=0)[used])
    recordings = list_recordings(rows, timeline, kept, samples, summary, quality, batch_index)
    return BatchResult(stretch_us, outcomes, samples, [summary, *trip_parts]), recordings
