"""Stages that account for every row and every driver."""

import pandas as pd

from gg_pipeline import preprocessing
from gg_pipeline.pipeline.stage import Stage, StageOutputs
from gg_pipeline.pipeline.stage_inputs import StageInputs
from gg_pipeline.schemas import operations as tables
from gg_pipeline.schemas.assignment import SPLIT_PORTIONS
from gg_pipeline.schemas.scores import DRIVER_ELIGIBILITY
from gg_pipeline.schemas.trips import TRIPS

_MEANINGS = preprocessing.OUTCOMES | {
    "no_driver_id": "The row's driver_id is blank. Fill it in.",
    "unassigned": "No row of assignments.csv, or more than one, has the vehicle at that time.",
    "excluded": "Excluded by adjustments.csv. applied_adjustments has the reason.",
    "failed": "Cleaning failed for this driver; driver_status has the error.",
}
_NOISY_REASON = (
    "Most trips rest on a noisy GPS, so the score's interval is wide. A better receiver or an "
    "accelerometer would narrow it."
)
_UNSCORED_REASONS = {
    "kept": "No row can be scored.",
    "standstill": "There is no trip: the car was parked, or the recordings are too short.",
}
_ALERT_CONDITIONS = tables.declare_alert_conditions("drivers")
_Statuses = dict[str, tuple[str, str | None]]


def account_for_rows(inputs: StageInputs) -> StageOutputs:
    """Count each driver's rows by outcome: kept, or why not."""
    cleaned = inputs.read_frame(tables.STRETCH_ACCOUNTING)
    parsed, admitted = map(inputs.read_frame, (tables.PARSED_FILE_ROWS, tables.FILE_ROWS))
    admitted_counts, cleaned_counts = (
        rows.groupby("driver_id")["row_count"].sum() for rows in (admitted, cleaned)
    )
    uncleaned = admitted_counts.sub(cleaned_counts, fill_value=0).astype(int).reset_index()
    is_failed = uncleaned["driver_id"].isin(inputs.read_frame(tables.STAGE_FAILURES)["driver_id"])
    parts = [
        cleaned,
        parsed[parsed["driver_id"].isna()].assign(outcome="no_driver_id"),
        inputs.read_frame(SPLIT_PORTIONS).query("outcome != 'kept'"),
        uncleaned[is_failed & (uncleaned["row_count"] > 0)].assign(outcome="failed"),
    ]
    counts = pd.concat([part[["driver_id", "outcome", "row_count"]] for part in parts])
    sums = counts.groupby(["driver_id", "outcome"], dropna=False, as_index=False).sum()
    return {tables.ROW_ACCOUNTING.name: sums.assign(meaning=sums["outcome"].map(_MEANINGS))}


def determine_statuses(inputs: StageInputs) -> StageOutputs:
    """State whether each driver is scored, provisional, unscored or failed, and why."""
    statuses = _explain_missing_samples(inputs) | {
        row["driver_id"]: (row["status"], row["reason"])
        for row in inputs.read_records(DRIVER_ELIGIBILITY)
    }
    columns = ["driver_id", "outcome", "sensor", "noisy_gps", "note"]
    trips = inputs.read(TRIPS).select(columns).to_pandas().query("outcome == 'kept'")
    noisy = _find_majority_notes(trips, trips["noisy_gps"] & (trips["sensor"] != "noisy_gps"))
    unscorable = _find_majority_notes(
        trips, trips["sensor"].isin(["sparse_gps", "speed_only", "noisy_gps"])
    )
    faults = [*inputs.read_records(tables.FILE_FAULTS), *inputs.read_records(tables.STAGE_FAILURES)]
    failures = {row["driver_id"]: row for row in faults}
    rows, conditions = [], []
    for driver_id in inputs.read(tables.KNOWN_DRIVERS)["driver_id"].to_pylist():
        status, reason = statuses[driver_id]
        if status == "scored" and driver_id in noisy:
            status, reason = "provisional", _NOISY_REASON
        if status != "scored" and driver_id in unscorable:
            reason = f'{reason} Most trips are marked "{unscorable[driver_id]}"'
        is_stale = False
        if failure := failures.get(driver_id):
            is_stale = failure.get("stale") or status in ("scored", "provisional")
            status = status if is_stale else "failed"
            reason = f"{failure['message']} {reason}" if is_stale and reason else failure["message"]
            if is_stale or "stage" in failure:
                conditions.append({"kind": "stale_driver", **failure})
        rows.append({"driver_id": driver_id, "status": status, "reason": reason, "stale": is_stale})
    return {tables.DRIVER_STATUS.name: rows, _ALERT_CONDITIONS.name: conditions}


def _find_majority_notes(trips: pd.DataFrame, flags: "pd.Series[bool]") -> dict[str, str]:
    """For each driver most of whose trips are flagged, return the shortest note of such a trip."""
    shares = flags.astype(float).groupby(trips["driver_id"]).transform("mean")
    notes = trips[flags.astype(bool) & (shares > 0.5)].groupby("driver_id")["note"]
    return {str(driver_id): min(texts, key=len) for driver_id, texts in notes}


def _explain_missing_samples(inputs: StageInputs) -> _Statuses:
    """Return each driver's status if they had no samples, from their most frequent outcome."""
    drivers = inputs.read(tables.KNOWN_DRIVERS)["driver_id"].to_pylist()
    statuses: _Statuses = dict.fromkeys(drivers, ("unscored", "The recordings hold no rows."))
    for row in inputs.read(tables.ROW_ACCOUNTING).sort_by("row_count").to_pylist():
        reason = _UNSCORED_REASONS.get(row["outcome"], f"No row can be scored. {row['meaning']}")
        statuses[row["driver_id"]] = ("unscored", reason)
    return statuses


ACCOUNT_FOR_ROWS = Stage(
    account_for_rows,
    version=1,
    group="results",
    inputs=(
        tables.STRETCH_ACCOUNTING,
        tables.PARSED_FILE_ROWS,
        SPLIT_PORTIONS,
        tables.FILE_ROWS,
        tables.STAGE_FAILURES,
    ),
    outputs=(tables.ROW_ACCOUNTING,),
)
DETERMINE_STATUSES = Stage(
    determine_statuses,
    version=1,
    group="results",
    inputs=(
        tables.KNOWN_DRIVERS,
        tables.ROW_ACCOUNTING,
        tables.FILE_FAULTS,
        tables.STAGE_FAILURES,
        TRIPS,
        DRIVER_ELIGIBILITY,
    ),
    outputs=(tables.DRIVER_STATUS, _ALERT_CONDITIONS),
)
