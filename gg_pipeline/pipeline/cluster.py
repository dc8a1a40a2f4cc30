"""Run the per-driver work on a Dask cluster."""

import time
from concurrent.futures import Executor
from functools import cache
from pathlib import Path
from typing import Any

from gg_pipeline.exceptions import GGError
from gg_pipeline.hashing import hash_values
from gg_pipeline.pipeline.workers import Workers

_POLL_INTERVAL_S = 1


class Cluster(Workers):
    """The workers of a Dask scheduler, which get all per-driver work however small."""

    def __init__(self, address: str, timeout_s: float, *, show_progress: bool = False) -> None:
        """Connect to the scheduler at `address`. `timeout_s` bounds each wait for a worker."""
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise GGError('A scheduler needs the cluster extra: pip install ".[cluster]"') from None
        try:
            self._client: Any = Client(address, timeout=min(timeout_s, 15), set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise GGError(f"No Dask scheduler answers at {address}: {error}") from None
        client: Any = self._client
        super().__init__(max(sum(client.nthreads().values()), 2), show_progress=show_progress)
        self.crash_error = KilledWorker
        self._timeout_s = timeout_s
        self._polled_at = 0.0
        self._available_at = time.monotonic()

    def close(self) -> None:
        """Disconnect from the scheduler."""
        self._client.close()

    def _should_submit(self, item_count: int, cost_s: float) -> bool:
        return item_count > 0

    def _get_executor(self) -> Executor:
        self._available_at = time.monotonic()
        self._require_workers()
        return _ReleaseCheckingExecutor(self._client.get_executor(pure=False))

    def _discard_executor(self) -> None:
        """Do nothing: the cluster belongs to the user."""

    def _require_workers(self) -> None:
        """Raise `GGError` after `timeout_s` in which no worker was running.

        Dask keeps a worker connected while it is paused for lack of memory, and would wait for
        it indefinitely.
        """
        if time.monotonic() - self._polled_at < _POLL_INTERVAL_S:
            return
        self._polled_at = time.monotonic()
        if self._client.status != "running":
            raise GGError("The connection to the Dask scheduler was lost.")
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        paused = [name for name, worker in workers.items() if worker["status"] == "paused"]
        busy_paused = [name for name in paused if self._client.processing([name]).get(name)]
        if len(paused) < len(workers) and not busy_paused:
            self._available_at = self._polled_at
        elif self._polled_at - self._available_at > self._timeout_s:
            raise GGError(
                f"The Dask worker {paused[0]} has been paused for {self._timeout_s:g} s. Raise "
                "its --memory-limit, or stop it."
                if paused
                else f"The Dask cluster has had no workers for {self._timeout_s:g} s. Start some "
                "with `dask worker ADDRESS`, or run without a scheduler."
            )


class _ReleaseCheckingExecutor(Executor):
    """Submits tasks that fail on a worker whose release differs from this process's."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._release = hash_release()

    def submit(self, function: Any, /, *arguments: Any, **_: Any) -> Any:
        import cloudpickle

        release, payload = self._release, cloudpickle.dumps((function, arguments))

        # A closure is pickled by value, so it runs even where this module is missing.
        def run_on_same_release() -> Any:
            from gg_pipeline.exceptions import GGError

            try:
                from gg_pipeline.pipeline.cluster import hash_release

                is_same_release = hash_release() == release
            except ImportError:
                is_same_release = False
            if not is_same_release:
                raise GGError(
                    "A Dask worker has another release of gg-pipeline. Install the same release "
                    "on every machine, and restart the workers."
                )
            task, task_arguments = cloudpickle.loads(payload)
            return task(*task_arguments)

        return self._executor.submit(run_on_same_release)


@cache
def hash_release() -> str:
    """Return a hash of the package's source files."""
    paths = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hash_values([path.read_bytes() for path in paths])
