"""A hidden folder that one command holds at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rail_det.errors import RailDetError


@contextmanager
def holding(folder: Path, wait_s: float, out: Path) -> Iterator[None]:
    """Make and lock a folder, which goes again if it is left empty. The system frees the lock of a killed command."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(wait_s)
    except Timeout:
        raise RailDetError(f"Another run is writing to {out}.") from None
    try:
        yield
    finally:
        # Deleted while it is held, so that no other command can have taken it. Windows deletes it on release.
        with suppress(OSError):
            (folder / "lock").unlink()
        lock.release()
        with suppress(OSError):
            folder.rmdir()
