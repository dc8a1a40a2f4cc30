"""Map a function over items, in this process or on the local cores."""

import atexit
import gc
import importlib
import logging
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from gg_pipeline.exceptions import GGError
from gg_pipeline.pipeline.progress import track_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

logger = logging.getLogger(__name__)
WORKER_CRASH_MESSAGE = "its worker process crashed, possibly for lack of memory"
_MIN_COST_TO_START_S = 2.0
_MIN_COST_TO_SUBMIT_S = 0.1
_BATCHES_PER_WORKER = 12
_MIN_BATCH_COST_S = 0.25
_IDLE_TIMEOUT_S = 60
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
# Without these, glibc maps every large array anew, and page faults outweigh the arithmetic.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": "33554432", "MALLOC_TRIM_THRESHOLD_": "268435456"}
# Starting a pool costs seconds of imports, so it serves every later stage in this process.
_pools_by_size: dict[int, Executor] = {}


@dataclass(frozen=True)
class _Calls:
    """Calls of one function. Each item is built when it is submitted, which bounds the memory."""

    function: Callable[[Any], Any]
    count: int
    build_item: Callable[[int], Any]
    on_crash: Callable[[int], Any] | None


class Workers:
    """The local cores. Processes start only when there is enough work to repay their imports."""

    crash_error: type[Exception] = BrokenExecutor

    def __init__(self, count: int | None = None, *, show_progress: bool = False) -> None:
        import loky

        self.count: int = count or loky.cpu_count()
        self.show_progress = show_progress

    @property
    def processes(self) -> "Workers":
        """The workers for tasks that do not access the store."""
        return self

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], description: str
    ) -> list[Result]:
        """Return `function(item)` for each of `items`, which are costly, in order.

        `function` must be picklable, and harmless to run twice.
        """
        calls = _Calls(function, len(items), items.__getitem__, None)
        return self._execute_calls(calls, description, _MIN_COST_TO_START_S)

    def map_batches(
        self,
        function: Callable[[Item], Result],
        elements: Sequence[tuple[str, float]],
        build_item: Callable[[list[str]], Item],
        description: str,
        on_crash: Callable[[str], Result] | None = None,
    ) -> list[Result]:
        """Call `function` on batches of elements, and return a result per batch.

        Args:
            function: Picklable, and harmless to run twice.
            elements: Each element's key and estimated CPU time in seconds.
            build_item: Gives the argument of `function` for a batch of keys.
            description: Shown beside the progress bar.
            on_crash: Gives the result for the key of an element that crashes its worker.
        """
        batches, cost_s = self._build_batches(elements), sum(cost for _, cost in elements)
        results: list[Result] = []
        while batches:
            crashed: list[int] = []
            items = partial(_build_batch_item, build_item, batches)
            calls = _Calls(function, len(batches), items, crashed.append if on_crash else None)
            results += [r for r in self._execute_calls(calls, description, cost_s) if r is not None]
            failed = [batches[index] for index in crashed]
            results += [on_crash(keys[0]) for keys in failed if on_crash and len(keys) == 1]
            batches = [[key] for keys in failed if len(keys) > 1 for key in keys]
            cost_s = float("inf")
        return results

    def preload_modules(self, names: Sequence[str]) -> None:
        """Start the processes and let them import modules, without waiting for them."""
        for _ in range(self.count if self.count > 1 else 0):
            self._get_executor().submit(_import_modules, names)

    def close(self) -> None:
        """Release what only this run uses."""

    def _build_batches(self, elements: Sequence[tuple[str, float]]) -> list[list[str]]:
        """Group keys into batches that amortize the overhead and still keep every worker busy."""
        total_s = sum(cost_s for _, cost_s in elements)
        limit_s = max(total_s / (self.count * _BATCHES_PER_WORKER), _MIN_BATCH_COST_S)
        batches: list[list[str]] = []
        batch_s = float("inf")
        for key, cost_s in elements:
            if batch_s + cost_s > limit_s:
                batches.append([])
                batch_s = 0
            batches[-1].append(key)
            batch_s += cost_s
        return batches

    def _execute_calls(self, calls: _Calls, description: str, cost_s: float) -> list[Any]:
        results = {}
        with track_progress(description, calls.count, show_bar=self.show_progress) as advance:
            if self._should_submit(calls.count, cost_s):
                completed = self._run_with_retries(calls)
            else:
                completed = enumerate(
                    map(calls.function, map(calls.build_item, range(calls.count)))
                )
            for index, result in completed:
                results[index] = result
                advance()
        return [results[index] for index in range(calls.count)]

    def _run_with_retries(self, calls: _Calls) -> Iterator[tuple[int, Any]]:
        """After a crash, resubmit each item that was in flight alone, and the rest in parallel."""
        queue = deque(range(calls.count))
        while queue:
            in_flight: set[int] = set()
            yield from self._run_until_crash(calls, queue, in_flight)
            for index in sorted(in_flight):
                logger.info("A worker crashed. Resubmitting item %d individually.", index)
                if retried := list(self._run_until_crash(calls, deque([index]), set())):
                    yield retried[0]
                elif calls.on_crash:
                    yield index, calls.on_crash(index)
                else:
                    raise GGError(f"A task failed twice: {WORKER_CRASH_MESSAGE}.")

    def _run_until_crash(
        self, calls: _Calls, queue: deque[int], in_flight: set[int]
    ) -> Iterator[tuple[int, Any]]:
        """Yield results until `queue` is drained or a worker crashes, which leaves `in_flight`."""
        executor = self._get_executor()
        futures: dict[Future[Any], int] = {}
        try:
            while queue or futures:
                while queue and len(futures) < 2 * self.count:
                    in_flight.add(index := queue.popleft())
                    futures[executor.submit(calls.function, calls.build_item(index))] = index
                self._require_workers()
                for future in wait(futures, timeout=1, return_when=FIRST_COMPLETED).done:
                    result, index = future.result(), futures.pop(future)
                    in_flight.remove(index)
                    yield index, result
        except self.crash_error:
            pass
        finally:
            if in_flight:
                for future in futures:
                    future.cancel()
                self._discard_executor()

    def _should_submit(self, item_count: int, cost_s: float) -> bool:
        min_cost_s = _MIN_COST_TO_SUBMIT_S if self.count in _pools_by_size else _MIN_COST_TO_START_S
        return self.count > 1 and item_count > 1 and cost_s >= min_cost_s

    def _get_executor(self) -> Executor:
        import loky

        if self.count not in _pools_by_size:
            _pools_by_size[self.count] = loky.ProcessPoolExecutor(
                self.count,
                timeout=_IDLE_TIMEOUT_S,
                initializer=_initialize_worker,
                initargs=(os.getpid(),),
                env=_ONE_THREAD | _KEEP_FREED_MEMORY,
            )
        return _pools_by_size[self.count]

    def _discard_executor(self) -> None:
        """Stop the tasks that are still running, so that none writes after the lock is released."""
        stop_worker_processes()

    def _require_workers(self) -> None:
        """Do nothing: local workers start on demand."""


class Threads(Workers):
    """Threads, for a store in memory, which other processes cannot access."""

    def __init__(self, processes: Workers) -> None:
        super().__init__(processes.count)
        self._processes = processes
        self._executor = ThreadPoolExecutor(self.count)

    @property
    def processes(self) -> Workers:
        """The workers for tasks that do not access the store."""
        return self._processes

    def close(self) -> None:
        """Stop the threads."""
        self._executor.shutdown(cancel_futures=True)
        self._processes.close()

    def _should_submit(self, item_count: int, cost_s: float) -> bool:
        return self.count > 1 and item_count > 1 and cost_s >= _MIN_COST_TO_SUBMIT_S

    def _get_executor(self) -> Executor:
        return self._executor

    def _discard_executor(self) -> None:
        """Do nothing: a thread cannot be stopped."""


@atexit.register
def stop_worker_processes() -> None:
    """Kill this process's local workers."""
    while _pools_by_size:
        _pools_by_size.popitem()[1].shutdown(kill_workers=True)  # type: ignore[call-arg]


def _build_batch_item(
    build_item: Callable[[list[str]], Item], batches: list[list[str]], index: int
) -> Item:
    return build_item(batches[index])


def _import_modules(names: Sequence[str]) -> None:
    for name in names:
        importlib.import_module(name)


def _initialize_worker(parent_pid: int) -> None:
    """Collect garbage seldom, leave Ctrl-C to the parent, and exit when the parent does."""
    gc.set_threshold(100_000)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
