"""List the recordings of a data directory from file metadata, without opening any file."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

_IGNORED_NAME = re.compile(
    r"^(\.|~\$|#.*#$)|(~|\.(tmp|temp|part|partial|filepart|crdownload|download|swp|lock))$"
    r"|^(thumbs\.db|desktop\.ini|__macosx|\$recycle\.bin|@eadir|lost\+found|icon\r)$"
    r"|:zone\.identifier$",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Source:
    """One recording: a file, or a directory such as a Sensor Logger export.

    Paths are relative to the data directory. A shared file has neither id. Over several members,
    `size` is the sum, and `modified_ns` and `changed_ns` (the inode's change time) the maximum.
    """

    path: str
    driver_id: str | None
    size: int
    modified_ns: int
    vehicle_id: str | None = None
    changed_ns: int = 0
    member_paths: tuple[str, ...] = ()


def find_recordings(data_directory: Path) -> list[Source]:
    """List the recordings under `recordings/` and `vehicles/`, sorted by path.

    Hidden and temporary files are skipped. A broken link or a directory that cannot be listed is
    returned as a source, so that reading it reports the cause.
    """
    roots = (name for name in ("recordings", "vehicles") if (data_directory / name).is_dir())
    sources = (source for root in roots for source in _scan_tree(str(data_directory), root))
    return sorted(sources, key=lambda source: source.path)


def is_ignored_name(name: str) -> bool:
    """Return whether `name` is a hidden, temporary or operating-system file."""
    return _IGNORED_NAME.search(name) is not None


def list_directory(path: Path | str) -> list[str]:
    """List the names in the directory `path`; return none if it is missing or is a file."""
    try:
        return os.listdir(path)  # noqa: PTH208
    except OSError:
        return []


def replace_surrogates(name: str) -> str:
    """Decode the non-UTF-8 bytes of a file name as Latin-1, because Arrow rejects surrogates."""
    if name.isascii():
        return name
    return re.sub(r"[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDC00), name)


def normalize_id(name: str) -> str:
    """Convert a directory name or a typed name to the NFC id that tables hold."""
    return unicodedata.normalize("NFC", replace_surrogates(name))


def _scan_tree(data_directory: str, root: str) -> Iterator[Source]:
    pending: list[tuple[str, frozenset[tuple[int, int]]]] = [(root, frozenset())]
    while pending:
        path, ancestors = pending.pop()
        directory = Path(data_directory, path)
        try:
            status = directory.stat()
            inode = (status.st_dev, status.st_ino)
            if inode in ancestors:
                continue
            with os.scandir(directory) as listing:
                entries = {one.name: one for one in listing if not is_ignored_name(one.name)}
        except OSError:
            yield _build_source(data_directory, path, path, ())
            continue
        members = [] if path == root else _select_members(directory, list(entries))
        if members:
            yield _build_source(data_directory, path, path, [f"{path}/{one}" for one in members])
        for name, entry in entries.items():
            child = f"{path}/{name}"
            if any(member.partition("/")[0] == name for member in members):
                continue
            if _is_directory(entry):
                pending.append((child, ancestors | {inode}))
            else:
                yield _build_source(data_directory, child, path, [child])


def _select_members(directory: Path, names: list[str]) -> list[str]:
    # Imported here so that commands which only normalize an id do not load Arrow.
    from gg_pipeline.io.formats.registry import detect_directory_format

    match = detect_directory_format(
        lambda path: list_directory(directory / path) if path else names
    )
    return match[1] if match else []


def _is_directory(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _build_source(
    data_directory: str, path: str, directory_path: str, member_paths: Sequence[str]
) -> Source:
    size = modified_ns = changed_ns = 0
    for member_path in member_paths:
        try:
            status = os.stat(f"{data_directory}/{member_path}")  # noqa: PTH116
        except OSError:
            continue
        size += status.st_size
        modified_ns = max(modified_ns, status.st_mtime_ns)
        changed_ns = max(changed_ns, status.st_ctime_ns)
    root, *subdirectories = directory_path.split("/")
    owner_id = normalize_id(subdirectories[0]) if subdirectories else None
    driver_id, vehicle_id = (owner_id, None) if root == "recordings" else (None, owner_id)
    return Source(path, driver_id, size, modified_ns, vehicle_id, changed_ns, tuple(member_paths))
