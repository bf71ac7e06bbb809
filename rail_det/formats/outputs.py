"""A command's output files, which replace only what rail-det wrote and nobody has changed since.

Each set of files has a JSON record, which lists the checksum of every file as it was written, and its own.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rail_det.errors import RailDetError
from rail_det.formats import geopackage
from rail_det.formats.files import digest, read_json, write_json
from rail_det.formats.http import is_url
from rail_det.formats.transaction import recover, replacing_together
from rail_det.formats.versions import Content, Format

_CHECKSUMS = "checksums"
_SAME_RUN_S = 2.0  # files of one run are dated this near each other; FAT keeps times no finer
_PLAIN = Format("outputs", 1)


def checksum(path: Path) -> str:
    """Of a file's content. A GIS changes the bytes of a GeoPackage by opening it, so there the rows count."""
    if path.suffix.lower() == ".gpkg":
        with suppress(RailDetError):
            return geopackage.checksum(path)
    sha256 = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            sha256.update(block)
    return sha256.hexdigest()


def _own_checksum(record: Content, name: str) -> str:
    others = {key: value for key, value in record[_CHECKSUMS].items() if key != name}
    return digest(json.dumps(record | {_CHECKSUMS: others}, sort_keys=True))


@dataclass(frozen=True)
class OutputSet:
    folder: Path
    record: str  # the name of the JSON record
    format: Format  # of the record
    names: tuple[str, ...] = ()  # of the other files

    @staticmethod
    def of_file(path: Path) -> "OutputSet":
        """One file that has no record of its own. A hidden one is kept beside it."""
        return OutputSet(path.parent, f".{path.name}.json", _PLAIN, (path.name,))

    def check(self, drafts: Path | None = None) -> None:
        """Refuse if a file is someone else's or was edited, unless its draft in ``drafts`` is the same."""
        recover(self.folder)
        record = self.read_record()
        for name in (*self.names, self.record):
            path = self.folder / name
            if not path.exists() or (fault := self._fault(name, record)) is None:
                continue
            if drafts and path.is_file() and checksum(path) == checksum(drafts / name):
                continue
            raise RailDetError(f"{path} {fault}, and would be overwritten. Move it away, or write elsewhere.")
        for name in self.names:
            geopackage.check_closed(self.folder / name)

    def check_spares(self, source: str | Path) -> None:
        """Refuse if an input is one of the files."""
        if not is_url(source) and Path(source).resolve() in (
            (self.folder / name).resolve() for name in self.names
        ):
            raise RailDetError(f"{source} would be overwritten. Choose another --out.")

    def read_record(self) -> Content | None:
        """The record that is there now, if it is ours."""
        path = self.folder / self.record
        with suppress(RailDetError, FileNotFoundError, IsADirectoryError):
            if self.format.holds(record := read_json(path)):
                return record
        return None

    def _fault(self, name: str, record: Content | None) -> str | None:
        path = self.folder / name
        if record is None or not path.is_file():
            return "was not written by rail-det"
        if not isinstance(checksums := record.get(_CHECKSUMS), dict):
            # Release 0.1.0 kept no checksums, so only the files' times tell.
            file, own = path.stat(), (self.folder / self.record).stat()
            unchanged = max(file.st_mtime - own.st_mtime, file.st_ctime - own.st_ctime) < _SAME_RUN_S
        elif name not in checksums:
            return "was not written by rail-det"
        else:
            now = _own_checksum(record, self.record) if name == self.record else checksum(path)
            unchanged = now == checksums[name]
        return None if unchanged else "was changed after rail-det wrote it"

    def seal(self, drafts: Path, content: Content, indent: int | None = 2) -> None:
        """Write the record beside the finished drafts."""
        checksums = {name: checksum(drafts / name) for name in self.names}
        record = json.loads(json.dumps(self.format.stamp | content | {_CHECKSUMS: checksums}))
        record[_CHECKSUMS][self.record] = _own_checksum(record, self.record)
        write_json(drafts / self.record, record, indent)

    @contextmanager
    def writing(self, content: Content | None = None, indent: int | None = 2) -> Iterator[Path]:
        """Yield a folder in which to write each of ``names``. They then replace the earlier set, all or none."""
        with replacing_together(self.folder, self.record) as drafts:
            yield drafts
            self.seal(drafts, content or {}, indent)
            self.check(drafts)


@contextmanager
def writing_file(path: Path) -> Iterator[Path]:
    """Yield the draft of one output file."""
    with OutputSet.of_file(path).writing() as drafts:
        yield drafts / path.name
