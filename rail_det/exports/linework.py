"""The lines and marks that a drawing of a register has, in its metric frame."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rail_det.formats.assets import boxes, feet
from rail_det.formats.register import Register
from rail_det.geometry.frames import unit
from rail_det.geometry.polyline import runs_of

_MARK_STEP_M = 100
_MOST_STRETCH = 1.5  # chainage that changes so many times as fast as length has an equation there
_WIRE_GAP_M = 1.5  # between two rows of one wire


def kilometre_marks(register: Register) -> pd.DataFrame:
    """Every 100 m of chainage on each route: ``chainage``, ``label``, x, y, z and the route's ``east`` and ``north``."""
    rows = [np.zeros((0, 5))]
    for route in register.routes:
        (before, after), steps = (route[:-1, 2], route[1:, 2]), np.diff(route[:, :2], axis=0)
        marks = np.floor(np.maximum(before, after) / _MARK_STEP_M) * _MARK_STEP_M
        even = (before != after) & (np.abs(after - before) < _MOST_STRETCH * np.hypot(*steps.T))
        own = np.flatnonzero(even & (marks >= np.minimum(before, after)))
        own = own[np.diff(marks[own], prepend=np.inf) != 0]  # one on a vertex is on two segments
        shares = (marks - before)[own] / (after - before)[own]
        rows.append(
            np.column_stack([marks[own], route[own, :2] + shares[:, None] * steps[own], unit(steps[own])])
        )
    table = pd.DataFrame(np.vstack(rows), columns=["chainage", "x", "y", "east", "north"])
    return table.assign(
        z=register.pictures.ground_at(table[["x", "y"]].to_numpy()),
        label=pd.Series([f"km {one / 1000 + 0:.1f}" for one in table["chainage"]], dtype=object),
    )


def stay_ends(register: Register) -> np.ndarray:
    """Where each asset that is a stay meets its mast, shaped (n, 3); or NaN. It is level if that was not measured."""
    assets = register.assets
    box, foot = boxes(assets), feet(assets)
    along = np.column_stack([np.cos(box[:, 6]), np.sin(box[:, 6])])
    along *= np.where((along * (box[:, :2] - foot[:, :2])).sum(axis=1) < 0, -1, 1)[:, None]
    rise = assets["height"].where(assets["height_95"].notna(), 0).to_numpy(float)
    ends = np.column_stack([box[:, :2] + along * box[:, 3:4] / 2, foot[:, 2] + rise])
    stays = assets["class"].isin([entry.name for entry in register.catalogue if entry.tied_to]).to_numpy()
    return np.where((stays & np.isfinite(ends).all(axis=1))[:, None], ends, np.nan)


def wire_lines(register: Register) -> Iterator[np.ndarray]:
    for _, rows in register.wires.groupby("track"):
        xyz = feet(rows)
        for first, last in runs_of(np.linalg.norm(np.diff(xyz, axis=0), axis=1) < _WIRE_GAP_M):
            yield xyz[first : last + 1]
