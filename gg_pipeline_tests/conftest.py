import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # As the command does: the imports alone create a million objects.


@pytest.fixture(scope="session", autouse=True)
def _one_thread_per_test_process():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def real_data():
    """The directory of public recordings, which is kept outside the repository."""
    beside = Path(__file__).parents[2] / "shared" / "data"
    directory = Path(os.environ.get("GG_REAL_DATA", beside))
    if not directory.is_dir():
        absent = pytest.fail if os.environ.get("CI") else pytest.skip
        absent(f"no real recordings at {directory}; set GG_REAL_DATA")
    return directory


@pytest.fixture(scope="session")
def _published_once(tmp_path_factory):
    from gg_pipeline_tests.data_directories import create_data_directory, run_pipeline

    directory = create_data_directory(tmp_path_factory.mktemp("fleet") / "data")
    run_pipeline(directory)
    return directory


@pytest.fixture
def published(_published_once, tmp_path):
    """A test's own copy of a four-driver simulated fleet, after a full run."""
    from gg_pipeline_tests.data_directories import copy_data_directory

    return copy_data_directory(_published_once, tmp_path / "data")


@pytest.fixture
def gg(monkeypatch, capsys):
    """Invoke the command in this process. Return its exit code, output and errors."""
    from gg_pipeline import cli

    def invoke(directory, *arguments):
        data = ["--data", str(directory.root)] if directory else []
        monkeypatch.setattr(sys, "argv", ["gg", *map(str, arguments), *data])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return invoke
