"""The real daemon and UI, on loopback."""

import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import pytest

from gg_pipeline_tests.browser import chromium
from gg_pipeline_tests.data_directories import (
    BOLDNESS,
    add_settings,
    add_trips,
    assert_tables_equal,
    filter_driver_rows,
    find_files_containing,
    read_published_tables,
    run_command,
    run_query,
    simulate_drives,
    wait_until,
    write_recording,
)
from gg_pipeline_tests.orchestration.servers import query_graphql, start_server, start_ui

pytestmark = pytest.mark.slow


def list_successful_runs(directory, tag):
    with dg.DagsterInstance.from_config(str(directory.dagster_home)) as instance:
        runs = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS]))
    return [run for run in runs if tag in run.tags]


def test_the_schedule_brings_the_warehouse_up_to_date_at_a_changed_time(published):
    add_trips(published, "bold")
    add_settings(published, 'nightly_timezone = "Asia/Kolkata"')
    settings = published.settings.read_text()
    with start_ui(published):
        due = datetime.now(UTC) + timedelta(hours=5, minutes=31, seconds=15)
        published.settings.write_text(f'{settings}nightly_at = "{due:%H:%M}"\n')
        wait_until(lambda: list_successful_runs(published, "dagster/schedule_name"), 300)
    files = run_query(published.warehouse, "SELECT path FROM recording_files")
    assert ("recordings/bold/third.csv",) in files


def test_the_sensor_scores_new_drivers_who_can_then_be_forgotten(published):
    add_settings(published, "settle_s = 2")
    before = read_published_tables(published)
    newcomers = "SELECT count(*) FROM scores WHERE driver_id IN ('Zoë-newcomer', 'a,b')"
    with start_ui(published):
        write_recording(published, "Zoë-newcomer/a.csv", simulate_drives("new"))
        simulate_drives("other").assign(driver_id="a,b").to_csv(published.recordings / "all.csv")
        add_trips(published, "bold")
        wait_until(lambda: run_query(published.warehouse, newcomers) == [(2,)])
        wait_until(lambda: list_successful_runs(published, "dagster/sensor_name"))
        after = read_published_tables(published)
        assert_tables_equal(
            filter_driver_rows(after, lambda d: d in BOLDNESS),
            filter_driver_rows(before, lambda d: d in BOLDNESS),
        )
        assert run_command(published, "forget", "Zoë-newcomer", "--yes").returncode == 0
    assert find_files_containing(published, "-newcomer") == []


def test_a_scattered_backfill_launched_by_clicking(published):
    assert run_command(published, "run", "--no-reports").returncode == 0
    before = read_published_tables(published)["scores"].set_index("driver_id")["risk_index"]
    for driver in BOLDNESS:
        add_trips(published, driver)
    with start_ui(published) as url, chromium() as browser:
        page = browser.new_page(viewport={"width": 1500, "height": 900})
        page.set_default_timeout(90_000)
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.goto(f"{url}/assets/scores?view=partitions&partition=bold")
        page.get_by_role("button", name="Materialize").first.click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_role("img", name="expand_more").first.click()
        page.get_by_text("calm-1", exact=True).filter(visible=True).last.click()
        dialog.get_by_text("Launch runs to materialize").click()
        dialog.get_by_role("button", name="Launch").click()
        wait_until(lambda: len(list_successful_runs(published, "dagster/backfill")) == 2)
        files = "SELECT count(*) FROM recording_files WHERE path LIKE '%third.csv'"
        wait_until(lambda: run_query(published.warehouse, files) == [(2,)])
    changed = (
        read_published_tables(published)["scores"].set_index("driver_id")["risk_index"] != before
    )
    assert changed[changed].index.tolist() == ["bold", "calm-1"]


def test_dagster_dev_loads_the_workspace_and_shares_the_history(published):
    assert run_command(published, "run", "--no-reports").returncode == 0
    environment = {"GG_DATA": str(published.root), "DAGSTER_HOME": str(published.dagster_home)}
    command = [sys.executable, "-m", "dagster", "dev", "-w", "workspace.yaml"]
    with start_server(command, env=os.environ | environment, cwd=Path(__file__).parents[2]) as (
        url,
        _,
    ):
        found = query_graphql(url, "{ runsOrError { ... on Runs { results { jobName status } } } }")
    assert {"jobName": "assess_fleet", "status": "SUCCESS"} in found["runsOrError"]["results"]
