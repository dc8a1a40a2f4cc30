"""The run configuration that every step reads, and the IO manager that loads tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
import pandas as pd

from gg_pipeline.orchestration.asset_graph import ASSETS
from gg_pipeline.orchestration.history import hold_liveness_lock
from gg_pipeline.orchestration.instance import register_instance
from gg_pipeline.orchestration.namespace import Namespace
from gg_pipeline.pipeline.partitions import read_table
from gg_pipeline.storage.session import open_store


class FleetConfig(dg.Config):
    """Choices for one run. `whole_fleet` or `drivers` takes the place of its partitions."""

    whole_fleet: bool = False
    drivers: list[str] | None = None
    newcomers: bool = False
    refit: bool = False
    confirm_removals: bool = False
    reports: bool = True
    scheduler: str | None = None


def build_run_config(namespace: Namespace, **choices: Any) -> dict[str, Any]:
    """Return Dagster's run configuration for the fields of `FleetConfig` in `choices`."""
    return {"resources": {namespace.config_key: {"config": choices}}}


def build_config_resource(namespace: Namespace) -> dg.ResourceDefinition:
    """Return the resource whose value is the `FleetConfig`.

    It holds the store's lock for as long as its process executes steps, so that a second run waits.
    """

    @dg.resource(config_schema=FleetConfig.to_config_schema(), description=FleetConfig.__doc__)
    @contextmanager
    def open_fleet(context: dg.InitResourceContext) -> Iterator[FleetConfig]:
        assert context.run is not None
        assert context.instance is not None
        directory = namespace.directory
        with open_store(directory), hold_liveness_lock(directory, context.run.run_id):
            register_instance(namespace, context.instance)
            if namespace.is_manual_run(context.run):
                context.instance.add_run_tags(context.run.run_id, namespace.run_tags)
            yield FleetConfig(**context.resource_config)

    return open_fleet


class StoreIOManager(dg.IOManager):
    """Loads a committed table as a DataFrame, for an asset of the host project."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        """Refuse a value: a stage commits its tables itself, all of them at once."""
        raise TypeError(f"{context.asset_key.to_user_string()} cannot be written as an output.")

    def load_input(self, context: dg.InputContext) -> pd.DataFrame:
        """Return the rows of the requested drivers, or all rows for an unpartitioned reader."""
        table = ASSETS[context.asset_key.path[-1]].table
        assert table is not None
        is_limited = context.has_asset_partitions and context.has_partition_key
        with open_store(self._namespace.directory) as store:
            return read_table(store, table, context.asset_partition_keys if is_limited else None)
