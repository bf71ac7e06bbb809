"""The owner's alignment, along which chainage is counted."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pyproj import CRS

from rail_det.errors import RailDetError, about
from rail_det.formats.crs import MetricFrame, geodesic_lengths, horizontal, is_local, units
from rail_det.formats.landxml import is_landxml, read_landxml
from rail_det.formats.logs import read_logs
from rail_det.geometry.chainage import Line, LinearReference
from rail_det.geometry.polyline import Polyline, lengths_along
from rail_det.track.lines import joined

_WIDEST_JOINT_M = 2.0  # between parts of a line that was drawn in pieces
_SHORTEST_M = 1.0
_MOST_SCALE_ERROR = (
    0.01  # a grid whose lengths are further from the ground's is not what the posts were set out in
)
_FARTHEST_M = 200.0  # from the survey
_OTHER_LINE_M, _MOSTLY = 25.0, 90  # a line is the alignment's if this percentile of it lies so near
_KEPT_BEYOND_M = 2000.0  # of the alignment beyond the survey's ends; a register needs no more of it
_STEP_M = 50.0  # between the places at which the survey is located on it


def _drawn(path: Path, frame: MetricFrame) -> Polyline:
    """One line, whose stations are metres as its own CRS measures them: those of the kilometre posts."""
    own = CRS(frame.crs)
    logs = read_logs(Path(path), None, is_local(own))
    crs = logs[0].crs or own
    with about(path):
        parts = [(log.xy, frame.roughly_from(log.crs, log.xy)) for log in logs]
    drawn, xy = parts.pop(0)
    while parts:
        options = [(n, way, end) for n in range(len(parts)) for way in (1, -1) for end in (-1, 0)]
        gaps = [np.hypot(*(parts[n][1][::way][-1 - end] - xy[end])) for n, way, end in options]
        if min(gaps) > _WIDEST_JOINT_M:
            raise RailDetError(f"{path} holds {len(parts) + 1} separate lines, and an alignment is one.")
        n, way, end = options[int(np.argmin(gaps))]
        drawn, xy = (
            np.vstack([whole, part[::way]] if end else [part[::way], whole])
            for whole, part in zip((drawn, xy), parts.pop(n), strict=True)
        )
    if not np.isfinite(xy).all() or lengths_along(xy)[-1] < _SHORTEST_M:
        raise RailDetError(f"{path} is no line on the scan's map. Check its CRS.")
    if horizontal(crs).is_geographic:
        return Polyline(xy, geodesic_lengths(drawn))
    stations = lengths_along(drawn) * units(crs)[0]
    return Polyline(
        xy, stations if abs(stations[-1] / lengths_along(xy)[-1] - 1) < _MOST_SCALE_ERROR else None
    )


def read_alignments(path: Path, frame: MetricFrame) -> list[Line]:
    """A drawn line, or every alignment of a LandXML or IFC file, with its start station and its equations."""
    path = Path(path)
    if is_landxml(path):
        designs = read_landxml(path)
    elif path.suffix.lower() == ".ifc":
        from rail_det.formats.ifc_alignments import read_ifc_alignments

        designs = read_ifc_alignments(path)
    else:
        return [Line(_drawn(path, frame), ends=True)]
    lines = []
    for design in (one for one in designs if one.elements):
        with about(path):
            drawn, stations = design.course(design.crs or CRS(frame.crs))
            xy = frame.roughly_from(design.crs, drawn)
        if not np.isfinite(np.column_stack([xy, stations])).all() or lengths_along(xy)[-1] < _SHORTEST_M:
            continue
        lines.append(Line(Polyline(xy, stations), design.ties, ends=True))
    if not lines:
        raise RailDetError(f"{path} holds no alignment with a horizontal course on the scan's map.")
    return lines


def part_beside(
    alignments: Sequence[Line], routes: Sequence[Polyline], path: Path | None
) -> tuple[Line, float]:
    """The stretch that the routes run along, of the alignment that the first follows best; and that one's first chainage."""
    places = [route.at(route.steps(_STEP_M)) for route in routes]
    found = [one.course.locate(np.vstack(places)) for one in alignments]
    best = min(
        range(len(found)),
        key=lambda n: (found[n][2][: len(places[0])].clip(max=_OTHER_LINE_M).mean(), found[n][2].min()),
    )
    alignment, course, (stations, _, distances) = alignments[best], alignments[best].course, found[best]
    if distances.min() > _FARTHEST_M:
        raise RailDetError(
            f"The alignment {path} passes {distances.min() / 1000:,.1f} km from the survey. Check its CRS."
        )
    stations = stations.clip(course.start, course.end)
    first, last = np.searchsorted(
        course.stations, [stations.min() - _KEPT_BEYOND_M, stations.max() + _KEPT_BEYOND_M]
    )
    kept = slice(max(first - 1, 0), last + 1)
    part = replace(alignment, course=Polyline(course.xy[kept], course.stations[kept]))
    return part, float(alignment.chainage(course.stations[:1])[0])


def counted_on(alignment: Line, measured: LinearReference) -> LinearReference:
    """The alignment is the main line, in place of the measured lines that run along it. Branches keep their own."""
    apart = []
    for line in measured.lines:
        _, offset, distance = alignment.locate(line.course.at(line.course.steps(_STEP_M)))
        alongside = np.isfinite(offset)
        apart.append(
            np.percentile(distance[alongside], _MOSTLY) if alongside.any() else _FARTHEST_M + distance.min()
        )
    lines, numbers = [alignment], []
    for line, distance in zip(measured.lines, apart, strict=True):
        branch = distance > max(_OTHER_LINE_M, min(apart))
        numbers.append(len(lines) if branch else 0)
        if branch:
            lines.append(Line(joined(LinearReference(lines), line.course)))
    return LinearReference(lines, [replace(guide, line=numbers[guide.line]) for guide in measured.guides])
