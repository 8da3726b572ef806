"""A thread for work that may wait for a disk, so that the loop never does."""

import logging
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Self

log = logging.getLogger(__name__)

_CLOSING_S = 5.0


class Worker:
    """Does its jobs in order. Unlike an executor's thread, it cannot hold up the process's exit."""

    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._jobs.put(None)
        self._thread.join(_CLOSING_S)

    @property
    def waiting(self) -> int:
        return self._jobs.qsize()

    def submit(self, job: Callable[[], object]) -> None:
        self._jobs.put(job)

    def _run(self) -> None:
        while (job := self._jobs.get()) is not None:
            try:
                job()
            except Exception:
                log.exception("A job of the %s thread failed.", self._thread.name)
            del job  # it may hold a whole model
