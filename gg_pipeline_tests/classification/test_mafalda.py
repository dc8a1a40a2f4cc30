"""Four real drives with their authors' labels."""

import numpy as np
import pandas as pd
import pytest

from gg_pipeline.classification import compare_classifiers
from gg_pipeline.schemas.classification import MODEL_INPUTS
from gg_pipeline_tests.classification.builders import (
    build_samples,
    compute_features,
    get_protocol_rows,
)

TRAFFIC = {
    "LowCongestionCondition": "low",
    "NormalCongestionCondition": "medium",
    "HighCongestionCondition": "high",
}


def read_windows(real_data, seconds):
    """Each whole window as a trip, a row being taken for a second.

    The style label flickers from row to row: a window is aggressive if a quarter of its rows are.
    """
    frames = []
    for path in sorted((real_data / "mafalda").glob("*.csv")):
        rows = pd.read_csv(path, sep=";", decimal=",")
        rows = rows[: len(rows) // seconds * seconds]
        window = (rows.index // seconds).astype(str)
        labels = rows.groupby(window).agg(
            traffic=("traffic", lambda level: TRAFFIC[level.mode()[0]]),
            aggressive=("drivingStyle", lambda style: (style == "AggressiveStyle").mean() >= 0.25),
        )
        features = compute_features(
            build_samples(rows["VehicleSpeedInstantaneous"] / 3.6, trip=window)
        )
        frames.append(features.join(labels, on="trip_id").assign(drive=path.stem))
    return pd.concat(frames, ignore_index=True)


def test_estimated_traffic_mostly_matches_the_labels(real_data):
    trips = read_windows(real_data, 300)
    labelled = trips["traffic"]
    assert np.mean(labelled == trips["traffic_level"]) > 0.7
    assert (trips["traffic_level"][labelled == "high"] != "low").mean() > 0.5


@pytest.mark.slow
def test_the_paper_protocol_overestimates_kappa_on_real_labels(real_data):
    table = read_windows(real_data, 60)[[*MODEL_INPUTS, "aggressive", "drive"]]
    comparison = compare_classifiers(table, "aggressive", "drive")
    assert get_protocol_rows(comparison, "nested")["kappa"].max() < 0.4
    assert get_protocol_rows(comparison, "paper")["kappa"].max() > 0.9
    assert comparison.selected is None
