"""Trips as users see them: how each was cleaned, and how risky it was."""

from gg_pipeline.schemas.preprocessing import CLEANED_TRIPS
from gg_pipeline.schemas.scores import TRIP_RISKS
from gg_pipeline.schemas.table import Table

TRIPS = Table(
    "trips",
    "Each trip: when, how far, from which sensor, and how risky.",
    CLEANED_TRIPS.key,
    (*CLEANED_TRIPS.columns, *(c for c in TRIP_RISKS.columns if c.name not in CLEANED_TRIPS.key)),
)
