"""One simulated recording, saved as each kind of device and program would save it."""

from functools import reduce
from operator import xor

import pandas as pd

from gg_pipeline.geodesy import GRAVITY_MPS2
from gg_pipeline.simulation import Device

DEVICE = Device(
    channels=("positions", "speed", "heading", "vehicle_frame", "device_frame"),
    mounting_deg=(70, -20, 130),
)
_GPS = ["timestamp", "latitude", "longitude", "speed_kmh", "heading_deg"]
_STANDARD = [*_GPS, "lateral_g", "longitudinal_g"]


def _to_unix_s(rows):
    return (rows["timestamp"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def _drop_time_zone(rows):
    return rows[_STANDARD].assign(timestamp=rows["timestamp"].dt.tz_localize(None))


def _write_european_csv(rows, path):
    _drop_time_zone(rows).to_csv(
        path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S", index=False
    )


def _write_gpx(rows, path):
    points = "\n".join(
        f'<trkpt lat="{r.latitude:.7f}" lon="{r.longitude:.7f}">'
        f"<time>{r.timestamp.isoformat()}</time><course>{r.heading_deg:.2f}</course>"
        f"<speed>{r.speed_kmh / 3.6:.2f}</speed></trkpt>"
        for r in rows.itertuples()
    )
    path.write_text(
        f'<?xml version="1.0"?><gpx version="1.0"><trk><trkseg>{points}</trkseg></trk></gpx>'
    )


def _write_nmea(rows, path):
    def format_angle(degrees, digits, sides):
        whole, minutes = divmod(abs(degrees) * 60, 60)
        return f"{whole:0{digits}.0f}{minutes:08.5f},{sides[int(degrees < 0)]}"

    bodies = (
        f"GNRMC,{r.timestamp:%H%M%S}.00,A,"
        f"{format_angle(r.latitude, 2, 'NS')},{format_angle(r.longitude, 3, 'EW')},"
        f"{r.speed_kmh / 1.852:.2f},{r.heading_deg:.2f},{r.timestamp:%d%m%y},,,A"
        for r in rows.assign(timestamp=rows["timestamp"].dt.tz_convert("UTC")).itertuples()
    )
    path.write_text("".join(f"${body}*{reduce(xor, body.encode()):02X}\r\n" for body in bodies))


def _write_torque(rows, path):
    columns = {
        "GPS Time": rows["timestamp"].dt.strftime("%a %b %d %H:%M:%S GMT-06:00 %Y"),
        " Device Time": (rows["timestamp"] + pd.Timedelta("17s")).dt.strftime(
            "%d-%b-%Y %H:%M:%S.120"
        ),
        " Longitude": rows["longitude"],
        " Latitude": rows["latitude"],
        "GPS Speed (Meters/second)": rows["speed_kmh"] / 3.6,
        " Bearing": rows["heading_deg"],
    } | {f" G({axis})": rows[f"accel_{axis}_g"] * GRAVITY_MPS2 for axis in "xyz"}
    pd.DataFrame(columns).to_csv(path, index=False)


def _write_sensor_logger(rows, path):
    path.mkdir()
    time = {"time": (_to_unix_s(rows) * 1e3).astype("int64") * 10**6}
    motion = {axis: rows[f"accel_{axis}_g"] * GRAVITY_MPS2 for axis in "zyx"}
    pd.DataFrame(time | motion).to_csv(path / "TotalAcceleration.csv", index=False)
    fixes = time | {"bearing": rows["heading_deg"], "speed": rows["speed_kmh"] / 3.6}
    rows[["longitude", "latitude"]].assign(**fixes).to_csv(path / "Location.csv", index=False)


def _write_track_addict(rows, path):
    columns = {
        "Time": _to_unix_s(rows) - _to_unix_s(rows).min(),
        "UTC Time": _to_unix_s(rows),
        "GPS_Update": 1,
        "Latitude": rows["latitude"],
        "Longitude": rows["longitude"],
        "Speed (Km/h)": rows["speed_kmh"],
        "Heading": rows["heading_deg"],
    } | {f"Accel {axis.upper()}": rows[f"accel_{axis}_g"] for axis in "xyz"}
    path.write_text("# RaceRender Data: TrackAddict\n" + pd.DataFrame(columns).to_csv(index=False))


def _write_race_chrono(rows, path):
    preamble = (
        "This file is created using RaceChrono Pro\nFormat,3\n\n"
        "timestamp,latitude,longitude,speed,bearing,lateral_acc,longitudinal_acc\n"
        "unix time,deg,deg,m/s,deg,G,G\n,100: gps,100: gps,100: gps,100: gps,calc,calc\n"
    )
    body = rows[_STANDARD].assign(timestamp=_to_unix_s(rows), speed_kmh=rows["speed_kmh"] / 3.6)
    path.write_text(preamble + body.to_csv(index=False, header=False))


WRITERS = {
    "standard.csv": lambda rows, path: rows[_STANDARD].to_csv(path, index=False),
    "gzipped.csv.gz": lambda rows, path: rows[_STANDARD].to_csv(path, index=False),
    "standard.parquet": lambda rows, path: rows[_STANDARD].to_parquet(path),
    "semicolons.csv": _write_european_csv,
    "workbook.xlsx": lambda rows, path: _drop_time_zone(rows).to_excel(path, index=False),
    "track.gpx": _write_gpx,
    "dashcam.nmea": _write_nmea,
    "torque.csv": _write_torque,
    "sensor-logger": _write_sensor_logger,
    "trackaddict.csv": _write_track_addict,
    "racechrono.csv": _write_race_chrono,
}
