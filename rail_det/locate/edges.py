"""Find the two ends of a section along one axis, in points that are noisy and seen from one side."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtr

_BIN = 0.005
_INSIDE, _OUTSIDE = 26, 10  # bins each way from the first guess at an edge
_SHIFTS = np.arange(-0.064, 0.0321, 0.004)
_FACE_SHARES = np.array([0.0, 0.25, 0.5, 0.75, 0.92])
_FACE_DEPTHS = np.array([0.0, 0.02, 0.04, 0.06, 0.085])
_NOISES = np.array([0.004, 0.008, 0.013, 0.02, 0.032])
_ON_THE_EDGE = np.where(_FACE_DEPTHS == 0, 2, 0).astype(np.float32)[:, None]  # prior log-odds
_PLUMB = np.zeros(2)
_SLOPES = np.arange(-0.03, 0.0301, 0.002)


def sharpness(values: np.ndarray, width: float, reach: float) -> np.ndarray:
    """For each row, how many pairs of its values fall together: high where surfaces are seen edge on."""
    bins = int(2 * reach / width) + 2
    index = (
        np.clip((values + reach) / width, 0, bins - 1).astype(np.intp)
        + bins * np.arange(len(values))[:, None]
    )
    counts = np.bincount(index.ravel(), minlength=bins * len(values)).reshape(-1, bins)[:, 1:-1]
    pairs = counts[:, 1:] + counts[:, :-1]
    return (pairs * pairs).sum(axis=1)


def between(values: np.ndarray, ends: tuple[float, float], margin: float) -> np.ndarray:
    return (values >= ends[0] - margin) & (values <= ends[1] + margin)


def upright(xy: np.ndarray, heights: np.ndarray, cell: float, tall: float) -> np.ndarray:
    """Which points are part of a column at least ``tall``, as a shaft's are and a box's, plate's or arm's are not."""
    column, row = ((xy - xy.min(axis=0)) / cell).astype(np.intp).T + 1
    rows = row.max() + 2
    index, heights = column * rows + row, np.ascontiguousarray(heights)
    tops, bottoms = np.full((2, (column.max() + 2) * rows), [[-np.inf], [np.inf]])
    np.maximum.at(tops, index, heights)
    np.minimum.at(bottoms, index, heights)
    around = index + (np.arange(-1, 2)[:, None] * rows + np.arange(-1, 2)).reshape(-1, 1)
    return tops[around].max(axis=0) - bottoms[around].min(axis=0) >= tall


def bare_layers(xy: np.ndarray, heights: np.ndarray, away: float) -> np.ndarray:
    """Which points lie at heights where nothing is fixed to the shaft, so that it is no wider than elsewhere."""
    count = min(14, len(heights) // 12)
    if count < 5:
        return np.ones(len(heights), bool)
    layers = ((heights - heights.min()) / (np.ptp(heights) + 1e-6) * count).astype(np.intp)
    order = np.argsort(layers, kind="stable")
    present, starts = np.unique(layers[order], return_index=True)
    x, y = xy[order].T
    reach = np.maximum.reduceat(np.array([x, -x, -away * y, away * y]), starts, axis=1)
    rise = present * np.ptp(heights) / count
    half = len(present) // 2
    if half < 2:
        return np.ones(len(heights), bool)
    slopes = np.median((reach[:, half:] - reach[:, :-half]) / (rise[half:] - rise[:-half]), axis=1)
    reach -= np.clip(slopes, -0.02, 0.003)[:, None] * rise
    usual = np.sort(reach, axis=1)[:, [half * 4 // 5]]
    # The back is seen only here and there, so it counts as wider only past the section's likely depth.
    usual[3] = max(usual[3], usual[0] + usual[1] - usual[2])
    excess = ((reach - usual) / [[0.06], [0.06], [0.04], [0.12]]).max(axis=0)
    bare = np.zeros(count, bool)
    bare[present] = excess <= max(1, np.sort(excess)[half])
    return bare[layers]


def centred_interval(
    values: np.ndarray, doubt: float, gap: float, evenness: float = 1.0, across: np.ndarray | None = None
) -> tuple[float, float]:
    """The run of clusters that holds most of the values and is centred within about ``doubt`` of zero.

    An ``evenness`` under 1 lifts faint clusters, such as a far flange. Given the other coordinate, a slight
    cluster at either end that is thin both ways is taken for a rope or a pipe.
    """
    order = np.argsort(values)
    ordered = values[order]
    # A stray point or two belong to no cluster, and do not join two.
    company = np.searchsorted(ordered, ordered + gap / 2) - np.searchsorted(ordered, ordered - gap / 2)
    order = order[company >= min(1 + len(ordered) // 120, company.max())]
    ordered = values[order]
    cuts = np.concatenate([[0], np.flatnonzero(np.diff(ordered) > gap) + 1, [len(ordered)]])
    low, high, sizes = ordered[cuts[:-1]], ordered[cuts[1:] - 1], np.diff(cuts)
    held = np.concatenate([[0], np.cumsum(sizes**evenness)])
    merit = 9 * (held[1:] - held[:-1, None]) / held[-1] - 0.5 * ((low[:, None] + high) / 2 / doubt) ** 2
    if across is not None and len(sizes) > 1:
        depths = np.maximum.reduceat(across[order], cuts[:-1]) - np.minimum.reduceat(across[order], cuts[:-1])
        gaps = low[1:] - high[:-1]
        # Sweeps that strike in columns make thin clusters too, but at even gaps.
        apart = (np.minimum(np.append(gaps, 9), np.append(9, gaps)) > 1.6 * gaps.min()) | (
            sizes < 0.35 * sizes.max()
        )
        rope = 4.0 * (apart & (sizes < 0.33 * len(ordered)) & (depths < 0.14) & (high - low < 0.12))
        merit -= rope[:, None] + rope
    i, j = np.unravel_index(np.where(high >= low[:, None], merit, -np.inf).argmax(), merit.shape)
    return float(low[i]), float(high[j])


@cache
def _templates() -> np.ndarray:
    """The log-density near an edge, by its shift, the noise, and the depth and share of a face near it.

    A face lies on the edge where that looks at the scanner, and a leg's thickness inside it where not.
    """
    centres = (np.arange(-_INSIDE, _OUTSIDE) + 0.5) * _BIN - _SHIFTS[:, None, None, None, None]
    noise, share = _NOISES[:, None, None, None], _FACE_SHARES[:, None]
    face = np.exp(-0.5 * ((centres + _FACE_DEPTHS[:, None, None]) / noise) ** 2) + 1e-12
    side = ndtr(-centres / noise)
    density = share * face / face.sum(axis=-1, keepdims=True) + (1 - share) * side / side.sum(
        axis=-1, keepdims=True
    )
    return np.log(0.985 * density + 0.015 / (_INSIDE + _OUTSIDE)).astype(np.float32)


@dataclass(frozen=True)
class Span:
    """A section's extent along one axis. Each end is a line in height, so the shaft may lean and taper."""

    ends: np.ndarray  # low and high, at ground level
    slopes: np.ndarray
    spread: float  # the standard deviation of their middle at ground level

    def at(self, heights: np.ndarray) -> np.ndarray:
        return self.ends[:, None] + self.slopes[:, None] * heights


def _posterior(log_odds: np.ndarray) -> np.ndarray:
    odds = np.exp(log_odds - log_odds.max())
    return odds / odds.sum()


def _envelope_cost(outward: np.ndarray, heights: np.ndarray, share: int) -> np.ndarray:
    """Minus the log-likelihood of each slope for an edge: a quantile regression on the outer one in ``share``."""
    count = len(heights)
    outer = max(3, count // share)
    leaning = outward - _SLOPES[:, None] * (heights - heights.mean())
    return (
        np.partition(leaning, count - outer, axis=1)[:, count - outer :].mean(axis=1) * min(outer, 25) / 0.014
    )


def _plumb(lean: np.ndarray) -> np.ndarray:
    return np.log(np.exp(-0.5 * (lean / 0.003) ** 2) + 0.04)


def _mean_and_spread(chance: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    mean = float((chance * values).sum())
    return mean, float(np.sqrt((chance * (values - mean) ** 2).sum()))


def slopes_of_both(values: np.ndarray, heights: np.ndarray, lean: float) -> tuple[np.ndarray, float]:
    """How two edges that are both in view move with height, beyond ``lean``; and the doubt in their mean.

    Plumb and untapered shafts are the likelier.
    """
    low, high = -_SLOPES[:, None], _SLOPES[None, :]
    extra, widening = (low + high) / 2, high - low
    prior = np.log(
        np.exp(-0.5 * (widening / 0.0015) ** 2)
        + 0.04 * (widening < 0.002) * np.exp(-np.abs(widening) / 0.03)
        + 1e-6
    )
    cost = _envelope_cost(-values, heights, 24)[:, None] + _envelope_cost(values, heights, 24)
    chance = _posterior(prior + _plumb(lean + extra) - cost)
    return np.array([(chance * low).sum(), (chance * high).sum()]), _mean_and_spread(chance, extra)[1]


def slopes_from_front(
    values: np.ndarray, heights: np.ndarray, lean: float, away: float, widening: float
) -> tuple[np.ndarray, float]:
    """The same where only the edge that faces the scanner is sharp, and the taper is known from the other axis."""
    extra = -away * (_SLOPES - widening / 2)
    mean, spread = _mean_and_spread(
        _posterior(_plumb(lean + extra) - _envelope_cost(-away * values, heights, 6)), extra
    )
    return mean + np.array([-0.5, 0.5]) * widening, spread


def fit_span(
    values: np.ndarray,
    heights: np.ndarray,
    slopes: np.ndarray = _PLUMB,
    slope_doubt: float = 0.0,
    away: float = 0.0,
) -> Span:
    """Fit both ends of a section whose edges have these slopes. ``away`` leads from the scanner, if this axis does."""
    middle, way = heights.mean(), np.array([-1.0, 1.0])
    outward, rise = way[:, None] * values, heights - middle
    outward = outward - (way * slopes)[:, None] * rise
    # What lies before the face that looks at the scanner is a plate or a cable, and not the section.
    facing = way == -away
    ranks = len(values) - 1 - np.where(facing, len(values) // 9, (len(values) + 60) // 250)
    guess = np.partition(outward, ranks, axis=1)[[0, 1], ranks]
    index = np.floor((outward - guess[:, None]) / _BIN).astype(np.intp) + _INSIDE
    counts = np.array(
        [
            np.bincount(row[(row >= 0) & (row < _INSIDE + _OUTSIDE)], minlength=_INSIDE + _OUTSIDE)
            for row in index
        ]
    )
    # Points in one sweep are not independent, so a hundred of them say all that more could.
    weights = counts * np.minimum(1, 100 / counts.sum(axis=1, keepdims=True))
    templates = _templates()
    odds = (weights.astype(np.float32) @ templates.reshape(-1, templates.shape[-1]).T).reshape(
        2, *templates.shape[:-1]
    )
    chance = np.array(
        [
            _posterior(one)
            for one in odds
            + _ON_THE_EDGE * np.where(facing, 30, 1).astype(np.float32)[:, None, None, None, None]
        ]
    )
    of_shift = chance.reshape(2, len(_SHIFTS), -1).sum(axis=2)
    shift = of_shift @ _SHIFTS
    variance = (of_shift @ _SHIFTS**2 - shift**2).sum() / 4 + (slope_doubt * middle) ** 2
    return Span(way * (guess + shift) - slopes * middle, slopes, float(np.sqrt(variance)))
