"""Run a command in a process of its own that starts quickly, and kill it at a chosen moment."""

import errno
import multiprocessing
import os
import signal
import sys

from rail_det.cli import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["rail_det.detect.survey", "rail_det.detect.review", "rail_det.exports.export"]
)
_FILE_EVENTS = ("os.rename", "os.link", "os.symlink", "os.remove", "os.rmdir")


def _run(args, kill_at, links):
    own, seen = os.getpid(), []

    def watch(event, details):
        if event in ("os.link", "os.symlink") and not links:
            raise OSError(errno.EPERM, "Operation not permitted")
        if event in _FILE_EVENTS and os.getpid() == own:
            seen.append(event)
            if len(seen) == kill_at:
                os.kill(own, signal.SIGKILL)

    sys.addaudithook(watch)
    sys.exit(main(args))


def rail_det(*args, kill_at=None, links=True):
    """Whether the command finished. SIGKILL comes just before its ``kill_at``-th change to a folder.

    Without ``links`` the file system behaves as exFAT does.
    """
    process = _CONTEXT.Process(target=_run, args=([str(arg) for arg in args], kill_at, links))
    process.start()
    process.join(300)
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode == 0
