"""The optional inputs, as they are stored once parsed."""

from gg_pipeline.schemas.table import DRIVER_ID, LATITUDE, LONGITUDE, TRIP_ID, Column, Table

_LIMIT = Column("limit_kmh", "DOUBLE", "The speed limit.")

ROADS = Table(
    "roads",
    "The drivable streets and junction points of the maps.",
    (),
    (
        Column("name", "VARCHAR", "The street's name."),
        _LIMIT,
        Column("backward_limit_kmh", "DOUBLE", "The speed limit against the line's direction."),
        Column("oneway", "INTEGER", "1 along the line only, -1 against it only, 0 both."),
        Column("is_openstreetmap", "BOOLEAN", "The data is OpenStreetMap's."),
        Column("level", "BIGINT", "0 unless the street is above or below the ground."),
        Column("roundabout", "BOOLEAN", "Whether it is part of a roundabout."),
        Column("drawing", "BIGINT", "The layer that it came from; -1 for OpenStreetMap."),
        Column("geometry", "BLOB", "The line or point in WGS 84, as well-known binary."),
    ),
)

CRASHES = Table(
    "crashes",
    "The rows of crashes.csv.",
    ("driver_id", "date"),
    (
        DRIVER_ID,
        Column("crashes", "BIGINT", "Number of crashes."),
        Column("date", "DATE", "Their local date, if the file gives one."),
    ),
)

RATINGS = Table(
    "ratings",
    "The usable rows of ratings.csv.",
    ("driver_id", "trip_id", "rater", "style", "traffic_level"),
    (
        DRIVER_ID,
        TRIP_ID,
        Column("rater", "VARCHAR", "Who rated."),
        Column("style", "VARCHAR", "The style given."),
        Column("traffic_level", "VARCHAR", "The traffic level given."),
    ),
)

SPEED_SIGNS = Table(
    "speed_signs",
    "The rows of speed_signs.csv.",
    (),
    (
        LATITUDE,
        LONGITUDE,
        _LIMIT,
        Column("bearing_deg", "DOUBLE", "The course that it applies to."),
    ),
)

_LINE = Column("line", "INTEGER", "The line of the file.")
_VEHICLE_ID = Column("vehicle_id", "VARCHAR", "The vehicle.")
_SPAN = (
    Column("start", "TIMESTAMP", "The first moment; null for no limit."),
    Column("end", "TIMESTAMP", "The first moment after it; null for no limit."),
    Column("is_start_local", "BOOLEAN", "`start` is local time where the vehicle was, not UTC."),
    Column("is_end_local", "BOOLEAN", "The same for `end`."),
)
SPAN_COLUMNS = [column.name for column in _SPAN]

ASSIGNMENTS = Table(
    "assignments",
    "The usable rows of assignments.csv.",
    ("vehicle_id", "line"),
    (DRIVER_ID, _VEHICLE_ID, _LINE, *_SPAN),
)
ROSTER_STATUS = Table(
    "roster_status",
    "One row if there is an assignments.csv, usable or not.",
    (),
    (Column("version", "VARCHAR", "A hash of the file's status."),),
)
ERASED_SPANS = Table(
    "erased_spans",
    "When forgotten drivers had each vehicle. Those rows are never stored.",
    ("vehicle_id", "start"),
    (_VEHICLE_ID, *_SPAN, Column("erased_at", "TIMESTAMP", "When it was first erased, in UTC.")),
    is_irreplaceable=True,
)

ADJUSTMENTS = Table(
    "adjustments",
    "The usable rows of adjustments.csv.",
    ("driver_id", "line"),
    (
        DRIVER_ID,
        _LINE,
        Column("action", "VARCHAR", "`exclude` or `reassign`."),
        Column("reason", "VARCHAR", "Why."),
        Column("event_id", "VARCHAR", "The event, if the row names one."),
        TRIP_ID,
        *_SPAN,
        Column("new_driver_id", "VARCHAR", "To whom the driving is reassigned."),
    ),
)

DRIVERS = Table(
    "drivers",
    "The names and groups in drivers.csv.",
    ("driver_id",),
    (
        DRIVER_ID,
        Column("name", "VARCHAR", "The driver's name."),
        Column("group", "VARCHAR", "A depot, a team or any other group."),
    ),
)
