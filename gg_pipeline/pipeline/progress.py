"""Report the progress of long work: a bar on a terminal, and otherwise log records."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)
_LOG_INTERVAL_S = 10


@contextmanager
def track_progress(description: str, total: int, *, show_bar: bool) -> Iterator[Callable[[], None]]:
    """Yield the function to call as each of `total` items completes."""
    if show_bar and total > 1 and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(description, total=total)
            yield lambda: bar.advance(task)
        return
    logged_at, completed_count = time.monotonic(), 0

    def log_progress() -> None:
        nonlocal logged_at, completed_count
        completed_count += 1
        if time.monotonic() - logged_at > _LOG_INTERVAL_S:
            logger.info("%s: %d of %d", description, completed_count, total)
            logged_at = time.monotonic()

    yield log_progress
