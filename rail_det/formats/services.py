"""Fetch features from a WFS 2.0 or an ArcGIS feature service, page by page.

GDAL parses the pages, but does not turn them: its drivers can end quietly on a page that failed,
and a short reference would make assets look new.
"""

import io
import json
import re
import urllib.error
import urllib.request
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from urllib.parse import parse_qsl, urlencode, urlsplit
from xml.etree import ElementTree

import geopandas
import pandas as pd
import pyogrio
from pyproj import CRS

from rail_det.errors import RailDetError, one_line
from rail_det.formats.vectors import gdal_errors

Bounds = tuple[float, float, float, float]
MOST_FEATURES = 2_000_000
_PAGE = 1000
_LARGEST_REPLY = 256 << 20
_TIMEOUT = 60


def is_url(source: object) -> bool:
    return bool(re.match(r"https?://", str(source), re.IGNORECASE))


def shown(url: str) -> str:
    """A service's address without its query or login, which may hold a token."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


@dataclass(frozen=True)
class _Page:
    features: geopandas.GeoDataFrame | None
    more: bool | None  # None if the service does not say
    total: int | None = None


def _get(url: str, query: dict[str, object]) -> bytes:
    try:
        with urllib.request.urlopen(f"{shown(url)}?{urlencode(query)}", timeout=_TIMEOUT) as reply:
            body = reply.read(_LARGEST_REPLY + 1)
    except urllib.error.HTTPError as error:
        text = re.sub(r"<[^>]*>", " ", error.read(2000).decode(errors="replace"))
        raise RailDetError(
            f"{shown(url)} answered {error.code} {error.reason}: {' '.join(text.split())[:200]}"
        ) from None
    except (OSError, HTTPException, ValueError) as error:
        raise RailDetError(f"{shown(url)} cannot be reached ({one_line(error)}).") from None
    if len(body) > _LARGEST_REPLY:
        raise RailDetError(f"{shown(url)} sent a page beyond the limit of {_LARGEST_REPLY >> 20} MiB.")
    return body


def _features(body: bytes, url: str, **options: str) -> geopandas.GeoDataFrame:
    with gdal_errors(f"The reply of {shown(url)}"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return pyogrio.read_dataframe(io.BytesIO(body), **options)


def _parse(body: bytes, url: str) -> _Page:
    try:
        if body.lstrip().startswith(b"{"):
            content = json.loads(body)
            if "error" in content or "features" not in content:
                raise RailDetError(
                    f"{shown(url)} answered with an error: {json.dumps(content.get('error', content))[:200]}"
                )
            more = content.pop("exceededTransferLimit", None) or (content.pop("properties", None) or {}).get(
                "exceededTransferLimit"
            )
            total = content.get("numberMatched")
            return _Page(
                _features(json.dumps(content).encode(), url) if content["features"] else None,
                more,
                total if isinstance(total, int) else None,
            )
        root = ElementTree.fromstring(body)
    except (ValueError, ElementTree.ParseError) as error:
        raise RailDetError(f"{shown(url)} did not answer with features ({one_line(error)}).") from None
    if not root.tag.endswith("FeatureCollection"):
        raise RailDetError(
            f"{shown(url)} answered with an error: {' '.join(' '.join(root.itertext()).split())[:200]}"
        )
    matched, filled = (
        root.get("numberMatched", ""),
        any("member" in child.tag.lower() and len(child) for child in root),
    )
    features = _features(body, url, DOWNLOAD_SCHEMA="NO", WRITE_GFS="NO") if filled else None
    return _Page(features, "next" in root.attrib or None, int(matched) if matched.isdigit() else None)


def _arcgis(url: str, layer: str | None) -> Callable[[int, tuple[Bounds, CRS] | None], _Page]:
    path = re.sub(r"/query/?$|/$", "", shown(url))
    if not re.search(r"/\d+$", path):
        if layer is None or not layer.isdigit():
            raise RailDetError(
                f"{path} is a whole service. Add a layer's number to the address, or give it with --layer."
            )
        path += f"/{layer}"
    own = {
        key: value
        for key, value in parse_qsl(urlsplit(url).query)
        if key not in ("resultOffset", "resultRecordCount")
    }
    # Esri's own JSON comes in the layer's CRS, so no datum shift of the server's gets in.
    query = (
        {"where": "1=1", "outFields": "*", "returnGeometry": "true"}
        | own
        | {"f": "geojson" if own.get("f") == "geojson" else "json"}
    )

    def page(offset: int, within: tuple[Bounds, CRS] | None) -> _Page:
        box = {}
        if within is not None and "geometry" not in own:
            box = {
                "geometry": ",".join(map(str, within[0])),
                "geometryType": "esriGeometryEnvelope",
                "inSR": within[1].to_epsg(),
            }
        found = _parse(_get(f"{path}/query", {**query, **box, "resultOffset": offset}), url)
        return _Page(found.features, bool(found.more))

    return page


def _wfs(url: str, layer: str | None) -> Callable[[int, tuple[Bounds, CRS] | None], _Page]:
    own = dict(parse_qsl(urlsplit(url).query))
    named = [own.pop(key) for key in list(own) if key.lower() in ("typename", "typenames")]
    own = {
        key: value
        for key, value in own.items()
        if key.lower() not in ("service", "request", "version", "startindex", "count", "maxfeatures")
    }
    query = own | {"service": "WFS", "version": "2.0.0"}
    layer = layer or next(iter(named), None)
    if layer is None:
        try:
            offered = [
                name.text or ""
                for name in ElementTree.fromstring(
                    _get(url, {**query, "request": "GetCapabilities"})
                ).iterfind(".//{*}FeatureType/{*}Name")
            ]
        except ElementTree.ParseError:
            offered = []
        if len(offered) != 1:
            raise RailDetError(
                f"{shown(url)}: choose --layer from {', '.join(offered)}."
                if offered
                else f"{shown(url)} is neither a WFS nor an ArcGIS feature service."
            )
        layer = offered[0]

    def page(offset: int, within: tuple[Bounds, CRS] | None) -> _Page:
        box = {}
        if within is not None and not {"bbox", "filter", "cql_filter"} & {key.lower() for key in own}:
            (left, bottom, right, top), crs = within
            corners = (bottom, left, top, right) if crs.axis_info[0].direction == "north" else within[0]
            box = {"bbox": f"{','.join(map(str, corners))},urn:ogc:def:crs:EPSG::{crs.to_epsg()}"}
        return _parse(
            _get(
                url,
                {
                    **query,
                    **box,
                    "request": "GetFeature",
                    "typeNames": layer,
                    "count": _PAGE,
                    "startIndex": offset,
                },
            ),
            url,
        )

    return page


def fetch_features(
    url: str, layer: str | None, bounds_in: Callable[[CRS], Bounds | None]
) -> geopandas.GeoDataFrame | None:
    """A layer's features, or None if it has none. One of several pages is asked only for those within the bounds."""
    page = (_arcgis if re.search(r"/(Feature|Map)Server(/|$)", shown(url), re.IGNORECASE) else _wfs)(
        url, layer
    )
    pages: list[geopandas.GeoDataFrame] = []
    count, within, narrowed = 0, None, False
    while True:
        found = page(count, within)
        if found.features is None:
            if count < (found.total or 0) or found.more:
                raise RailDetError(
                    f"{shown(url)} stopped after {count:,} features, though it says that it has more."
                )
            break
        if pages and found.features.equals(pages[-1]):
            raise RailDetError(f"{shown(url)} sends the same page again: it does not support paging.")
        pages.append(found.features)
        count += len(found.features)
        if found.more is False or (found.total is not None and count >= found.total):
            break
        crs = found.features.crs
        if not narrowed and crs is not None and crs.to_epsg() and (bounds := bounds_in(crs)):
            pages, count, within, narrowed = [], 0, (bounds, crs), True
        elif max(count, found.total or 0) > MOST_FEATURES:
            raise RailDetError(
                f"{shown(url)} has more than the limit of {MOST_FEATURES:,} features here. Filter it in the address."
            )
    return pd.concat(pages, ignore_index=True) if pages else None
