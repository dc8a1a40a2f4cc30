"""Slow, noisy and coarse recorders."""

import numpy as np
import pandas as pd

import gg_pipeline
from benchmarks.accuracy import get_real_data_directory
from gg_pipeline.simulation import City, Device, Driver, cast, simulate_driver
from gg_pipeline_tests.preprocessing.faults import read_gps_drives
from gg_pipeline_tests.risk.fleets import assess, clean_recording

_RECEIVER = ("positions", "speed", "heading")
_INTERVALS_S = (3, 5, 10)


def measure_devices():
    """Score the same drives through different recorders, against one reference."""
    return [*_thin_real_drives(), *_add_noise(), *_mix_intervals(), _compare_classes()]


def _score_recordings(recordings, reference=None):
    result = assess({k: clean_recording(v) for k, v in recordings.items()}, reference=reference)
    return result.scores.set_index("driver_id").reindex(list(recordings)), result.reference


def _thin_real_drives():
    directory = get_real_data_directory()
    quito = {p.name: read_gps_drives(p) for p in sorted(directory.glob("quito/recordings/*"))}
    omaha = read_gps_drives(directory / "omaha")
    quarters = {str(i): omaha.loc[rows] for i, rows in enumerate(np.array_split(omaha.index, 4))}
    for name, fleet, drivers in (("Quito", quito, quito), ("Omaha", quarters, {"all": omaha})):
        _, reference = _score_recordings(fleet)
        expected = _score_recordings(drivers, reference)[0]["relative_risk"]
        for interval_s in _INTERVALS_S:
            thinned = {key: rows[::interval_s] for key, rows in drivers.items()}
            scores, _ = _score_recordings(thinned, reference)
            changes = scores["relative_risk"] / expected - 1
            is_covered = expected.between(scores["relative_risk_low"], scores["relative_risk_high"])
            extremes = " to ".join(f"{x:+.0%}" for x in sorted({changes.min(), changes.max()}))
            yield (
                f"{name} every {interval_s} s: change of risk index; intervals that cover 1 Hz",
                f"{extremes}; {is_covered.sum()} of {len(is_covered)}",
                "real",
            )


def _simulate_recordings(drivers, device, hours=3):
    return {
        d.driver_id: simulate_driver(d, City(), hours=hours, seed=0, device=device) for d in drivers
    }


def _add_noise():
    drivers = [Driver(f"d{i}", b) for i, b in enumerate([0.9, 0.95, 1, 1, 1.04, 1.1, 1.3, 1.6])]
    expected, reference = _score_recordings(_simulate_recordings(drivers, Device()))
    for noise_m in (0.3, 1, 5):
        for kind, correlation_s in (("white", 0), ("correlated", 10)):
            device = Device(
                channels=("positions", "speed"),
                gps_noise_m=noise_m,
                gps_correlation_s=correlation_s,
            )
            scores, _ = _score_recordings(_simulate_recordings(drivers, device), reference)
            is_covered = expected["score"].between(scores["score_low"], scores["score_high"])
            yield (
                f"No heading, {noise_m} m of {kind} noise: largest move; covered or unscored",
                f"{(scores['score'] - expected['score']).abs().max():.1f} points; "
                f"{(is_covered | scores['score'].isna()).sum()} of {len(drivers)}",
                "simulated",
            )
    device = Device(channels=_RECEIVER, whole_kmh=True, heading_step_deg=6)
    scores, _ = _score_recordings(_simulate_recordings(drivers, device), reference)
    change = (scores["risk_index"] / expected["risk_index"] - 1).abs().max()
    yield "Whole km/h and 6° steps: largest change of risk index", f"{change:.0%}", "simulated"


def _mix_intervals():
    recordings = _simulate_recordings(cast(30, 0), Device(channels=_RECEIVER))
    expected, _ = _score_recordings(recordings)
    intervals_s = dict(zip(recordings, np.resize([1, *_INTERVALS_S], 30), strict=True))
    for label, select_interval in (("1, 3, 5 or 10", intervals_s.get), ("10", lambda _: 10)):
        thinned = {key: rows[:: select_interval(key)] for key, rows in recordings.items()}
        risk_indices = _score_recordings(thinned)[0]["risk_index"]
        correlation = risk_indices.corr(expected["risk_index"], "spearman")
        yield (
            f"30 drivers every {label} s: rank correlation with 1 Hz; scored",
            f"{correlation:.2f}; {risk_indices.count()}",
            "simulated",
        )


def _compare_classes():
    devices = (
        Device(),
        Device(5, (*_RECEIVER, "device_frame"), 1, (130, 40, 70), accelerometer_noise_g=0.03),
        Device(channels=("positions", "speed"), whole_kmh=True),
        Device(channels=("positions",), gps_noise_m=0.5),
    )
    styles = []
    for device in devices:
        recordings = pd.concat(_simulate_recordings(cast(40, 1), device, 2), names=["driver_id"])
        assessment = gg_pipeline.assess(recordings.reset_index("driver_id"))
        styles.append(assessment.driving_styles.set_index("driver_id")["style"])
    is_same = pd.concat(styles, axis=1).nunique(axis=1, dropna=False) == 1
    return "The same class from four devices", f"{is_same.sum()} of {len(is_same)}", "simulated"
