"""The column roles of a recording, with the headings and units that identify each."""

import math
from collections.abc import Mapping

from gg_pipeline.geodesy import GRAVITY_MPS2

KMH, MPH, KNOT = 1 / 3.6, 0.44704, 1852 / 3600
MPS2 = 1 / GRAVITY_MPS2

IDS = ("driver_id", "vehicle_id")
POSITION = ("latitude_deg", "longitude_deg")
FIX_CHANNELS = (*POSITION, "speed_mps", "heading_deg")
VEHICLE_AXES = ("lateral_g", "longitudinal_g")
DEVICE_AXES = ("accel_x_g", "accel_y_g", "accel_z_g")
ACCELERATIONS = (*VEHICLE_AXES, *DEVICE_AXES)
CHANNELS = (*FIX_CHANNELS, *ACCELERATIONS, "speed_limit_kmh", "accuracy_m")
MOTION_CHANNELS = (*POSITION, "speed_mps", *ACCELERATIONS)
"""A recording needs at least one of these."""

# Patterns of normalized unit names, with each unit's size in the role's standard unit.
_SPEED = {
    "kmh|kph|kmph|kmhr|kmu|kmt|kmperh(our)?|kilomet(er|re)s?(per)?hour": KMH,
    "mph|mih|miles?(per)?h(our)?": MPH,
    "mps|ms|ms1|msec|met(er|re)s?(per)?sec(ond)?": 1.0,
    "kn|kts?|knots?": KNOT,
    "fts|fps": 0.3048,
    "cms": 0.01,
}
_LIMIT = {pattern: size / KMH for pattern, size in _SPEED.items()}
_ACCELERATION = {"gs?": 1.0, "mg|millig": 0.001, "mps2|ms2|mss|msec2": MPS2, "fts2": 0.3048 * MPS2}
_ANGLE = {"deg|degrees?|dd|decimal|wgs84|ns|ew|n": 1.0, "rad|radians?": 180 / math.pi}
_COORDINATE = {**_ANGLE, "e7": 1e-7, "e6": 1e-6, "semicircles": 180 / 2**31}
_DURATION = {"s|secs?|seconds": 1.0, "ms|millis(econds)?": 1e-3, "[uμ]s": 1e-6, "ns|nanos": 1e-9}
LENGTH_UNITS = {"m|met(er|re)s?": 1.0, "ft|feet": 0.3048, "cm": 0.01, "mm": 0.001}

_SOURCE = "(gps|gnss|location|position|pos|vehicle|veh|car|obd|ground|device)?"
_ACCEL = "(acc|accel|acceleration|accelerometer(acceleration)?|gforce|gsensor)"
_CLOCK = "(utc|gmt|local|iso(8601)?|unix|epoch|gps|fix|event|device|log|record|sample|msg)*"
_TIME_LAYOUT = "(hhmmss+)?"
_DATE_LAYOUT = "((yy)?yymmdd|ddmmyy(yy)?|mmddyy(yy)?)?"

ROLES: Mapping[str, tuple[tuple[str, ...], Mapping[str, float]]] = {
    "driver_id": (
        (
            "driverid",
            "(current)?drivers?(unique)?id",
            "driver(name|no|number|code)?|iddriver|fahrer|conduct(eu|o)r",
        ),
        {},
    ),
    "vehicle_id": (("vehicles?id", "vehicle", "devices?id", "device", "vehicle(name|number)"), {}),
    "time": (
        (
            "timestamp|recordedat|locatedat|fixtime",
            f"{_CLOCK}(timestamp|date(and)?time|zeitstempel|horodatage|fechahora){_CLOCK}",
            f"(utc|gmt|unix|epoch|gps){_CLOCK}time|time(utc|gmt|unix|epoch)|utc|epoch|unix",
            f"{_CLOCK}(time(ofday)?|ts|(uhr)?zeit|heure|hora|ora|tijd){_CLOCK}{_TIME_LAYOUT}"
            "|(logging|location|position)time|(logged|measured|captured)at|hhmmss",
            "t|seconds|(time|seconds)?elapsed(time)?",
        ),
        _DURATION,
    ),
    "date": ((f"{_CLOCK}(date|datum|fecha){_CLOCK}{_DATE_LAYOUT}|yymmdd|ddmmyy", "day|data"), {}),
    "latitude_deg": (("latitude", f"{_SOURCE}(lat(itude?)?|breite(ngrad)?)"), _COORDINATE),
    "longitude_deg": (
        ("longitude", f"{_SOURCE}(lng|long?|longt?itude?|lange(ngrad)?)"),
        _COORDINATE,
    ),
    "north_south": (("ns|lat(itude)?(dir|direction|hemisphere|ref)",), {}),
    "east_west": (("ew|lon(gitude)?(dir|direction|hemisphere|ref)",), {}),
    "speed_mps": (
        (
            "speed",
            f"{_SOURCE}(speed(overground)?|spd|velocity|sog){_SOURCE}",
            "geschwindigkeit|vitesse|velocidade?|velocita|snelheid|vel|(?=kmh|[km]ph)",
        ),
        _SPEED,
    ),
    # Beside a course or bearing, `heading` is usually a compass, which follows the device.
    "heading_deg": (
        (
            "heading(?=deg$)",
            f"{_SOURCE}(course(overground)?|bearing|cog)|(gps|gnss)heading",
            f"{_SOURCE}heading",
            "direction|kurs",
        ),
        _ANGLE,
    ),
    "lateral_g": (
        ("lateral", f"{_SOURCE}(lat(eral)?{_ACCEL}|{_ACCEL}lat(eral)?)|glat|lat(?=g$)"),
        _ACCELERATION,
    ),
    "longitudinal_g": (
        (
            "longitudinal",
            f"{_SOURCE}((lon(g|gitudinal)?|inline){_ACCEL}|{_ACCEL}lon(g|gitudinal)?)"
            "|glong?|long?(?=g$)|acceleration(?=gs$)",
        ),
        _ACCELERATION,
    ),
    **{
        f"accel_{axis}_g": (
            (f"{_ACCEL}{axis}", f"{axis}{_ACCEL}|a{axis}", f"(linear|user){_ACCEL}{axis}"),
            _ACCELERATION,
        )
        for axis in "xyz"
    },
    "speed_limit_kmh": (("(posted)?speedlimit", "limit|tempolimit"), _LIMIT),
    "accuracy_m": ((f"{_SOURCE}(horizontal|horz|h)?accuracy|hacc|eph",), LENGTH_UNITS),
    "fix_status": ((f"{_SOURCE}((is|fix)?valid(ity)?|fix(type|quality|status)?)",), {}),
    "fix_provider": ((f"{_SOURCE}provider", f"{_SOURCE}(source|src)"), {}),
}
"""By role: patterns of normalized headings in order of priority, and the role's units."""

NEAR_MISSES: Mapping[str, tuple[str, str]] = {
    "time": ("timestamp", r"time|date|stamp|epoch|clock|\bat$"),
    "latitude_deg": ("latitude", r"latitud|\blat\b(?! ?(acc|g\b))"),
    "longitude_deg": ("longitude", r"longt?itud(?!inal)|\b(lon|lng)\b(?! ?(acc|g\b))"),
    "speed_mps": ("speed_kmh", r"speed|velocity|\b(spd|[km]ph|km ?h)\b"),
    "heading_deg": ("heading_deg", r"heading|bearing|course|azimuth"),
    "lateral_g": ("lateral_g", r"lateral|cornering|\blat ?(acc|g\b)"),
    "longitudinal_g": (
        "longitudinal_g", r"longitudinal|\blong? ?(acc|g\b)|^acceleration\b(?!.*\b[xyz]\b)"
    ),
    **{
        f"accel_{axis}_g": (f"accel_{axis}_g", rf"(?=.*\b(acc|g force)).*\b{axis}\b")
        for axis in "xyz"
    },
    "driver_id": ("driver_id", r"driver|operator|employee|\buser\b"),
    "vehicle_id": ("vehicle_id", r"\b(vehicle|device|unit|asset|truck|tracker|imei|vin|plate)\b"),
}  # fmt: skip
"""By role: its key in the `columns` setting, and words that suggest an unmatched heading has it."""

QUALIFIERS = (
    r"\b(accuracy|error|avg|average|mean|max|maximum|min|minimum|limit|start|end|destination|"
    r"engine|fan|wind|rpm|vertical|magnetic|compass|geofence|pedal)\b"
)
"""Words that make a heading a different quantity than its other words suggest."""
