"""Execute jobs on a real instance, and read back what its UI would show."""

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from gg_pipeline.orchestration.asset_graph import ASSETS
from gg_pipeline_tests.data_directories import run_query

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialize_assets(definitions, instance, names, first=None, last=None):
    """Do what the UI's Materialize button does, for the partitions from `first` to `last`."""
    tags = {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}
    return definitions.resolve_implicit_global_asset_job_def().execute_in_process(
        QUIET,
        instance,
        asset_selection=[dg.AssetKey(name) for name in names],
        tags=tags if first else {},
        raise_on_error=False,
    )


def execute_request(definitions, instance, job_name, request):
    return definitions.resolve_job_def(job_name).execute_in_process(
        request.run_config | QUIET, instance, request.partition_key, raise_on_error=False
    )


def request_nightly_run(definitions, instance, name="nightly"):
    repository = definitions.get_repository_def()
    context = dg.build_schedule_context(instance, repository_def=repository)
    return definitions.resolve_schedule_def(name)(context)


class SensorTicker:
    """Evaluates a sensor, and keeps its cursor from one tick to the next."""

    def __init__(self, definitions, instance, name):
        self.definitions, self.instance, self.name, self.cursor = definitions, instance, name, None

    def evaluate_tick(self):
        context = dg.build_sensor_context(self.instance, self.cursor, definitions=self.definitions)
        result = self.definitions.resolve_sensor_def(self.name)(context)
        self.cursor = result.cursor or self.cursor
        return result.run_requests or []

    def execute_tick(self):
        return [
            execute_request(self.definitions, self.instance, "score_drivers", request).success
            for request in self.evaluate_tick()
        ]


def get_partition_statuses(definitions, instance, name):
    node = definitions.resolve_asset_graph().get(dg.AssetKey(name))
    keys = instance.get_dynamic_partitions("drivers")
    statuses = instance.get_status_by_partition(node.key, keys, node.partitions_def)
    return {key: status and status.value for key, status in statuses.items()}


def find_outdated_assets(definitions, instance):
    """Return the (asset, partition) pairs that Dagster shows as stale or never materialized."""
    resolver = CachingStaleStatusResolver(
        instance, definitions.resolve_asset_graph(), LoadingContextForTest(instance)
    )
    return {
        (name, partition)
        for name, asset in ASSETS.items()
        for partition in (
            instance.get_dynamic_partitions("drivers") if asset.is_partitioned else [None]
        )
        if resolver.get_status(dg.AssetKey(name), partition).value != "FRESH"
    }


def get_latest_metadata(instance, name, partition=None):
    records_filter = dg.AssetRecordsFilter(
        dg.AssetKey(name), asset_partitions=partition and [partition]
    )
    (record,) = instance.fetch_materializations(records_filter, 1).records
    return {key: entry.value for key, entry in record.asset_materialization.metadata.items()}


def assert_ui_matches_warehouse(definitions, instance, directory):
    """Assert that nothing is stale or failed, and that all metadata is that of published rows."""
    assert find_outdated_assets(definitions, instance) == set()
    drivers = [d for (d,) in run_query(directory.warehouse, "SELECT driver_id FROM driver_status")]
    assert sorted(instance.get_dynamic_partitions("drivers")) == sorted(drivers)
    tables = run_query(directory.warehouse, "SELECT table_name FROM information_schema.tables")
    for (name,) in tables:
        if not ASSETS[name].is_partitioned:
            count = get_latest_metadata(instance, name)["dagster/row_count"]
            assert run_query(directory.warehouse, f"SELECT count(*) FROM {name}") == [(count,)]
            continue
        assert set(get_partition_statuses(definitions, instance, name).values()) == {"MATERIALIZED"}
        sql = f"SELECT driver_id, count(*) FROM {name} GROUP BY 1"
        counts = dict(run_query(directory.warehouse, sql))
        for driver in drivers:
            count = get_latest_metadata(instance, name, driver)["dagster/partition_row_count"]
            assert count == counts.get(driver, 0), (name, driver)
    for driver, score in run_query(directory.warehouse, "SELECT driver_id, score FROM scores"):
        assert get_latest_metadata(instance, "scores", driver)["score"] == round(score, 1)
    assert get_latest_metadata(instance, "warehouse") == {
        "snapshot": directory.warehouse.resolve().name
    }
