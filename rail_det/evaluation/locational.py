"""Trueness, precision and RMSE of positions: the paper's equations 2 to 5."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import CRS

from rail_det.catalogue import CATALOGUE
from rail_det.errors import RailDetError, about
from rail_det.formats.crs import SITE_GRID, MetricFrame, parse_crs
from rail_det.formats.references import Fields, Reference, read_reference
from rail_det.formats.register import GEOPACKAGE, is_register, read_register
from rail_det.formats.reprojection import stated_crs
from rail_det.formats.vectors import read_layers
from rail_det.geometry.pairing import PAIRING_DISTANCE_M, pair
from rail_det.register.bringing import bounds_around, route_from

# The paper pools only the classes that have an agreed origin.
OVERALL = tuple(entry.name for entry in CATALOGUE if entry.agreed_origin)
GOOD_ENOUGH_M = 0.05  # for engineers, by the paper
_DEGREES_SPAN = 0.1  # small numbers that span less than this are degrees, and not a site grid


def errors(repeats: list[pd.DataFrame], reference: pd.DataFrame) -> pd.DataFrame:
    """Each detection minus the reference that it is paired with, as ``object``, ``class``, ``dx`` and ``dy``."""
    rows = []
    for name in CATALOGUE.with_names(reference["class"]).names:
        objects = np.flatnonzero(reference["class"] == name)
        true = reference[["x", "y"]].to_numpy(float)[objects]
        for repeat in repeats:
            found = repeat.loc[repeat["class"] == name, ["x", "y"]].to_numpy(float)
            i, j = pair(found, true)
            rows.append(
                pd.DataFrame(found[i] - true[j], columns=["dx", "dy"]).assign(
                    object=objects[j], **{"class": name}
                )
            )
    return pd.concat(rows, ignore_index=True)


def _classes_in(path: Path) -> list[str]:
    """Those of a register, or of the file that ``mim test`` wrote. They may be a user's own."""
    file = path / GEOPACKAGE if path.is_dir() else path
    if file.suffix.lower() != ".gpkg" or not file.is_file():
        return []
    if is_register(file):
        return list(read_register(file).catalogue.names)
    layers = read_layers(file, None).values() if file.name == "detections.gpkg" else ()
    return [name for layer in layers for name in layer.get("class", ())]


def errors_in_files(
    detections: Sequence[Path],
    reference: str | Path,
    crs: str | None,
    source_crs: str | None,
    fields: Fields | None,
) -> pd.DataFrame:
    """The errors, in metres, of files that are each one repeat."""
    given = None if crs is None else parse_crs(crs)
    catalogue = CATALOGUE.with_names(name for path in detections for name in _classes_in(Path(path)))
    repeats = [read_reference(path, crs=given, catalogue=catalogue) for path in detections]
    first = next((repeat for repeat in repeats if len(repeat.table)), None)
    if first is None:
        raise RailDetError(f"{detections[0]} holds no detections.")
    near = first.table[["x", "y"]].to_numpy(float)
    true = read_reference(reference, fields, given, bounds_around(near, first.crs), catalogue)
    if first.crs is None and (
        true.crs is not None
        or ((np.abs(near) <= 180).all() and 0 < np.ptp(near, axis=0).max() < _DEGREES_SPAN)
    ):
        raise RailDetError(f"{first.name} has no CRS. Name it with --crs.")
    tagged = first.crs or CRS(SITE_GRID)
    with about(first.name):
        frame = MetricFrame.of(tagged, near[0])

    def in_metres(one: Reference, to: CRS) -> pd.DataFrame:
        x, y = frame.to_metres(route_from(one, to, near)(one.table[["x", "y"]].to_numpy(float))).T
        return one.table.assign(x=x, y=y)

    table = errors(
        [in_metres(repeat, tagged) for repeat in repeats], in_metres(true, stated_crs(tagged, source_crs))
    )
    if table.empty:
        raise RailDetError(
            f"No detection is within {PAIRING_DISTANCE_M:g} m of an asset of its class in {true.name}. Check the CRSs."
        )
    return table


def summary(errors: pd.DataFrame) -> dict[str, float | int | None]:
    """In metres. Precision is None where no object was detected twice."""
    counts = {"objects": int(errors["object"].nunique()), "detections": len(errors)}
    if errors.empty:
        return {
            "trueness": None,
            "precision": None,
            "rmse": None,
            "rmse_of_means": None,
            "within_5cm": None,
            **counts,
        }
    vectors = errors[["dx", "dy"]]
    spreads = vectors.groupby(errors["object"]).std(ddof=0)
    roots = np.sqrt((vectors**2).groupby(errors["object"]).mean())
    return {
        "trueness": float(np.hypot(*vectors.mean())),
        "precision": float(np.hypot(*spreads.mean())) if errors["object"].duplicated().any() else None,
        "rmse": float(np.hypot(roots["dx"], roots["dy"]).mean()),
        "rmse_of_means": float(np.hypot(*roots.mean())),
        "within_5cm": float((np.hypot(vectors["dx"], vectors["dy"]) <= GOOD_ENOUGH_M).mean()),
        **counts,
    }


def summaries(errors: pd.DataFrame) -> dict[str, dict[str, float | int | None]]:
    names = [
        *OVERALL,
        *(
            name
            for name in CATALOGUE.with_names(errors["class"]).names
            if name not in OVERALL and (errors["class"] == name).any()
        ),
    ]
    return {name: summary(errors[errors["class"] == name]) for name in names} | {
        "overall": summary(errors[errors["class"].isin(OVERALL)])
    }
