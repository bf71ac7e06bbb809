"""The folder of intermediate work under a command's ``--out``."""

import json
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import rail_det
from rail_det.errors import RailDetError
from rail_det.formats.files import digest, write_json
from rail_det.formats.locks import holding

_FOLDER = ".rail-det-work"
_log = logging.getLogger(__name__)


def file_state(path: Path) -> tuple:
    """What changes when a file does. The change time catches a rewrite that kept the size and date."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _code() -> list[tuple]:
    return [
        file_state(path)
        for path in sorted(Path(rail_det.__file__).parent.rglob("*"))
        if path.suffix in (".py", ".json", ".onnx")
    ]


@dataclass(frozen=True)
class Work:
    root: Path

    def folder(self, step: str, *depends_on: Any) -> Path:
        """A step's folder. What the step left under other inputs, settings or code is deleted."""
        own = self.root / f"{step}-{digest(_code(), *depends_on)}"
        for stale in set(self.root.glob(f"{step}-*")) - {own}:
            _log.info("Discarding the cached %s of a run with other inputs", step)
            shutil.rmtree(stale)
        if own.exists():
            _log.info("Going on from the cached %s", step)
        own.mkdir(exist_ok=True)
        return own


@contextmanager
def working_in(out: Path) -> Iterator[Work]:
    """Hold an output folder. The work stays if the run stops early, and goes when it succeeds."""
    if out.exists() and not out.is_dir():
        raise RailDetError(f"{out} is a file, and --out needs a folder.")
    root = out.resolve() / _FOLDER
    with holding(root, 0, out):
        yield Work(root)
        for step in root.glob("*-*"):
            shutil.rmtree(step, ignore_errors=True)


def cached(path: Path, task: Callable[..., Any], *arguments: Any) -> Any:
    """A task's JSON result, from an earlier run if that got so far."""
    with suppress(FileNotFoundError, ValueError):
        return json.loads(path.read_bytes())
    result = task(*arguments)
    write_json(path, result, indent=None)
    return result
