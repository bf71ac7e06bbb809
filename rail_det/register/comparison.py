"""Bring a reference into a register's frame, and compare the two."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import CRS

from rail_det.errors import RailDetError, about
from rail_det.formats.crs import epoch_in, is_dynamic, is_local, parse_crs, roughly, tied
from rail_det.formats.http import is_url
from rail_det.formats.references import Fields, Reference, read_reference
from rail_det.formats.register import Register
from rail_det.formats.reprojection import Reprojection, reprojection, stated_crs
from rail_det.formats.services import Bounds
from rail_det.geometry.pairing import near_pairs
from rail_det.register.changes import Provenance, changes, unseen

REFERENCE_ACCURACY_M = 0.2
_TOLERABLE_SHIFT_M = 0.3  # a route between CRSs may be this poor, or as poor as the reference itself
_AROUND_DEGREES, _AROUND_M = 0.01, 1000.0  # around the survey, that a service is asked for
_SAME_FEATURE_M = 1.0
_FARTHEST_M = 20_000.0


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


def bring(
    reference: Reference, to: CRS, near: np.ndarray, accuracy: float, epoch: float | None = None
) -> tuple[np.ndarray, Reprojection]:
    """A reference's places in another CRS, by the best route around ``near``, which is in that CRS."""
    xy = reference.table[["x", "y"]].to_numpy(float)
    if reference.crs is None and len(xy) and not is_local(to):
        raise RailDetError(f"{reference.name} has no CRS. Name it with --crs, such as --crs EPSG:28992.")
    own = tied(reference.crs or to)
    with about(reference.name):
        way = reprojection(
            own, tied(to), roughly(to, own, near), max(_TOLERABLE_SHIFT_M, accuracy), epoch=epoch
        )
        return way(xy), way


def _note_doubts(
    table: pd.DataFrame,
    theirs: pd.DataFrame,
    others: pd.DataFrame,
    to_metres: Callable[[np.ndarray], np.ndarray],
) -> None:
    """Mark the changes that may come from the reference's own faults."""
    twice = table["reference_id"].isin(theirs["id"][theirs["id"].duplicated()])
    table.loc[twice, "note"] = (
        "the reference has this id twice; " + table.loc[twice, "note"]
    ).str.removesuffix("; ")
    new, others = table.index[table["status"] == "new"], others.dropna()
    places = table.loc[new, ["x", "y"]].to_numpy(float), to_metres(others[["x", "y"]].to_numpy(float))
    for i, j, _ in zip(*near_pairs(*places, _SAME_FEATURE_M), strict=True):
        table.loc[new[i], "note"] = (
            f"the reference has a {others['class'].iloc[j]!r} here, which was left out"
        )


def compare_with(
    register: Register,
    reference: str | Path,
    crs: str | None,
    source_crs: str | None,
    fields: Fields,
    reference_accuracy: float | None,
) -> tuple[pd.DataFrame, Provenance]:
    """The changes, in the register's metric frame."""
    frame, classes = register.frame, register.classes_in_use
    own, course = stated_crs(CRS(frame.crs), source_crs), frame.to_scan(np.vstack(register.routes)[:, :2])
    given = None if crs is None else parse_crs(crs)
    other = read_reference(reference, fields, given, bounds_around(course, own), classes)
    if other.register is not None and other.crs == CRS(frame.crs):
        own = CRS(frame.crs)  # two surveys with one tag share whatever frame that stands for
    accuracy = REFERENCE_ACCURACY_M if reference_accuracy is None else reference_accuracy
    theirs_epoch = other.register.record.get("epoch") if other.register else epoch_in(crs)
    own_epoch = epoch_in(source_crs, "--source-crs") or register.record.get("epoch")
    epoch = own_epoch if is_dynamic(own) or theirs_epoch is None else theirs_epoch
    places, route = bring(other, own, course, accuracy, epoch)
    xy = frame.to_metres(places)
    if len(xy) and register.linear_reference.locate(xy).distance.min() > _FARTHEST_M:
        raise RailDetError(
            f"Nothing in {other.name} is within {_FARTHEST_M / 1000:g} km of the survey. "
            "Check its CRS, and whether x and y are swapped."
        )
    radius = (
        other.table["radius_95"] if other.register is not None and reference_accuracy is None else accuracy
    )
    theirs = other.table.assign(x=xy[:, 0], y=xy[:, 1], radius_95=radius + route.accuracy)
    table = changes(register, register.assets[register.assets["class"].isin(fields.covered(classes))], theirs)
    if other.register is not None:
        new = table["status"] == "new"
        there = other.register.frame.to_metres(
            roughly(own, other.crs or own, frame.to_scan(table.loc[new, ["x", "y"]].to_numpy(float)))
        )
        table.loc[new, "note"] = np.where(
            unseen(other.register, there) == "", "", "the earlier survey could not see this place"
        )
    _note_doubts(table, theirs, other.others, lambda xy: frame.to_metres(route(xy)))
    name = other.name if is_url(reference) else Path(reference).resolve().name
    return table, Provenance(
        name,
        len(theirs),
        len(other.others),
        own.name,
        source_crs,
        route.operation,
        route.accuracy,
        other.remarks(),
    )
