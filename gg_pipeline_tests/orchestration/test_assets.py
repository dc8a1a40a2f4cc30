"""The asset graph on a real instance."""

import time
from types import SimpleNamespace

import dagster as dg
import pytest

from gg_pipeline import build_definitions, preprocessing
from gg_pipeline.orchestration import history, sensors
from gg_pipeline.orchestration.instance import open_instance
from gg_pipeline.orchestration.namespace import Namespace
from gg_pipeline.pipeline.graph import get_stage
from gg_pipeline.schemas.catalog import PUBLISHED
from gg_pipeline_tests.data_directories import (
    BOLDNESS,
    add_trips,
    create_data_directory,
    run_query,
    simulate_drives,
    write_recording,
)
from gg_pipeline_tests.orchestration.instances import (
    QUIET,
    SensorTicker,
    assert_ui_matches_warehouse,
    execute_request,
    find_outdated_assets,
    get_partition_statuses,
    materialize_assets,
    request_nightly_run,
)

PER_DRIVER = [
    "raw_recordings",
    "cleaned_accelerations",
    "driver_features",
    "driver_gmms",
    "scores",
    "hotspots",
]
RISKS = "SELECT driver_id, risk_index FROM scores"


@pytest.fixture
def instance(published):
    with open_instance(published) as opened:
        yield opened


@pytest.fixture
def definitions(published):
    return build_definitions(published.root)


def test_every_published_table_is_a_described_asset():
    from gg_pipeline.definitions import defs

    dg.Definitions.validate_loadable(defs)
    graph = defs.resolve_asset_graph()
    for table in PUBLISHED:
        asset = graph.get(dg.AssetKey(table.name))
        assert table.description in asset.description
        assert [c.name for c in asset.metadata["dagster/column_schema"].columns] == table.names
        assert asset.key in graph.get(dg.AssetKey("warehouse")).parent_keys
    for name in [*PER_DRIVER, "safe_area", "risk_groups"]:
        assert graph.get(dg.AssetKey(name)).check_keys
        assert graph.get(dg.AssetKey(name)).is_partitioned == (name in PER_DRIVER)
    assert graph.get(dg.AssetKey("recordings_directory")).is_external


@pytest.mark.slow
def test_a_command_run_is_shown_as_a_job_run_is(gg, published, definitions, instance):
    assert gg(published, "run")[0] == 0
    assert_ui_matches_warehouse(definitions, instance, published)
    assert [(r.job_name, r.is_success) for r in instance.get_runs()] == [("assess_fleet", True)]


@pytest.mark.slow
def test_a_first_run_on_one_shared_file_leaves_only_real_partitions(tmp_path):
    directory = create_data_directory(tmp_path, drivers={})
    write_recording(directory, "all.csv", simulate_drives("a").assign(driver_id="a"))
    definitions = build_definitions(tmp_path)
    with open_instance(directory) as instance:
        request = request_nightly_run(definitions, instance)
        assert execute_request(definitions, instance, "assess_fleet", request).success
        assert instance.get_dynamic_partitions("drivers") == ["a"]


def get_check_outcomes(instance, asset_name, check_name):
    key = dg.AssetCheckKey(dg.AssetKey(asset_name), check_name)
    records = instance.event_log_storage.get_asset_check_execution_history(key, 100)
    return {record.partition: record.status.value for record in reversed(records)}


@pytest.mark.slow
def test_a_failed_driver_is_red_until_repaired(gg, published, definitions, instance):
    file = published.recordings / "bold/second.csv"
    content = file.read_bytes()
    file.write_bytes(b"")
    assert gg(published, "run")[0] == 0
    add_trips(published, "brisk")
    assert gg(published, "run", "--driver", "brisk")[0] == 0
    expected = dict.fromkeys(BOLDNESS, "MATERIALIZED") | {"bold": "FAILED"}
    for name in PER_DRIVER:
        assert get_partition_statuses(definitions, instance, name) == expected
    (observed,) = instance.fetch_observations(dg.AssetKey("scores"), 5).records
    assert "bold/second.csv" in observed.asset_observation.description
    outcomes = get_check_outcomes(instance, "raw_recordings", "every_file_was_read")
    assert outcomes == dict.fromkeys(BOLDNESS, "SUCCEEDED") | {"bold": "FAILED"}

    file.write_bytes(content)
    gg(published, "run")
    assert_ui_matches_warehouse(definitions, instance, published)
    outcomes = get_check_outcomes(instance, "raw_recordings", "every_file_was_read")
    assert set(outcomes.values()) == {"SUCCEEDED"}


def test_the_sensor_waits_for_files_to_settle_and_retries_a_bounded_number_of_times(
    published, definitions, instance, monkeypatch
):
    ticker, now = SensorTicker(definitions, instance, "new_drivers"), time.time()

    def list_requested_drivers(after_s):
        monkeypatch.setattr(time, "time", lambda: now + after_s)
        return [request.partition_key for request in ticker.evaluate_tick()]

    write_recording(published, "new/a.csv", simulate_drives("new")[:500])
    assert list_requested_drivers(0) == []
    write_recording(published, "new/a.csv", simulate_drives("new"))
    assert [list_requested_drivers(s) for s in (40, 50, 80, 90)] == [[], [], ["new"], []]
    retries = [key for s in range(200, 5000, 200) for key in list_requested_drivers(s)]
    assert retries == ["new"] * (sensors.MAX_ATTEMPT_COUNT - 1)


def test_only_our_own_run_with_no_process_is_failed(published, instance, monkeypatch):
    namespace, started = Namespace(published), dg.DagsterRunStatus.STARTED
    monkeypatch.setitem(history._IDLE_TIMEOUT_S, started, -1)
    monkeypatch.setattr(history, "_UNLOCKED_FILE_TIMEOUT_S", -1)
    runs = [
        instance.add_run(dg.DagsterRun("job", status=started, tags=tags))
        for tags in (namespace.run_tags, namespace.run_tags, {})
    ]
    with history.hold_liveness_lock(published, runs[1].run_id):
        history.fail_orphaned_runs(namespace, instance)
    statuses = [instance.get_run_by_id(run.run_id).status.value for run in runs]
    assert statuses == ["FAILURE", "STARTED", "STARTED"]


def build_fleet_job():
    return build_definitions(None).resolve_job_def("assess_fleet")


@pytest.mark.slow
def test_what_the_ui_calls_current_is_what_was_published(
    published, definitions, instance, monkeypatch
):
    def run_nightly():
        request = request_nightly_run(definitions, instance)
        return execute_request(definitions, instance, "assess_fleet", request)

    def list_changed_drivers(before):
        return sorted(driver for driver, _ in set(run_query(published.warehouse, RISKS)) - before)

    def assert_unpublished_is_stale(before):
        assert list_changed_drivers(before) == []
        assert find_outdated_assets(definitions, instance)
        assert publisher.evaluate_tick() == []

    def break_stage(patch, name, error):
        def raise_error(_):
            raise error

        raise_error.__name__ = name
        patch.setitem(vars(get_stage(name)), "function", raise_error)

    publisher = SensorTicker(definitions, instance, "stale_assets")
    assert run_nightly().success
    assert_ui_matches_warehouse(definitions, instance, published)

    # A terminated run.
    risks = set(run_query(published.warehouse, RISKS))
    add_trips(published, "bold")
    with monkeypatch.context() as patch:
        break_stage(patch, "summarize_groups", dg.DagsterExecutionInterruptedError())
        assert not run_nightly().success
    assert_unpublished_is_stale(risks)
    assert ("warehouse", None) in find_outdated_assets(definitions, instance)

    # A failed step, and its re-execution.
    with monkeypatch.context() as patch:
        break_stage(patch, "summarize_groups", RuntimeError("injected"))
        failed = run_nightly()
    assert_unpublished_is_stale(risks)
    monkeypatch.setenv("GG_DATA", str(published.root))
    options = dg.ReexecutionOptions.from_failure(failed.run_id, instance)
    job = dg.reconstructable(build_fleet_job)
    with dg.execute_job(job, instance, reexecution_options=options) as result:
        assert result.success
    assert "bold" in list_changed_drivers(risks)
    assert_ui_matches_warehouse(definitions, instance, published)

    # Single assets.
    for name, driver in [("safe_area", None), ("driver_gmms", "brisk"), ("scores", "calm-1")]:
        risks = set(run_query(published.warehouse, RISKS))
        if driver:
            add_trips(published, driver)
        assert materialize_assets(definitions, instance, [name], driver, driver).success
        assert list_changed_drivers(risks) == []
        assert publisher.execute_tick() == [True]
        assert not driver or list_changed_drivers(risks) == [driver]
        assert_ui_matches_warehouse(definitions, instance, published)

    # A scattered backfill, which Dagster splits into a run per range.
    risks = set(run_query(published.warehouse, RISKS))
    for driver in BOLDNESS:
        (published.recordings / driver / "first.csv").unlink()
    for driver in ("bold", "calm-2"):
        assert materialize_assets(definitions, instance, PER_DRIVER, driver, driver).success
    assert publisher.execute_tick() == [True]
    assert list_changed_drivers(risks) == ["bold", "calm-2"]
    assert_ui_matches_warehouse(definitions, instance, published)

    # The new-driver sensor, and a night.
    risks = set(run_query(published.warehouse, RISKS))
    write_recording(published, "new/a.csv", simulate_drives("new"))
    admitter, now = SensorTicker(definitions, instance, "new_drivers"), time.time()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now - 60)
        assert admitter.evaluate_tick() == []
    assert admitter.execute_tick() == [True]
    assert list_changed_drivers(risks) == ["new"]
    assert_ui_matches_warehouse(definitions, instance, published)
    assert run_nightly().success
    assert_ui_matches_warehouse(definitions, instance, published)
    assert publisher.evaluate_tick() == []


@pytest.mark.slow
def test_a_backfill_fails_for_a_failed_driver_and_logs_the_cause(
    gg, published, definitions, instance, monkeypatch
):
    gg(published, "run", "--no-reports")
    add_trips(published, "bold")
    monkeypatch.setattr(preprocessing, "clean_rows", lambda *_: 1 / 0)
    names = ["assigned_rows", "raw_recordings", "cleaned_accelerations"]
    result = materialize_assets(definitions, instance, names, "bold", "brisk")
    assert not result.success
    statuses = get_partition_statuses(definitions, instance, "cleaned_accelerations")
    assert (statuses["bold"], statuses["brisk"]) == ("FAILED", "MATERIALIZED")
    messages = [entry.user_message for entry in instance.all_logs(result.run_id)]
    assert any("'bold': The stage clean_recordings failed" in message for message in messages)


@pytest.mark.slow
def test_materialize_all_publishes_once_and_each_of_its_runs_logs_its_assets(
    published, definitions, instance, monkeypatch
):
    job = definitions.resolve_implicit_global_asset_job_def()
    everything = SimpleNamespace(asset_selection=list(job.asset_layer.executable_asset_keys))
    monkeypatch.setattr(instance, "get_backfill", lambda _: everything)
    publisher, key = SensorTicker(definitions, instance, "stale_assets"), dg.AssetKey("safe_area")

    def execute_backfill_run():
        tags = {"dagster/backfill": "all"}
        run_id = job.execute_in_process(QUIET, instance, asset_selection=[key], tags=tags).run_id
        assert instance.get_latest_materialization_event(key).run_id == run_id

    add_trips(published, "bold")
    execute_backfill_run()
    assert publisher.execute_tick() == [True]
    assert ("recordings/bold/third.csv",) in run_query(
        published.warehouse, "SELECT path FROM recording_files"
    )
    # The run was planned before the sensor's run logged the asset.
    monkeypatch.setattr(instance, "get_latest_planned_materialization_info", lambda _: None)
    execute_backfill_run()
    assert not any("whole_fleet" in str(each.run_config) for each in publisher.evaluate_tick())
