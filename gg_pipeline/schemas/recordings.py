"""The samples: rows as read, and seconds of driving."""

from gg_pipeline.schemas.table import DRIVER_ID, LATITUDE, LONGITUDE, TRIP_ID, Column, Table

_SPEED = Column("speed_mps", "FLOAT", "Speed over the ground.")
_LATERAL = Column("lateral_g", "FLOAT", "Sideways acceleration; positive in a left turn.")
_LONGITUDINAL = Column("longitudinal_g", "FLOAT", "Forward acceleration; negative when braking.")
_SPEED_LIMIT = Column("speed_limit_kmh", "FLOAT", "The speed limit, where the file gives it.")

UNDATED_BEFORE_S = 347_155_200
"""1981-01-01 in Unix seconds. An earlier `recorded_at` has an unknown date and time of day.

Unset clocks start in 1970 or 1980, and elapsed times with no start are placed in those years.
"""

RAW_RECORDINGS = Table(
    "raw_recordings",
    "Every row read from the recordings, in standard units, before any cleaning.",
    ("driver_id", "recorded_at", "source_file"),
    (
        DRIVER_ID,
        Column("recorded_at", "TIMESTAMPTZ", "When it was recorded; null for an unreadable row."),
        Column("source_file", "VARCHAR", "The file, relative to the data directory."),
        LATITUDE,
        LONGITUDE,
        _SPEED,
        Column("heading_deg", "FLOAT", "Course, clockwise from north."),
        _LATERAL,
        _LONGITUDINAL,
        Column("accel_x_g", "FLOAT", "Acceleration along the device's x axis."),
        Column("accel_y_g", "FLOAT", "Acceleration along the device's y axis."),
        Column("accel_z_g", "FLOAT", "Acceleration along the device's z axis."),
        _SPEED_LIMIT,
        Column("utc_offset_s", "INTEGER", "Local time minus UTC, for files with no positions."),
        Column("vehicle_id", "VARCHAR", "The vehicle or device, where the input names one."),
        Column("accuracy_m", "FLOAT", "Horizontal accuracy that the recorder reported."),
        Column("is_satellite_fix", "BOOLEAN", "False for a network, estimated or invalid fix."),
    ),
)

CLEANED_ACCELERATIONS = Table(
    "cleaned_accelerations",
    "One row per second of driving, with its point on the G-G diagram.",
    ("driver_id", "trip_id", "recorded_at"),
    (
        DRIVER_ID,
        TRIP_ID,
        Column("recorded_at", "TIMESTAMPTZ", "The second."),
        LATITUDE,
        LONGITUDE,
        _SPEED,
        _LATERAL,
        _LONGITUDINAL,
        _SPEED_LIMIT,
        Column("utc_offset_s", "INTEGER", "Local time minus UTC, where the trip began."),
        Column("near_trip_end", "BOOLEAN", "Close to where the trip began or ended: private."),
        Column("is_interpolated", "BOOLEAN", "Between two fixes that are over 2 s apart."),
    ),
)
