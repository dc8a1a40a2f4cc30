"""A short made-up drive, and ways to write and read it."""

import io
import zipfile
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa

from gg_pipeline.geodesy import METRES_PER_DEGREE
from gg_pipeline.io import read_recording
from gg_pipeline.settings import ReadingSettings

MUNICH = (48.1, 11.5)
NEW_YORK = (40.7, -74.0)


def simulate_drive(rows=60, start="2025-06-13 06:15:02", step_s=1.0, position=MUNICH):
    """A winding drive whose speeds agree with its positions."""
    at_s = np.arange(rows) * step_s
    speed_mps = 14 + 3 * np.sin(at_s / 9)
    heading = 1 + np.sin(at_s / 40)
    step_deg = speed_mps * step_s / METRES_PER_DEGREE
    east_deg = np.cumsum(step_deg * np.sin(heading)) / np.cos(np.radians(position[0]))
    return pd.DataFrame(
        {
            "timestamp": pd.Timestamp(start, tz="UTC") + pd.to_timedelta(at_s.round(3), unit="s"),
            "latitude": (position[0] + np.cumsum(step_deg * np.cos(heading))).round(6),
            "longitude": (position[1] + east_deg).round(6),
            "speed_kmh": (speed_mps * 3.6).round(2),
        }
    )


def format_csv(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def collect_batches(recording):
    frame = pa.concat_tables(recording.batches, promote_options="default").to_pandas()
    frame.attrs.update(format=recording.format, notes=" ".join(recording.notes))
    return frame


def read_path(path, with_driver_id=False, **settings):
    return collect_batches(
        read_recording(path, ReadingSettings(**settings), with_driver_id=with_driver_id)
    )


def assert_matches_drive(actual, expected):
    assert list(actual.recorded_at) == list(expected.timestamp)
    np.testing.assert_allclose(actual.latitude_deg, expected.latitude, atol=2e-6, rtol=0)
    np.testing.assert_allclose(actual.longitude_deg, expected.longitude, atol=2e-6, rtol=0)
    np.testing.assert_allclose(actual.speed_mps, expected.speed_kmh / 3.6, atol=0.01)


def format_sentence(body):
    return f"${body}*{reduce(int.__xor__, body.encode()):02X}"


def format_nmea_position(row):
    def format_angle(degrees, width):
        return f"{int(abs(degrees)):0{width}}{abs(degrees) % 1 * 60:08.5f}"

    north, east = "NS"[row.latitude < 0], "EW"[row.longitude < 0]
    return f"{format_angle(row.latitude, 2)},{north},{format_angle(row.longitude, 3)},{east}"


def format_rmc(row, talker="GP"):
    at, knots = row.timestamp, row.speed_kmh / 1.852
    return format_sentence(
        f"{talker}RMC,{at:%H%M%S.%f},A,{format_nmea_position(row)},{knots:.3f},,{at:%d%m%y},,,A"
    )


def format_gga(row):
    return format_sentence(
        f"GNGGA,{row.timestamp:%H%M%S.%f},{format_nmea_position(row)},1,08,0.9,5.4,M,4.9,M,,"
    )


def format_nmea(frame):
    return "".join(f"{format_gga(row)}\r\n{format_rmc(row)}\r\n" for row in frame.itertuples())


def format_gpx(frame, speed="<extensions><x:speed>{}</x:speed></extensions>"):
    points = [
        f'<trkpt lat="{row.latitude}" lon="{row.longitude}"><time>{row.timestamp.isoformat()}'
        f"</time>{speed.format(row.speed_kmh / 3.6)}</trkpt>"
        for row in frame.itertuples()
    ]
    tracks = (
        "".join(points[:9]) + "</trkseg><trkseg>" + "".join(points[9:20]),
        "".join(points[20:]),
    )
    return (
        '<?xml version="1.0"?>\n<gpx xmlns:x="x"><time>2020-01-01T00:00:00Z</time>'
        '<wpt lat="1" lon="2"><time>2020-01-01T00:00:00Z</time></wpt>'
        + "".join(f"<trk><name>Fürth</name><trkseg>{track}</trkseg></trk>" for track in tracks)
        + "</gpx>"
    )


def create_zip(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()
