"""Execute a run for a command, and record it for the UI."""

import logging
import sqlite3
import time
from logging.handlers import BufferingHandler

from gg_pipeline.exceptions import GGError
from gg_pipeline.hashing import hash_values
from gg_pipeline.pipeline.options import RunOptions
from gg_pipeline.pipeline.run import Run, open_run
from gg_pipeline.pipeline.steps import STEPS, describe_failure, track_run
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.tombstones import DriverTombstones

logger = logging.getLogger(__name__)
_MAX_LOG_RECORD_COUNT = 2000


def execute_run(directory: DataDirectory, options: RunOptions) -> None:
    """Execute every step in order."""
    started_at, log = time.time(), BufferingHandler(_MAX_LOG_RECORD_COUNT)
    log.setLevel(logging.INFO)
    logging.getLogger("gg_pipeline").addHandler(log)
    with track_run(directory), open_run(directory, options) as run:
        tombstones = DriverTombstones.read(directory)
        if any(driver_id in tombstones for driver_id in options.required):
            raise GGError("That driver has been forgotten, and no run takes them in again.")
        completed_count = 0
        try:
            for step in STEPS:
                step.execute(run)
                completed_count += 1
        except Exception as error:
            _record_run(run, started_at, completed_count, log, describe_failure(error))
            raise
        finally:
            logging.getLogger("gg_pipeline").removeHandler(log)
        _record_run(run, started_at, completed_count - (not options.reports), log, None)


def _record_run(
    run: Run, started_at: float, step_count: int, log: BufferingHandler, failure: str | None
) -> None:
    """A run with nothing new is not recorded, because importing Dagster would double its time."""
    marker_path = run.directory.dagster_home / "recorded"
    state = hash_values(run.store.manifest.sequence, run.store.manifest.snapshot, step_count)
    if not failure and marker_path.is_file() and marker_path.read_bytes() == state.encode():
        return
    from sqlalchemy.exc import SQLAlchemyError

    from gg_pipeline.orchestration.command_runs import record_run

    try:
        record_run(run, started_at, step_count, log.buffer, failure)
        marker_path.write_text("" if failure else state, "ascii")
    except (OSError, SQLAlchemyError, sqlite3.Error) as error:
        logger.warning(
            "The run was not recorded for the UI (%s). If %s is damaged, delete it.",
            str(error).partition("\n")[0],
            run.directory.dagster_home,
        )
