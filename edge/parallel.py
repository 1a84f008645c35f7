"""Thread-pool maps that return their results in order, with bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

from firmware_bridge.errors import RowscoutError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

MAX_WORKERS = 8  # each holds a decoded photo


def worker_count() -> int:
    return min(MAX_WORKERS, cv2.getNumberOfCPUs())  # unlike os.cpu_count, it heeds taskset and containers


def in_order(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """`map` on every core. It runs only a few items ahead, so that memory does not grow with the batch."""
    workers = worker_count()
    pool = ThreadPoolExecutor(workers)
    try:
        with threadpool_limits(1, "blas"):  # on our small matrices, its own threads only spin
            yield from ahead(pool, work, items, 2 * workers)
    finally:
        pool.shutdown(cancel_futures=True)


def start(pool: Executor | None, work: Callable[[_Item], _Result], item: _Item) -> Future[_Result]:
    """Submit `work(item)` to the pool, or without a pool do it at once."""
    if pool is not None:
        return pool.submit(work, item)
    done: Future[_Result] = Future()
    done.set_result(work(item))
    return done


def ahead(
    pool: Executor | None, work: Callable[[_Item], _Result], items: Iterable[_Item], depth: int
) -> Iterator[_Result]:
    """`map`, with at most `depth` results waiting. A fault in `items` comes after the results before it."""
    if pool is None:
        yield from map(work, items)
        return
    waiting: deque[Future[_Result]] = deque()
    supply, fault = iter(items), None
    while True:
        try:
            waiting.append(pool.submit(work, next(supply)))
        except StopIteration:
            break
        except RowscoutError as error:
            fault = error
            break
        if len(waiting) > depth:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
    if fault is not None:
        raise fault
