import pytest

from tests.detect.small import found_in
from tests.support import SMALL


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    return found_in(tmp_path_factory.mktemp("clean"), *SMALL)
