"""Sensor Logger's export: one CSV file per sensor, in a directory or a zip archive."""

import re
from collections.abc import Iterator, Sequence

from gg_pipeline.io.cells import Cells
from gg_pipeline.io.formats.base import DirectoryFormat, ListDirectory, LoadMember
from gg_pipeline.io.formats.sensor_files import read_sensor_files, select_sensor_file

_LOCATION = ("Location.csv",)
# Total acceleration has priority, because its gravity component shows the device's orientation.
_ACCELEROMETER = ("TotalAcceleration.csv", "Accelerometer.csv")
_MEMBER = re.compile(
    r"(Accelerometer|Activity|Annotation|Barometer|Battery(Temp)?|Bluetooth.*|Brightness|Camera"
    r"|Compass|GameOrientation|Gravity|Gyroscope|Headphone|HeartRate|Light|Location|Magnetometer"
    r"|Metadata|Microphone|Network|Orientation|Pedometer|StudyMetadata|Tags|TotalAcceleration"
    r"|Watch[A-Z]\w*|WiFi|WristMotion)(Uncalibrated|Gps|Network)?(\.(csv|json|mp4|m4a|caf|3gp))?"
)


def select_members(list_directory: ListDirectory) -> list[str]:
    """List the app's own files, if the directory has two of those that identify an export."""
    names = list_directory("")
    if len({*_LOCATION, *_ACCELEROMETER, "Metadata.csv"}.intersection(names)) < 2:
        return []
    return [name for name in names if _MEMBER.fullmatch(name)]


def read_sensor_logger(members: Sequence[str], load_member: LoadMember) -> Iterator[Cells]:
    """Yield the fixes, then the accelerometer's rows."""
    location, accelerometer = (
        select_sensor_file(load_member(name) for name in names if name in members)
        for names in (_LOCATION, _ACCELEROMETER)
    )
    return read_sensor_files(location, accelerometer)


FORMAT = DirectoryFormat("Sensor Logger", select_members, read_sensor_logger)
