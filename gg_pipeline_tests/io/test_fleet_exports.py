"""Fleet platforms' exports, and files with unusual times, units and headings."""

import json

import numpy as np
import pandas as pd
import pytest

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import limits
from gg_pipeline.schemas.recordings import UNDATED_BEFORE_S
from gg_pipeline_tests.io.samples import (
    assert_matches_drive,
    create_zip,
    format_csv,
    format_gpx,
    format_nmea_position,
    read_path,
    simulate_drive,
)

DRIVE = simulate_drive()
ROWS = [
    (row.timestamp.isoformat(), row.latitude, row.longitude, row.speed_kmh)
    for row in DRIVE.itertuples()
]
# By platform: its records, and the document that its API wraps them in.
EXPORTS = {
    "Geotab": (
        [
            {"dateTime": t, "device": {"id": "b1"}, "latitude": y, "longitude": x, "speed": v}
            for t, y, x, v in ROWS
        ],
        lambda records: {"result": records, "jsonrpc": "2.0"},
    ),
    "Samsara": (
        [
            {
                "time": t,
                "latitude": y,
                "longitude": x,
                "speedMilesPerHour": v / 1.609344,
                "id": "b1",
            }
            for t, y, x, v in ROWS
        ],
        lambda records: {"data": [{"id": "b1", "gps": [{**r, "id": None} for r in records]}]},
    ),
    "Motive": (
        [
            {"located_at": t, "lat": y, "lon": x, "speed": v / 1.609344, "driver": {"id": "b1"}}
            for t, y, x, v in ROWS
        ],
        lambda records: {"vehicle_locations": [{"vehicle_location": r} for r in records]},
    ),
    "Traccar": (
        [
            {
                "deviceId": "b1",
                "serverTime": "2025-07-01T00:00:00Z",
                "fixTime": t,
                "valid": True,
                "latitude": y,
                "longitude": x,
                "speed": v / 1.852,
            }
            for t, y, x, v in ROWS
        ],
        lambda records: records,
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_a_platforms_export_as_csv_json_and_json_lines(read_content, name):
    records, wrap_records = EXPORTS[name]
    for text in (
        format_csv(pd.json_normalize(records)),
        json.dumps(wrap_records(records), indent=1),
        "\n".join(["// A comment", *map(json.dumps, records)]),
    ):
        rows = read_content(text, with_driver_id=True)
        assert_matches_drive(rows, DRIVE)
        assert set(rows["driver_id" if name == "Motive" else "vehicle_id"]) == {"b1"}


def test_geojson_points(read_content):
    features = [
        {
            "geometry": {"type": "Point", "coordinates": [x, y]},
            "properties": {"time": t, "speed_kmh": v},
            "type": "Feature",
        }
        for t, y, x, v in ROWS
    ]
    document = {"type": "FeatureCollection", "features": features}
    assert_matches_drive(read_content(json.dumps(document)), DRIVE)


def test_json_that_is_too_deep_or_too_large_is_refused(read_content, monkeypatch):
    with pytest.raises(InputError, match="nest"):
        read_content('{"a":' * 5000 + "1" + "}" * 5000)
    monkeypatch.setattr(limits, "JSON_DOCUMENT_BYTES", 1000)
    records = EXPORTS["Traccar"][0]
    with pytest.raises(InputError, match="limit"):
        read_content(json.dumps({"data": records * 50}, indent=1))
    assert len(read_content("\n".join(map(json.dumps, records * 50)))) == 50 * len(records)


def test_elapsed_times_take_their_start_from_the_preamble_or_a_side_file(read_content):
    elapsed = DRIVE.assign(timestamp=np.arange(len(DRIVE)))
    text = format_csv(elapsed.rename(columns={"timestamp": "Time (sec)"}))
    assert_matches_drive(read_content(f"# StartTime = 06/13/2025 08:15:02.0000 AM\n{text}"), DRIVE)
    start_s = DRIVE["timestamp"][0].timestamp()
    events = f'"event","experiment time","system time"\n"START",0,{start_s}\n'
    assert_matches_drive(
        read_content(create_zip({"Location.csv": text, "meta/time.csv": events})), DRIVE
    )


def test_elapsed_times_with_no_start_are_separate_undated_drives(read_content):
    drives = [simulate_drive(rows).assign(timestamp=np.arange(rows)) for rows in (60, 70)]
    first, second = (read_content(format_csv(drive))["recorded_at"] for drive in drives)
    assert abs(first[0] - second[0]) > pd.Timedelta(days=1)
    assert max(first.max(), second.max()).timestamp() < UNDATED_BEFORE_S


def test_compact_dates_units_in_cells_and_degrees_with_minutes(read_content):
    positions = [format_nmea_position(row).split(",") for row in DRIVE.itertuples()]
    table = pd.DataFrame(positions, columns=["lat", "N/S", "lon", "E/W"]).assign(
        date=DRIVE["timestamp"].dt.strftime("%y%m%d"),
        utc_time=DRIVE["timestamp"].dt.strftime("%H%M%S").astype(int),
        speed=DRIVE["speed_kmh"].map("{} km/h".format),
    )
    assert_matches_drive(read_content(format_csv(table) + "\0" * 500), DRIVE)


@pytest.mark.parametrize(
    ("zone", "position", "expected_hour"),
    [
        ("PST", (14.6, 121.0), 0),
        ("PST", (34.0, -118.2), 16),
        ("America/New_York", (34.0, -118.2), 13),
    ],
)
def test_a_zone_in_the_value(read_content, zone, position, expected_hour):
    drive = simulate_drive(start="2025-01-13 08:15", position=position)
    drive["timestamp"] = drive["timestamp"].dt.strftime(f"%Y-%m-%d %H:%M:%S {zone}")
    assert read_content(format_csv(drive))["recorded_at"][0].hour == expected_hour


def test_near_miss_headings_are_read_or_named(read_content):
    renamed = DRIVE.rename(
        columns={"latitude": "Latitude / Y Position (Degrees)", "timestamp": "located_at"}
    )
    rows = read_content(format_csv(renamed.assign(**{"GPS LatAcc": 0.1, "Unit azimuth": 5})))
    assert_matches_drive(rows, DRIVE)
    assert "lateral_g" in rows
    assert 'heading_deg = "Unit azimuth"' in rows.attrs["notes"]


def test_validity_provider_and_accuracy_columns(read_content):
    marked = DRIVE.assign(valid=True, provider="gps", accuracy=4.0)
    marked.loc[1, "valid"], marked.loc[2, "provider"], marked.loc[3, "accuracy"] = (
        False,
        "network",
        -1,
    )
    rows = read_content(format_csv(marked))
    assert np.flatnonzero(~rows["is_satellite_fix"]).tolist() == [1, 2, 3]
    assert rows["accuracy_m"].count() == len(DRIVE) - 1


def test_gpx_speed_in_kmh_is_found_from_the_positions(read_content):
    text = format_gpx(DRIVE.assign(speed_kmh=DRIVE["speed_kmh"] * 3.6))
    assert_matches_drive(read_content(text), DRIVE)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('<?xml version="1.0"?><kml xmlns="x"><Document/></kml>', "KML"),
        ('<?xml version="1.0"?><TrainingCenterDatabase/>', "TCX"),
        (b"\x0e\x10\x00\x00\x00\x00\x00\x00.FIT\x00\x00" + bytes(range(200)), "FIT"),
    ],
)
def test_an_unsupported_format_is_named(read_content, content, name):
    with pytest.raises(InputError, match=name):
        read_content(content)


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("iana_zone_in_value.csv", "recorded_at", pd.Timestamp("2025-06-03 12:15Z")),
        ("torque_manila.csv", "recorded_at", pd.Timestamp("2025-06-03 00:15Z")),
        ("gpx_kmh.gpx", "speed_mps", pytest.approx(40 / 3.6)),
    ],
)
def test_example_files(real_data, name, column, expected):
    if not (path := real_data.parent / "cases" / "files" / name).is_file():
        pytest.skip(f"no example file at {path}")
    assert read_path(path)[column][0] == expected
