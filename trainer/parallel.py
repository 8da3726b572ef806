"""Work shared between cores or machines, with the same result however many there are."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the thread pools are listed)
from threadpoolctl import ThreadpoolController

from trainer.progress import advance, reporting

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()


class _BlasLimit:
    """The limit is one for the whole process, so the last of its holders lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = _pools().limit(limits=1)
            self._holders += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


_BLAS_LIMIT = _BlasLimit()


def one_blas_thread() -> _BlasLimit:
    """A threaded BLAS adds in another order, and a search would magnify the last digit."""
    return _BLAS_LIMIT


def spread(
    work: Callable[[Item], Result], items: Iterable[Item], stage: str | None = None
) -> list[Result]:
    """`[work(item) for item in items]`, for pure and picklable work that is worth sending away.

    It goes to the backend of an enclosing `joblib.parallel_config`, such as Dask, or else to
    this machine's threads. With a `stage`, finished items are reported as progress.
    """
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    if _is_worker() or getattr(backend, "supports_sharedmem", False):
        return on_threads(work, items, stage)
    jobs = [joblib.delayed(_as_worker)(work, item) for item in items]
    # Dask's backend hands over all results at the end.
    order = "generator" if backend.supports_return_generator else "list"
    if stage:
        advance(stage, 0, len(jobs))
    return _collect(joblib.Parallel(n_jobs=-1, return_as=order)(jobs), stage, len(jobs))


def on_threads(
    work: Callable[[Item], Result], items: Iterable[Item], stage: str | None = None
) -> list[Result]:
    """Like `spread`, for millisecond jobs on shared arrays, which never leave this process.

    `joblib.parallel_config(n_jobs=...)` sets the number of threads. The pool is our own because
    joblib's polls for results, and a swarm would wait on it hundreds of times.
    """
    jobs = list(items)
    threads = 1 if _is_worker() else _thread_count()
    if stage:
        advance(stage, 0, len(jobs))
    with one_blas_thread():
        if threads == 1 or len(jobs) == 1:
            return _collect(map(work, jobs), stage, len(jobs))
        stop, pool = threading.Event(), _pool(threads, os.getpid())
        try:
            return _collect(pool.map(partial(_as_worker, work, stop=stop), jobs), stage, len(jobs))
        except KeyboardInterrupt:
            # A pool loses track of a thread that it was just starting. Nothing else would ever
            # end that thread, and Python would wait for it at exit.
            _pool.cache_clear()
            pool.shutdown(wait=False)
            raise
        finally:
            stop.set()


def _collect(results: Iterable[Result], stage: str | None, total: int) -> list[Result]:
    collected = []
    for result in results:
        collected.append(result)
        if stage:
            advance(stage, len(collected), total)
    return collected


def _as_worker(
    work: Callable[[Item], Result], item: Item, stop: threading.Event | None = None
) -> Result:
    def give_up_if_stopped(stage: str, done: int, total: int) -> None:
        # Ctrl-C reaches the main thread only, and Python waits for the others before it exits.
        if stop is not None and stop.is_set():
            raise KeyboardInterrupt

    give_up_if_stopped("", 0, 0)
    with _working(), one_blas_thread(), reporting(give_up_if_stopped):
        return work(item)


@contextmanager
def _working() -> Iterator[None]:
    before, _this_thread.works = _is_worker(), True
    try:
        yield
    finally:
        _this_thread.works = before


def _is_worker() -> bool:
    return getattr(_this_thread, "works", False)


def _thread_count() -> int:
    _, asked = joblib.parallel.get_active_backend()
    return _cores() if asked is None or asked < 1 else int(asked)


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A pool per process: a forked child inherits its parent's pool without the threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="assayline")


@cache
def _pools() -> Any:
    return ThreadpoolController()
