"""Stages that parse the recording files and admit each driver's rows."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from gg_pipeline.exceptions import InputError
from gg_pipeline.pipeline import assignment, sources
from gg_pipeline.pipeline.file_registry import STALE_FILE_ADVICE, FileRegistry
from gg_pipeline.pipeline.stage import Partitioning, Stage, StageOutputs
from gg_pipeline.pipeline.stage_inputs import StageInputs
from gg_pipeline.schemas import operations as tables
from gg_pipeline.schemas.assignment import (
    ADJUSTED_TRIPS,
    ASSIGNED_FILE_ROWS,
    ASSIGNED_SHARDS,
    SPLIT_PORTIONS,
    SPLIT_SHARDS,
    VEHICLE_PREFIX,
)
from gg_pipeline.schemas.inputs import ADJUSTMENTS, ASSIGNMENTS, ERASED_SPANS, ROSTER_STATUS
from gg_pipeline.schemas.retention import EXPIRED_TRIPS

_MAX_FILES_NAMED = 5
_EXPIRED_NOTE = "All its rows are older than retention_days. Deleting it changes no result."
_NOTICES = tables.declare_notices("files")
_ALERT_CONDITIONS = tables.declare_alert_conditions("files")


def parse_recordings(inputs: StageInputs) -> StageOutputs:
    """Parse new and changed files, and assign their rows to drivers by the roster.

    A known file that is damaged keeps its last good rows.
    """
    registry, options = FileRegistry(inputs), inputs.options
    if not options.admits_nobody:
        registry.update_files(inputs.sources[sources.RECORDINGS].value())
    parsed = registry.build_rows()
    outputs = assignment.assign_rows(inputs, parsed)
    if options.required:
        both = (outputs[ASSIGNED_FILE_ROWS.name], inputs.read_previous(ASSIGNED_FILE_ROWS))
        recorded = {driver for rows in both for driver in pc.unique(rows["driver_id"]).to_pylist()}
        if unknown := sorted(options.required - recorded):
            raise InputError(f"There are no recordings of {', '.join(map(repr, unknown))}.")
    has_rows = len(parsed.file_rows.select(["driver_id", "first_at"]).drop_null()) > 0
    if not (
        has_rows
        or len(inputs.read(EXPIRED_TRIPS))
        or options.confirm_removals
        or options.admits_nobody
    ):
        raise InputError(_explain_no_rows(registry))
    return outputs | {
        tables.FILE_VERSIONS.name: list(registry.versions.values()),
        tables.PARSED_FILE_ROWS.name: parsed.file_rows,
        tables.PARSED_SHARDS.name: parsed.shards,
    }


def _explain_no_rows(registry: FileRegistry) -> str:
    reasons = [
        f"  {path}: {row['rejection'] or row['notes'] or 'no row has a driver and a time'}"
        for path, row in sorted(registry.versions.items())
        if not row["is_withheld"]
    ]
    if not reasons:
        return (
            "There are no recordings. Put each driver's files in recordings/<driver_id>/ inside "
            "the data directory, or try `gg demo`."
        )
    if len(reasons) > _MAX_FILES_NAMED:
        reasons[_MAX_FILES_NAMED:] = [f"  and {len(reasons) - _MAX_FILES_NAMED} more"]
    return "\n".join(["No recording could be used:", *reasons])


def admit_drivers(inputs: StageInputs) -> StageOutputs:
    """Admit every row of the driver's files, in standard units."""
    file_rows = inputs.read_frame(ASSIGNED_FILE_ROWS)
    rejected = file_rows.dropna(subset="rejection")
    rejected = rejected.assign(
        stale=rejected["rejection"].str.endswith(STALE_FILE_ADVICE),
        message=rejected["path"] + ": " + rejected["rejection"],
    )
    has_rows = rejected["driver_id"].isin(file_rows["driver_id"][file_rows["row_count"] > 0])
    faults = pd.concat(
        [
            rejected[rejected["stale"]],
            rejected[~has_rows].assign(message="No file could be read. " + rejected["message"]),
        ]
    )
    return {
        tables.KNOWN_DRIVERS.name: [{"driver_id": driver_id} for driver_id in inputs.drivers],
        tables.RAW_SHARDS.name: inputs.read(ASSIGNED_SHARDS),
        tables.FILE_ROWS.name: inputs.read(ASSIGNED_FILE_ROWS),
        tables.FILE_FAULTS.name: faults.dropna(subset="driver_id").drop_duplicates("driver_id"),
    }


def list_recording_files(inputs: StageInputs) -> StageOutputs:
    """List each recording file: read, rejected or expired, and why."""
    files = inputs.read_frame(tables.FILE_VERSIONS).query("not is_withheld")
    parsed = inputs.read_frame(tables.PARSED_FILE_ROWS)
    counted = [
        inputs.read_frame(tables.FILE_ROWS),
        parsed[parsed["driver_id"].isna()],
        inputs.read_frame(SPLIT_PORTIONS).query("outcome != 'kept'"),
    ]
    row_counts = pd.concat(rows[["path", "row_count"]] for rows in counted).groupby("path").sum()
    is_rejected, owners = files["rejection"].notna(), files["directory_driver_id"]
    is_expired = files["expired_row_count"] >= files["timed_row_count"].clip(lower=1)
    files = files.assign(
        status=np.select([is_rejected, is_expired], ["rejected", "expired"], "read"),
        reason=files["rejection"].fillna(files["notes"].mask(is_expired, _EXPIRED_NOTE)),
        rows_read=row_counts["row_count"].reindex(files["path"], fill_value=0).to_numpy(),
        driver_id=owners.mask(owners.str.startswith(VEHICLE_PREFIX)),
        stale=is_rejected & (files["timed_row_count"] > 0),
    )
    rejected = files[is_rejected]
    message = rejected["path"] + ": " + rejected["rejection"]
    copied_ids, notices = _find_copied_drivers(files[files["status"] == "read"])
    return {
        tables.RECORDING_FILES.name: files,
        tables.COPIED_DRIVERS.name: [{"driver_id": driver_id} for driver_id in copied_ids],
        _NOTICES.name: [{"source": sources.RECORDINGS, "message": text} for text in notices],
        _ALERT_CONDITIONS.name: rejected.assign(
            kind="rejected_file", subject=rejected["path"], message=message
        ),
    }


def _find_copied_drivers(files: pd.DataFrame) -> tuple[list[str], list[str]]:
    """Return the drivers most of whose rows an earlier driver has too, and notices on copies."""
    files = files[files["rows_read"] > 0].dropna(subset=["driver_id", "content_hash"])
    files = files.sort_values(["driver_id", "path"])
    files["original_id"] = files.groupby("content_hash")["driver_id"].transform("first")
    copies = files[files["driver_id"] != files["original_id"]]
    copied_counts, counts = (
        rows.groupby("driver_id")["rows_read"].sum() for rows in (copies, files)
    )
    copied_ids = copied_counts.index[2 * copied_counts > counts[copied_counts.index]].tolist()
    notices = [
        f"Drivers {original_id!r} and {driver_id!r} have {len(paths)} identical file(s), such as "
        f"{paths.iloc[0]}. Remove them from one"
        + (". They count once in the reference." if driver_id in copied_ids else ".")
        for (original_id, driver_id), paths in copies.groupby(["original_id", "driver_id"])["path"]
    ]
    return copied_ids, notices


PARSE_RECORDINGS = Stage(
    parse_recordings,
    version=1,
    group="recordings",
    sources=(sources.RECORDINGS, sources.VEHICLES),
    inputs=(
        tables.TOMBSTONES,
        ASSIGNMENTS,
        ROSTER_STATUS,
        ERASED_SPANS,
        ADJUSTMENTS,
        EXPIRED_TRIPS,
    ),
    outputs=(
        ASSIGNED_FILE_ROWS,
        ASSIGNED_SHARDS,
        SPLIT_SHARDS,
        SPLIT_PORTIONS,
        ADJUSTED_TRIPS,
        assignment.NOTICES,
        tables.PARSED_FILE_ROWS,
        tables.PARSED_SHARDS,
        tables.FILE_VERSIONS,
    ),
    settings=("reading", "cleaning"),
    is_stateful=True,
)
ADMIT_DRIVERS = Stage(
    admit_drivers,
    version=1,
    group="recordings",
    inputs=(ASSIGNED_FILE_ROWS, ASSIGNED_SHARDS, EXPIRED_TRIPS),
    outputs=(tables.RAW_SHARDS, tables.FILE_ROWS, tables.FILE_FAULTS, tables.KNOWN_DRIVERS),
    partitioning=Partitioning.DRIVER,
    admits_drivers=True,
)
LIST_RECORDING_FILES = Stage(
    list_recording_files,
    version=1,
    group="recordings",
    inputs=(tables.FILE_VERSIONS, tables.PARSED_FILE_ROWS, tables.FILE_ROWS, SPLIT_PORTIONS),
    outputs=(tables.RECORDING_FILES, tables.COPIED_DRIVERS, _NOTICES, _ALERT_CONDITIONS),
)
