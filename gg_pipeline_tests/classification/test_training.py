import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from gg_pipeline.classification import (
    build_training_set,
    check_ratings,
    classify_drivers,
    compute_style_agreement,
    train_styles,
)
from gg_pipeline.classification.classifiers import build_grids
from gg_pipeline.classification.training import build_dataset
from gg_pipeline.schemas.classification import PUBLISHED, STYLE_FEATURES, STYLES
from gg_pipeline_tests.classification.builders import build_driver_ratings, build_fleet_features

pytestmark = pytest.mark.usefixtures("first_settings_only")


def classify_fleet(features, ratings):
    training = build_training_set(features, ratings)
    tables = train_styles(training, ratings)
    return tables | classify_drivers(features, training, tables["style_selection"])


def test_a_trained_model_replaces_the_fixed_rules_for_unrated_drivers_too():
    features = build_fleet_features(["calm", "normal"] * 7).assign(traffic_violations=np.nan)
    stricter = ["normal", "aggressive"] * 7
    tables = classify_fleet(features, build_driver_ratings(stricter[:12]))
    assert tables["style_selection"]["trained"].item()
    assert tables["driving_styles"]["style"].tolist() == stricter
    assert "Nobody is rated 'calm'" in tables["style_selection"]["notes"].item()[0]
    assert tables["style_class_metrics"]["cases"].unique().tolist() == [6]
    for table in PUBLISHED:
        if table.name in tables:
            assert list(tables[table.name]) == table.names
            pa.Table.from_pandas(tables[table.name], table.arrow_schema)


@pytest.mark.parametrize(
    ("ratings", "reason"),
    [
        (check_ratings(None)[0], "No recorded driver"),
        (build_driver_ratings(["clam"] * 6), "No recorded driver"),
        (build_driver_ratings(["calm"] * 6), "only one class"),
        (build_driver_ratings(STYLES), "Too few examples"),
        (build_driver_ratings(["calm"] * 3 + ["aggressive"] * 3), "No model beats"),
    ],
)
def test_uninformative_ratings_keep_the_fixed_rules(ratings, reason):
    tables = classify_fleet(build_fleet_features(STYLES * 2), ratings)
    selection = tables["style_selection"].iloc[0]
    assert (selection["model"], selection["trained"]) == ("fuzzy", False)
    assert reason in selection["reason"]
    assert not tables["style_models"]["selected"].any()
    assert tables["driving_styles"]["style"].tolist() == list(STYLES * 2)


def test_ratings_of_unknown_drivers_and_trips_are_named():
    ratings, _ = check_ratings(
        pd.DataFrame({"driver_id": ["7", "d00", "d00"], "trip_id": [None, "t9", None]}).assign(
            style="calm"
        )
    )
    drivers, trips = classify_fleet(build_fleet_features(STYLES), ratings)["style_selection"][
        "notes"
    ].item()
    assert "'7'" in drivers
    assert "'d00/t9'" in trips


def test_a_trip_rating_overrides_the_driver_rating():
    ratings, _ = check_ratings(
        pd.DataFrame({"driver_id": "d00", "trip_id": [None, "t0001"], "style": STYLES[:2]})
    )
    training = build_training_set(build_fleet_features(STYLES), ratings)
    assert training["style"].tolist() == ["calm", "normal", "calm", "calm"]
    assert build_dataset(training).cases.tolist() == [0, 1, 0, 0]


def test_the_training_set_is_bounded_and_depends_only_on_rated_drivers():
    features, ratings = build_fleet_features(STYLES, trips=1000), build_driver_ratings(STYLES[:2])
    training = build_training_set(features, ratings)
    assert len(training) == 20
    same = features[features["driver_id"] != "d02"].sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(build_training_set(same, ratings), training)
    nightly = [
        build_training_set(features[features["trip_id"] < f"t{n:04}"], ratings) for n in (990, 991)
    ]
    pd.testing.assert_frame_equal(*nightly)


@pytest.mark.parametrize("model", ["fuzzy", "knn", "svm", "rf", "ann"])
def test_every_model_is_refitted_from_plain_data_for_a_new_driver(model):
    training = build_training_set(
        build_fleet_features(STYLES * 3), build_driver_ratings(STYLES * 3)
    )
    settings = pd.Series(build_grids(build_dataset(training))[model][0], dtype=object).to_json()
    selection = pd.DataFrame({"model": [model], "trained": True, "settings": settings})
    new = build_fleet_features(STYLES[::-1], seed=1)
    new.loc[new["driver_id"] == "d00", "traffic_violations"] = np.nan

    together = classify_drivers(new, training, selection)["driving_styles"]
    assert together["style"].tolist() == list(STYLES[::-1])
    alone = classify_drivers(new[:4], training[::-1], selection)["driving_styles"]
    pd.testing.assert_frame_equal(alone, together[:1])


def test_a_drivers_style_is_the_distance_weighted_median():
    trips = build_fleet_features(["calm", "calm", "calm", "normal", "aggressive"], trips=1)
    trips = trips.assign(driver_id="a", trip_id=list("vwxyz"), distance_km=[1, 1, 2, 1.5, 4.5])
    driver = classify_fleet(trips, check_ratings(None)[0])["driving_styles"].iloc[0]
    assert (driver["style"], driver["trips"], driver["aggressive_share"]) == ("normal", 5, 0.45)


def test_no_trips_give_empty_tables():
    tables = classify_fleet(STYLE_FEATURES.empty(), build_driver_ratings(STYLES))
    assert tables["driving_styles"].empty
    assert compute_style_agreement(tables["driving_styles"], pd.DataFrame()).empty


def test_styles_are_counted_against_risk_levels():
    styles = pd.DataFrame({"driver_id": list("abcde"), "style": ["calm"] * 3 + ["normal"] * 2})
    scores = pd.DataFrame(
        {"driver_id": list("abcd"), "risk_level": ["low", "low", "high", "high"]}
    ).assign(score=[100, 90, 40, 20])
    assert compute_style_agreement(styles, scores).round(2).to_numpy().tolist() == [
        ["calm", "high", 1, 0.33, 40],
        ["calm", "low", 2, 0.67, 95],
        ["normal", "high", 1, 1, 20],
    ]


def test_an_unrated_fleet_never_loads_scikit_learn_or_scipy():
    script = """
import sys
from gg_pipeline import classification
from gg_pipeline_tests.classification.builders import build_samples, compute_features
features = compute_features(build_samples([9, 10] * 50)).assign(driver_id="a")
ratings, _ = classification.check_ratings(None)
training = classification.build_training_set(features, ratings)
selection = classification.train_styles(training, ratings)["style_selection"]
assert len(classification.classify_drivers(features, training, selection)["driving_styles"]) == 1
assert not {"sklearn", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
