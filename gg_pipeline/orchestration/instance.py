"""The data directory's own Dagster instance, and the list of other instances that it ran on."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock

from gg_pipeline.exceptions import GGError
from gg_pipeline.hashing import hash_values
from gg_pipeline.orchestration.history import fail_orphaned_runs
from gg_pipeline.orchestration.internals import InstanceRef
from gg_pipeline.orchestration.namespace import Namespace
from gg_pipeline.storage.files import create_private_directory, replace_atomically
from gg_pipeline.storage.paths import DataDirectory

_CONFIG = """\
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 1
run_queue:
  dequeue_interval_seconds: 1
# Captured output would be one more copy of driver ids to erase.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
retention:
  schedule:
    purge_after_days: 90
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30
      success: 90
"""
_FIRST_RELEASE_CONFIG_LINE = "python_log_level: WARNING\nconcurrency:"


@contextmanager
def open_instance(directory: DataDirectory) -> Iterator[dg.DagsterInstance]:
    """Yield the instance in the store, created on first use, with no orphaned run in its queue."""
    if not directory.root.is_dir():
        raise GGError(f"There is no data directory at {directory.root}.")
    home = directory.dagster_home
    create_private_directory(directory.store)
    if not (home / "dagster.yaml").is_file():
        _create_instance(home)
    storage = {
        "module": "gg_pipeline.orchestration.event_log",
        "class": "PooledEventLog",
        "config": {"base_dir": str(home / "history" / "runs")},
    }
    with dg.DagsterInstance.local_temp(str(home), {"event_log_storage": storage}) as instance:
        if _FIRST_RELEASE_CONFIG_LINE in (home / "dagster.yaml").read_text("utf-8"):
            _upgrade_instance(Namespace(directory), instance)
        fail_orphaned_runs(Namespace(directory), instance)
        yield instance


def _create_instance(home: Path) -> None:
    """Build the instance beside `home` and rename it, because a partial one cannot be opened."""
    temporary_home = home.with_suffix(".draft")
    with FileLock(home.with_suffix(".lock")):
        if (home / "dagster.yaml").is_file():
            return
        for path in (temporary_home, home):
            shutil.rmtree(path, ignore_errors=True)
        temporary_home.mkdir()
        (temporary_home / "dagster.yaml").write_text(_CONFIG, "utf-8")
        with dg.DagsterInstance.from_config(str(temporary_home)) as instance:
            instance.all_instigator_state()
        temporary_home.rename(home)


def _upgrade_instance(namespace: Namespace, instance: dg.DagsterInstance) -> None:
    """Tag the runs that release 0.1 left untagged, and replace its configuration."""
    for run in instance.get_runs():
        if run.job_name in namespace.job_names or namespace.is_manual_run(run):
            instance.add_run_tags(run.run_id, namespace.run_tags)
    with replace_atomically(namespace.directory.dagster_home / "dagster.yaml") as temporary_path:
        temporary_path.write_text(_CONFIG, "utf-8")


def _get_registry_directory(directory: DataDirectory) -> Path:
    return directory.store / "dagster_instances"


def register_instance(namespace: Namespace, instance: dg.DagsterInstance) -> None:
    """Record how to open `instance` if it is a shared one, so that `gg forget` reaches it."""
    if instance.is_ephemeral:
        return
    is_own = Path(instance.root_directory).resolve() == namespace.directory.dagster_home.resolve()
    if is_own and not namespace.key_prefix:
        return
    content = json.dumps(
        {"key_prefix": namespace.key_prefix, "instance": dg.serialize_value(instance.get_ref())}
    )
    registry = _get_registry_directory(namespace.directory)
    path = registry / f"{hash_values(instance.root_directory, namespace.key_prefix)}.json"
    if not path.is_file() or path.read_text("utf-8", "replace") != content:
        create_private_directory(registry)
        with replace_atomically(path) as temporary_path:
            temporary_path.write_text(content, "utf-8")


def list_registered_instances(directory: DataDirectory) -> list[Path]:
    """Return the files that `register_instance` wrote."""
    return sorted(_get_registry_directory(directory).glob("*.json"))


def read_registered_instance(directory: DataDirectory, path: Path) -> tuple[Namespace, InstanceRef]:
    """Return the namespace and the instance reference that are recorded at `path`."""
    record = json.loads(path.read_text("utf-8"))
    reference = dg.deserialize_value(record["instance"], InstanceRef)
    return Namespace(directory, tuple(record["key_prefix"])), reference
