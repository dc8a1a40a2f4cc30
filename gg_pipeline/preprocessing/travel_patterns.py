"""Test candidate legs for the kinematic signature of each mode of travel other than driving."""

import numpy as np

from gg_pipeline.preprocessing.legs import Legs
from gg_pipeline.preprocessing.series import Floats, Integers
from gg_pipeline.preprocessing.track import Track

_CHORD_M = 60.0
_TIGHT_TURN_RAD = np.radians(30)  # between chords: a radius of 115 m
_MAX_TIGHT_TURN_MPS = 22.0
_MAX_RAMP_SAMPLE_INTERVAL_S = 12
_MAX_RAMP_UNEVENNESS = 2.5
_RAIL_RAMP_MPS = (3.0, 15.0)
_MAINLINE_MPS2, _SUBURBAN_MPS2 = 0.75, 1.1
_MAX_SHIP_MPS2 = 0.25
_MAX_DRIFT_RADIUS_M = 200.0
_MIN_TURN_RADIUS_M = 3.5
_MAX_CYCLIST_POWER_W_PER_KG = 5.0
_MAX_LOOP_STRAIGHTNESS = 0.6


def has_tight_turn(legs: Legs, leg: int) -> bool:
    """Return whether `leg` turns more tightly than a railway or a ship, or has no positions."""
    samples = legs.get_samples(np.array([leg]))
    samples = samples[~np.isnan(legs.slot_position_deg[0, legs.slot[samples]])]
    if not len(samples):
        return True
    path_m, speed = legs.compute_path_m(samples), legs.speed_mps[samples]
    along_m = np.cumsum(speed * np.diff(legs.second[samples], prepend=legs.second[samples[0]]))
    grid_m = np.arange(0, along_m[-1], _CHORD_M)
    chords = np.diff(np.interp(grid_m, along_m, path_m))
    is_tight = np.abs(np.angle(chords[1:] * chords[:-1].conj())) > _TIGHT_TURN_RAD
    # At a higher speed, such a turn can only be a position error.
    return bool((is_tight & (np.interp(grid_m[1:-1], along_m, speed) < _MAX_TIGHT_TURN_MPS)).any())


def _measure_ramps_mps2(legs: Legs, leg: int, low_mps: float, high_mps: float) -> Floats:
    """Return the mean acceleration between two speeds at each end of `leg`; NaN if not recorded.

    A ramp that falls back on the way, as in traffic, is infinite. One that pauses at an
    intermediate speed, as on a slip road, is NaN: its mean says nothing of the vehicle's power.
    """
    part = slice(max(legs.starts[leg] - 1, 0), legs.stops[leg] + 1)
    second, speed = legs.second[part], legs.speed_mps[part]
    ramps = np.full(2, np.nan)
    for end, (time_s, values) in enumerate([(second, speed), (-second[::-1], speed[::-1])]):
        if not 0 < time_s[1] - time_s[0] <= _MAX_RAMP_SAMPLE_INTERVAL_S:
            time_s, values = time_s[1:], values[1:]
        top = int(np.argmax(values >= high_mps))
        steps_s = np.diff(time_s[: top + 1])
        if top == 0 or values[0] > low_mps or steps_s.max() > _MAX_RAMP_SAMPLE_INTERVAL_S:
            continue
        bottom = np.flatnonzero(values[:top] <= low_mps)[-1]
        envelope = np.maximum.accumulate(values[bottom : top + 1])
        levels_mps = np.linspace(low_mps, high_mps, 5)
        quarters_s = np.diff(np.interp(levels_mps, envelope, time_s[bottom : top + 1]))
        if (envelope - values[bottom : top + 1]).max() >= 1.5:
            ramps[end] = np.inf
        elif quarters_s.max() < _MAX_RAMP_UNEVENNESS * np.median(quarters_s):
            ramps[end] = (high_mps - low_mps) / quarters_s.sum()
    return ramps


def is_train_ride(legs: Legs, group: Integers, is_enclosed: bool) -> bool:
    """Return whether the fast legs `group`, which have no tight turn, start and stop like a train.

    The brisker the ramps, the more of them are needed. `is_enclosed` is true if driving adjoins on
    both sides, which takes more evidence, since a stop on a motorway is then the likelier cause.
    """
    ramps = np.concatenate([_measure_ramps_mps2(legs, leg, *_RAIL_RAMP_MPS) for leg in group])
    ramps = ramps[~np.isnan(ramps)]
    if len(ramps) < 2 or np.mean(ramps <= _SUBURBAN_MPS2) < 0.8:
        return False
    if np.mean(ramps <= _MAINLINE_MPS2) >= 0.75:
        return len(ramps) >= (4 if is_enclosed else 2)
    return len(ramps) >= (10 if is_enclosed else 6)


def _smooth_speed(legs: Legs, samples: Integers) -> Floats:
    """Return the speed of `samples` averaged over up to five, which removes receiver noise."""
    width = min(5 if np.median(np.diff(legs.second[samples])) < 3 else 1, len(samples))
    return np.convolve(legs.speed_mps[samples], np.full(width, 1 / width), "valid")


def is_ferry_crossing(legs: Legs, leg: int) -> bool:
    """Return whether `leg` holds one speed, reached as slowly as by a ship or held very long."""
    samples = legs.get_samples(np.array([leg]))
    speed = _smooth_speed(legs, samples)
    cruise_mps = float(np.quantile(speed, 0.75))
    cruising = np.flatnonzero(np.abs(speed - cruise_mps) < 0.12 * cruise_mps)
    if cruise_mps < 2.8 or len(cruising) < 0.4 * len(speed):
        return False
    steady_share = len(cruising) / (cruising[-1] - cruising[0] + 1)
    ramps = _measure_ramps_mps2(legs, leg, 0.25 * cruise_mps, 0.85 * cruise_mps)
    if (ramps <= _MAX_SHIP_MPS2).all() and steady_share > 0.7:
        # A ship turns tightly only in port, at well under its cruising speed.
        return True
    cruise_s = legs.duration_s[leg] * len(cruising) / len(speed)
    is_prolonged = cruise_s >= 600 and steady_share > 0.95 and 4 < cruise_mps < 11.5
    return is_prolonged and not (ramps > 2 * _MAX_SHIP_MPS2).any() and not has_tight_turn(legs, leg)


def find_drift(legs: Legs, track: Track, group: Integers) -> list[Integers]:
    """Return the runs of legs in `group` that stay in one area and move as no car can.

    A car in a car park also stays in one area, but cannot turn more tightly than its lock.
    """
    if not len(group) or legs.duration_s[group].sum() < 120:
        return []
    firsts = np.cumsum(legs.stops[group] - legs.starts[group]) - (legs.stops - legs.starts)[group]
    samples = legs.get_samples(group)
    slots = legs.slot[samples]
    is_located = ~np.isnan(legs.slot_position_deg[0, slots])
    if is_located.mean() < 0.5:
        return []
    path_m = np.full(len(samples), np.nan, complex)
    path_m[is_located] = legs.compute_path_m(samples)
    centre_m = np.median(path_m[is_located].real) + 1j * np.median(path_m[is_located].imag)
    is_outside = np.abs(path_m - centre_m) > _MAX_DRIFT_RADIUS_M
    is_confined = np.zeros(len(legs), bool)
    is_confined[group] = ~np.logical_or.reduceat(is_outside, firsts)
    speed = track.speed_mps[slots]
    is_infeasible = (np.abs(track.turn_radps[slots]) * _MIN_TURN_RADIUS_M > speed) & (speed > 0.8)
    infeasible_counts = np.zeros(len(legs))
    infeasible_counts[group] = np.add.reduceat(is_infeasible, firsts)
    sample_counts = legs.stops - legs.starts
    runs = []
    for part in legs.find_groups(is_confined, is_confined, 120):
        part_samples = legs.get_samples(part)
        part_path_m = legs.compute_path_m(part_samples)
        if len(part_path_m) < 2:
            continue
        mean_speed, duration_s = legs.speed_mps[part_samples].mean(), legs.duration_s[part].sum()
        if mean_speed * duration_s < 12 * np.std(part_path_m) or mean_speed > 6:
            continue
        core = part[infeasible_counts[part] > 0.02 * sample_counts[part]]
        share = infeasible_counts[part].sum() / sample_counts[part].sum()
        if len(core) and share > 0.02 + 20 / duration_s:
            runs.append(core)
        elif duration_s > 1800:
            runs.append(part)
    return runs


def _measure_straightness(legs: Legs, samples: Integers) -> float:
    """Return the displacement over the path length: 1 for a line, 0 for a loop; NaN if unknown."""
    path_m = legs.compute_path_m(samples)
    if len(path_m) < 0.5 * len(samples):
        return np.nan
    waypoints_m = path_m[np.linspace(0, len(path_m) - 1, 16).astype(int)]
    return float(abs(path_m[-1] - path_m[0]) / max(np.abs(np.diff(waypoints_m)).sum(), 1))


def is_bicycle_ride(legs: Legs, group: Integers, is_enclosed: bool) -> bool:
    """Return whether the slow legs `group` cruise at a cyclist's speed, with a cyclist's power.

    Congestion has the same mean speed, but short legs, a wide spread of speeds and brisk starts.
    """
    samples = legs.get_samples(group)
    speed = _smooth_speed(legs, samples)
    median_mps = float(np.median(speed))
    duration_s = legs.duration_s[group]
    if not 2.5 < median_mps < 7.2 or np.average(duration_s, weights=duration_s) < 75:
        return False
    if np.mean(np.abs(speed - median_mps) < 0.3 * median_mps) < 0.7:
        return False
    gain_mps2 = legs.acceleration_mps2[samples].clip(0, 3)
    # The acceleration is the mean over the next seconds, so the mean speed is a little higher.
    power = gain_mps2 * (legs.speed_mps[samples] + 2 * gain_mps2)
    if gain_mps2[power > _MAX_CYCLIST_POWER_W_PER_KG].sum() > 0.2 * gain_mps2.sum():
        return False
    straightness = _measure_straightness(legs, samples)
    if not straightness < (_MAX_LOOP_STRAIGHTNESS if is_enclosed else 0.99):
        return False
    return bool(np.std(legs.compute_path_m(samples)) > 150)  # more than a car park


def is_walk(legs: Legs, group: Integers, is_enclosed: bool) -> bool:
    """Return whether the legs `group` keep a steady walking speed.

    Between two drives, a walk returns to the car, whereas a queue advances.
    """
    samples = legs.get_samples(group)
    low_mps, median_mps, high_mps = np.quantile(_smooth_speed(legs, samples), [0.25, 0.5, 0.75])
    duration_s = legs.duration_s[group]
    if not 0.8 < median_mps < 1.85 or high_mps - low_mps > 0.45 * median_mps:
        return False
    if np.average(duration_s, weights=duration_s) < 50:
        return False
    straightness = _measure_straightness(legs, samples)
    return straightness < _MAX_LOOP_STRAIGHTNESS if is_enclosed else not np.isnan(straightness)
