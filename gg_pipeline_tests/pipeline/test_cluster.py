"""A Dask cluster on loopback."""

import subprocess
import sys
import threading

import pytest

from gg_pipeline import GGError
from gg_pipeline.pipeline import cluster
from gg_pipeline_tests.data_directories import (
    assert_tables_equal,
    build_from_scratch,
    create_data_directory,
    read_published_tables,
    run_pipeline,
    wait_until,
)

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::ResourceWarning")]


@pytest.fixture
def scheduler():
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as local:
        yield local


@pytest.fixture
def workers(scheduler):
    command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
    options = ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
    started = [subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL) for _ in range(2)]
    wait_until(lambda: len(scheduler.scheduler.workers) == 2)
    yield started
    for worker in started:
        worker.kill()
        worker.wait()


def test_results_equal_local_ones_although_a_worker_is_killed(tmp_path, scheduler, workers):
    def kill_a_busy_worker():
        wait_until(
            lambda: all(w.processing for w in list(scheduler.scheduler.workers.values())), 60, 0.01
        )
        workers[0].kill()

    directory = create_data_directory(tmp_path / "data", {f"d{n}": 1 + n / 20 for n in range(12)})
    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    run_pipeline(directory, scheduler=scheduler.scheduler_address)
    killer.join()
    assert workers[0].wait(5) == -9
    assert_tables_equal(
        read_published_tables(directory), build_from_scratch(directory, tmp_path / "local")
    )


def test_with_no_workers_the_run_says_so(tmp_path, scheduler):
    directory = create_data_directory(tmp_path, operations="scheduler_timeout_s = 2")
    with pytest.raises(GGError, match="no workers"):
        run_pipeline(directory, scheduler=scheduler.scheduler_address)
    assert not directory.warehouse.exists()


def test_a_worker_of_another_release_is_refused(tmp_path, scheduler, workers, monkeypatch):
    monkeypatch.setattr(cluster, "hash_release", lambda: "another release")
    with pytest.raises(GGError, match="another release"):
        run_pipeline(create_data_directory(tmp_path), scheduler=scheduler.scheduler_address)


def test_paused_workers_fail_the_run(tmp_path, scheduler, workers):
    from distributed import Client, Status

    def pause_worker(dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = False
        dask_worker.status = Status.paused

    with Client(scheduler.scheduler_address, set_as_default=False) as client:
        client.run(pause_worker)
    directory = create_data_directory(tmp_path, operations="scheduler_timeout_s = 2")
    with pytest.raises(GGError, match="paused"):
        run_pipeline(directory, scheduler=scheduler.scheduler_address)
