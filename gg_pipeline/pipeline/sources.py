"""The external inputs of a run: files in a data directory, or frames passed to `assess`."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import xxhash

from gg_pipeline import io
from gg_pipeline.exceptions import GGError, InputError
from gg_pipeline.hashing import hash_values
from gg_pipeline.io.discovery import replace_surrogates
from gg_pipeline.schemas.assignment import VEHICLE_PREFIX
from gg_pipeline.settings import ReadingSettings
from gg_pipeline.storage.paths import DataDirectory

RECORDINGS = "recordings"
ROADS = "roads"
SETTINGS = "settings.toml"
CRASHES = "crashes.csv"
RATINGS = "ratings.csv"
SPEED_SIGNS = "speed_signs.csv"
VEHICLES = "vehicles"
ASSIGNMENTS = "assignments.csv"
ADJUSTMENTS = "adjustments.csv"
DRIVERS = "drivers.csv"
_OPTIONAL_FILES = (SETTINGS, CRASHES, RATINGS, SPEED_SIGNS, ASSIGNMENTS, ADJUSTMENTS, DRIVERS)
_MAP_SIDECARS = (".md", ".txt", "-wal", "-shm", "-journal")
_PREFETCH_BYTES = 1 << 20
_HASH_BLOCK_BYTES = 1 << 18


@dataclass(frozen=True)
class Source:
    """An external input.

    Attributes:
        value: Its path, paths or frame; None if it is absent. For the recordings, a function
            that lists them.
        version: Changes when its content may have. With None, its stage runs every time.
    """

    value: Any = None
    version: str | None = ""


@dataclass(frozen=True)
class RecordingFile:
    """A recording that has not been read. `owner` is None if its rows name their owners."""

    path: str
    owner: str | None
    read: Callable[[ReadingSettings], io.Recording]
    size: int = 0
    modified_ns: int = 0
    changed_ns: int = 0
    member_paths: tuple[str, ...] = ()

    def prefetch(self) -> None:
        """Ask the kernel to start loading the file, since small files otherwise wait on I/O."""
        if self.member_paths and hasattr(os, "posix_fadvise"):
            with suppress(OSError):
                descriptor = os.open(self.member_paths[0], os.O_RDONLY | os.O_NONBLOCK)
                try:
                    os.posix_fadvise(descriptor, 0, _PREFETCH_BYTES, os.POSIX_FADV_WILLNEED)
                finally:
                    os.close(descriptor)

    def hash_content(self) -> str | None:
        """Return a hash of the file's bytes, or None if they cannot be read."""
        digest = xxhash.xxh3_128()
        try:
            for path in map(Path, self.member_paths):
                if not path.is_file():
                    return None
                with path.open("rb", buffering=0) as file:
                    while block := file.read(_HASH_BLOCK_BYTES):
                        digest.update(block)
        except OSError:
            return None
        return digest.hexdigest()


def find_sources(directory: DataDirectory) -> dict[str, Source]:
    """Return the inputs that are present in `directory`, by name. No file is opened."""
    sources = {RECORDINGS: Source(partial(list_recordings, directory), None)}
    for name in _OPTIONAL_FILES:
        if (path := directory.root / name).is_file():
            sources[name] = Source(path, hash_file_status([path]))
    if map_paths := sorted(
        path
        for path in (directory.root / ROADS).rglob("[!.]*")
        if path.is_file() and not path.name.lower().endswith(_MAP_SIDECARS)
    ):
        sources[ROADS] = Source(map_paths, hash_file_status(map_paths))
    return sources


def list_recordings(directory: DataDirectory) -> list[RecordingFile]:
    """List the recording files in `directory`, in order of path."""
    root = str(directory.root)
    return [
        RecordingFile(
            replace_surrogates(entry.path),
            VEHICLE_PREFIX + entry.vehicle_id if entry.vehicle_id else entry.driver_id,
            partial(_read_file, root, entry),
            entry.size,
            entry.modified_ns,
            entry.changed_ns,
            tuple(f"{root}/{path}" for path in entry.member_paths),
        )
        for entry in io.find_recordings(directory.root)
    ]


def _read_file(root: str, entry: io.Source, settings: ReadingSettings) -> io.Recording:
    try:
        return io.read_recording(
            Path(root, entry.path),
            settings,
            with_driver_id=entry.driver_id is None and entry.vehicle_id is None,
            expected_driver_id=entry.driver_id,
        )
    except InputError:
        top_directory = Path(root, entry.path.partition("/")[0])
        if top_directory.is_dir():
            raise
        raise GGError(f"{top_directory} is not accessible: is its disk mounted?") from None


def hash_file_status(paths: list[Path]) -> str:
    """Hash the names, sizes and times of `paths`."""
    statuses = [(path.name, path.stat()) for path in paths]
    return hash_values([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in statuses])
