"""JSON, JSON Lines and GeoJSON. JSON Lines streams; any other document is loaded whole."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import limits
from gg_pipeline.io.cells import Cells
from gg_pipeline.io.content import Content
from gg_pipeline.io.dialects import Header, HeaderMatcher
from gg_pipeline.io.formats.base import FileFormat, build_text_detector
from gg_pipeline.io.formats.json_flattening import RecordExtractor, build_depth_error
from gg_pipeline.io.headings import Heading
from gg_pipeline.io.text import read_utf8_chunks

_SIGNATURE = rb'\A(\s*(```|//|#).*\n)*[\s\x1e]*(\{\s*["}]|\[\s*([{\[\]]|\Z))'
_SEPARATOR = re.compile(r"[\s,\x1e]*")
_COMMENT_PREFIXES = (b"```", b"//", b"#")
_DECODER = json.JSONDecoder(strict=False)
_MALFORMED = object()


def read_json(content: Content, matcher: HeaderMatcher) -> Iterator[Cells]:
    """Yield every object that has a time and a measurement, at any depth."""
    extractor = RecordExtractor(matcher.select_dialects(b""))
    batch = _Batch()
    with content.open() as stream:
        for document in _parse_documents(read_utf8_chunks(stream, limits.BLOCK_BYTES)):
            if document is _MALFORMED:
                batch.unreadable_count += 1
                continue
            for header, values in extractor.extract_records(document):
                if not header.is_complete:
                    batch.unreadable_count += 1
                    continue
                if not batch.accepts_header(header):
                    yield batch.build_cells()
                    batch = _Batch()
                batch.append_record(header, values)
    if not batch.row_count:
        raise extractor.build_error()
    yield batch.build_cells()


class _Batch:
    """Records whose columns have the same units. Each may omit some of the columns."""

    def __init__(self) -> None:
        self.row_count = self.unreadable_count = 0
        self._headings: dict[str, Heading] = {}
        self._headers: dict[Header, None] = {}
        self._records: list[tuple[Header, list[Any]]] = []

    def accepts_header(self, header: Header) -> bool:
        if header in self._headers:
            return self.row_count < limits.BATCH_ROWS // 4
        return all(header.dialect is other.dialect for other in islice(self._headers, 1)) and all(
            self._headings.get(role, heading).scale == heading.scale
            for role, heading in header.headings.items()
        )

    def append_record(self, header: Header, values: list[Any]) -> None:
        if header not in self._headers:
            self._headers[header] = None
            self._headings = {**header.headings, **self._headings}
        self._records.append((header, values))
        self.row_count += 1

    def build_cells(self) -> Cells:
        columns = {}
        for role in self._headings:
            indices = {
                one: one.headings[role].index for one in self._headers if role in one.headings
            }
            columns[role] = _convert_values(
                [values[indices[one]] if one in indices else None for one, values in self._records]
            )
        widest = max(self._headers, key=lambda header: len(header.headings))
        return widest.build_cells(columns, self._headings, self.unreadable_count)


def _convert_values(values: list[Any]) -> pa.Array:
    """Convert JSON scalars to numbers if all are numbers, and otherwise to text."""
    if set(map(type, values)) <= {int, float, type(None)}:
        try:
            column = pa.array(values)
            return column.cast(pa.float64()) if column.type == pa.null() else column
        except (pa.ArrowInvalid, OverflowError):
            pass
    return pa.array([value if value is None else str(value) for value in values], pa.string())


def _parse_documents(chunks: Iterator[bytes]) -> Iterator[Any]:
    """Yield each top-level value, and `_MALFORMED` for a JSON Lines line that does not parse."""
    lines = (line for line in _split_lines(chunks) if not line.startswith(_COMMENT_PREFIXES))
    first_lines = list(islice(filter(bytes.strip, lines), 3))
    is_valid = [len(first_lines) > 1 and _is_container(_parse_line(line)) for line in first_lines]
    # The first line of a rotated log may be truncated.
    if is_valid[:1] == [True] or is_valid[1:] == [True, True]:
        for line in chain(first_lines, filter(bytes.strip, lines)):
            yield _parse_line(line.rstrip().removesuffix(b","))
        return
    document = bytearray()
    for line in chain(first_lines, lines):
        document += line
        _check_size(len(document))
    yield from _parse_concatenated(document.decode())


def _split_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    partial_line = bytearray()
    for chunk in chunks:
        for line in chunk.splitlines(keepends=True):
            if not line.endswith((b"\n", b"\r")):
                partial_line += line
                _check_size(len(partial_line))
            elif partial_line:
                yield bytes(partial_line + line)
                partial_line.clear()
            else:
                yield line
    yield bytes(partial_line)


def _parse_line(line: bytes) -> Any:
    try:
        return _DECODER.decode(line.lstrip(b"\x1e").decode())
    except ValueError:
        return _MALFORMED
    except RecursionError:
        raise build_depth_error() from None


def _is_container(value: Any) -> bool:
    return isinstance(value, dict | list)


def _parse_concatenated(text: str) -> Iterator[Any]:
    """Yield each value in `text`; saved pages of an API's responses follow one another."""
    offset = 0
    while (match := _SEPARATOR.match(text, offset)) and match.end() < len(text):
        try:
            value, offset = _DECODER.raw_decode(text, match.end())
        except ValueError as error:
            raise InputError(
                f"The JSON is damaged or half-copied ({str(error)[:120]}). Copy it again."
            ) from None
        except RecursionError:
            raise build_depth_error() from None
        yield value


def _check_size(byte_count: int) -> None:
    if byte_count > limits.JSON_DOCUMENT_BYTES:
        raise InputError(
            f"A JSON document is over the limit of {limits.JSON_DOCUMENT_BYTES >> 20} MiB. Split "
            "it, or save it as JSON Lines with one record or page to a line."
        )


FORMAT = FileFormat(build_text_detector("JSON", _SIGNATURE), read_json)
