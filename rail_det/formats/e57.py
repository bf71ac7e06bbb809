"""E57, through libE57Format. PDAL's reader gives neither the file's CRS nor the points' times."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pye57 import libe57
from scipy.spatial.transform import Rotation

from rail_det.formats.gps_time import ADJUSTMENT_S

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
# Attributes by their LAS names. Those with limits are scaled from these to the 16 bits of LAS.
_ATTRIBUTES = {
    "gps_time": "timeStamp",
    "intensity": "intensity",
    "red": "colorRed",
    "green": "colorGreen",
    "blue": "colorBlue",
}
_LIMITS = {"intensity": "intensityLimits", **dict.fromkeys(("red", "green", "blue"), "colorLimits")}
_START = "acquisitionStart/dateTimeValue"  # GPS seconds, from which each point's time is counted


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        file = libe57.ImageFile(str(path), "r")
        try:
            yield file
        finally:
            file.close()
    except libe57.E57Exception as error:
        raise ValueError(str(error).splitlines()[0]) from error


def _value(node: Any, path: str, default: Any) -> Any:
    if not node.isDefined(path):
        return default
    for name in path.split("/"):
        node = node[name]
    return node.scaledValue() if hasattr(node, "scaledValue") else node.value()


def _stored(scan: Any) -> Any:
    return libe57.StructureNode(scan["points"].prototype())


def describe(path: Path) -> tuple[list[int], tuple[str, ...], str]:
    """The number of points in each of its scans, the attributes, and the text of the CRS."""
    with _opened(path) as file:
        scans = list(file.root()["data3D"])
        names = [
            name for name, own in _ATTRIBUTES.items() if any(_stored(scan).isDefined(own) for scan in scans)
        ]
        if "gps_time" not in names and any(_value(scan, _START, 0) for scan in scans):
            names.append("gps_time")
        counts = [scan["points"].childCount() for scan in scans]
        return counts, ("x", "y", "z", *names), _value(file.root(), "coordinateMetadata", "")


def _attribute(scan: Any, name: str, values: np.ndarray) -> np.ndarray:
    if name == "gps_time":
        return values + start - ADJUSTMENT_S if (start := _value(scan, _START, 0)) else values
    low, high = (
        _value(scan, f"{_LIMITS[name]}/{_ATTRIBUTES[name]}{end}", 0) for end in ("Minimum", "Maximum")
    )
    return np.rint((values - low) / (high - low) * 0xFFFF) if high > low else values


def decode(
    path: Path, number: int, names: Sequence[str], batch: int
) -> Iterator[tuple[list[np.ndarray], dict[str, np.ndarray]]]:
    """The valid points of one scan, in the file's frame."""
    with _opened(path) as file:
        scan = file.root()["data3D"][number]
        stored = _stored(scan)
        axes = _CARTESIAN if stored.isDefined(_CARTESIAN[0]) else _SPHERICAL
        state = "cartesianInvalidState" if axes == _CARTESIAN else "sphericalInvalidState"
        arrays = {own: np.zeros(batch) for own in (*axes, state, *(_ATTRIBUTES[name] for name in names))}
        buffers = libe57.VectorSourceDestBuffer()
        for own, array in arrays.items():
            if own in axes or stored.isDefined(own):
                buffers.append(libe57.SourceDestBuffer(file, own, array, batch, True, True))
        turn = Rotation.from_quat(
            [_value(scan, f"pose/rotation/{part}", float(part == "w")) for part in "xyzw"]
        )
        shift = [_value(scan, f"pose/translation/{axis}", 0.0) for axis in "xyz"]
        reader = scan["points"].reader(buffers)
        try:
            while count := reader.read():
                valid = np.flatnonzero(arrays[state][:count] == 0)
                a, b, c = (arrays[own][valid] for own in axes)
                xyz = (
                    (a, b, c)
                    if axes == _CARTESIAN
                    else a * [np.cos(c) * np.cos(b), np.cos(c) * np.sin(b), np.sin(c)]
                )
                yield (
                    list(turn.as_matrix() @ np.array(xyz) + np.array(shift)[:, None]),
                    {name: _attribute(scan, name, arrays[_ATTRIBUTES[name]][valid]) for name in names},
                )
        finally:
            reader.close()
