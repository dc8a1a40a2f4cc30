"""`gg events`, names and groups in `gg scores`, and filtered exports."""

import json
import shutil
import subprocess

import openpyxl
import pandas as pd
import pytest

from gg_pipeline_tests.data_directories import run_pipeline, run_query

NAMES = {"bold": "=1+1", "brisk": "Zoë <b>", "calm-1": "007", "calm-2": "http://localhost/"}


@pytest.fixture
def named(published):
    drivers = pd.DataFrame(
        {"driver_id": NAMES.keys(), "name": NAMES.values(), "group": list("AABB")}
    )
    drivers.to_csv(published.root / "drivers.csv", index=False)
    run_pipeline(published)
    return published


def test_the_ranking_and_the_events(gg, named):
    def run_json(*arguments):
        return json.loads(gg(named, *arguments, "--format", "json")[1])

    rows = run_json("scores", "--group", "a")
    assert [(row["rank"], row["name"]) for row in rows] == [(1, NAMES["brisk"]), (2, NAMES["bold"])]
    assert "'A', 'B'" in gg(named, "scores", "--group", "C")[2]

    harsh, everything = run_json("events"), run_json("events", "--all")
    assert {row["severity"] for row in everything} - {row["severity"] for row in harsh} == {"mild"}
    assert [row["started_at"] for row in harsh] == sorted(
        (r["started_at"] for r in harsh), reverse=True
    )
    private = run_query(named.warehouse, "SELECT event_id FROM events WHERE near_trip_end")
    assert {(row["event_id"],) for row in everything if row["latitude_deg"] is None} == set(private)
    assert private
    day, driver_id = harsh[0]["local_time"][:10], harsh[0]["driver_id"]
    expected = [r for r in harsh if (r["local_time"][:10], r["driver_id"]) == (day, driver_id)]
    assert run_json("events", "--from", day, "--to", day, "--driver", driver_id) == expected
    assert harsh[0]["event_id"] in gg(named, "events")[1]
    assert "no driver 'x'" in gg(named, "events", "--driver", "x")[2]


def test_a_workbook_keeps_text_as_text_and_trip_ends_private(gg, named, tmp_path):
    assert gg(named, "export", tmp_path / "fleet.xlsx")[0] == 0
    workbook = openpyxl.load_workbook(tmp_path / "fleet.xlsx")
    cells = {row[1].value: row[2] for row in workbook["scores"].iter_rows(min_row=2)}
    assert {key: (cell.value, cell.data_type) for key, cell in cells.items()} == {
        key: (name, "s") for key, name in NAMES.items()
    }
    events = pd.read_excel(tmp_path / "fleet.xlsx", "events", engine="openpyxl")
    assert events["near_trip_end"].any()
    assert events["latitude_deg"].isna().equals(events["near_trip_end"])


def test_an_export_holds_one_driver_or_one_period(gg, named, tmp_path):
    for name in ("own.duckdb", "own.xlsx"):
        assert gg(named, "export", tmp_path / name, "--driver", "bold")[0] == 0
    sheets = pd.read_excel(tmp_path / "own.xlsx", None, engine="openpyxl")
    assert {"scores", "events", "score_history"} <= sheets.keys()
    assert not any(key in rows.to_csv() for rows in sheets.values() for key in ("brisk", "calm-1"))
    for (table,) in run_query(tmp_path / "own.duckdb", "SHOW TABLES"):
        counts = f"SELECT driver_id, count(*) FROM {table} WHERE driver_id {{}} GROUP BY 1"
        assert run_query(tmp_path / "own.duckdb", counts.format("IS NOT NULL")) == run_query(
            named.warehouse, counts.format("= 'bold'")
        )

    local_day = "(make_timestamp(epoch_us({})) + to_seconds(utc_offset_s))::DATE"
    trip_days = f"SELECT DISTINCT {local_day.format('started_at')} FROM trips ORDER BY 1"
    day = run_query(named.warehouse, trip_days)[0]
    assert gg(named, "export", tmp_path / "day.duckdb", "--from", *day, "--to", *day)[0] == 0
    sample_days = f"SELECT DISTINCT {local_day.format('recorded_at')} FROM cleaned_accelerations"
    for sql in (trip_days, sample_days):
        assert run_query(tmp_path / "day.duckdb", sql) == [day]


@pytest.mark.slow
def test_the_workbook_opens_in_libreoffice(gg, named, tmp_path):
    gg(named, "export", tmp_path / "fleet.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [shutil.which("soffice"), profile, "--headless", "--convert-to", "csv", "fleet.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=120)
    scores = pd.read_csv(tmp_path / "fleet.csv", dtype=str, encoding_errors="replace")
    assert {"=1+1", "007"} <= set(scores["driver_name"])
