"""Where tasks run. The task code is the same everywhere."""

import ctypes
import logging
import multiprocessing
import os
import platform
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from threadpoolctl import threadpool_limits

from rail_det.errors import RailDetError, one_line

T = TypeVar("T")
MOST_WORKERS = 256
_BY_DEFAULT = 8  # at most; more only on request, as each worker takes a few hundred MB
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_AHEAD = 1000  # tasks handed out but not finished
_REDRAW_S = 0.2  # between two drawings of the progress bar
_CONNECT_S, _FIRST_WORKER_S = 10, 60  # how long a cluster may take to answer
_NO_WORKER_S = 20  # how long a run waits when a cluster's last worker has left
_log = logging.getLogger(__name__)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_worker() -> None:
    """Keep to one core, leave Ctrl-C to the parent, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _one_thread()
    _keep_memory()

    def watch() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _keep_memory() -> None:
    """Have glibc reuse the large arrays that each task frees. Faulting in fresh pages takes a fifth of the time."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((_M_TRIM_THRESHOLD, 256 << 20), (_M_MMAP_THRESHOLD, 64 << 20)):
            ctypes.CDLL(None).mallopt(option, size)


def _one_thread() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"  # for libraries that are yet to be loaded
    threadpool_limits(1)


def progress_bar(wanted: bool) -> Progress:
    """Drawn on a terminal only, and without a thread of its own, as workers are forked under it."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(
        *columns,
        console=Console(stderr=True),
        auto_refresh=False,
        disable=not (wanted and sys.stderr.isatty()),
    )


@dataclass(frozen=True)
class Workers:
    executor: futures.Executor
    lost: tuple[type[BaseException], ...]  # what the executor raises when a worker has died
    progress: bool
    check: Callable[[], None] = lambda: None  # raises if waiting is of no use

    def run(self, title: str, task: Callable[..., T], arguments: Sequence[tuple[Any, ...]]) -> list[T]:
        """Each task's result, in order. The first failure stops them all."""
        _log.info("%s: %d tasks", title, len(arguments))
        results: list[Any] = [None] * len(arguments)
        waiting, running = enumerate(arguments), dict[futures.Future, int]()
        with progress_bar(self.progress) as bar:
            row = bar.add_task(title, total=len(arguments))
            try:
                while True:
                    running |= {
                        self.executor.submit(task, *given): n
                        for n, given in islice(waiting, _AHEAD - len(running))
                    }
                    if not running:
                        return results
                    for done in futures.wait(running, _REDRAW_S, futures.FIRST_EXCEPTION).done:
                        results[running.pop(done)] = done.result()
                        bar.advance(row)
                    bar.refresh()
                    self.check()
            except self.lost as error:
                raise RailDetError(
                    "A worker died, perhaps for lack of memory. Run the same command again to go on, or lower --workers."
                ) from error
            finally:
                for future in running:
                    future.cancel()


class _Attendance:
    """A Dask scheduler keeps its tasks for ever when it has no workers."""

    def __init__(self, client: Any) -> None:
        self.client, self.asked, self.last_seen = client, time.monotonic(), time.monotonic()

    def __call__(self) -> None:
        if (now := time.monotonic()) < self.asked + 1:
            return
        self.asked = now
        with suppress(OSError):  # the scheduler itself has gone
            self.last_seen = (
                now if self.client.status == "running" and self.client.nthreads() else self.last_seen
            )
        if now - self.last_seen > _NO_WORKER_S:
            raise RailDetError(
                "The Dask cluster has no worker left. Start one, and run the same command to go on."
            )


@contextmanager
def start_workers(
    workers: int | None = None, scheduler: str | None = None, progress: bool = False, fork: bool = True
) -> Iterator[Workers]:
    """A Dask cluster if one is asked for; otherwise plain processes, which start seconds sooner."""
    if workers is not None and scheduler is not None:
        raise RailDetError("Give --workers or --scheduler, not both.")
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise RailDetError(f"--workers must be from 1 to {MOST_WORKERS}.")
    if workers is None and scheduler is None:
        # Forking saves each worker its imports, but is safe neither on macOS nor once torch runs threads.
        method = "fork" if fork and sys.platform == "linux" and "torch" not in sys.modules else "spawn"
        with futures.ProcessPoolExecutor(
            min(_cores(), _BY_DEFAULT), multiprocessing.get_context(method), _start_worker
        ) as pool:
            yield Workers(pool, (futures.BrokenExecutor,), progress)
        return

    import distributed

    with ExitStack() as stack:
        if scheduler is None:
            quiet = {
                "dashboard_address": None,
                "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                "silence_logs": logging.CRITICAL,
            }
            scheduler = stack.enter_context(
                distributed.LocalCluster(
                    n_workers=workers, threads_per_worker=1, host="127.0.0.1", memory_limit=0, **quiet
                )
            )
        try:
            client = stack.enter_context(
                distributed.Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
            )
            client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
        except (OSError, ValueError, TimeoutError, distributed.TimeoutError) as error:
            raise RailDetError(
                f"No Dask scheduler with a worker answers at {scheduler} ({one_line(error)})."
            ) from error
        yield Workers(
            client.get_executor(pure=False),
            (distributed.KilledWorker, futures.CancelledError),
            progress,
            _Attendance(client),
        )
