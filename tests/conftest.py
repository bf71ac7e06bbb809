import os
import re
import shlex
from importlib.util import find_spec

os.environ["PROJ_NETWORK"] = "OFF"

import laspy
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from rail_det.cli import main
from rail_det.formats.register import read_register
from rail_det.simulate.survey import simulate
from tests.support import ROOT, command, ids_of, write_las, write_review

# The small environment has no torch.
collect_ignore = [] if find_spec("torch") else ["finetune", "network", "plugin", "projects"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def survey(tmp_path_factory):
    """One run over 260 m with all four classes."""
    return simulate(tmp_path_factory.mktemp("survey"), length=260, seed=2)


@pytest.fixture(scope="session")
def four_runs(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("runs"), length=200, runs=4, seed=2, pose_error=0.025)


@pytest.fixture(scope="session")
def furnished(tmp_path_factory):
    """420 m with lamp posts and signs."""
    return simulate(tmp_path_factory.mktemp("furnished"), length=420, seed=9, world="furnished", density=0.6)


@pytest.fixture(scope="session")
def classified(furnished):
    """Its scan with only a LAS class for each point."""
    las = laspy.read(furnished.scan)
    classes = np.where(las.label > 0, 64 + las.label, 0).astype("u1")
    return write_las(furnished.scan.with_name("classified.laz"), las.xyz, classification=classes)


@pytest.fixture(scope="session")
def paper_data(four_runs, tmp_path_factory):
    out = tmp_path_factory.mktemp("data")
    command(
        "rail-det",
        "prepare",
        four_runs.scan,
        "--trajectory",
        four_runs.trajectory,
        "--out",
        out,
        "--recipe",
        "paper",
    )
    return out


@pytest.fixture(scope="session")
def detected(survey, tmp_path_factory):
    """The folder that the real command wrote for ``survey``."""
    out = tmp_path_factory.mktemp("register")
    command("rail-det", "detect", survey.scan, "--trajectory", survey.trajectory, "--out", out)
    return out


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder that the demo writes when it is run in an empty one."""
    command("rail-det", "demo", cwd=(folder := tmp_path_factory.mktemp("demo")))
    return folder / "out/demo"


@pytest.fixture(scope="session")
def years(tmp_path_factory):
    """The folder ``out`` after every command of the manual's walk through two years."""
    folder, text = tmp_path_factory.mktemp("years"), (ROOT / "docs/surveying.md").read_text(encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for line in re.findall(r"^\./run rail-det (.+)$", text.partition("## Two years")[2], re.MULTILINE):
            name, first, *rest = shlex.split(line)
            if name == "review":  # what the page would have saved
                write_review(folder / rest[-1], first, ("accept", ids_of(first)[first.endswith("2")]))
            command("rail-det", name, first, *rest)
    return folder / "out"


@pytest.fixture
def register(detected):
    return read_register(detected)


@pytest.fixture
def assets(detected):
    return pd.read_csv(detected / "assets.csv")


@pytest.fixture
def cloud(survey):
    return laspy.read(survey.scan)


@pytest.fixture
def refused(capsys):
    """Run a command that must fail plainly, and return its message."""

    def run(*args):
        capsys.readouterr()
        assert main([str(arg) for arg in args]) == 1
        message = capsys.readouterr().err
        assert 1 <= len(message.splitlines()) <= 2, message
        return message

    return run
