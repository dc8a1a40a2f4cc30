from contextlib import suppress
from datetime import datetime
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import (
    read_assignments,
    read_crashes,
    read_drivers,
    read_speed_signs,
    read_table,
)
from gg_pipeline.settings import ReadingSettings
from gg_pipeline_tests.io.samples import (
    assert_matches_drive,
    create_zip,
    format_csv,
    format_gpx,
    format_nmea,
    read_path,
    simulate_drive,
)  # fmt: skip

EXPECTED = simulate_drive(25)
FILES = {
    "csv": format_csv(EXPECTED).encode(),
    "european": format_csv(
        EXPECTED, sep=";", decimal=",", date_format="%d.%m.%Y %T", quoting=1
    ).encode(),
    "gpx": format_gpx(EXPECTED).encode(),
    "nmea": format_nmea(EXPECTED).encode(),
    "parquet": EXPECTED.to_parquet(),
    "zip": create_zip({"a.csv": format_csv(EXPECTED)}),
}
EDITS = st.lists(
    st.tuples(
        st.floats(0, 1),
        st.integers(0, 30),
        st.binary(max_size=4) | st.text(',;"\n\r -.:e90\0', max_size=4).map(str.encode),
    ),
    min_size=1,
    max_size=4,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "file"


def apply_edits(content, edits):
    for share, deleted_count, inserted in edits:
        at = int(share * len(content))
        content = content[:at] + inserted + content[at + deleted_count :]
    return content


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=60)
@given(edits=EDITS)
def test_a_damaged_recording_gives_timed_rows_or_a_message(path, name, edits):
    path.write_bytes(apply_edits(FILES[name], edits))
    with suppress(InputError):
        assert read_path(path).recorded_at.notna().any()


@pytest.mark.parametrize(
    "reader",
    [
        read_table,
        read_drivers,
        read_speed_signs,
        *(partial(read, settings=ReadingSettings()) for read in (read_crashes, read_assignments)),
    ],
)
@given(edits=EDITS)
def test_a_damaged_table_gives_a_frame_or_a_message(path, reader, edits):
    text = b"driver_id,crashes,latitude,longitude,limit_kmh\na,1,48.1,11.5,50\nb,0,48.2,11.6,30\n"
    path.write_bytes(apply_edits(text, edits))
    with suppress(InputError):
        table = reader(path)
        assert len((table[0] if isinstance(table, tuple) else table).columns)


@given(
    start=st.datetimes(datetime(1981, 1, 1), datetime(2060, 1, 1)),  # noqa: DTZ001
    time_format=st.sampled_from(
        ["%FT%T.%f%z", "%d %b %Y %I:%M:%S.%f %p %z", "%Y/%-m/%-d %-H:%M:%S,%f%z"]
    ),
    zone=st.sampled_from(["UTC", "Asia/Kathmandu", "America/St_Johns", "Pacific/Auckland"]),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    columns=st.permutations(EXPECTED.columns.tolist()),
)
def test_any_dialect_gives_back_the_drive(
    path, start, time_format, zone, separator, decimal, encoding, columns
):
    expected = simulate_drive(25, start=start)
    written = expected.assign(
        timestamp=expected.timestamp.dt.tz_convert(zone).dt.strftime(time_format)
    )
    path.write_bytes(format_csv(written[columns], sep=separator, decimal=decimal).encode(encoding))
    assert_matches_drive(read_path(path), expected)


@given(kept=st.integers(200, len(FILES["nmea"])))
def test_half_a_file_never_gives_a_wrong_row(path, kept):
    for content in (format_csv(EXPECTED, float_format="%.6f").encode(), FILES["nmea"]):
        path.write_bytes(content[:kept])
        actual = read_path(path).dropna(subset=["recorded_at", "speed_mps"])
        assert_matches_drive(actual, EXPECTED[: len(actual)])
