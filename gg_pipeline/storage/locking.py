"""The lock that admits one writing process to a store."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import BaseFileLock, FileLock, Timeout

from gg_pipeline.storage.paths import DataDirectory

logger = logging.getLogger(__name__)


@contextmanager
def lock_store(directory: DataDirectory) -> Iterator[bool]:
    """Hold the lock, which is re-entrant. Yield whether this is the outermost acquisition."""
    lock = _get_lock(directory)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        logger.warning("Waiting for another run to finish.")
        lock.acquire()
    try:
        yield lock.lock_counter == 1
    finally:
        lock.release()


def is_store_locked(directory: DataDirectory) -> bool:
    """Return whether another process or thread holds the lock."""
    try:
        with _get_lock(directory).acquire(timeout=0):
            return False
    except Timeout:
        return True


def _get_lock(directory: DataDirectory) -> BaseFileLock:
    return FileLock(directory.store / "lock", mode=0o660, is_singleton=True)
