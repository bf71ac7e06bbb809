"""The schedule of masts: each one's span, and the contact wire at its support."""

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from rail_det.catalogue import Catalogue
from rail_det.formats.assets import SCHEDULED
from rail_det.geometry.frames import unit

_SAME_SUPPORT_M = (
    8.0  # masts this near along one track, such as a portal's legs or an overlap's pair, are one
)
_LONGEST_SPAN_M = 130.0  # beyond it masts were missed, or the line is not wired
_PORTAL_M = (3.0, 30.0)  # the most that its legs lie apart along a track, and from it
_WIRE_ROWS, _WIRE_REACH_M = 4, 3.0  # around a support


def is_mast(table: pd.DataFrame, catalogue: Catalogue) -> pd.Series:
    return table["class"].isin([entry.name for entry in catalogue if entry.foot_fit == "shaft"])


def _wire_at(supports: np.ndarray, ahead: np.ndarray, wire: pd.DataFrame) -> np.ndarray:
    """Rows of height and stagger. The wire has a kink there, which a line between two rows would cut off."""
    if len(wire) < _WIRE_ROWS:
        return np.full((len(supports), 2), np.nan)
    xy = wire[["x", "y"]].to_numpy()
    near = cKDTree(xy).query(supports, _WIRE_ROWS)[1]
    along = ((xy[near] - supports[:, None]) * ahead[:, None]).sum(axis=2)
    terms = np.stack([np.ones_like(along), along, np.abs(along)], axis=2)
    values = (np.linalg.pinv(terms) @ wire[["height", "stagger"]].to_numpy()[near])[:, 0]
    around = (np.abs(along).max(axis=1) < _WIRE_REACH_M) & (along.min(axis=1) < 0) & (along.max(axis=1) > 0)
    return np.where(around[:, None], values, np.nan)


def _beside(feet: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each foot: its station along a track, the place on the centre line there, and the track's direction."""
    rows = cKDTree(centres, balanced_tree=False).query(feet)[1]
    ahead = unit(np.gradient(centres, axis=0)[rows])
    beyond = ((feet - centres[rows]) * ahead).sum(axis=1)
    return rows + beyond, centres[rows] + beyond[:, None] * ahead, ahead


def supports_of(number: int, masts: pd.DataFrame, tracks: pd.DataFrame) -> pd.DataFrame:
    """The masts that carry a track's wire: its own, and one of each pair that stands astride it, as a portal does."""
    feet, centres = (
        masts[["x", "y"]].to_numpy(float),
        tracks.loc[tracks["track"] == number, ["x", "y"]].to_numpy(),
    )
    if len(centres) < 2:  # it was deleted in a GIS
        return masts[:0]
    stations, places, ahead = _beside(feet, centres)
    left, own = (
        ((feet - places) * ahead[:, ::-1] * [-1, 1]).sum(axis=1),
        (masts["track"] == number).to_numpy(bool, na_value=False),
    )
    near = np.hypot(*(feet - places).T) < _PORTAL_M[1]

    def within(reach: float, which: np.ndarray) -> np.ndarray:
        return (
            np.ptp(np.searchsorted(np.sort(stations[which]), [stations - reach, stations + reach]), axis=0)
            > 0
        )

    astride = near & (left > 0) & within(_PORTAL_M[0], near & (left < 0)) & ~within(_SAME_SUPPORT_M, own)
    return masts[own | astride]


def _along_one_track(
    feet: np.ndarray, listed: np.ndarray, centres: np.ndarray, wire: pd.DataFrame
) -> np.ndarray:
    """Rows of ``SCHEDULED``. Only the masts that are ``listed`` end a span."""
    stations, supports, ahead = _beside(feet, centres)
    order = np.flatnonzero(listed)[np.argsort(stations[listed])]
    following = np.searchsorted(stations[order], stations + _SAME_SUPPORT_M)
    span = np.hypot(*(np.vstack([supports[order], [np.nan] * 2])[following] - supports).T).round(2)
    return np.column_stack(
        [np.where(span < _LONGEST_SPAN_M, span, np.nan), _wire_at(supports, ahead, wire).round(3)]
    )


def scheduled(
    table: pd.DataFrame, tracks: pd.DataFrame, wires: pd.DataFrame, catalogue: Catalogue
) -> pd.DataFrame:
    """The table, which has ``doubt``, with these columns worked out afresh. A mast counts for its nearest track."""
    values, masts = np.full((len(table), len(SCHEDULED)), np.nan), is_mast(table, catalogue).to_numpy()
    numbers, feet = table["track"].to_numpy(float, na_value=np.nan), table[["x", "y"]].to_numpy(float)
    for number, rows in tracks.groupby("track"):
        if (own := masts & (numbers == number)).any() and len(rows) > 1:
            listed, centres = (table["doubt"] == "").to_numpy()[own], rows[["x", "y"]].to_numpy()
            values[own] = _along_one_track(feet[own], listed, centres, wires[wires["track"] == number])
    return table.assign(**dict(zip(SCHEDULED, values.T, strict=True)))
