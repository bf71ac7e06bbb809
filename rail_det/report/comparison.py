"""``rail-det compare``: a register against a reference, as a table and a page."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import CRS

from rail_det.errors import RailDetError, about
from rail_det.evaluation.compare import changes, unseen
from rail_det.formats.crs import horizontal, is_local, parse_crs, roughly
from rail_det.formats.files import replacing, stamp, write_json
from rail_det.formats.references import Fields, Reference, read_reference
from rail_det.formats.register import read_register
from rail_det.formats.reprojection import Reprojection, reprojection, stated_crs, use_grids
from rail_det.formats.services import Bounds, is_url
from rail_det.formats.tables import write_csv
from rail_det.report.pages import changes_page

REFERENCE_ACCURACY = 0.2
_TOLERABLE_SHIFT = 0.3  # a route between CRSs may be this poor, or as poor as the reference itself
_AROUND = 0.01  # degrees around the survey, about a kilometre, that a service is asked for
_FARTHEST = 20_000.0


def bounds_around(xy: np.ndarray, crs: CRS | None) -> Callable[[CRS], Bounds | None]:
    """A function that gives, in any CRS, a box round these places."""

    def bounds_in(other: CRS) -> Bounds | None:
        if crs is None or is_local(crs) or not len(xy):
            return None
        there, margin = roughly(crs, other, xy), _AROUND if other.is_geographic else _AROUND * 1e5
        (left, bottom), (right, top) = (
            (there.min(axis=0) - margin).tolist(),
            (there.max(axis=0) + margin).tolist(),
        )
        return (left, bottom, right, top) if np.isfinite(there).all() else None

    return bounds_in


def bring(
    reference: Reference, to: CRS, near: np.ndarray, accuracy: float
) -> tuple[np.ndarray, Reprojection]:
    """A reference's places in another CRS, by the best route around ``near``, which is in that CRS."""
    xy = reference.table[["x", "y"]].to_numpy(float)
    if reference.crs is None and len(xy) and not is_local(to):
        raise RailDetError(f"{reference.name} has no CRS. Name it with --crs, such as --crs EPSG:28992.")
    own = horizontal(reference.crs or to)
    with about(reference.name):
        way = reprojection(own, horizontal(to), roughly(to, own, near), max(_TOLERABLE_SHIFT, accuracy))
        return way(xy), way


def compare(
    folder: Path,
    reference: str | Path,
    out: Path,
    crs: str | None = None,
    source_crs: str | None = None,
    fields: Fields | None = None,
    reference_accuracy: float | None = None,
    grids: Path | None = None,
) -> pd.DataFrame:
    """Write ``changes.csv``, ``changes.html`` and ``changes.json`` to ``out``, and return the table."""
    if reference_accuracy is not None and not 0 <= reference_accuracy <= 3:
        raise RailDetError("--reference-accuracy must be from 0 to 3 m.")
    register, fields, out = read_register(folder), fields or Fields(), Path(out)
    if not is_url(reference) and Path(reference).resolve() == (out / "changes.csv").resolve():
        raise RailDetError(f"{reference} would be overwritten. Choose another --out.")
    use_grids(grids)
    frame = register.frame
    own, course = stated_crs(CRS(frame.crs), source_crs), frame.to_scan(np.vstack(register.routes)[:, :2])
    other = read_reference(
        reference, fields, None if crs is None else parse_crs(crs), bounds_around(course, own)
    )
    if other.register is not None and other.crs == CRS(frame.crs):
        own = CRS(frame.crs)  # two surveys with one tag share whatever frame that stands for
    accuracy = REFERENCE_ACCURACY if reference_accuracy is None else reference_accuracy
    places, way = bring(other, own, course, accuracy)
    xy = frame.to_metres(places)
    if len(xy) and np.abs(register.chainage(xy)[1]).min() > _FARTHEST:
        raise RailDetError(
            f"Nothing in {other.name} is within {_FARTHEST / 1000:g} km of the survey. "
            "Check its CRS, and whether x and y are swapped."
        )
    radius = (
        other.table["radius_95"] if other.register is not None and reference_accuracy is None else accuracy
    )
    theirs = other.table.assign(x=xy[:, 0], y=xy[:, 1], radius_95=radius + way.accuracy)
    table = changes(register, register.assets[register.assets["class"].isin(fields.covered())], theirs)
    if other.register is not None:
        new = table["status"] == "new"
        there = other.register.frame.to_metres(
            roughly(own, other.crs or own, frame.to_scan(table.loc[new, ["x", "y"]].to_numpy(float)))
        )
        table.loc[new, "note"] = np.where(
            unseen(other.register, there) == "", "", "the earlier survey could not see this place"
        )

    name = other.name if is_url(reference) else Path(reference).resolve().name
    record = {
        "reference": name,
        "features": len(theirs),
        "other_classes": other.other_classes,
        "crs": own.name,
        "stated_source_crs": source_crs,
    }
    record |= {"operation": way.operation, "operation_accuracy_m": way.accuracy}
    x, y = frame.to_scan(table[["x", "y"]].to_numpy(float)).round(9 if horizontal(own).is_geographic else 4).T
    with replacing(out / "changes.html") as draft:
        draft.write_text(changes_page(register, table, record), encoding="utf-8")
        write_json(out / "changes.json", stamp("comparison", 1) | record)
        write_csv(out / "changes.csv", table := table.assign(x=x, y=y))
    return table
