"""The per-trip output of cleaning."""

from gg_pipeline.schemas.table import DRIVER_ID, TRIP_ID, Column, Table

SLOW_CHANNELS = ("positions", "speed", "speed+heading")
THINNED_INTERVALS_S = (3, 5, 7, 10)

CLEANED_TRIPS = Table(
    "cleaned_trips",
    "One row per trip: which sensor gave its accelerations, and how that sensor was aligned.",
    ("driver_id", "trip_id"),
    (
        DRIVER_ID,
        TRIP_ID,
        Column("vehicle_id", "VARCHAR", "The vehicle or device, where the input names one."),
        Column("started_at", "TIMESTAMPTZ", "The trip's first second."),
        Column("ended_at", "TIMESTAMPTZ", "The trip's last second."),
        Column("utc_offset_s", "INTEGER", "Local time minus UTC, where the trip began."),
        Column("is_time_known", "BOOLEAN", "False if the file gave no date or time of day."),
        Column(
            "outcome",
            "VARCHAR",
            "kept, not_driving or duplicate_source. Only kept trips have samples and a risk; "
            "`note` gives the reason for the others.",
        ),
        Column("distance_km", "DOUBLE", "Distance driven; null without speed and positions."),
        Column("scored_km", "DOUBLE", "The part of `distance_km` that has accelerations."),
        Column("excluded_km", "DOUBLE", "Distance covered by a trip that is not kept."),
        Column("sample_interval_s", "DOUBLE", "Median time between fixes, or else between rows."),
        Column(
            "sensor",
            "VARCHAR",
            "Source of the accelerations: gps, accelerometer or accelerometer+gps. Trips with "
            "speed_only, sparse_gps or noisy_gps are not scored.",
        ),
        Column(
            "alignment",
            "VARCHAR",
            "The accelerometer's check against the GPS. Used: aligned, unchecked. Not used: "
            "stuck, filtered, moved, noisy, undetermined. Null without an accelerometer.",
        ),
        Column(
            "alignment_quality",
            "DOUBLE",
            "Correlation of the aligned accelerometer with the GPS; 1 is perfect.",
        ),
        Column("accelerometer_weight", "DOUBLE", "The accelerometer's share of the signal."),
        Column("accelerometer_lag_s", "DOUBLE", "Its delay behind the GPS; negative if ahead."),
        Column("accelerometer_scale", "DOUBLE", "What it read for a true 1 g."),
        Column("noisy_gps", "BOOLEAN", "The GPS is too noisy for a precise score."),
        Column("lateral_smoothing_s2", "DOUBLE", "Smoothing beyond a clean 1 Hz signal's."),
        Column(
            "longitudinal_smoothing_s2", "DOUBLE", "The same along the road: a kernel variance."
        ),
        Column("lateral_noise_g", "DOUBLE", "Standard deviation of the noise that remains."),
        Column("longitudinal_noise_g", "DOUBLE", "The same along the road."),
        Column(
            "slow_channels",
            "VARCHAR",
            "For a trip scored from fixes over 2 s apart: positions, speed or speed+heading.",
        ),
        Column("slow_interval_s", "DOUBLE", "The interval of those fixes during manoeuvres."),
        Column("note", "VARCHAR", "What was assumed, corrected or excluded, and why."),
    ),
)

PUBLISHED = ()
