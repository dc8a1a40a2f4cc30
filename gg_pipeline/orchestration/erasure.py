"""Erase a driver from every Dagster instance that the data directory's definitions ran on.

Dagster has no call for this, and copies partition keys into many tables. Our events for the
driver's partition are deleted. Any other row of ours that names the driver is redacted, because it
may hold other drivers' history.
"""

import json
import re
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as sql

from gg_pipeline.exceptions import GGError
from gg_pipeline.orchestration import internals
from gg_pipeline.orchestration.instance import (
    list_registered_instances,
    open_instance,
    read_registered_instance,
)
from gg_pipeline.orchestration.namespace import Namespace
from gg_pipeline.schemas.assignment import ASSIGNED_FILE_ROWS
from gg_pipeline.storage.paths import DataDirectory

_REPLACEMENT = "(forgotten)"
_PARTITION_TAGS = (
    internals.PARTITION_NAME_TAG,
    internals.ASSET_PARTITION_RANGE_START_TAG,
    internals.ASSET_PARTITION_RANGE_END_TAG,
)
# Other JSON fields are Dagster's own, and may equal an id such as `1` or `scores` by chance.
_ID_FIELDS = {
    *_PARTITION_TAGS, "drivers", "subset", "partition", "partition_key", "partition_keys",
    "partition_names", "last_submitted_partition_name", "start", "end",
}  # fmt: skip
_TEXT_FIELDS = {
    "message",
    "user_message",
    "description",
    "text",
    "first_step_failure_event_message",
}


class DriverRedactor:
    """Replaces one driver id in Dagster's serialized JSON."""

    def __init__(self, driver_id: str) -> None:
        self.driver_id = driver_id
        escaped_forms = {driver_id, repr(driver_id)[1:-1], json.dumps(driver_id)[1:-1]}
        self._pattern = re.compile(
            rf"(?<![\w-])({'|'.join(map(re.escape, escaped_forms))})(?![\w-])"
        )
        # The longest part that no escaping changes, by which SQL narrows the rows to parse.
        self.search_text = max(re.findall(r"[A-Za-z0-9 ._-]*", driver_id), key=len)

    def redact_json(self, serialized: str) -> str:
        """Return `serialized` without the id. Unaffected input is returned unchanged."""
        document = json.loads(serialized)
        redacted = self._redact_value(document, "")
        return serialized if redacted == document else json.dumps(redacted)

    def _redact_value(self, value: Any, field: str) -> Any:
        if isinstance(value, dict):
            is_set = value.keys() & {"__set__", "__frozenset__"}
            return {k: self._redact_value(v, field if is_set else k) for k, v in value.items()}
        if isinstance(value, list):
            return [self._redact_value(item, field) for item in value]
        if not isinstance(value, str):
            return value
        if field in _TEXT_FIELDS:
            return self._pattern.sub(_REPLACEMENT, value)
        if field in _ID_FIELDS:
            return _REPLACEMENT if value == self.driver_id else value
        try:
            return self.redact_json(value) if value.startswith('{"') else value
        except ValueError:
            return value


def list_recorded_drivers(directory: DataDirectory) -> set[str]:
    """Return the drivers in the history of the data directory's own instance."""
    if not directory.dagster_home.is_dir():
        return set()
    with open_instance(directory) as instance:
        key = Namespace(directory).get_asset_key(ASSIGNED_FILE_ROWS.name)
        return set(instance.get_materialized_partitions(key))


def erase_from_dagster(directory: DataDirectory, driver_id: str) -> None:
    """Remove the partition and history of `driver_id` from the own and all shared instances.

    Raises:
        GGError: An instance could not be reached. The others have been erased.
    """
    redactor, failures = DriverRedactor(driver_id), []
    if directory.dagster_home.is_dir():
        with open_instance(directory) as instance:
            _erase_from_instance(Namespace(directory), instance, redactor)
    for path in list_registered_instances(directory):
        try:
            namespace, reference = read_registered_instance(directory, path)
            if _was_deleted(reference):
                path.unlink()
                continue
            with dg.DagsterInstance.from_ref(reference) as instance:
                _erase_from_instance(namespace, instance, redactor)
        except Exception as error:
            failures.append(f"{path} ({str(error).strip().partition(chr(10))[0]})")
    if failures:
        raise GGError(
            f"Cannot erase the driver from the Dagster instance in {', '.join(failures)}. Run this "
            "command again where the instance is reachable, or delete that file if it is gone."
        )


def _was_deleted(reference: internals.InstanceRef) -> bool:
    """Return whether SQLite files are gone, which opening the instance would create again."""
    base_directory = reference.event_storage_data and reference.event_storage_data.config_dict.get(
        "base_dir"
    )
    return isinstance(base_directory, str) and not Path(base_directory).is_dir()


def _erase_from_instance(
    namespace: Namespace, instance: dg.DagsterInstance, redactor: DriverRedactor
) -> None:
    instance.delete_dynamic_partition(namespace.qualify_name("drivers"), redactor.driver_id)
    # A manual run is tagged only once it starts.
    tag_filters = [namespace.run_tags, *({tag: redactor.driver_id} for tag in _PARTITION_TAGS)]
    runs = [run for tags in tag_filters for run in instance.get_runs(dg.RunsFilter(tags=tags))]
    run_ids = {run.run_id for run in runs if namespace.owns_run(run)}
    changed_files = _erase_from_events(namespace, instance, redactor, run_ids)
    changed_files |= _erase_from_runs(namespace, instance, redactor, run_ids)
    changed_files |= _erase_from_ticks(namespace, instance, redactor)
    for path in sorted(filter(None, changed_files)):
        _remove_deleted_pages(path)


def _erase_from_events(
    namespace: Namespace, instance: dg.DagsterInstance, redactor: DriverRedactor, run_ids: set[str]
) -> set[str | None]:
    keys = [key.to_string() for key in namespace.asset_keys]
    events, checks, assets = internals.EVENT_TABLE, internals.CHECK_TABLE, internals.ASSET_TABLE
    with internals.connect_to_events(instance) as connection:
        # A host's job may have executed our steps. Only those steps' events are ours.
        is_own_asset = events.c.asset_key.in_(keys)
        query = sql.select(events.c.run_id, events.c.step_key).where(is_own_asset).distinct()
        steps = [step for step in connection.execute(query) if step.run_id]
        is_own_check = checks.c.asset_key.in_(keys)
        connection.execute(
            checks.delete().where(is_own_check, checks.c.partition == redactor.driver_id)
        )
        _redact_column(connection, checks.c.evaluation_event, is_own_check, redactor)
        is_own_record = assets.c.asset_key.in_(keys)
        _redact_column(connection, assets.c.last_materialization, is_own_record, redactor)
        connection.execute(assets.update().where(is_own_record).values(cached_status_data=None))
    is_own_step = events.c.step_key.in_({step.step_key for step in steps})
    files = set()
    for run_id in run_ids | {step.run_id for step in steps}:
        is_own = sql.and_(
            events.c.run_id == run_id, sql.true() if run_id in run_ids else is_own_step
        )
        # SQLite storage has each asset event twice: in the run's file and in the index.
        for shard in (run_id, None):
            with internals.connect_to_events(instance, shard) as connection:
                is_partition = events.c.partition == redactor.driver_id
                connection.execute(events.delete().where(is_own, is_partition))
                _redact_column(connection, events.c.event, is_own, redactor)
                files.add(_get_sqlite_path(connection))
    return files


def _erase_from_runs(
    namespace: Namespace, instance: dg.DagsterInstance, redactor: DriverRedactor, run_ids: set[str]
) -> set[str | None]:
    runs, tags, backfills = internals.RUN_TABLE, internals.RUN_TAG_TABLE, internals.BACKFILL_TABLE
    with internals.connect_to_runs(instance) as connection:
        is_own = runs.c.run_id.in_(run_ids)
        _redact_column(connection, runs.c.run_body, is_own, redactor)
        is_partition = runs.c.partition == redactor.driver_id
        connection.execute(runs.update().where(is_own, is_partition).values(partition=_REPLACEMENT))
        is_partition_tag = tags.c.key.in_(_PARTITION_TAGS) & (tags.c.value == redactor.driver_id)
        connection.execute(
            tags.update()
            .where(tags.c.run_id.in_(run_ids), is_partition_tag)
            .values(value=_REPLACEMENT)
        )
    backfill_ids = [
        backfill.backfill_id
        for backfill in instance.get_backfills()
        if backfill.job_name in namespace.job_names
        or (backfill.asset_selection and set(backfill.asset_selection) <= namespace.asset_keys)
    ]
    with internals.connect_to_runs(instance) as connection:
        _redact_column(connection, backfills.c.body, backfills.c.key.in_(backfill_ids), redactor)
        return {_get_sqlite_path(connection)}


def _erase_from_ticks(
    namespace: Namespace, instance: dg.DagsterInstance, redactor: DriverRedactor
) -> set[str | None]:
    names = set(map(namespace.qualify_name, ("nightly", "new_drivers", "stale_assets")))
    states = instance.all_instigator_state()
    selector_ids = [state.selector_id for state in states if state.instigator_name in names]
    ticks = internals.TICK_TABLE
    with internals.connect_to_ticks(instance) as connection:
        is_own = ticks.c.selector_id.in_(selector_ids)
        _redact_column(connection, ticks.c.tick_body, is_own, redactor)
        return {_get_sqlite_path(connection)}


def _redact_column(
    connection: sql.Connection,
    column: sql.Column[Any],
    condition: sql.ColumnElement[bool],
    redactor: DriverRedactor,
) -> None:
    """Redact the JSON in `column`, in the rows that meet `condition`."""
    table = column.table
    may_match = column.contains(redactor.search_text, autoescape=True)
    rows: Iterable[Any] = connection.execute(
        sql.select(table.c.id, column).where(condition, may_match)
    ).all()
    for row_id, serialized in rows:
        if (redacted := redactor.redact_json(serialized)) != serialized:
            connection.execute(
                table.update().where(table.c.id == row_id).values({column: redacted})
            )


def _get_sqlite_path(connection: sql.Connection) -> str | None:
    return connection.engine.url.database if connection.dialect.name == "sqlite" else None


def _remove_deleted_pages(path: str) -> None:
    """Rewrite a SQLite file, whose free pages and write-ahead log still hold the old rows."""
    with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
        database.execute("VACUUM")
        is_blocked, *_ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_blocked:
        raise GGError(f"{path} is in use. Stop the Dagster UI, then run `gg forget` again.")
