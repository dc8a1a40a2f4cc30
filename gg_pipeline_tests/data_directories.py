"""Small simulated data directories, and reading back what the product published in them."""

import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import cache

import duckdb
import pandas as pd

from gg_pipeline.pipeline.options import RunOptions
from gg_pipeline.pipeline.publishing import update_warehouse
from gg_pipeline.pipeline.run import open_run
from gg_pipeline.pipeline.steps import track_run
from gg_pipeline.schemas.catalog import PUBLISHED
from gg_pipeline.simulation import City, Driver, simulate_driver, write_csv
from gg_pipeline.storage.paths import DataDirectory

GG = [sys.executable, "-m", "gg_pipeline"]
BOLDNESS = {"calm-1": 1.0, "calm-2": 1.03, "brisk": 1.25, "bold": 1.5}
HISTORIES = ("score_history", "reference_history", "alerts")
_SETTINGS = "[risk]\nmax_components = 8\nminimum_km = 5\n\n[operations]\n"


@cache
def simulate_drives(driver_id, boldness=1.2, trips=4):
    return simulate_driver(Driver(driver_id, boldness), City(), trips=trips, seed=0)


def write_recording(directory, path, rows):
    file = directory.recordings / path
    file.parent.mkdir(parents=True, exist_ok=True)
    write_csv(rows, file)
    return file


def create_data_directory(root, drivers=BOLDNESS, operations="workers = 1"):
    """Each driver has two files, cut apart in the middle of a trip."""
    directory = DataDirectory(root)
    directory.recordings.mkdir(parents=True)
    directory.settings.write_text(_SETTINGS + operations)
    for driver_id, boldness in drivers.items():
        rows = simulate_drives(driver_id, boldness)
        write_recording(directory, f"{driver_id}/first.csv", rows[:1200])
        write_recording(directory, f"{driver_id}/second.csv", rows[1200:])
    return directory


def run_pipeline(directory, **options):
    """Run and publish without Dagster. Return the results of the stages that recomputed."""
    with track_run(directory), open_run(directory, RunOptions(**options)) as run:
        return update_warehouse(run)


def copy_data_directory(source, root):
    """Copy a published directory, and publish it at its new path."""
    directory = DataDirectory(shutil.copytree(source.root, root, symlinks=True))
    run_pipeline(directory)
    return directory


def limit_to_drivers(*drivers):
    return {"drivers": frozenset(drivers)}


def add_settings(directory, text):
    with directory.settings.open("a") as file:
        file.write(f"\n{text}\n")


def add_trips(directory, driver):
    rows = simulate_drives(driver, BOLDNESS[driver], 8)[5000:]
    return write_recording(directory, f"{driver}/third.csv", rows)


def list_open_alerts(directory):
    sql = "SELECT kind, driver_id FROM alerts WHERE resolved_at IS NULL ORDER BY ALL"
    return run_query(directory.warehouse, sql)


def run_command(directory, *arguments, **options):
    command = [*GG, *map(str, arguments), "--data", str(directory.root)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def run_query(database, sql, *parameters):
    with duckdb.connect(database, read_only=True) as connection:
        return connection.execute(sql, parameters).fetchall()


def read_published_tables(directory):
    """Everything published but the history, in a fixed order."""
    with duckdb.connect(directory.warehouse, read_only=True) as connection:
        return {
            table.name: connection.sql(f"FROM {table.name} ORDER BY ALL").df()
            for table in PUBLISHED
            if table.name not in HISTORIES
        }


def assert_tables_equal(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        pd.testing.assert_frame_equal(found[name], expected[name], check_exact=True, obj=name)


def filter_driver_rows(published, keep):
    """The per-driver tables, with the rows of the drivers that `keep` accepts."""
    return {
        name: rows[rows["driver_id"].map(keep).astype(bool)].reset_index(drop=True)
        for name, rows in published.items()
        if "driver_id" in rows
    }


def build_from_scratch(directory, root):
    fresh = DataDirectory(root)
    root.mkdir()
    fresh.recordings.symlink_to(directory.recordings)
    fresh.settings.symlink_to(directory.settings)
    run_pipeline(fresh)
    return read_published_tables(fresh)


def wait_until(condition, timeout_s=180, interval_s=0.5):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(interval_s)
    return result


def _decode_file(path):
    if path.suffix == ".parquet":
        return [pd.read_parquet(path).to_csv()]
    if path.suffix == ".duckdb":
        names = run_query(path, "SELECT table_name FROM duckdb_tables()")
        return [str(run_query(path, f"FROM {name}")) for (name,) in names]
    if path.suffix == ".db":
        with closing(sqlite3.connect(path)) as database:
            return list(database.iterdump())
    return []


def find_files_containing(directory, text):
    """The product's files that hold some text in their name, bytes or rows."""
    found = []
    for path in [*directory.store.rglob("*"), *directory.reports.rglob("*")]:
        if path.is_file():
            in_bytes = text in path.name or text.encode() in path.read_bytes()
            if in_bytes or any(text in part for part in _decode_file(path)):
                found.append(path.relative_to(directory.root))
    return found
