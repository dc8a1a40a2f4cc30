"""What a stage's function may read, and helpers for assembling its output."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.pipeline.options import RunOptions
from gg_pipeline.pipeline.sources import Source
from gg_pipeline.pipeline.stage import Stage
from gg_pipeline.pipeline.workers import Workers
from gg_pipeline.schemas.operations import TOMBSTONES
from gg_pipeline.schemas.retention import ARCHIVES
from gg_pipeline.schemas.table import Table
from gg_pipeline.settings import Settings
from gg_pipeline.storage.arrow_rows import (
    IndexedTable,
    Rows,
    conform_rows,
    convert_to_frame,
    match_trips,
    sort_rows,
)
from gg_pipeline.storage.shards import FULL_SHARD_ROWS, SAMPLES, Shard, group_shards
from gg_pipeline.storage.table_store import TableStore
from gg_pipeline.storage.tombstones import DriverTombstones


@dataclass(frozen=True)
class StageInputs:
    """The declared inputs of one call of a stage's function.

    Attributes:
        stage: The stage.
        settings: The declared settings. All others have their default values.
        options: The run's options.
        files: Where shards are read and written.
        drivers: The batch of a per-driver stage, in order.
        sources: The declared sources, by name.
        workers: For a fleet stage that has parallel work of its own.
    """

    stage: Stage
    settings: Settings
    options: RunOptions
    files: TableStore
    tables: Mapping[str, pa.Table]
    peer_tables: Mapping[str, pa.Table]
    previous_tables: Mapping[str, pa.Table]
    drivers: Sequence[str] = ()
    sources: Mapping[str, Source] = field(default_factory=dict)
    workers: Workers = field(default_factory=lambda: Workers(1))

    def read(self, table: Table) -> pa.Table:
        """Return the rows of one of the stage's `inputs`, in the order of its key."""
        return merge_archive(self.tables, table)

    def read_frame(self, table: Table) -> pd.DataFrame:
        """Return the same rows as `read`, as a DataFrame."""
        frame: pd.DataFrame = self.read(table).to_pandas(use_threads=False)
        return frame

    def read_records(self, table: Table) -> list[dict[str, Any]]:
        """Return the same rows as `read`, as dictionaries."""
        records: list[dict[str, Any]] = self.read(table).to_pylist()
        return records

    def read_peers(self, table: Table) -> pd.DataFrame:
        """Return all drivers' rows of one of the stage's `peer_inputs`."""
        frame: pd.DataFrame = merge_archive(self.peer_tables, table).to_pandas(use_threads=False)
        return frame

    def read_previous(self, table: Table) -> pa.Table:
        """Return the stage's previous output, for the drivers whose rows can be reused."""
        return self.previous_tables[table.name]

    def read_tombstones(self) -> DriverTombstones:
        """Return the forgotten drivers, for a stage that has `TOMBSTONES` as an input."""
        rows = self.read_records(TOMBSTONES)
        hashes = frozenset(row["hash"] for row in rows)
        return DriverTombstones(rows[0]["salt"] if rows else "", hashes)

    def get_shards(self) -> dict[str, list[Shard]]:
        """Return the shards to read, by driver. For a TRIP stage these are the new ones."""
        assert self.stage.shard_index is not None
        return group_shards(self.read_records(self.stage.shard_index))

    def map_samples(
        self, columns: Sequence[str], summarize: Callable[[pd.DataFrame], Mapping[Table, Rows]]
    ) -> dict[str, pa.Table]:
        """Apply `summarize` to batches of whole trips, and concatenate the results by table.

        A batch has `driver_id`, `trip_id` and `columns`, and each trip is in time order.
        """
        names, parts = ["driver_id", "trip_id", *columns], defaultdict(list)
        shards = [shard for own in self.get_shards().values() for shard in own]
        ends = np.cumsum([shard.row_count for shard in shards])
        for _, batch in groupby(zip(ends // FULL_SHARD_ROWS, shards, strict=True), itemgetter(0)):
            samples = convert_to_frame(SAMPLES.read(self.files, (each for _, each in batch), names))
            for table, rows in summarize(samples).items():
                parts[table.name].append(conform_rows(table, rows))
        return {name: pa.concat_tables(tables) for name, tables in parts.items()}

    def select_drivers(self, drivers: Sequence[str]) -> "StageInputs":
        """Return these inputs for the batch `drivers`."""
        tables, previous_tables = (
            {name: table.select_drivers(drivers) for name, table in group.items()}
            for group in self._indexed_tables
        )
        return replace(self, drivers=drivers, tables=tables, previous_tables=previous_tables)

    @cached_property
    def _indexed_tables(self) -> list[dict[str, IndexedTable]]:
        groups = self.tables, self.previous_tables
        return [{name: IndexedTable(rows) for name, rows in group.items()} for group in groups]


def merge_archive(tables: Mapping[str, pa.Table], table: Table) -> pa.Table:
    """Return `table`, with the other trips of its archive if that is among `tables` too."""
    rows = tables[table.name]
    expired = tables.get(ARCHIVES[table].name) if table in ARCHIVES else None
    if expired is None or not len(expired):
        return rows
    expired = expired.filter(pc.invert(match_trips(expired, rows)))
    return sort_rows(table, pa.concat_tables([expired, rows]))


def name_outputs(outputs: Mapping[Table, Rows]) -> dict[str, Rows]:
    """Return `outputs` by table name, as a stage returns them."""
    return {table.name: rows for table, rows in outputs.items()}


def split_by_driver(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Split `rows`, which are sorted by driver, and drop `driver_id`. Others get no rows."""
    driver_ids, rows = rows["driver_id"].to_numpy(), rows.drop(columns="driver_id")
    is_first = np.ones(len(rows), bool)
    is_first[1:] = driver_ids[1:] != driver_ids[:-1]
    starts = np.flatnonzero(is_first)
    ends = [*starts[1:], len(rows)]
    parts = {
        driver_ids[start]: rows.iloc[start:end] for start, end in zip(starts, ends, strict=False)
    }
    return defaultdict(lambda: rows.iloc[:0], parts)


def combine_driver_rows(
    results: Iterable[tuple[str, Mapping[str, pd.DataFrame]]],
) -> dict[str, pd.DataFrame]:
    """Concatenate (driver_id, frames by table name) into stage outputs with `driver_id`."""
    frames, driver_ids = defaultdict(list), defaultdict(list)
    for driver_id, tables in results:
        for name, rows in tables.items():
            if len(rows):
                frames[name].append(rows)
                driver_ids[name].append(driver_id)
    return {
        name: pd.concat(parts, ignore_index=True).assign(
            driver_id=pd.array(driver_ids[name], "str").repeat([len(part) for part in parts])
        )
        for name, parts in frames.items()
    }
