import gzip

import numpy as np
import pandas as pd
import pytest

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import read_recording
from gg_pipeline.schemas.recordings import RAW_RECORDINGS
from gg_pipeline.settings import ReadingSettings
from gg_pipeline_tests.io.samples import (
    assert_matches_drive,
    collect_batches,
    format_csv,
    simulate_drive,
)

EXPECTED = simulate_drive()
TEXT = format_csv(EXPECTED)
HEADER, *LINES = TEXT.splitlines()
IDS = ["007", "NA", "O'Brien", "José Núñez", "a,b", "null", "1e5", "Юрий", 'the "boss"', "-"]


def join_lines(*lines):
    return "\n".join(lines) + "\n"


CSV_VARIANTS = {
    "plain": TEXT,
    "semicolons and decimal commas": format_csv(EXPECTED, sep=";", decimal=","),
    "quoted decimal commas": format_csv(EXPECTED, decimal=","),
    "tabs": format_csv(EXPECTED, sep="\t"),
    "bars": format_csv(EXPECTED, sep="|"),
    "aligned by spaces": TEXT.replace(" ", "T").replace(",", "   "),
    "padded": TEXT.replace(",", " , "),
    "all quoted": format_csv(EXPECTED, quoting=1),
    "windows": ("\ufeff" + TEXT.replace("\n", "\r\n")).encode(),
    "old mac": TEXT.replace("\n", "\r"),
    "utf-16": format_csv(EXPECTED, sep="\t").encode("utf-16"),
    "utf-16 unmarked": TEXT.encode("utf-16-be"),
    "code page": TEXT.replace("latitude", "Latitude (°)").encode("cp1252"),
    "gzip": gzip.compress(TEXT.encode()),
    "titles": "sep=,\nTime, speed and more\n\nExported,2025-06-14\n" + TEXT,
    "units row": join_lines("Time,Lat,Lng,Speed", ",deg,deg,[km/h]", *LINES),
    "synonyms": join_lines("DATETIME,GPS Latitude,long,Speed (Km/h)", *LINES),
    "commented header": "# " + TEXT,
    "separator after rows": join_lines(HEADER, *(line + "," for line in LINES)),
    "separator after header": join_lines(HEADER + ",", *LINES),
    "header again": join_lines(HEADER, *LINES[:20], HEADER, *LINES[20:]),
    "other header": format_csv(EXPECTED[:20]) + format_csv(EXPECTED[20:].iloc[:, ::-1], sep=";"),
    "blanks and remarks": join_lines(
        HEADER, *LINES[:5], "", ",,,", "# pit", *LINES[5:], "Total,,,9"
    ),
    "no final line end": TEXT.rstrip(),
    "zeros at the end": TEXT + "\0" * 500,
    "index column": EXPECTED.to_csv(),
    "note of two lines": format_csv(EXPECTED.assign(note=["one\ntwo", '5" nail'] + [""] * 58)),
}


@pytest.mark.parametrize("content", CSV_VARIANTS.values(), ids=CSV_VARIANTS)
def test_the_way_a_file_was_saved_changes_nothing(read_content, content):
    assert_matches_drive(read_content(content), EXPECTED)


@pytest.mark.parametrize("name", ["plain", "utf-16", "gzip", "old mac", "header again", "titles"])
def test_nor_does_the_size_of_the_blocks(read_content, small_blocks, name):
    assert_matches_drive(read_content(CSV_VARIANTS[name]), EXPECTED)


def test_batches_are_bounded_and_have_the_declared_types(write_file, small_blocks):
    frame = simulate_drive(600).assign(
        heading_deg=1, lateral_g=0, accel_z_mps2=9.80665, speed_limit_kmh=50
    )
    recording = read_recording(
        write_file(format_csv(frame)), ReadingSettings(), with_driver_id=False
    )
    batches = list(recording.batches)
    assert max(map(len, batches)) < 50
    assert sum(map(len, batches)) == 600
    assert all(
        field == RAW_RECORDINGS.arrow_schema.field(field.name) for field in batches[0].schema
    )
    assert batches[0]["accel_z_g"][0].as_py() == pytest.approx(1)
    assert recording.notes == []


def test_a_column_map_names_what_is_not_recognised(read_content):
    text = join_lines("Wann,Y,X,Tempo", *LINES)
    with pytest.raises(InputError, match=r"no timestamp column.*'Wann'.*reading\.columns"):
        read_content(text)
    columns = {"timestamp": "wann", "latitude": "Y", "longitude": "X", "speed_kmh": "Tempo"}
    assert_matches_drive(read_content(text, columns=columns), EXPECTED)


def test_lat_and_long_with_g_are_accelerations(read_content):
    actual = read_content(
        "time,lat,long,Lat (g),long_g,speed_accuracy\n1749795302,48.1,11.5,0.25,-0.5,3\n"
    )
    assert actual.iloc[0, 1:].to_dict() == {
        "latitude_deg": 48.1, "longitude_deg": 11.5, "lateral_g": 0.25, "longitudinal_g": -0.5,
    }  # fmt: skip


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_driver_ids_stay_text(read_content, encoding):
    frame = EXPECTED.assign(driver_id=[*IDS, "", " "] * 5)
    actual = read_content(format_csv(frame).encode(encoding), with_driver_id=True)
    assert list(actual.driver_id[:10]) == IDS
    assert actual.driver_id[10:12].isna().all()


def test_an_accent_late_in_a_windows_file(read_content, small_blocks):
    frame = EXPECTED.assign(driver_id=["Ann"] * 59 + ["José Núñez"])
    actual = read_content(format_csv(frame).encode("cp1252"), with_driver_id=True)
    assert actual.driver_id.iloc[-1] == "José Núñez"


def test_another_drivers_id_in_a_drivers_directory_is_noted(write_file):
    path = write_file(format_csv(EXPECTED.assign(driver_id="b")))
    for driver_id, expected in (("a", True), ("b", False)):
        recording = read_recording(
            path, ReadingSettings(), with_driver_id=False, expected_driver_id=driver_id
        )
        assert ("names 'b'" in collect_batches(recording).attrs["notes"]) == expected


def test_a_fleet_file_needs_driver_ids(read_content):
    with pytest.raises(InputError, match="no driver_id or vehicle_id column"):
        read_content(TEXT, with_driver_id=True)


@pytest.mark.parametrize(
    "malformed_line",
    [
        LINES[7].replace(",", ",1,", 1),
        LINES[7][:33],
        "rubbish",
        LINES[7].replace(",", ',"', 1),
        LINES[7].rpartition(",")[0] + ',"51',
        "soon,48.1,11.5,50",
    ],
)
def test_a_broken_row_is_counted_and_harms_no_other(read_content, malformed_line):
    actual = read_content(join_lines(HEADER, *LINES[:7], malformed_line, *LINES[8:]))
    assert len(actual) == 60
    assert_matches_drive(actual.dropna(subset="recorded_at"), EXPECTED.drop(7))


@pytest.mark.parametrize("deleted_count", range(1, 30, 2))
def test_a_cut_off_last_line_is_unreadable(read_content, deleted_count):
    actual = read_content(format_csv(EXPECTED, float_format="%.6f").rstrip()[:-deleted_count])
    assert len(actual) == 60
    assert_matches_drive(actual.dropna(subset="recorded_at"), EXPECTED[:-1])


def test_a_stray_word_loses_only_its_cell(read_content):
    frame = EXPECTED.astype({"speed_kmh": object})
    frame.loc[3:5, "speed_kmh"] = ["error", "∞", "inf"]
    actual = read_content(format_csv(frame))
    assert list(actual.speed_mps.isna().to_numpy().nonzero()[0]) == [3, 4, 5]
    assert actual.recorded_at.notna().all()
    assert "speed_kmh" in actual.attrs["notes"]


@pytest.mark.parametrize(
    ("north", "east"),
    [("33.5S", "70.25W"), ("S 33.5", "W70.25"), ("33°30'00\"S", "70°15′W"), ("−33,5", "289.75")],
)
def test_position_formats(read_content, north, east):
    actual = read_content(
        format_csv(pd.DataFrame({"time": [1749795302], "lat": [north], "lon": [east]}))
    )
    assert (actual.latitude_deg[0], actual.longitude_deg[0]) == (-33.5, -70.25)


def test_hemispheres_in_columns_of_their_own(read_content):
    actual = read_content("time,lat,N/S,lon,E/W\n1749795302,33.5,S,70.25,W\n")
    assert (actual.latitude_deg[0], actual.longitude_deg[0]) == (-33.5, -70.25)


@pytest.mark.parametrize(
    ("column", "damage", "cause"),
    [
        ("timestamp", lambda _: "1,51336E+12", "rounded the times"),
        ("timestamp", lambda _: 1513360000000, "lost their seconds"),
        ("timestamp", lambda at: f"{at:%d/%m/%Y %H:%M}", "lost their seconds"),
        ("timestamp", lambda at: f"{at:%M:%S}.0", "cut the times"),
        ("timestamp", lambda at: f"{at:%H:%M:%S}", "not a date with a time"),
        ("latitude", lambda deg: f"{-round(deg * 1e6):,}".replace(",", "."), "thousands mark"),
        ("longitude", lambda deg: round(deg * 1e6), "thousands mark"),
        ("speed_kmh", lambda kmh: "12. Mai" if kmh < 52 else kmh, "overwritten numbers"),
        ("speed_kmh", lambda kmh: f"about {kmh}", "where numbers belong"),
    ],
)
def test_damage_is_rejected_with_its_cause(read_content, column, damage, cause):
    with pytest.raises(InputError, match=cause):
        read_content(format_csv(EXPECTED.assign(**{column: EXPECTED[column].map(damage)}), sep=";"))


def test_unquoted_decimal_commas_between_commas_are_rejected(read_content):
    with pytest.raises(InputError, match="4 headings but 7 cells"):
        read_content(TEXT.replace(".", ","))


def test_a_constant_that_marks_a_missing_fix_is_not_damage(read_content):
    actual = read_content(
        format_csv(EXPECTED.assign(latitude=np.where(EXPECTED.index < 30, 999, EXPECTED.latitude)))
    )
    assert actual.latitude_deg.isna().sum() == 30


def test_a_stray_nul_does_not_change_the_encoding(read_content):
    rows = simulate_drive().assign(driver_id=["José\0"] + ["José"] * 59)
    actual = read_content(format_csv(rows), with_driver_id=True)
    assert set(actual["driver_id"][1:]) == {"José"}
