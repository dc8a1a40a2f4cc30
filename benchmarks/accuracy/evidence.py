"""Claims validation and style models."""

import numpy as np

from benchmarks.accuracy import get_real_data_directory
from gg_pipeline.classification import compare_classifiers
from gg_pipeline.schemas.classification import MODEL_INPUTS
from gg_pipeline_tests.classification.builders import get_protocol_rows
from gg_pipeline_tests.classification.test_mafalda import read_windows
from gg_pipeline_tests.validation.fleets import draw_crashes, run_claims, simulate_trips

_FLEET_COUNT = 100


def measure_evidence():
    """Plant crashes in simulated trip totals, and compare the classifiers on real labels."""
    rows = []
    for rate_ratio in (1.0, 1.5):
        intervals = np.array([_estimate_interval(seed, rate_ratio) for seed in range(_FLEET_COUNT)])
        low, high = intervals.T
        figure = f"Planted rate ratio {rate_ratio}: 95% intervals that cover it; that exclude 1"
        covered_count = np.sum((low <= rate_ratio) & (rate_ratio <= high))
        value = f"{covered_count}; {np.sum((low > 1) | (high < 1))} of {_FLEET_COUNT}"
        rows.append((figure, value, "simulated"))
    windows = read_windows(get_real_data_directory(), 60)
    comparison = compare_classifiers(
        windows[[*MODEL_INPUTS, "aggressive", "drive"]], "aggressive", "drive"
    )
    for protocol in ("nested", "paper"):
        kappa = get_protocol_rows(comparison, protocol)["kappa"].max()
        rows.append(
            (f"MAFALDA's style labels, `{protocol}` protocol: best κ", f"{kappa:.2f}", "real")
        )
    rows.append(
        ("MAFALDA: the model that beats the baseline", comparison.selected or "none", "real")
    )
    return rows


def _estimate_interval(seed, rate_ratio):
    generator = np.random.default_rng(seed)
    trips = simulate_trips(generator)
    row, _ = run_claims(trips, draw_crashes(generator, trips, 120, rate_ratio, frailty=0.4))
    return row["rate_ratio_low"], row["rate_ratio_high"]
