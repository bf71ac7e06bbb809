"""The quality statement: one sheet of A4 about a register and its control points."""

from typing import Any

import numpy as np
import pandas as pd

from rail_det.formats.assets import rows_of
from rail_det.formats.register import Register
from rail_det.register.control import FEWEST_POINTS, Control
from rail_det.report.rendering import filled_in
from rail_det.report.text import held_sentence, pose_sentence, runs_sentence, shift_sentence, wire_sentence

_MOST_ROWS, _ROWS_A_REMARK, _FEWEST_ROWS = 20, 3, 3  # of residuals, that fit on the sheet
_REACHES_CM = np.outer(10 ** np.arange(5), [1, 2, 5]).ravel()  # of a plot, each way from zero


def _reach_cm(metres: pd.Series) -> int:
    return int(
        _REACHES_CM[
            min(np.searchsorted(_REACHES_CM, 100 * metres.abs().fillna(0).max()), len(_REACHES_CM) - 1)
        ]
    )


def quality_statement(register: Register, found: Control, about: dict[str, Any]) -> str:
    residuals = found.residuals
    ratios = residuals["distance"] / residuals["radius_95"], residuals["dz"].abs() / residuals["z_95"]
    remarks = len(about["remarks"]) + len(register.record.get("warnings", [])) + bool(len(found.not_found))
    rows = max(_MOST_ROWS - _ROWS_A_REMARK * remarks, _FEWEST_ROWS)
    worst = np.fmax(*ratios).fillna(0).nlargest(rows).index.sort_values()
    chainages = residuals["chainage"].dropna()
    return filled_in(
        "control.html",
        register,
        about=about,
        points=rows_of(residuals),
        listed=rows_of(residuals.loc[worst]),
        not_found=rows_of(found.not_found),
        few=len(residuals) < FEWEST_POINTS,
        plan_cm=_reach_cm(pd.concat([residuals["distance"], pd.Series(residuals["radius_95"].median())])),
        height_cm=_reach_cm(residuals["dz"]),
        radius=float(np.nan_to_num(residuals["radius_95"].median())),
        along=(chainages.min(), max(chainages.max(), chainages.min() + 1)) if len(chainages) else None,
        sentences={
            "shift": shift_sentence(about["shift"], "the control points"),
            "radius": held_sentence("radius_95", about),
            "z": held_sentence("z_95", about),
            "runs": runs_sentence(register.record),
            "pose": pose_sentence(register.record, advice=""),
            "wires": wire_sentence(register.wires, register.tracks),
        },
        totals={
            entry.title.lower(): int((register.assets["class"] == entry.name).sum())
            for entry in register.classes_in_use
        },
        checked=int((register.assets["review"] != "").sum()),
        undecided=int((register.doubtful["review"] == "").sum()),
        uncovered=register.gaps.groupby("reason")["length"].sum().to_dict(),
    )
