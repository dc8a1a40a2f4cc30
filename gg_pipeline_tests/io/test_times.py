import numpy as np
import pandas as pd
import pytest

from gg_pipeline.exceptions import InputError
from gg_pipeline_tests.io.samples import NEW_YORK, assert_matches_drive, format_csv, simulate_drive

EXPECTED = simulate_drive()


def format_local_times(frame, time_format="%Y-%m-%d %H:%M:%S", zone="Europe/Berlin"):
    return frame.assign(timestamp=frame.timestamp.dt.tz_convert(zone).dt.strftime(time_format))


@pytest.mark.parametrize(
    "time_format",
    [
        "%Y-%m-%dT%H:%M:%S+02:00", "%Y-%m-%d %H:%M:%S.%f000+0200", "%Y-%m-%d %H:%M:%S +02",
        "%Y-%m-%dT%H:%M:%S+02:00[Europe/Berlin]", "%Y-%m-%d %H:%M:%S", "%Y/%m/%d %H:%M:%S,000",
        "%Y%m%dT%H%M%S", "%Y%m%d%H%M%S", "%d.%m.%Y %H:%M:%S", "%d.%m.%y, %H.%M.%S",
        "%m/%d/%Y %I:%M:%S %p", "%d/%m/%Y %H:%M:%S", "%d-%b-%Y %H:%M:%S.000",
        "%d-juin-%Y %H:%M:%S", "%d. Juni %Y %H:%M:%S", "%B %d, %Y at %I:%M:%S\u202f%p",
        "%a %b %d %H:%M:%S GMT+02:00 %Y", "%a %b %d %H:%M:%S MESZ %Y", "%a %b %d %H:%M:%S %Y",
        "%a, %d %b %Y %H:%M:%S +0200", "%a %b %d %Y %H:%M:%S GMT+0200 (Summer Time)",
        "%H:%M:%S %d/%m/%Y", "%Y年%m月%d日 %H:%M:%S",
    ],
)  # fmt: skip
def test_time_formats(read_content, time_format):
    assert_matches_drive(
        read_content(format_csv(format_local_times(EXPECTED, time_format))), EXPECTED
    )


@pytest.mark.parametrize(
    ("text", "hour"), [("12:30:01 AM", 0), ("12:30:01 p.m.", 12), ("1:30:01 PM", 13)]
)
def test_the_twelve_hour_clock(read_content, text, hour):
    assert read_content(f"time,speed_kmh\n6/13/2025 {text},5\n").recorded_at[0].hour == hour


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("time_format", ["{}", "{}.0", "{:,}", "{:.17e}"])
def test_unix_time(read_content, unit, time_format):
    numbers = EXPECTED.timestamp.dt.as_unit(unit).astype("int64").map(time_format.format)
    assert_matches_drive(read_content(format_csv(EXPECTED.assign(timestamp=numbers))), EXPECTED)


def test_fractions_of_seconds_are_exact(read_content):
    expected = simulate_drive(step_s=0.04)
    seconds = expected.timestamp.dt.as_unit("ms").astype("int64") / 1000
    assert_matches_drive(
        read_content(format_csv(expected.assign(timestamp=seconds), sep=";", decimal=",")), expected
    )


def test_a_spreadsheets_day_numbers(read_content):
    days = (EXPECTED.timestamp - pd.Timestamp("1899-12-29 22:00Z")) / pd.Timedelta(days=1)
    assert_matches_drive(read_content(format_csv(EXPECTED.assign(timestamp=days))), EXPECTED)


@pytest.mark.parametrize(
    ("date", "time"),
    [("%Y-%m-%d", "%H:%M:%S"), ("%d/%m/%Y", "%I:%M:%S %p"), ("%Y%m%d", "%-H%M%S"), ("45821", "%T")],
)
def test_date_and_time_in_two_columns(read_content, date, time):
    frame = format_local_times(EXPECTED, time).rename(columns={"timestamp": "Time"})
    assert_matches_drive(
        read_content(format_csv(frame.assign(Date=format_local_times(EXPECTED, date).timestamp))),
        EXPECTED,
    )


@pytest.mark.parametrize(
    ("heading", "zone"),
    [("time_utc", "UTC"), ("Time (UTC-5)", "Etc/GMT+5"), ("Time [Asia/Tokyo]", "Asia/Tokyo")],
)
def test_the_heading_gives_the_zone_before_the_setting(read_content, heading, zone):
    frame = format_local_times(EXPECTED, zone=zone).rename(columns={"timestamp": heading})
    assert_matches_drive(read_content(format_csv(frame), timezone="America/Lima"), EXPECTED)


def test_the_setting_gives_the_zone_before_the_positions(read_content):
    assert_matches_drive(
        read_content(
            format_csv(format_local_times(EXPECTED, zone="America/Lima")), timezone="America/Lima"
        ),
        EXPECTED,
    )


def test_each_driver_is_local_where_they_drove(read_content):
    abroad = simulate_drive(start="2025-06-13 12:15:02", position=NEW_YORK)
    abroad.loc[0, ["latitude", "longitude"]] = 0
    rows = [
        format_local_times(EXPECTED).assign(driver_id="a"),
        format_local_times(abroad, zone="America/New_York"),
    ]
    frame = pd.concat(rows).fillna({"driver_id": "b"}).sort_index(kind="stable")
    actual = read_content(format_csv(frame), with_driver_id=True)
    assert_matches_drive(actual[actual.driver_id == "a"], EXPECTED)
    assert_matches_drive(actual[actual.driver_id == "b"], abroad)
    assert "America/New_York" in actual.attrs["notes"]


def test_rows_before_the_first_fix_take_its_zone(read_content, small_blocks):
    expected = simulate_drive(200)
    expected.loc[:150, ["latitude", "longitude"]] = np.nan
    actual = read_content(format_csv(format_local_times(expected)))
    assert_matches_drive(actual, expected)
    assert "utc_offset_s" not in actual


@pytest.mark.parametrize(
    ("written", "settings", "utc", "offset_s"),
    [
        ("2025-06-13 08:15:02", {}, "08:15:02", 0),
        ("2025-06-13 08:15:02", {"timezone": "Europe/Berlin"}, "06:15:02", 7200),
        ("2025-06-13T08:15:02-03:30", {}, "11:45:02", -12600),
        ("Fri Jun 13 08:15:02 EDT 2025", {}, "12:15:02", -14400),
        ("1749802502", {"timezone": "Europe/Berlin"}, "08:15:02", 7200),
    ],
)
def test_without_positions_the_offset_is_given(read_content, written, settings, utc, offset_s):
    actual = read_content(f"timestamp,lateral_g,longitudinal_g\n{written},0.1,0.2\n", **settings)
    assert actual.recorded_at[0] == pd.Timestamp(f"2025-06-13 {utc}Z")
    assert actual.utc_offset_s[0] == offset_s
    assert ("as written" in actual.attrs["notes"]) == (offset_s == 0)


@pytest.mark.parametrize(
    ("time_format", "order"), [("%d/%m", "day_first"), ("%m/%d", "month_first")]
)
class TestDayAndMonth:
    def test_nothing_settles_it(self, read_content, time_format, order):
        expected = simulate_drive(start="2025-04-03 10:00")
        text = format_csv(format_local_times(expected, f"{time_format}/%Y %T"))
        with pytest.raises(InputError, match="date_order"):
            read_content(text)
        assert_matches_drive(read_content(text, date_order=order), expected)

    def test_midnight_settles_it(self, read_content, time_format, order):
        expected = simulate_drive(start="2025-04-05 21:59:30")
        actual = read_content(format_csv(format_local_times(expected, f"{time_format}/%Y %T")))
        assert_matches_drive(actual, expected)
        assert order.replace("_", " ") in actual.attrs["notes"]

    def test_a_date_in_a_later_block_settles_it(
        self, read_content, small_blocks, time_format, order
    ):
        expected = pd.concat(
            [simulate_drive(start="2025-04-03 10:00"), simulate_drive(start="2025-04-25 10:00")]
        )
        assert_matches_drive(
            read_content(format_csv(format_local_times(expected, f"{time_format}/%Y %T"))), expected
        )


@pytest.mark.parametrize(
    "start", ["2025-10-26 00:59:30", "2025-10-25 23:59:30", "2025-10-26 01:59:30"]
)
@pytest.mark.parametrize("direction", [1, -1])
def test_the_order_of_rows_settles_the_repeated_hour(read_content, start, direction):
    expected = simulate_drive(start=start)[::direction]
    assert_matches_drive(read_content(format_csv(format_local_times(expected))), expected)


def test_a_drive_wholly_in_the_repeated_hour_needs_the_setting(read_content):
    expected = simulate_drive(start="2025-10-26 01:20")
    with pytest.raises(InputError, match=r"clocks go back.*timezone"):
        read_content(format_csv(format_local_times(expected)))
    assert_matches_drive(
        read_content(format_csv(format_local_times(expected)), timezone="Etc/GMT-1"), expected
    )
    actual = read_content(format_csv(format_local_times(pd.concat([EXPECTED, expected]))))
    assert_matches_drive(actual.dropna(subset="recorded_at"), EXPECTED)
    assert "clocks go back" in actual.attrs["notes"]


def test_the_skipped_spring_hour_leaves_no_gap(read_content):
    expected = simulate_drive(start="2025-03-30 00:59:30")
    assert_matches_drive(read_content(format_csv(format_local_times(expected))), expected)


@pytest.mark.parametrize(
    ("start", "note"),
    [("2005-10-28", "2025-06-13"), ("1970-01-01", "1970"), ("2150-01-01", "future")],
)
def test_odd_dates_are_kept_and_noted(read_content, start, note):
    expected = simulate_drive(start=start)
    actual = read_content(format_csv(expected))
    assert_matches_drive(actual, expected)
    assert note in actual.attrs["notes"]


@pytest.mark.parametrize(
    "bad", ["2025-02-30 10:00:00Z", "2025-06-13 25:00:00Z", "0001-01-01 00:00:00Z", ""]
)
def test_an_impossible_time_makes_its_row_unreadable(read_content, bad):
    actual = read_content(format_csv(EXPECTED.assign(timestamp=[bad, *EXPECTED.timestamp[1:]])))
    assert pd.isna(actual.recorded_at[0])
    assert_matches_drive(actual[1:], EXPECTED[1:])
