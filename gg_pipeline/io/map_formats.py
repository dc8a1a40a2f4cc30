"""The layers of a map file: an OpenStreetMap extract, GeoJSON or a GeoPackage.

The format is detected from a file's first bytes, and no file can point to another file or a host.
GDAL sees only a copy in memory of a GeoPackage that holds all its own data. GeoJSON is parsed
without it, because its driver would follow a linked coordinate system.
"""

from __future__ import annotations

import json
import re
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gg_pipeline.exceptions import InputError
from gg_pipeline.io.osm_tags import ACCESS_KEYS, IMPLICIT_LIMIT_KEYS

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_THROUGH_ROADS = ("motorway", "trunk", "primary", "secondary", "tertiary")
DRIVABLE_HIGHWAYS = (
    *_THROUGH_ROADS,
    *(f"{kind}_link" for kind in _THROUGH_ROADS),
    "unclassified", "residential", "living_street", "road",
)  # fmt: skip
_OSM_TAGS = (
    "highway", "name", "ref", "maxspeed", "bridge", "tunnel", "layer", "junction", "area",
    "oneway", "maxspeed:forward", "maxspeed:backward", *IMPLICIT_LIMIT_KEYS, *ACCESS_KEYS,
)  # fmt: skip
_OSM_FORMATS = {
    rb"....\n\tOSMHeader": "pbf",
    rb"\x1f\x8b": "osm.gz",
    rb"BZh": "osm.bz2",
    rb"(\xef\xbb\xbf)?\s*<.*<osm[\s>]|<osm[\s>]": "osm",
}


def read_map_layers(path: Path) -> Iterator[tuple[GeoDataFrame, bool]]:
    """Yield each layer of the map at `path`, and whether it is a native OpenStreetMap extract."""
    try:
        with path.open("rb") as file:
            head = file.read(4096)
    except OSError as error:
        raise InputError(f"it cannot be opened ({error.strerror})") from None
    osm = (name for start, name in _OSM_FORMATS.items() if re.match(start, head, re.DOTALL))
    if head.startswith(b"SQLite format 3\0") and head[68:72] in (b"GPKG", b"GP10", b"GP11"):
        yield from ((layer, False) for layer in _read_geopackage_layers(path.read_bytes()))
    elif osm_format := next(osm, None):
        yield _read_osm_layer(path, osm_format), True
    elif re.match(rb"(\xef\xbb\xbf)?\s*\{", head):
        yield _parse_geojson_layer(json.loads(path.read_bytes())), False
    else:
        raise InputError(
            "it is not an OpenStreetMap extract (.osm.pbf, .osm), GeoJSON or a GeoPackage; "
            "convert it to one of these"
        )


def _read_geopackage_layers(content: bytes) -> list[GeoDataFrame]:
    import pyogrio

    _reject_external_tables(content)
    with warnings.catch_warnings():
        # GDAL warns about the name of the copy in memory, and to measures, which are not needed.
        warnings.simplefilter("ignore")
        layers = [
            pyogrio.read_dataframe(content, layer=name)
            for name, geometry_type in pyogrio.list_layers(content)
            if geometry_type and "Polygon" not in geometry_type
        ]
    # A GeoPackage with no coordinate system gets a placeholder that nothing can be converted from.
    return [
        layer.set_crs(None, allow_override=True)
        if layer.crs and layer.crs.is_engineering
        else layer
        for layer in layers
    ]


def _reject_external_tables(content: bytes) -> None:
    """Raise `InputError` for virtual tables, through which GDAL would read other files."""
    with closing(sqlite3.connect(":memory:")) as database:
        # Bytes 18 and 19 may ask for a write-ahead log, which a database in memory cannot have.
        database.deserialize(content[:18] + b"\1\1" + content[20:])
        try:
            database.execute(
                "SELECT count(*) FROM sqlite_master AS entry, pragma_table_info(entry.name) "
                "WHERE entry.type = 'table'"
            ).fetchall()
        except sqlite3.OperationalError as error:
            raise InputError(f"it has a table kept elsewhere ({error}); export it again") from None


def _parse_geojson_layer(document: dict[str, Any]) -> GeoDataFrame:
    import geopandas as gpd
    from shapely.geometry import shape

    if "type" not in document or document["type"] == "Topology":
        raise InputError("it is JSON but not GeoJSON; export it as GeoJSON")
    single_feature = document if document["type"] == "Feature" else {"geometry": document}
    features = [
        feature for feature in document.get("features", [single_feature]) if feature.get("geometry")
    ]
    return gpd.GeoDataFrame(
        pd.DataFrame([feature.get("properties") or {} for feature in features]),
        geometry=[shape(feature["geometry"]) for feature in features],
        crs=_parse_geojson_crs(document.get("crs")),
    )


def _parse_geojson_crs(member: dict[str, Any] | None) -> str:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    if not member:
        return "EPSG:4326"
    properties = member.get("properties", {})
    name = str(properties.get("name", f"EPSG:{properties.get('code')}"))
    code = re.search(r"\b(EPSG|ESRI|OGC)[:/](?:[\d.]*[:/])?(\w+)$", name, re.IGNORECASE)
    try:
        return CRS.from_authority(*code.groups() if code else ("", "")).to_string()
    except CRSError:
        raise InputError(
            "its coordinate system is not a known code such as EPSG:32616, and links are not "
            "followed; export it in WGS 84 (EPSG:4326)"
        ) from None


def _read_osm_layer(path: Path, osm_format: str) -> GeoDataFrame:
    import geopandas as gpd
    import osmium
    import shapely

    file = osmium.io.File(str(path.absolute()), osm_format)
    locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    locations.ignore_errors()
    # Nodes get a pass of their own, since Overpass writes them after the ways.
    with osmium.io.Reader(file, osmium.osm.NODE) as nodes:
        osmium.apply(nodes, locations)
    drivable = osmium.filter.TagFilter(*(("highway", kind) for kind in DRIVABLE_HIGHWAYS))
    ways = osmium.FileProcessor(file, osmium.osm.WAY).with_filter(drivable).with_filter(locations)
    factory = osmium.geom.WKBFactory()
    lines, tags, incomplete = [], [], {}
    for way_index, way in enumerate(ways):
        assert isinstance(way, osmium.osm.Way)
        tags.append([*map(way.tags.get, _OSM_TAGS)])
        try:
            lines.append(bytes.fromhex(factory.create_linestring(way)))
        except (osmium.InvalidLocationError, RuntimeError):
            lines.append(b"")
            incomplete[way_index] = [
                (node.ref, _get_coordinates(node.location)) for node in way.nodes
            ]
    # Nodes added in an editor have negative ids, which the store of locations leaves out.
    editor_nodes = {}
    if any(ref < 0 for way_nodes in incomplete.values() for ref, _ in way_nodes):
        all_nodes: Any = osmium.FileProcessor(file, osmium.osm.NODE)
        editor_nodes = {
            node.id: _get_coordinates(node.location) for node in all_nodes if node.id < 0
        }
    for way_index, way_nodes in incomplete.items():
        # The edge of an extract cuts ways, and may leave several parts of one.
        runs = groupby((position or editor_nodes.get(ref) for ref, position in way_nodes), bool)
        parts: Any = ([*run] for known, run in runs if known)
        lines[way_index] = shapely.MultiLineString([part for part in parts if len(part) > 1]).wkb
    return gpd.GeoDataFrame(
        pd.DataFrame(tags, columns=_OSM_TAGS), geometry=shapely.from_wkb(lines), crs=4326
    )


def _get_coordinates(location: Any) -> tuple[float, float] | None:
    return (location.x / 1e7, location.y / 1e7) if location.valid() else None
