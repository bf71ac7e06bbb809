"""The command line. Each command imports its work when it runs, so that ``--help`` stays quick."""

import atexit
import errno
import gc
import io
import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer import Option

import rail_det
from rail_det.cli import checking, delivering, options, research, surveying
from rail_det.errors import RailDetError

_OBJECTS_PER_COLLECTION = 50_000


def _program(*commands: Callable[..., None], **settings: Any) -> typer.Typer:
    program = typer.Typer(
        add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, **settings
    )
    for command in commands:
        program.command()(command)
    return program


scoring = _program(research.locational_error)
app = _program(
    *(
        surveying.demo,
        surveying.detect,
        surveying.review,
        checking.limits,
        checking.clearance,
        delivering.link,
        delivering.control,
        delivering.compare,
        delivering.export,
        surveying.finetune,
    ),
    *(research.simulate, research.partition, research.pipelines, research.prepare, research.convert),
    help="Turn a laser scan from a train into a register of railway assets.",
    no_args_is_help=True,
)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"rail-det {rail_det.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
    verbose: options.Verbose = False,
) -> None:
    pass


class _ToTerminal(logging.Handler):
    """Warnings read as plain messages. The steps that ``--verbose`` adds get the time since the start."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = (
            "Warning:" if record.levelno >= logging.WARNING else f"[{record.relativeCreated / 1000:6.1f} s]"
        )
        print(prefix, record.getMessage(), file=sys.stderr)


def main(args: list[str] | None = None, program: typer.Typer = app) -> int:
    """Run a command, and return its exit status."""
    # The workers fill the cores; a second layer of threads under NumPy only gets in their way.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if args is None:
        # The libraries make half a million objects that last to the end. Collecting among them costs a tenth of a second.
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        atexit.register(gc.freeze)
        if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows a redirected output cannot hold every name
            sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger(rail_det.__name__)
    log.handlers, log.propagate = [_ToTerminal()], False
    log.setLevel(logging.WARNING)
    try:
        program(args)
    except SystemExit as stop:
        if stop.code == 130:
            print("Stopped. The same command goes on from here.", file=sys.stderr)
        return int(stop.code or 0)
    except RailDetError as error:
        message = str(error)
    except MemoryError:
        message = "Out of memory. The same command goes on from here; try it with --workers 1."
    except OSError as error:
        cause = (
            "the disk is full"
            if error.errno in (errno.ENOSPC, errno.EDQUOT)
            else error.strerror or str(error)
        )
        message = f"{error.filename}: {cause}." if error.filename else f"{cause}."
    print(f"Error: {message}", file=sys.stderr)
    return 1
