"""Coordinates into another CRS, to a known accuracy or not at all."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
from pyproj import CRS, Transformer
from pyproj.transformer import AreaOfInterest, TransformerGroup

from rail_det.errors import RailDetError
from rail_det.formats.crs import (
    axes_of,
    horizontal,
    is_dynamic,
    is_local,
    offline,
    parse_crs,
    roughly,
    same_plan,
    tied,
    units,
    vertical,
)

_DRIFTED_M = 1.0  # what a route may be off by that ignores the plates' motion since its frames agreed
_FILES_OWN_SHIFT_M = 3.0  # a file's TOWGS84 states no accuracy; published ones are good to about this
_REALISATION_M = 0.1  # PROJ's figure for how far the realisations of one frame, such as ETRS89, lie apart


def use_grids(folder: Path | None) -> None:
    if folder is not None:
        if not Path(folder).is_dir():
            raise RailDetError(f"--grids {folder} is not a folder.")
        pyproj.datadir.append_data_dir(Path(folder).resolve())


def has_heights(crs: CRS) -> bool:
    return vertical(crs) is not None or len(crs.axis_info) == 3


def stated_crs(tagged: CRS, text: str | None) -> CRS:
    """What ``--source-crs`` says a register's frame really is: another datum, but the same kind of numbers."""
    if text is None:
        return tagged
    stated = parse_crs(text, "--source-crs")
    kinds = [(horizontal(crs).is_geographic, axes_of(crs)) for crs in (stated, tagged)]
    if kinds[0] != kinds[1] or not np.isclose(units(stated)[0], units(tagged)[0]):
        raise RailDetError(
            f"--source-crs {text} has other units or axes than the register's {tagged.name}, so it cannot be the same frame."
        )
    if not has_heights(stated) and (heights := vertical(tagged)) is not None:
        return pyproj.crs.CompoundCRS(f"{stated.name} + {heights.name}", [stated, heights])
    return stated


@dataclass(frozen=True)
class Reprojection:
    source: CRS
    target: CRS
    transformer: Transformer | None
    accuracy: float
    converts_heights: bool = False
    epoch: float | None = None  # in decimal years, where the route depends on it

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Rows of x, y and perhaps z. Heights that are not converted keep their datum and take the target's unit."""
        result = points.astype(float)
        axes = 3 if self.converts_heights else 2
        if self.transformer is not None and len(points):
            xyz = np.pad(result[:, :axes], ((0, 0), (0, 3 - axes)))
            columns = [*xyz.T, np.full(len(xyz), self.epoch)] if self.epoch else list(xyz.T[:axes])
            moved = self.transformer.transform(
                *(column.tolist() if len(xyz) == 1 else column for column in columns)
            )
            result[:, :axes] = np.column_stack(moved[:axes])
        if not self.converts_heights:
            result[:, 2:] *= units(self.source)[1] / units(self.target)[1]
        if not np.isfinite(result).all():
            raise RailDetError(f"{self.operation} fails here: a point is outside its area.")
        return result

    @property
    def operation(self) -> str:
        return "unchanged" if self.transformer is None else self.transformer.description

    @property
    def heights(self) -> str:
        own = vertical(self.target)
        if self.converts_heights:
            start = vertical(self.source)
            return "converted from " + " to ".join(
                one.name if one else "ellipsoidal height" for one in (start, own)
            )
        return f"not converted: {own.name if own else 'as in the scan'}"

    def record(self) -> dict[str, Any]:
        names = {"source_crs": self.source.name, "crs": self.target.name, "crs_wkt": self.target.to_wkt()}
        pipeline = "" if self.transformer is None else self.transformer.definition
        return names | {
            "operation": self.operation,
            "pipeline": pipeline,
            "accuracy_m": self.accuracy,
            "epoch": self.epoch,
            "heights": self.heights,
        }


def _area(source: CRS, xy: np.ndarray) -> AreaOfInterest | None:
    if not len(xy):
        return None
    lon, lat = roughly(source, CRS("OGC:CRS84"), np.vstack([xy.min(axis=0), xy.max(axis=0)])).T
    return AreaOfInterest(min(lon), min(lat), max(lon), max(lat)) if np.isfinite([lon, lat]).all() else None


def _depends_on_time(transformer: Transformer) -> bool:
    return any(term in transformer.definition for term in ("t_epoch=", "proj=deformation", "proj=defmodel"))


def _accuracy(transformer: Transformer, source: CRS, target: CRS) -> float:
    """In metres, or -1 if nobody knows."""
    if transformer.accuracy < 0:
        # From version 9.8, PROJ gives no figure for a change of projection alone, which is exact.
        if horizontal(source).datum == horizontal(target).datum and "grid" not in transformer.definition:
            return 0.0
        return _FILES_OWN_SHIFT_M if source.is_bound or target.is_bound else -1
    drifts = is_dynamic(source) != is_dynamic(target) and not _depends_on_time(transformer)
    return max(transformer.accuracy, _DRIFTED_M * drifts)


def _best(source: CRS, target: CRS, area: AreaOfInterest | None, limit: float) -> tuple[Transformer, float]:
    with warnings.catch_warnings(), offline():
        warnings.simplefilter("ignore")  # that a grid is missing, which is reported below
        group = TransformerGroup(source, target, always_xy=True, area_of_interest=area, allow_ballpark=False)
    rated = [
        (one, accuracy) for one in group.transformers if (accuracy := _accuracy(one, source, target)) >= 0
    ]
    for one, accuracy in rated:
        if accuracy <= (max(limit, _REALISATION_M) + 1e-6 if _depends_on_time(one) else limit):
            return one, accuracy
    route = f"From {source.name} to {target.name}"
    for operation in group.unavailable_operations:
        grids = [grid.short_name for grid in operation.grids if not grid.available]
        if grids and 0 <= operation.accuracy <= limit:
            raise RailDetError(
                f"{route} within {limit:g} m, PROJ needs the grid{'s' * (len(grids) > 1)} {' and '.join(grids)}.\n"
                f"Get each with `projsync --file NAME` or from conda-forge's proj-data, or name its folder with --grids."
            )
    accuracies = [accuracy for _, accuracy in rated] + [one.accuracy for one in group.unavailable_operations]
    best = min((accuracy for accuracy in accuracies if accuracy >= 0), default=None)
    quality = (
        "PROJ knows no route here"
        if best is None
        else f"PROJ's best route is good to {best:g} m, and {limit:g} m is needed"
    )
    raise RailDetError(
        f"{route}, {quality}.\n"
        "State the survey's real frame with --source-crs: one tagged WGS 84 / UTM 31N is often EPSG:25831 (ETRS89)."
    )


def reprojection(
    source: CRS, target: CRS, xy: np.ndarray, limit: float, stated: bool = False, epoch: float | None = None
) -> Reprojection:
    """The way from one CRS to another near some places, good to ``limit`` metres.

    A source without a height system has ellipsoidal heights only if the user ``stated`` it. ``epoch`` is the
    year of the coordinates in whichever of the two is dynamic.
    """
    if is_local(source) != is_local(target):
        raise RailDetError(
            f"Nothing ties {source.name} to {target.name}. If the site grid is a known CRS, name it with --source-crs."
        )
    if not (is_local(target) or horizontal(target).is_projected or horizontal(target).is_geographic):
        raise RailDetError(f"{target.name} is not a map projection or latitude and longitude.")
    start, end = vertical(source), vertical(target)
    converts = has_heights(target) and not (has_heights(source) and start == end)
    if converts and not (has_heights(source) or stated):
        raise RailDetError(
            f"{target.name} has a height system, and the register's {source.name} does not say what its heights are.\n"
            "State the frame with --source-crs: EPSG:25831 means ellipsoidal heights, and EPSG:25831+5709 means NAP."
        )
    if not has_heights(target) and start is not None:
        target = (
            target
            if is_local(target)
            else pyproj.crs.CompoundCRS(f"{target.name} + {start.name}", [target, start])
        )
    if not converts and same_plan(source, target):
        return Reprojection(source, target, None, 0.0)
    if converts and start is None and end is None and same_plan(source, target):
        return Reprojection(source, target, None, 0.0)
    pair = (
        (source if has_heights(source) else source.to_3d(), target)
        if converts
        else (tied(source), tied(target))
    )
    transformer, accuracy = _best(*pair, _area(source, xy), limit)
    if not _depends_on_time(transformer):
        return Reprojection(source, target, transformer, accuracy, converts)
    if epoch is None:
        raise RailDetError(
            f"The route from {source.name} to {target.name} moves with the plates, and the survey's epoch is not known.\n"
            "Give it after the CRS, as in --source-crs EPSG:9000@2026.5, or detect with --epoch."
        )
    return Reprojection(source, target, transformer, accuracy, converts, epoch)
