"""Kills, full disks and runs that collide leave a whole warehouse."""

import multiprocessing
import random
import resource
import subprocess
import time

import pytest

from gg_pipeline_tests.data_directories import (
    GG,
    assert_tables_equal,
    copy_data_directory,
    read_published_tables,
    run_command,
    run_pipeline,
    simulate_drives,
    write_recording,
)

pytestmark = pytest.mark.slow


def start_run(directory):
    command = [*GG, "run", "--no-reports", "--data", str(directory.root)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def run_undisturbed_copy(directory, root):
    return read_published_tables(copy_data_directory(directory, root))


def is_same(found, expected):
    return all(found[name].equals(rows) for name, rows in expected.items())


@pytest.mark.parametrize("seed", [0, 1])
def test_killed_at_random_moments(gg, published, tmp_path, seed):
    """Twenty-five kills a seed, while a driver's file comes and goes."""
    gg(published, "reference", "pin")
    without = read_published_tables(published)
    file = write_recording(published, "new/a.csv", simulate_drives("new"))
    content, with_new = file.read_bytes(), run_undisturbed_copy(published, tmp_path / "copy")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "scipy.optimize", "scipy.spatial", "scipy.stats"])
    started_at = time.monotonic()
    run_pipeline(published)
    duration_s, rng, kills = time.monotonic() - started_at, random.Random(seed), 0
    while kills < 25:
        found = read_published_tables(published)
        assert is_same(found, without) or is_same(found, with_new)
        file.unlink(missing_ok=True)
        if is_same(found, without):
            file.write_bytes(content)
        process = context.Process(target=run_pipeline, args=(published,))
        process.start()
        time.sleep(duration_s * rng.uniform(0, 1.1))
        process.kill()
        process.join()
        assert process.exitcode in (0, -9)
        kills += process.exitcode == -9
    assert start_run(published).wait() == 0
    assert_tables_equal(read_published_tables(published), with_new if file.exists() else without)


@pytest.mark.parametrize("largest_file", [0, 400_000])
def test_a_disk_that_takes_no_more(published, tmp_path, largest_file):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    before = read_published_tables(published)
    write_recording(published, "new/a.csv", simulate_drives("new"))
    expected = run_undisturbed_copy(published, tmp_path / "copy")
    result = run_command(published, "run", "--no-reports", preexec_fn=limit)
    assert result.returncode == 1
    assert "disk is full" in result.stderr
    assert "Traceback" not in result.stderr
    assert_tables_equal(read_published_tables(published), before)
    run_pipeline(published)
    assert_tables_equal(read_published_tables(published), expected)


def test_two_runs_at_once(published, tmp_path):
    write_recording(published, "new/a.csv", simulate_drives("new"))
    expected = run_undisturbed_copy(published, tmp_path / "copy")
    assert [run.wait() for run in [start_run(published), start_run(published)]] == [0, 0]
    assert_tables_equal(read_published_tables(published), expected)
