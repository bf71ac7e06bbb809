"""Bring a reference into a register's frame, to a known accuracy."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import CRS

from rail_det.errors import RailDetError, about
from rail_det.formats.assets import feet
from rail_det.formats.crs import epoch_in, horizontal, is_dynamic, is_local, parse_crs, roughly, tied, units
from rail_det.formats.http import is_url
from rail_det.formats.references import Fields, Reference, read_reference
from rail_det.formats.register import REVIEWED, Register
from rail_det.formats.reprojection import Reprojection, has_heights, reprojection, stated_crs, use_grids
from rail_det.formats.services import Bounds
from rail_det.geometry.pairing import PAIRING_DISTANCE_M

REFERENCE_ACCURACY_M = 0.2
_TOLERABLE_ROUTE_M = 0.3  # a route between CRSs may be this poor, or as poor as the reference itself
_AROUND_DEGREES, _AROUND_M = 0.01, 1000.0  # around the survey, that a service is asked for
_FARTHEST_M = 20_000.0
_NORTHWARDS = (1.0, 1e-5)  # a small step on a grid, and in degrees

Convert = Callable[[np.ndarray], np.ndarray]  # from places, shaped (n, 3)


@dataclass(frozen=True)
class Asked:
    """A reference as the user named it."""

    source: str | Path
    crs: str | None
    source_crs: str | None
    fields: Fields
    accuracy: float | None  # metres; by default a register's own radii, or else ``REFERENCE_ACCURACY_M``
    grids: Path | None = None

    def __post_init__(self) -> None:
        if self.accuracy is not None and not 0 <= self.accuracy <= PAIRING_DISTANCE_M:
            raise RailDetError(f"--reference-accuracy must be from 0 to {PAIRING_DISTANCE_M:g} m.")


@dataclass(frozen=True)
class Provenance:
    """What a register was compared with, and how that came into its frame."""

    reference: str
    features: int
    other_classes: int
    crs: str
    stated_source_crs: str | None
    operation: str
    operation_accuracy_m: float
    remarks: list[str]


@dataclass(frozen=True)
class Brought:
    read: Reference
    table: pd.DataFrame  # its rows in the register's metric frame, each with ``radius_95`` and ``z_95``
    classes: set[str]  # that it speaks of
    to_metres: Convert  # from its own CRS
    provenance: Provenance


def bounds_around(xy: np.ndarray, crs: CRS | None) -> Callable[[CRS], Bounds | None]:
    """A function that gives, in any CRS, a box round these places."""

    def bounds_in(other: CRS) -> Bounds | None:
        if crs is None or is_local(crs) or not len(xy):
            return None
        there, margin = roughly(crs, other, xy), _AROUND_DEGREES if other.is_geographic else _AROUND_M
        (left, bottom), (right, top) = (
            (there.min(axis=0) - margin).tolist(),
            (there.max(axis=0) + margin).tolist(),
        )
        return (left, bottom, right, top) if np.isfinite(there).all() else None

    return bounds_in


def route_from(
    reference: Reference,
    to: CRS,
    near: np.ndarray,
    limit: float = _TOLERABLE_ROUTE_M,
    epoch: float | None = None,
) -> Reprojection:
    """In plan: the best way to another CRS around ``near``, which is in that CRS."""
    if reference.crs is None and len(reference.table) and not is_local(to):
        raise RailDetError(f"{reference.name} has no CRS. Name it with --crs, such as --crs EPSG:28992.")
    own = tied(reference.crs or to)
    with about(reference.name):
        return reprojection(own, tied(to), roughly(to, own, near), limit, epoch=epoch)


def _heights(
    other: Reference, register: Register, own: CRS, stated: bool, limit: float, epoch: float | None
) -> tuple[Convert, str]:
    """A function that gives the reference's heights as the register's in metres, and a remark on it."""
    if other.crs is None or not has_heights(other.crs) or other.table["z"].isna().all():
        unit = (other.register or register).frame.height_unit
        return lambda xyz: xyz[:, 2] * unit, ""
    if not has_heights(own) and not stated:
        unit = units(other.crs)[1]
        return lambda xyz: xyz[:, 2] * unit, (
            f"The register does not name its height system, so it is taken to be that of {other.crs.name}. "
            "If it is another, give it with --source-crs."
        )
    try:
        target = own if has_heights(own) else own.to_3d()
        way = reprojection(other.crs, target, feet(other.table)[:, :2], limit, epoch=epoch)
    except RailDetError as error:
        return lambda xyz: np.full(
            len(xyz), np.nan
        ), f"Heights were not compared. {' '.join(str(error).split())}"
    return lambda xyz: np.where(
        np.isnan(xyz[:, 2]), np.nan, way(np.nan_to_num(xyz))[:, 2] * units(target)[1]
    ), ""


def _norths(other: Reference, to_metres: Convert) -> np.ndarray:
    """The bearing, in the register's frame, of the north from which each row counts its own."""
    xyz = np.nan_to_num(feet(other.table))
    if other.register is not None:
        frame = other.register.frame
        north = frame.to_scan(frame.to_metres(xyz) + [0, _NORTHWARDS[0], 0])
    else:
        north = xyz + [0, _NORTHWARDS[other.crs is not None and horizontal(other.crs).is_geographic], 0]
    return np.degrees(np.arctan2(*(to_metres(north) - to_metres(xyz))[:, :2].T))


def _short_name(path: Path) -> str:
    """Without the user's folders, as the page goes to other people."""
    return f"{path.parent.name}/{REVIEWED}" if path.name == REVIEWED else path.name


def bring(register: Register, asked: Asked, tolerable: float = _TOLERABLE_ROUTE_M) -> Brought:
    """The route between the two CRSs must be good to ``tolerable`` metres, or to the reference's accuracy."""
    use_grids(asked.grids)
    frame, classes = register.frame, register.classes_in_use
    own, course = (
        stated_crs(CRS(frame.crs), asked.source_crs),
        frame.to_scan(np.vstack(register.routes)[:, :2]),
    )
    given = None if asked.crs is None else parse_crs(asked.crs)
    other = read_reference(asked.source, asked.fields, given, bounds_around(course, own), classes)
    shared = other.register is not None and other.crs == CRS(frame.crs)
    if shared:
        own = CRS(frame.crs)  # two surveys with one tag share whatever frame that stands for
    accuracy = REFERENCE_ACCURACY_M if asked.accuracy is None else asked.accuracy
    theirs_epoch = other.register.record.get("epoch") if other.register else epoch_in(asked.crs)
    own_epoch = epoch_in(asked.source_crs, "--source-crs") or register.record.get("epoch")
    epoch, limit = (
        own_epoch if is_dynamic(own) or theirs_epoch is None else theirs_epoch,
        max(tolerable, accuracy),
    )
    route = route_from(other, own, course, limit, epoch)
    heights, on_heights = _heights(
        other, register, own, asked.source_crs is not None and not shared, limit, epoch
    )

    def to_metres(xyz: np.ndarray) -> np.ndarray:
        with about(other.name):
            return np.column_stack([frame.to_metres(route(xyz[:, :2])), heights(xyz)])

    table, xyz = other.table, to_metres(feet(other.table))
    if len(xyz) and register.linear_reference.locate(xyz[:, :2]).distance.min() > _FARTHEST_M:
        raise RailDetError(
            f"Nothing in {other.name} is within {_FARTHEST_M / 1000:g} km of the survey. "
            "Check its CRS, and whether x and y are swapped."
        )
    own_bounds = other.register is not None and asked.accuracy is None
    table = table.assign(
        **dict(zip("xyz", xyz.T, strict=True)),
        radius_95=(table["radius_95"] if own_bounds else accuracy) + route.accuracy,
        z_95=table["z_95"] if own_bounds else accuracy,
        lean_bearing=table["lean_bearing"] + _norths(other, to_metres),
    )
    provenance = Provenance(
        other.name if is_url(asked.source) else _short_name(Path(asked.source).resolve()),
        len(table),
        len(other.others),
        own.name,
        asked.source_crs,
        route.operation,
        route.accuracy,
        other.remarks() + [on_heights] * bool(on_heights),
    )
    return Brought(other, table, asked.fields.covered(classes), to_metres, provenance)
