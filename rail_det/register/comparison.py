"""Compare a register with a reference, which may be an earlier survey."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pyproj import CRS

from rail_det.formats.assets import feet
from rail_det.formats.crs import roughly
from rail_det.formats.register import Register
from rail_det.geometry.pairing import near_pairs
from rail_det.register.bringing import Asked, Brought, Provenance, bring
from rail_det.register.changes import changes, pair_up, with_note
from rail_det.register.ids import SAME_PLACE_M
from rail_det.register.movements import Movements, movements
from rail_det.register.shift import same_class_pairs
from rail_det.register.sight import unseen

_SAME_FEATURE_M = 1.0


@dataclass(frozen=True)
class Earlier:
    """A register that serves as the reference."""

    register: Register
    brought: Brought
    shift: np.ndarray

    def brought_here(self, xyz: np.ndarray) -> np.ndarray:
        """From its metric frame to the later one's, without the common shift."""
        return self.brought.to_metres(self.register.frame.to_scan(xyz)) + np.nan_to_num(self.shift)

    def unseen(self, later: Register, xy: np.ndarray) -> np.ndarray:
        """Whether it could not see each place of the later register."""
        own, theirs = (CRS(one.frame.crs) for one in (later, self.register))
        there = self.register.frame.to_metres(roughly(own, theirs, later.frame.to_scan(xy)))
        # That was a rough way there, and the exact way back shows by how much it missed.
        there += xy - self.brought_here(np.column_stack([there, np.zeros(len(xy))]))[:, :2]
        return unseen(self.register, there) != ""


@dataclass(frozen=True)
class Comparison:
    """In the register's metric frame."""

    changes: pd.DataFrame
    shift: np.ndarray  # register minus reference; z is NaN if heights were not compared
    provenance: Provenance
    earlier: Earlier | None = None
    movements: Movements = field(default_factory=lambda: Movements.of([], 0))


def _note_doubts(table: pd.DataFrame, other: Brought, shift: np.ndarray) -> None:
    """Mark the changes that may come from the reference's own faults."""
    ids, others = other.table["id"], other.read.others.dropna()
    twice = table["reference_id"].isin(ids[ids.duplicated()])
    table["note"] = with_note(table["note"], twice, "the reference has this id twice")
    new = table.index[table["status"] == "new"]
    places = feet(table.loc[new])[:, :2], (other.to_metres(feet(others.assign(z=0.0))) + shift)[:, :2]
    for i, j, _ in zip(*near_pairs(*places, _SAME_FEATURE_M), strict=True):
        table.loc[new[i], "note"] = (
            f"the reference has a {others['class'].iloc[j]!r} here, which was left out"
        )


def compare_with(register: Register, asked: Asked) -> Comparison:
    other = bring(register, asked)
    pairs = pair_up(register.assets, other.table)
    table = changes(register, other.table, pairs, other.classes)
    _note_doubts(table, other, pairs.shift)
    if other.read.register is None:
        return Comparison(table, pairs.shift, other.provenance)

    earlier, new = Earlier(other.read.register, other, pairs.shift), table.index[table["status"] == "new"]
    blind = new[earlier.unseen(register, feet(table.loc[new])[:, :2])]
    table.loc[blind, "note"], table.loc[blind, "visit"] = "the earlier survey could not see this place", False
    doubted = earlier.register.doubtful[earlier.register.doubtful["review"] != "rejected"]
    doubted = doubted.assign(**dict(zip("xyz", earlier.brought_here(feet(doubted)).T, strict=True)))
    stood = new[same_class_pairs(table.loc[new], doubted, SAME_PLACE_M)[0]]
    table.loc[stood, "note"], table.loc[stood, "visit"] = (
        "the earlier survey had it as a doubtful candidate",
        False,
    )
    moved = movements(
        register,
        earlier.register,
        earlier.brought_here,
        lambda xy: (unseen(register, xy) == "") & ~earlier.unseen(register, xy),
    )
    return Comparison(table, pairs.shift, other.provenance, earlier, moved)
