"""Resample channels of any rate onto a timeline with one slot per second."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gg_pipeline.preprocessing.rows import MICROSECONDS_PER_SECOND, Rows
from gg_pipeline.preprocessing.series import (
    BLOCK_SIZE,
    BlockRanges,
    Floats,
    Integers,
    Mask,
    fill_nan_with_zero,
)

MAX_ROW_INTERVAL_S = 2.25
"""Rows further apart have a gap between them, which nothing is interpolated or derived across."""
_MAX_DROPOUT_S = 5.5  # longest interpolated dropout of one channel while rows continue
MAX_STEADY_LEG_S = 104
"""Gaps up to this long keep a slot per second, for trackers that log on change."""
_GAP_SLOTS = 16  # longer gaps are shortened to this; no filter window is wider


@dataclass(frozen=True)
class Timeline:
    """Concatenated stretches, each aligned to a block, with long gaps shortened."""

    second: Integers
    """The Unix time of each slot."""
    slot: Integers
    """The slot nearest to each row."""
    offset_s: Floats
    """Each row's time less its slot's."""
    recorded: Mask
    """The slots that are not in a gap."""
    stretches: BlockRanges

    def __len__(self) -> int:
        return len(self.second)

    @classmethod
    def from_rows(cls, rows: Rows) -> Self:
        """Assign a slot to each of `rows`."""
        # Each stretch's clock moves by up to half a second, to put its first fix on a slot: a
        # steady 1 Hz recorder then needs no interpolation, whatever its phase.
        anchor_us = rows.time_us[rows.find_first_row(~np.isnan(rows.get_channel("latitude_deg")))]
        phase_us = (
            anchor_us + MICROSECONDS_PER_SECOND // 2
        ) % MICROSECONDS_PER_SECOND - MICROSECONDS_PER_SECOND // 2
        time_us = rows.time_us - rows.broadcast_to_rows(phase_us)
        second = (time_us + MICROSECONDS_PER_SECOND // 2) // MICROSECONDS_PER_SECOND
        offset_s = (time_us - second * MICROSECONDS_PER_SECOND).astype(
            np.float32
        ) / MICROSECONDS_PER_SECOND

        is_gap = np.diff(rows.time_us) > MAX_ROW_INTERVAL_S * MICROSECONDS_PER_SECOND
        is_gap[rows.starts[1:] - 1] = True  # the stretches of two sources can overlap in time
        gaps = np.flatnonzero(is_gap) + 1
        firsts, lasts = np.append(0, gaps), np.append(gaps, len(rows)) - 1
        length = second[lasts] - second[firsts] + 1
        gap_slots = np.append(second[gaps] - second[gaps - 1] - 1, _GAP_SLOTS)
        stretch_first_runs = np.searchsorted(firsts, rows.starts)
        gap_slots[stretch_first_runs - 1] = _GAP_SLOTS
        slot_counts = length + np.where(gap_slots < MAX_STEADY_LEG_S, gap_slots, _GAP_SLOTS)
        needed = np.add.reduceat(slot_counts, stretch_first_runs)
        slot_counts[np.append(stretch_first_runs[1:], len(slot_counts)) - 1] += -needed % BLOCK_SIZE
        first_slots = np.cumsum(slot_counts) - slot_counts
        epochs = second[firsts] - first_slots
        size = int(slot_counts.sum())
        bounds = np.append(first_slots[stretch_first_runs], size) // BLOCK_SIZE
        return cls(
            second=np.repeat(epochs, slot_counts) + np.arange(size),
            slot=second - np.repeat(epochs, lasts - firsts + 1),
            offset_s=offset_s,
            recorded=np.repeat(
                np.tile([True, False], len(slot_counts)),
                np.column_stack([length, slot_counts - length]).ravel(),
            ),
            stretches=BlockRanges(bounds[:-1], bounds[1:], bounds[:-1], size // BLOCK_SIZE),
        )

    def get_stretch_index(self, slots: Integers) -> Integers:
        """Return the stretch index of each slot index in `slots`."""
        return np.searchsorted(self.stretches.starts * BLOCK_SIZE, slots, side="right") - 1

    def mark_slots(self, rows: Mask) -> Mask:
        """Return a mask of the slots that contain a row selected by the mask `rows`."""
        marked = np.zeros(len(self), bool)
        marked[self.slot[rows]] = True
        return marked

    def resample_last(self, values: Floats) -> Floats:
        """Return each slot's last non-NaN value, for a channel that must not be averaged."""
        result = np.full(len(self), np.nan, values.dtype)
        present = ~np.isnan(values)
        result[self.slot[present]] = values[present]
        return result

    def resample(self, *channels: Floats) -> tuple[Floats, Floats]:
        """Resample jointly measured `channels`; also return the kernel variance per slot, in s²."""
        present = ~np.logical_or.reduce([np.isnan(values) for values in channels])
        selection = slice(None) if present.all() else np.flatnonzero(present)
        slot, offset_s = self.slot[selection], self.offset_s[selection]
        samples = [values[selection] for values in channels]
        smoothing_s2 = np.zeros(len(self), np.float32)
        if (slot[1:] == slot[:-1]).any():
            slot, offset_s, variance_s2, samples = _average_per_slot(slot, offset_s, samples)
            smoothing_s2[slot] = variance_s2
        result = np.full((len(channels), len(self)), np.nan, channels[0].dtype)
        for series, values in zip(result, samples, strict=True):
            series[slot] = values
        targets = self.recorded & np.isnan(result[0])
        targets[slot[np.abs(offset_s) > 1e-3]] = True
        if len(slot) and targets.any():
            self._interpolate(result, np.flatnonzero(targets), slot, offset_s)
            # A sample with no neighbour to interpolate from keeps its value.
            lost = np.flatnonzero(np.isnan(result[0, slot]))
            adjacent = result[0].take(slot[lost, None] + [-1, 1], mode="clip")
            lost = lost[np.isnan(adjacent).all(axis=1)]
            result[:, slot[lost]] = [values[lost] for values in samples]
        return result, smoothing_s2

    def interpolate_slots(self, series: Floats, mask: Mask) -> None:
        """Interpolate `series` in place where `mask` is true; long runs become NaN."""
        if mask.any():
            series[:, mask] = np.nan
            slot = np.flatnonzero(~np.isnan(series[0]))
            if len(slot):
                offset_s = np.zeros(len(slot), np.float32)
                self._interpolate(series, np.flatnonzero(mask), slot, offset_s)

    def _interpolate(
        self, series: Floats, targets: Integers, slot: Integers, offset_s: Floats
    ) -> None:
        """Fill the slots `targets` by quadratic interpolation of the neighbouring samples.

        Linear interpolation would attenuate corners and peaks.
        """
        last = len(slot) - 1
        after = np.searchsorted(slot, targets)
        nearest = np.minimum(after, last)
        after += (slot[nearest] == targets) & (offset_s[nearest] < 0)
        neighbours = np.clip(after + np.arange(-2, 2)[:, None], 0, last)
        neighbour_slots = slot[neighbours]
        time_s = (neighbour_slots - targets).astype(np.float32) + offset_s[neighbours]
        span_s = np.diff(time_s, axis=0)
        gaps_before = np.cumsum(~self.recorded, dtype=np.int32)[neighbour_slots]
        is_connected = (
            (span_s > 0) & (span_s <= _MAX_DROPOUT_S) & (np.diff(gaps_before, axis=0) == 0)
        )
        is_connected[::2] &= span_s[::2] > 0.4  # a shorter span's slope is mostly noise
        baseline_s = (span_s[0] + span_s[1]) * is_connected[0] + (
            span_s[1] + span_s[2]
        ) * is_connected[2]
        quadratic_weight = time_s[1] * time_s[2] / np.maximum(baseline_s, 0.4)
        inverse_span = 1 / np.where(is_connected, span_s, np.inf)
        for values in series:
            known_values = values[neighbour_slots]
            slope = np.diff(known_values, axis=0) * inverse_span
            slope_change = (slope[1] - slope[0]) * is_connected[0] + (
                slope[2] - slope[1]
            ) * is_connected[2]
            estimate = known_values[1] - slope[1] * time_s[1] + quadratic_weight * slope_change
            values[targets] = np.where(is_connected[1], estimate, np.nan)


def _average_per_slot(
    slot: Integers, offset_s: Floats, samples: list[Floats]
) -> tuple[Integers, Floats, Floats, list[Floats]]:
    """Return each occupied slot's index, mean time offset, kernel variance and mean values.

    With four or more rows per second, each row also contributes to the next nearest slot. This
    triangular kernel attenuates vibration that a plain mean would alias to low frequencies.
    """
    firsts = np.flatnonzero(np.diff(slot, prepend=-1))
    count = np.diff(firsts, append=len(slot))
    occupied = slot[firsts]
    shared = offset_s * np.repeat(count >= 4, count)
    adjacent = np.diff(occupied) == 1
    forward, backward = np.maximum(shared, 0), np.maximum(-shared, 0)
    own_weight = 1 - np.abs(shared)

    def sum_contributions(current: Floats, following: Floats, preceding: Floats) -> Floats:
        total: Floats = np.add.reduceat(current, firsts)
        total[1:] += np.add.reduceat(following, firsts)[:-1] * adjacent
        total[:-1] += np.add.reduceat(preceding, firsts)[1:] * adjacent
        return total

    def compute_weighted_mean(current: Floats, following: Floats, preceding: Floats) -> Floats:
        return (
            sum_contributions(own_weight * current, forward * following, backward * preceding)
            / weight
        )

    weight = sum_contributions(own_weight, forward, backward)
    times = (offset_s, offset_s - 1, offset_s + 1)
    centre_s = compute_weighted_mean(*times)
    variance_s2: Floats = (
        compute_weighted_mean(*(time * time for time in times)) - centre_s * centre_s
    )
    means: list[Floats] = []
    for values in samples:
        # Single precision weights would move a position by metres; deviations are small enough.
        base = values[firsts]
        deviation = (values - np.repeat(base, count)).astype(np.float32)
        base_step = fill_nan_with_zero(np.diff(base, prepend=np.nan, append=np.nan)).astype(
            np.float32
        )
        following = deviation - np.repeat(base_step[1:], count)
        preceding = deviation + np.repeat(base_step[:-1], count)
        means.append(base + compute_weighted_mean(deviation, following, preceding))
    return occupied, centre_s, variance_s2, means
