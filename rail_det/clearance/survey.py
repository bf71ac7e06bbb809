"""Sweep the profile along every track, and put the stretches' findings together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage
from scipy.spatial import cKDTree

from rail_det.clearance.hidden import Hidden, hidden_parts
from rail_det.clearance.sweeping import APART_M, Swept, Thing, reach_of, sweep_stretch
from rail_det.cloud.store import Store
from rail_det.formats.assets import Row
from rail_det.formats.register import NOT_SCANNED, Register
from rail_det.formats.schedule import is_mast
from rail_det.geometry.polyline import Polyline, runs_of
from rail_det.geometry.profile import Profile
from rail_det.jobs.executors import Workers
from rail_det.overhead.finding import OVERLAP_M
from rail_det.track.stretches import Stretch, cut_up, whole_tracks

INTRUSION_COLUMNS = (
    {"line": int, "track": int}
    | dict.fromkeys(("chainage", "x", "y", "z", "depth", "length", "offset", "height", "start", "end"), float)
    | {"points": int, "picture": object}
)
UNCHECKED_COLUMNS = (
    {"line": "Int64", "track": "Int64"}
    | dict.fromkeys(("start", "end", "length"), float)
    | {"reason": object, "shape": object, "picture": object}
)
TRAIN, NO_RAILS, NOT_SEEN, NO_TRACK = "train", "rails not seen", "not seen", "no track found"
_MAST_REACH_M = 30.0  # from a track whose wire it may carry
# The most between vehicles; a train's reach along and aside.
_COUPLED_M, _TRAIN_END_M, _TRAIN_SIDE_M = 10, 1, 1.75
_LONGEST_CARRIED_M = 20  # without rails, as at a level crossing, over which the track's place is still known
_CARRIED_ERROR = 0.005  # of the profile's place, for each metre from where rails were seen
_LEAST_DENSITY, _LEAST_DENSITY_SHARE = 2.0, 0.05  # points a square metre; and of the track's usual density
_BESIDE_A_TRACK_M, _SHORTEST_UNTRACKED_M = 3.0, 15.0  # a line that is further from any for so long has none


@dataclass(frozen=True)
class Clearance:
    """In the metric frame. A ``picture`` is a PNG in base64, and a ``shape`` a line in plan."""

    intrusions: pd.DataFrame
    unchecked: pd.DataFrame
    tracks: pd.DataFrame  # for each track: its chainages, its length, and how much of it was checked


@dataclass(frozen=True)
class _Track:
    stretch: Stretch
    things: list[Thing]
    reasons: np.ndarray  # for each row, why it is unchecked; or nothing


def _goes_on(first: Thing, second: Thing) -> bool:
    alike = first.is_train == second.is_train and first.deepest[1] * second.deepest[1] > 0
    return alike and second.start - first.end < APART_M


def _joined(parts: Sequence[Swept]) -> list[Thing]:
    """A wall that two stretches each report half of is one thing."""
    done, last = list[Thing](), list[Thing]()
    for part in parts:
        own = []
        for one in part.things:
            if (n := next((n for n, other in enumerate(last) if _goes_on(other, one)), None)) is not None:
                other = last.pop(n)
                deeper = max(one, other, key=lambda thing: thing.depth)
                one = replace(deeper, start=other.start, end=one.end, points=one.points + other.points)
            own.append(one)
        done += last
        last = own
    return done + last


def _assembled(stretch: Stretch, parts: Sequence[Swept]) -> _Track:
    things, density = _joined(parts), np.concatenate([part.density for part in parts])
    least = max(_LEAST_DENSITY, _LEAST_DENSITY_SHARE * np.median(density))
    reasons, train = np.where(density < least, NOT_SEEN, "").astype(object), np.zeros(len(density), bool)
    for first, last in runs_of(~stretch.measured):
        if last - first > _LONGEST_CARRIED_M or last - first == len(reasons):
            reasons[first:last] = NO_RAILS
    for one in things:
        train[max(int(one.start) - _TRAIN_END_M, 0) : int(one.end) + 2 + _TRAIN_END_M] |= one.is_train
    reasons[train | ndimage.binary_closing(train, np.ones(_COUPLED_M + 1))] = TRAIN
    return _Track(stretch, things, reasons)


def _as_far_as_known(track: _Track, hidden: Hidden) -> _Track:
    """Unless rails show again, the track is only known to go on as far as a train stands on it."""
    reasons = track.reasons.copy()
    outwards = reasons[:: 1 if hidden.forwards else -1]
    if not hidden.resumes:
        outwards[np.flatnonzero(outwards == TRAIN).max(initial=-1) + 1 :] = ""
    return replace(track, reasons=reasons)


def _intrusions(track: _Track, trains: cKDTree) -> pd.DataFrame:
    """Without the parts of a train, on this track or the next, or what is less deep than the track's place is sure.

    Where the next track's train is in the profile, this one becomes unchecked too.
    """
    stretch, things = track.stretch, [one for one in track.things if not one.is_train]
    places = np.reshape([one.deepest for one in things], (-1, 3))
    start, end, depth = np.reshape([(one.start, one.end, one.depth) for one in things], (-1, 3)).T
    rows, xyz = np.rint(places[:, 0]).astype(int), stretch.frame.to_map(places)
    on_a_train = trains.query(xyz[:, :2])[0] < _TRAIN_SIDE_M
    for first, last in np.rint([start, end]).astype(int).T[on_a_train]:
        track.reasons[first : last + 1] = TRAIN
    chainage, *ends = (stretch.frame.at(stretch.chainage, along) for along in (places[:, 0], start, end))
    columns = (stretch.line[rows], stretch.track, chainage, *xyz.T, depth, end - start, *places.T[1:], *ends)
    more = [one.points for one in things], [one.picture for one in things]
    table = pd.DataFrame(dict(zip(INTRUSION_COLUMNS, (*columns, *more), strict=True)))
    return table[~on_a_train & (depth > _CARRIED_ERROR * stretch.carried[rows])]


def _unchecked(track: _Track) -> list[Row]:
    stretch, vehicles, rows = track.stretch, [one for one in track.things if one.is_train], []
    for reason in (TRAIN, NO_RAILS, NOT_SEEN):
        for first, last in runs_of(track.reasons == reason):
            start, end = stretch.chainage[[first, last - 1]] + [-0.5, 0.5]
            own = [one for one in vehicles if reason == TRAIN and first - 1 <= one.deepest[0] <= last]
            picture = max(own, key=lambda one: one.points).picture if own else ""
            shape = shapely.LineString(stretch.frame.xyz[max(first - 1, 0) : last + 1, :2])
            values = stretch.line[first], stretch.track, start, end, last - first, reason, shape, picture
            rows.append(dict(zip(UNCHECKED_COLUMNS, values, strict=True)))
    return rows


def _without_a_track(register: Register) -> list[Row]:
    """The stretches of the survey along which no rails were found."""
    tracks, rows = cKDTree(register.tracks[["x", "y"]], balanced_tree=False), []
    beside = register.gaps["line"][register.gaps["reason"] != NOT_SCANNED]
    for course in [*(route[:, :2] for route in register.routes), *map(shapely.get_coordinates, beside)]:
        xy = (line := Polyline(course)).at(line.steps(1.0))
        for first, last in runs_of(tracks.query(xy)[0] > _BESIDE_A_TRACK_M):
            if last - first > _SHORTEST_UNTRACKED_M:
                ends = register.linear_reference.locate(xy[[first, last - 1]])
                values = ends.line[0] + 1, None, *np.sort(ends.chainage), last - first, NO_TRACK
                rows.append(
                    dict(
                        zip(UNCHECKED_COLUMNS, (*values, shapely.LineString(xy[first:last]), ""), strict=True)
                    )
                )
    return rows


def _table(rows: list[Row] | pd.DataFrame, columns: dict, digits: int) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=list(columns)).astype(columns).round(digits)
    return table.sort_values(["line", "track", "start"], kind="stable").reset_index(drop=True)


def _summary(tracks: Sequence[_Track]) -> pd.DataFrame:
    rows = pd.concat(
        pd.DataFrame(
            {"track": one.stretch.track, "chainage": one.stretch.chainage, "checked": one.reasons == ""}
        )
        for one in tracks
    ).groupby("track")
    columns = {"start": rows["chainage"].min(), "end": rows["chainage"].max(), "length": rows.size()}
    return pd.DataFrame(columns | {"checked": rows["checked"].sum()}).reset_index()


def sweep_tracks(register: Register, profile: Profile, store: Store, workers: Workers) -> Clearance:
    found = list(whole_tracks(register.tracks, register.linear_reference))
    hidden = list(hidden_parts(found))
    masts = register.assets.loc[is_mast(register.assets, register.catalogue), ["x", "y"]].to_numpy(float)
    wholes, tasks = [*found, *(one.stretch for one in hidden)], []
    for whole in wholes:
        apart, rows = cKDTree(whole.frame.xyz[:, :2], balanced_tree=False).query(masts)
        parts = cut_up(whole, store, OVERLAP_M)
        tasks.append(
            [
                (one, one.part_of(store, reach_of(one, profile)), profile, rows[apart < _MAST_REACH_M])
                for one in parts
            ]
        )
    swept = iter(workers.run("Sweeping", sweep_stretch, [task for own in tasks for task in own]))
    tracks = [
        _assembled(whole, list(islice(swept, len(own)))) for whole, own in zip(wholes, tasks, strict=True)
    ]
    tracks[len(found) :] = map(_as_far_as_known, tracks[len(found) :], hidden)
    trains = cKDTree(np.vstack([one.stretch.frame.xyz[one.reasons == TRAIN, :2] for one in tracks]))
    intrusions = _table(
        pd.concat(_intrusions(one, trains) for one in tracks[: len(found)]), INTRUSION_COLUMNS, 3
    )
    unchecked = [row for track in tracks for row in _unchecked(track)] + _without_a_track(register)
    return Clearance(intrusions, _table(unchecked, UNCHECKED_COLUMNS, 1), _summary(tracks[: len(found)]))
