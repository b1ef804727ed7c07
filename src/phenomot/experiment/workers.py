"""Where the work runs: in this process, in worker processes, or on a Dask cluster."""

import logging
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from phenomot.cores import cores
from phenomot.errors import InputError, MissingExtraError

Item = TypeVar("Item")
Value = TypeVar("Value")

# Each library reads one of these, when it is imported, to size its pool of threads.
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
# Seconds of work below which starting processes costs more than it saves.
_WORTH_PROCESSES = 3.0
_WATCH_EVERY = 2.0  # seconds between looks at whether a Dask scheduler has workers


class Workers:
    """Runs everything in this process. The subclasses run it elsewhere."""

    local = True

    def __init__(self, threads: int) -> None:
        self.threads = threads  # that one job may use

    def each(
        self, work: Callable[[Item], Value], items: Sequence[Item]
    ) -> Iterator[tuple[Item, Value | None]]:
        """Yield each item with its value as it finishes, or with None if it killed its worker."""
        for item in items:
            yield item, work(item)

    def close(self) -> None:
        """Stop whatever is still running."""


def choose(costs: Sequence[float], workers: int | None, scheduler: str | None) -> Workers:
    """Return the workers for jobs that are expected to take `costs` seconds each."""
    if scheduler and costs:
        return Cluster(scheduler)
    available = cores(for_processes=True)
    usable = min(workers or available, available)
    count = min(workers or usable, len(costs))
    if count < 2 or (workers is None and sum(costs) - max(costs) < _WORTH_PROCESSES):
        return Workers(usable)
    return Processes(count, max(1, usable // count))


class Processes(Workers):
    """Worker processes on this machine, each held to its share of the cores."""

    local = False

    def __init__(self, count: int, threads: int) -> None:
        from loky.backend import get_context

        super().__init__(threads)
        self.count = count
        self._first_to_compile = get_context().Semaphore(1)
        self._pool = self._start()

    def each(
        self, work: Callable[[Item], Value], items: Sequence[Item]
    ) -> Iterator[tuple[Item, Value | None]]:
        queue = deque(items)
        while queue:
            suspects: list[Item] = []
            yield from self._until_broken(work, queue, suspects)
            # A dead worker fails all jobs in hand. One at a time, only the guilty one fails again.
            for item in suspects:
                guilty: list[Item] = []
                yield from self._until_broken(work, deque([item]), guilty)
                if guilty:
                    yield item, None

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)

    def _until_broken(
        self, work: Callable[[Item], Value], queue: deque[Item], failed: list[Item]
    ) -> Iterator[tuple[Item, Value]]:
        from loky import BrokenProcessPool

        running: dict[Future[Value], Item] = {}
        try:
            while queue or running:
                while queue and len(running) < 3 * self.count:
                    future = self._pool.submit(work, queue[0])
                    running[future] = queue.popleft()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    value = future.result()
                    yield running.pop(future), value
        except BrokenProcessPool:
            failed += running.values()
            self.close()
            self._pool = self._start()

    def _start(self) -> Any:
        from loky import ProcessPoolExecutor

        return ProcessPoolExecutor(
            self.count,
            initializer=_prepare_worker,
            initargs=(os.getpid(), self._first_to_compile),
            env=dict.fromkeys(_THREAD_LIMITS, str(self.threads)),
        )


def _prepare_worker(parent: int, first_to_compile: Any) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the parent stops us
    if os.name == "posix":
        threading.Thread(target=leave_with_parent, daemon=True).start()
    logging.getLogger("phenomot.compiling").addFilter(lambda _: first_to_compile.acquire(False))


class Cluster(Workers):
    """The workers of a Dask scheduler. They must see inputs and results under the same paths."""

    local = False

    def __init__(self, address: str) -> None:
        super().__init__(threads=1)  # Dask runs one job on each of a worker's threads
        self._address, self._next_watch = address, 0.0
        self._has_workers: bool | None = None  # when last asked
        try:
            from distributed import Client
        except ImportError:
            raise MissingExtraError("--scheduler", "cluster") from None
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"{address}: no Dask scheduler answers there. Start one with `dask scheduler`, "
                "and give the address that it prints."
            ) from error

    def each(
        self, work: Callable[[Item], Value], items: Sequence[Item]
    ) -> Iterator[tuple[Item, Value | None]]:
        from distributed import KilledWorker

        # Bound to the function, an item is not searched by Dask for tasks or keys inside it.
        running = {self._client.submit(_bind(work, item), pure=False): item for item in items}
        finished: SimpleQueue[Any] = SimpleQueue()
        for future in running:
            future.add_done_callback(finished.put)
        try:
            while running:
                self._watch(len(running))
                try:
                    future = finished.get(timeout=_WATCH_EVERY)
                    value = future.result(timeout=_WATCH_EVERY)
                except Empty:
                    continue
                except TimeoutError:  # its value was lost with its worker, and is to be made again
                    finished.put(future)
                    continue
                except KilledWorker:
                    value = None
                yield running.pop(future), value
        except (CancelledError, OSError) as error:
            raise InputError(
                "The Dask scheduler went away. Start it again and repeat the command: "
                "finished sequences are kept."
            ) from error

    def _watch(self, left: int) -> None:
        """Say when the scheduler has no worker. One may yet come, as from a batch queue."""
        if time.monotonic() < self._next_watch or self._client.status != "running":
            return
        self._next_watch = time.monotonic() + _WATCH_EVERY
        had, self._has_workers = self._has_workers, bool(self._client.nthreads())
        if not self._has_workers and had is not False:
            cause = "The last Dask worker was lost" if had else "Dask has no worker yet"
            logging.getLogger(__name__).warning(
                f"{cause}, with {left} left to do. Waiting for one to join: start it with `dask "
                f"worker {self._address}`, or press Ctrl+C. Finished sequences are kept."
            )

    def close(self) -> None:
        self._client.close()


def _bind(work: Callable[[Item], Value], item: Item) -> Callable[[], Value]:
    def sequence() -> Value:
        return work(item)

    return sequence
