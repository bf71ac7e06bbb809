"""The folder of intermediate work under a command's ``--out``."""

import fcntl
import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import rail_det
from rail_det.errors import RailDetError
from rail_det.formats.files import write_json

_FOLDER = ".rail-det-work"


def identity(path: Path) -> tuple:
    """What changes when a file does. The change time catches a rewrite that kept the size and date."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _code() -> list[tuple]:
    return [
        identity(path)
        for path in sorted(Path(rail_det.__file__).parent.rglob("*"))
        if path.suffix in (".py", ".json")
    ]


def digest(*parts: Any) -> str:
    text = json.dumps(
        parts, default=lambda value: value.tolist() if hasattr(value, "tolist") else repr(value)
    )
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Work:
    root: Path

    def folder(self, step: str, *depends_on: Any) -> Path:
        """A step's folder. What the step left under other inputs, settings or code is deleted."""
        own = self.root / f"{step}-{digest(_code(), *depends_on)}"
        for stale in set(self.root.glob(f"{step}-*")) - {own}:
            shutil.rmtree(stale)
        own.mkdir(exist_ok=True)
        return own


@contextmanager
def working_in(out: Path) -> Iterator[Work]:
    """Hold an output folder. The work stays if the run stops early, and goes when it succeeds."""
    if out.exists() and not out.is_dir():
        raise RailDetError(f"{out} is a file, and --out needs a folder.")
    root = out.resolve() / _FOLDER
    root.mkdir(parents=True, exist_ok=True)
    with (root / "lock").open("w") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise RailDetError(f"Another run is writing to {out}.") from None
        yield Work(root)
        shutil.rmtree(root, ignore_errors=True)


def remembered(path: Path, task: Callable[..., Any], *arguments: Any) -> Any:
    """A task's JSON result, from an earlier run if that got so far."""
    with suppress(FileNotFoundError, ValueError):
        return json.loads(path.read_bytes())
    result = task(*arguments)
    write_json(path, result, indent=None)
    return result
