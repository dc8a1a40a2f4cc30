"""From recordings to styles, on simulated and on real driving. `-s` shows the figures."""

import pandas as pd
import pytest

from gg_pipeline.classification import (
    build_training_set,
    check_ratings,
    classify_drivers,
    train_styles,
)
from gg_pipeline.io import read_frame
from gg_pipeline.preprocessing import clean_rows
from gg_pipeline.settings import CleaningSettings, ReadingSettings
from gg_pipeline.simulation import simulate_fleet
from gg_pipeline_tests.classification.builders import compute_features


def compute_fleet_features(recordings):
    frames = []
    for driver_id, rows in recordings.groupby("driver_id"):
        batches = read_frame(rows.drop(columns="driver_id"), ReadingSettings()).batches
        raw = pd.concat([batch.to_pandas() for batch in batches], ignore_index=True)
        samples = clean_rows(raw, CleaningSettings()).samples
        frames.append(compute_features(samples.assign(driver_id=driver_id)))
    return pd.concat(frames, ignore_index=True)


def classify_fleet(features, ratings=None):
    ratings, _ = check_ratings(ratings)
    training = build_training_set(features, ratings)
    tables = train_styles(training, ratings)
    return tables | classify_drivers(features, training, tables["style_selection"])


def read_real_recordings(directory):
    paths = sorted(directory.glob("recordings/*/*.csv"))
    return pd.concat([pd.read_csv(path).assign(driver_id=path.parent.name) for path in paths])


@pytest.mark.parametrize("channels", [["speed_kmh"], ["latitude", "longitude"]])
def test_the_fixed_rules_separate_the_planted_calm_and_aggressive_drivers(channels):
    fleet = simulate_fleet(12, 1, seed=3, population="three_groups")
    features = compute_fleet_features(fleet.recordings[["driver_id", "timestamp", *channels]])
    actual = classify_fleet(features)["driving_styles"]["style"]
    planted = fleet.drivers["style"]
    # The simulator's calm drivers have the mean acceleration that the paper calls normal.
    assert set(actual[planted == "aggressive"]) == {"aggressive"}
    assert set(actual[planted == "calm"]) == {"normal"}


@pytest.mark.slow
def test_models_learn_the_simulated_ratings_of_50_drivers():
    fleet = simulate_fleet(50, 2, seed=1, population="three_groups")
    tables = classify_fleet(compute_fleet_features(fleet.recordings), fleet.ratings)
    nested = tables["style_models"].query("protocol == 'nested'")
    assert nested.query("model != 'majority'")["accuracy"].min() >= 0.9
    assert nested["selected"].sum() == 1
    assert (tables["driving_styles"]["style"] == fleet.drivers["style"]).mean() >= 0.9


@pytest.mark.parametrize("city", ["quito", "omaha"])
def test_real_drivers_are_not_aggressive(real_data, city):
    features = compute_fleet_features(read_real_recordings(real_data / city))
    tables = classify_fleet(features)
    assert set(tables["driving_styles"]["style"]) in ({"calm"}, {"normal"}, {"calm", "normal"})
