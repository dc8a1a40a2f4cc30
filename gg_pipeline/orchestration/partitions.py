"""Keep the `drivers` partitions equal to the known drivers, and read a run's partitions."""

from collections.abc import Collection

import dagster as dg

from gg_pipeline.orchestration.internals import (
    ASSET_PARTITION_RANGE_END_TAG,
    ASSET_PARTITION_RANGE_START_TAG,
    PARTITION_NAME_TAG,
)
from gg_pipeline.orchestration.namespace import Namespace
from gg_pipeline.storage.tombstones import DriverTombstones

_PLACEHOLDER_KEY = "(no driver yet)"


def list_partitions(namespace: Namespace, instance: dg.DagsterInstance) -> list[str]:
    """Return the partition keys in insertion order, which ranges follow."""
    return list(instance.get_dynamic_partitions(namespace.qualify_name("drivers")))


def add_partitions(
    namespace: Namespace, instance: dg.DagsterInstance, drivers: Collection[str]
) -> None:
    """Add a partition for each of `drivers` who has none."""
    if new_keys := sorted(set(drivers).difference(list_partitions(namespace, instance))):
        instance.add_dynamic_partitions(namespace.qualify_name("drivers"), new_keys)


def delete_other_partitions(
    namespace: Namespace, instance: dg.DagsterInstance, drivers: Collection[str], run_id: str
) -> None:
    """Delete the partitions that are not in `drivers`, unless another active run names them."""
    if obsolete_keys := set(list_partitions(namespace, instance)).difference(drivers):
        for record in namespace.list_active_runs(instance):
            if record.dagster_run.run_id != run_id:
                obsolete_keys -= set(record.dagster_run.tags.values())
        for key in obsolete_keys:
            instance.delete_dynamic_partition(namespace.qualify_name("drivers"), key)


def select_run_partition_key(
    namespace: Namespace, instance: dg.DagsterInstance, drivers: Collection[str] = ()
) -> str:
    """Return a partition to list a job's run under: one of `drivers`, if any has a partition.

    Dagster executes partitioned assets only in a run that names a partition. The run's
    configuration says whom it covers, and the key gets no event of its own.
    """
    tombstones = DriverTombstones.read(namespace.directory)
    keys = set(list_partitions(namespace, instance))
    candidates = [*sorted(keys.intersection(drivers)), *sorted(keys - {_PLACEHOLDER_KEY})]
    key = next((key for key in candidates if key not in tombstones), _PLACEHOLDER_KEY)
    if key not in keys:
        add_partitions(namespace, instance, [key])
    return key


def get_run_partitions(
    namespace: Namespace, instance: dg.DagsterInstance, run: dg.DagsterRun
) -> frozenset[str] | None:
    """Return the partitions that `run` names, in a range of either direction; None for no tags."""
    start = run.tags.get(ASSET_PARTITION_RANGE_START_TAG) or run.tags.get(PARTITION_NAME_TAG)
    end = run.tags.get(ASSET_PARTITION_RANGE_END_TAG, start)
    if start is None:
        return None
    keys = list_partitions(namespace, instance)
    if start not in keys or end not in keys:
        return frozenset({start})
    first_index, last_index = sorted([keys.index(start), keys.index(end)])
    return frozenset(keys[first_index : last_index + 1])
