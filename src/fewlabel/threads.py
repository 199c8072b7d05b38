"""Spreading work that releases the GIL over the machine's cores."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from joblib import cpu_count

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    """Unlike `os.cpu_count`, this heeds a container's quota."""
    return int(cpu_count())


def threaded_map(
    work: Callable[[Item], Result], items: Iterable[Item], n_threads: int | None = None
) -> Generator[Result, None, None]:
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
