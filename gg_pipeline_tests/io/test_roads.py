import bz2
import gzip
import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import geopandas as gpd
import numpy as np
import pytest
import shapely

from gg_pipeline.io.roads import read_roads

LINE = {"type": "LineString", "coordinates": [[9.0, 48.0], [9.001, 48.0]]}
POINT = {"type": "Point", "coordinates": [9.0, 48.0]}


def write_geojson(path, *features, **members):
    features = [{"type": "Feature", "geometry": shape, "properties": p} for shape, p in features]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **members}))
    return path


def build_osm_xml(*ways, nodes=(1, 2, 3, 4, 5), ways_first=False):
    points = "".join(f'<node id="{n}" lat="48" lon="9.00{abs(n)}"/>' for n in nodes)
    lines = "".join(
        f'<way id="{number}">'
        + "".join(f'<nd ref="{node}"/>' for node in refs)
        + "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())
        + "</way>"
        for number, (refs, tags) in enumerate(ways, start=1)
    )
    body = lines + points if ways_first else points + lines
    return f'<?xml version="1.0"?>\n<osm version="0.6">{body}</osm>'.encode()


def read_valid_map(path):
    roads, rejected = read_roads([path])
    assert rejected == {}
    assert roads.crs == 4326
    return roads


def test_no_maps_give_no_roads():
    roads, rejected = read_roads([])
    assert (len(roads), rejected) == (0, {})
    assert {"name", "limit_kmh", "geometry"} <= set(roads)


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress])
@pytest.mark.parametrize("ways_first", [False, True])
def test_osm_keeps_drivable_roads_whatever_the_file_is_called(tmp_path, compress, ways_first):
    content = build_osm_xml(
        ((1, 2), {"highway": "residential", "name": "Bäckerweg", "maxspeed": "30"}),
        ((2, 3), {"highway": "trunk", "ref": "B 27", "maxspeed": "50 mph", "bridge": "yes"}),
        ((3, 4), {"highway": "footway"}),
        ((3, 4), {"highway": "service"}),
        ((3, 4), {"highway": "residential", "motor_vehicle": "no"}),
        ((4, 5), {"waterway": "river"}),
        ways_first=ways_first,
    )
    (tmp_path / "map").write_bytes(compress(content))
    roads = read_valid_map(tmp_path / "map")
    assert list(roads["name"]) == ["Bäckerweg", "B 27"]
    assert list(roads["limit_kmh"]) == pytest.approx([30, 80.467], abs=0.001)
    assert list(roads["level"]) == [0, 1]


def test_a_way_cut_by_the_edge_of_the_extract_keeps_its_known_parts(tmp_path):
    street = {"highway": "primary"}
    (tmp_path / "a.osm").write_bytes(build_osm_xml(((1, 2, 9, 3, 4, 8, 5), street), ((1,), street)))
    assert list(read_valid_map(tmp_path / "a.osm").bounds["minx"]) == pytest.approx([9.001, 9.003])


def test_streets_added_in_an_editor_have_negative_ids(tmp_path):
    (tmp_path / "a.osm").write_bytes(
        build_osm_xml(((-2, 1, -3), {"highway": "primary"}), nodes=(-3, -2, 1))
    )
    coordinates = shapely.get_coordinates(read_valid_map(tmp_path / "a.osm").geometry)
    assert list(coordinates[:, 0]) == pytest.approx([9.002, 9.001, 9.003])


def test_real_extract(real_data):
    roads = read_valid_map(real_data / "osm" / "columbus.osm.pbf")
    assert 5000 < len(roads) < 5300
    assert "North High Street" in set(roads["name"])
    assert roads["limit_kmh"].max() == pytest.approx(65 * 1.609344)


@pytest.mark.parametrize(
    ("maxspeed", "limit_kmh"),
    [
        (50, 50), (50.0, 50), ("50 km/h", 50), ("25 MPH", 40.2336), ("10 knots", 18.52),
        ("40;60", 60), ("30;50 mph", 80.4672), ("80|100", 100), (["25 mph", "30 mph"], 48.28032),
        ("['25 mph', '30 mph']", 48.28032), ("RU:urban", 60), ("DE:rural", 100), ("walk", 7),
        ("DE:zone30", 30), ("DE:zone:20", 20), ("GB:zone20", 32.18688), ("GB:nsl_single", 96.56064),
        ("none", np.nan), ("120;none", np.nan), ("signals", np.nan), ("DE:motorway", np.nan),
        ("XX:urban", np.nan), ("30 @ (22:00-06:00)", np.nan), (0, np.nan),
    ],
)  # fmt: skip
def test_speed_limits(tmp_path, maxspeed, limit_kmh):
    roads = read_valid_map(
        write_geojson(tmp_path / "a.json", (LINE, {"MaxSpeed": maxspeed}), (LINE, None))
    )
    assert list(roads["limit_kmh"]) == pytest.approx([limit_kmh, np.nan], nan_ok=True)


def test_features_that_are_not_streets_or_junctions_are_left_out(tmp_path):
    square = shapely.geometry.mapping(shapely.box(9, 48, 9.1, 48.1))
    path = write_geojson(
        tmp_path / "a.geojson",
        (LINE, {"name": "plain"}),
        (LINE, {"name": "classed", "highway": "secondary"}),
        (LINE, {"name": "own class", "highway": "A1"}),
        (POINT, {"name": "point"}),
        (POINT, {"name": "lights", "highway": "traffic_signals"}),
        (POINT, {"highway": "bus_stop"}),
        (POINT, {"street_count": 1}),
        (LINE, {"highway": "cycleway"}),
        (LINE, {"railway": "rail"}),
        (square, {}),
        (None, {}),
    )
    assert list(read_valid_map(path)["name"]) == [
        "plain",
        "classed",
        "own class",
        "point",
        "lights",
    ]


@pytest.mark.parametrize(
    "document",
    [
        LINE,
        {"type": "Feature", "geometry": LINE, "properties": {"geometry": "straight"}},
        {"type": "LineString", "coordinates": [[9, 48, 300], [9.001, 48, 301]]},
        {
            "type": "GeometryCollection",
            "geometries": [{"type": "MultiLineString", "coordinates": [LINE["coordinates"]]}],
        },
        {**LINE, "crs": {"type": "name", "properties": {"name": "urn:ogc:def:crs:OGC:1.3:CRS84"}}},
    ],
)
def test_every_shape_of_geojson(tmp_path, document):
    (tmp_path / "a.geojson").write_text(json.dumps(document), "utf-8-sig")
    assert list(read_valid_map(tmp_path / "a.geojson").geometry) == [shapely.geometry.shape(LINE)]


@pytest.mark.parametrize("suffix", ["geojson", "gpkg"])
@pytest.mark.parametrize("crs", [25832, 3857, 31467])
def test_any_coordinate_system(tmp_path, suffix, crs):
    line = gpd.GeoDataFrame(geometry=[shapely.geometry.shape(LINE)], crs=4326)
    line.to_crs(crs).to_file(tmp_path / f"a.{suffix}")
    assert read_valid_map(tmp_path / f"a.{suffix}").total_bounds == pytest.approx(
        line.total_bounds, abs=1e-6
    )


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_all_layers_are_read_and_nothing_is_written(tmp_path, journal):
    for name, shape, crs in (("streets", LINE, 3857), ("junctions", POINT, 25832)):
        layer = gpd.GeoDataFrame({"NAME": [name]}, geometry=[shapely.geometry.shape(shape)])
        layer.set_crs(4326).to_crs(crs).to_file(tmp_path / "a.gpkg", layer=name)
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as database:
        database.execute(f"pragma journal_mode = {journal}")
    path = (tmp_path / "a.gpkg").rename(tmp_path / "town: a!b.zip")
    assert set(read_valid_map(path)["name"]) == {"streets", "junctions"}
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "not an OpenStreetMap extract"),
        (b"\x89PNG\r\n", "not an OpenStreetMap extract"),
        (b'{"type": "FeatureCollection", "features": [{"ty', "damaged"),
        (b'{"type": "FeatureCollection", "features": [7]}', "damaged"),
        (b'{"type": "FeatureCollection", "features": []}', "no drivable"),
        (b'{"streets": []}', "not GeoJSON"),
        (b'{"type": "Point", "coordinates": [446503, 4634626]}', "coordinate system"),
        (b'{"type": "Point", "coordinates": [NaN, 48]}', "coordinates"),
        (b"SQLite format 3\0" + bytes(200), "not an OpenStreetMap extract"),
        (b"SQLite format 3\0" + bytes(52) + b"GPKG" + bytes(200), "damaged"),
        (b"\0\0\0\r\n\tOSMHeader\x18", "damaged"),
        (build_osm_xml(((1, 2), {"highway": "primary"}))[:-20], "damaged"),
        (build_osm_xml(((1, 2), {"highway": "steps"})), "no drivable"),
    ],
)
def test_a_bad_map_is_rejected_and_the_others_are_used(tmp_path, content, reason):
    (bad := tmp_path / "bad.geojson").write_bytes(content)
    good = write_geojson(tmp_path / "good.geojson", (LINE, {}))
    roads, rejected = read_roads([bad, good, tmp_path / "gone"])
    assert len(roads) == 1
    assert reason in rejected[bad]
    assert "vsimem" not in rejected[bad]
    assert "cannot be opened" in rejected[tmp_path / "gone"]


def test_a_map_cannot_point_to_another_file(tmp_path):
    other = write_geojson(tmp_path / "other.geojson", (LINE, {}))
    (path := tmp_path / "a.gpkg").write_text(
        f'<OGRVRTDataSource><OGRVRTLayer name="other"><SrcDataSource>{other}</SrcDataSource>'
        "</OGRVRTLayer></OGRVRTDataSource>"
    )
    roads, rejected = read_roads([path])
    assert roads.empty
    assert list(rejected) == [path]


def test_a_geopackage_cannot_keep_a_table_in_another_file(tmp_path):
    path = tmp_path / "a.gpkg"
    gpd.GeoDataFrame(geometry=[shapely.geometry.shape(LINE)], crs=4326).to_file(path)
    (tmp_path / "names.csv").write_text("name\nMill Lane\n")
    table = f"CREATE VIRTUAL TABLE names USING VirtualText('{tmp_path / 'names.csv'}', 'UTF-8')"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("pragma writable_schema = on")
        database.execute(
            "INSERT INTO sqlite_master VALUES ('table', 'names', 'names', 0, ?)", [table]
        )
    assert "kept elsewhere" in read_roads([path])[1][path]


def test_a_linked_coordinate_system_is_not_fetched(tmp_path):
    requested_paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requested_paths.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        link = {"href": f"http://127.0.0.1:{server.server_port}/crs", "type": "proj4"}
        path = write_geojson(
            tmp_path / "a.json", (LINE, {}), crs={"type": "link", "properties": link}
        )
        try:
            _, rejected = read_roads([path])
        finally:
            server.shutdown()
    assert requested_paths == []
    assert "links are not followed" in rejected[path]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"maxspeed:forward": 50, "maxspeed:backward": 70}, [50, 70, 0]),
        ({"maxspeed": 50, "maxspeed:forward": 100, "oneway": "-1"}, [100, 50, -1]),
        ({"maxspeed:type": "sign", "source:maxspeed": "IT:rural", "oneway": "yes"}, [90, 90, 1]),
        ({"maxspeed": "none", "zone:traffic": "DE:rural"}, [np.nan, np.nan, 0]),
        ({"maxspeed": 120, "highway": "motorway"}, [120, 120, 1]),
        ({"maxspeed": 120, "highway": "motorway", "oneway": "no"}, [120, 120, 0]),
    ],
)
def test_limits_and_oneway_by_direction(tmp_path, tags, expected):
    (tmp_path / "a.osm").write_bytes(build_osm_xml(((1, 2), {"highway": "primary"} | tags)))
    road = read_valid_map(tmp_path / "a.osm").iloc[0]
    actual = list(road[["limit_kmh", "backward_limit_kmh", "oneway"]])
    assert actual == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("tags", "is_kept"),
    [
        ({"access": "no"}, False),
        ({"vehicle": "no", "access": "yes"}, False),
        ({"motor_vehicle": "agricultural;forestry"}, False),
        ({"motor_vehicle": "no", "motorcar": "yes"}, True),
        ({"access": "no", "motor_vehicle": "destination"}, True),
        ({"access": "private"}, True),
        ({"highway": ["footway", "steps"]}, False),
        ({"highway": ["service", "residential"]}, True),
        ({"other_tags": '"note"=>"a \\"b\\", c","access"=>"no"'}, False),
        ({"other_tags": '"bus:access"=>"no"'}, True),
    ],
)
def test_the_most_specific_access_tag_decides(tmp_path, tags, is_kept):
    path = write_geojson(tmp_path / "a.json", (LINE, {"highway": "primary"} | tags), (LINE, {}))
    assert len(read_valid_map(path)) == 1 + is_kept


@pytest.mark.parametrize(
    ("properties", "expected"),
    [({}, False), ({"id": 7}, False), ({"osmid": [1, 2]}, True), ({"id": "way/7"}, True)],
)
def test_openstreetmap_data_is_recognised_by_its_ids(tmp_path, properties, expected):
    path = write_geojson(tmp_path / "a.json", (LINE, {"highway": "primary"} | properties))
    assert list(read_valid_map(path)["is_openstreetmap"]) == [expected]


@pytest.mark.parametrize("name", ["tags.osm", "ogr2ogr_osm.gpkg"])
def test_shared_tag_cases(real_data, name):
    roads = read_valid_map(real_data.parent / "cases" / "files" / name)
    forward_kmh = [48.28, 60, 30, 7, np.nan, 50, 100, 80.47, np.nan, np.nan, np.nan]
    assert list(roads["limit_kmh"]) == pytest.approx(forward_kmh, abs=0.01, nan_ok=True)
    assert list(roads["backward_limit_kmh"][5:7]) == [70, 50]
    assert roads["name"][8] == "motor_vehicle=no motorcar=yes"
    assert list(roads["roundabout"]) == [False] * 9 + [True, False]
    assert set(roads["level"]) == {0}
    assert roads["is_openstreetmap"].all()


def test_shared_osmnx_case(real_data):
    roads = read_valid_map(real_data.parent / "cases" / "files" / "osmnx.geojson")
    assert list(roads["name"]) == ["A St / B St"]
    assert list(roads["limit_kmh"]) == pytest.approx([48.28], abs=0.01)
