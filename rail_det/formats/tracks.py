"""The table of tracks: a row for each metre, in order along each track."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import shapely

from rail_det.formats.assets import feet
from rail_det.geometry.chainage import LinearReference
from rail_det.geometry.polyline import Polylines, runs_of
from rail_det.geometry.track import Track

TRACK_COLUMNS = (
    {"line": int, "track": int}
    | dict.fromkeys(("chainage", "x", "y", "z", "gauge", "cant"), float)
    | {"measured": bool}
)


def typed_tracks(table: pd.DataFrame | None = None) -> pd.DataFrame:
    """Just the table's own columns, with their types even when there is no row."""
    return pd.DataFrame(table, columns=list(TRACK_COLUMNS)).astype(TRACK_COLUMNS).reset_index(drop=True)


def _counted(number: int, xy: np.ndarray, reference: LinearReference) -> tuple[np.ndarray, ...]:
    """For each row of a track: its line's index, its chainage, and 1 where that rises or else -1."""
    guides = [guide for guide in reference.guides if guide.track == number]
    line = np.array([guide.line for guide in guides])
    line = (
        line[Polylines([guide.course for guide in guides]).nearest(xy).which]
        if len(guides) > 1
        else line.repeat(len(xy))
    )
    chainage, way = np.empty((2, len(xy)))
    for n in np.unique(line):
        own = reference.lines[n]
        stations = own.course.locate(xy)[0]
        chainage[line == n] = np.where(own.reaches(stations), own.chainage(stations), np.nan)[line == n]
        way[line == n] = np.where(np.gradient(stations) < 0, -1, 1)[line == n]
    return line, chainage, way


def _rows(number: int, track: Track, reference: LinearReference) -> pd.DataFrame:
    line, chainage, way = _counted(number, track.xyz[:, :2], reference)
    # Left is left of rising chainage, also where a track comes back against it from a balloon loop.
    gauge, cant = np.where(track.measured, [track.gauge, track.cant * way], np.nan).round(4)
    columns = line + 1, number, chainage.round(3), *track.xyz.T, gauge, cant, track.measured
    return pd.DataFrame(dict(zip(TRACK_COLUMNS, columns, strict=True)))[:: -1 if way.sum() < 0 else 1]


def track_table(tracks: Sequence[Track], reference: LinearReference) -> pd.DataFrame:
    """In the metric frame. The tracks are those that the reference numbers."""
    tables = [_rows(number, track, reference) for number, track in enumerate(tracks, 1)]
    return typed_tracks(pd.concat(tables) if tables else None)


def chainage_rises(rows: pd.DataFrame, reference: LinearReference) -> np.ndarray:
    """Whether it does at each of one track's rows. Where it plainly does, the reference is not asked."""
    if (np.diff(rows["chainage"]) > 0).all():
        return np.ones(len(rows), bool)
    return _counted(int(rows["track"].iloc[0]), feet(rows)[:, :2], reference)[2] > 0


def centre_lines(tracks: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Each track's number, length and median gauge, and its line in three dimensions."""
    groups = tracks.groupby("track")
    table = pd.DataFrame(
        {"length": groups.size() - 1.0, "gauge": groups["gauge"].median().round(4)}
    ).reset_index()
    lines = [shapely.linestrings(feet(own).repeat(1 + (len(own) == 1), axis=0)) for _, own in groups]
    return table, np.array(lines, object)


def seen_and_unseen(rows: pd.DataFrame) -> Iterator[tuple[bool, np.ndarray]]:
    """Each stretch of one track's centre line, shaped (n, 3), after whether its rails were seen."""
    xyz = feet(rows)
    for measured in (True, False):
        for first, last in runs_of(rows["measured"].to_numpy() == measured):
            if len(own := xyz[max(first - 1, 0) : last]) > 1:
                yield measured, own
