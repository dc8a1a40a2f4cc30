"""Durable, atomic and private file writes."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def get_permission_mask(directory: Path) -> int:
    """Return the permission bits to clear on files in `directory`.

    Other users never get access. The group does only where the directory has the setgid bit.
    """
    return 0o007 if directory.stat().st_mode & stat.S_ISGID else 0o077


def restrict_permissions(path: Path) -> None:
    """Apply the parent directory's mask to `path` and, if that changes it, to all below it."""
    mask = get_permission_mask(path.parent)
    if path.is_symlink() or not path.stat().st_mode & mask:
        return
    # The top directory comes last, so that an interrupted pass is repeated.
    for member in (*path.rglob("*"), path):
        with suppress(FileNotFoundError, PermissionError):
            if not member.is_symlink():
                member.chmod(stat.S_IMODE(member.stat().st_mode) & ~mask)


def create_private_directory(path: Path) -> None:
    """Create the directory `path` if it is missing, and restrict its permissions."""
    path.mkdir(exist_ok=True)
    restrict_permissions(path)


def sync_path(path: Path) -> None:
    """Flush a file, or a directory's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which then replaces `path` with private permissions."""
    temporary_path = path.with_name(f".{path.name}.draft")
    temporary_path.unlink(missing_ok=True)
    try:
        yield temporary_path
        restrict_permissions(temporary_path)
        sync_path(temporary_path)
        temporary_path.replace(path)
        sync_path(path.parent)
    finally:
        temporary_path.unlink(missing_ok=True)
