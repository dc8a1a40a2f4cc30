"""Driving styles: trip features, the comparison of classifiers, and the classes they give."""

from gg_pipeline.schemas.table import DRIVER_ID, TRIP_ID, Column, Table

STYLES = ("calm", "normal", "aggressive")
TRAFFIC_LEVELS = ("low", "medium", "high")

_STYLE = Column("style", "VARCHAR", "calm, normal or aggressive.")
_MODEL = Column("model", "VARCHAR", "fuzzy, knn, svm, rf, ann, or the majority baseline.")
_PROTOCOL = Column(
    "protocol", "VARCHAR", "nested tests on unseen drivers; paper tests on its own training data."
)
_DISTANCE = Column("distance_km", "DOUBLE", "Distance over which the speed is known each second.")
_APPROXIMATE = Column(
    "approximate", "BOOLEAN", "The accelerations were rescaled from slow or very noisy fixes."
)
_SETTINGS = Column("settings", "VARCHAR", "The tuned hyperparameters, as JSON.")
_INPUTS = (
    Column("mean_acceleration_mps2", "DOUBLE", "Mean acceleration while gaining speed."),
    Column("mean_deceleration_mps2", "DOUBLE", "Mean deceleration while losing speed; positive."),
    Column(
        "sudden_acceleration_rate",
        "DOUBLE",
        "Sudden accelerations per 18 km, divided by 3 in medium and by 8 in high traffic.",
    ),
    Column(
        "sudden_braking_rate",
        "DOUBLE",
        "Sudden brakings per 18 km, divided by 3 in medium and by 8 in high traffic.",
    ),
    Column("traffic_violations", "DOUBLE", "Speeding, from 0 to 1; null where no limit is known."),
)
MODEL_INPUTS = [column.name for column in _INPUTS]

SUDDEN_COUNT_COLUMNS = {
    name: [f"{name}_{level}" for level in TRAFFIC_LEVELS]
    for name in ("sudden_accelerations", "sudden_brakings")
}

TRIP_ACCELERATIONS = Table(
    "trip_accelerations",
    "Each trip's longitudinal acceleration, summarized. It does not depend on ratings or maps.",
    ("driver_id", "trip_id"),
    (
        DRIVER_ID,
        TRIP_ID,
        _DISTANCE,
        _APPROXIMATE,
        Column("mean_speed_kmh", "DOUBLE", "Mean speed, standstills included."),
        *_INPUTS[:2],
        *(
            Column(name, "INTEGER", "Seconds at or over the threshold of that traffic level.")
            for names in SUDDEN_COUNT_COLUMNS.values()
            for name in names
        ),
    ),
)

TRIP_VIOLATIONS = Table(
    "trip_violations",
    "The traffic violation score of each trip on which a speed limit is known.",
    ("driver_id", "trip_id"),
    (DRIVER_ID, TRIP_ID, _INPUTS[-1]),
)

STYLE_FEATURES = Table(
    "style_features",
    "The style classifiers' inputs, for each trip whose speed was recorded often enough.",
    ("driver_id", "trip_id"),
    (
        DRIVER_ID,
        TRIP_ID,
        _DISTANCE,
        Column("traffic_level", "VARCHAR", "low, medium or high: sets what counts as sudden."),
        Column("traffic_source", "VARCHAR", "rated, or estimated from the trip's mean speed."),
        Column("sudden_accelerations", "INTEGER", "Seconds of gain at or over the threshold."),
        Column("sudden_brakings", "INTEGER", "Seconds of loss at or over the threshold."),
        *_INPUTS,
        _APPROXIMATE,
    ),
)

STYLE_TRAINING = Table(
    "style_training",
    "The rated trips that the classifiers learn from.",
    ("driver_id", "trip_id"),
    (
        DRIVER_ID,
        TRIP_ID,
        Column("rated", "VARCHAR", "Whether the style was given to the trip or to its driver."),
        _STYLE,
        _DISTANCE,
        *_INPUTS,
    ),
)

RATER_AGREEMENT = Table(
    "rater_agreement",
    "How far the raters agree; no row unless two drivers or trips have two raters each.",
    ("variant",),
    (
        Column("variant", "VARCHAR", "ICC(2,1) if every rater rated everything, else ICC(1,1)."),
        Column("icc", "DOUBLE", "Intraclass correlation of one rater; null if no rating varies."),
        Column("panel_icc", "DOUBLE", "The same for the raters' mean: ICC(2,k) or ICC(1,k)."),
        Column("raters", "INTEGER", "Raters."),
        Column("cases", "INTEGER", "Drivers and trips with at least two raters."),
        Column("warning", "VARCHAR", "What to do when agreement is low; otherwise null."),
    ),
)

STYLE_MODELS = Table(
    "style_models",
    "How often each classifier matches the raters, under each protocol.",
    ("protocol", "model"),
    (
        _MODEL,
        _PROTOCOL,
        Column("accuracy", "DOUBLE", "Share of the rated drivers and trips classed as rated."),
        Column("accuracy_low", "DOUBLE", "Lower end of the 95% interval; nested only."),
        Column("accuracy_high", "DOUBLE", "Upper end of the 95% interval; nested only."),
        Column("f1", "DOUBLE", "Mean of the classes' F1 scores."),
        Column("auc", "DOUBLE", "Mean one-against-rest AUC of the predicted classes."),
        Column("kappa", "DOUBLE", "Cohen's kappa: 0 is chance, 1 is perfect."),
        Column(
            "baseline_p_value",
            "DOUBLE",
            "One-sided test of beating the majority baseline, allowing for the number of models "
            "tried; nested only.",
        ),
        Column("selected", "BOOLEAN", "The model in use. None is, if none beats the baseline."),
        Column("leaks", "BOOLEAN", "Tested on its own training data, so the figures are too high."),
        _SETTINGS,
    ),
)

STYLE_CLASS_METRICS = Table(
    "style_class_metrics",
    "Each classifier's figures for each class against the rest.",
    ("protocol", "model", "label"),
    (
        _MODEL,
        _PROTOCOL,
        Column("label", "VARCHAR", "The class."),
        Column("cases", "INTEGER", "Drivers and trips rated as this class."),
        Column("accuracy", "DOUBLE", "Share of all cases put on the right side of this class."),
        Column("precision", "DOUBLE", "Share of its predictions that are right; 0 if none."),
        Column("recall", "DOUBLE", "Share of its cases that are found."),
        Column("f1", "DOUBLE", "Harmonic mean of precision and recall."),
        Column("auc", "DOUBLE", "Mean of recall and specificity."),
        Column("kappa", "DOUBLE", "Cohen's kappa."),
    ),
)

STYLE_CONFUSIONS = Table(
    "style_confusions",
    "Each classifier's confusion matrix, a row per cell.",
    ("protocol", "model", "label", "predicted"),
    (
        _MODEL,
        _PROTOCOL,
        Column("label", "VARCHAR", "The rated class."),
        Column("predicted", "VARCHAR", "The predicted class."),
        Column("cases", "INTEGER", "Drivers and trips."),
    ),
)

STYLE_MODEL_TESTS = Table(
    "style_model_tests",
    "Two-sided paired tests between every two classifiers.",
    ("protocol", "model", "other_model"),
    (
        _MODEL,
        Column("other_model", "VARCHAR", "The model it is compared with."),
        _PROTOCOL,
        Column("wilcoxon_p_value", "DOUBLE", "Whether one predicts higher classes than the other."),
        Column("correctness_p_value", "DOUBLE", "Whether one is right more often, by driver."),
    ),
)

STYLE_SELECTION = Table(
    "style_selection",
    "The one model that gives the driving styles, and why.",
    ("model",),
    (
        _MODEL,
        Column("trained", "BOOLEAN", "Fitted to the ratings; false for the fixed fuzzy rules."),
        _SETTINGS,
        Column("reason", "VARCHAR", "Why this model."),
        Column("notes", "VARCHAR[]", "Ratings that could not be used, and other warnings."),
    ),
)

TRIP_STYLES = Table(
    "trip_styles",
    "Each trip's class under the selected model.",
    ("driver_id", "trip_id"),
    (DRIVER_ID, TRIP_ID, _STYLE),
)

DRIVING_STYLES = Table(
    "driving_styles",
    "Each driver's class: the median of their trips' classes, weighted by distance.",
    ("driver_id",),
    (
        DRIVER_ID,
        _STYLE,
        _MODEL,
        Column("validated", "BOOLEAN", "The model beat the baseline on this fleet's own ratings."),
        Column("note", "VARCHAR", "Shown beside a class that is unvalidated or approximate."),
        Column("trips", "INTEGER", "Trips classified."),
        _DISTANCE,
        *(
            Column(f"{style}_share", "DOUBLE", f"Share of the distance on {style} trips.")
            for style in STYLES
        ),
    ),
)

STYLE_AGREEMENT = Table(
    "style_agreement",
    "Driving styles against the G-G risk levels, for the drivers who have both.",
    ("style", "risk_level"),
    (
        _STYLE,
        Column("risk_level", "VARCHAR", "The G-G risk level."),
        Column("drivers", "INTEGER", "Drivers with this style and this level."),
        Column("share", "DOUBLE", "Their share of the drivers with this style."),
        Column("mean_score", "DOUBLE", "Their mean G-G score."),
    ),
)

PUBLISHED = (
    STYLE_FEATURES,
    RATER_AGREEMENT,
    STYLE_MODELS,
    STYLE_CLASS_METRICS,
    STYLE_CONFUSIONS,
    STYLE_MODEL_TESTS,
    STYLE_SELECTION,
    TRIP_STYLES,
    DRIVING_STYLES,
    STYLE_AGREEMENT,
)
