import re

from hypothesis import given
from hypothesis import strategies as st

from gg_pipeline.reports import page_name
from gg_pipeline_tests.reports.directories import HOSTILE_IDS


def test_a_plain_id_is_its_own_name():
    assert [page_name(name) for name in ("007", "van_2-a")] == ["007.html", "van_2-a.html"]
    assert page_name("José O'Brien").startswith("Jose-O-Brien--")


def test_names_differ_even_where_case_does_not_count():
    lookalike = page_name("Ann").removesuffix(".html")
    ids = [*HOSTILE_IDS, "ann", "Ann", "ANN", "ann\n", "x" * 301, lookalike, lookalike.lower()]
    assert len({page_name(name).lower() for name in ids}) == len(ids)


def test_no_name_is_a_windows_device():
    assert not {page_name(name) for name in ("con", "nul", "com1")} & {
        "con.html",
        "nul.html",
        "com1.html",
    }


@given(st.text(max_size=400))
def test_any_id_gives_a_short_name_that_needs_no_quoting(driver_id):
    assert re.fullmatch(r"[A-Za-z0-9][\w-]{0,70}\.html", page_name(driver_id), re.ASCII)
