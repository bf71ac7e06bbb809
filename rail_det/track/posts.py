"""Kilometre posts, to which the chainage is tied."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pyproj import CRS

from rail_det.errors import RailDetError, about
from rail_det.formats.cells import coordinates, numbers
from rail_det.formats.crs import MetricFrame
from rail_det.formats.tables import ALIASES, find_column, read_table
from rail_det.geometry.chainage import Line, LinearReference
from rail_det.track.lines import joined

_NAMES = ALIASES | {"chainage": ("chainage", "station")}
_BESIDE_M = 30.0  # a post stands at most this far from a line, beyond the track that is nearest to it
_BEYOND_M = 100.0  # and at most this far beyond its end, where the line is taken to go straight on
_SAME_POST_M = 2.0  # two of one chainage this near along the line are the pair on both its sides
_MOST_STRETCH = (
    3.0  # of the chainage between two posts, against the length of track; a short kilometre is allowed
)


@dataclass(frozen=True)
class Posts:
    path: Path
    xy: np.ndarray  # (n, 2), in the metric frame
    chainage: np.ndarray

    @staticmethod
    def read(path: Path, frame: MetricFrame) -> "Posts":
        def named(names: list[str]) -> list[str | None]:
            found = {ours: find_column(names, theirs) for ours, theirs in _NAMES.items()}
            pair = ("x", "y") if found["x"] and found["y"] else ("longitude", "latitude")
            return [found[ours] for ours in ("chainage", *pair)]

        table = read_table(path, lambda names: all(named(names)), "chainage, x and y", named)
        along, first, second = map(str, named(list(table)))
        in_degrees = find_column([first], ALIASES["longitude"]) is not None
        xy = coordinates(table, (first, second), path, in_degrees)
        placed = np.isfinite(xy).all(axis=1)
        chainage = numbers(table[along])
        if len(unread := table[along][placed & ~np.isfinite(chainage)]):
            raise RailDetError(
                f"{path}, line {unread.index[0]}: {along} is {unread.iloc[0]!r}, which is not a number of metres."
            )
        if not placed.any():
            raise RailDetError(f"{path} holds no post.")
        with about(path):
            xy = frame.roughly_from(CRS("EPSG:4326") if in_degrees else None, xy[placed])
        if not np.isfinite(xy).all():
            raise RailDetError(
                f"{path} has a post that is not on the scan's map. Its x and y must be in the scan's CRS."
            )
        return Posts(path, xy, chainage[placed])

    def _tied(self, line: Line, own: np.ndarray) -> Line:
        course = line.course
        stations, _, distance = course.locate(self.xy)
        marks, post = np.unique(self.chainage[own], return_inverse=True)
        at = np.bincount(post, stations[own]) / np.bincount(post)
        if (twice := np.abs(stations[own] - at[post]) > _SAME_POST_M).any():
            raise RailDetError(f"{self.path} has the chainage {marks[post[twice][0]]:g} in two places.")
        if len(marks) > 1:
            falls = at[-1] < at[0]
        else:  # the next post, outside the survey, still tells which way the chainage rises
            others = np.flatnonzero(self.chainage != marks[0])
            beyond = others[np.argsort(distance[others])[:1]]
            falls = ((stations[beyond] - at[0]) * (self.chainage[beyond] - marks[0]) < 0).any()
        if falls:
            course, at = course.reversed(), course.start + course.end - at
        lengths, counted = np.diff(at), np.diff(marks)
        if len(
            wrong := np.flatnonzero((lengths * _MOST_STRETCH < counted) | (lengths > counted * _MOST_STRETCH))
        ):
            n = wrong[0]
            raise RailDetError(
                f"In {self.path} the post {marks[n + 1]:g} stands {lengths[n]:,.0f} m after the post {marks[n]:g}. "
                "Chainage must be in metres, and run one way. For a jump in it, give --alignment with an equation."
            )
        return Line(course, np.column_stack([at, marks]), line.ends)

    def tie(self, reference: LinearReference) -> LinearReference:
        """Each line counts by its own posts. One without any goes on from the line that it leaves."""
        found, near = reference.locate(self.xy), np.zeros(len(self.xy), bool)
        for n in np.unique(found.line):
            _, offset, distance = reference.lines[n].course.locate(self.xy[own := found.line == n])
            near[own] = (np.fmin(np.abs(offset), found.track_distance[own]) < _BESIDE_M) & (
                distance < _BEYOND_M
            )
        if not near.any():
            raise RailDetError(
                f"No post of {self.path} stands by the surveyed line; the nearest is {found.distance.min() / 1000:,.2f} km "
                "away. Their x and y must be in the scan's CRS."
            )
        tied = {
            n: self._tied(reference.lines[n], near & (found.line == n)) for n in np.unique(found.line[near])
        }
        by_posts = LinearReference(list(tied.values()))
        lines = [
            tied.get(n) or (line if line.ends else Line(joined(by_posts, line.course)))
            for n, line in enumerate(reference.lines)
        ]
        return LinearReference(lines, reference.guides)
