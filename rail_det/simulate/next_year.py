"""What a year does to a simulated line, and to the survey of it. Places are in the scene's frame."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from rail_det.geometry.canted import CantedFrame
from rail_det.simulate.casting import Cloud
from rail_det.simulate.scene import Asset, Scene

SHIFT_M = np.array([0.12, -0.08, 0.05])  # of the whole survey, as from another base station
MOVE_M, LEAN = (
    np.array([0.9, 0.6, 0]),
    np.array([0.018, -0.012, 0]),
)  # of a signal; of a mast, for each metre up
SLEW_M, SAG_M = 0.12, 0.1  # at the most: of the first track to its left, and of its wires downwards
_SLEWED_AT, _SAGGED_AT, _REACH_M = 0.3, 0.7, 35.0  # shares of the line's length; and each way from there
_BED_M, _WIRES_M = (1.9, -1.0, 0.4), (0.8, 4.5, 8.0)  # half the width, the bottom and the top of what moves


def _bump(metres: np.ndarray) -> np.ndarray:
    return np.cos(np.clip(metres / _REACH_M, -1, 1) * np.pi / 2) ** 2


class NextYear:
    """One cabinet goes, one signal is moved, one mast leans, a stretch of track is slewed and a wire sags."""

    def __init__(self, scene: Scene) -> None:
        def middle_one(kind: str) -> Asset | None:
            own = [one for one in scene.assets if one.kind == kind and 0 <= one.s <= scene.line.length]
            return min(own, key=lambda one: abs(one.s - scene.line.length / 2), default=None)

        self.gone, self.moved, self.leaning = map(middle_one, ("relay_cabinet", "signal", "mast"))
        track, self.length = scene.line.way.truth(0, scene.line.length).query("track == 1"), scene.line.length
        self.frame = CantedFrame(track[["x", "y", "z"]].to_numpy(), np.zeros(len(track)))
        self.tree = cKDTree(self.frame.xyz[:, :2])

    def _slew_and_sag(self, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return SLEW_M * _bump(along - _SLEWED_AT * self.length), SAG_M * _bump(
            along - _SAGGED_AT * self.length
        )

    def _displaced(self, xyz: np.ndarray, uid: np.ndarray) -> np.ndarray:
        rows = self.tree.query(xyz[:, :2])[1]
        (along, left, up), moves = self.frame.from_map(xyz, rows).T, np.tile(SHIFT_M, (len(xyz), 1))
        bed, wires = (
            (np.abs(left) < half) & (up > low) & (up < top) & (uid == 0)
            for half, low, top in (_BED_M, _WIRES_M)
        )
        slew, sag = self._slew_and_sag(along)
        moves[:, :2] += (bed * slew)[:, None] * self.frame.ahead[rows, ::-1] * [-1, 1]
        moves[:, 2] -= wires * sag
        if self.moved:
            moves[uid == self.moved.uid] += MOVE_M
        if self.leaning:
            moves[uid == self.leaning.uid] += (xyz[uid == self.leaning.uid, 2:] - self.leaning.foot[2]) * LEAN
        return xyz + moves

    def scanned(self, cloud: Cloud) -> Cloud:
        cloud = cloud[np.flatnonzero(cloud.uid != self.gone.uid)] if self.gone else cloud
        return replace(cloud, xyz=self._displaced(cloud.xyz, cloud.uid))

    def true(self, table: pd.DataFrame, origin: np.ndarray) -> pd.DataFrame:
        """A table of true assets, tracks or wires, on the map and as this survey sees it."""
        if self.gone and "id" in table:
            table = table[table["id"] != self.gone.uid]
        before = table[["x", "y", "z"]].to_numpy(float) - origin
        after = self._displaced(before, table["id"].to_numpy() if "id" in table else np.zeros(len(table)))
        table = table.assign(**dict(zip("xyz", (after + origin).T, strict=True)))
        if self.leaning and "id" in table:
            table.loc[table["id"] == self.leaning.uid, ["lean_x", "lean_y"]] += 1000 * LEAN[:2]
        if "stagger" in table:
            slew, sag = np.multiply(
                self._slew_and_sag(self.tree.query(before[:, :2])[1]), (table["track"] == 1).to_numpy()
            )
            table = table.assign(stagger=table["stagger"] - slew, height=table["height"] - sag)
        return table.round(4)
