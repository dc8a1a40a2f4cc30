"""The registry of recording formats. A new format is one module and one line in `_MODULES`."""

from importlib import import_module

from gg_pipeline.io.dialects import Dialect
from gg_pipeline.io.formats.base import ContainerFormat, DirectoryFormat, FileFormat, ListDirectory

# Each module defines `FORMAT`. Among formats of one kind, the first that matches is used.
_MODULES = (
    # Files
    "parquet",
    "workbook",
    "gpx",
    "json_records",
    "vbo",
    "delimited",
    "nmea",
    # Directories
    "phyphox",
    "sensor_logger",
    # Dialects of tables
    "car_scanner",
    "columbus",
    "geotab",
    "motive",
    "obd_fusion",
    "race_chrono",
    "samsara",
    "torque",
    "traccar",
    "track_addict",
)
_FORMATS = [import_module(f"{__package__}.{name}").FORMAT for name in _MODULES]

FILE_FORMATS = tuple(one for one in _FORMATS if isinstance(one, FileFormat | ContainerFormat))
DIRECTORY_FORMATS = tuple(one for one in _FORMATS if isinstance(one, DirectoryFormat))
DIALECTS = tuple(one for one in _FORMATS if isinstance(one, Dialect))


def detect_directory_format(
    list_directory: ListDirectory,
) -> tuple[DirectoryFormat, list[str]] | None:
    """Return the format of a multi-file recording in a directory, and its members' paths."""
    for directory_format in DIRECTORY_FORMATS:
        if members := directory_format.select_members(list_directory):
            return directory_format, sorted(members)
    return None
