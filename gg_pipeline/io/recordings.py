"""Read a recording with the registered format that its content matches."""

import posixpath
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa

from gg_pipeline.exceptions import InputError
from gg_pipeline.io.cells import CellSource
from gg_pipeline.io.content import (
    Content,
    list_member_names,
    load_file_content,
    load_member_content,
    open_zip,
    translate_read_errors,
)
from gg_pipeline.io.dialects import HeaderMatcher
from gg_pipeline.io.discovery import list_directory
from gg_pipeline.io.formats.base import ContainerFormat, DirectoryFormat, LoadMember
from gg_pipeline.io.formats.delimited import read_csv
from gg_pipeline.io.formats.registry import DIALECTS, FILE_FORMATS, detect_directory_format
from gg_pipeline.io.formats.unsupported import check_is_supported
from gg_pipeline.io.formats.workbook import is_workbook
from gg_pipeline.io.standardization import ReadOptions, Recording, standardize_cells
from gg_pipeline.settings import ReadingSettings

_Part = tuple[str, Callable[[], Recording]]
"""The label and the reader of an archive's member or a workbook's sheet."""


def read_recording(
    path: Path,
    settings: ReadingSettings,
    *,
    with_driver_id: bool,
    expected_driver_id: str | None = None,
) -> Recording:
    """Read a file or a multi-file export as batches of `raw_recordings`.

    The batches have `driver_id` and `vehicle_id` whenever the file has those columns.

    Args:
        path: The file, or the directory of a multi-file export.
        settings: How to read what the file does not state.
        with_driver_id: Whether this is a shared file, which must name its drivers or vehicles.
        expected_driver_id: The driver whose directory holds it. Other ids give a note.

    Raises:
        InputError: For any failure, here or during iteration of the batches.
    """
    reader = _Reader(ReadOptions(settings, with_driver_id, expected_driver_id))
    with translate_read_errors():
        if not path.is_dir():
            return reader.read_content(load_file_content(path))
        names = [file.name for file in path.iterdir()]
        match = detect_directory_format(lambda name: list_directory(path / name) if name else names)
        if match is None:
            raise InputError("This directory is no known export. Read its files individually.")
        return reader.read_directory(*match, lambda name: load_file_content(path / name))


def build_header_matcher(settings: ReadingSettings) -> HeaderMatcher:
    """Build the matcher for the column map in `settings` and all registered dialects."""
    return HeaderMatcher(tuple(settings.columns.items()), DIALECTS)


@dataclass(frozen=True)
class _Reader:
    options: ReadOptions

    def read_content(self, content: Content) -> Recording:
        matcher = build_header_matcher(self.options.settings)
        check_is_supported(content)
        if content.is_zip and not is_workbook(content):
            return self._read_zip(content)
        for file_format in FILE_FORMATS:
            if not (name := file_format.detect(content, matcher)):
                continue
            if isinstance(file_format, ContainerFormat):
                parts = file_format.list_parts(content)
                readers = ((label, partial(self.read_content, part)) for label, part in parts)
                return _concatenate_parts(name, readers)
            return self._read_source(name, partial(file_format.read, content, matcher))
        # The header may lie beyond the head. Otherwise the CSV reader names what is missing.
        return self._read_source("CSV", partial(read_csv, content, matcher))

    def read_directory(
        self, directory_format: DirectoryFormat, members: Sequence[str], load_member: LoadMember
    ) -> Recording:
        source = partial(directory_format.read, members, load_member)
        return self._read_source(directory_format.name, source)

    def _read_source(self, name: str, source: CellSource) -> Recording:
        notes: list[str] = []
        return Recording(name, standardize_cells(source, self.options, notes), notes)

    def _read_zip(self, content: Content) -> Recording:
        with content.open() as stream, open_zip(stream) as archive:
            paths = list_member_names(archive)
        exports = _find_exports(paths)
        name = next((directory_format.name for _, directory_format, _ in exports), "zip")

        def list_parts() -> Iterator[_Part]:
            remaining = set(paths)
            with content.open() as stream, open_zip(stream) as archive:
                for directory, directory_format, members in exports:
                    remaining -= {posixpath.join(directory, member) for member in members}
                    load_member = partial(_load_member, archive, content.depth, directory)
                    read = partial(self.read_directory, directory_format, members, load_member)
                    yield directory or "The export", read
                for path in sorted(remaining):
                    yield path, partial(self._read_member, archive, content.depth, path)

        return _concatenate_parts(name, list_parts())

    def _read_member(self, archive: zipfile.ZipFile, depth: int, path: str) -> Recording:
        return self.read_content(load_member_content(archive, path, depth))


def _load_member(archive: zipfile.ZipFile, depth: int, directory: str, name: str) -> Content:
    return load_member_content(archive, posixpath.join(directory, name), depth)


def _find_exports(paths: Sequence[str]) -> list[tuple[str, DirectoryFormat, list[str]]]:
    """Find the multi-file exports among an archive's `paths`: directory, format and members."""
    listings: dict[str, set[str]] = defaultdict(set)
    for path in paths:
        directory, name = posixpath.split(path)
        listings[directory].add(name)
        listings[posixpath.dirname(directory)].add(posixpath.basename(directory))

    def list_names(directory: str, path: str) -> set[str]:
        return listings.get(posixpath.join(directory, path).rstrip("/"), set())

    matches = {one: detect_directory_format(partial(list_names, one)) for one in listings}
    return [(directory, *match) for directory, match in matches.items() if match]


def _concatenate_parts(name: str, parts: Iterator[_Part]) -> Recording:
    """Read `parts` as one recording of the format `name`.

    A part that fails before its first batch is skipped with a note. A later failure fails the
    whole recording, because the earlier batches have already been consumed.
    """
    notes: list[str] = []

    def generate_batches() -> Iterator[pa.Table]:
        failures, has_rows = [], False
        with translate_read_errors():
            for label, read_part in parts:
                try:
                    with translate_read_errors():
                        part = read_part()
                        first_batch = next(part.batches)
                except InputError as error:
                    failures.append(f"{label}: {error}")
                    continue
                has_rows = True
                yield first_batch
                yield from part.batches
                notes.extend(note for note in part.notes if note not in notes)
        if not has_rows:
            raise InputError(" ".join(failures[:3]) or "The file has no content. Remove it.")
        notes.extend(f"Skipped {failure}" for failure in failures)

    return Recording(name, generate_batches(), notes)
