"""The definitions merged into another project, on that project's instance."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest

from gg_pipeline import build_definitions
from gg_pipeline_tests.data_directories import add_settings, add_trips, run_query
from gg_pipeline_tests.orchestration.instances import QUIET, execute_request, request_nightly_run
from gg_pipeline_tests.orchestration.servers import find_free_port

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Found version mismatch")]


@dg.asset
def scores():
    return 1


@dg.asset
def downloads():
    raise AssertionError("The pipeline ran an asset of the host.")


@dg.asset(ins={"rows": dg.AssetIn(["gg", "scores"])})
def score_lookup(rows: pd.DataFrame):
    return rows.set_index("driver_id")["score"].to_dict()


def build_host_definitions():
    host = dg.Definitions([scores, downloads, score_lookup], executor=dg.multiprocess_executor)
    return dg.Definitions.merge(host, build_definitions(None, "gg", upstream="downloads"))


def build_multiprocess_job():
    job = build_host_definitions().resolve_job_def("gg_assess_fleet")
    return job.with_executor_def(dg.multiprocess_executor)


@pytest.fixture
def postgres_url():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = "postgres" if os.geteuid() == 0 else None
    port = find_free_port()
    with tempfile.TemporaryDirectory() as root:
        if user:
            shutil.chown(root, user)

        def run_program(name, *arguments):
            command = [programs / name, "-D", root, *arguments]
            subprocess.run(command, check=True, user=user, cwd=root, stdout=subprocess.DEVNULL)

        run_program("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--no-sync")
        run_program("pg_ctl", "-w", "-o", f"-h 127.0.0.1 -p {port} -k {root}", "start")
        yield f"postgresql+psycopg2://test@127.0.0.1:{port}/postgres"
        run_program("pg_ctl", "-w", "-m", "immediate", "stop")


@pytest.fixture(params=["sqlite", "postgres"])
def instance(request, published, tmp_path, monkeypatch):
    monkeypatch.setenv("GG_DATA", str(published.root))
    config = "telemetry:\n  enabled: false\n"
    if request.param == "postgres":
        url = request.getfixturevalue("postgres_url")
        config += f"storage:\n  postgres:\n    postgres_url: {url}\n"
    (tmp_path / "host").mkdir()
    (tmp_path / "host/dagster.yaml").write_text(config)
    with dg.DagsterInstance.from_config(str(tmp_path / "host")) as opened:
        yield opened


def test_the_schedule_publishes_and_leaves_the_host_alone(gg, published, instance):
    add_settings(published, "keep_runs = 1")
    definitions, statuses = build_host_definitions(), dg.DagsterRunStatus
    host_runs = [
        instance.add_run(dg.DagsterRun("host_job", status=status))
        for status in [statuses.SUCCESS] * 29 + [statuses.STARTED]
    ]
    snapshot = published.warehouse.resolve()
    add_trips(published, "bold")
    request = request_nightly_run(definitions, instance, "gg_nightly")
    assert execute_request(definitions, instance, "gg_assess_fleet", request).success
    assert published.warehouse.resolve() != snapshot
    assert instance.get_runs(dg.RunsFilter(job_name="host_job"))[::-1] == host_runs
    assert instance.get_latest_materialization_event(scores.key) is None

    job = definitions.resolve_implicit_global_asset_job_def()
    result = job.execute_in_process(QUIET, instance, asset_selection=[score_lookup.key])
    expected = run_query(published.warehouse, "SELECT driver_id, score FROM scores")
    assert result.asset_value(score_lookup.key) == dict(expected)

    assert gg(published, "forget", "calm-2", "--yes")[0] == 0
    assert "calm-2" not in instance.get_dynamic_partitions("gg_drivers")
    assert "calm-2" not in instance.get_materialized_partitions(dg.AssetKey(["gg", "scores"]))


@pytest.mark.parametrize("instance", ["sqlite"], indirect=True)
def test_the_multiprocess_executor_publishes(published, instance):
    snapshot = published.warehouse.resolve()
    add_trips(published, "bold")
    request = request_nightly_run(build_host_definitions(), instance, "gg_nightly")
    preloaded = {"forkserver": {"preload_modules": [__name__, "gg_pipeline.definitions"]}}
    config = request.run_config | QUIET | {"execution": {"config": {"start_method": preloaded}}}
    job, tags = dg.reconstructable(build_multiprocess_job), {"dagster/partition": "bold"}
    instance.add_dynamic_partitions("gg_drivers", ["bold"])
    with dg.execute_job(job, instance, config, tags) as result:
        assert result.success
    assert published.warehouse.resolve() != snapshot
