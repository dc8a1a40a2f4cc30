"""Open files and archive members as byte streams, within the size limits."""

import gzip
import io
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import limits
from gg_pipeline.io.discovery import is_ignored_name
from gg_pipeline.io.text import read_chunk, read_utf8_chunks

Opener = Callable[[], AbstractContextManager[IO[bytes]]]

HEAD_BYTES = 8192


@dataclass(frozen=True)
class Content:
    """A byte stream that can be opened repeatedly, with its first bytes."""

    open: Opener
    head: bytes
    depth: int = 0
    """Number of archives around it."""

    @cached_property
    def text_head(self) -> bytes:
        """`head` decoded to UTF-8."""
        return b"".join(read_utf8_chunks(io.BytesIO(self.head), 2 * HEAD_BYTES))

    @property
    def is_zip(self) -> bool:
        """Whether it is a zip archive, as workbooks also are."""
        return self.head.startswith((b"PK\x03\x04", b"PK\x05\x06"))

    @property
    def is_parquet(self) -> bool:
        """Whether it is a Parquet file."""
        return self.head.startswith(b"PAR1")


def load_file_content(path: Path) -> Content:
    """Open the file at `path`, decompressing gzip."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError("This is not a regular file. Remove it.")
    if status.st_size > limits.FILE_BYTES:
        raise InputError(f"The file is over the limit of {limits.FILE_BYTES >> 30} GiB. Split it.")
    return _load_content(lambda: path.open("rb"), 0)


def load_member_content(archive: zipfile.ZipFile, name: str, depth: int) -> Content:
    """Open the member `name` of `archive`, which is itself inside `depth` archives."""
    if archive.getinfo(name).flag_bits & 1:
        raise InputError("The archive has a password. Unpack it first.")
    return _load_content(partial(archive.open, name), depth + 1)


def list_member_names(archive: zipfile.ZipFile) -> list[str]:
    """List the files in `archive`, except hidden and temporary ones."""
    return sorted(
        name
        for name in archive.namelist()
        if not name.endswith("/")
        and not any(map(is_ignored_name, name.removeprefix("./").split("/")))
    )


def open_zip(stream: IO[bytes]) -> zipfile.ZipFile:
    """Open `stream` as a zip archive, checking its member count and declared sizes."""
    compressed_bytes = stream.seek(0, 2)
    archive = zipfile.ZipFile(stream)
    if len(archive.infolist()) > limits.ARCHIVE_MEMBERS:
        raise InputError(
            f"The archive is over the limit of {limits.ARCHIVE_MEMBERS:,} files. Unpack it first."
        )
    _check_expansion(sum(member.file_size for member in archive.infolist()), compressed_bytes)
    return archive


@contextmanager
def translate_read_errors() -> Iterator[None]:
    """Convert the operating system's and libraries' errors about a file to `InputError`."""
    try:
        yield
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(
                f"It cannot be opened: {error.strerror}. Check that it exists and may be read."
            ) from None
        raise InputError(
            f"The file is damaged or half-copied ({str(error)[:160].strip()}). Copy it again."
        ) from None
    except (NotImplementedError, UnicodeError) as error:
        raise InputError(f"The file cannot be decoded ({error}). Export it again.") from None


def _load_content(opener: Opener, depth: int) -> Content:
    if depth > limits.ARCHIVE_DEPTH:
        raise InputError(
            f"Archives are nested past the limit of {limits.ARCHIVE_DEPTH}. Unpack them first."
        )
    with opener() as stream:
        head = read_chunk(stream, HEAD_BYTES)
    if head.startswith(b"\x1f\x8b"):
        return _load_content(partial(_open_gzip, opener), depth + 1)
    return Content(opener, head, depth)


@contextmanager
def _open_gzip(opener: Opener) -> Iterator[IO[bytes]]:
    with opener() as compressed, _LimitedGzip(fileobj=compressed, mode="rb") as stream:
        yield cast("IO[bytes]", stream)


class _LimitedGzip(gzip.GzipFile):
    """Checks the expansion ratio during reads, because gzip declares no reliable size."""

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        _check_expansion(self.tell(), cast("IO[bytes]", self.fileobj).tell())
        return data

    def seek(self, offset: int, whence: int = 0) -> int:
        while whence == 2 and self.read(limits.BLOCK_BYTES):
            pass
        return super().seek(offset, whence)


def _check_expansion(expanded_bytes: int, compressed_bytes: int) -> None:
    max_bytes = max(limits.FREE_EXPANSION_BYTES, limits.EXPANSION_RATIO * compressed_bytes)
    if expanded_bytes > min(max_bytes, limits.FILE_BYTES):
        raise InputError(
            f"The archive expands past the limit of {limits.EXPANSION_RATIO} times its size "
            f"or {limits.FILE_BYTES >> 30} GiB. If it is valid, unpack it first."
        )
