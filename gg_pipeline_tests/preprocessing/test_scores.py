"""The simulated fleet's scores, under one reference, through different recorders.

Run with `-m slow -s` to print the differences.
"""

import numpy as np
import pytest

from gg_pipeline.settings import RiskSettings
from gg_pipeline.simulation import City, Device, Driver, simulate_driver
from gg_pipeline_tests.preprocessing.drives import run_cleaning, to_raw_rows
from gg_pipeline_tests.risk.fleets import assess

pytestmark = pytest.mark.slow

BOLDNESS = [0.96, 0.98, 1.0, 1.02, 1.04, 1.2, 1.25, 1.3, 1.35, 1.4, 1.85, 1.9]
RECEIVER = ("positions", "speed", "heading")
PHONE = {"channels": (*RECEIVER, "device_frame"), "mounting_deg": (130, 40, 70)}
DEVICES = {
    "10 Hz": (2, Device(10)),
    "50 Hz": (2, Device(50)),
    "any mounting": (2, Device(**PHONE)),
    "mirrored": (2, Device(**PHONE, mirrored=True)),
    "2 s of lag": (2, Device(**PHONE, lag_s=2)),
    "0.06 g of noise": (2, Device(accelerometer_noise_g=0.06)),
    "tunnels": (5, Device(outage_share=0.2)),
    "GPS only": (5, Device(channels=RECEIVER)),
    "positions only": (5, Device(channels=("positions",))),
    "whole km/h": (5, Device(channels=("positions", "speed"), whole_kmh=True)),
    "accelerometer only": (5, Device(channels=("vehicle_frame",))),
    "5 m of noise": (5, Device(**PHONE, gps_noise_m=5, velocity_noise_mps=0.5)),
    "5 m, no speed": (5, Device(channels=("positions", "device_frame"), gps_noise_m=5)),
}


def score_drivers(names, device, reference=None, seed=1):
    city = City(0)
    fleet = {
        name: run_cleaning(
            to_raw_rows(
                simulate_driver(
                    Driver(name, BOLDNESS[int(name)]), city, hours=3, seed=seed, device=device
                )
            )
        ).samples
        for name in names
    }
    return assess(fleet, RiskSettings(), reference)


@pytest.fixture(scope="module")
def baseline():
    return score_drivers(map(str, range(len(BOLDNESS))), Device())


@pytest.mark.parametrize("name", DEVICES)
def test_the_score_describes_the_driver_not_the_device(baseline, name):
    points, device = DEVICES[name]
    expected = baseline.scores.set_index("driver_id").score
    expected = expected[expected.between(40, 90)]
    assert len(expected) >= 3
    scores = (
        score_drivers(expected.index, device, baseline.reference)
        .scores.set_index("driver_id")
        .score
    )
    max_difference = (scores - expected).abs().max(skipna=False)
    print(f"{name}: at most {max_difference:.1f} points, on scores {expected.round().tolist()}")
    assert max_difference <= points


def test_noisy_positions_alone_lose_some_risk_but_not_most(baseline):
    """A documented limit, whose size varies too much from drive to drive to bound for each."""

    def compute_risk_indices(device):
        fleets = (score_drivers("6789", device, baseline.reference, seed) for seed in range(6))
        return np.concatenate([fleet.scores.risk_index for fleet in fleets])

    kept = compute_risk_indices(
        Device(channels=("positions",), gps_noise_m=5)
    ) / compute_risk_indices(Device())
    print(f"5 m, positions alone: {kept.mean():.2f} kept, {kept.min():.2f} to {kept.max():.2f}")
    assert 0.85 <= kept.mean() <= 1.02
