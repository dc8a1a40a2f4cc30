"""Stages that collect the notices and the alert conditions of all other stages."""

from collections.abc import Sequence
from datetime import UTC, datetime

import pyarrow as pa

from gg_pipeline.pipeline.alerts import RUN_FAILED, update_alerts
from gg_pipeline.pipeline.stage import Stage, StageOutputs
from gg_pipeline.pipeline.stage_inputs import StageInputs
from gg_pipeline.schemas.operations import ALERTS, NOTICES


def collect_notices(inputs: StageInputs) -> StageOutputs:
    """List the problems with optional inputs and settings."""
    return {NOTICES.name: pa.concat_tables(map(inputs.read, inputs.stage.inputs))}


def raise_alerts(inputs: StageInputs) -> StageOutputs:
    """Raise an alert for each new condition, and resolve those that no longer hold."""
    alerts = inputs.read_previous(ALERTS).to_pylist()
    conditions = [row for table in inputs.stage.inputs for row in inputs.read_records(table)]
    # Only a publication resolves a failed run's alert.
    conditions += [row for row in alerts if row["kind"] == RUN_FAILED and not row["resolved_at"]]
    return {ALERTS.name: update_alerts(alerts, conditions, datetime.now(UTC))}


def declare_collecting_stages(stages: Sequence[Stage]) -> tuple[Stage, Stage]:
    """Declare the two stages, with the matching outputs of `stages` as their inputs."""
    outputs = [table for stage in stages for table in stage.outputs]
    return (
        Stage(
            collect_notices,
            version=1,
            group="results",
            inputs=tuple(table for table in outputs if table.name.endswith("_notices")),
            outputs=(NOTICES,),
        ),
        Stage(
            raise_alerts,
            version=1,
            group="results",
            inputs=tuple(table for table in outputs if table.name.endswith("_alert_conditions")),
            outputs=(ALERTS,),
            is_stateful=True,
            extends_published=True,
        ),
    )
