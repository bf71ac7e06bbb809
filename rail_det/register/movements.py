"""Where the tracks and the contact wires have moved since an earlier survey."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage
from scipy.spatial import cKDTree

from rail_det.formats.assets import Row, feet
from rail_det.formats.register import Register
from rail_det.geometry.frames import unit
from rail_det.geometry.polyline import runs_of
from rail_det.track.stretches import whole_tracks

COLUMNS = {"line": int, "track": int, "quantity": object} | dict.fromkeys(
    ("chainage", "x", "y", "z", "change", "tolerance", "start", "end", "length"), float
)
_WIRE = ("height", "stagger", "height_95", "stagger_95")
_SAME_TRACK_M, _PARALLEL_COSINE = 1.5, 0.9995  # a track that lies further off, or turned further, is another
_POSE_SIGMAS, _SCATTER_SIGMAS = (
    3.3,
    6.0,
)  # that a track must have moved by: of the poses, or else of the surveys' scatter
_LEAST_MOVE_M, _LEAST_CANT_M, _LEAST_WIRE_M = 0.02, 0.015, 0.025
_SHORTEST_M, _SHORTEST_UNPAIRED_M, _JOINED_M = 8, 30, 11  # of a stretch; and the gap that does not part two
_AROUND_M = 100  # of a stretch, that its diagram shows
_APART = 1e6  # keeps the tracks apart in one search tree


@dataclass(frozen=True)
class Movements:
    # ``COLUMNS``, each stretch's ``shape``, and its ``course``: rows of chainage and change around it
    stretches: pd.DataFrame
    compared_m: int  # of track that both surveys measured

    @staticmethod
    def of(rows: list[Row], compared_m: int) -> "Movements":
        table = pd.DataFrame(rows, columns=[*COLUMNS, "shape", "course"]).astype(COLUMNS)
        table = table.round({"change": 3, "tolerance": 3} | dict.fromkeys(("chainage", "start", "end"), 1))
        return Movements(
            table.sort_values(["line", "chainage"], kind="stable").reset_index(drop=True), compared_m
        )


def _by_metre(register: Register) -> pd.DataFrame:
    """Its tracks towards rising chainage, with the wire over each row. ``part`` numbers the unbroken ones."""
    parts = [
        pd.DataFrame(one.frame.xyz, columns=list("xyz")).assign(
            **{
                "part": n,
                "line": one.line,
                "track": one.track,
                "chainage": one.chainage,
                "measured": one.measured,
            },
            cant=one.spacing * np.sin(one.frame.roll),
        )
        for n, one in enumerate(whole_tracks(register.tracks, register.linear_reference))
    ]
    if not parts:
        return pd.DataFrame()
    rows, wires = pd.concat(parts, ignore_index=True), register.wires
    ours, theirs = (np.column_stack([feet(table)[:, :2], table["track"] * _APART]) for table in (rows, wires))
    values = np.full((len(rows), len(_WIRE)), np.nan)
    values[cKDTree(ours).query(theirs)[1]] = wires[list(_WIRE)].to_numpy(float)
    return rows.assign(**dict(zip(_WIRE, values.T, strict=True)))


def _ahead(rows: pd.DataFrame) -> np.ndarray:
    return np.vstack([unit(np.gradient(feet(own), axis=0)) for _, own in rows.groupby("part")])


def _partners(rows: pd.DataFrame, others: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """For each row: the other survey's nearest, whether that is near, and the cosine between the two."""
    apart, near = cKDTree(feet(others)[:, :2]).query(feet(rows)[:, :2])
    cosine = (_ahead(rows) * _ahead(others)[near]).sum(axis=1)
    return others.iloc[near].reset_index(drop=True), apart < _SAME_TRACK_M, cosine


def _stretches(
    rows: pd.DataFrame,
    quantity: str,
    flagged: np.ndarray,
    change: np.ndarray | None = None,
    tolerance: np.ndarray | None = None,
) -> Iterator[Row]:
    shortest = _SHORTEST_UNPAIRED_M if change is None else _SHORTEST_M
    xyz, chainage = feet(rows), rows["chainage"].to_numpy()
    for index in rows.groupby("part").indices.values():
        joined = ndimage.binary_closing(np.pad(flagged[index], _JOINED_M), np.ones(_JOINED_M))[
            _JOINED_M:-_JOINED_M
        ]
        for first, last in runs_of(joined):
            own, around = index[first:last], index[max(first - _AROUND_M, 0) : last + _AROUND_M]
            if flagged[own].sum() < shortest:
                continue
            at = own[
                len(own) // 2 if change is None else np.where(flagged[own], np.abs(change[own]), 0).argmax()
            ]
            yield {
                **rows.loc[at, ["line", "track", "chainage", "x", "y", "z"]],
                **{
                    "quantity": quantity,
                    "start": chainage[own[0]],
                    "end": chainage[own[-1]],
                    "length": len(own) - 1,
                },
                "change": None if change is None else change[at],
                "tolerance": None if tolerance is None else tolerance[at],
                "shape": shapely.linestrings(xyz[own]),
                "course": [] if change is None else np.column_stack([chainage[around], change[around]]),
            }


def _track_tolerance(change: np.ndarray, pose: float) -> np.ndarray:
    """Two surveys that agree far better than their poses promise can show a smaller move."""
    known = np.abs(change[np.isfinite(change)])
    scatter = 1.5 * np.median(known) if len(known) else pose  # about one standard deviation
    return np.full(len(change), max(min(_POSE_SIGMAS * pose, _SCATTER_SIGMAS * scatter), _LEAST_MOVE_M))


def movements(
    register: Register,
    earlier: Register,
    from_earlier: Callable[[np.ndarray], np.ndarray],
    both_saw: Callable[[np.ndarray], np.ndarray],
) -> Movements:
    """``from_earlier`` brings that survey's places here, without the common shift. ``both_saw`` takes places in plan."""
    now, before, found, compared = _by_metre(register), _by_metre(earlier), list[Row](), 0
    if len(now) and len(before):
        xyz = from_earlier(feet(before))
        has_heights = np.isfinite(xyz[:, 2]).all()
        before[["x", "y", "z"]] = np.where(np.isnan(xyz), feet(before), xyz)
        then, near, cosine = _partners(now, before)
        paired = near & (np.abs(cosine) > _PARALLEL_COSINE) & (now["measured"] & then["measured"]).to_numpy()
        way, ahead, moved = np.where(paired, np.sign(cosine), np.nan), _ahead(now), feet(now) - feet(then)
        slew = (ahead[:, 0] * moved[:, 1] - ahead[:, 1] * moved[:, 0]) * np.abs(way)
        lift = moved[:, 2] - ahead[:, 2] * (moved[:, :2] * ahead[:, :2]).sum(axis=1)
        lift = np.where(paired & has_heights, lift, np.nan)
        pose = np.hypot(*(one.record["settings"]["pose_accuracy"] for one in (register, earlier)))
        bounds = {name: np.maximum(now[name] + then[name], _LEAST_WIRE_M) for name in _WIRE[2:]}
        for quantity, change, tolerance in (
            ("slew", slew, _track_tolerance(slew, pose)),
            ("lift", lift, _track_tolerance(lift, pose)),
            ("cant", now["cant"] - way * then["cant"], np.full(len(now), _LEAST_CANT_M)),
            ("wire_height", now["height"] - np.abs(way) * then["height"], bounds["height_95"]),
            ("stagger", now["stagger"] - way * then["stagger"], bounds["stagger_95"]),
        ):
            change, tolerance = np.asarray(change), np.asarray(tolerance)
            found += _stretches(now, quantity, np.abs(change) > tolerance, change, tolerance)

        wired, was_wired = (table["height"].notna().to_numpy() for table in (now, then))
        found += _stretches(now, "wire_new", paired & wired & ~was_wired)
        found += _stretches(now, "wire_not_found", paired & was_wired & ~wired)
        along = register.linear_reference.locate(feet(before)[:, :2])
        before = before.assign(line=along.line + 1, chainage=along.chainage)
        for quantity, rows, alone in (
            ("track_new", now, ~near),
            ("track_not_found", before, ~_partners(before, now)[1]),
        ):
            alone &= rows["measured"].to_numpy()
            alone[alone] = both_saw(feet(rows)[alone, :2])
            found += _stretches(rows, quantity, alone)
        compared = int(paired.sum())
    return Movements.of(found, compared)
