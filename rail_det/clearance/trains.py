"""Tell a train from the other long things in a profile. Places are in a track's canted frame."""

import numpy as np

_SHORTEST_M, _SHORTEST_WHOLE_M = 4.0, 1.5  # a passing one shows shortened, and must then span the track
_SIDE_M, _SIDE_STEP_M, _SIDE_SHARE = (
    (1.1, 1.7),
    0.75,
    0.6,
)  # its offsets; and of the steps along it, in which it shows
_FLAT_M, _FLAT_SHARE = 0.18, 0.7  # of a side's points, which lie this near its middle; a hedge's do not
_SOLEBAR_M, _BODY_M, _LEAST_BODY_M = (
    (0.9, 1.45),
    (1.45, 4.0),
    0.5,
)  # heights at which a side shows, and over how much
_LOWEST_DECK_M, _ROOFS_M = 1.15, (2.0, 4.6)
_OVER_RAILS_M, _FEWEST_OVER_RAILS = 0.85, 10  # its wheels, ends or roof
_BOGIE_M, _OVERHANG_M, _INNER_SHARE = (
    0.7,
    0.15,
    0.1,
)  # the inner points of its side overhang what lies this low
_LEAST_UNDERSIDE_M = 0.25


def _side(own: np.ndarray, heights: tuple[float, float]) -> np.ndarray:
    """The points of a flat side between two heights that runs along most of it; or none."""
    aside, up = np.abs(own[:, 1]), own[:, 2]
    side = own[(up > heights[0]) & (up < heights[1]) & (aside > _SIDE_M[0]) & (aside < _SIDE_M[1])]
    if len(np.unique(side[:, 0] // _SIDE_STEP_M)) * _SIDE_STEP_M < _SIDE_SHARE * np.ptp(own[:, 0]):
        return own[:0]
    aside = np.abs(side[:, 1])
    return side if (np.abs(aside - np.median(aside)) < _FLAT_M).mean() > _FLAT_SHARE else own[:0]


def is_a_train(own: np.ndarray, rooted: bool) -> bool:
    """A wall or a platform has such a side too, but stands on the ground and does not reach over the rails.

    ``rooted`` is whether it goes on outside the profile. A train beside a platform may seem to.
    """
    along, left, up = own.T
    aside, spans = np.abs(left), left.min() < -_OVER_RAILS_M and left.max() > _OVER_RAILS_M
    if np.ptp(along) < (_SHORTEST_WHOLE_M if spans else _SHORTEST_M) or up.max() < _LOWEST_DECK_M:
        return False
    solebar, body, bogie = _side(own, _SOLEBAR_M), _side(own, _BODY_M), aside[up < _BOGIE_M]
    # Behind a platform or another train, only its upper part shows.
    hovers = not rooted and up.min() > _LEAST_UNDERSIDE_M and _ROOFS_M[0] < up.max() < _ROOFS_M[1]
    if ((aside < _OVER_RAILS_M) & (up < _ROOFS_M[1])).sum() >= _FEWEST_OVER_RAILS:
        return bool(
            len(solebar)
            or (len(body) and np.ptp(body[:, 2]) > _LEAST_BODY_M)
            or (hovers and np.ptp(along) > _SHORTEST_M)
        )
    if len(solebar) and len(bogie):
        return bool(
            np.median(bogie) < np.quantile(np.abs(solebar[:, 1]), _INNER_SHARE) - _OVERHANG_M or hovers
        )
    return bool(hovers and (len(solebar) or len(body)))
