import shutil
import subprocess
import sys

import pytest

from gg_pipeline import reports
from gg_pipeline.pipeline import reporting
from gg_pipeline.pipeline.forgetting import forget_driver
from gg_pipeline.pipeline.run import open_run
from gg_pipeline.pipeline.workers import Workers
from gg_pipeline_tests.reports.directories import (
    Page,
    copy_directory,
    get_file_stamps,
    get_page_path,
    run_and_render,
)


@pytest.fixture
def directory(fleet_directory, tmp_path):
    return copy_directory(fleet_directory, tmp_path)


def list_rewritten_files(directory, action):
    before = get_file_stamps(directory)
    action()
    return {
        path.name for path, when in get_file_stamps(directory).items() if before.get(path) != when
    }


def test_with_nothing_changed_nothing_is_written_or_imported(directory):
    script = (
        "import sys, pathlib\n"
        "from gg_pipeline.pipeline import reporting, run\n"
        "from gg_pipeline.storage.paths import DataDirectory\n"
        "with run.open_run(DataDirectory(pathlib.Path(sys.argv[1]))) as opened:\n"
        "    assert reporting.render_reports(opened) == 0\n"
        "assert not {'matplotlib', 'jinja2'} & set(sys.modules)\n"
    )
    command = [sys.executable, "-c", script, directory.root]
    assert not list_rewritten_files(directory, lambda: subprocess.run(command, check=True))


@pytest.mark.slow
def test_a_newcomer_redraws_nobody_else(directory):
    shutil.copytree(directory.recordings / "driver-01", directory.recordings / "newcomer")
    scope = "newcomer"
    written = list_rewritten_files(directory, lambda: run_and_render(directory, scope))
    assert {name for name in written if name.endswith("html")} == {"newcomer.html", "index.html"}


def test_new_crash_records_redraw_the_fleet_page_alone(directory):
    (directory.root / "crashes.csv").write_text("driver_id,crashes\ndriver-02,1\n")
    assert list_rewritten_files(directory, lambda: run_and_render(directory)) == {"index.html"}


@pytest.mark.slow
def test_less_driving_changes_the_drivers_page(directory):
    before = Page.read(directory, "driver-03").text
    min((directory.recordings / "driver-03").iterdir()).unlink()
    run_and_render(directory, "driver-03")
    assert Page.read(directory, "driver-03").text != before


def test_a_missing_page_comes_back_the_same_whatever_the_scope(directory):
    before = get_page_path(directory, "driver-05").read_bytes()
    get_page_path(directory, "driver-05").unlink()
    assert run_and_render(directory, "driver-01") == 1
    assert get_page_path(directory, "driver-05").read_bytes() == before


def test_a_page_that_fails_says_so_stops_nobody_and_is_tried_again(directory, monkeypatch):
    real = reports.render_driver_page

    def failing(driver_id, *rest):
        if driver_id == "driver-01":
            raise ValueError("no ink")
        return real(driver_id, *rest)

    get_page_path(directory, "driver-01").unlink()
    get_page_path(directory, "driver-02").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(reports, "render_driver_page", failing)
        run_and_render(directory)
    assert "ValueError: no ink" in Page.read(directory, "driver-01").text
    assert "out of 100" in Page.read(directory, "driver-02").text

    run_and_render(directory)
    assert "out of 100" in Page.read(directory, "driver-01").text


def test_a_page_that_kills_its_worker_says_so(directory, monkeypatch):
    def crash_on_one_page(self, function, elements, build_item, description, on_crash):
        for key, _ in elements:
            on_crash(key) if key == "driver-01" else function(build_item([key]))

    get_page_path(directory, "driver-01").unlink()
    get_page_path(directory, "driver-02").unlink()
    monkeypatch.setattr(Workers, "map_batches", crash_on_one_page)
    with open_run(directory) as run:
        reporting.render_reports(run)
    assert "worker process crashed" in Page.read(directory, "driver-01").text
    assert "out of 100" in Page.read(directory, "driver-02").text


@pytest.mark.slow
def test_a_forgotten_driver_leaves_no_trace_and_users_files_stay(directory):
    pages = get_page_path(directory, "driver-04").parent
    for draft in (pages / ".driver-04.html.draft", directory.reports / ".index.html.draft"):
        draft.write_text("driver-04")
    own = [pages / "notes.html", pages / "kept.html"]
    own[0].write_text("<p>Mine</p>")
    shutil.copy(get_page_path(directory, "driver-01"), own[1])

    forget_driver(directory, "driver-04")

    assert all(path.is_file() for path in own)
    for path in get_file_stamps(directory):
        assert b"driver-04" not in path.name.encode() + path.read_bytes()
