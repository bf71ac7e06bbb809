"""Fit a shaft's cross-section, and follow its axis down to the ground.

Points come as x along the track and y across it, both from the detector's guess, and height above the foot.
"""

from dataclasses import dataclass

import numpy as np

from rail_det.geometry.frames import turned
from rail_det.locate.edges import (
    bare_layers,
    between,
    centred_interval,
    fit_span,
    sharpness,
    slopes_from_front,
    slopes_of_both,
    upright,
)

FEWEST_POINTS = 14
_MOST_POINTS = 500
_LEANS = np.arange(-0.08, 0.0801, 0.005)
_TURNS = np.radians(np.arange(-45, 45, 3.0))
_STRAY = 0.02  # the share of a shaft's points that no section explains


@dataclass(frozen=True)
class Fit:
    xy: np.ndarray
    spread: float  # the standard deviation per axis
    method: str
    evidence: float = 0.0  # the mean log-likelihood of the points


def at_most(points: np.ndarray, count: int) -> np.ndarray:
    return points if len(points) <= count else points[np.linspace(0, len(points) - 1, count).astype(np.intp)]


def best_turn(xy: np.ndarray, reach: float) -> float:
    """The heading, within ±45°, at which the points' flat faces line up with the axes."""
    x, y = at_most(xy, 250).T
    cos, sin = np.cos(_TURNS)[:, None], np.sin(_TURNS)[:, None]
    merit = sharpness(x * cos + y * sin, 0.015, reach) + sharpness(y * cos - x * sin, 0.015, reach)
    return float(_TURNS[(merit * (1 - 0.15 * np.abs(_TURNS))).argmax()])


def isolate(xy: np.ndarray, heights: np.ndarray, away: float, reach: float) -> np.ndarray:
    """The indices of the shaft's points, without its weights, ladder, signs and bushes."""
    near = np.flatnonzero((np.abs(xy[:, 0]) < reach) & (np.abs(xy[:, 1]) < reach))
    if len(near) < FEWEST_POINTS:
        return near
    near = near[bare_layers(xy[near], heights[near], away)]
    if len(near) < FEWEST_POINTS:
        return near
    cell = float(np.clip(0.42 / np.sqrt(len(near)), 0.02, 0.06))
    tall = near[upright(xy[near], heights[near], cell, 0.3 * np.ptp(heights[near]))]
    if len(tall) < FEWEST_POINTS:
        return tall
    x, y = xy[tall].T
    in_line = between(y, centred_interval(y, 0.1, 0.06, 0.6), 0)
    along = centred_interval(x[in_line], 0.08, 0.06, across=y[in_line])
    across = centred_interval(y[between(x, along, 0)], 0.09, 0.06, 0.6)
    near = near[between(xy[near, 0], along, 0.015)]
    depth = np.sort(xy[near, 1] * away)
    front, back = sorted(np.array(across) * away)
    # Few points reach the sides and the back, so those count even where they form no column.
    behind = depth[(depth > back) & (depth < front + max(0.3, 1.6 * (along[1] - along[0])))]
    behind = behind if back - front < 0.85 * (along[1] - along[0]) + 0.1 else behind[:0]
    joined = np.diff(behind, prepend=back) < 0.07
    back = behind[np.logical_and.accumulate(joined)].max(initial=back)
    return near[between(xy[near, 1] * away, (front, back), 0.015)]


def _evidence(distances: np.ndarray, sides: np.ndarray, lengths: np.ndarray) -> float:
    """How well points spread evenly over some sides, with any noise, would explain these."""
    density = (np.bincount(sides, minlength=len(lengths)) / len(sides) / lengths)[sides]
    noise = max(0.003, 1.48 * np.median(np.abs(distances)))
    return float(
        np.log(density * np.exp(-0.5 * (distances / noise) ** 2) / (2.507 * noise) + _STRAY / 0.2).mean()
    )


def _flat_evidence(own: np.ndarray, ends: np.ndarray, sizes: np.ndarray) -> float:
    """The evidence for flat faces: on a rectangle's outline, just inside it, or on a web through its middle."""
    lines = np.concatenate([ends, ends.mean(axis=1, keepdims=True)], axis=1)
    distances, each = (own[:, None] - lines).reshape(6, -1), np.arange(own.shape[1])
    for _ in range(2):
        # A point is on a web only if it is clearly on no flange.
        sides = (np.abs(distances) + np.array([0, 0, 0.015] * 2)[:, None]).argmin(axis=0)
        shifts = np.bincount(sides, np.clip(distances[sides, each], -0.04, 0.04), 6)
        distances -= (shifts / (np.bincount(sides, minlength=6) + 2))[:, None]
    return _evidence(distances[sides, each], sides, np.repeat(sizes[::-1] + 0.03, 3))


def _lone_face(
    own: np.ndarray, ends: np.ndarray, heights: np.ndarray, away: float
) -> tuple[float, float] | None:
    """If the middle of a section shows one flat face only: its y at the ground, and how far the sides reach before it."""
    inner = np.abs(own[0] - ends[0].mean(axis=0)) < 0.3 * (ends[0, 1] - ends[0, 0])
    if inner.sum() < max(6, 0.12 * len(heights)):
        return None
    y, z = own[1, inner], heights[inner]
    on_it = np.abs(y - np.median(y)) < 0.055
    if on_it.mean() < 0.88:
        return None
    rise = z[on_it] - z[on_it].mean()
    slope = rise @ y[on_it] / (rise @ rise + 4)
    place = y[on_it].mean() - slope * z[on_it].mean()
    before = np.sort((place + slope * heights - own[1]) * away)[::-1]
    return float(place), float(before[2 + len(before) // 25])


def _rectangle(xy: np.ndarray, heights: np.ndarray, lean: np.ndarray | None, away: float) -> Fit:
    """The middle of the rectangle round an H, box or lattice section."""
    turn = best_turn(xy - xy.mean(axis=0), 0.7)
    own = turned(xy, -turn).T
    if lean is None:
        spans = [fit_span(values, heights) for values in own]
    else:
        lean = turned(lean, -turn)
        along = slopes_of_both(own[0], heights, lean[0])
        shape = np.clip(np.ptp(own[1]) / max(np.ptp(own[0]), 0.05), 0.7, 1.3)
        across = slopes_from_front(own[1], heights, lean[1], away, (along[0][1] - along[0][0]) * shape)
        spans = [fit_span(own[0], heights, *along), fit_span(own[1], heights, *across, away)]
    ends = np.array([span.at(heights) for span in spans])
    sizes = np.maximum((ends[:, 1] - ends[:, 0]).mean(axis=1), 0.01)
    centre = np.array([span.ends.mean() for span in spans])
    # Sweeps that cross the shaft in a few columns leave its ends anywhere within a gap.
    ordered = np.sort(own - ends[:, 0], axis=1)[:, len(heights) // 20 : -1 - len(heights) // 20]
    gaps = np.diff(ordered, axis=1).max(axis=1)
    variance = (
        np.array([span.spread**2 for span in spans])
        + [(0.25 * gaps[0]) ** 2, 0]
        + 0.005**2
        + (0.015 * sizes) ** 2
    )
    method, width = "rectangle", spans[0].ends[1] - spans[0].ends[0] + 0.7 * gaps[0]
    if (face := _lone_face(own, ends, heights, away)) is not None:
        place, in_front = face
        if 0.25 * width < in_front < 0.8 * width:
            # The web of an H, between its flanges: the middle of the section.
            centre[1], variance[1], method = place + 0.008 * away, 0.008**2 + spans[1].spread ** 2, "web"
        elif (
            in_front < 0.8 * width and sizes[1] < 0.8 * width and width < (0.45 if sizes[1] < 0.07 else 0.34)
        ):
            # The rest is hidden. Most sections are about as deep as they are wide.
            centre[1], method = place + away * 0.53 * width, "one face"
            variance[1] = 0.02**2 + (0.1 * width) ** 2
    if method == "rectangle" and sizes[1] < 0.13:  # too few sweeps to show a face, and no shaft is so thin
        depth = max(width, 0.22) if lean is not None else width
        centre[1] = spans[1].ends[int(away < 0)] + away * max(depth, sizes[1]) / 2
        variance[1] = (0.25 * depth) ** 2
    variance[1] += (0.12 * gaps[0]) ** 2
    if sizes[0] < 0.06:  # one sweep crossed it
        variance += 0.07**2
    return Fit(
        turned(centre, turn), float(np.sqrt(variance.mean())), method, _flat_evidence(own, ends, sizes)
    )


def _circle(xy: np.ndarray, heights: np.ndarray, lean: np.ndarray | None, away: float) -> Fit | None:
    """The axis of a leaning cone, by robust Gauss-Newton."""
    middle = heights.mean()
    rise = heights - middle
    low, high = np.sort(xy, axis=0)[[len(xy) // 30, -1 - len(xy) // 30]]
    radius = max((high - low).max() / 2, 0.04)
    # The centre and radius at mid-height, and how each changes with height.
    shape = np.array(
        [(low[0] + high[0]) / 2, (low[1] if away > 0 else high[1]) + away * radius, radius, 0, 0, 0]
    )
    wanted = np.array([*shape[:3], *(np.zeros(2) if lean is None else -lean), 0])
    firmness = np.array([0.15, 0.15, 0.1, *([1e-4] * 3 if lean is None else [0.01, 0.01, 0.008])]) ** -2.0
    jacobian = np.ones((6, len(xy)))
    for _ in range(6):
        dx, dy = xy[:, 0] - shape[0] - shape[3] * rise, xy[:, 1] - shape[1] - shape[4] * rise
        out = np.hypot(dx, dy) + 1e-9
        misses = out - shape[2] - shape[5] * rise
        noise = max(0.003, 1.48 * np.partition(np.abs(misses), len(misses) // 2)[len(misses) // 2])
        jacobian[0], jacobian[1] = dx / out, dy / out
        jacobian[3:] = jacobian[:3] * rise
        weighted = jacobian / (noise**2 + (misses / 2.5) ** 2)
        information = weighted @ jacobian.T + np.diag(firmness)
        shape += np.linalg.solve(information, weighted @ misses + firmness * (wanted - shape))
    if not 0.03 < shape[2] < min(0.4, 1.6 * radius + 0.01):
        return None
    to_foot = np.array([[1, 0, 0, -middle, 0, 0], [0, 1, 0, 0, -middle, 0]])
    variance = np.trace(to_foot @ np.linalg.solve(information, to_foot.T)) / 2
    arcs = ((np.arctan2(dy, dx) / np.pi + 1.25) * 2).astype(np.intp) % 4
    evidence = _evidence(misses, arcs, np.full(4, shape[2] * np.pi / 2 + 0.03))
    return Fit(
        to_foot @ shape, float(np.sqrt(2 * variance + 0.004**2 + (0.3 * noise) ** 2)), "circle", evidence
    )


def fit_shaft(points: np.ndarray, away: float, reach: float, leans: bool) -> Fit | None:
    """The foot of the shaft near the origin. ``away`` is the sign of y that leads from the scanner."""
    if len(points) < FEWEST_POINTS:
        return None
    points = at_most(points, 3 * _MOST_POINTS)
    xy, heights, lean = points[:, :2], points[:, 2], None
    if leans:
        sample = points[np.maximum(np.abs(xy[:, 0]), np.abs(xy[:, 1])) < 0.4 + 0.05 * heights]
        x, y, z = at_most(sample, 400).T
        merit = np.array([sharpness(values - _LEANS[:, None] * z, 0.025, 1.0) for values in (x, y)])
        lean = _LEANS[(merit * (1 - 2 * np.abs(_LEANS)) - np.abs(_LEANS)).argmax(axis=1)]
        xy = xy - heights[:, None] * lean
    own = at_most(isolate(xy, heights, away, reach), _MOST_POINTS)
    if len(own) < FEWEST_POINTS or np.ptp(heights[own]) < (1.5 if leans else 0.5):
        return None
    xy, heights = xy[own], heights[own]
    square, round_ = _rectangle(xy, heights, lean, away), _circle(xy, heights, lean, away)
    if round_ is None or square.method == "web":
        return square
    # Noise can make either look like the other; then the foot lies between the two, and is less sure.
    chance = 1 / (1 + np.exp(np.clip((square.evidence - round_.evidence) * min(len(own), 10), -30, 30)))
    apart = ((square.xy - round_.xy) ** 2).mean()
    variance = (
        chance * round_.spread**2 + (1 - chance) * square.spread**2 + (chance * (1 - chance) + 0.03) * apart
    )
    likelier = round_ if chance > 0.5 else square
    return Fit(chance * round_.xy + (1 - chance) * square.xy, float(np.sqrt(variance)), likelier.method)
