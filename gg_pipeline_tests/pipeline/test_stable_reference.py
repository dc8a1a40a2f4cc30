"""The reference stays in force, and periods are scored on their own driving."""

import csv
import io
import json

import pandas as pd
import pytest

from gg_pipeline import assess
from gg_pipeline.simulation import simulate_fleet
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.shards import SAMPLES
from gg_pipeline_tests.data_directories import (
    BOLDNESS,
    add_trips,
    list_open_alerts,
    run_pipeline,
    run_query,
    simulate_drives,
    write_recording,
)

_SCORES = "SELECT driver_id, score, risk_level, reference_id FROM scores ORDER BY 1"


@pytest.mark.slow
def test_drivers_who_stay_at_home_keep_their_scores_and_levels(tmp_path):
    directory, nights = DataDirectory(tmp_path), [[] for _ in range(5)]
    for index, (driver_id, rows) in enumerate(
        simulate_fleet(30, 3, 0).recordings.groupby("driver_id")
    ):
        days = rows["timestamp"].dt.date
        late_days = sorted(set(days))[1:][-4:] if index % 2 else []
        nights[0].append((driver_id, rows[~days.isin(late_days)]))
        for night, day in enumerate(late_days, 1):
            nights[night].append((driver_id, rows[days == day]))
    at_home, results = {driver_id for driver_id, _ in nights[0][::2]}, []
    for night, files in enumerate(nights):
        for driver_id, rows in files:
            write_recording(directory, f"{driver_id}/{night}.csv", rows.drop(columns="driver_id"))
        run_pipeline(directory)
        results.append(
            [row for row in run_query(directory.warehouse, _SCORES) if row[0] in at_home]
        )
    assert len(results[0]) >= 13
    assert results[1:] == [results[0]] * 4


@pytest.mark.slow
def test_a_refit_does_what_its_dry_run_shows(gg, published):
    before = run_query(published.warehouse, _SCORES)
    add_trips(published, "bold")
    run_pipeline(published)
    kept = run_query(published.warehouse, _SCORES)
    assert kept[1:] == before[1:]
    code, preview, _ = gg(published, "reference", "refit", "--dry-run")
    assert code == 0
    assert not run_pipeline(published)
    assert run_query(published.warehouse, _SCORES) == kept
    code, output, _ = gg(published, "reference", "refit")
    assert (code, output.splitlines()[:-1]) == (0, preview.splitlines()[:-1])
    assert run_query(published.warehouse, _SCORES)[1][3] != kept[1][3]
    gg(published, "reference", "pin")
    assert "unpin" in gg(published, "reference", "refit")[2]


@pytest.mark.slow
def test_doubled_driving_replaces_the_reference_with_an_alert(published):
    reference_id = run_query(published.warehouse, _SCORES)[0][3]
    for driver_id, boldness in BOLDNESS.items():
        write_recording(
            published, f"{driver_id}/more.csv", simulate_drives(driver_id, boldness, 11)
        )
    run_pipeline(published)
    assert run_query(published.warehouse, _SCORES)[0][3] != reference_id
    assert ("reference_replaced", None) in list_open_alerts(published)


def test_a_setting_that_a_pin_overrides_is_reported(gg, published):
    gg(published, "reference", "pin")
    text = published.settings.read_text()
    published.settings.write_text(text.replace("[risk]", "[risk]\nsafe_share = 0.9"))
    run_pipeline(published)
    assert "safe_share is 0.9" in gg(published, "status")[1]


def test_a_closed_period_ignores_later_driving_and_reads_no_sample(gg, published, monkeypatch):
    last_day = simulate_drives("bold", BOLDNESS["bold"])["timestamp"].max().date()

    def score_period():
        with monkeypatch.context() as patch:
            patch.setattr(type(SAMPLES), "read", lambda *_: pytest.fail("samples were read"))
            rows = json.loads(gg(published, "scores", "--to", last_day, "--format", "json")[1])
        return {
            row["driver_id"]: (row["score_low"], row["score"], row["score_high"]) for row in rows
        }

    before = score_period()
    assert before["bold"][0] < before["bold"][1] < before["bold"][2] < 100
    later = simulate_drives("bold", 0.9)
    later = later.assign(timestamp=later["timestamp"] + pd.Timedelta(days=40))
    write_recording(published, "bold/later.csv", later)
    run_pipeline(published)
    assert score_period() == before
    rows = csv.DictReader(io.StringIO(gg(published, "scores", "--format", "csv")[1]))
    assert (
        float(next(row for row in rows if row["driver_id"] == "bold")["score"]) > before["bold"][2]
    )
    assert "after --to" in gg(published, "scores", "--from", "2024-02-02", "--to", "2024-02-01")[2]


def test_assess_scores_a_period():
    frames = [simulate_drives(key, b).assign(driver_id=key) for key, b in BOLDNESS.items()]
    later = simulate_drives("bold", 0.9).assign(driver_id="bold")
    later["timestamp"] += pd.Timedelta(days=40)
    start = later["timestamp"].min().date()
    assessment = assess(pd.concat([*frames, later]), start=str(start))
    assert assessment.scores[["driver_id", "score"]].values.tolist() == [["bold", 100]]
    assert assessment.trips["started_at"].min() >= later["timestamp"].min()
