"""Find the rows of a log that a train can have driven, where the receiver's positions jump.

A receiver can stay 200 m off for a minute, so the rows next to a jump do not show which side is right. The log is cut
at every jump, and the chain of stretches with the highest score is kept. A score counts rows, less a cost for each link.
"""

import numpy as np
from scipy import ndimage

from rail_det.geometry.frames import unit

# What a jump is
_VELOCITY_ROWS = 9  # of the median that gives the usual velocity
_JUMP_M, _JUMP_SHARE = 4.0, 0.5  # a step is off by more than this length plus this share of a usual step
_GAP_TICKS = 5  # a longer wait also cuts the log
_FEWEST_ROWS, _MOST_JUMPS_SHARE = 10, 0.35  # beyond these a log is too sparse or uneven to judge
# Which stretches a train can drive between
_SPEED_ROWS = 25  # around a stretch's end, in which the top speed is taken
_LEAST_SPEED_SHARE = 0.3  # of the log's top speed, which a train may reach unseen
_REACH_M, _REACH_FACTOR = 15.0, 2.0  # it gets this far, plus this many times what its top speed gives
_ASIDE_M, _ASIDE_SHARE = 10.0, 0.07  # the next stretch lies this far off the arc, plus this share of the span
_BEHIND_M = 50.0
_LONGEST_BRIDGE_M = 2000.0  # a longer gap in the positions ends the trip
_LOOK_BACK_STRETCHES = 300
# The costs of links
_LINK_ROWS = 1.5
_ASIDE_M_PER_ROW, _SHORT_LINK_M = 3.0, 100.0  # a short link costs a row for so many metres off the arc
_PAUSE_TICKS, _ELSEWHERE_M = 25, 1000.0  # after a longer wait or further away, a new trip is likely
_LIKELY_START_ROWS, _SHORT_START_ROWS = 20, 4  # its cost; for a short stretch, half its rows and the second
_UNLIKELY_START_ROWS = 300
_OWN_TRIP_ROWS, _OWN_TRIP_M = (
    30,
    200.0,
)  # from which what lies after or before the chain is kept as further trips


def sound_stretches(xy: np.ndarray, ticks: np.ndarray, timed: bool) -> list[list[slice]]:
    """For each trip, the rows to keep. ``xy`` is (n, 2) in metres, and ``ticks`` counts the log's usual interval."""
    steps, waits = np.diff(xy, axis=0), np.maximum(np.diff(ticks), 1e-6)
    usual = ndimage.median_filter(steps / waits[:, None], (_VELOCITY_ROWS, 1), mode="mirror")
    speed = np.hypot(*usual.T)
    jumps = np.hypot(*(steps - usual * waits[:, None]).T) > _JUMP_M + _JUMP_SHARE * speed * np.minimum(
        waits, 2
    )
    if len(xy) < _FEWEST_ROWS or jumps.mean() > _MOST_JUMPS_SHARE:  # a line drawn by hand
        return [[slice(0, len(xy))]]
    first = np.concatenate([[0], np.flatnonzero(jumps | (waits > _GAP_TICKS)) + 1])
    last = np.append(first[1:], len(xy)) - 1
    # Rows that are off still move in step with the train, so all of them help to give its heading.
    entering, leaving = (unit(usual[np.clip(rows, 0, len(usual) - 1)]) for rows in (first, last - 1))
    fastest = np.maximum(
        ndimage.maximum_filter1d(speed, _SPEED_ROWS), _LEAST_SPEED_SHARE * np.percentile(speed, 95)
    )
    rows = (last - first + 1).astype(float)
    best, before, joined = rows.copy(), np.full(len(first), -1), np.zeros(len(first), bool)
    for j in range(1, len(first)):
        i = np.arange(max(0, j - _LOOK_BACK_STRETCHES), j)
        chord, wait = xy[first[j]] - xy[last[i]], ticks[first[j]] - ticks[last[i]]
        span = np.hypot(*chord.T)
        # On an arc, the chord runs midway between the directions at its ends.
        axis = unit(leaving[i] + entering[j] * np.where(leaving[i] @ entering[j] < 0, -1, 1)[:, None])
        aside = np.abs(chord[:, 0] * axis[:, 1] - chord[:, 1] * axis[:, 0])
        reach = _REACH_M + _REACH_FACTOR * wait * np.maximum(fastest[last[i]], fastest[first[j] - 1])
        # A train that starts again far behind, and heads the same way, was taken back while the log was off.
        behind = np.maximum(*((chord * way).sum(axis=1) for way in (leaving[i], entering[j]))) < -_BEHIND_M
        drivable = (aside < _ASIDE_M + _ASIDE_SHARE * span) & ((span < reach) | (not timed)) & ~behind
        pause = ticks[first[j]] - ticks[first[j] - 1] > _PAUSE_TICKS
        new_trip = np.where(
            (pause & (i == j - 1)) | (span > _ELSEWHERE_M),
            np.minimum(_LIKELY_START_ROWS, rows[j] / 2 + _SHORT_START_ROWS),
            _UNLIKELY_START_ROWS,
        )
        link = _LINK_ROWS + aside / _ASIDE_M_PER_ROW * (span < _SHORT_LINK_M)
        gains = best[i] - np.where(drivable, link, new_trip)
        k = gains.argmax()
        if gains[k] > 0:
            best[j], before[j] = rows[j] + gains[k], i[k]
            joined[j] = drivable[k] and span[k] < _LONGEST_BRIDGE_M
    trips: list[list[slice]] = [[]]
    j = int(best.argmax())
    while j >= 0:
        trips[0].insert(0, slice(first[j], last[j] + 1))
        if not joined[j]:
            trips.insert(0, [])
        j = before[j]
    trips = trips[1:]
    # Where a receiver drifted and then jumped back, the rows after the jump are the sound ones, however few.
    for rest in (slice(trips[-1][-1].stop, len(xy)), slice(0, trips[0][0].start)):
        if len(xy[rest]) >= _OWN_TRIP_ROWS and np.hypot(*np.ptp(xy[rest], axis=0)) > _OWN_TRIP_M:
            trips += [
                [slice(one.start + rest.start, one.stop + rest.start) for one in stretches]
                for stretches in sound_stretches(xy[rest], ticks[rest], timed)
            ]
    return trips
