import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import scale

from gg_pipeline.risk.groups import fit_groups
from gg_pipeline.settings import RiskSettings
from gg_pipeline.simulation import City, Driver, cast
from gg_pipeline_tests.risk.fleets import (
    SETTINGS,
    assess,
    compute_safe_share,
    simulate_cleaned_fleet,
    simulate_point_fleet,
    simulate_samples,
)

NO_MIXTURES = RiskSettings(max_components=1)


def fit_point_groups(points, grouping="auto", is_heterogeneous=lambda mask: True):
    settings, is_outlier = RiskSettings(grouping=grouping), np.zeros(len(points), bool)
    return fit_groups(points, points.prod(axis=1), is_outlier, settings, is_heterogeneous)


def get_level_initials(result):
    return "".join(result.scores["risk_level"].str[0])


def test_planted_levels_are_recovered(result):
    assert result.scores["risk_level"].tolist() == [
        driver.risk_level for driver in cast(18, 0, "three_groups")
    ]
    assert result.risk_groups["drivers"].tolist() == [13, 3, 2]
    assert result.risk_groups["risk_index"][0] == pytest.approx(
        result.reference.baseline_risk_index
    )
    assert 0.945 <= compute_safe_share(result) <= 0.95


@pytest.mark.slow
def test_planted_levels_in_a_fleet_of_the_papers_size():
    drivers = cast(71, 1, "three_groups")
    levels = assess(simulate_cleaned_fleet(drivers, City(1), hours=4), SETTINGS).scores[
        "risk_level"
    ]
    assert (levels == [driver.risk_level for driver in drivers]).mean() >= 0.95


def test_silhouettes_are_those_of_wards_partitions(result):
    points = scale(result.driver_features[["risky_share", "instability_g"]])
    for row in result.group_silhouettes.itertuples():
        labels = AgglomerativeClustering(row.groups).fit_predict(points)
        assert row.silhouette == pytest.approx(silhouette_score(points, labels))
    assert result.group_silhouettes.query("chosen")["groups"].tolist() == [3]


@pytest.mark.parametrize(
    "layout",
    [
        {"trips": 1, "trip_s": 4000, "shape": "normal"},
        {"trips": 8, "trip_spread": 0.04, "hold_s": 3},
    ],
    ids=["one trip", "variable trips"],
)
@pytest.mark.parametrize(
    ("boldnesses", "expected"),
    [
        ([1, 1, 1], "uuu"),
        ([1] * 20, "u" * 20),
        ([1, 1, 2], "llh"),
        ([1, 1, 1.5, 1.5], "llhh"),
        ([1, 1, 1, 1, 1.4, 2], "llllmh"),
        ([1] * 6 + [1.2] * 6, "l" * 6 + "h" * 6),
        ([1] * 6 + [1.5] * 3 + [2] * 3, "l" * 6 + "mmmhhh"),
    ],
)
def test_levels_are_found_where_there_are_some(boldnesses, expected, layout):
    result = assess(simulate_point_fleet(boldnesses, **layout), NO_MIXTURES)
    assert get_level_initials(result) == expected
    assert result.reference.baseline_drivers >= 2


@pytest.mark.parametrize("hours", [2, 15])
def test_equally_bold_drivers_on_their_own_roads_are_one_group(city, hours):
    drivers = [Driver(f"same-{number}", motorway_share=0.1) for number in range(10)]
    result = assess(simulate_cleaned_fleet(drivers, city, hours=hours), NO_MIXTURES)
    assert result.risk_groups["risk_level"].tolist() == ["ungrouped"]
    assert not result.group_silhouettes["chosen"].any()


def test_a_rare_level_is_not_diluted():
    result = assess(simulate_point_fleet([1] * 120 + [1.25] * 2, trips=4), NO_MIXTURES)
    assert get_level_initials(result) == "l" * 120 + "hh"


def assert_unmoved(before, after):
    after = after.scores.set_index("driver_id").loc[before.scores["driver_id"]]
    assert after["risk_level"].tolist() == before.scores["risk_level"].tolist()
    assert abs(after["score"].to_numpy() - before.scores["score"]).max() <= 5


@pytest.mark.parametrize("boldness", [0.5, 3.5])
def test_a_new_outlier_moves_no_score(boldness, city, fleet, result):
    newcomer = simulate_cleaned_fleet([Driver("new", boldness)], city, hours=4)
    assert_unmoved(result, assess(fleet | newcomer, SETTINGS))


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["normal", "laplace"])
@pytest.mark.parametrize(
    "boldnesses",
    [[1] * 13 + [1.3] * 3 + [1.8] * 2, [1, 1.4, 1.9] * 6, np.linspace(1, 1.7, 18), [1] * 18],
    ids=["skewed", "even", "continuum", "uniform"],
)
def test_a_new_outlier_moves_no_score_in_any_fleet(boldnesses, shape):
    fleet = simulate_point_fleet(boldnesses, shape=shape, trip_spread=0.03)
    before = assess(fleet)
    for boldness in (0.2, 0.6, 1.6 * max(boldnesses), 3 * max(boldnesses)):
        assert_unmoved(before, assess(fleet | {"new": simulate_samples(boldness, 99, shape=shape)}))


@pytest.mark.parametrize("drivers", [12, 40, pytest.param(5000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("grouping", ["auto", "ward"])
def test_on_a_continuum_the_baseline_drivers_are_the_low_ones(drivers, seed, grouping):
    random = np.random.default_rng(seed)
    boldness = random.uniform(1, 2, drivers)
    points = np.column_stack([boldness**3 / 70, boldness * random.normal(0.06, 0.003, drivers)])
    groups, in_baseline, _ = fit_point_groups(points, grouping)
    assert in_baseline.sum() >= 2
    assert (in_baseline == (groups.assign_levels(points, points.prod(axis=1)) == "low")).all()


def test_identical_drivers_are_one_group():
    samples = simulate_samples(1, 0)
    result = assess(dict.fromkeys("abcde", samples))
    assert get_level_initials(result) == "uuuuu"
    assert result.scores["score"].tolist() == pytest.approx([100] * 5)


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=3, max_size=25))
def test_any_fleet_has_a_baseline_of_two_or_more(steps):
    points = (np.array(steps) / 30) ** 3
    groups, in_baseline, _ = fit_point_groups(
        points, "auto", lambda mask: np.ptp(points[mask]) > 0.1
    )
    assert in_baseline.sum() >= 2
    assert len(groups.centres) <= 6
