import json
import re
from dataclasses import replace

import numpy as np
import pytest

from gg_pipeline import reports
from gg_pipeline.schemas import operations, spatial
from gg_pipeline.schemas.events import EVENTS
from gg_pipeline.schemas.scores import SCORES
from gg_pipeline.schemas.table import PATTERNS
from gg_pipeline.visualization.theme import PATTERN_STYLES
from gg_pipeline_tests.reports.directories import (
    HOSTILE_IDS,
    Page,
    build_fleet_context,
    create_data_directory,
    get_page_path,
    read_table,
    run_and_render,
)


def test_every_pattern_has_a_name():
    assert set(PATTERN_STYLES) == set(PATTERNS)


def test_a_drivers_page_shows_the_warehouses_figures(fleet_directory):
    score = read_table(fleet_directory, SCORES).nsmallest(1, "score").iloc[0]
    page = Page.read(fleet_directory, score.driver_id)
    assert re.search(rf"\b{score.recent_score:.0f}\s*out of 100", page.text)
    assert re.search(
        rf"{score.recent_score_low:.0f}( and |–){score.recent_score_high:.0f}", page.text
    )
    events = read_table(fleet_directory, EVENTS).query("driver_id == @score.driver_id")
    assert events.loc[events["peak_g"].idxmax(), "event_id"] in page.text
    hotspots = read_table(fleet_directory, spatial.HOTSPOTS).query("driver_id == @score.driver_id")
    assert any(name in page.text for name in hotspots.query("~near_trip_end")["name"])
    assert all(
        link.startswith(("#", "geo:", "https://www.openstreetmap.org/")) for link in page.links
    )


def test_the_fleet_page_ranks_everyone(fleet_directory):
    html = get_page_path(fleet_directory).read_text("utf-8")
    ranking = Page(html[html.index('id="ranking"') :].partition("</table>")[0])
    ranked = read_table(fleet_directory, SCORES).sort_values("risk_index")["driver_id"]
    assert ranking.links[: len(ranked)] == [f"drivers/{driver}.html" for driver in ranked]
    assert html.index('id="attention"') < html.index('id="ranking"')


def test_only_a_simulated_fleet_is_called_simulated(fleet_directory, irregular_directory):
    assert "Simulated fleet" in Page.read(fleet_directory).text
    assert "Simulated fleet" in Page.read(fleet_directory, "driver-01").text
    assert "Simulated" not in Page.read(irregular_directory).text


def test_pages_are_self_contained_and_their_links_hold(fleet_directory, irregular_directory):
    for path in (
        *fleet_directory.reports.rglob("*.html"),
        *irregular_directory.reports.rglob("*.html"),
    ):
        html = path.read_text("utf-8")
        page = Page(html)
        assert "could not be rendered" not in page.text
        assert not re.search(r"\b(nan|None|NaT)\b(?! was found)", page.text)
        assert not re.search(r"(src=|url\().?https?:", html)
        assert "default-src 'none'" in html
        for link in (link for link in page.links if not link.startswith(("geo:", "https:"))):
            assert (
                page.find_elements("id", link[1:])
                if link[0] == "#"
                else (path.parent / link).is_file()
            )


@pytest.mark.parametrize("driver_id", HOSTILE_IDS, ids=range(len(HOSTILE_IDS)))
def test_an_id_stays_text(irregular_directory, driver_id):
    page, index = Page.read(irregular_directory, driver_id), Page.read(irregular_directory)
    assert driver_id in page.text
    assert driver_id in index.text
    assert not {"script", "img"} & {tag for tag, _ in page.elements}
    assert [tag for tag, _ in index.elements if tag in ("script", "img")] == ["script"]


def test_what_is_missing_is_explained(irregular_directory):
    reasons = read_table(irregular_directory, operations.DRIVER_STATUS).set_index("driver_id")[
        "reason"
    ]
    for driver in ("brief", "speed-only", "broken"):
        page = Page.read(irregular_directory, driver)
        assert "No score" in page.text
        assert " ".join(reasons[driver].split())[:60] in page.text
    assert "Driving style: " in Page.read(irregular_directory, "speed-only").text
    blind = Page.read(irregular_directory, "forces-only")
    assert "no positions" in blind.text
    assert "needs trips with the speed" in blind.text
    assert not blind.find_elements("class", "map")
    index = Page.read(irregular_directory).text
    assert "no crash records" in index
    assert "No models were compared" in index
    assert "recordings/broken/<b>.csv" in index


def test_a_fleet_with_no_forces_at_all_has_a_page_without_charts(irregular_directory, tmp_path):
    directory = create_data_directory(tmp_path)
    (directory.recordings / "van").mkdir()
    drive = irregular_directory.recordings / "speed-only" / "drive.csv"
    (directory.recordings / "van" / "drive.csv").write_bytes(drive.read_bytes())
    assert run_and_render(directory) == 2
    page = Page.read(directory)
    assert re.search(r"of 1 driver scored\s*0", page.text)
    assert not page.find_elements("class", "chart")
    assert json.loads((directory.reports / "hotspots.geojson").read_text())["features"] == []


@pytest.mark.parametrize("name", ["fleet_directory", "irregular_directory"])
def test_geojson_holds_the_public_hotspots(name, request):
    directory = request.getfixturevalue(name)
    hotspots = read_table(directory, spatial.HOTSPOTS)
    assert hotspots["near_trip_end"].any()
    for file, expected in (
        ("hotspots.geojson", hotspots.query("~near_trip_end").drop(columns="near_trip_end")),
        ("fleet_hotspots.geojson", read_table(directory, spatial.FLEET_HOTSPOTS)),
    ):
        features = json.loads((directory.reports / file).read_text(), parse_constant=pytest.fail)
        points = [feature["geometry"]["coordinates"] for feature in features["features"]]
        assert np.allclose(np.reshape(points, (-1, 2)), expected[["longitude_deg", "latitude_deg"]])
        for column in {"driver_id", "pattern", "passes"} & set(expected):
            found = [feature["properties"][column] for feature in features["features"]]
            assert found == expected[column].tolist()


def test_both_scores_show_where_there_is_a_speed_note(fleet_directory):
    context = build_fleet_context(fleet_directory)
    scores = context["scores"].assign(speed_adjusted_score=61.2, speed_note="On motorways.")
    page = Page(
        reports.render_fleet_page(replace(context, tables={**context.tables, "scores": scores}))
    )
    assert page.text.count("61 adjusted for speedOn motorways.") == len(scores)


def test_only_the_lists_of_drivers_grow_with_the_fleet(fleet_directory):
    def measure_other_text(copy_count):
        html = reports.render_fleet_page(build_fleet_context(fleet_directory, copy_count))
        return len(html) - html.index('id="no-match"')

    assert measure_other_text(120) < 1.2 * measure_other_text(30) < 600_000
