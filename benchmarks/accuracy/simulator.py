"""The simulator against real drives and Zhu et al."""

import numpy as np
import pandas as pd

from benchmarks.accuracy import get_real_data_directory
from gg_pipeline import assess
from gg_pipeline.simulation import simulate_fleet

_TABLE_II = {"low": (0.031, 0.068), "medium": (0.067, 0.092), "high": (0.172, 0.131)}


def measure_simulator():
    """Compare the continuum's G-G spread with real drives, and the three groups with Table II."""
    directory = get_real_data_directory()
    quito = pd.concat(
        pd.read_csv(path).assign(driver_id=f"{path.parent.name}-{path.stem}")
        for path in sorted(directory.glob("quito/recordings/*/*.csv"))
    )
    omaha = pd.concat(map(pd.read_csv, sorted(directory.glob("omaha/recordings/*/*.csv"))))
    continuum = simulate_fleet(30, 3, 0, population="continuum").recordings
    return [
        ("Spread, 7 drives in Quito", _describe_spread(quito), "real"),
        ("Spread, one car in Omaha", _describe_spread(omaha), "real"),
        ("Spread, a continuum of 30 drivers", _describe_spread(continuum), "simulated"),
        *_compare_with_table_ii(),
    ]


def _describe_spread(recordings):
    """Format the range over drivers of each axis's deviation and the 95th percentile, in g."""
    samples = assess(recordings).cleaned_accelerations.dropna(subset="lateral_g")
    samples["magnitude_g"] = np.hypot(samples["lateral_g"], samples["longitudinal_g"])
    by_driver = samples.groupby("driver_id", observed=True)
    statistics = {
        "lateral SD": by_driver["lateral_g"].std(),
        "longitudinal SD": by_driver["longitudinal_g"].std(),
        "95th percentile": by_driver["magnitude_g"].quantile(0.95),
    }
    return "; ".join(
        f"{name} " + " to ".join(f"{bound:.2f}" for bound in sorted({values.min(), values.max()}))
        for name, values in statistics.items()
    )


def _compare_with_table_ii():
    fleet = simulate_fleet(71, 3, 100, population="three_groups")
    features = assess(fleet.recordings).driver_features.set_index("driver_id")
    levels = fleet.drivers.set_index("driver_id")["risk_level"]
    means = features.groupby(levels)[["risky_share", "instability_g"]].mean()
    return [
        (
            f"Three groups, {level}: risky share; instability (paper: {share:.1%}; {paper_g} g)",
            f"{means.risky_share[level]:.1%}; {means.instability_g[level]:.3f} g",
            "simulated",
        )
        for level, (share, paper_g) in _TABLE_II.items()
    ]
