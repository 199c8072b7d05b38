"""Spreading work that releases the GIL over the machine's cores."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache

from loky import cpu_count
from threadpoolctl import ThreadpoolController


@cache
def usable_cores() -> int:
    """Unlike `os.cpu_count`, this heeds a container's quota."""
    return int(cpu_count())


def threaded_map[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], n_threads: int | None = None
) -> Generator[Result]:
    """`map` in threads, in order, and only a little ahead of the caller, which bounds memory."""
    n_threads = n_threads or usable_cores()
    pool, running = ThreadPoolExecutor(n_threads), deque[Future[Result]]()
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 2 * n_threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


_BLAS_IS_LIMITED = threading.Lock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def for_each[Item](work: Callable[[Item], None], items: Iterable[Item]) -> None:
    """Do `work` for each of `items` on all cores, or in line if another call already uses them.

    BLAS's own threads help only the products. Giving each core whole items helps everything
    between them too, provided that BLAS keeps to one thread meanwhile.
    """
    items = list(items)
    with one_blas_thread() if len(items) >= 2 * usable_cores() else nullcontext(False) as is_alone:
        deque(threaded_map(work, items) if is_alone else map(work, items), maxlen=0)


@contextmanager
def one_blas_thread() -> Iterator[bool]:
    """Gives False, and changes nothing, where another call has set that limit already."""
    if not _BLAS_IS_LIMITED.acquire(blocking=False):
        yield False
        return
    try:
        with _blas().limit(limits=1, user_api="blas"):
            yield True
    finally:
        _BLAS_IS_LIMITED.release()
