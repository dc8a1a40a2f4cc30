"""The steps of a run: each stage, then publication, then the reports."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from gg_pipeline.pipeline.executor import run_stage
from gg_pipeline.pipeline.graph import STAGES
from gg_pipeline.pipeline.publishing import publish_warehouse, record_run_failure
from gg_pipeline.pipeline.run import Run
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.session import open_store


@dataclass(frozen=True)
class Step:
    """A unit of work that reads the store and commits its own output."""

    name: str
    group: str
    description: str
    execute: Callable[[Run], object]


def _update_reports(run: Run) -> None:
    has_old_pages = run.settings.operations.retention_days and run.directory.reports.is_dir()
    if run.options.reports or has_old_pages:
        from gg_pipeline.pipeline.reporting import render_reports

        render_reports(run)


STEPS = (
    *(Step(s.name, s.group, s.description, partial(run_stage, stage=s)) for s in STAGES),
    Step(
        "warehouse",
        "results",
        "Publish all tables at once as warehouse.duckdb, if they are consistent and pass the "
        "blocking checks.",
        publish_warehouse,
    ),
    Step(
        "reports",
        "results",
        "Render the pages and the GeoJSON files whose published rows have changed.",
        _update_reports,
    ),
)


@contextmanager
def track_run(directory: DataDirectory, *, marks_start: bool = True) -> Iterator[None]:
    """Hold the store's lock, and record a failure for `gg status`.

    With `marks_start`, a marker file exists until a run publishes. It tells of a process that was
    killed, or had no disk space for the alert.
    """
    with open_store(directory):
        if marks_start:
            directory.unfinished_run_marker.touch(0o600)
        try:
            yield
        except BaseException as error:
            record_run_failure(directory, describe_failure(error))
            raise


def describe_failure(error: BaseException) -> str:
    """Return the message with which a run that raised `error` is recorded."""
    return str(error) or f"It was stopped by {type(error).__name__}."
