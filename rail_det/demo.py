"""``rail-det demo``: the main job, on a survey that it simulates first."""

from pathlib import Path

import pandas as pd

from rail_det.detect.survey import detect
from rail_det.evaluation import tracks
from rail_det.evaluation.truth import outcomes, table
from rail_det.formats.register import Register
from rail_det.prepare.inputs import Source
from rail_det.report.text import markdown
from rail_det.simulate.survey import simulate


def demo(out: Path, progress: bool = False) -> tuple[Register, str]:
    """Return the register, which is also written to ``out``, and tables of how well it fits the truth."""
    survey = simulate(Path(out) / "survey", length=600, seed=2)
    register = detect(Source([survey.scan], survey.trajectory), out, progress=progress)
    scores = table(outcomes(register.assets, pd.read_csv(survey.truth)))
    measured = pd.DataFrame([tracks.figures(tracks.outcomes(register.tracks, pd.read_csv(survey.tracks)))])
    return (
        register,
        f"{markdown(scores[['class', 'assets', 'missed', 'false', 'RMSE cm']])}\n\n{markdown(measured)}",
    )
