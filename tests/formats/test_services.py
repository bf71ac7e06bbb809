"""Against a loopback server that answers as the ArcGIS REST and OGC WFS 2.0 documents say."""

import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit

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
    if query.get("f") == "geojson":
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
        self.server.asked.append(self)
        if self.server.special and (
            reply := self.server.special(self, dict(parse_qsl(urlsplit(self.path).query)))
        ):
            self.send_response(reply[0])
            self.end_headers()
            self.wfile.write(reply[1].encode())
            return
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
        server.special, server.asked = None, []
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


def ids_from(url, **options):
    return read_reference(url, FIELDS, **options).table["id"].tolist()


ALL = [name for name, _, _ in POLES]


@pytest.mark.parametrize("described", [True, False])
def test_short_and_empty_arcgis_pages_are_not_the_last(server, described):
    """The server takes a page of records, and only then drops those that a filter excludes."""
    records = [POLES[0], None, POLES[1], None, None, None, None, None, POLES[2], *POLES[3:]]

    def answer(request, query):
        if "/query" not in request.path:
            return (
                (200, json.dumps({"maxRecordCount": PAGE, "objectIdField": "FID"}))
                if described
                else (403, "")
            )
        start = int(query.get("resultOffset", 0))
        end = start + min(int(query.get("resultRecordCount", PAGE)), PAGE)
        assert not (start and described) or query["orderByFields"] == "FID"
        return 200, arcgis(query, list(filter(None, records[start:end])), end < len(records), None)

    server.special = answer
    assert ids_from(server.url + "/FeatureServer/0") == ALL


def test_an_arcgis_service_without_paging_is_read_by_its_ids(server):
    def answer(request, query):
        if "resultOffset" in query:
            return 200, '{"error": {"code": 400, "message": "Pagination is not supported."}}'
        if "returnIdsOnly" in query:
            return 200, json.dumps({"objectIds": list(range(7))})
        if "objectIds" in query:
            return 200, arcgis(
                query, [POLES[int(n)] for n in query["objectIds"].split(",")][:PAGE], False, None
            )

    server.special = answer
    assert ids_from(server.url + "/FeatureServer/0") == ALL


@pytest.mark.parametrize("refuses", [True, False])
def test_a_wfs_without_paging_is_read_at_once(server, refuses):
    def answer(request, query):
        return (
            (400, "startIndex is not supported")
            if refuses and "startIndex" in query
            else (200, wfs(query, POLES, False, "unknown"))
        )

    server.special = answer
    assert ids_from(server.url + "/ows") == ALL


def test_a_truncated_response_is_an_error(server):
    cut = "<wfs:truncatedResponse><Exception>Time ran out</Exception></wfs:truncatedResponse></wfs:F"
    server.special = lambda request, query: (
        200,
        wfs(query, POLES[:2], False, 2).replace("</wfs:FeatureCollection", f"{cut}eatureCollection"),
    )
    with pytest.raises(RailDetError, match="truncated response: Time ran out"):
        ids_from(server.url + "/ows")


def test_a_busy_moment_a_login_and_accents(server):
    server.special = lambda request, query: (503, "busy") if len(server.asked) == 2 else None
    assert ids_from(server.url.replace("//", "//zoë:p%40ss@") + "/réseau ferré/FeatureServer/0") == ALL
    assert {request.headers["Authorization"] for request in server.asked} == {
        "Basic " + b64encode("zoë:p@ss".encode()).decode()
    }
    assert server.asked[0].path.startswith("/r%C3%A9seau%20ferr%C3%A9/")


@pytest.mark.parametrize(
    "address", ["/FeatureServer/0?token=s3cr%2Fet%2B", "/ows?typeName=a&authkey=s3cr%2Fet%2B"]
)
@pytest.mark.parametrize(
    ("status", "form"),
    [
        (400, "Bad request {}"),
        (200, '{{"error": {{"message": "{}"}}}}'),
        (200, "<Report><![CDATA[{}]]></Report>"),
    ],
)
@pytest.mark.parametrize("echo", [str, unquote, quote])
def test_an_echoed_token_is_never_printed(server, address, status, form, echo):
    server.special = lambda request, query: (
        status,
        form.format(echo(request.path) + request.headers["Authorization"]),
    )
    with pytest.raises(RailDetError) as error:
        ids_from(server.url.replace("//", "//me:hunter2@") + address)
    assert not any(
        secret in str(error.value) for secret in ("s3cr", "hunter2", b64encode(b"me:hunter2").decode())
    )


@pytest.mark.parametrize("order", [1, -1])
def test_gml_in_either_axis_order_lands_on_the_survey(server, order):
    rows = [("pole", *(6.1, 52.2)[::order])]
    server.special = lambda request, query: (
        200,
        wfs(query, rows, False, 1).replace("urn:ogc:def:crs:EPSG::28992", "EPSG:4258"),
    )
    table = read_reference(server.url + "/ows", FIELDS, bounds_in=lambda crs: (6, 52, 6.2, 52.3)).table
    assert table[["x", "y"]].to_numpy().tolist() == [[6.1, 52.2]]
