"""A slow, noisy or smoothed recorder gives the risk that the reference's recorder would."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from gg_pipeline.risk.signal_quality import smooth_accelerations
from gg_pipeline_tests.preprocessing.faults import read_gps_drives
from gg_pipeline_tests.risk.fleets import (
    assess,
    build_samples,
    clean_recording,
    declare_signal,
    join_samples,
    simulate_point_fleet,
    simulate_samples,
)

AXES = ("lateral", "longitudinal")
DEGRADATIONS = {
    "smoothed": ((2, 2), 0),
    "lateral only": ((3.5, 0), 0),
    "longitudinal more": ((1, 1.5), 0),
    "noisy": ((0, 0), 0.04),
    "both": ((1.2, 1.2), 0.03),
}


def degrade_samples(samples, variances_s2, noise_g):
    """Return the degraded samples, and the signal that describes them."""
    columns, signal, generator = {}, {}, np.random.default_rng(0)
    for axis, variance_s2 in zip(AXES, variances_s2, strict=True):
        values_g = samples[f"{axis}_g"].to_numpy(float)
        values_g = gaussian_filter1d(values_g, variance_s2**0.5) if variance_s2 else values_g
        columns[f"{axis}_g"] = np.float32(values_g + generator.normal(0, noise_g, len(values_g)))
        signal |= {f"{axis}_smoothing_s2": variance_s2, f"{axis}_noise_g": noise_g}
    return samples.assign(**columns), signal


def record_degraded(samples, variances_s2, noise_g):
    degraded, signal = degrade_samples(samples, variances_s2, noise_g)
    return declare_signal(degraded, **signal)


def score_drivers(fleet, reference):
    return assess(dict(sorted(fleet.items())), reference=reference).scores.set_index("driver_id")


@pytest.fixture(scope="module")
def point_fleet():
    return simulate_point_fleet([1] * 6 + [1.3] * 2, trips=12, hold_s=3)


@pytest.fixture(scope="module")
def reference(point_fleet):
    return assess(point_fleet).reference


@pytest.fixture(scope="module")
def driver():
    return simulate_samples(1, 99, trips=24, hold_s=3)


@pytest.fixture(scope="module")
def scores(driver, reference):
    """One driver through every recorder, in one batch."""
    fleet = {name: record_degraded(driver, *each) for name, each in DEGRADATIONS.items()}
    return score_drivers(fleet | {"perfect": driver}, reference)


@pytest.mark.parametrize("name", DEGRADATIONS)
def test_a_known_degradation_is_undone(driver, reference, scores, name):
    expected = scores.loc["perfect"]
    undeclared = score_drivers({name: degrade_samples(driver, *DEGRADATIONS[name])[0]}, reference)
    assert undeclared["risk_index"].item() != pytest.approx(expected["risk_index"], rel=0.15)
    assert scores.loc[name, "risk_index"] == pytest.approx(expected["risk_index"], rel=0.08)
    widths = scores["relative_risk_high"] / scores["relative_risk_low"]
    assert widths[name] > widths["perfect"]


def test_a_recorder_is_scored_the_same_alone_and_among_others(driver, reference, scores):
    alone = score_drivers({"both": record_degraded(driver, *DEGRADATIONS["both"])}, reference)
    assert alone["risk_index"].item() == scores.loc["both", "risk_index"]


def test_a_better_recorder_than_the_fleets_is_not_penalized(point_fleet, driver):
    degradation = (2, 2), 0
    fleet = {name: record_degraded(rows, *degradation) for name, rows in point_fleet.items()}
    recorders = {"better": driver, "usual": record_degraded(driver, *degradation)}
    risk = score_drivers(recorders, assess(fleet).reference)["risk_index"]
    assert risk["better"] == pytest.approx(risk["usual"], rel=0.05)


@pytest.mark.parametrize("variance_s2", [0.1, 1, 5])
def test_the_smoothing_kernel_has_its_variance_and_stays_in_its_trip(variance_s2):
    points_g = np.zeros((200, 2))
    points_g[[50, 99], 0] = 1
    samples = join_samples({"a": build_samples(points_g, trip_s=100)})
    smoothed_g = smooth_accelerations(samples, "lateral_g", variance_s2)
    assert smoothed_g[:80] @ (np.arange(80) - 50) ** 2 == pytest.approx(variance_s2, rel=0.03)
    assert not smoothed_g[100:].any()


def test_a_real_car_thinned_keeps_its_risk(real_data):
    rows = read_gps_drives(real_data / "omaha")
    quarters = enumerate(np.array_split(rows.index, 4))
    reference = assess({str(i): clean_recording(rows.loc[part]) for i, part in quarters}).reference
    scores = score_drivers({str(s): clean_recording(rows[::s]) for s in (1, 3, 5, 10)}, reference)
    expected = scores.loc["1", "relative_risk"]
    for interval_s, tolerance in {"3": 0.15, "5": 0.25, "10": 0.4}.items():
        row = scores.loc[interval_s]
        assert row["relative_risk"] == pytest.approx(expected, rel=tolerance)
        assert row["relative_risk_low"] < expected < row["relative_risk_high"]
