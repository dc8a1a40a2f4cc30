"""Harsh and speeding events against the simulator's truth, and on real drives."""

import numpy as np
import pandas as pd
import pytest

from gg_pipeline import assess
from gg_pipeline.simulation import City, Device, Driver, simulate_driver, simulate_truth
from gg_pipeline_tests.spatial.builders import compute_distances_m
from gg_pipeline_tests.spatial.test_whole_fleets import read_quito_recordings

_SETTINGS = {"risk": {"max_components": 6}}


def _assess_drivers(drivers, hours, device=Device()):  # noqa: B008
    recordings = pd.concat(
        simulate_driver(d, City(), hours=hours, seed=0, device=device).assign(driver_id=d.driver_id)
        for d in drivers
    )
    truths = {d.driver_id: simulate_truth(d, City(), hours=hours, seed=0) for d in drivers}
    return assess(recordings, settings=_SETTINGS), truths


def match_planted_events(hours):
    """Return whether each planted manoeuvre is a harsh event of its pattern, time and position."""
    drivers = [Driver(str(b), b, hard_events_per_trip=1.5) for b in (0.9, 1.0, 1.1, 1.3)]
    assessment, truths = _assess_drivers(drivers, hours)
    harsh, is_found = assessment.events.query("severity == 'harsh'"), []
    for driver_id, truth in truths.items():
        own = harsh[harsh["driver_id"] == driver_id]
        distances_m = compute_distances_m(truth.events, own)
        for planted, distance_m in zip(truth.events.itertuples(), distances_m, strict=True):
            is_on_time = (own["started_at"] - planted.started_at).abs() <= pd.Timedelta(seconds=2)
            is_found.append(
                (is_on_time & (distance_m <= 30) & (own["pattern"] == planted.pattern)).any()
            )
    return is_found


def measure_speeding(interval_s, hours):
    """Return each speeding driver's relative error of distance, and a compliant driver's km."""
    drivers = [Driver(str(share), speeding_share=share) for share in (0.0, 0.2, 0.5)]
    device = Device(1 / interval_s, ("positions", "speed", "speed_limit"))
    assessment, truths = _assess_drivers(drivers, hours, device)
    measured_km = assessment.driver_speeding.set_index("driver_id")["speeding_km"]
    planted_km = pd.Series(
        {key: truth.speeding["distance_km"].sum() for key, truth in truths.items()}
    )
    return (measured_km / planted_km - 1).drop("0.0"), measured_km["0.0"]


def test_planted_manoeuvres_are_harsh_events():
    is_found = match_planted_events(hours=2)
    assert len(is_found) > 30
    assert np.mean(is_found) >= 0.95


@pytest.mark.parametrize(("interval_s", "tolerance"), [(1, 0.01), (10, 0.1)])
def test_planted_speeding_is_measured(interval_s, tolerance):
    errors, compliant_km = measure_speeding(interval_s, hours=3)
    assert errors.abs().max(skipna=False) <= tolerance
    assert compliant_km == 0


def test_real_events_are_named_by_their_own_forces(real_data):
    assessment = assess(read_quito_recordings(real_data / "quito"), settings=_SETTINGS)
    harsh = assessment.events.query("severity == 'harsh'")
    assert len(harsh) > 20
    assert np.allclose(np.hypot(harsh["lateral_g"], harsh["longitudinal_g"]), harsh["peak_g"])
    for word, is_possible in {
        "braking": harsh["longitudinal_g"] < 0,
        "acceleration": harsh["longitudinal_g"] > 0,
        "left": harsh["lateral_g"] > 0.04,
        "right": harsh["lateral_g"] < -0.04,
    }.items():
        assert is_possible[harsh["pattern"].str.contains(word)].all()
