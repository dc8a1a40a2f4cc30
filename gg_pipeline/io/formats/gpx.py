"""GPX 1.0 and 1.1, streamed without building a tree."""

from collections.abc import Iterator
from typing import NoReturn
from xml.parsers import expat

import pyarrow as pa

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import limits
from gg_pipeline.io.cells import Cells
from gg_pipeline.io.content import Content
from gg_pipeline.io.dialects import HeaderMatcher
from gg_pipeline.io.formats.base import FileFormat, build_text_detector
from gg_pipeline.io.headings import Heading
from gg_pipeline.io.text import read_utf8_chunks

_XML_SIGNATURE = rb"\A\s*<([?!]|[A-Za-z][^>]*(>\s*(<|$)|$))"
_MAX_ELEMENT_BYTES = 4 * 2**20
_ROLES = {
    "time": "time",
    "speed": "speed_mps",
    "course": "heading_deg",
    "bearing": "heading_deg",
    "heading": "compass_deg",
    "accuracy": "accuracy_m",
    "hacc": "accuracy_m",
    "fix": "fix_status",
    "src": "fix_provider",
}
_REQUIRED_ROLES = ("time", "latitude_deg", "longitude_deg", "speed_mps", "heading_deg")
# The schema specifies m/s, but several apps write their display unit.
_SPEED_HEADING = Heading(0, "speed", default_scales=(1.0,))


def read_gpx(content: Content, _: HeaderMatcher) -> Iterator[Cells]:
    """Yield the points of every track and route. Waypoints are not driving, and are skipped."""
    collector = _PointCollector()
    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = True
    parser.StartElementHandler = collector.start_element
    parser.EndElementHandler = collector.end_element
    parser.CharacterDataHandler = collector.text_parts.append
    parser.EntityDeclHandler = _reject_entities
    try:
        with content.open() as stream:
            byte_count = 0
            for chunk in read_utf8_chunks(stream, 2**20):
                byte_count += len(chunk := chunk if byte_count else chunk.lstrip())
                parser.Parse(chunk)
                text_length = sum(map(len, collector.text_parts))
                if max(byte_count - parser.CurrentByteIndex, text_length) > _MAX_ELEMENT_BYTES:
                    raise InputError("An XML element is over the limit of 4 MiB. Export it again.")
                if len(collector.points) >= limits.BATCH_ROWS // 4:
                    yield collector.pop_cells()
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        raise InputError(f"The GPX is damaged or half-copied ({error}). Copy it again.") from None
    if not collector.has_times:
        raise InputError(
            "The GPX has no track points with times: it is a planned route, not a recorded drive. "
            "Export the recorded track."
        )
    if collector.points:
        yield collector.pop_cells()


class _PointCollector:
    """Expat handlers that collect points as dictionaries by role."""

    def __init__(self) -> None:
        self.points: list[dict[str, str | None]] = []
        self.text_parts: list[str] = []
        self.has_times = False
        self._roles = dict.fromkeys(_REQUIRED_ROLES)
        self._point: dict[str, str | None] | None = None
        self._depth = 0

    def start_element(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition(":")[2].lower()
        if self._depth == 0 and name != "gpx":
            raise InputError(f"This is <{tag[:40]}> markup, not GPX. Export it as GPX or CSV.")
        self._depth += 1
        if self._depth > limits.NESTING_DEPTH:
            raise InputError(
                f"The XML is nested past the limit of {limits.NESTING_DEPTH} levels. "
                "Export it again."
            )
        self.text_parts.clear()
        if name in ("trkpt", "rtept"):
            self._point = {
                "latitude_deg": attributes.get("lat"),
                "longitude_deg": attributes.get("lon"),
            }

    def end_element(self, tag: str) -> None:
        self._depth -= 1
        name = tag.rpartition(":")[2].lower()
        if self._point is None:
            return
        if role := _ROLES.get(name):
            self._point.setdefault(role, "".join(self.text_parts).strip())
            self._roles[role] = None
        elif name in ("trkpt", "rtept"):
            has_time = bool(self._point.get("time"))
            self.has_times |= has_time
            if has_time or name == "trkpt":
                self.points.append(self._point)
            self._point = None

    def pop_cells(self) -> Cells:
        points, self.points = self.points, []
        columns = {
            role: pa.array([point.get(role) for point in points], pa.string())
            for role in self._roles
        }
        # `heading` may come from a compass, so it is used only where no point has a course.
        compass = columns.pop("compass_deg", None)
        if compass is not None and columns["heading_deg"].null_count == len(points):
            columns["heading_deg"] = compass
        cells = Cells.from_standard_columns(columns)
        cells.headings = {**cells.headings, "speed_mps": _SPEED_HEADING}
        return cells


def _reject_entities(*_: object) -> NoReturn:
    raise InputError("The XML declares entities, which GPX does not use. Export it again.")


FORMAT = FileFormat(build_text_detector("GPX", _XML_SIGNATURE), read_gpx)
