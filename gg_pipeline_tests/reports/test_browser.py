import shutil

import pandas as pd
import pytest

from gg_pipeline import reports
from gg_pipeline.schemas.scores import PERIOD_SCORES
from gg_pipeline.simulation import write_fleet
from gg_pipeline_tests import data_directories
from gg_pipeline_tests.browser import chromium
from gg_pipeline_tests.reports.directories import (
    HOSTILE_IDS,
    Page,
    build_fleet_context,
    create_data_directory,
    get_page_path,
    read_table,
    run_and_render,
)

pytestmark = pytest.mark.slow

LAYOUT_FAULTS = """() => {
  document.querySelectorAll("details").forEach((details) => (details.open = true));
  const faults = [];
  const box = (element) => element.getBoundingClientRect();
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  for (const part of document.querySelectorAll(".card, .columns > *")) {
    if (part.scrollWidth > part.clientWidth + 1) faults.push(`overflow in ${part.innerText}`);
  }
  for (const svg of document.querySelectorAll(".chart svg")) {
    const frame = box(svg), texts = [...svg.querySelectorAll("text")];
    texts.forEach((text, position) => {
      const a = box(text);
      if (a.left < frame.left - 1 || a.right > frame.right + 1 || a.top < frame.top - 1
          || a.bottom > frame.bottom + 1) faults.push(`cut off: ${text.textContent}`);
      for (const b of texts.slice(0, position).map(box)) {
        if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1) {
          faults.push(`overlap: ${text.textContent}`);
        }
      }
    });
  }
  return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def tab(browser):
    """Fails the test on any console message, error, dialog or outside request."""
    page, faults = browser.new_page(), []
    for event in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def demo_directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo")
    write_fleet(path, drivers=10, hours=6, seed=0, with_programme=True)
    names = ["Zoë Ångström", "Maximiliana " * 8, *(f"Driver {n}" for n in range(8))]
    pd.read_csv(path / "drivers.csv").assign(name=names).to_csv(path / "drivers.csv", index=False)
    directory = create_data_directory(path)
    run_and_render(directory)
    return directory


@pytest.fixture(scope="module")
def real_directory(real_data, tmp_path_factory):
    directory = create_data_directory(tmp_path_factory.mktemp("real"))
    for name in ("quito", "omaha"):
        for driver in (real_data / name / "recordings").iterdir():
            (directory.recordings / driver.name).mkdir()
            for file in driver.iterdir():
                shutil.copyfile(file, directory.recordings / driver.name / file.name)
    run_and_render(directory)
    return directory


@pytest.mark.parametrize("name", ["demo_directory", "real_directory", "irregular_directory"])
def test_pages_load_cleanly_and_fit_a_desktop_and_a_phone(name, request, tab):
    for path in sorted(request.getfixturevalue(name).reports.rglob("*.html")):
        assert path.stat().st_size < 1_000_000
        tab.goto(path.as_uri())
        assert "could not be rendered" not in tab.inner_text("main")
        for link in Page(path.read_text("utf-8")).links:
            assert link.startswith(("#", "geo:", "https:")) or (path.parent / link).is_file()
        assert "<code>" not in tab.inner_text("main")
        for media, width in (("screen", 1200), ("screen", 360), ("print", 720)):
            tab.emulate_media(media=media)
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate(LAYOUT_FAULTS) == [], (path.name, width)


def test_the_papers_protocol_is_marked_as_leaking(demo_directory, tab):
    tab.goto(get_page_path(demo_directory).as_uri())
    assert tab.inner_text("#models th:last-child") == "Paper's protocol (leaks)"
    assert tab.locator("#models td.leakage").count() == 6


def test_the_ranking_sorts_with_the_unscored_last(irregular_directory, tab):
    tab.goto(get_page_path(irregular_directory).as_uri())
    for descending in (False, True):
        tab.get_by_role("button", name="Recent").click()
        cells = tab.locator("#ranking td:nth-child(3)")
        keys = cells.evaluate_all("cells => cells.map((cell) => cell.dataset.key)")
        scores = sorted((key for key in keys if key != "–"), key=float, reverse=descending)
        assert len(set(scores)) > 1
        assert keys == scores + ["–"] * (len(keys) - len(scores)) != scores
    tab.get_by_role("button", name="Driver", exact=True).click()
    names = tab.locator("#ranking a").all_inner_texts()
    assert names.index("brief") < names.index("José") < names.index("speed-only")


def test_a_driver_can_be_found_and_hostile_ids_stay_text(irregular_directory, tab):
    for driver_id in HOSTILE_IDS:
        tab.goto(get_page_path(irregular_directory).as_uri())
        tab.fill("#find", driver_id)
        assert tab.locator("#ranking a:visible").count() <= 2
        tab.locator("#ranking").get_by_role("link", name=driver_id, exact=True).click()
        assert tab.inner_text("h1") == driver_id


@pytest.mark.parametrize("width", [1200, 360])
def test_search_and_filters_survive_back(demo_directory, tab, width):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto(get_page_path(demo_directory).as_uri())
    shown = tab.locator("#ranking a:visible")
    tab.fill("#find", "nobody at all")
    assert tab.is_visible("#no-match")
    tab.fill("#find", "zoe angstrom")
    assert shown.all_inner_texts() == ["Zoë Ångström"]
    tab.fill("#find", "")
    tab.select_option("#drivers select[name=group]", "North depot")
    assert shown.count() == 4
    months = read_table(demo_directory, PERIOD_SCORES).query("driver_id == 'driver-04'")
    month = months.dropna(subset="score").iloc[0]
    tab.select_option("#period", str(month["month"]))
    tab.get_by_role("button", name="Driver", exact=True).click()
    tab.fill("#find", "driver-04")
    assert tab.inner_text("#ranking tr:visible .score-cell b") == f"{month['score']:.0f}"
    selection = tab.inner_text("#selection")
    shown.click()
    tab.go_back()
    assert tab.inner_text("#selection") == selection
    assert tab.inner_text("#ranking [aria-sort]") == "Driver"


def test_2000_drivers_sort_filter_and_print_beyond_the_rows_on_screen(
    fleet_directory, tab, tmp_path
):
    html = reports.render_fleet_page(build_fleet_context(fleet_directory, 286))
    (tmp_path / "index.html").write_text(html, "utf-8")
    tab.set_viewport_size({"width": 360, "height": 800})
    tab.goto((tmp_path / "index.html").as_uri())
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    shown = tab.locator("#ranking a:visible")
    assert shown.count() == 200
    tab.fill("#find", "driver-03-277")
    assert shown.count() == 1
    tab.fill("#find", "")
    tab.select_option("#drivers select[name=group]", "South depot")
    assert "572 drivers" in tab.inner_text("#selection")
    tab.emulate_media(media="print")
    assert shown.count() == 572


def test_three_drivers_fit_a_phone_and_paper(tmp_path, tab):
    run_and_render(
        directory := data_directories.create_data_directory(tmp_path, {"a": 1, "b": 1.1, "c": 1.5})
    )
    tab.goto(get_page_path(directory).as_uri())
    for media, width in (("screen", 360), ("print", 720)):
        tab.emulate_media(media=media)
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.locator("#ranking a:visible").count() == 3
        assert tab.evaluate(LAYOUT_FAULTS) == []
