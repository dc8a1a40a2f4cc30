"""Dagster's SQLite event log, with pooled connections and batched writes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import dagster as dg
from sqlalchemy import Connection, Engine, bindparam, create_engine, event

from gg_pipeline.orchestration.internals import CHECK_TABLE, EVENT_TABLE, SqliteEventLogStorage

# The index and the most recently used runs. The UI would otherwise keep every run's file open.
_MAX_ENGINE_COUNT = 4


class PooledEventLog(SqliteEventLogStorage):
    """Use the same files as Dagster's class, which creates an engine for every statement."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._engines: dict[str, Engine] = {}
        super().__init__(*args, **kwargs)
        # The base class inspects the schema for every event.
        self.has_table = cache(self.has_table)  # type: ignore[method-assign]
        has_index_columns = self.has_asset_key_index_cols()
        self._has_asset_key_index_cols_on_connection = lambda conn: has_index_columns  # type: ignore[method-assign]

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "PooledEventLog":
        """Create the storage from its configuration."""
        return cls(inst_data=inst_data, **config_value)

    def store_event_batch(self, events: Sequence[dg.EventLogEntry]) -> None:
        """Store similar events of one run with one transaction per file."""
        kinds = {(e.run_id, e.dagster_event_type, e.get_dagster_event().asset_key) for e in events}
        _, event_type, asset_key = next(iter(kinds))
        is_check = event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION
        if len(kinds) != 1 or (asset_key is None and not is_check):
            return super().store_event_batch(events)
        rows = [self._event_to_row(each) for each in events]
        with self.run_connection(events[0].run_id) as connection:
            connection.execute(EVENT_TABLE.insert(), rows)
        with self.index_connection() as connection:
            if is_check:
                return _store_check_rows(connection, events, rows)
            # The write lock is held, so the ids rise in the order of the rows.
            inserted = connection.execute(EVENT_TABLE.insert().returning(EVENT_TABLE.c.id), rows)
            event_ids = sorted(inserted.scalars())
            self._store_asset_event_tags(connection, events, event_ids)
            return self._store_asset_event(connection, events[-1], event_ids[-1])

    @contextmanager
    def _connect(self, shard: str) -> Iterator[Connection]:
        if shard not in self._initialized_dbs:
            with super()._connect(shard):
                pass  # Creates the shard's tables.
        with self._db_lock:
            engine = self._engines.pop(shard, None) or self._create_engine(shard)
            self._engines[shard] = engine
            if len(self._engines) > _MAX_ENGINE_COUNT:
                self._engines.pop(next(iter(self._engines))).dispose()
            with engine.begin() as connection:
                yield connection

    def _create_engine(self, shard: str) -> Engine:
        engine = create_engine(self.conn_string_for_shard(shard), connect_args={"timeout": 60})
        # With a write-ahead log, a power cut may then lose the last events but never the file.
        event.listen(engine, "connect", lambda c, _: c.execute("PRAGMA synchronous = NORMAL"))
        return engine

    def dispose(self) -> None:
        """Close the connections."""
        for engine in self._engines.values():
            engine.dispose()
        super().dispose()


def _store_check_rows(
    connection: Connection, events: Sequence[dg.EventLogEntry], event_rows: list[dict[str, Any]]
) -> None:
    """Insert the evaluations in `events`, in place of the rows that their run had planned."""
    key_names, rows = ("asset_key", "check_name", "run_id", "partition"), []
    for entry, event_row in zip(events, event_rows, strict=True):
        evaluation = entry.get_dagster_event().asset_check_evaluation_data
        target = evaluation.target_materialization_data
        rows.append(
            {
                "asset_key": evaluation.asset_key.to_string(),
                "check_name": evaluation.check_name,
                "run_id": entry.run_id,
                "partition": evaluation.partition,
                "execution_status": "SUCCEEDED" if evaluation.passed else "FAILED",
                "evaluation_event": event_row["event"],
                "evaluation_event_timestamp": event_row["timestamp"],
                "materialization_event_storage_id": target and target.storage_id,
            }
        )
    is_same = [CHECK_TABLE.c[name].is_not_distinct_from(bindparam(name)) for name in key_names]
    connection.execute(CHECK_TABLE.delete().where(*is_same), rows)
    connection.execute(CHECK_TABLE.insert(), rows)
