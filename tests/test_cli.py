import re
import sys

from rail_det.catalogue import CATALOGUE
from tests.support import ROOT, command


def test_help_imports_no_heavy_library():
    script = "import sys; from rail_det.cli import main; main(['--help']); print(sorted({'numpy', 'pdal', 'pandas'} & set(sys.modules)))"
    assert command(sys.executable, "-c", script).endswith("[]\n")


def test_demo_finds_all_four_classes_and_the_error_tool_scores_it(demo, tmp_path):
    tool = [sys.executable, ROOT / "tools/locational_error.py"]
    assert "rail-det demo" in command(*tool, cwd=tmp_path, fails=True)
    rows = (demo / "assets.csv").read_text()
    assert all(f",{name}," in rows for name in CATALOGUE.names)
    assert "overall" in command(*tool, cwd=demo.parent.parent)
    assert (demo.parent / "locational_error.png").read_bytes().startswith(b"\x89PNG")


def test_a_command_without_the_training_stack_says_how_to_get_it(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from rail_det.cli import main; sys.exit(main(['finetune', 'a', '--out', 'b']))"
    assert "requirements/full.yml" in command(sys.executable, "-c", script, cwd=tmp_path, fails=True)


def test_no_module_needs_what_windows_lacks():
    unix_only = re.compile(
        r"import (fcntl|resource|pwd|grp|termios)\b|os\.(fork|killpg|getuid|statvfs)\b|SIGKILL\)|/tmp"
    )
    assert not [
        path
        for path in (ROOT / "rail_det").rglob("*.py")
        if unix_only.search(path.read_text(encoding="utf-8"))
    ]
