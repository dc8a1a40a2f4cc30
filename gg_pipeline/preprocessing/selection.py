"""Select the slots that become samples, and rate the signal of each trip."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gg_pipeline.preprocessing.bandwidth import TARGET_SMOOTHING_S2
from gg_pipeline.preprocessing.fusion import FusedSignal
from gg_pipeline.preprocessing.kinematics import Kinematics
from gg_pipeline.preprocessing.resampling import Timeline
from gg_pipeline.preprocessing.rows import MICROSECONDS_PER_SECOND, Rows
from gg_pipeline.preprocessing.samples import Motion
from gg_pipeline.preprocessing.series import (
    Floats,
    Mask,
    build_range_mask,
    compute_norm,
    dilate_mask,
)
from gg_pipeline.preprocessing.sparse_fixes import Fixes, derive_leg_signal
from gg_pipeline.preprocessing.track import Track
from gg_pipeline.preprocessing.trips import MIN_MOVING_MPS, STOP_MARGIN_S, Trips
from gg_pipeline.schemas.preprocessing import SLOW_CHANNELS

_MIN_SCORABLE_SHARE = 0.2
_MAX_NOISE_G = 0.05
"""With more noise than this, ordinary driving and manoeuvres cannot be told apart."""


@dataclass(frozen=True)
class Selection:
    """The samples per slot, and the signal per trip. Pairs are lateral, longitudinal."""

    motion: Motion
    kept: Mask
    impossible: Mask
    is_scored: Mask
    is_too_noisy: Mask
    smoothing_s2: Floats
    noise_g: Floats
    slow_channels: NDArray[np.object_]
    slow_interval_s: Floats


def select_samples(trips: Trips, track: Track, gps: Kinematics, signal: FusedSignal) -> Selection:
    """Select the driving slots. Those of an unscored trip have a speed and no accelerations."""
    impossible = trips.driving & signal.impossible
    scorable = trips.driving & ~impossible & ~np.isnan(signal.acceleration_g[0])
    is_scored = trips.count_slots(scorable) > _MIN_SCORABLE_SHARE * trips.count_slots(trips.driving)
    gps_weight = 1 - signal.accelerometer_weight
    noise_g = gps_weight * trips.average_blocks(gps.noise_g)
    is_too_noisy = is_scored & (noise_g.max(axis=0) > _MAX_NOISE_G)
    is_scored &= ~is_too_noisy
    scorable &= trips.select_driving_slots(is_scored)
    measured = trips.select_driving_slots(~is_scored) & ~impossible & ~np.isnan(gps.speed_mps)
    return Selection(
        Motion(
            track.position_deg, gps.speed_mps, np.where(scorable, signal.acceleration_g, np.nan)
        ),
        scorable | (measured & (track.fixed | ~trips.select_driving_slots(trips.is_sparse))),
        impossible,
        is_scored,
        is_too_noisy,
        gps_weight * trips.average_blocks(gps.denoising_s2),
        noise_g,
        np.full(len(trips), None, object),
        np.full(len(trips), np.nan),
    )


def add_sparse_trips(
    selection: Selection, rows: Rows, timeline: Timeline, trips: Trips, limit_g: float
) -> Selection:
    """Return `selection` with a sample per second for the slow trips that can be scored."""
    selected = trips.is_sparse & ~selection.is_scored
    if not selected.any():
        return selection
    in_trip = build_range_mask(trips.starts[selected], trips.stops[selected], len(timeline))
    fix_rows = np.flatnonzero(in_trip[timeline.slot] & ~np.isnan(rows.get_channel("latitude_deg")))
    fix_rows = fix_rows[np.diff(timeline.slot[fix_rows], prepend=-1) > 0]
    if len(fix_rows) < 3:
        return selection
    fix_slots = timeline.slot[fix_rows]
    fixes = Fixes(
        np.searchsorted(trips.starts, fix_slots, "right") - 1,
        (rows.time_us[fix_rows] - rows.time_us[0]) / MICROSECONDS_PER_SECOND,
        np.stack([rows.channels[name][fix_rows] for name in ("latitude_deg", "longitude_deg")]),
        timeline.resample_last(rows.get_channel("speed_mps"))[fix_slots].astype(float),
        timeline.resample_last(rows.get_channel("heading_deg"))[fix_slots].astype(float),
    )
    signal = derive_leg_signal(fixes, len(trips))
    is_too_noisy = signal.is_scored & (signal.noise_g > _MAX_NOISE_G)
    is_scored = signal.is_scored & ~is_too_noisy
    is_usable = signal.is_usable & is_scored[fixes.trip_index[:-1]]
    starts, stops = fix_slots[:-1][is_usable], fix_slots[1:][is_usable]
    slots = np.flatnonzero(build_range_mask(starts, stops, len(timeline)))
    leg = np.searchsorted(fix_slots, slots, "right") - 1
    fraction = (slots - fix_slots[leg]) / np.diff(fix_slots)[leg]

    position_deg, speed_mps, acceleration_g = (values.copy() for values in selection.motion)
    step_deg = (np.diff(fixes.position_deg)[:, leg] + 180) % 360 - 180
    position_deg[:, slots] = (fixes.position_deg[:, leg] + fraction * step_deg + 180) % 360 - 180
    first_mps, last_mps = signal.speed_mps[:, leg]
    speed_mps[slots] = first_mps + fraction * (last_mps - first_mps)
    points_g = signal.acceleration_g[:, (fraction >= 0.5).astype(int), leg]
    is_added = dilate_mask(speed_mps[slots] > MIN_MOVING_MPS, STOP_MARGIN_S)
    is_added &= compute_norm(points_g) <= limit_g
    acceleration_g[:, slots[is_added]] = points_g[:, is_added]
    kept = selection.kept.copy()
    kept[slots] = is_added
    variance_s2 = signal.interval_s**2 / np.where(signal.channel_count > [[1], [0]], 12, 6)
    noise_g = signal.noise_g * np.stack([is_scored, signal.channel_count == 0])
    return Selection(
        Motion(position_deg, speed_mps, acceleration_g),
        kept,
        selection.impossible,
        selection.is_scored | is_scored,
        selection.is_too_noisy | is_too_noisy,
        np.where(
            is_scored, np.maximum(variance_s2 - TARGET_SMOOTHING_S2, 0), selection.smoothing_s2
        ),
        np.where(is_scored, noise_g, selection.noise_g),
        np.where(is_scored, np.array(SLOW_CHANNELS, object)[signal.channel_count], np.array(None)),
        np.where(is_scored, signal.interval_s, np.nan),
    )
