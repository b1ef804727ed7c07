"""Shares the frames of one sequence among threads, or among the workers of a Dask cluster.

A long video is cut by time, at its key frames, and each stretch is decoded on its own. Other
frames are read in order by one thread, and worked on by the rest.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pickle import PicklingError
from queue import SimpleQueue
from threading import Event
from typing import Any, Protocol, TypeVar

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from phenomot.media import Frames

_MOST_THREADS = 8  # each holds frames, and beyond this they mostly wait for Python
_SHORTEST = 48  # frames of a thread's stretch, which make up for opening the file
_SHORTEST_SENT = 500  # and of one that is sent to another worker


class Placed(Protocol):
    """A piece of work on the frame at position `index`."""

    @property
    def index(self) -> int: ...


Task = TypeVar("Task", bound=Placed)
Value = TypeVar("Value")
#: Reads the frames of some tasks in order, and yields for each what is left to do without them.
Reader = Callable[[Frames, Iterable[Task]], Iterator[Callable[[], Value]]]


def share(
    read: Reader[Task, Value], frames: Frames, tasks: Iterable[Task], threads: int
) -> Iterator[Value]:
    """Yield the value of each task, in any order. Tasks come in the order of their frames."""
    threads, entries = min(threads, _MOST_THREADS), len(frames.entry_points)
    if entries > 1 and len(frames) >= 2 * _SHORTEST_SENT and _can_send(read):
        yield from _on_cluster(read, frames, _stretches(frames, tasks, _SHORTEST_SENT))
        return
    jobs: Iterable[Iterator[Value]]
    if min(entries, len(frames) // _SHORTEST) >= 2 * threads:
        jobs = (_lane(read, frames.twin(), some) for some in _stretches(frames, tasks, _SHORTEST))
    else:
        jobs = ((work() for work in [one]) for one in read(frames, tasks))
    with _single_threaded_libraries():
        yield from _side_by_side(jobs, threads)


def _stretches(frames: Frames, tasks: Iterable[Task], shortest: int) -> Iterator[list[Task]]:
    """Cut tasks after key frames: registration needs the frame before, which then is cheap."""
    entries, stretch, last = frames.entry_points, list[Task](), 0
    for task in tasks:
        part = int(np.searchsorted(entries, task.index))
        if part != last and len(stretch) >= shortest:
            yield stretch
            stretch = []
        stretch.append(task)
        last = part
    if stretch:
        yield stretch


def _lane(read: Reader[Task, Value], frames: Frames, tasks: Sequence[Task]) -> Iterator[Value]:
    with frames:
        for work in read(frames, tasks):
            yield work()


def _side_by_side(jobs: Iterable[Iterator[Value]], threads: int) -> Iterator[Value]:
    """Run lazy iterators on threads, and yield their values as they come."""
    queue: SimpleQueue[Value | Future[None]] = SimpleQueue()
    stop, running = Event(), 0

    def drain(job: Iterator[Value]) -> None:
        while not stop.is_set():
            try:
                queue.put(next(job))
            except StopIteration:
                return

    with ThreadPoolExecutor(threads) as pool:
        try:
            for job in chain(jobs, [None]):
                if job is not None:
                    pool.submit(drain, job).add_done_callback(queue.put)
                    running += 1
                while running > (0 if job is None else threads) or not queue.empty():
                    if isinstance(item := queue.get(), Future):
                        item.result()
                        running -= 1
                    else:
                        yield item
        finally:
            stop.set()


@contextmanager
def _single_threaded_libraries() -> Iterator[None]:
    own = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(own)


def _can_send(work: object) -> bool:
    """Return whether this is a Dask worker, and some work can be pickled for the others."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError, TypeError, PicklingError):
            return bool(distributed.get_worker() and sys.modules["cloudpickle"].dumps(work))
    return False


def _on_cluster(
    read: Reader[Task, Value], frames: Frames, stretches: Iterator[list[Task]]
) -> Iterator[Value]:
    from distributed import as_completed, worker_client

    with worker_client() as client:  # gives up this thread's place while it waits

        def sent(stretch: list[Task]) -> Any:
            work = partial(_lane, read, frames.twin(), stretch)
            return client.submit(lambda: list(work()), pure=False)

        room = 2 * sum(client.nthreads().values())
        running = as_completed([sent(one) for one in islice(stretches, room)], loop=client.loop)
        for future in running:
            running.update([sent(one) for one in islice(stretches, 1)])
            yield from future.result()
