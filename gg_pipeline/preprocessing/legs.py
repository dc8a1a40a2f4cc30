"""Split motion into legs: runs from one stop to the next, the unit that has a travel mode."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gg_pipeline.geodesy import compute_displacement_m
from gg_pipeline.preprocessing.resampling import Timeline
from gg_pipeline.preprocessing.series import BLOCK_SIZE, Floats, Integers, Mask, reduce_ranges

MAX_PAUSE_S = 300
"""Legs further apart in time are never in one group."""
_MAX_DROPOUT_S = 10
_MAX_DIP_SAMPLES = 2
_MAX_SPEED_STEP_MPS2 = 3.5
_ACCELERATION_BASELINE_S = 4


@dataclass(frozen=True)
class Legs:
    """The slots that have a speed, called samples, and the ranges of them that are legs."""

    slot: Integers
    second: Integers
    speed_mps: Floats
    acceleration_mps2: Floats
    """The mean over the next `_ACCELERATION_BASELINE_S`, or up to the next sample if later."""
    slot_position_deg: Floats
    starts: Integers
    stops: Integers
    duration_s: Integers
    top_speed_mps: Floats
    is_linked: Mask
    """Whether each leg follows the previous one within `MAX_PAUSE_S`, in the same stretch."""

    def __len__(self) -> int:
        return len(self.starts)

    @classmethod
    def from_motion(
        cls, timeline: Timeline, position_deg: Floats, speed_mps: Floats, moving: Mask
    ) -> Self:
        """Find the legs in the `moving` slots. A dropout or a jump in speed also ends a leg."""
        slot = np.flatnonzero(~np.isnan(speed_mps))
        second, speed = timeline.second[slot], speed_mps[slot]
        step_s = np.diff(second, append=0).astype(np.float32)
        last_samples = np.searchsorted(slot, timeline.stretches.starts[1:] * BLOCK_SIZE) - 1
        step_s[last_samples[last_samples >= 0]] = step_s[-1:] = np.inf
        acceleration = np.diff(speed, append=np.float32(0)) / step_s
        is_break = np.abs(acceleration) > _MAX_SPEED_STEP_MPS2
        gaps = np.flatnonzero(step_s > _MAX_DROPOUT_S)
        usual_s = np.maximum(step_s[gaps - 1], step_s[np.minimum(gaps + 1, len(slot) - 1)])
        is_break[gaps] |= (step_s[gaps] > 3 * usual_s) | (step_s[gaps] > MAX_PAUSE_S)
        span = _ACCELERATION_BASELINE_S
        is_dense = (second[span:] - second[:-span] == span) & (slot[span:] - slot[:-span] == span)
        np.copyto(acceleration[:-span], (speed[span:] - speed[:-span]) / span, where=is_dense)

        active = np.flatnonzero(moving[slot])
        ends_leg = is_break[active]
        ends_leg[:-1] |= (np.diff(active) > 1) & (np.diff(slot[active]) > _MAX_DIP_SAMPLES + 1)
        ends_leg[-1:] = True
        lasts = np.flatnonzero(ends_leg)
        starts, stops = active[np.append(0, lasts + 1)[:-1]], active[lasts] + 1
        is_linked = np.zeros(len(starts), bool)
        is_linked[1:] = second[starts[1:]] - second[stops[:-1] - 1] <= MAX_PAUSE_S
        is_linked[1:] &= np.diff(timeline.get_stretch_index(slot[starts])) == 0
        duration_s = second[stops - 1] - second[starts] + 1
        top_speed = reduce_ranges(np.maximum, speed, starts, stops)
        return cls(
            slot,
            second,
            speed,
            acceleration,
            position_deg,
            starts,
            stops,
            duration_s,
            top_speed,
            is_linked,
        )

    def compute_share(self, sample_mask: Mask) -> Floats:
        """Return the share of each leg's samples where `sample_mask` is true."""
        counts = reduce_ranges(np.add, sample_mask, self.starts, self.stops)
        share: Floats = counts / (self.stops - self.starts)
        return share

    def find_groups(self, selected: Mask, core: Mask, min_duration_s: float) -> list[Integers]:
        """Return each run of linked `selected` legs whose `core` legs last `min_duration_s`."""
        legs = np.flatnonzero(selected)
        firsts = np.flatnonzero((np.diff(legs, prepend=-2) > 1) | ~self.is_linked[legs])
        stops = np.append(firsts[1:], len(legs))
        is_long = np.add.reduceat((self.duration_s * core)[legs], firsts) >= min_duration_s
        return [legs[firsts[group] : stops[group]] for group in np.flatnonzero(is_long)]

    def get_samples(self, legs: Integers) -> Integers:
        """Return the sample indices of `legs`."""
        return np.concatenate([np.arange(self.starts[leg], self.stops[leg]) for leg in legs])

    def compute_path_m(self, samples: Integers) -> Floats:
        """Return the known positions of `samples`, as metres east + i × north of the first."""
        position = self.slot_position_deg[:, self.slot[samples]]
        position = position[:, ~np.isnan(position[0])]
        east, north = compute_displacement_m(*position[:, :1], *position)
        path_m: Floats = east + 1j * north
        return path_m
