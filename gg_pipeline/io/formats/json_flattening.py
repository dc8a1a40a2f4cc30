"""Extract flat records from nested JSON. A field's name is its dotted path, such as `device.id`."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import limits
from gg_pipeline.io.dialects import Header, HeaderMatcher
from gg_pipeline.io.headings import build_missing_column_error, match_headings
from gg_pipeline.io.roles import CHANNELS, MOTION_CHANNELS

Record = tuple[Header, list[Any]]
"""A header and the value under each of its names."""
_Fields = dict[str, Any]


def build_depth_error() -> InputError:
    """Build the error for JSON that is nested past `limits.NESTING_DEPTH`."""
    return InputError(
        f"The JSON is nested past the limit of {limits.NESTING_DEPTH} levels. Export it again."
    )


class RecordExtractor:
    """Finds the objects that have a time and a measurement.

    A record inherits the fields of the objects around it, such as its vehicle's id, except their
    times and measurements.
    """

    def __init__(self, matcher: HeaderMatcher) -> None:
        self._matcher = matcher
        self._match_record = lru_cache(maxsize=1024)(self._match_record_uncached)
        self._closest_header: Header | None = None

    def extract_records(self, document: Any) -> list[Record]:
        """List the records of `document`, including those that have a measurement but no time."""
        return self._extract(document, "", {}, 0)

    def build_error(self) -> InputError:
        """Build the error for a file that has no complete record."""
        if self._closest_header is None:
            return InputError("The JSON has no records. Export the file again.")
        header = self._closest_header
        return build_missing_column_error(header.names, header.headings)

    def _extract(self, value: Any, prefix: str, inherited: _Fields, depth: int) -> list[Record]:
        if depth > limits.NESTING_DEPTH:
            raise build_depth_error()
        if isinstance(value, list):
            records = []
            for item in value:
                records += self._extract(item, prefix, inherited, depth + 1)
            return records
        if not isinstance(value, dict):
            return []
        fields: _Fields = {}
        children: list[tuple[str, list[Any]]] = []
        self._flatten(value, prefix, depth, fields, children)
        header, inherited_names = self._match_record(tuple(fields), tuple(inherited))
        records = []
        for child_prefix, items in children:
            nested = self._extract(items, child_prefix, inherited | fields, depth)
            if any(child_header.is_complete for child_header, _ in nested):
                records += nested
        if header.is_complete or (not records and header.headings.keys() & MOTION_CHANNELS):
            records.append((header, [*fields.values(), *map(inherited.get, inherited_names)]))
        return records

    def _flatten(
        self,
        value: _Fields,
        prefix: str,
        depth: int,
        fields: _Fields,
        children: list[tuple[str, list[Any]]],
    ) -> None:
        """Add the scalars of `value` to `fields`, and its collections of objects to `children`."""
        if depth > limits.NESTING_DEPTH:
            raise build_depth_error()
        if "geometry" in value:
            value = _convert_feature(value)
        collections = {}
        for key, item in value.items():
            if isinstance(item, dict | list):
                collections[key] = item
            else:
                fields[prefix + key] = item
        if not collections:
            return
        if (rows := self._transpose_columns(collections)) is not None:
            children.append((prefix, rows))
            return
        for key, item in collections.items():
            if isinstance(item, list):
                children.append((f"{prefix}{key}.", item))
            else:
                self._flatten(item, f"{prefix}{key}.", depth + 1, fields, children)

    def _transpose_columns(self, collections: _Fields) -> list[Any] | None:
        """List the rows of a table that is stored by column, by record id or as pandas' `split`."""
        if len(collections) < 2:
            return None
        columns, data = collections.get("columns"), collections.get("data")
        if isinstance(columns, list) and isinstance(data, list):
            names = list(map(str, columns))
            return [dict(zip(names, row, strict=False)) for row in data if isinstance(row, list)]
        if len(collections) <= limits.COLUMNS and self._matcher(tuple(collections)).is_complete:
            row_count = max(map(len, collections.values()))
            full = {key: one for key, one in collections.items() if len(one) == row_count}
            values = (one.values() if isinstance(one, dict) else one for one in full.values())
            return [dict(zip(full, row, strict=True)) for row in zip(*values, strict=True)]
        first, second, *_ = items = list(collections.values())
        if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
            return items if len(items) > 8 or self._matcher(tuple(first)).is_complete else None
        return None

    def _match_record_uncached(
        self, names: tuple[str, ...], outer_names: tuple[str, ...]
    ) -> tuple[Header, list[str]]:
        """Return the header of a record with fields `names`, and the outer names it inherits."""
        own_roles = self._matcher(names).headings.keys() | {"time", *CHANNELS}
        inherited_names = [
            name
            for name in outer_names
            if own_roles.isdisjoint(match_headings([name], self._matcher.column_map))
        ]
        header = self._matcher((*names, *inherited_names))
        closest = self._closest_header
        if names and (closest is None or _rank_header(header) > _rank_header(closest)):
            self._closest_header = header
        return header, inherited_names


def _rank_header(header: Header) -> tuple[int, int]:
    return len(header.headings), len(header.names)


def _convert_feature(feature: _Fields) -> _Fields:
    """Convert a GeoJSON point to fields, and a line with per-point properties to columns."""
    geometry, properties = feature["geometry"], feature.get("properties")
    if not isinstance(geometry, dict) or not isinstance(geometry.get("coordinates"), list):
        return feature
    fields = dict(properties) if isinstance(properties, dict) else {}
    fields |= {
        key: value for key, value in feature.items() if key not in ("geometry", "properties")
    }
    if geometry.get("type") == "Point":
        return fields | dict(zip(("longitude", "latitude"), geometry["coordinates"], strict=False))
    if isinstance(per_point := fields.pop("coordinateProperties", None), dict):
        fields |= per_point
    for key in fields.keys() & {"coordTimes", "times", "timestamps"}:
        fields["time"] = fields.pop(key)
    if geometry.get("type") == "MultiLineString":
        fields = {
            key: list(_chain_lists(one)) if isinstance(one, list) else one
            for key, one in fields.items()
        }
        points = list(_chain_lists(geometry["coordinates"]))
    else:
        points = geometry["coordinates"]
    points = [point if isinstance(point, list) and point[1:] else [None, None] for point in points]
    if not isinstance(fields.get("time"), list):
        return {"longitude": None, "latitude": None}
    return fields | {
        "longitude": [one[0] for one in points],
        "latitude": [one[1] for one in points],
    }


def _chain_lists(items: list[Any]) -> Iterator[Any]:
    for item in items:
        yield from item if isinstance(item, list) else [item]
