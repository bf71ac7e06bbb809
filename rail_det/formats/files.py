"""Write files so that they appear whole or not at all."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rail_det.errors import RailDetError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of ``path`` if nothing goes wrong."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=indent, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise RailDetError(f"{path} is not valid JSON: {error}") from error


def stamp(kind: str, version: int) -> dict[str, Any]:
    """The two keys that name a stored format."""
    return {"format": f"rail-det {kind}", "version": version}


def check_stamp(content: Any, expected: dict[str, Any], path: Path) -> None:
    if not isinstance(content, dict) or content.get("format") != expected["format"]:
        raise RailDetError(f"{path} is not a {expected['format']} file.")
    if str(content.get("version")) != str(expected["version"]):
        raise RailDetError(
            f"{path} has format version {content.get('version')}, and this release reads {expected['version']}. "
            "Upgrade rail-det."
        )
