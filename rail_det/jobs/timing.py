"""Time the steps of a run, for its record and its log."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    def __init__(self, log: logging.Logger | None = None) -> None:
        self.seconds: dict[str, float] = {}
        self.log = log

    @contextmanager
    def __call__(self, step: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds[step] = time.perf_counter() - began
        if self.log is not None:
            self.log.info("Step '%s' took %.2f s", step, self.seconds[step])
