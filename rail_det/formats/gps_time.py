"""When a survey was made, from its points' GPS times.

LAS stores either seconds of the week, which name no date, or Adjusted Standard GPS Time, and a flag says which. Many
programs lose the flag, and some write plain GPS or Unix seconds. So a time without the flag counts only if exactly
one of those readings gives a date on which the survey can have been made.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

import numpy as np

WEEK_S = 604_800
_YEAR_S = 31_557_600
_GPS_EPOCH_S = 315_964_800  # 6 January 1980, as Unix time
ADJUSTMENT_S = 1_000_000_000
_EARLIEST = datetime(2000, 1, 1, tzinfo=timezone.utc)  # no railway was laser scanned before
# GPS time was 13 s ahead of UTC in 2000, and gained a second at the start of each of these months.
_LEAD_IN_2000_S = 13
_LEAPS = [
    datetime(*month, 1, tzinfo=timezone.utc)
    for month in ((2006, 1), (2009, 1), (2012, 7), (2015, 7), (2017, 1))
]


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime

    @property
    def epoch(self) -> float:
        """Its middle, in decimal years."""
        middle = self.start + (self.end - self.start) / 2
        return round(
            middle.year
            + (middle - datetime(middle.year, 1, 1, tzinfo=timezone.utc)).total_seconds() / _YEAR_S,
            3,
        )

    def to_json(self) -> dict[str, str]:
        return {name: time.isoformat(timespec="seconds") for name, time in vars(self).items()}


def _from_gps(seconds: float) -> float:
    """Unix time from seconds since the GPS epoch."""
    unix = seconds + _GPS_EPOCH_S - _LEAD_IN_2000_S
    return unix - sum(unix > leap.timestamp() for leap in _LEAPS)


def utc_of(gps_time: float, standard: bool) -> datetime | None:
    """``standard`` is the header's flag for Adjusted Standard GPS Time."""
    # Small values are seconds of the week or since the scanner started, whatever the flag says.
    if abs(gps_time) <= (WEEK_S if standard else _YEAR_S):
        return None
    latest = datetime.now(timezone.utc) + timedelta(days=1)
    adjusted = _from_gps(gps_time + ADJUSTMENT_S)
    readings = (adjusted, _from_gps(gps_time), gps_time)
    possible = [unix for unix in readings if _EARLIEST.timestamp() <= unix <= latest.timestamp()]
    if standard and adjusted in possible:
        possible = [adjusted]
    return datetime.fromtimestamp(possible[0], timezone.utc) if len(possible) == 1 else None


def earliest(times: np.ndarray) -> int:
    """The index of the first of some times. Seconds of the week start again on Sunday."""
    order = np.argsort(times, kind="stable")
    gaps = np.diff(times[order])
    rolls_over = 0 <= times.min() <= times.max() <= WEEK_S and gaps.max(initial=0) > WEEK_S / 2
    return int(order[gaps.argmax() + 1] if rolls_over else order[0])


def period_of(samples: Iterable[tuple[np.ndarray, bool]]) -> Period | None:
    """From the first to the last of some files' times, each given with its file's flag."""
    dates = [date for times, standard in samples for time in times if (date := utc_of(float(time), standard))]
    return Period(min(dates), max(dates)) if dates else None
