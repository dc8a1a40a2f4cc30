"""The stage that extends the published histories, and finds the changes that deserve an alert."""

from datetime import UTC, datetime
from typing import Any

import pandas as pd

from gg_pipeline.pipeline.reference import parse_reference
from gg_pipeline.pipeline.stage import Stage, StageOutputs
from gg_pipeline.pipeline.stage_inputs import StageInputs
from gg_pipeline.schemas import operations as tables
from gg_pipeline.schemas.scores import DRIVER_SCORES

_ALERT_CONDITIONS = tables.declare_alert_conditions("history")


def extend_histories(inputs: StageInputs) -> StageOutputs:
    """Record each score that has changed, and each reference that has come into force."""
    now = datetime.now(UTC)
    history, scores = (
        inputs.read_previous(tables.SCORE_HISTORY).to_pandas(),
        inputs.read_frame(DRIVER_SCORES),
    )
    compared = [name for name in tables.SCORE_HISTORY.names if name != "scored_at"]
    latest = history.drop_duplicates("driver_id", keep="last")
    matched = scores[compared].merge(latest, "left", compared)
    history = pd.concat([history, matched[matched["scored_at"].isna()].assign(scored_at=now)])
    conditions = _find_new_high_risk_drivers(history, scores)

    references = inputs.read_previous(tables.REFERENCE_HISTORY).to_pylist()
    reference = parse_reference(inputs.read(tables.REFERENCE))
    if reference and reference.reference_id not in {row["reference_id"] for row in references}:
        row = {"reference_id": reference.reference_id, "first_used_at": now}
        references.append(row | inputs.read_records(tables.REFERENCE)[0])
        if cause := inputs.read_records(tables.REFERENCE_FIT)[0]["cause"]:
            message = (
                f"The reference was replaced because {cause}. {describe_moves(latest, scores)}"
            )
            conditions.append(
                {
                    "kind": "reference_replaced",
                    "subject": reference.reference_id,
                    "message": message,
                }
            )
    return {
        tables.SCORE_HISTORY.name: history,
        tables.REFERENCE_HISTORY.name: references,
        _ALERT_CONDITIONS.name: conditions,
    }


def describe_moves(before: pd.DataFrame, after: pd.DataFrame) -> str:
    """Summarize how `score` and `risk_level` differ, for the drivers who are in both tables."""
    both = before.merge(after, on="driver_id", suffixes=("_before", ""))
    if both.empty:
        return "No driver had a score before."
    moves = both["score"] - both["score_before"]
    return (
        f"Scores moved by {moves.mean():+.1f} points on average and by at most "
        f"{moves.abs().max():.1f}; {(both['risk_level'] != both['risk_level_before']).sum()} of "
        f"{len(both)} drivers changed level."
    )


def _find_new_high_risk_drivers(
    history: pd.DataFrame, scores: pd.DataFrame
) -> list[dict[str, Any]]:
    """A driver whose first score is already at the high level has not entered it."""
    other_ids = history["driver_id"][history["risk_level"] != "high"]
    entered = scores[(scores["risk_level"] == "high") & scores["driver_id"].isin(other_ids)]
    return [
        {
            "kind": "high_risk",
            "driver_id": driver_id,
            "message": f"Has entered the high risk level, with a score of {score:.0f}.",
        }
        for driver_id, score in zip(entered["driver_id"], entered["score"], strict=True)
    ]


EXTEND_HISTORIES = Stage(
    extend_histories,
    version=1,
    group="results",
    inputs=(DRIVER_SCORES, tables.REFERENCE, tables.REFERENCE_FIT),
    outputs=(tables.SCORE_HISTORY, tables.REFERENCE_HISTORY, _ALERT_CONDITIONS),
    is_stateful=True,
    extends_published=True,
)
