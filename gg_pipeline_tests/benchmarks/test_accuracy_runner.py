from types import SimpleNamespace

import pytest

from benchmarks.accuracy._runner import run_topics


def build_module(topic, rows):
    return SimpleNamespace(__doc__="A trial.\n\nDetails.", **{f"measure_{topic}": lambda: rows})


@pytest.fixture
def page_path(tmp_path):
    path = tmp_path / "validation.md"
    path.write_text("# Validation\n\nBefore.\n\n<!-- first -->\n\nAfter.\n")
    return path


def test_written_tables_pass_the_check_and_keep_the_surrounding_text(page_path):
    modules = {
        "first": build_module("first", [("Recall", 0.71234, "real"), ("Rows", 1234.5, "real")]),
        "second": build_module("second", [("Fleets", "27 of 30", "simulated")]),
    }
    assert run_topics(modules, list(modules), page_path, write=False) == ["first", "second"]
    assert run_topics(modules, list(modules), page_path, write=True) == []
    assert run_topics(modules, list(modules), page_path, write=False) == []
    expected = ["Before.", "| 0.712 | real |", "| 1230 |", "After.", "## A trial\n", "27 of 30"]
    offsets = [page_path.read_text().index(text) for text in expected]
    assert offsets == sorted(offsets)


def test_a_changed_figure_fails_the_check_and_leaves_the_page_unchanged(page_path, capsys):
    old, new = ({"first": build_module("first", [("AUC", auc, "real")])} for auc in (0.7, 0.6))
    run_topics(old, ["first"], page_path, write=True)
    page = page_path.read_text()
    assert run_topics(new, ["first"], page_path, write=False) == ["first"]
    assert "-| AUC | 0.7 | real |\n+| AUC | 0.6 | real |" in capsys.readouterr().out
    assert page_path.read_text() == page


@pytest.mark.parametrize(
    ("modules", "message"),
    [
        ({}, "no measure_first()"),
        ({"first": build_module("first", [])}, "no rows"),
        ({"first": build_module("first", [("AUC", 0.7, "guessed")])}, "data kind 'guessed'"),
    ],
)
def test_a_missing_or_invalid_trial_fails(page_path, capsys, modules, message):
    assert run_topics(modules, ["first"], page_path, write=True) == ["first"]
    assert message in capsys.readouterr().err
