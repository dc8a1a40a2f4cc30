"""The table that the privacy rule measures against."""

from gg_pipeline.schemas.table import DRIVER_ID, LATITUDE, LONGITUDE, TRIP_ID, Column, Table

TRIP_ENDS = Table(
    "trip_ends",
    "Where each trip began and ended. These positions are never shared.",
    ("driver_id", "trip_id", "end_index"),
    (
        DRIVER_ID,
        TRIP_ID,
        Column("end_index", "INTEGER", "Counts the trip's ends from 0, in time order."),
        LATITUDE,
        LONGITUDE,
    ),
)
