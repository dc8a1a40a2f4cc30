import numpy as np
import pandas as pd
import pytest

from gg_pipeline.classification import (
    build_rating_sheet,
    build_training_set,
    check_ratings,
)
from gg_pipeline.classification.ratings import (
    compute_intraclass_correlation,
    compute_median_labels,
    compute_rater_agreement,
)
from gg_pipeline.io import read_ratings
from gg_pipeline.schemas.classification import STYLE_FEATURES, STYLES
from gg_pipeline_tests.classification.builders import build_fleet_features

# The worked example of Shrout and Fleiss (1979): six targets, four judges.
SHROUT_FLEISS_RATINGS = np.array(
    [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float
)


def check_rows(*rows, columns=("driver_id", "rater", "style")):
    return check_ratings(pd.DataFrame(rows, columns=list(columns)))


def test_shrout_and_fleiss_two_way_example():
    variant, *values = compute_intraclass_correlation(SHROUT_FLEISS_RATINGS)
    assert variant == "ICC(2,1)"
    assert values == pytest.approx([0.290, 0.620], abs=5e-4)


def test_shrout_and_fleiss_one_way_example():
    one_way_ratings = np.full((6, 24), np.nan)
    one_way_ratings[np.repeat(np.arange(6), 4), np.arange(24)] = SHROUT_FLEISS_RATINGS.ravel()
    variant, *values = compute_intraclass_correlation(one_way_ratings)
    assert variant == "ICC(1,1)"
    assert values == pytest.approx([0.17, 0.44], abs=5e-3)


@pytest.mark.parametrize(
    ("votes", "median"),
    [
        (["calm", "calm", "aggressive"], "calm"),
        (["calm", "normal", "aggressive", "aggressive", "calm"], "normal"),
        (["calm", "normal"], "normal"),
        (["normal", "aggressive"], "normal"),
        (["aggressive"], "aggressive"),
    ],
)
def test_the_label_is_the_median(votes, median):
    ratings, _ = check_rows(*[("007", f"r{n}", vote) for n, vote in enumerate(votes)])
    assert compute_median_labels(ratings, "style", STYLES).to_numpy().tolist() == [
        ["007", "", median]
    ]


def test_labels_are_normalized_and_unknown_labels_are_reported():
    ratings, messages = check_rows(
        ("a", "x", " Calm "), ("b", "x", "agressive"), ("c", "x", ""), (None, "x", "calm")
    )
    assert ratings[["driver_id", "style"]].to_numpy().tolist() == [["a", "calm"]]
    assert "'agressive'" in messages[0]
    assert "no driver_id" in messages[1]


def test_a_rater_has_one_vote():
    ratings, messages = check_rows(
        *[("a", "x", "calm")] * 5,
        ("a", "y", "aggressive"),
        ("a", "z", "aggressive"),
        ("a", "x", "normal"),
    )
    assert compute_median_labels(ratings, "style", STYLES)["style"].item() == "aggressive"
    assert "'x'" in messages[0]


@pytest.mark.parametrize(("second", "low"), [(STYLES, False), (STYLES[::-1], True)])
def test_low_agreement_gives_a_warning(second, low):
    ratings, messages = check_rows(
        *zip("abc", "xxx", STYLES, strict=True), *zip("abc", "yyy", second, strict=True)
    )
    assert compute_rater_agreement(ratings)["warning"].notna().item() == low
    assert any("Agreement" in message for message in messages) == low


def test_agreement_needs_two_raters_and_nonzero_variance():
    assert compute_rater_agreement(check_rows(("a", "x", "calm"), ("b", "x", "normal"))[0]).empty
    identical, _ = check_rows(*[(driver, rater, "calm") for driver in "ab" for rater in "xy"])
    assert compute_rater_agreement(identical)["icc"].isna().item()


def test_traffic_can_be_rated_without_a_style():
    ratings, messages = check_rows(
        ("a", None, "HIGH"),
        ("a", "t1", "low"),
        ("b", "t1", "jam"),
        columns=("driver_id", "trip_id", "traffic_level"),
    )
    levels = ratings.dropna(subset="traffic_level").fillna({"trip_id": "all"})
    assert set(zip(levels["trip_id"], levels["traffic_level"], strict=True)) == {
        ("all", "high"),
        ("t1", "low"),
    }
    assert "'jam'" in messages[0]


def test_a_partly_filled_sheet_is_a_ratings_file(tmp_path):
    features = build_fleet_features(STYLES).replace({"d00": "007"})
    sheet = build_rating_sheet(features)
    sheet.loc[0, ["rater", "style"]] = "x", "Normal"
    sheet.loc[5, "style"] = "calm"
    sheet.to_csv(tmp_path / "ratings.csv", index=False)

    ratings, messages = check_ratings(read_ratings(tmp_path / "ratings.csv"))
    training = build_training_set(features, ratings)
    assert training[["driver_id", "trip_id", "style"]].to_numpy().tolist() == [
        ["007", "t0000", "normal"],
        ["d01", "t0001", "calm"],
    ]
    assert (messages, ratings["traffic_level"].count()) == ([], 0)
    assert list(build_rating_sheet(STYLE_FEATURES.empty())) == list(sheet)
