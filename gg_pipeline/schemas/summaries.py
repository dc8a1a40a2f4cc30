"""Additive per-trip summaries. Every score is computed from these, with no access to samples."""

from gg_pipeline.schemas.risk import DISTANCE, RISKY_SUM, SECONDS, SECONDS_WITHOUT_SPEED
from gg_pipeline.schemas.table import DRIVER_ID, LATITUDE, LONGITUDE, TRIP_ID, Column, Table

_TRIP_KEY = ("driver_id", "trip_id")
_EXPOSURE = (
    DRIVER_ID,
    TRIP_ID,
    Column("local_day", "INTEGER", "The local date of the trip's start, in days since 1970."),
    SECONDS,
    DISTANCE,
    SECONDS_WITHOUT_SPEED,
    Column("night_seconds", "BIGINT", "Seconds from 22:00 to 05:00 local time."),
    Column("magnitude_sum_g", "DOUBLE", "Sum of the magnitudes of all seconds."),
)
_SCALE_DEVIATION = Column(
    "scale_deviation", "DOUBLE", "Relative standard deviation of the trip's calibration."
)

TRIP_PROFILES = Table(
    "trip_profiles",
    "Each trip's exposure and G-G diagram. It does not depend on the safe area.",
    _TRIP_KEY,
    (
        *_EXPOSURE,
        Column("band_seconds", "INTEGER[]", "Seconds in each speed band of 10 km/h."),
        Column("cell_counts", "BLOB", "Seconds in each occupied cell of 0.01 g, compressed."),
    ),
)

RISKY_SAMPLES = Table(
    "risky_samples",
    "The seconds outside the safe area, with accelerations on the reference's scale.",
    (*_TRIP_KEY, "recorded_at"),
    (
        DRIVER_ID,
        TRIP_ID,
        Column("recorded_at", "TIMESTAMPTZ", "The second; null if restored from cell counts."),
        Column("utc_offset_s", "INTEGER", "Local time minus UTC, where the trip began."),
        Column("lateral_g", "FLOAT", "Lateral acceleration; positive in a left turn."),
        Column("longitudinal_g", "FLOAT", "Longitudinal acceleration; negative when braking."),
        Column("speed_mps", "FLOAT", "Speed over the ground."),
        LATITUDE,
        LONGITUDE,
        Column("block_index", "INTEGER", "Its two-minute block of the trip, from 0."),
    ),
)

TRIP_CALIBRATIONS = Table(
    "trip_calibrations",
    "The scored trips, and how their recorders differ from the reference's.",
    _TRIP_KEY,
    (
        DRIVER_ID,
        TRIP_ID,
        Column("magnitude_scale", "DOUBLE", "The factor on the trip's mean magnitude."),
        _SCALE_DEVIATION,
    ),
)

TRIP_TOTALS = Table(
    "trip_totals",
    "Each trip's exposure and calibrated risk.",
    _TRIP_KEY,
    (
        *_EXPOSURE,
        Column("risky_seconds", "DOUBLE", "Seconds outside the safe area."),
        RISKY_SUM,
        _SCALE_DEVIATION,
        Column("blocks", "INTEGER", "Number of equal blocks of about two minutes."),
        Column("block_scatter_g2", "DOUBLE", "Half the squared differences of the blocks' sums."),
        Column("pattern_sums_g", "DOUBLE[]", "The risky sum by each second's own pattern."),
    ),
)
