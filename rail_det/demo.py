"""``rail-det demo``: the main job, on a survey that it simulates first."""

from pathlib import Path

import pandas as pd

from rail_det.detect.survey import detect
from rail_det.evaluation import intrusions, tracks, truth, wires
from rail_det.formats.register import Register
from rail_det.overhead.limits import Limits
from rail_det.prepare.inputs import Source
from rail_det.report.clearance import clearance
from rail_det.report.publishing import set_limits
from rail_det.report.text import markdown
from rail_det.simulate.survey import simulate

# Of no standard, and tight enough that something passes them.
_LIMITS = Limits(least_height=5.3, most_height=5.7, stagger=0.27, gradient=3.0, lean=10.0)


def demo(out: Path, progress: bool = False) -> tuple[Register, str]:
    """Return the register, which is also written to ``out``, and tables of how well it fits the truth."""
    out = Path(out)
    survey = simulate(out / "survey", length=600, seed=2, intrusions=True)
    detect(Source([survey.scan], survey.trajectory), out, progress=progress)
    register = set_limits(out, _LIMITS)
    found = clearance(out, survey.profile, out / "clearance", progress=progress)
    assets, true_tracks = (
        truth.outcomes(register.assets, pd.read_csv(survey.truth)),
        pd.read_csv(survey.tracks),
    )
    in_profile = intrusions.outcomes(
        found.intrusions, found.unchecked, register.tracks, pd.read_csv(survey.intrusions), true_tracks
    )
    figures = (
        tracks.figures(tracks.outcomes(register.tracks, true_tracks)),
        wires.figures(wires.outcomes(register.wires, pd.read_csv(survey.wires))),
        truth.shaft_figures(assets),
        intrusions.figures(in_profile),
    )
    tables = [truth.table(assets)[["class", "assets", "missed", "false", "RMSE cm"]]]
    return register, "\n\n".join(map(markdown, tables + [pd.DataFrame([one]) for one in figures]))
