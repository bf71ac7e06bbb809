"""Fetch features from a WFS 2.0 or an ArcGIS feature service, page by page.

GDAL parses the pages, but does not turn them: its drivers can end quietly on a page that failed,
and a short reference would make assets look new.
"""

import io
import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

import geopandas
import pandas as pd
import pyogrio
from pyproj import CRS

from rail_det.errors import RailDetError
from rail_det.formats.http import Service
from rail_det.formats.vectors import gdal_errors

Bounds = tuple[float, float, float, float]
Area = tuple[Bounds, CRS]
MOST_FEATURES = 2_000_000
_PAGE = 1000
_IDS_A_REQUEST = 100  # which keeps an address short enough
_MOST_EMPTY_PAGES = 1000  # in a row


@dataclass(frozen=True)
class _Page:
    features: geopandas.GeoDataFrame | None
    more: bool | None  # None if the service does not say
    total: int | None = None
    about: dict[str, Any] = field(default_factory=dict)  # the rest of a reply in JSON

    def __len__(self) -> int:
        return 0 if self.features is None else len(self.features)

    def repeats(self, other: "_Page") -> bool:
        return self.features is not None and self.features.equals(other.features)


def _features(body: bytes, service: Service, **options: str) -> geopandas.GeoDataFrame:
    with gdal_errors(f"The reply of {service.address}"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return pyogrio.read_dataframe(io.BytesIO(body), **options)


def _json(body: bytes, service: Service) -> dict[str, Any]:
    try:
        content = dict(json.loads(body))
    except (ValueError, TypeError) as error:
        raise service.error("did not answer with features", str(error)) from None
    if "error" in content:
        raise service.error("answered with an error", json.dumps(content["error"], ensure_ascii=False))
    return content


def _xml(body: bytes, service: Service) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(body)
    except ElementTree.ParseError as error:
        raise service.error("did not answer with features", str(error)) from None


def _parse(body: bytes, service: Service) -> _Page:
    if body.lstrip().startswith(b"{"):
        content = _json(body, service)
        if "features" not in content:
            raise service.error("answered with an error", json.dumps(content, ensure_ascii=False))
        flags = (
            content.pop("exceededTransferLimit", None),
            (content.pop("properties", None) or {}).get("exceededTransferLimit"),
        )
        features = _features(json.dumps(content).encode(), service) if content["features"] else None
        total = content.get("numberMatched")
        return _Page(features, any(flags) or None, total if isinstance(total, int) else None, content)
    root = _xml(body, service)
    if not root.tag.endswith("FeatureCollection"):
        raise service.error("answered with an error", " ".join(root.itertext()))
    if (truncated := root.find("{*}truncatedResponse")) is not None:
        raise service.error("sent a truncated response", " ".join(truncated.itertext()))
    filled = any("member" in child.tag.lower() and len(child) for child in root)
    features = _features(body, service, DOWNLOAD_SCHEMA="NO", WRITE_GFS="NO") if filled else None
    matched = root.get("numberMatched", "")
    return _Page(features, "next" in root.attrib or None, int(matched) if matched.isdigit() else None)


class _CannotPage(Exception):
    pass


class _ArcGis:
    def __init__(self, service: Service, layer: str | None) -> None:
        self.service, self.layer = service, re.sub(r"/query/?$|/$", "", service.address)
        if not re.search(r"/\d+$", self.layer):
            if layer is None or not layer.isdigit():
                raise service.error(
                    "is a whole service. Add a layer's number to the address, or give it with --layer"
                )
            self.layer += f"/{layer}"
        own = {
            key: value
            for key, value in service.query.items()
            if key not in ("resultOffset", "resultRecordCount")
        }
        # Esri's own JSON comes in the layer's CRS, so no datum shift of the server's gets in.
        form = "geojson" if own.get("f") == "geojson" else "json"
        self.query = {"where": "1=1", "outFields": "*", "returnGeometry": "true"} | own | {"f": form}

    def _ask(self, area: Area | None, **more: object) -> bytes:
        if area is not None and "geometry" not in self.query:
            box = ",".join(map(str, area[0]))
            more |= {"geometry": box, "geometryType": "esriGeometryEnvelope", "inSR": area[1].to_epsg()}
        return self.service.get({**self.query, **more}, f"{self.layer}/query")

    def first(self) -> tuple[_Page, bool]:
        """What a plain query gives, and whether that is all."""
        page = _parse(self._ask(None), self.service)
        return page, not page.more

    def pages(self, first: _Page, area: Area | None) -> Iterator[_Page]:
        about = first.about
        with suppress(RailDetError):  # the layer's description may be closed to a token that can query it
            login = {
                key: value for key, value in self.service.query.items() if key not in ("where", "geometry")
            }
            about = about | _json(self.service.get({**login, "f": "json"}, self.layer), self.service)
        # A server takes so many records and then drops those outside the area. So a short page is not the last,
        # and the next starts a whole page further on. That is safe only if the server does not shorten the request.
        size = min(about.get("maxRecordCount") or len(first) or 1, _PAGE)
        try:
            if not (about.get("advancedQueryCapabilities") or {}).get("supportsPagination", True):
                raise _CannotPage
            yield from list(self._by_offset(about, size, area))
        except _CannotPage:
            yield from self._by_ids(min(size, _IDS_A_REQUEST), area)

    def _by_offset(self, about: dict[str, Any], size: int, area: Area | None) -> Iterator[_Page]:
        keys = [one["name"] for one in about.get("fields") or () if one.get("type") == "esriFieldTypeOID"]
        key = about.get("objectIdField") or about.get("objectIdFieldName") or next(iter(keys), None)
        order = {"orderByFields": key} if key and "orderByFields" not in self.query else {}
        offset, empty, last = 0, 0, _Page(None, True)
        while last.more:
            try:
                page = _parse(
                    self._ask(area, resultOffset=offset, resultRecordCount=size, **order), self.service
                )
            except RailDetError as error:
                raise _CannotPage if not offset and "pagination" in str(error).lower() else error from None
            if page.repeats(last):
                raise _CannotPage
            offset, empty, last = offset + max(size, len(page)), 0 if len(page) else empty + 1, page
            if empty > _MOST_EMPTY_PAGES or offset > MOST_FEATURES:
                raise self.service.error(f"has not ended after {offset:,} records. Filter it in the address")
            yield page

    def _by_ids(self, size: int, area: Area | None) -> Iterator[_Page]:
        listed = _json(self._ask(area, returnIdsOnly="true", f="json"), self.service)
        if "objectIds" not in listed:
            raise self.service.error("supports neither paging nor a list of its ids")
        ids = sorted(listed["objectIds"] or ())
        for start in range(0, len(ids), size):
            page = _parse(
                self._ask(None, objectIds=",".join(map(str, ids[start : start + size]))), self.service
            )
            if len(page) != len(ids[start : start + size]):
                raise self.service.error("did not send the features that it had listed")
            yield page


class _Wfs:
    def __init__(self, service: Service, layer: str | None) -> None:
        self.service, own = service, {key.lower(): value for key, value in service.query.items()}
        ours = (
            "typename",
            "typenames",
            "service",
            "request",
            "version",
            "startindex",
            "count",
            "maxfeatures",
        )
        self.query = {key: value for key, value in service.query.items() if key.lower() not in ours}
        self.query |= {"service": "WFS", "version": "2.0.0"}
        self.filtered = bool({"bbox", "filter", "cql_filter"} & set(own))
        self.layer = layer or own.get("typenames") or own.get("typename") or self._only_layer()

    def _capabilities(self) -> ElementTree.Element:
        try:
            return ElementTree.fromstring(self.service.get({**self.query, "request": "GetCapabilities"}))
        except ElementTree.ParseError:
            return ElementTree.Element("none")

    def _only_layer(self) -> str:
        offered = [name.text or "" for name in self._capabilities().iterfind(".//{*}FeatureType/{*}Name")]
        if not offered:
            raise self.service.error("is neither a WFS nor an ArcGIS feature service")
        if len(offered) > 1:
            raise RailDetError(f"{self.service.address}: choose --layer from {', '.join(offered)}.")
        return offered[0]

    def _ask(self, area: Area | None, **more: object) -> _Page:
        if area is not None and not self.filtered:
            (left, bottom, right, top), crs = area
            corners = (bottom, left, top, right) if crs.axis_info[0].direction == "north" else area[0]
            more["bbox"] = f"{','.join(map(str, corners))},urn:ogc:def:crs:EPSG::{crs.to_epsg()}"
        query = {**self.query, "request": "GetFeature", "typeNames": self.layer, **more}
        return _parse(self.service.get(query), self.service)

    def first(self) -> tuple[_Page, bool]:
        page = self._ask(None, count=_PAGE)
        return page, not page.more and len(page) >= (page.total if page.total is not None else len(page) * 2)

    def _can_page(self) -> bool:
        stated = self._capabilities().find(".//{*}Constraint[@name='ImplementsResultPaging']/{*}DefaultValue")
        return stated is None or (stated.text or "").strip().upper() != "FALSE"

    def pages(self, first: _Page, area: Area | None) -> Iterator[_Page]:
        pages, count = [first if area is None else self._ask(area, count=_PAGE)], 0
        while len(last := pages[-1]) and (last.total is None or count + len(last) < last.total):
            if max(count := count + len(last), last.total or 0) > MOST_FEATURES:
                break
            try:
                pages.append(self._ask(area, count=_PAGE, startIndex=count))
            except RailDetError as error:
                if len(pages) > 1 or ("startindex" not in str(error).lower() and self._can_page()):
                    raise
                pages.append(last)
            if pages[-1].repeats(last):
                yield self._at_once(area)
                return
        if not len(last) and (last.more or count < (last.total or 0)):
            raise self.service.error(f"stopped after {count:,} features, though it says that it has more")
        yield from pages

    def _at_once(self, area: Area | None) -> _Page:
        """All features in one reply, from a server that cannot page. It may have a limit of its own."""
        page = self._ask(area, count=MOST_FEATURES + 1)
        total = page.total
        with suppress(RailDetError):
            total = self._ask(area, resultType="hits").total if total is None else total
        limit = (
            self._capabilities()
            .findtext(".//{*}Constraint[@name='CountDefault']/{*}DefaultValue", "")
            .strip()
        )
        if page.more or len(page) < (total or 0) or (total is None and limit == str(len(page))):
            raise self.service.error(
                f"does not support paging, and sends only {len(page):,} features at once"
            )
        return page


def fetch_features(
    url: str, layer: str | None, bounds_in: Callable[[CRS], Bounds | None]
) -> geopandas.GeoDataFrame | None:
    """A layer's features, or None if it has none. One of several pages is asked only for those within the bounds."""
    service = Service(url)
    arcgis = re.search(r"/(Feature|Map)Server(/|$)", service.address, re.IGNORECASE)
    with service.session:
        protocol = _ArcGis(service, layer) if arcgis else _Wfs(service, layer)
        first, whole = protocol.first()
        crs = None if first.features is None else first.features.crs
        area = (bounds, crs) if crs is not None and crs.to_epsg() and (bounds := bounds_in(crs)) else None
        parts, count = [], 0
        for page in [first] if whole else protocol.pages(first, area):
            parts += [] if page.features is None else [page.features]
            if max(count := count + len(page), page.total or 0) > MOST_FEATURES:
                raise service.error(
                    f"has more than the limit of {MOST_FEATURES:,} features here. Filter it in the address"
                )
    return pd.concat(parts, ignore_index=True) if parts else None
