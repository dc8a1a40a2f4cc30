"""The kinds of entry in the format registry, besides `dialects.Dialect`."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from gg_pipeline.io.cells import Cells
from gg_pipeline.io.content import Content
from gg_pipeline.io.dialects import HeaderMatcher

Detect = Callable[[Content, HeaderMatcher], str | None]
"""Returns the format's name if the content has that format."""
LoadMember = Callable[[str], Content]
"""Loads a member of a directory by its relative POSIX path."""
ListDirectory = Callable[[str], Collection[str]]
"""Lists the names in a subdirectory, or in the directory itself for an empty path."""


@dataclass(frozen=True)
class FileFormat:
    """A format that holds one recording in one file."""

    detect: Detect
    read: Callable[[Content, HeaderMatcher], Iterator[Cells]]


@dataclass(frozen=True)
class ContainerFormat:
    """A format whose labelled parts are each read as a file."""

    detect: Detect
    list_parts: Callable[[Content], Iterator[tuple[str, Content]]]


@dataclass(frozen=True)
class DirectoryFormat:
    """A format that holds one recording in several files, in a directory or a zip archive."""

    name: str
    select_members: Callable[[ListDirectory], list[str]]
    """Returns the relative paths of the recording's files, or none for any other directory."""
    read: Callable[[Sequence[str], LoadMember], Iterator[Cells]]


def build_text_detector(name: str, pattern: bytes) -> Detect:
    """Build a detector of the format `name`, whose decoded head contains `pattern`."""
    signature = re.compile(pattern)
    return lambda content, _: name if signature.search(content.text_head) else None
