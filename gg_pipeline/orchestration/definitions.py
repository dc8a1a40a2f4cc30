"""All of Dagster's definitions for a data directory."""

from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from gg_pipeline.orchestration import jobs, resources, sensors
from gg_pipeline.orchestration.assets import build_assets
from gg_pipeline.orchestration.namespace import Namespace
from gg_pipeline.settings import Settings
from gg_pipeline.storage.paths import DataDirectory


def build_definitions(
    data_directory: Path | str | None,
    key_prefix: str | Sequence[str] | None = None,
    upstream: dg.AssetKey | str | Sequence[str] | None = None,
) -> dg.Definitions:
    """Return the assets, jobs, schedule and sensors, to load alone or with `Definitions.merge`.

    Args:
        data_directory: The data directory; None for `$GG_DATA`, else `./data`.
        key_prefix: A prefix for the asset keys and all other names, if the host has the same ones.
        upstream: The key of an asset that writes into `recordings/`.
    """
    directory = DataDirectory.locate(data_directory)
    namespace = Namespace(
        directory,
        (key_prefix,) if isinstance(key_prefix, str) else tuple(key_prefix or ()),
        None if upstream is None else dg.AssetKey.from_coercible(upstream),
    )
    settings = Settings.read(directory.settings).operations
    fleet_job, drivers_job = jobs.build_jobs(namespace)
    return dg.Definitions(
        assets=build_assets(namespace),
        jobs=[fleet_job, drivers_job],
        schedules=[jobs.build_schedule(namespace, fleet_job, settings)],
        sensors=[
            sensors.build_new_driver_sensor(namespace, drivers_job, settings),
            sensors.build_stale_assets_sensor(namespace, drivers_job),
        ],
        resources={
            namespace.config_key: resources.build_config_resource(namespace),
            namespace.io_manager_key: resources.StoreIOManager(namespace),
        },
    )


def build_standalone_definitions() -> dg.Definitions:
    """Return the definitions of a project that has no others, and so may choose the executor.

    With the default executor, each step of a manual run would start a process of its own.
    """
    executor = dg.Definitions(executor=dg.in_process_executor)
    return dg.Definitions.merge(build_definitions(None), executor)
