"""What the register's page needs to draw the overhead line."""

import base64
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from rail_det.formats.assets import feet
from rail_det.formats.register import Register
from rail_det.formats.schedule import is_mast, supports_of
from rail_det.track.stretches import whole_tracks


def _packed(values: pd.Series, kind: str, a_metre: int) -> str:
    return base64.b64encode(np.rint(values.to_numpy() * a_metre).astype(kind).tobytes()).decode()


def wire_diagrams(register: Register) -> list[dict[str, Any]]:
    """For each track of each line: chainages as 32-bit decimetres, and the rest as 16-bit millimetres."""
    masts = register.assets[is_mast(register.assets, register.catalogue)]
    return [
        {"line": int(line), "track": int(track), "chainage": _packed(own["chainage"], "<i4", 10)}
        | {"supports": supports_of(track, masts, register.tracks)["id"].tolist()}
        | {name: _packed(own[name], "<i2", 1000) for name in ("height", "stagger", "height_95", "stagger_95")}
        for (line, track), own in register.wires.dropna().groupby(["line", "track"])
    ]


def mast_sections(register: Register, rows: pd.DataFrame) -> list[dict[str, float] | None]:
    """For each of the rows that is a mast: how it stands to its track, looking towards rising chainage.

    ``left`` and ``up`` lead from the centre line to its foot, in metres. ``facing`` is 1 if its preview's x runs the
    same way, or else -1. ``lean`` is to the left, for each metre up.
    """
    sections: list[dict[str, float] | None] = [None] * len(rows)
    nearest, masts = np.full(len(rows), np.inf), is_mast(rows, register.catalogue).to_numpy()
    routes = cKDTree(np.vstack(register.routes)[:, :2])
    route_ahead = np.vstack([np.gradient(route[:, :2], axis=0) for route in register.routes])
    for stretch in whole_tracks(register.tracks, register.linear_reference):
        index, frame = (
            np.flatnonzero(masts & (rows["track"] == stretch.track).to_numpy(bool, na_value=False)),
            stretch.frame,
        )
        xyz, (lean, bearing) = feet(rows)[index], rows[["lean", "lean_bearing"]].fillna(0).to_numpy()[index].T
        apart, near = cKDTree(frame.xyz[:, :2], balanced_tree=False).query(xyz[:, :2])
        ahead = frame.ahead[near]
        columns = {
            "left": frame.in_plan(xyz[:, :2], near)[1],
            "up": xyz[:, 2] - frame.xyz[near, 2],
            "roll": frame.roll[near],
            "spacing": stretch.spacing,
            "facing": np.sign((route_ahead[routes.query(xyz[:, :2])[1]] * ahead).sum(axis=1)),
            "lean": lean / 1000 * np.sin(np.pi / 2 - np.radians(bearing) - np.arctan2(*ahead.T[::-1])),
        }
        for n, distance, section in zip(
            index, apart, pd.DataFrame(columns).round(4).to_dict("records"), strict=True
        ):
            if distance < nearest[n]:
                nearest[n], sections[n] = distance, section
    return sections
