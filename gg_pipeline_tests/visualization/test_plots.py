"""The plot functions, and the example script."""

import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from matplotlib.figure import Figure

import gg_pipeline
from gg_pipeline import visualization
from gg_pipeline.simulation import simulate_fleet

DRIVER_PLOTS = ("plot_bic_curve", "plot_score_trend", "plot_time_of_day")


@pytest.fixture(scope="module")
def assessment():
    fleet = simulate_fleet(9, 4, seed=0)
    settings = {"risk": {"max_components": 6}}
    return gg_pipeline.assess(fleet.recordings, crashes=fleet.dated_crashes, settings=settings)


@pytest.mark.parametrize("name", visualization.__all__)
def test_a_plot_draws_on_the_given_axes_and_changes_no_global_state(assessment, name):
    import matplotlib.pyplot as plt

    matplotlib.get_backend()  # Reading the parameters would resolve it on first use.
    parameters, ax = dict(dict.items(matplotlib.rcParams)), Figure().subplots()
    driver_id = assessment.scores.sort_values("score")["driver_id"].iloc[0]
    options = {"driver_id": driver_id} if name in DRIVER_PLOTS else {}
    assert getattr(visualization, name)(assessment, ax=ax, **options) is ax
    assert ax.has_data()
    assert ax.figure.axes == [ax]
    assert dict(dict.items(matplotlib.rcParams)) == parameters
    assert plt.get_fignums() == []


def test_an_unknown_driver_is_refused(assessment):
    with pytest.raises(gg_pipeline.InputError, match="'nobody'"):
        visualization.plot_gg_diagram(assessment, "nobody", Figure().subplots())


def test_public_names_and_the_notebook_display(assessment):
    assert all(getattr(gg_pipeline, name) for name in dir(gg_pipeline))
    assert {"assess", "RiskMixture", "SafeAreaEstimator"} <= set(dir(gg_pipeline))
    assert assessment._repr_html_().count("<td>driver-") == len(assessment.scores)


@pytest.mark.slow
def test_the_example_script_saves_every_figure(tmp_path):
    script = Path(__file__).parents[2] / "docs" / "examples" / "zhu_figures.py"
    subprocess.run([sys.executable, script, tmp_path], check=True)
    assert len(list(tmp_path.glob("*.png"))) == 11
