"""The G-G assessment: safe area, features, mixtures and groups."""

from gg_pipeline.schemas.table import DRIVER_ID, PATTERN, Column, Table

SECONDS = Column("seconds", "BIGINT", "Seconds of driving with both accelerations.")
_RISKY_SECONDS = Column("risky_seconds", "BIGINT", "Those of them outside the safe area.")
RISKY_SUM = Column("risky_sum_g", "DOUBLE", "Sum of the risky seconds' magnitudes.")
DISTANCE = Column("distance_km", "DOUBLE", "Distance of those seconds; null if unknown.")
SECONDS_WITHOUT_SPEED = Column(
    "seconds_without_speed", "BIGINT", "Seconds that the distance leaves out."
)
RISKY_SHARE = Column("risky_share", "DOUBLE", "Share of the seconds outside the safe area.")
_INSTABILITY = Column(
    "instability_g", "DOUBLE", "Mean distance of the G-G points from their centroid (equation 5)."
)
_HARDEST = Column("hardest_g", "DOUBLE", "Mean magnitude of the driver's hardest 5% of seconds.")
RISK_INDEX = Column(
    "risk_index",
    "DOUBLE",
    "Risky share times the severity of the risky seconds (equation 9), in g.",
)
RISK_LEVEL = Column(
    "risk_level", "VARCHAR", "low, medium or high; ungrouped when the fleet is one group."
)
_COMPONENT = (
    DRIVER_ID,
    Column("component", "INTEGER", "Its number, from 1 for the heaviest."),
    Column("weight", "DOUBLE", "Its share of the driver's risky seconds."),
    Column("lateral_g", "DOUBLE", "Its centroid's lateral acceleration; left is positive."),
    Column("longitudinal_g", "DOUBLE", "Its centroid's longitudinal acceleration."),
    Column("lateral_variance_g2", "DOUBLE", "Variance of the lateral acceleration."),
    Column("longitudinal_variance_g2", "DOUBLE", "Variance of the longitudinal acceleration."),
    Column("covariance_g2", "DOUBLE", "Covariance of the two accelerations."),
)

DRIVER_PROFILES = Table(
    "driver_profiles",
    "Each driver's G-G diagram as counts in cells of 0.01 g.",
    ("driver_id",),
    (
        DRIVER_ID,
        SECONDS,
        DISTANCE,
        SECONDS_WITHOUT_SPEED,
        _INSTABILITY,
        _HARDEST,
        Column("mean_magnitude_g", "DOUBLE", "Mean distance of the G-G points from the origin."),
        Column("cells", "INTEGER[]", "The occupied cells, numbered across the diagram."),
        Column("cell_seconds", "INTEGER[]", "Seconds in each of those cells."),
    ),
)

SAFE_AREA = Table(
    "safe_area",
    "The cells of the G-G diagram, 0.01 g square, that hold the fleet's ordinary driving.",
    ("lateral_g", "longitudinal_g"),
    (
        Column("lateral_g", "DOUBLE", "Lateral acceleration at the cell's centre."),
        Column("longitudinal_g", "DOUBLE", "Longitudinal acceleration at the cell's centre."),
    ),
)

DRIVER_FEATURES = Table(
    "driver_features",
    "How much each driver drove, and the two features that drivers are grouped by.",
    ("driver_id",),
    (DRIVER_ID, SECONDS, DISTANCE, SECONDS_WITHOUT_SPEED, RISKY_SHARE, _INSTABILITY, _HARDEST),
)

MIXTURE_COMPONENTS = Table(
    "mixture_components",
    "The Gaussian mixture of each driver's risky seconds, before its patterns are named.",
    ("driver_id", "component"),
    _COMPONENT,
)

DRIVER_GMMS = Table(
    "driver_gmms",
    "The Gaussian mixture of each driver's risky seconds, with each component's pattern.",
    ("driver_id", "component"),
    (*_COMPONENT, PATTERN),
)

BIC_CURVES = Table(
    "bic_curves",
    "Every mixture size tried for each driver, and the one chosen.",
    ("driver_id", "components"),
    (
        DRIVER_ID,
        Column("components", "INTEGER", "Number of components."),
        Column("bic", "DOUBLE", "Bayesian information criterion (equation 8); lower is better."),
        Column("magnitude_ratio", "DOUBLE", "Its severity over the risky seconds' mean magnitude."),
        Column("knee", "BOOLEAN", "Whether the curve's knee is here."),
        Column("chosen", "BOOLEAN", "Whether this is the driver's mixture."),
    ),
)

SPEED_BANDS = Table(
    "speed_bands",
    "Each driver's time and risk by speed, in bands of 10 km/h.",
    ("driver_id", "from_kmh"),
    (
        DRIVER_ID,
        Column("from_kmh", "INTEGER", "The band's lowest speed."),
        Column("to_kmh", "INTEGER", "Where the next begins. The band to 200 holds all above too."),
        SECONDS,
        _RISKY_SECONDS,
        RISKY_SUM,
    ),
)

GROUP_SILHOUETTES = Table(
    "group_silhouettes",
    "Every number of risk groups tried. None is chosen unless Ward's groups apply.",
    ("groups",),
    (
        Column("groups", "INTEGER", "Number of groups."),
        Column("silhouette", "DOUBLE", "Mean silhouette width (equation 6); higher is better."),
        Column("chosen", "BOOLEAN", "Whether the reference has this many groups."),
    ),
    is_irreplaceable=True,
)

RISK_GROUPS = Table(
    "risk_groups",
    "The scored drivers by risk level, with the means of their features.",
    ("risk_level",),
    (
        RISK_LEVEL,
        Column("drivers", "INTEGER", "Number of drivers at this level."),
        RISKY_SHARE,
        _INSTABILITY,
        RISK_INDEX,
        Column(
            "grouping_rule",
            "VARCHAR",
            "ward: separate groups exist. proportions: a continuum, cut at 53 : 13 : 5. ungrouped: "
            "the drivers differ by no more than noise.",
        ),
    ),
)

RISK_COMPONENTS = Table(
    "risk_components",
    "What each pattern adds to a driver's risk. Patterns that a driver lacks have no row.",
    ("driver_id", "pattern"),
    (
        DRIVER_ID,
        PATTERN,
        Column("contribution", "DOUBLE", "Its share of the risk index (equation 11)."),
    ),
)

CRASH_VALIDATION = Table(
    "crash_validation",
    "Whether crash-involved drivers score lower than crash-free ones.",
    ("test",),
    (
        Column("test", "VARCHAR", "The statistical test: kruskal_wallis."),
        Column("crash_involved_drivers", "INTEGER", "Scored drivers with at least one crash."),
        Column("crash_free_drivers", "INTEGER", "Scored drivers with none."),
        Column("crash_involved_median", "DOUBLE", "Median score of the crash-involved."),
        Column("crash_free_median", "DOUBLE", "Median score of the crash-free."),
        Column("statistic", "DOUBLE", "The Kruskal-Wallis H."),
        Column("p_value", "DOUBLE", "Chance of so large a difference if there is no link."),
        Column("auc", "DOUBLE", "Chance that a crash-involved driver has the lower score."),
        Column("auc_low", "DOUBLE", "Lower end of the AUC's 90% interval."),
        Column("auc_high", "DOUBLE", "Upper end of the AUC's 90% interval."),
        Column("note", "VARCHAR", "Who was counted how, and why a figure is missing."),
    ),
)

PUBLISHED = (
    SAFE_AREA,
    DRIVER_FEATURES,
    GROUP_SILHOUETTES,
    RISK_GROUPS,
    DRIVER_GMMS,
    BIC_CURVES,
    SPEED_BANDS,
    RISK_COMPONENTS,
    CRASH_VALIDATION,
)
