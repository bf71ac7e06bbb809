"""The version of a stored format, and the migrations that bring older content up to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rail_det.errors import RailDetError

Content = dict[str, Any]


@dataclass(frozen=True)
class Format:
    kind: str
    version: int
    # For each earlier version, the function that turns its content into that of the next.
    migrations: Mapping[int, Callable[[Content], Content]] = field(default_factory=dict)

    @property
    def stamp(self) -> Content:
        """The two keys that name the format in a file."""
        return {"format": f"rail-det {self.kind}", "version": self.version}

    def holds(self, content: Any) -> bool:
        return isinstance(content, dict) and content.get("format") == self.stamp["format"]

    def open(self, content: Any, path: Path) -> Content:
        """What was read from ``path``, in today's version."""
        if not self.holds(content):
            raise RailDetError(f"{path} is not a {self.stamp['format']} file.")
        version = str(content.get("version"))
        if version not in map(str, (*self.migrations, self.version)):
            raise RailDetError(
                f"{path} has format version {version}, and this release reads up to {self.version}. "
                "Upgrade rail-det."
            )
        for earlier in range(int(version), self.version):
            content = self.migrations[earlier](content)
        return content | self.stamp
