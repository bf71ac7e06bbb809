"""Which points of a scan are each asset's."""

import numpy as np
from scipy.spatial import cKDTree

from rail_det.formats.assets import boxes, feet
from rail_det.formats.register import Register
from rail_det.formats.schedule import is_mast
from rail_det.geometry.frames import turned, unit
from rail_det.geometry.grids import cell_keys

_CELL_M, _CELL_MARGIN_M = 16.0, 4.0  # points are taken by cell, with the boxes that may reach into it
_BESIDE_BOX_M, _ABOVE_BOX_M, _ABOVE_FOOT_M, _AROUND_FOOT_M = 0.15, 0.4, 0.08, 0.45
# A stay rises to this share of its box's height. Its points lie this near that line, at its foot and at its end.
_STAY_TOP_SHARE, _STAY_FOOT_M, _STAY_END_M = 0.9, 0.7, 2.0
# A mast's arm or beam: from this height, so far to either side, and so far past its track's centre line and in all
_ARM_FROM_M, _ARM_ASIDE_M, _ARM_PAST_M, _LONGEST_ARM_M = 3.8, 0.4, 2.3, 8.0


def _arms(register: Register) -> np.ndarray:
    """For each asset, the way in plan from its foot to the end of its arm, shaped (n, 2). Only a mast has one."""
    assets, centres = register.assets, feet(register.tracks)[:, :2]
    if not len(centres):
        return np.zeros((len(assets), 2))
    xy, bearing = feet(assets)[:, :2], np.radians(assets["heading"].to_numpy(float))
    to_track = centres[cKDTree(centres).query(xy, 2)[1]]
    ahead, to_track = unit(to_track[:, 1] - to_track[:, 0]), to_track[:, 0] - xy
    to_track -= (to_track * ahead).sum(axis=1, keepdims=True) * ahead
    along = np.column_stack([np.sin(bearing), np.cos(bearing)])
    along = np.where(
        np.isnan(along), unit(to_track), along * np.sign((along * to_track).sum(axis=1, keepdims=True))
    )
    lengths = np.minimum(np.hypot(*to_track.T) + _ARM_PAST_M, _LONGEST_ARM_M)
    return along * (lengths * is_mast(assets, register.catalogue).to_numpy())[:, None]


class AssetPoints:
    def __init__(self, register: Register) -> None:
        assets = register.assets
        self.feet, self.boxes = feet(assets), boxes(assets)
        self.classes = [register.catalogue[name] for name in assets["class"]]
        self.labels = np.array([0, *(entry.point_label for entry in self.classes)], np.uint8)
        self.las_classes = np.array([0, *(entry.las_class for entry in self.classes)], np.uint8)
        typical = np.reshape([(*entry.typical_size_m, 0) for entry in self.classes], (-1, 4))
        self.boxes = np.where(
            np.isnan(self.boxes), np.hstack([self.feet, typical]), self.boxes
        )  # if not measured
        self.arms = _arms(register)
        self.tree = cKDTree(self.boxes[:, :2])

    def _owns(self, n: int, xyz: np.ndarray) -> np.ndarray:
        box, foot = self.boxes[n], self.feet[n]
        own = turned(xyz[:, :2] - box[:2], -box[6])
        inside = (np.abs(own) < box[3:5] / 2 + _BESIDE_BOX_M).all(axis=1) | (
            np.hypot(*(xyz[:, :2] - foot[:2]).T) < _AROUND_FOOT_M
        )
        if self.classes[n].tied_to:  # most of a stay's box is air, or holds other things
            along = np.abs(own[:, 0] - turned(foot[:2] - box[:2], -box[6])[0]) / box[3]
            inside &= (
                np.abs(xyz[:, 2] - foot[2] - along * box[5] * _STAY_TOP_SHARE)
                < _STAY_FOOT_M + (_STAY_END_M - _STAY_FOOT_M) * along
            )
        if length := np.hypot(*self.arms[n]):
            out, aside = turned(xyz[:, :2] - foot[:2], -np.arctan2(*self.arms[n, ::-1])).T
            inside |= (
                (out > 0)
                & (out < length)
                & (np.abs(aside) < _ARM_ASIDE_M)
                & (xyz[:, 2] > foot[2] + _ARM_FROM_M)
            )
        return inside & (xyz[:, 2] > foot[2] + _ABOVE_FOOT_M) & (xyz[:, 2] < box[2] + box[5] + _ABOVE_BOX_M)

    def uids(self, xyz: np.ndarray) -> np.ndarray:
        """Each point's row in the register, from 1, or 0."""
        uids = np.zeros(len(xyz), np.uint32)
        keys = cell_keys(xyz[:, :2], _CELL_M)
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        counts, centres = (
            np.diff(starts, append=len(xyz)),
            (np.floor(xyz[order[starts], :2] / _CELL_M) + 0.5) * _CELL_M,
        )
        for start, count, near in zip(
            starts, counts, self.tree.query_ball_point(centres, _CELL_M + _CELL_MARGIN_M), strict=True
        ):
            index = order[start : start + count]
            cell = xyz[index]
            # Larger boxes first, so that a mast keeps the points that its rod's box also holds.
            for n in sorted(near, key=lambda n: -self.boxes[n, 3]):
                reach = np.abs(self.arms[n]) + self.boxes[n, 3:5].max() + 1
                close = np.flatnonzero(np.abs(cell[:, 0] - self.boxes[n, 0]) < reach[0])
                close = close[np.abs(cell[close, 1] - self.boxes[n, 1]) < reach[1]]
                uids[index[close[self._owns(n, cell[close])]]] = n + 1
        return uids
