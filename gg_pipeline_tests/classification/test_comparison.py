import pickle

import numpy as np
import pandas as pd
import pytest

from gg_pipeline.classification import compare_classifiers
from gg_pipeline.exceptions import InputError
from gg_pipeline.schemas.classification import MODEL_INPUTS, STYLES
from gg_pipeline_tests.classification.builders import build_fleet_features, get_protocol_rows

small_grids = pytest.mark.usefixtures("first_settings_only")


def build_separable_table(sizes, names=None):
    ranks = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(0).normal(size=(2, len(ranks)))
    labels = ranks if names is None else np.array(names)[ranks]
    return pd.DataFrame({"x": 8 * ranks + noise[0], "y": 8 * ranks + noise[1], "label": labels})


@pytest.mark.slow
def test_random_labels_inflate_only_the_paper_protocol_accuracy():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((50, 5)), columns=MODEL_INPUTS)
    table["style"] = rng.permutation(np.repeat(STYLES, [10, 22, 18]))
    comparison = compare_classifiers(table, "style")
    print(comparison.models.drop(columns="settings").round(2).to_string())
    assert get_protocol_rows(comparison, "nested")["accuracy"].max() < 0.55
    assert get_protocol_rows(comparison, "paper").loc[["svm", "rf", "knn"], "accuracy"].min() > 0.95
    assert comparison.selected is None
    assert not comparison.models["selected"].any()


@small_grids
def test_grouped_folds_prevent_driver_leakage():
    rng = np.random.default_rng(0)
    drivers = np.repeat(np.arange(45), 5)
    signature = rng.normal(size=(45, 4))[drivers] + rng.normal(0, 0.02, (225, 4))
    table = pd.DataFrame(signature, columns=list("abcd")).assign(driver_id=drivers, y=drivers % 3)

    mixed = compare_classifiers(table, "y")
    assert get_protocol_rows(mixed, "nested")["accuracy"].max() > 0.95
    assert any("group by driver_id" in note for note in mixed.notes)
    grouped = compare_classifiers(table, "y", "driver_id")
    print(
        get_protocol_rows(mixed, "nested")["accuracy"],
        get_protocol_rows(grouped, "nested")["accuracy"],
    )
    assert get_protocol_rows(grouped, "nested")["accuracy"].max() < 0.5
    assert grouped.selected is None


@small_grids
def test_the_simplest_good_model_is_selected_and_the_tables_are_consistent():
    styles = STYLES * 6
    table = build_fleet_features(styles, trips=1).assign(style=styles)
    comparison = compare_classifiers(table, "style", "driver_id")
    models = comparison.models
    assert len(models) == len(models.drop_duplicates(["model", "protocol"])) == 12
    assert models.query("selected")[["model", "protocol"]].to_numpy().tolist() == [
        ["fuzzy", "nested"]
    ]
    assert (models["leaks"] == (models["protocol"] == "paper")).all()
    nested = get_protocol_rows(comparison, "nested")
    assert nested["accuracy"].between(nested["accuracy_low"], nested["accuracy_high"]).all()
    assert nested.loc["majority", ["accuracy", "kappa"]].tolist() == pytest.approx([1 / 3, 0])
    assert (comparison.confusions.groupby(["model", "protocol"])["cases"].sum() == 18).all()
    assert (len(comparison.class_metrics), len(comparison.tests)) == (36, 30)


@small_grids
def test_a_significantly_worse_simple_model_is_not_selected():
    ranks = np.arange(90) % 3
    table = pd.DataFrame(np.minimum(ranks, 1)[:, None] * np.ones(5), columns=MODEL_INPUTS)
    comparison = compare_classifiers(table.assign(hint=ranks**2, label=ranks), "label")
    assert get_protocol_rows(comparison, "nested").loc["fuzzy", "baseline_p_value"] < 0.05
    assert comparison.selected == "knn"


@small_grids
@pytest.mark.parametrize(("misplaced", "beats"), [(1, True), (3, False)])
def test_a_small_imbalanced_table_needs_a_significant_gain_over_the_baseline(misplaced, beats):
    rows = np.arange(18)
    table = pd.DataFrame({"label": rows >= 13, "x": rows >= 13 + misplaced})
    assert (compare_classifiers(table, "label").selected is not None) == beats


@small_grids
def test_results_do_not_depend_on_row_order_or_serialization():
    def map_through_pickle(function, items, _description):
        return [pickle.loads(pickle.dumps(function))(pickle.loads(pickle.dumps(i))) for i in items]

    table = build_separable_table([15, 15]).assign(
        label=lambda t: t["label"].to_numpy()[np.arange(30) * 7 % 30]
    )
    shuffled = table.sample(frac=1, random_state=1).iloc[:, ::-1]
    pd.testing.assert_frame_equal(
        compare_classifiers(table, "label").models,
        compare_classifiers(shuffled, "label", map_function=map_through_pickle).models,
    )


@small_grids
def test_unusable_rows_and_columns_are_excluded_and_listed_in_the_notes():
    table = build_separable_table([14, 14, 2, 1], [10.0, 2.0, 30.0, 40.0]).assign(
        sample=np.arange(31),
        tripId=np.arange(31) ** 2,
        comment=[f"drive {n}" for n in range(31)],
        when=pd.date_range("2025-01-01", periods=31),
        version=3,
        nothing=np.nan,
        weather=["dry", "wet", None] * 10 + ["dry"],
    )
    table["x"] = table["x"].astype("str").mask(table.index == 3, "n/a")
    table.loc[20, "y"], table.loc[0, "label"] = np.inf, np.nan
    comparison = compare_classifiers(table, "label")

    assert get_protocol_rows(comparison, "nested")["accuracy"].max() > 0.8
    assert "fuzzy" not in set(comparison.models["model"])
    assert list(comparison.class_metrics["label"].unique()) == ["2", "10", "30", "40"]
    notes = " ".join(comparison.notes)
    for named in ("sample", "tripId", "comment", "when", "version", "nothing", "label", "30", "40"):
        assert repr(named) in notes
    assert not any(repr(kept) in notes for kept in ("x", "y", "weather"))


@small_grids
def test_two_groups_are_enough():
    table = build_separable_table([20, 20], [True, False]).assign(car=["a", "b"] * 20)
    assert (
        get_protocol_rows(compare_classifiers(table, "label", "car"), "nested").loc[
            "svm", "accuracy"
        ]
        == 1
    )


@pytest.mark.parametrize(
    ("table", "label", "group", "message"),
    [
        (build_separable_table([9]), "label", None, "only one class"),
        (build_separable_table([9, 1]), "label", None, "Too few examples"),
        (build_separable_table([9, 9]).assign(car="a"), "label", "car", "Too few examples"),
        (build_separable_table([9, 9]), "style", None, "no column 'style'.*'label'"),
        (build_separable_table([9, 9]), "label", "car", "no column 'car'"),
        (build_separable_table([9, 9]), "label", "label", "both"),
        (build_separable_table([40, 40]), "x", None, "80 different values"),
        (build_separable_table([9, 9])[:0], "label", None, "No row"),
        (build_separable_table([9, 9]).assign(x=1, y="a"), "label", None, "No column can serve"),
        (
            build_separable_table([9, 9]).rename(columns={"y": "x"}),
            "label",
            None,
            "More than one column",
        ),
    ],
)
def test_invalid_tables_raise_an_error_that_names_the_cause(table, label, group, message):
    with pytest.raises(InputError, match=message):
        compare_classifiers(table, label, group)
