"""The two jobs, and the nightly schedule."""

from typing import Any

import dagster as dg

from gg_pipeline.orchestration import partitions
from gg_pipeline.orchestration.internals import EXTERNALLY_MANAGED_ASSETS_TAG
from gg_pipeline.orchestration.namespace import Namespace
from gg_pipeline.orchestration.resources import build_run_config
from gg_pipeline.settings import OperationSettings

_DESCRIPTIONS = (
    "Take in new, changed and removed files, rescore, and publish.",
    "Bring some drivers up to date, and publish. Other drivers' rows do not change.",
)


def build_jobs(namespace: Namespace) -> list[Any]:
    """Return the job for the whole fleet and the job for some drivers. Both run every step."""
    return [
        dg.define_asset_job(
            name,
            dg.AssetSelection.assets(*namespace.asset_keys),
            description=description,
            # A run covers other drivers than its partition, so Dagster must plan no events.
            run_tags=namespace.run_tags | {EXTERNALLY_MANAGED_ASSETS_TAG: "true"},
            executor_def=dg.in_process_executor,
        )
        for name, description in zip(namespace.job_names, _DESCRIPTIONS, strict=True)
    ]


def build_run_request(
    namespace: Namespace, instance: dg.DagsterInstance, **choices: Any
) -> dg.RunRequest:
    """Return a request for a run with the fields of `FleetConfig` in `choices`."""
    key = partitions.select_run_partition_key(namespace, instance, choices.get("drivers", ()))
    return dg.RunRequest(partition_key=key, run_config=build_run_config(namespace, **choices))


def build_schedule(
    namespace: Namespace, job: Any, settings: OperationSettings
) -> dg.ScheduleDefinition:
    """Return the schedule that runs `job` for the whole fleet every night."""
    hour, minute = map(int, settings.nightly_at.split(":"))

    @dg.schedule(
        f"{minute} {hour} * * *",
        name=namespace.qualify_name("nightly"),
        job=job,
        execution_timezone=settings.nightly_timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def request_nightly_run(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        """Bring the whole warehouse up to date."""
        return build_run_request(namespace, context.instance, whole_fleet=True)

    return request_nightly_run
