import json
from datetime import datetime, timezone

import laspy
import numpy as np
import pytest

from rail_det.formats.gps_time import utc_of
from tests.processes import rail_det
from tests.support import SMALL, write_las

NOON = datetime(2024, 3, 5, 12, tzinfo=timezone.utc)
ADJUSTED = 2304 * 604_800 + 2.5 * 86_400 + 18 - 1e9  # Tuesday of GPS week 2304, with 18 leap seconds


@pytest.mark.parametrize(
    ("time", "flag", "expected"),
    [
        (ADJUSTED, True, NOON),
        (ADJUSTED, False, NOON),  # many programs lose the flag
        (NOON.timestamp(), False, NOON),
        (ADJUSTED + 1e9, False, None),  # 2024 as GPS time, but 2014 as Unix time
        (216_018, False, None),
        (216_018, True, None),
        (0, True, None),
        (1e18, True, None),
    ],
)
def test_a_time_gives_a_date_only_where_it_tells(time, flag, expected):
    assert utc_of(time, flag) == expected


@pytest.mark.parametrize("start", [ADJUSTED, 216_018])
def test_the_register_says_when_the_survey_was_made(tmp_path, start):
    xyz = laspy.read(SMALL[0]).xyz
    times = start + np.linspace(0, 5, len(xyz))
    times[::50] = 0  # points that were added later
    rail_det("detect", write_las(tmp_path / "a.laz", xyz, gps_time=times), *SMALL[1:], "--out", tmp_path)
    period = {"start": "2024-03-05T12:00:00+00:00", "end": "2024-03-05T12:00:05+00:00"}
    assert json.loads((tmp_path / "run.json").read_text())["surveyed"] == (
        period if start == ADJUSTED else None
    )
    assert ("surveyed 2024-03-05" in (tmp_path / "report.html").read_text()) == (start == ADJUSTED)
