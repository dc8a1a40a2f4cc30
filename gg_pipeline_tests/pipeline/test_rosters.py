"""Vehicles, rosters and adjustments."""

import shutil

import pandas as pd
import pytest

from gg_pipeline import assess
from gg_pipeline.pipeline import sources
from gg_pipeline.pipeline.forgetting import forget_driver
from gg_pipeline.simulation import City, Driver, simulate_driver, write_csv
from gg_pipeline_tests.data_directories import (
    BOLDNESS,
    find_files_containing,
    run_pipeline,
    run_query,
    simulate_drives,
)

VAN_DRIVERS = ("brisk", "bold")


def read_scores(directory):
    return dict(run_query(directory.warehouse, "SELECT driver_id, score FROM scores"))


def count_rows(directory, outcome):
    sql = "SELECT coalesce(sum(row_count), 0) FROM row_accounting WHERE outcome = ?"
    return run_query(directory.warehouse, sql, outcome)[0][0]


def read_notices(directory):
    return " ".join(
        text for (text,) in run_query(directory.warehouse, "SELECT message FROM notices")
    )


def move_into_vans(directory):
    """Two drivers swap two vans daily. Return the roster."""
    roster = []
    for index, driver_id in enumerate(VAN_DRIVERS):
        shutil.rmtree(directory.recordings / driver_id)
        rows = simulate_drives(driver_id, BOLDNESS[driver_id])
        for day, day_rows in rows.groupby(rows["timestamp"].dt.date):
            vehicle_id = f"van-{(day.day + index) % 2}"
            (path := directory.root / "vehicles" / vehicle_id).mkdir(parents=True, exist_ok=True)
            write_csv(day_rows, path / f"{day}.csv")
            roster.append((driver_id, vehicle_id, day, day))
    return pd.DataFrame(roster, columns=["driver_id", "vehicle_id", "start", "end"])


def publish_roster(directory, roster):
    roster.to_csv(directory.root / "assignments.csv", index=False)
    return run_pipeline(directory, confirm_removals=True)


@pytest.mark.slow
def test_drivers_who_swap_vans_score_as_from_their_own_directories(published, monkeypatch):
    expected, roster = read_scores(published), move_into_vans(published)
    publish_roster(published, roster[1:])
    assert count_rows(published, "unassigned") > 0
    assert "unassigned" in read_notices(published)

    monkeypatch.setattr(sources, "_read_file", lambda *_: pytest.fail("a recording was parsed"))
    assert list(publish_roster(published, roster)["compute_scores"].drivers) == ["brisk"]
    assert read_scores(published) == pytest.approx(expected, abs=0.1)
    assert count_rows(published, "unassigned") == 0


def test_overlapping_rows_are_named_and_scored_for_nobody(published):
    roster = move_into_vans(published)
    publish_roster(published, pd.concat([roster, roster[:1].assign(driver_id="calm-1")]))
    assert f"Lines 2 and {len(roster) + 2} overlap" in read_notices(published)
    path = published.root / "vehicles" / roster["vehicle_id"][0] / f"{roster['start'][0]}.csv"
    assert count_rows(published, "unassigned") == len(pd.read_csv(path))


@pytest.mark.slow
def test_forget_erases_a_drivers_share_of_a_vehicle(published):
    publish_roster(published, move_into_vans(published))
    rows = simulate_drives("bold", BOLDNESS["bold"])
    position = ",".join(map(str, rows.loc[500, ["latitude", "longitude"]].astype(float).round(7)))
    assert find_files_containing(published, position)
    forget_driver(published, "bold")
    (published.root / "assignments.csv").touch()
    run_pipeline(published)
    assert read_scores(published).keys() == BOLDNESS.keys() - {"bold"}
    assert find_files_containing(published, position) == []


def test_a_handover_splits_the_trip_and_no_roster_scores_the_vehicle():
    rows = simulate_driver(Driver("x"), City(), trips=1, seed=0).assign(vehicle_id="van")
    assert assess(rows).driver_status["driver_id"].tolist() == ["van"]
    handover = rows["timestamp"][len(rows) // 2].tz_localize(None)
    roster = pd.DataFrame(
        {
            "driver_id": ["a", "b"],
            "vehicle_id": "van",
            "start": [pd.Timestamp("2020-01-01"), handover],
            "end": [handover, None],
        }
    )
    trips = assess(rows, assignments=roster).trips
    assert trips[["driver_id", "vehicle_id"]].values.tolist() == [["a", "van"], ["b", "van"]]
    gap = trips["started_at"][1] - trips["ended_at"][0]
    assert pd.Timedelta(0) < gap < pd.Timedelta(minutes=1)


def test_excluding_events_raises_one_score_until_the_rows_are_removed(published):
    expected, path = read_scores(published), published.root / "adjustments.csv"
    harshest = "SELECT event_id FROM events WHERE driver_id = 'bold' ORDER BY peak_g DESC LIMIT 10"
    rows = [
        f"exclude,bold,A deer,{event_id}"
        for (event_id,) in run_query(published.warehouse, harshest)
    ]
    header = "action,driver_id,reason,event_id"
    path.write_text("\n".join([header, *rows, "exclude,bold,A typing error,e1-0000"]))
    run_pipeline(published)
    scores = read_scores(published)
    assert scores["bold"] > expected["bold"] + 1
    assert scores | {"bold": 0} == expected | {"bold": 0}
    assert run_query(published.warehouse, "SELECT count(*) FROM events WHERE excluded") == [(10,)]
    assert "Line 12 matches nothing" in read_notices(published)
    path.write_text(header)
    run_pipeline(published)
    assert read_scores(published) == expected


def test_a_trip_is_reassigned_and_a_period_excluded(published):
    trips = "SELECT driver_id, trip_id FROM trips WHERE outcome = 'kept' ORDER BY ALL"
    before = run_query(published.warehouse, trips)
    moved = before[0]
    day = simulate_drives("brisk", BOLDNESS["brisk"])["timestamp"][0].date()
    (published.root / "adjustments.csv").write_text(
        "action,driver_id,reason,trip_id,start,end,new_driver_id\n"
        f"Reassign,{moved[0]},Swapped keys,{moved[1]},,,temp\nexclude,brisk,Garage,,{day},{day},\n"
    )
    run_pipeline(published)
    after = run_query(published.warehouse, trips)
    assert set(after) - set(before) == {("temp", moved[1])}
    assert {driver_id for driver_id, _ in set(before) - set(after)} == {"bold", "brisk"}
    assert count_rows(published, "excluded") > 0
    applied = run_query(published.warehouse, "SELECT driver_id, reason FROM applied_adjustments")
    assert set(applied) == {("bold", "Swapped keys"), ("temp", "Swapped keys"), ("brisk", "Garage")}
