"""What the pipeline records about its inputs and its own work."""

from dataclasses import replace

from gg_pipeline.schemas.table import DRIVER_ID, Column, Table

_PATH = Column("path", "VARCHAR", "The file, relative to the data directory.")
_ROW_COUNT = Column("row_count", "BIGINT", "Number of rows.")
_FIRST_AT = Column("first_at", "TIMESTAMPTZ", "Time of the earliest row.")
_LAST_AT = Column("last_at", "TIMESTAMPTZ", "Time of the latest row.")
_REFERENCE_ID = Column("reference_id", "VARCHAR", "The fleet reference.")
_REFERENCE_CONTENT = Column(
    "content", "VARCHAR", "The reference as `gg reference export` writes it."
)
_MESSAGE = Column("message", "VARCHAR", "What is wrong.")

RECORDING_FILES = Table(
    "recording_files",
    "Every recording file, and whether it was read.",
    ("path",),
    (
        _PATH,
        Column("status", "VARCHAR", "`read`, `rejected`, or `expired` if it can be deleted."),
        Column("reason", "VARCHAR", "Why it was rejected, or what was assumed in reading it."),
        Column("rows_read", "BIGINT", "Rows taken from it, unreadable ones included."),
        Column("format", "VARCHAR", "The format recognised."),
        Column("driver_id", "VARCHAR", "The driver whose directory holds it, if any."),
        Column("stale", "BOOLEAN", "It is rejected, and the rows of its last good version count."),
    ),
)

ROW_ACCOUNTING = Table(
    "row_accounting",
    "The outcome of each driver's rows. The counts add up to the rows read.",
    ("driver_id", "outcome"),
    (
        Column("driver_id", "VARCHAR", "The driver; null for rows that have none."),
        Column("outcome", "VARCHAR", "`kept`, or why not."),
        _ROW_COUNT,
        Column("meaning", "VARCHAR", "The outcome in plain words."),
    ),
)

DRIVER_STATUS = Table(
    "driver_status",
    "Whether each driver has a score, and if not, why.",
    ("driver_id",),
    (
        DRIVER_ID,
        Column("status", "VARCHAR", "`scored`, `provisional`, `unscored` or `failed`."),
        Column("reason", "VARCHAR", "Why the driver has no firm, current score."),
        Column("stale", "BOOLEAN", "A file or a stage has failed, and earlier results stand."),
    ),
)

NOTICES = Table(
    "notices",
    "Problems with optional inputs and settings. None of them stops the assessment.",
    ("source", "message"),
    (Column("source", "VARCHAR", "The input concerned."), _MESSAGE),
)

_ALERT_CONDITION_COLUMNS = (
    Column("kind", "VARCHAR", "The kind of alert, such as `run_failed` or `stale_driver`."),
    Column("driver_id", "VARCHAR", "The driver concerned, if any."),
    Column("subject", "VARCHAR", "The file, vehicle or reference concerned, if any."),
    _MESSAGE,
)
ALERTS = Table(
    "alerts",
    "Conditions that need attention. Each is raised once, and resolved when it no longer holds.",
    ("raised_at", "kind", "driver_id", "subject"),
    (
        *_ALERT_CONDITION_COLUMNS,
        Column("raised_at", "TIMESTAMPTZ", "When the condition was first found."),
        Column("resolved_at", "TIMESTAMPTZ", "When it no longer held; null while it is open."),
    ),
    is_irreplaceable=True,
)
ALERT_DELIVERIES = Table(
    "alert_deliveries",
    "The alerts that need no further webhook request.",
    ("alert_id",),
    (Column("alert_id", "VARCHAR", "A hash of the alert's key."),),
    is_irreplaceable=True,
)

SCORE_HISTORY = Table(
    "score_history",
    "Every score that was published: a row is added when a score or its reference changes.",
    ("driver_id", "scored_at"),
    (
        DRIVER_ID,
        Column("scored_at", "TIMESTAMPTZ", "When the score was published."),
        _REFERENCE_ID,
        Column("risk_level", "VARCHAR", "The risk level then."),
        Column("risk_index", "DOUBLE", "The risk index then."),
        Column("score", "DOUBLE", "The score then."),
        Column("score_low", "DOUBLE", "Lower end of its 90% interval."),
        Column("score_high", "DOUBLE", "Upper end of its 90% interval."),
    ),
    is_irreplaceable=True,
)

REFERENCE_HISTORY = Table(
    "reference_history",
    "Every fleet reference that was in force.",
    ("first_used_at",),
    (
        _REFERENCE_ID,
        Column("first_used_at", "TIMESTAMPTZ", "When it first came into force."),
        _REFERENCE_CONTENT,
    ),
    is_irreplaceable=True,
)
REFERENCE = Table(
    "reference", "The reference in force, if any.", (), (_REFERENCE_CONTENT,), is_irreplaceable=True
)
PINNED_REFERENCE = replace(
    REFERENCE, name="pinned_reference", description="The reference that the user pinned, if any."
)

REFIT_REQUESTS = Table(
    "refit_requests",
    "When the user last asked for a new reference at the next run.",
    (),
    (Column("requested_at", "VARCHAR", "The time, in ISO 8601."),),
    is_irreplaceable=True,
)
SCORING_MODEL = replace(
    REFERENCE, name="scoring_model", description="The safe area, calibration and settings in force."
)
MODEL_FIT = Table(
    "model_fit",
    "The circumstances in which the scoring model came into force.",
    (),
    (
        Column("fit_number", "BIGINT", "Counts the fits from 1."),
        Column("cause", "VARCHAR", "Why it was replaced automatically; null if the user asked."),
        Column("is_pinned", "BOOLEAN", "Whether it came from the pinned reference."),
        Column("requested_at", "VARCHAR", "The latest refit request then."),
        Column("driver_count", "BIGINT", "The drivers that it was fitted to."),
        Column("scorable_driver_count", "BIGINT", "Those of them with enough driving."),
        Column("scorable_seconds", "BIGINT", "Their driving."),
    ),
    is_irreplaceable=True,
)
REFERENCE_FIT = replace(
    MODEL_FIT, name="reference_fit", description="The `model_fit` that the reference belongs to."
)
FITTED_DRIVERS = Table(
    "fitted_drivers",
    "The drivers that the scoring model was fitted to, less those who have been forgotten.",
    ("driver_id",),
    (DRIVER_ID,),
    is_irreplaceable=True,
)
COPIED_DRIVERS = Table(
    "copied_drivers",
    "The drivers most of whose files are another driver's too. They do not shape the reference.",
    ("driver_id",),
    (DRIVER_ID,),
)

TOMBSTONES = Table(
    "tombstones",
    "The forgotten drivers whose rows have been deleted from the store.",
    ("hash",),
    (Column("salt", "VARCHAR", "The salt."), Column("hash", "VARCHAR", "The id's salted hash.")),
)

FILE_VERSIONS = Table(
    "file_versions",
    "Each recording file as it was last seen, and the version whose rows are stored.",
    ("path",),
    (
        replace(_PATH, description="The file; a hash if it holds only forgotten drivers."),
        Column("directory_driver_id", "VARCHAR", "The owner whose directory holds it, if any."),
        Column("size", "BIGINT", "Its size in bytes."),
        Column("modified_ns", "BIGINT", "Its modification time."),
        Column("changed_ns", "BIGINT", "Its inode's change time."),
        Column("content_hash", "VARCHAR", "A hash of the content whose rows are stored."),
        Column("method", "VARCHAR", "A hash of the stage version and settings that parsed it."),
        Column("format", "VARCHAR", "The format recognised."),
        Column("notes", "VARCHAR", "What was assumed in reading it."),
        Column("rejection", "VARCHAR", "Why its current content is not used."),
        Column("row_count", "BIGINT", "Rows in the stored version, forgotten ones included."),
        Column("timed_row_count", "BIGINT", "Those of them that have a time."),
        Column("forgotten_row_count", "BIGINT", "Rows skipped because their driver is forgotten."),
        Column("expired_row_count", "BIGINT", "Rows deleted under `retention_days`."),
        Column("is_withheld", "BOOLEAN", "Whether it holds only forgotten drivers."),
        _FIRST_AT,
        _LAST_AT,
    ),
)

PARSED_FILE_ROWS = Table(
    "parsed_file_rows",
    "What each parsed file holds of each driver. A directory's driver always has a row.",
    ("driver_id", "path"),
    (
        DRIVER_ID,
        _PATH,
        Column("version", "VARCHAR", "The version of the file that the rows came from."),
        _ROW_COUNT,
        _FIRST_AT,
        _LAST_AT,
        Column("rejection", "VARCHAR", "Why the file's current content is not used."),
    ),
)
FILE_ROWS = replace(
    PARSED_FILE_ROWS, name="file_rows", description="The parsed files that have been admitted."
)
CLEANED_FILE_ROWS = replace(
    PARSED_FILE_ROWS, name="cleaned_file_rows", description="The files that have been cleaned."
)
KNOWN_DRIVERS = Table(
    "known_drivers",
    "The drivers who have been admitted: the partitions of every per-driver stage.",
    ("driver_id",),
    (DRIVER_ID,),
)
FILE_FAULTS = Table(
    "file_faults",
    "The drivers with a known file that has become unusable, or with no usable file.",
    ("driver_id",),
    (DRIVER_ID, _MESSAGE, Column("stale", "BOOLEAN", "Whether earlier rows stand in.")),
)

PARSED_SHARDS = Table(
    "parsed_shards",
    "The files that hold the parsed rows.",
    ("driver_id", "first_at", "file"),
    (
        DRIVER_ID,
        Column("file", "VARCHAR", "The shard's key in the table store."),
        _ROW_COUNT,
        _FIRST_AT,
        _LAST_AT,
        Column("parts", "VARCHAR[]", "The source files, or the trips, that it holds."),
    ),
    is_shard_index=True,
)
RAW_SHARDS = replace(PARSED_SHARDS, name="raw_shards", description="The admitted parsed shards.")
SAMPLE_SHARDS = replace(
    PARSED_SHARDS, name="sample_shards", description="The files that hold the samples."
)

STRETCH_ACCOUNTING = Table(
    "stretch_accounting",
    "The outcomes of the rows in each stretch of recording.",
    ("driver_id", "stretch_started_at", "outcome"),
    (
        DRIVER_ID,
        Column("stretch_started_at", "TIMESTAMPTZ", "Time of the stretch's first row."),
        Column("outcome", "VARCHAR", "`kept`, or why not."),
        _ROW_COUNT,
    ),
)

STAGE_FAILURES = Table(
    "stage_failures",
    "The partitions whose stage raised an exception. They keep their earlier rows.",
    ("driver_id", "stage"),
    (DRIVER_ID, Column("stage", "VARCHAR", "The stage."), _MESSAGE),
)

PUBLISHED = (
    RECORDING_FILES,
    ROW_ACCOUNTING,
    DRIVER_STATUS,
    NOTICES,
    ALERTS,
    SCORE_HISTORY,
    REFERENCE_HISTORY,
)


def declare_notices(topic: str) -> Table:
    """Declare a stage output with the columns of `notices`, which collects all such outputs."""
    return replace(NOTICES, name=f"{topic}_notices", description=f"Notices about {topic}.")


def declare_alert_conditions(topic: str) -> Table:
    """Declare a stage output that lists the conditions that hold now.

    The `alerts` stage raises an alert for each new (kind, driver_id, subject), and resolves it
    when that row is gone. A message must contain no position.
    """
    key = ("driver_id", "kind", "subject")
    description = f"Current alert conditions about {topic}."
    return Table(f"{topic}_alert_conditions", description, key, _ALERT_CONDITION_COLUMNS)
