import gzip
import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gg_pipeline.exceptions import InputError
from gg_pipeline.geodesy import GRAVITY_MPS2, compute_displacement_m
from gg_pipeline_tests.io.samples import (
    assert_matches_drive,
    create_zip,
    format_csv,
    format_gga,
    format_gpx,
    format_nmea,
    format_rmc,
    format_sentence,
    read_path,
    simulate_drive,
)  # fmt: skip

EXPECTED = simulate_drive()


@pytest.mark.parametrize(
    "convert_type",
    [
        lambda at: at,
        lambda at: at.dt.tz_convert("Asia/Tokyo").dt.as_unit("ns"),
        lambda at: at.dt.tz_convert("Europe/Berlin").dt.tz_localize(None).dt.as_unit("ms"),
        lambda at: at.astype(str).astype("category"),
        lambda at: at.dt.as_unit("ns").astype("int64"),
    ],
)
def test_parquet(read_content, convert_type):
    frame = EXPECTED.assign(
        timestamp=convert_type(EXPECTED.timestamp), driver_id=7, extra=[[1]] * 60
    )
    actual = read_content(frame.to_parquet(), with_driver_id=True)
    assert_matches_drive(actual, EXPECTED)
    assert set(actual.driver_id) == {"7"}


def test_parquet_with_decimals_and_a_time_index(read_content):
    table = pa.Table.from_pandas(EXPECTED.set_index("timestamp"))
    table = table.set_column(2, "speed_kmh", table["speed_kmh"].cast(pa.decimal128(6, 2)))
    pq.write_table(table, file := io.BytesIO())
    assert_matches_drive(read_content(gzip.compress(file.getvalue())), EXPECTED)


def test_workbook_with_a_cover_a_title_and_two_sheets(read_content):
    format_local_times = EXPECTED.timestamp.dt.tz_convert("Europe/Berlin").dt.tz_localize(None)
    whole = EXPECTED.assign(timestamp=format_local_times, driver_id="007")
    split = whole.drop(columns="timestamp").assign(
        date=format_local_times.dt.date, time=format_local_times.dt.time, driver_id=7
    )
    with pd.ExcelWriter(file := io.BytesIO()) as book:
        pd.DataFrame({"Fleet report": ["June"]}).to_excel(book, sheet_name="Cover", index=False)
        whole[:30].to_excel(book, sheet_name="One", index=False, startrow=2, startcol=1)
        split[30:].to_excel(book, sheet_name="Two", index=False)
    actual = read_content(file.getvalue(), with_driver_id=True)
    assert_matches_drive(actual, EXPECTED)
    assert list(actual.driver_id) == ["007"] * 30 + ["7"] * 30
    assert "Cover" in actual.attrs["notes"]


def test_zip_of_several_formats(read_content):
    members = {
        "a/1.csv.gz": gzip.compress(format_csv(EXPECTED[:20]).encode()),
        "a/2.gpx": format_gpx(EXPECTED[20:]),
        "__MACOSX/a/._1.csv": b"\0\5",
        "readme.txt": "Hello",
    }
    actual = read_content(create_zip(members))
    assert_matches_drive(actual, EXPECTED)
    assert "readme.txt" in actual.attrs["notes"]
    assert "MACOSX" not in actual.attrs["notes"]


@pytest.mark.parametrize(
    "speed", ["<speed>{}</speed>", "<extensions><x:speed>{}</x:speed></extensions>"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_gpx(read_content, speed, encoding):
    actual = read_content(format_gpx(EXPECTED, speed).encode(encoding))
    assert_matches_drive(actual, EXPECTED)
    assert actual.attrs["format"] == "GPX"


def test_a_gpx_route_is_rejected(read_content):
    with pytest.raises(InputError, match="planned route"):
        read_content('<gpx><rte><rtept lat="1" lon="2"/></rte></gpx>')


@pytest.mark.parametrize("prefix", ["", "[1749795302000]"])
def test_nmea_at_25_hz_through_midnight(read_content, prefix):
    expected = simulate_drive(start="2025-06-13 23:59:59", step_s=0.04, position=(-33.4, -70.6))
    actual = read_content(format_nmea(expected).replace("$", f"\n{prefix}$"))
    assert_matches_drive(actual, expected)
    assert actual.heading_deg.isna().all()


def test_nmea_faults(read_content):
    lines = [format_rmc(row, "GN") for row in EXPECTED.itertuples()]
    lines[3] = lines[3].replace(",N,", ",S,")
    lines[5] = format_sentence(lines[5][1:-3].replace(",A,", ",V,"))
    lines[-1] = lines[-1][:-4]
    actual = read_content("\n".join(["4,N,0*11", format_sentence("GPGSV,1,1,00"), *lines]))
    assert len(actual) == 60
    assert actual.recorded_at.isna().sum() == 2
    assert_matches_drive(actual.dropna(subset="latitude_deg"), EXPECTED.drop([3, 5, 59]))


def test_gga_takes_its_date_from_elsewhere(read_content):
    expected = simulate_drive(start="2025-06-13 23:59:30")
    rows = list(expected.itertuples())
    alone = "\n".join(map(format_gga, rows))
    for text in (f"{format_rmc(rows[0])}\n{alone}", f"[1749859170000]{alone}"):
        assert list(read_content(text).recorded_at) == list(expected.timestamp)
    with pytest.raises(InputError, match="gives the date"):
        read_content(alone)


def format_torque_log(device="%d-%b-%Y %H:%M:%S.%f", fixes=True):
    """Five rows to a fix, from a phone whose clock is 41 s ahead."""
    header = (
        "GPS Time, Device Time, Longitude, Latitude,GPS Speed (Meters/second), Altitude, Bearing,"
        " G(x), G(y), G(z), G(calibrated),Speed (OBD)(mph),Trip average speed(km/h)"
    )
    lines = []
    for row in EXPECTED.itertuples():
        at = row.timestamp.tz_convert("Europe/Berlin")
        fix = f"{at:%a %b %d %H:%M:%S} GMT+02:00 2025" if fixes else "-"
        position = f"{row.longitude},{row.latitude},{row.speed_kmh / 3.6}" if fixes else "-,-,-"
        for part in range(5):
            phone = (at + pd.Timedelta(seconds=41.1 + part / 5)).strftime(device)[:-5]
            lines.append(
                f"{fix},{phone},{position},∞,90,0,9.80665,0,0,{row.speed_kmh / 1.609344},3"
            )
    return "\n".join([header, *lines[:100], header, *lines[100:], ""])


@pytest.mark.parametrize("device", ["%d-%b-%Y %H:%M:%S.%f", "%d-六月-%Y %H:%M:%S.%f", "%M:%S.%f"])
def test_torque_is_timed_by_the_gps_and_spaced_by_the_phone(read_content, device):
    actual = read_content(format_torque_log(device))
    assert actual.attrs["format"] == "Torque Pro"
    assert_matches_drive(actual.dropna(subset="latitude_deg"), EXPECTED)
    assert set(actual.recorded_at.diff()[1:]) == {pd.Timedelta(seconds=0.2)}
    np.testing.assert_allclose(actual.accel_y_g, 1)


def test_torque_without_positions_uses_the_phone_and_the_engine(read_content):
    actual = read_content(
        format_torque_log("%d-juin-%Y %H:%M:%S.%f", fixes=False), timezone="Europe/Berlin"
    )
    assert actual.recorded_at[0] == EXPECTED.timestamp[0] + pd.Timedelta(seconds=41.1)
    np.testing.assert_allclose(actual.speed_mps[::5], EXPECTED.speed_kmh / 3.6, rtol=1e-6)
    with pytest.raises(InputError, match="cut the times"):
        read_content(format_torque_log("%M:%S.%f", fixes=False))


def test_old_torque_logs(read_content):
    actual = read_content(
        "GPS Time, Device Time, Longitude, Latitude,GPS Speed(km/h), Gravity X(G), Gravity Y(G)\n"
        "Fri Jun 13 08:15:02 EDT 2025,13-Jun-2025 08:15:01.120,-74.0,40.7,36,0.25,1\n"
    )
    assert actual.recorded_at[0] == pd.Timestamp("2025-06-13 12:15:02Z")
    assert (actual.speed_mps[0], actual.accel_x_g[0]) == (10, 0.25)


def test_sensor_logger_as_a_directory_and_as_a_zip(read_content, tmp_path):
    ns = EXPECTED.timestamp.dt.as_unit("ns").astype("int64")
    fixes = EXPECTED[["longitude", "latitude"]].assign(
        time=ns, speedAccuracy=1, speed=EXPECTED.speed_kmh / 3.6
    )
    axes = pd.DataFrame(
        {"time": ns + 10**7, "seconds_elapsed": 0, "z": GRAVITY_MPS2, "y": 0, "x": -1}
    )
    files = {
        "Location.csv": format_csv(fixes),
        "TotalAcceleration.csv": format_csv(axes),
        "Accelerometer.csv": format_csv(axes.assign(z=0)),
        "Gyroscope.csv": format_csv(axes.assign(z=5)),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    for actual in (
        read_path(tmp_path),
        read_content(create_zip({f"day/{name}": files[name] for name in files})),
    ):
        assert actual.attrs == {"format": "Sensor Logger", "notes": ""}
        assert_matches_drive(actual[:60], EXPECTED)
        assert list(actual.recorded_at[60:]) == list(EXPECTED.timestamp + pd.Timedelta("10ms"))
        np.testing.assert_allclose(
            actual[60:][["accel_x_g", "accel_z_g"]], [[-1 / GRAVITY_MPS2, 1]] * 60
        )


def resample_per_second(actual, column):
    at_s = (actual.recorded_at - actual.recorded_at[0]).dt.total_seconds()
    known = actual[column].notna()
    return np.interp(np.arange(at_s.max()), at_s[known], actual[column][known])


def compute_steps_m(actual):
    north, east = (
        resample_per_second(actual, "latitude_deg"),
        resample_per_second(actual, "longitude_deg"),
    )
    return compute_displacement_m(north[:-1], east[:-1], north[1:], east[1:])


@pytest.mark.parametrize(
    ("directory", "name", "start", "rows", "lateral"),
    [
        ("trackaddict", "TrackAddict", "2019-06-05 11:28:31Z", 25198, "accel_x_g"),
        ("racechrono", "RaceChrono", "2025-12-31 03:13:17.44Z", 3850, "lateral_g"),
    ],
)
def test_real_lap_timers_agree_with_their_positions(
    real_data, directory, name, start, rows, lateral
):
    actual = read_path(next((real_data / "exports" / directory).glob("*.csv")))
    assert actual.attrs == {"format": name, "notes": ""}
    assert (actual.recorded_at[0], actual.recorded_at.count(), len(actual)) == (
        pd.Timestamp(start),
        rows,
        rows,
    )
    east, north = compute_steps_m(actual)
    speed_mps = np.hypot(east, north)
    ratio = resample_per_second(actual, "speed_mps")[1:][speed_mps > 10] / speed_mps[speed_mps > 10]
    # The phone in the TrackAddict log had fixes of 20 m accuracy, which lengthen its path.
    assert np.median(ratio) == pytest.approx(1, abs=0.1)
    left_g = (east[:-1] * north[1:] - north[:-1] * east[1:]) / speed_mps[1:].clip(3) / GRAVITY_MPS2
    assert 0.6 < np.polyfit(left_g, resample_per_second(actual, lateral)[1:-1], 1)[0] < 1.2


def test_real_track_addict_fixes_match_a_plain_reading(real_data):
    path = next((real_data / "exports" / "trackaddict").glob("*.csv"))
    plain = pd.read_csv(path, comment="#").query("GPS_Update == 1")
    expected = plain.rename(columns=str.lower).assign(
        timestamp=pd.to_datetime(
            (plain["UTC Time"] * 1000).round().astype(int), unit="ms", utc=True
        ),
        speed_kmh=plain["Speed (Km/h)"],
    )
    assert_matches_drive(read_path(path).dropna(), expected)


def test_real_gpx_matches_a_plain_reading(real_data):
    path = next((real_data / "exports" / "gpx").glob("*.gpx"))
    points = ElementTree.parse(path).findall(".//{*}trkpt")
    actual = read_path(path)
    assert list(actual.recorded_at) == [pd.Timestamp(point.findtext("{*}time")) for point in points]
    assert list(actual.longitude_deg) == [float(point.attrib["lon"]) for point in points]
