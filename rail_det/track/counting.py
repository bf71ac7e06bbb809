"""How the user wants chainage counted: from a start, along an alignment, or by posts."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rail_det.errors import RailDetError
from rail_det.formats.crs import MetricFrame
from rail_det.geometry.chainage import Line, LinearReference
from rail_det.geometry.polyline import Polyline
from rail_det.track.alignment import counted_on, part_beside, read_alignments
from rail_det.track.posts import Posts


@dataclass(frozen=True)
class Counting:
    start: float | None
    alignment: Path | None
    alignments: list[Line]  # in that file
    posts: Posts | None

    @staticmethod
    def open(
        start: float | None,
        alignment: Path | None,
        posts: Path | None,
        frame: MetricFrame,
        trips: list[Polyline],
    ) -> "Counting":
        """Find every fault that shows without decoding the scan."""
        if start is not None and not math.isfinite(start):
            raise RailDetError("--start-chainage must be a number.")
        if start and posts is not None:
            raise RailDetError("--posts and --start-chainage each fix the chainage. Give only one.")
        alignments = [] if alignment is None else read_alignments(alignment, frame)
        if alignments and trips:
            part_beside(alignments, trips, alignment)
        return Counting(
            start, alignment, alignments, None if posts is None else Posts.read(Path(posts), frame)
        )

    def reference(self, measured: LinearReference) -> LinearReference:
        reference, shift = measured, self.start or 0.0
        if self.alignments:
            alignment, first = part_beside(
                self.alignments, [line.course for line in measured.lines], self.alignment
            )
            reference, shift = (
                counted_on(alignment, measured),
                0.0 if self.start is None else self.start - first,
            )
        if self.posts is not None:
            return self.posts.tie(reference)
        return replace(reference, lines=[line.shifted(shift) for line in reference.lines])

    def to_json(self) -> dict[str, Any]:
        """The files' names, without their folders."""
        return {
            "alignment": self.alignment and Path(self.alignment).name,
            "posts": self.posts and self.posts.path.name,
        }
