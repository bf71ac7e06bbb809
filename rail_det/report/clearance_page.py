"""The page of a clearance check."""

from typing import Any

import numpy as np

from rail_det.clearance.sections import view_of
from rail_det.clearance.survey import TRAIN, Clearance
from rail_det.formats.assets import rows_of
from rail_det.formats.register import Register, in_scan_crs
from rail_det.geometry.profile import Profile
from rail_det.report.rendering import on_the_page, origin_of, page_table, render
from rail_det.track.seeds import HEAD_WIDTH_M

_COLOURS = {"intrusion": "#c62828", TRAIN: "#6b7785"}


def clearance_page(register: Register, found: Clearance, profile: Profile, about: dict[str, Any]) -> str:
    origin, trains = origin_of(register), found.unchecked[found.unchecked["reason"] == TRAIN]
    intrusions = found.intrusions.assign(number=np.arange(len(found.intrusions)) + 1)
    shown = in_scan_crs(intrusions, register.frame)
    data = {
        "intrusions": page_table(shown.drop(columns="picture").assign(**on_the_page(intrusions, origin))),
    }
    return render(
        "clearance.html",
        register,
        origin,
        data,
        red_lines=found.unchecked["shape"],
        totals={"intrusion": len(intrusions), TRAIN: len(trains)},
        names={"intrusion": "Intrusions", TRAIN: "Trains"},
        colours=_COLOURS,
        about=about,
        intrusions=rows_of(shown),
        unchecked=rows_of(found.unchecked),
        checked=rows_of(found.tracks),
        view=view_of(profile),
        spacing=register.tracks["gauge"].median() + HEAD_WIDTH_M,
        warnings=register.record.get("warnings", []),
    )
