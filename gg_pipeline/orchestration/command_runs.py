"""Record a command's run in the data directory's own instance.

A command executes the same steps as a job, without the executor's overhead per step. Its run is
recorded when it has ended, with the events that a job would have logged.
"""

import logging
import time
from collections.abc import Sequence

import dagster as dg

from gg_pipeline.orchestration.checks import report_checks
from gg_pipeline.orchestration.events import EventReporter
from gg_pipeline.orchestration.history import clean_instance
from gg_pipeline.orchestration.instance import open_instance
from gg_pipeline.orchestration.internals import build_log_entry
from gg_pipeline.orchestration.namespace import Namespace
from gg_pipeline.pipeline.run import Run
from gg_pipeline.pipeline.steps import STEPS


def record_run(
    run: Run,
    started_at: float,
    completed_step_count: int,
    log_records: Sequence[logging.LogRecord],
    failure: str | None,
) -> None:
    """Add a finished run to the instance.

    Args:
        run: The run.
        started_at: When it began, as Unix time.
        completed_step_count: How many of the steps have committed their output.
        log_records: What the steps logged.
        failure: Why the next step failed, if one did.
    """
    namespace = Namespace(run.directory)
    job_name = namespace.job_names[run.options.drivers is not None]
    with open_instance(run.directory) as instance:
        dagster_run = instance.add_run(dg.DagsterRun(job_name, tags=namespace.run_tags))

        def log_entry(
            message: str,
            level: int,
            timestamp: float,
            event_type: dg.DagsterEventType | None = None,
        ) -> None:
            event = (
                dg.DagsterEvent(event_type.value, job_name, message=message) if event_type else None
            )
            instance.handle_new_event(
                build_log_entry(dagster_run, message, level, timestamp, event)
            )

        for record in log_records:
            log_entry(record.getMessage(), record.levelno, record.created)
        reporter = EventReporter(namespace, instance, dagster_run)
        for step in STEPS[:completed_step_count]:
            reporter.report_step(run.store, step.name)
            report_checks(reporter, run, step.name)
        # Logged last: a run that a kill leaves STARTED would block the queue.
        log_entry("Started by a command.", logging.DEBUG, started_at, dg.DagsterEventType.RUN_START)
        if failure:
            reporter.report_step_failure(STEPS[completed_step_count].name)
            instance.report_run_failed(dagster_run, failure)
        else:
            log_entry("Finished.", logging.DEBUG, time.time(), dg.DagsterEventType.RUN_SUCCESS)
            clean_instance(namespace, instance, run, dagster_run.run_id)
