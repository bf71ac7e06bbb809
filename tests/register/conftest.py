import shutil

import pytest

from tests.processes import rail_det
from tests.support import SMALL


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("first") / "line"
    rail_det("detect", *SMALL, "--out", out)
    return out


@pytest.fixture
def line(first_run, tmp_path):
    """A register of 13 assets that a test may change."""
    return shutil.copytree(first_run, tmp_path / "line")
