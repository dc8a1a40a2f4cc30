"""drivers.csv, assignments.csv, adjustments.csv and dated crashes."""

from datetime import date

import pandas as pd
import pytest

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import read_adjustments, read_assignments, read_crashes, read_drivers
from gg_pipeline.settings import ReadingSettings

SETTINGS = ReadingSettings()


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ("2025-06-13", "2025-06-13", ("2025-06-13", "2025-06-14", True)),
        ("13.06.2025", "14.6.25", ("2025-06-13", "2025-06-15", True)),
        (
            "06/03/2025 8:00 AM",
            "06/13/2025 5:30 PM",
            ("2025-06-03 08:00", "2025-06-13 17:30", True),
        ),
        ("2025-06-13T08:00+02:00", "", ("2025-06-13 06:00", "NaT", False)),
        ("45821", "45821", ("2025-06-13", "2025-06-14", True)),
        ("2025-06-13 00:00:00", "2025-06-13 00:00:00", ("2025-06-13", "2025-06-14", True)),
    ],
)
def test_spans_are_half_open_and_an_end_date_is_included(write_file, start, end, expected):
    text = f"Roster\n\nDriver;Vehicle;From;To\n007;van 1;{start};{end}\n"
    rows, problems = read_assignments(write_file(text), SETTINGS)
    assert problems == []
    assert rows[["driver_id", "vehicle_id", "line"]].values.tolist() == [["007", "van 1", 4]]
    assert rows[["start", "end", "is_start_local"]].values.tolist() == [
        [*map(pd.Timestamp, expected[:2]), expected[2]]
    ]


def test_an_ambiguous_date_order_is_refused_until_it_is_set(write_file):
    path = write_file("driver_id,vehicle_id,start,end\na,v,03/04/2025,\n")
    with pytest.raises(InputError, match="date_order"):
        read_assignments(path, SETTINGS)
    rows, _ = read_assignments(path, ReadingSettings(date_order="day_first"))
    assert rows["start"].item() == pd.Timestamp("2025-04-03")


def test_bad_roster_rows_are_named_and_the_others_kept(write_file):
    lines = [
        "a,v,2025-06-01,",
        ",v,2025-06-01,",
        "b,w,soon,",
        "c,x,2025-06-05,2025-06-01",
        "d,y,,,1",
    ]
    text = "\n".join(["driver_id,vehicle_id,start,end", *lines])
    rows, problems = read_assignments(write_file(text), SETTINGS)
    assert rows["driver_id"].tolist() == ["a"]
    assert [problem[:6] for problem in problems] == ["Line 3", "Line 4", "Line 5", "Line 6"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("delete,a,e1,,,,", "neither exclude nor reassign"),
        ("exclude,a,,,,,", "exactly one"),
        ("exclude,a,e1,t1,,,", "exactly one"),
        ("exclude,a,,,2025-06-01,,", "both start and end"),
        ("reassign,a,,t1,,,", "no new driver"),
    ],
)
def test_a_bad_adjustment_is_named(write_file, line, cause):
    header = "action,driver_id,event_id,trip_id,start,end,new_driver_id"
    rows, problems = read_adjustments(write_file(f"{header}\n{line}\nEXCLUDE,a,e2,,,,\n"), SETTINGS)
    assert rows[["action", "event_id"]].values.tolist() == [["exclude", "e2"]]
    assert len(problems) == 1
    assert problems[0].startswith("Line 2")
    assert cause in problems[0]


def test_drivers_from_a_frame_with_numeric_ids():
    frame = pd.DataFrame({"driver_id": [1.0, 2.0, 2.0], "Full name": ["Zoë", None, "x"]})
    rows, problems = read_drivers(frame)
    assert rows.fillna("").values.tolist() == [["1", "Zoë", ""], ["2", "", ""]]
    assert "Line 4" in problems[0]


def test_groups_ignore_letter_case(write_file):
    rows, _ = read_drivers(write_file("driver_id,group\na,North\nb,NORTH\nc,\n"))
    assert rows["group"].fillna("").tolist() == ["North", "North", ""]


def test_dated_crashes(write_file):
    crashes = read_crashes(
        write_file("Driver,Crash date\na,13 June 2025\na,2025-07-01\nb,\n"), SETTINGS
    )
    assert crashes.values.tolist() == [
        ["a", 1, date(2025, 6, 13)],
        ["a", 1, date(2025, 7, 1)],
        ["b", 0, None],
    ]
