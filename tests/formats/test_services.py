"""Against a loopback server that answers as the ArcGIS REST and OGC WFS 2.0 documents say."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from rail_det.errors import RailDetError
from rail_det.formats.references import Fields, read_reference

POLES = [(f"pole {n}", 204_000.0 + 10 * n, 472_000.0) for n in range(7)]
FIELDS = Fields(id_field="puic", only_class="mast")
PAGE = 3
WFS = (
    'xmlns:wfs="http://www.opengis.net/wfs/2.0" xmlns:gml="http://www.opengis.net/gml/3.2" xmlns:r="urn:rail"'
)


def arcgis(query, rows, more, total):
    if query["f"] == "geojson":
        features = [
            {
                "type": "Feature",
                "properties": {"puic": name},
                "geometry": {"type": "Point", "coordinates": [x, y]},
            }
            for name, x, y in rows
        ]
        crs = {"type": "name", "properties": {"name": "EPSG:28992"}}
        return json.dumps(
            {
                "type": "FeatureCollection",
                "crs": crs,
                "features": features,
                "properties": {"exceededTransferLimit": more},
            }
        )
    features = [{"attributes": {"puic": name}, "geometry": {"x": x, "y": y}} for name, x, y in rows]
    about = {
        "geometryType": "esriGeometryPoint",
        "spatialReference": {"wkid": 28992},
        "fields": [{"name": "puic", "type": "esriFieldTypeString"}],
    }
    return json.dumps({**about, "features": features, "exceededTransferLimit": more})


def wfs(query, rows, more, total):
    if query["request"] == "GetCapabilities":
        return f"<wfs:WFS_Capabilities {WFS}><wfs:FeatureTypeList><wfs:FeatureType><wfs:Name>r:pole</wfs:Name></wfs:FeatureType></wfs:FeatureTypeList></wfs:WFS_Capabilities>"
    assert query["typeNames"] == "r:pole"
    members = "".join(
        f'<wfs:member><r:pole gml:id="p{x:.0f}"><r:puic>{name}</r:puic><r:geom><gml:Point srsName="urn:ogc:def:crs:EPSG::28992">'
        f"<gml:pos>{x} {y}</gml:pos></gml:Point></r:geom></r:pole></wfs:member>"
        for name, x, y in rows
    )
    return f'<?xml version="1.0"?><wfs:FeatureCollection {WFS} numberMatched="{total}" numberReturned="{len(rows)}">{members}</wfs:FeatureCollection>'


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        query, server = dict(parse_qsl(urlsplit(self.path).query)), self.server
        offset = int(query.get("resultOffset", query.get("startIndex", 0))) * server.pages
        box = [
            float(value) for value in query.get("geometry", query.get("bbox", "0,0,1e9,1e9")).split(",")[:4]
        ]
        rows = [row for row in server.rows if box[0] <= row[1] <= box[2] and box[1] <= row[2] <= box[3]]
        answer = arcgis if "FeatureServer" in self.path else wfs
        status, body = (
            200,
            answer(
                query,
                rows[offset : offset + PAGE],
                offset + PAGE < len(rows),
                "unknown" if server.vague else len(rows),
            ),
        )
        if offset and server.failure:
            status, body = server.failure
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.rows, server.failure, server.pages, server.vague = POLES, None, True, False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


ADDRESSES = pytest.mark.parametrize(
    "address",
    [
        "/rest/FeatureServer/3",
        "/rest/FeatureServer/3/query?f=geojson&token=secret",
        "/ows",
        "/ows?SERVICE=WFS&typeName=r:pole",
    ],
)


@ADDRESSES
@pytest.mark.parametrize("vague", [False, True])
def test_every_page_is_read(server, address, vague):
    server.vague = vague
    reference = read_reference(server.url + address, FIELDS)
    assert list(reference.table[["id", "x", "y"]].itertuples(index=False, name=None)) == POLES
    assert reference.crs.to_epsg() == 28992 and "secret" not in reference.name


@ADDRESSES
def test_a_large_layer_is_asked_only_for_the_survey(server, address):
    reference = read_reference(
        server.url + address, FIELDS, bounds_in=lambda crs: (204_015, 471_000, 204_055, 473_000)
    )
    assert reference.table["id"].tolist() == ["pole 2", "pole 3", "pole 4", "pole 5"]


@ADDRESSES
def test_an_empty_reply_is_an_empty_reference(server, address):
    server.rows = []
    assert read_reference(server.url + address, FIELDS).table.empty


@ADDRESSES
@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ((503, "busy"), "503"),
        ((200, '{"error": {"code": 498, "message": "Invalid token"}}'), "Invalid token"),
        (
            (
                200,
                "<ExceptionReport><Exception><ExceptionText>No such index</ExceptionText></Exception></ExceptionReport>",
            ),
            "No such index",
        ),
        ((200, '{"features": [{"attr'), "did not answer with features"),
    ],
)
def test_a_page_that_fails_is_an_error_and_not_a_short_reference(server, address, failure, cause):
    server.failure = failure
    with pytest.raises(RailDetError, match=cause) as error:
        read_reference(server.url + address, FIELDS)
    assert "secret" not in str(error.value)


@ADDRESSES
def test_a_service_that_cannot_page_is_not_asked_for_ever(server, address):
    server.pages = False
    with pytest.raises(RailDetError, match="paging"):
        read_reference(server.url + address, FIELDS)
