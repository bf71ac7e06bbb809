"""Read an owner's clearance profile."""

from pathlib import Path

import numpy as np
import shapely

from rail_det.errors import RailDetError
from rail_det.formats.cells import numbers
from rail_det.formats.tables import check_size, find_column, read_table
from rail_det.geometry.profile import Profile

_MOST_BYTES, _MOST_CORNERS = 1 << 20, 2000
_WIDEST_M, _HEIGHTS_M, _SMALLEST_M = 10.0, (-2.0, 12.0), 0.5  # each side; lowest and highest; across and up


def _columns(names: list[str]) -> list[str | None]:
    return [find_column(names, [name]) for name in ("offset", "height")]


def _corners(path: Path) -> np.ndarray:
    check_size(path, _MOST_BYTES)
    table = read_table(path, lambda names: all(_columns(names)), "offset and height", _columns, totals=False)
    cells = table[_columns(list(table))]
    corners = np.column_stack([numbers(cells[name]) for name in cells])
    for line, row in cells[~np.isfinite(corners).all(axis=1)].iterrows():
        if row.str.contains(r"\d").any():  # else it is blank, or names the units
            raise RailDetError(f"{path}, line {line}: {' and '.join(map(repr, row))} are not two numbers.")
    return corners[np.isfinite(corners).all(axis=1)]


def read_profile(path: Path) -> Profile:
    """A table of ``offset`` and ``height`` in metres, with the corners in order either way round."""
    corners = _corners(path)
    if not 3 <= len(corners) <= _MOST_CORNERS:
        raise RailDetError(f"{path} has {len(corners)} corners, and a profile needs 3 to {_MOST_CORNERS:,}.")
    profile, (offsets, heights) = Profile(corners), corners.T
    if profile.half_width > _WIDEST_M or profile.bottom < _HEIGHTS_M[0] or profile.top > _HEIGHTS_M[1]:
        raise RailDetError(
            f"{path} reaches {profile.half_width:g} aside and from {profile.bottom:g} to {profile.top:g} up. Give it in "
            f"metres from the rails' tops: at most {_WIDEST_M:g} aside, and {_HEIGHTS_M[0]:g} to {_HEIGHTS_M[1]:g} up."
        )
    if offsets.min() >= 0 or offsets.max() <= 0:
        raise RailDetError(
            f"{path} lies on one side of the centre line. Give both halves; offsets to the right are negative."
        )
    if not profile.polygon.is_valid or min(np.ptp(offsets), np.ptp(heights)) < _SMALLEST_M:
        fault = (
            "is too small"
            if profile.polygon.is_valid
            else f"crosses itself ({shapely.is_valid_reason(profile.polygon)})"
        )
        raise RailDetError(f"The outline in {path} {fault}. Give its corners in metres, in order around it.")
    return profile
