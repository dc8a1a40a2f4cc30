import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pydantic import ValidationError

from gg_pipeline import risk
from gg_pipeline.pipeline.graph import TABLES
from gg_pipeline_tests import naive_pipeline
from gg_pipeline_tests.risk.fleets import (
    SETTINGS,
    assess,
    build_samples,
    simulate_point_fleet,
    simulate_samples,
)


def assert_as_declared(result):
    for name, frame in result.tables.items():
        table = TABLES[name]
        assert list(frame) == table.names
        assert not frame.duplicated(list(table.key)).any()
        pa.Table.from_pandas(frame, table.arrow_schema)


def test_tables_are_as_declared_and_add_up(result):
    assert_as_declared(result)
    scores = result.scores.set_index("driver_id")
    assert scores["score"].between(scores["score_low"], scores["score_high"]).all()
    shares = result.risk_components.groupby("driver_id")["contribution"].sum()
    assert shares.tolist() == pytest.approx([1] * 18)
    trips = result.trip_risks.merge(result.trip_totals)
    for parts, tolerance in ((trips, 1e-9), (result.score_trends, 0.03)):
        totals = parts.assign(risk=parts["risk_index"] * parts["seconds"]).groupby("driver_id")
        mean = totals["risk"].sum() / totals["seconds"].sum()
        assert mean.tolist() == pytest.approx(scores["risk_index"].tolist(), rel=tolerance)


def test_the_risk_index_is_equation_9_of_the_published_tables(result):
    shares = result.driver_features.set_index("driver_id")["risky_share"]
    expected = [
        shares[driver_id] * (gmm["weight"] @ np.hypot(gmm["lateral_g"], gmm["longitudinal_g"]))
        for driver_id, gmm in result.driver_gmms.groupby("driver_id")
    ]
    assert result.scores["risk_index"].tolist() == pytest.approx(expected, rel=1e-5)


def test_drivers_at_the_top_score_are_still_told_apart(result):
    ranking = risk.rank_drivers(result.scores)
    assert (ranking["score"] == 100).sum() >= 3
    assert (ranking["relative_risk"].diff().dropna() > 0).all()
    assert ranking["percentile"].tolist() == pytest.approx(100 * (18.5 - ranking["rank"]) / 18)
    capped = (100 / ranking["relative_risk"]).clip(upper=100)
    assert capped.tolist() == pytest.approx(ranking["score"].tolist())
    assert (ranking["relative_risk_low"] < ranking["relative_risk"]).all()
    assert (ranking["relative_risk"] < ranking["relative_risk_high"]).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scores_agree_with_the_naive_pipeline(fleet, result):
    naive = naive_pipeline.compute_naive_scores(
        pd.concat(fleet, names=["driver_id", "row"]).reset_index()
    )
    assert naive["risk_level"].tolist() == result.scores["risk_level"].tolist()
    assert abs(naive["score"] - result.scores["score"]).max() <= 5
    assert naive["score"].corr(result.scores["score"], method="spearman") >= 0.98


def test_real_drivers_are_provisional_against_at_least_two(quito):
    result = assess(quito, SETTINGS)
    assert result.driver_eligibility["status"].tolist() == ["provisional"] * 5
    assert result.reference.baseline_drivers >= 2


def test_the_order_of_rows_changes_nothing(result):
    inputs = risk.DriverTables(*(rows.sample(frac=1, random_state=0) for rows in result.inputs))
    model = result.reference.get_scoring_model(result.reference.settings)
    reference, _ = risk.fit_reference(model, inputs)
    assert reference == result.reference
    for table, frame in risk.score_drivers(reference, inputs, SETTINGS).items():
        pd.testing.assert_frame_equal(frame, result.tables[table.name], check_exact=True)


def test_under_an_imported_reference_a_driver_scores_the_same_alone(fleet, result):
    reference = risk.Reference.model_validate_json(result.reference.model_dump_json())
    for driver_id in ("driver-01", "driver-07", "driver-18"):
        alone = assess({driver_id: fleet[driver_id]}, SETTINGS, reference)
        for name in (
            "driver_scores",
            "monthly_scores",
            "score_trends",
            "driver_gmms",
            "trip_risks",
        ):
            expected = result.tables[name][result.tables[name]["driver_id"] == driver_id]
            pd.testing.assert_frame_equal(
                alone.tables[name], expected.reset_index(drop=True), check_exact=True
            )


def test_a_reference_names_nobody(result):
    assert "driver-" not in result.reference.model_dump_json()


@pytest.mark.parametrize(
    ("field", "value", "comnaivet"),
    [
        ("format_version", 3, "format_version"),
        ("baseline_risk_index", 0.5, "edited or damaged"),
        ("baseline_risk_index", float("nan"), "finite"),
        ("baseline_risk_index", -1, "greater than"),
        ("safe_area", {"strips": []}, "empty"),
        ("safe_area", {"strips": [[10**9, 0, 1]]}, "less than"),
        ("safe_area", {"strips": [[0, 5, 1]]}, "ends before"),
        ("groups", {"scale": [0, 1], "centres": [[0, 0]]}, "greater than"),
        ("groups", {"scale": [1, 1], "centres": []}, "at least 1"),
        ("speeds", {"time_share": [1], "risk_index": [1]}, "at least 20"),
        ("groups", {"scale": [1, 1], "centres": [[0, 0]], "risk_cuts": [1]}, "risk_cuts"),
        ("pattern_shares", [1], "at least 8"),
        ("extra", 1, "not permitted"),
    ],
)
def test_a_damaged_reference_is_refused(result, field, value, comnaivet):
    damaged = json.dumps(result.reference.model_dump() | {field: value})
    with pytest.raises(ValidationError, match=comnaivet):
        risk.Reference.model_validate_json(damaged)


@pytest.mark.parametrize("drivers", [1, 2])
def test_too_few_drivers_get_everything_but_a_score(drivers):
    result = assess(simulate_point_fleet([1] * drivers))
    assert_as_declared(result)
    assert result.reference is None
    assert result.scores.empty
    assert result.risk_components["driver_id"].nunique() == drivers
    assert result.driver_eligibility["reason"].str.contains("at least 3 drivers").all()


def test_no_risky_samples_score_100_with_an_interval_that_shrinks(result):
    fleet = {
        "long": simulate_samples(0.1, 0, trips=20),
        "short": simulate_samples(0.1, 0, trips=1, trip_s=300),
    }
    settings = SETTINGS.model_copy(update={"minimum_km": 0})
    parts = result.reference.model_dump(exclude={"format_version", "reference_id"})
    strict = risk.Reference.from_fields(**parts | {"baseline_risk_index": 0.001})
    calm = assess(fleet, settings, strict)
    assert_as_declared(calm)
    assert calm.scores["score"].tolist() == [100, 100]
    assert calm.scores["score_low"][0] == 100 > calm.scores["score_low"][1]
    assert calm.driver_gmms.empty


def test_a_fleet_of_constant_signals_scores_100():
    result = assess({name: build_samples(np.zeros((3000, 2))) for name in "abcd"})
    assert result.scores["score"].tolist() == [100] * 4


@pytest.mark.parametrize("rows", [0, 100])
def test_no_accelerations_give_empty_tables(rows):
    result = assess({"a": build_samples(np.full((rows, 2), np.nan))})
    assert_as_declared(result)
    assert all(frame.empty for frame in result.tables.values())
    assert result.area.to_table().empty
    assert result.area.outline().is_empty


@pytest.mark.parametrize(
    ("seconds", "speed_mps", "status", "reason"),
    [
        (1999, 10, "unscored", "19.9 km"),
        (2000, 10, "provisional", "160 km"),
        (16_000, 10, "scored", None),
        (2399, np.nan, "unscored", "39 minutes"),
        (2400, np.nan, "provisional", "300 needed"),
        (18_000, np.nan, "scored", None),
    ],
)
def test_status_follows_distance_or_else_time(result, seconds, speed_mps, status, reason):
    samples = simulate_samples(1, 0, trips=1, trip_s=seconds, speed_mps=speed_mps)
    single = assess({"a": samples}, reference=result.reference)
    eligibility = single.driver_eligibility.iloc[0]
    assert eligibility["status"] == status
    assert reason in eligibility["reason"] if reason else pd.isna(eligibility["reason"])
    assert len(single.scores) == (status != "unscored")


def test_a_little_known_speed_does_not_hide_much_driving(result):
    samples = simulate_samples(1, 0, trips=20, speed_mps=np.nan)
    samples.loc[:100, "speed_mps"] = 10
    single = assess({"a": samples}, reference=result.reference)
    assert single.driver_eligibility["status"].tolist() == ["scored"]
    assert single.scores["speed_adjusted_score"].isna().all()


def test_a_driver_with_little_driving_does_not_shape_the_baseline():
    result = assess(
        simulate_point_fleet([1, 1, 1.5, 1.5])
        | {"short": simulate_samples(1, 9, trips=1, trip_s=200)}
    )
    assert (result.reference.drivers, result.reference.baseline_drivers) == (4, 2)
