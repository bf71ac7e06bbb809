"""Replace several files at once, so that a folder never shows files of two runs, even after SIGKILL.

A file system renames only one file at a time. So each file is first turned into a symbolic link that leads, by way
of the link ``current``, to its old content. One rename then points ``current`` at the drafts, which changes all the
files together. Last, each link is replaced by the file that it leads to. After a kill, that last step alone mends
the folder, whichever set it shows.

Where there are no links, as on Windows and exFAT, the old files leave before the first new one arrives. A kill can
then leave a set incomplete, but not mixed, and the same last step completes it.
"""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rail_det.errors import RailDetError
from rail_det.formats.files import read_json, write_json
from rail_det.formats.locks import holding

_SUFFIX = ".rail-det"  # of the hidden folder in which a set is staged
_WAIT_S = 60.0  # for another command that is writing the same set
_log = logging.getLogger(__name__)


@contextmanager
def replacing_together(folder: Path, name: str) -> Iterator[Path]:
    """Yield an empty folder for drafts. If nothing goes wrong, they take the places of their namesakes in ``folder``.

    Commands that give the same ``name`` take turns, so the body may read the files that it replaces.
    """
    if folder.exists() and not folder.is_dir():
        raise RailDetError(f"{folder} is a file, and a folder is needed.")
    recover(folder)
    stage = folder.resolve() / f".{name}{_SUFFIX}"
    with holding(stage, _WAIT_S, folder):
        _settle(stage)
        try:
            (stage / "new").mkdir()
            yield stage / "new"
            _commit(stage)
        except OSError as error:  # name the file that was wanted, and not its draft
            wanted = str(error.filename or folder).replace(str(stage / "new"), str(folder))
            raise OSError(error.errno, error.strerror or str(error), wanted) from error
        finally:
            _settle(stage)


def recover(folder: Path) -> None:
    """Finish or undo what killed commands left in a folder, and delete their drafts."""
    for stage in folder.resolve().glob(f".*{_SUFFIX}"):
        # The stage of a command that is still running is locked, and a folder may be read-only.
        with suppress(RailDetError, OSError), holding(stage, 0, folder):
            _log.info("Clearing up after a stopped command in %s", folder)
            _settle(stage)


def _commit(stage: Path) -> None:
    new, old, current = stage / "new", stage / "old", stage / "current"
    names = sorted(path.relative_to(new).as_posix() for path in new.rglob("*") if path.is_file())
    for name in names:
        with (new / name).open("rb+") as file:
            os.fsync(file.fileno())  # or a power cut could leave empty files in place of the old ones
        for root in (old, stage.parent):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
    write_json(stage / "names.json", names)
    present = [name for name in names if (stage.parent / name).exists()]
    if not _link_old_files(stage, present):
        for name in present:
            (old / name).unlink(missing_ok=True)
            (stage.parent / name).replace(old / name)
        new.rename(current)
        return
    for name in names:
        path = stage.parent / name
        _link(path, os.path.relpath(current / name, path.parent.resolve()), stage)
    _link(current, "new", stage)


def _link_old_files(stage: Path, names: list[str]) -> bool:
    """Make ``current`` lead to the files as they are now, if the file system can."""
    if os.name == "nt":  # it cannot rename one link to a folder over another
        return False
    try:
        for name in names:
            os.link((stage.parent / name).resolve(), stage / "old" / name)
        (stage / "current").symlink_to("old")
    except OSError:
        return False
    return True


def _link(path: Path, target: str, stage: Path) -> None:
    (stage / "link").symlink_to(target)
    (stage / "link").replace(path)


def _settle(stage: Path) -> None:
    """Leave plain files of one set in the folder, and nothing but its lock in the stage."""
    journal, current = stage / "names.json", stage / "current"
    if journal.exists():
        source = current if current.exists() else stage / "old"
        for name in read_json(journal):
            path = stage.parent / name
            linked = path.is_symlink() and stage.name in path.readlink().parts
            if (linked or not path.exists()) and (source / name).exists():
                (source / name).replace(path)
            elif linked:
                path.unlink()
        journal.unlink()
    for path in stage.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.name != "lock":
            path.unlink()
