"""Maps to drivable streets and junction points, with their names, limits and levels."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gg_pipeline.exceptions import InputError
from gg_pipeline.io.map_formats import DRIVABLE_HIGHWAYS, read_map_layers
from gg_pipeline.io.osm_tags import ACCESS_KEYS, Tags, parse_limits_kmh, parse_oneway

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_NOT_STREETS = (
    "footway", "path", "cycleway", "steps", "pedestrian", "bridleway", "corridor", "platform",
    "service", "services", "rest_area", "track", "busway", "bus_guideway", "raceway", "escape",
    "proposed", "planned", "construction", "abandoned", "razed", "elevator", "via_ferrata",
    "bus_stop", "crossing", "street_lamp", "speed_camera", "turning_circle", "milestone",
)  # fmt: skip
_OTHER_FEATURES = (
    "railway", "waterway", "barrier", "power", "boundary", "natural", "building", "aerialway",
    "amenity", "shop", "place", "route",
)  # fmt: skip
_JUNCTION_POINTS = ("traffic_signals", "mini_roundabout", "motorway_junction", "stop", "give_way")
_CLOSED_ACCESS = ("no", "agricultural", "forestry")
_OSM_ID_KEYS = ("osm_id", "osmid", "osm_way_id", "@id", "other_tags")
_OSM_LAYER = -1


def read_roads(paths: Sequence[Path]) -> tuple[GeoDataFrame, dict[Path, str]]:
    """Read the maps at `paths`.

    Returns:
        The `standardize_roads` rows of all usable maps, and the reason for each rejected file.
    """
    import geopandas as gpd

    layers = [standardize_roads(gpd.GeoDataFrame(geometry=[], crs=4326))]
    rejected = {}
    for path in sorted(paths):
        try:
            file_layers = [
                standardize_roads(layer, _OSM_LAYER if is_osm_extract else len(layers) + number)
                for number, (layer, is_osm_extract) in enumerate(read_map_layers(path))
            ]
            if not any(map(len, file_layers)):
                raise InputError("it holds no drivable street lines and no junction points")
            layers += file_layers
        except InputError as error:
            rejected[path] = str(error)
        except Exception as error:  # Four parsers, each with its own errors for a damaged file.
            detail = str(error).rpartition(": ")[2]
            rejected[path] = f"the map is damaged or cut off ({detail}); export it again"
    return gpd.GeoDataFrame(pd.concat(layers, ignore_index=True)), rejected


def standardize_roads(layer: GeoDataFrame, drawing: int = 0) -> GeoDataFrame:
    """Return the drivable lines and junction points of `layer`, one part a row, in WGS 84.

    Args:
        layer: Features with OpenStreetMap's tags or similar attributes.
        drawing: Identifies the layer; -1 for a native OpenStreetMap extract, in which streets meet
            at shared nodes only.

    Returns:
        `name`; `limit_kmh` along the line and `backward_limit_kmh` against it; `oneway` (1 along,
        -1 against, 0 both); `level` (0 on the ground); `roundabout`; `is_openstreetmap`; `drawing`.
    """
    import geopandas as gpd
    import shapely

    shapes = layer.geometry.to_numpy()
    tags = Tags(pd.DataFrame(layer.drop(columns=layer.geometry.name)))
    members, row = shapely.get_parts(shapes, return_index=True)
    # A collection's members may have parts of their own.
    parts, member = shapely.get_parts(members, return_index=True)
    row = row[member]
    is_kept = np.select(
        [shapely.get_dimensions(parts) == dimensions for dimensions in (0, 1)],
        [_is_junction(tags)[row], _is_street(tags)[row]],
        default=False,
    )
    is_kept &= ~shapely.is_empty(parts)
    names = tags.get_text("name", "street", "street_name", "fullname", "ref")
    columns: dict[str, Any] = {
        "name": names.str.replace(";", " / ").array,
        "limit_kmh": parse_limits_kmh(tags, "forward"),
        "backward_limit_kmh": parse_limits_kmh(tags, "backward"),
        "oneway": parse_oneway(tags),
        "level": _parse_levels(tags),
        "roundabout": tags.is_one_of("junction", ("roundabout", "circular")),
        "is_openstreetmap": _is_openstreetmap(tags) | (drawing == _OSM_LAYER),
    }
    geometry = gpd.GeoSeries(shapely.force_2d(parts[is_kept]), crs=layer.crs or 4326).to_crs(4326)
    if not (np.abs(shapely.get_coordinates(geometry.to_numpy())) <= (180, 90)).all():
        raise InputError(
            "its coordinates are not longitudes and latitudes, nor in a coordinate system that it "
            "names; export it with its coordinate system, or in WGS 84 (EPSG:4326)"
        )
    kept = {name: column[row[is_kept]] for name, column in columns.items()}
    return gpd.GeoDataFrame(kept | {"drawing": np.full(len(geometry), drawing)}, geometry=geometry)


def _is_openstreetmap(tags: Tags) -> np.ndarray:
    """Flag the features that carry the id that GDAL, Geofabrik, OSMnx or Overpass writes."""
    has_element_id = tags.get_text("id").str.fullmatch(r"(?:node|way)/\d+").to_numpy(bool)
    is_openstreetmap: np.ndarray = tags.has_value(*_OSM_ID_KEYS) | has_element_id
    return is_openstreetmap


def _is_unclassed_road(tags: Tags) -> np.ndarray:
    """Flag the features with no road class and no tag of another kind of feature."""
    other: np.ndarray = tags.has_value("highway", "fclass", "osm_id", "@id", *_OTHER_FEATURES)
    return ~other


def _is_street(tags: Tags) -> np.ndarray:
    closed = tags.is_one_of(ACCESS_KEYS, _CLOSED_ACCESS)
    # A `highway` that OpenStreetMap does not know, such as "A1", is somebody's own classification.
    classed = tags.has_value("highway") & ~tags.is_one_of("highway", _NOT_STREETS)
    street = classed | tags.is_one_of("fclass", DRIVABLE_HIGHWAYS) | _is_unclassed_road(tags)
    is_street: np.ndarray = street & ~closed & ~tags.is_one_of("area", ["yes"])
    return is_street


def _is_junction(tags: Tags) -> np.ndarray:
    streets = tags.get_number("street_count")
    marked = tags.is_one_of("highway", _JUNCTION_POINTS) | _is_unclassed_road(tags)
    return np.where(np.isnan(streets), marked, streets >= 3)


def _parse_levels(tags: Tags) -> np.ndarray:
    layer = np.sign(np.nan_to_num(tags.get_number("layer")))
    # A passage through a building is at ground level.
    is_tunnel = tags.has_value("tunnel") & ~tags.is_one_of("tunnel", ["building_passage"])
    return np.select([tags.has_value("bridge"), is_tunnel], [1, -1], layer).astype(np.int8)
