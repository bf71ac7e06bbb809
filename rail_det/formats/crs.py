"""Coordinate systems, and the metric frame that all the work is done in."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import pyproj
import shapely
from pyproj import CRS, Transformer
from pyproj.database import Unit, query_crs_info
from pyproj.enums import PJType
from pyproj.transformer import TransformerGroup

from rail_det.errors import RailDetError

SITE_GRID = (
    'ENGCRS["Site grid",EDATUM["Site"],CS[Cartesian,2],AXIS["x",east],AXIS["y",north],LENGTHUNIT["metre",1]]'
)
_EARTH = pyproj.Geod(ellps="GRS80")
_MOST_DISTORTION = 0.005  # a projection that stretches more, as Web Mercator does, is not worked in


_EPOCH = re.compile(r"\s*@\s*(\d+(?:\.\d*)?)\s*$")
EPOCHS = (1980.0, 2100.0)  # in decimal years
_COMPASS = {"e": (1, 0), "n": (0, 1), "w": (-1, 0), "s": (0, -1)}


def epoch_in(text: str | None, option: str = "--crs") -> float | None:
    """The year in a CRS such as ``EPSG:9000@2026.0``."""
    if not (found := _EPOCH.search(text or "")):
        return None
    if not EPOCHS[0] <= float(found[1]) <= EPOCHS[1]:
        raise RailDetError(f"{option} {text} has no year after the @.")
    return float(found[1])


def parse_crs(text: str, option: str = "--crs") -> CRS:
    try:
        return CRS.from_user_input(SITE_GRID if text.strip().lower() == "local" else _EPOCH.sub("", text))
    except pyproj.exceptions.CRSError:
        raise RailDetError(
            f"{option} {text} is not a CRS. Give a code such as EPSG:25831, or 'local' for a site grid."
        ) from None


def _unbound(crs: CRS) -> CRS:
    return crs.source_crs if crs.is_bound and crs.source_crs else crs


def horizontal(crs: CRS) -> CRS:
    crs = _unbound(crs)
    crs = _unbound(crs.sub_crs_list[0]) if crs.is_compound else crs
    return crs.to_2d() if len(crs.axis_info) == 3 and not crs.is_geocentric else crs


def vertical(crs: CRS) -> CRS | None:
    crs = _unbound(crs)
    return _unbound(crs.sub_crs_list[1]) if crs.is_compound else None


@lru_cache(maxsize=32)
def tied(crs: CRS) -> CRS:
    """The horizontal CRS, with the file's own shift to WGS 84 (TOWGS84) if PROJ knows none for its datum."""
    bound = crs.sub_crs_list[0] if crs.sub_crs_list and not crs.is_bound else crs
    if not bound.is_bound:
        return horizontal(crs)
    with warnings.catch_warnings(), offline():
        warnings.simplefilter("ignore")  # that a grid is missing
        known = TransformerGroup(horizontal(crs), "EPSG:4326", allow_ballpark=False).transformers
    return (
        horizontal(crs)
        if known
        else pyproj.crs.BoundCRS(horizontal(crs), bound.target_crs, bound.coordinate_operation)
    )


def is_dynamic(crs: CRS) -> bool:
    """Whether coordinates in it change as the tectonic plates move, as they do in ITRF."""
    datum = horizontal(crs).datum
    return datum is not None and datum.type_name.startswith("Dynamic")


def axes_of(crs: CRS) -> str:
    """Where x and y point in a file, as two of the letters e, n, w and s. Krovak's "sw" is left-handed."""
    letters = "".join(axis.direction[0] for axis in horizontal(crs).axis_info).lower()
    cardinal = all(axis.direction in ("east", "north", "west", "south") for axis in horizontal(crs).axis_info)
    # Files put east before north whatever the CRS says. Both axes of a polar grid point the same way.
    return (
        letters if cardinal and letters != "ne" and sum(letter in "ns" for letter in letters) == 1 else "en"
    )


def compass_from(axes: str) -> np.ndarray:
    """The 2×2 matrix that turns rows of x and y into rows of east and north."""
    return np.array([_COMPASS[letter] for letter in axes], float)


def with_height_unit(crs: CRS, unit: Unit) -> CRS:
    """The CRS with its heights in another unit, on the same datum."""
    if np.isclose(units(crs)[1], unit.conv_factor, rtol=1e-8):
        return crs
    unknown = {
        "type": "VerticalCRS",
        "name": "Height",
        "datum": {"type": "VerticalReferenceFrame", "name": "unknown"},
    }
    heights = own.to_json_dict() if (own := vertical(crs)) else unknown
    heights.pop("id", None)
    described = {"type": "LinearUnit", "name": unit.name, "conversion_factor": unit.conv_factor}
    axis = {"name": "Gravity-related height", "abbreviation": "H", "direction": "up", "unit": described}
    heights |= {
        "name": f"{heights['name']} ({unit.name})",
        "coordinate_system": {"subtype": "vertical", "axis": [axis]},
    }
    # The registered CRS of that datum and unit, where there is one, is what other programs know it by.
    listed = query_crs_info("EPSG", PJType.VERTICAL_CRS)
    registered = (
        CRS(int(one.code)) for one in listed if own and one.name.startswith(own.name.split(" (")[0])
    )
    scaled = next((one for one in registered if one.equals(CRS(heights))), CRS(heights))
    return CRS(pyproj.crs.CompoundCRS(f"{horizontal(crs).name} + {scaled.name}", [tied(crs), scaled]))


def is_local(crs: CRS) -> bool:
    return horizontal(crs).is_engineering


def units(crs: CRS) -> tuple[float, float]:
    """Metres per unit in plan (1 for degrees) and in height."""
    flat = horizontal(crs)
    plan = 1.0 if flat.is_geographic else flat.axis_info[0].unit_conversion_factor
    axes = (vertical(crs) or _unbound(crs)).axis_info
    return plan, axes[-1].unit_conversion_factor if len(axes) != 2 else plan


def same_plan(first: CRS, second: CRS) -> bool:
    """Whether x and y mean the same in both, however each is spelled."""
    a, b = horizontal(first), horizontal(second)
    if a.is_engineering or b.is_engineering:
        return a.is_engineering and b.is_engineering and units(a) == units(b)
    return a.equals(b, ignore_axis_order=True) or (a.to_epsg() or -1) == b.to_epsg()


def agree(first: CRS, second: CRS) -> bool:
    """Whether two CRSs can describe one survey. One may name a height datum where the other does not."""
    a, b = (heights.datum if (heights := vertical(crs)) else None for crs in (first, second))
    named = [datum for datum in (a, b) if datum is not None and datum.name.lower() != "unknown"]
    return same_plan(first, second) and (len(named) < 2 or a == b)


@contextmanager
def offline() -> Iterator[None]:
    """Keep PROJ to the grids on this machine, so that no result depends on a network and no place is sent out."""
    was_on = pyproj.network.is_network_enabled()
    pyproj.network.set_network_enabled(False)
    try:
        yield
    finally:
        pyproj.network.set_network_enabled(was_on)


def roughly(source: CRS, target: CRS, xy: np.ndarray) -> np.ndarray:
    """Plan coordinates in another CRS, to a metre or so: enough to steer by, never to place a foot."""
    if same_plan(source, target) or not len(xy):
        return xy
    if is_local(source) or is_local(target):
        raise RailDetError(
            f"nothing ties {source.name} to {target.name}. A site grid needs x and y in that same grid."
        )
    with offline():
        transformer = Transformer.from_crs(tied(source), tied(target), always_xy=True)
        return np.column_stack(transformer.transform(*xy.T.tolist()))


@cache
def _projector(crs: str, projection: str) -> Transformer:
    flat = horizontal(CRS(crs))
    return Transformer.from_crs(flat, CRS(projection), always_xy=True)


@dataclass(frozen=True)
class MetricFrame:
    """A scan's CRS in metres, with x east and y north.

    It is scaled if the CRS is in feet, turned or mirrored if its axes point elsewhere, and projected about the survey
    if it is in degrees.
    """

    crs: str
    plan_unit: float
    height_unit: float
    projection: str | None = None
    axes: str = "en"  # of the scan, as ``axes_of`` gives them

    @staticmethod
    def of(crs: CRS, near: np.ndarray) -> "MetricFrame":
        flat = horizontal(crs)
        if flat.is_engineering:
            return MetricFrame(crs.to_wkt(), *units(crs))
        if not (flat.is_geographic or flat.is_projected):
            raise RailDetError(
                f"{crs.name} is not a map projection or latitude and longitude. Reproject it first."
            )
        to_degrees = Transformer.from_crs(flat, flat.geodetic_crs, always_xy=True)
        step = 1e-4 if flat.is_geographic else 100 / units(crs)[0]
        lon, lat = to_degrees.transform(near[0] + np.array([0, step]), near[1] + np.zeros(2))
        if not (np.abs(lat) <= 90).all() or not (np.abs(lon) <= 400).all():
            raise RailDetError(
                f"the coordinates ({near[0]:.1f}, {near[1]:.1f}) cannot be in {crs.name}. Check the CRS."
            )
        if flat.is_projected and abs(100 / _EARTH.line_length(lon, lat) - 1) < _MOST_DISTORTION:
            return MetricFrame(crs.to_wkt(), *units(crs), axes=axes_of(crs))
        conversion = pyproj.crs.coordinate_operation.TransverseMercatorConversion(
            round(lat[0], 1), round(lon[0], 1)
        )
        projection = pyproj.crs.ProjectedCRS(conversion, geodetic_crs=flat.geodetic_crs)
        return MetricFrame(crs.to_wkt(), *units(crs), projection.to_wkt())

    @property
    def only_scales(self) -> bool:
        return self.projection is None and self.axes == "en"

    def _convert(self, points: np.ndarray, inverse: bool) -> np.ndarray:
        scale = np.array([self.plan_unit, self.plan_unit, self.height_unit])[: points.shape[1]]
        converted = points / scale if inverse else points * scale
        if self.axes != "en":
            converted[:, :2] = converted[:, :2] @ (
                compass_from(self.axes).T if inverse else compass_from(self.axes)
            )
        if self.projection is not None:
            projector = _projector(self.crs, self.projection)
            x, y = (
                points[:, axis].astype(float).tolist() if len(points) == 1 else points[:, axis]
                for axis in (0, 1)
            )
            converted[:, 0], converted[:, 1] = projector.transform(
                x, y, direction="INVERSE" if inverse else "FORWARD"
            )
        return converted

    def to_metres(self, points: np.ndarray) -> np.ndarray:
        """Rows of x, y and perhaps z, from the scan's CRS."""
        return self._convert(points, inverse=False)

    def to_scan(self, points: np.ndarray) -> np.ndarray:
        return self._convert(points, inverse=True)

    def shapes_to_scan(self, shapes: np.ndarray) -> np.ndarray:
        return shapely.transform(shapes, self.to_scan, include_z=bool(shapely.has_z(shapes).any()))

    def shapes_to_metres(self, shapes: np.ndarray) -> np.ndarray:
        return shapely.transform(shapes, self.to_metres)

    def roughly_from(self, crs: CRS | None, xy: np.ndarray) -> np.ndarray:
        """Plan coordinates from another CRS, or from the scan's own if that is None."""
        return self.to_metres(xy if crs is None else roughly(crs, CRS(self.crs), xy))


def geodesic_lengths(degrees: np.ndarray) -> np.ndarray:
    """The lengths along a line of longitudes and latitudes."""
    return np.cumsum([0, *_EARTH.line_lengths(*degrees.T)])
