"""`retention_days` deletes old positions, and keeps scores, trends and events."""

import struct

import pandas as pd
import pytest

from gg_pipeline_tests.data_directories import (
    BOLDNESS,
    add_settings,
    create_data_directory,
    find_files_containing,
    run_query,
    simulate_drives,
    write_recording,
)

_KEPT_QUERIES = (
    "SELECT driver_id, week, round(score) FROM score_trends ORDER BY ALL",
    "SELECT driver_id, month, round(score) FROM period_scores ORDER BY ALL",
    "SELECT event_id FROM events ORDER BY ALL",
)


def read_results(directory):
    scores = dict(run_query(directory.warehouse, "SELECT driver_id, score FROM scores"))
    return scores, [run_query(directory.warehouse, sql) for sql in _KEPT_QUERIES]


def find_positions(directory, latitude_deg):
    """List the files that hold `latitude_deg` as text, in a table or as a double."""
    files = (path for path in directory.store.rglob("*") if path.is_file())
    binary = [path for path in files if struct.pack("<d", latitude_deg) in path.read_bytes()]
    return find_files_containing(directory, repr(latitude_deg)) + binary


@pytest.mark.slow
def test_old_positions_leave_and_results_stay(gg, tmp_path):
    directory = create_data_directory(tmp_path / "data", drivers={})
    for driver_id, boldness in BOLDNESS.items():
        rows = simulate_drives(driver_id, boldness)
        old = rows.assign(latitude=rows["latitude"] + 1)
        write_recording(directory, f"{driver_id}/old.csv", old)
        age = pd.Timestamp.now("UTC") - rows["timestamp"].max() - pd.Timedelta(days=3)
        recent = rows.assign(timestamp=rows["timestamp"] + age.floor("D"))
        write_recording(directory, f"{driver_id}/recent.csv", recent)
    assert gg(directory, "run")[0] == 0
    scores, kept_rows = read_results(directory)
    oldest = "SELECT arg_min(latitude_deg, started_at) FROM events"
    ((latitude_deg,),) = run_query(directory.warehouse, oldest)
    assert find_positions(directory, latitude_deg)

    add_settings(directory, "retention_days = 90")
    assert gg(directory, "run")[0] == 0
    assert find_positions(directory, latitude_deg) == []
    located = "SELECT table_name FROM information_schema.columns WHERE column_name = 'latitude_deg'"
    for (table,) in run_query(directory.warehouse, located):
        sql = f"SELECT count(*) FROM {table} WHERE latitude_deg > ?"
        assert run_query(directory.warehouse, sql, latitude_deg - 0.5) == [(0,)], table
    assert gg(directory, "status")[1].count("old.csv (expired)") == len(BOLDNESS)
    assert read_results(directory) == (pytest.approx(scores, abs=0.5), kept_rows)

    for path in directory.recordings.glob("*/old.csv"):
        path.unlink()
    assert gg(directory, "run")[0] == 0
    assert read_results(directory) == (pytest.approx(scores, abs=0.5), kept_rows)
    assert gg(directory, "reference", "refit")[0] == 0
    assert read_results(directory)[0] == pytest.approx(scores, abs=0.5)
