"""Where and when risk happens."""

from gg_pipeline.schemas.table import (
    DRIVER_ID,
    LATITUDE,
    LONGITUDE,
    NEAR_TRIP_END,
    PATTERN,
    TRIP_ID,
    Column,
    Table,
)

_INTERSECTION_ID = Column(
    "intersection_id", "VARCHAR", "The intersection's position, such as N41.87918W87.64963."
)
_NAME = Column("name", "VARCHAR", "The streets, where a map names them.")
_PASSES = Column("passes", "INTEGER", "Times driven through the location.")
_RISKY_PASSES = Column("risky_passes", "INTEGER", "Passes with a risky second of this pattern.")
_SAMPLES = Column("samples", "INTEGER", "Risky seconds of this pattern.")

JUNCTION_EVIDENCE = Table(
    "junction_evidence",
    "The turns and stops from which intersections are inferred.",
    ("driver_id", "trip_id", "event"),
    (
        DRIVER_ID,
        TRIP_ID,
        Column("event", "INTEGER", "Counts the trip's turns and stops from 0."),
        Column("is_turn", "BOOLEAN", "A turn; otherwise a stop."),
        LATITUDE,
        LONGITUDE,
        Column("bearing_deg", "FLOAT", "Course on arrival, clockwise from north."),
    ),
)

INTERSECTIONS = Table(
    "intersections",
    "Intersections from the maps and, where no map covers the driving, from turns and stops.",
    ("intersection_id",),
    (
        _INTERSECTION_ID,
        LATITUDE,
        LONGITUDE,
        Column("source", "VARCHAR", "`map` or `inferred`."),
        _NAME,
    ),
)

ROAD_SEGMENTS = Table(
    "road_segments",
    "The maps' streets as straight segments.",
    ("segment_index",),
    (
        Column("segment_index", "INTEGER", "Counts the segments from 0."),
        Column("start_latitude_deg", "DOUBLE", "WGS 84 latitude of the start."),
        Column("start_longitude_deg", "DOUBLE", "WGS 84 longitude of the start."),
        Column("end_latitude_deg", "DOUBLE", "WGS 84 latitude of the end."),
        Column("end_longitude_deg", "DOUBLE", "WGS 84 longitude of the end."),
        Column("name", "VARCHAR", "The street's name."),
        Column("limit_kmh", "DOUBLE", "The speed limit from start to end; null if unknown."),
        Column("backward_limit_kmh", "DOUBLE", "The speed limit from end to start."),
        Column("oneway", "INTEGER", "1 from start to end only, -1 the reverse, 0 both."),
        Column("is_openstreetmap", "BOOLEAN", "The data is OpenStreetMap's, and needs its credit."),
    ),
)

TRIP_PATHS = Table(
    "trip_paths",
    "Each trip's path as parallel lists: a waypoint for each section of up to 35 m.",
    ("driver_id", "trip_id"),
    (
        DRIVER_ID,
        TRIP_ID,
        Column("started_at", "TIMESTAMPTZ", "The start of the first section."),
        Column("latitude_steps", "INTEGER[]", "Change from the previous waypoint, in 1e-5 degree."),
        Column("longitude_steps", "INTEGER[]", "The same for longitude. Both start from 0."),
        Column("durations_s", "INTEGER[]", "Time until the next section."),
        Column("distances_m", "INTEGER[]", "Distance driven in the section, from the speed."),
        Column("turns_deg", "INTEGER[]", "Change of course in the section; positive to the left."),
        Column("flags", "INTEGER[]", "Bit mask: 1 scored, 2 near a stop, 4 near a trip end."),
    ),
)

ROAD_EXPOSURES = Table(
    "road_exposures",
    "A driver's scored driving in each road cell (100 m, one of four directions), as lists.",
    ("driver_id",),
    (
        DRIVER_ID,
        Column("cell_ids", "DOUBLE[]", "The road cells, ascending."),
        Column("distances_m", "INTEGER[]", "Distance driven in each."),
        Column("durations_s", "INTEGER[]", "Time spent in each."),
        Column("risky_sums_mg", "INTEGER[]", "Sum of risky magnitudes, in thousandths of g."),
    ),
)

ROAD_SCORES = Table(
    "road_scores",
    "Each scored driver against the other drivers on the same roads. Joined into `scores`.",
    ("driver_id",),
    (
        DRIVER_ID,
        Column(
            "road_relative_risk",
            "DOUBLE",
            "Risk over the other drivers' on the same roads; 1 is equal. Null without positions "
            "or other drivers.",
        ),
        Column("road_relative_risk_low", "DOUBLE", "Lower end of its 90% interval."),
        Column("road_relative_risk_high", "DOUBLE", "Upper end of its 90% interval."),
        Column("road_adjusted_score", "DOUBLE", "The score expected on the fleet's average road."),
        Column("road_adjusted_score_low", "DOUBLE", "Lower end of its 90% interval."),
        Column("road_adjusted_score_high", "DOUBLE", "Upper end of its 90% interval."),
        Column(
            "road_compared_share",
            "DOUBLE",
            "Share of the distance on roads that another driver used. The rest is compared by "
            "speed.",
        ),
    ),
)

TIME_OF_DAY = Table(
    "time_of_day",
    "When each pattern happens, in local time. Half hours without it have no row.",
    ("driver_id", "pattern", "local_hour"),
    (
        DRIVER_ID,
        PATTERN,
        Column("local_hour", "DOUBLE", "Start of the half hour: 7.5 is 07:30."),
        _SAMPLES,
        Column("share", "DOUBLE", "Of the driver's risky seconds of this pattern; sums to 1."),
        Column("intersection_share", "DOUBLE", "The part of `share` at intersections."),
        Column(
            "between_share",
            "DOUBLE",
            "The part of `share` between intersections. Both parts are null without positions.",
        ),
    ),
)

PATTERN_SPREAD = Table(
    "pattern_spread",
    "Whether a driver's pattern is scattered, like a habit, or tied to locations.",
    ("driver_id", "pattern"),
    (
        DRIVER_ID,
        PATTERN,
        _SAMPLES,
        Column("intersection_share", "DOUBLE", "Share of these seconds that is at intersections."),
        Column("places", "INTEGER", "Intersections and stretches where it happened."),
        Column(
            "concentration",
            "DOUBLE",
            "0 if every pass of every location is as likely to be risky, 1 if the location alone "
            "decides. Null if too few locations were passed three times.",
        ),
        Column("spread", "VARCHAR", "`scattered`, `concentrated`, or null with `concentration`."),
    ),
)

LOCATION_PASSES = Table(
    "location_passes",
    "How often a driver passed each intersection and stretch, as parallel lists.",
    ("driver_id",),
    (
        DRIVER_ID,
        Column("intersections", "DOUBLE[]", "Their location ids, ascending."),
        Column(
            "intersection_passes",
            "INTEGER[]",
            "For each, passes away from trip ends: straight through, stopping, left and right.",
        ),
        Column("private_passes", "INTEGER[]", "The same four counts near trip ends."),
        Column("stretches", "DOUBLE[]", "Their location ids, negative and ascending."),
        Column(
            "stretch_passes",
            "INTEGER[]",
            "For each, passes away from trip ends: straight through and stopping.",
        ),
    ),
)

RISKY_PASSES = Table(
    "risky_passes",
    "Each pass of a location with risky seconds, once per pattern.",
    ("driver_id", "pattern_index", "pass_number"),
    (
        DRIVER_ID,
        Column("pattern_index", "INTEGER", "The pattern's index among the eight."),
        Column("pass_number", "INTEGER", "Counts the driver's passes with this pattern from 0."),
        Column("location_id", "BIGINT", "The location; negative for a stretch."),
        Column("manoeuvre", "INTEGER", "0 straight through, 1 stopping, 2 left, 3 right."),
        _SAMPLES,
        Column("peak_g", "FLOAT", "The largest acceleration among them."),
        LATITUDE,
        LONGITUDE,
        Column("local_hour", "INTEGER", "Local hour, 0 to 23; -1 if unknown."),
        Column("near_trip_end", "BOOLEAN", "Part of the pass is near a trip's start or end."),
    ),
)

HOTSPOTS = Table(
    "hotspots",
    "The intersections where most of a driver's pattern happens, and whether driver or road is "
    "the cause.",
    ("driver_id", "pattern", "rank"),
    (
        DRIVER_ID,
        PATTERN,
        Column("rank", "INTEGER", "1 for the driver's most frequent location for this pattern."),
        _INTERSECTION_ID,
        _NAME,
        LATITUDE,
        LONGITUDE,
        _SAMPLES,
        Column("share", "DOUBLE", "Of the driver's seconds of this pattern at intersections."),
        _PASSES,
        _RISKY_PASSES,
        Column("risky_rate", "DOUBLE", "Risky share of passes, shrunk towards `usual_rate`."),
        Column("usual_rate", "DOUBLE", "The driver's rate in such manoeuvres elsewhere."),
        Column("peak_g", "DOUBLE", "Mean of the risky passes' largest accelerations."),
        Column("usual_peak_g", "DOUBLE", "Its mean over the pattern's other intersections."),
        Column("other_drivers", "INTEGER", "Other drivers who passed here."),
        Column("other_passes", "INTEGER", "Their passes."),
        Column("other_risky_passes", "INTEGER", "Those with a risky second of this pattern."),
        Column("others_rate", "DOUBLE", "Their shrunk rate here; null if there are none."),
        Column("cause", "VARCHAR", "`driver`, `road` or `unclear`."),
        NEAR_TRIP_END,
    ),
)

FLEET_HOTSPOTS = Table(
    "fleet_hotspots",
    "Intersections and stretches where three or more drivers are riskier than they are elsewhere.",
    ("rank",),
    (
        Column("rank", "INTEGER", "1 for the location that most surely raises the rate most."),
        Column("kind", "VARCHAR", "`intersection`, or `stretch` between intersections."),
        Column("intersection_id", "VARCHAR", "The intersection; null on a stretch."),
        _NAME,
        LATITUDE,
        LONGITUDE,
        PATTERN,
        Column("drivers", "INTEGER", "Drivers who were risky here."),
        Column("passing_drivers", "INTEGER", "Drivers who passed here."),
        _PASSES,
        _RISKY_PASSES,
        Column("risky_rate", "DOUBLE", "Risky share of passes, shrunk towards `usual_rate`."),
        Column("usual_rate", "DOUBLE", "The same drivers' rate in such manoeuvres elsewhere."),
        Column("peak_hour", "INTEGER", "The local hour with most risky passes: 7 is 07:00-08:00."),
        Column("peak_share", "DOUBLE", "Share of the risky passes in that hour."),
        Column("peak_hours", "VARCHAR", "The busiest hours that hold half, as in 07-09, 17-18."),
    ),
)

PUBLISHED = (INTERSECTIONS, TIME_OF_DAY, PATTERN_SPREAD, HOTSPOTS, FLEET_HOTSPOTS)
