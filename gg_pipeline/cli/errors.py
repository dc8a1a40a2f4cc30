"""Turn an exception into one message."""

import errno
import logging
import os

from gg_pipeline.exceptions import GGError

logger = logging.getLogger(__name__)
_FULL_DISK_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def describe_error(error: BaseException) -> str:
    """Return the cause of `error`, and log its traceback for `gg --verbose`."""
    logger.debug("The command failed.", exc_info=error)
    for cause in _list_causes(error):
        if isinstance(cause, OSError) and cause.errno in _FULL_DISK_ERRNOS:
            return (
                f"The disk is full ({os.strerror(cause.errno)}). The last published warehouse "
                "is intact."
            )
        if isinstance(cause, GGError | OSError):
            return str(cause)
    return f"Unexpected {type(error).__name__}: {error}. `gg --verbose` shows the traceback."


def _list_causes(error: BaseException | None) -> list[BaseException]:
    """Return `error` and its chain of causes, which can be a cycle."""
    causes: list[BaseException] = []
    while error is not None and error not in causes:
        causes.append(error)
        error = error.__cause__ or error.__context__
    return causes
