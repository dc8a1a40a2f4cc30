"""Decide which trips a TRIP stage reads, and which of its earlier rows are kept."""

from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.pipeline.stage import Stage
from gg_pipeline.pipeline.stage_inputs import StageInputs
from gg_pipeline.schemas.operations import SAMPLE_SHARDS
from gg_pipeline.schemas.table import Table
from gg_pipeline.storage.arrow_rows import filter_rows, match_trips, match_values
from gg_pipeline.storage.store import Store


class TripReuse:
    """Shards are immutable, so rows computed from one stay valid while the method is equal."""

    def __init__(
        self, store: Store, stage: Stage, drivers: Collection[str], reusable: Collection[str]
    ) -> None:
        """Plan for the stale `drivers`, of whom `reusable` were computed by the same method."""
        self._store = store
        records = store.read(stage.partition_table, reusable)
        read_files = pc.list_flatten(records["shard_files"]).to_pylist()
        shards = store.read(SAMPLE_SHARDS, drivers)
        is_read = match_values(shards["file"], read_files)
        self._new_shards = shards.filter(pc.invert(is_read))
        read_shards = shards.filter(is_read).combine_chunks()
        owners = read_shards["driver_id"].take(pc.list_parent_indices(read_shards["parts"]))
        trip_ids = pc.list_flatten(read_shards["parts"])
        self._kept_trips = pa.table({"driver_id": owners, "trip_id": trip_ids})
        self.shard_files: dict[str, list[str]] = {}
        for row in shards.select(["driver_id", "file"]).to_pylist():
            self.shard_files.setdefault(row["driver_id"], []).append(row["file"])

    def limit_to_new_shards(self, inputs: StageInputs) -> StageInputs:
        """Return `inputs` with only the shards that the stage has not read."""
        return replace(inputs, tables={**inputs.tables, SAMPLE_SHARDS.name: self._new_shards})

    def select_kept_rows(self, table: Table, drivers: Collection[str], new: pa.Table) -> pa.Table:
        """Return the rows of `drivers` in `table` whose trips are unchanged and not `new`."""
        if not len(self._kept_trips):
            return new.slice(0, 0)
        kept_trips = self._kept_trips.filter(pc.invert(match_trips(self._kept_trips, new)))
        rows = self._store.read(table, drivers)
        return filter_rows(rows, match_trips(rows, kept_trips))
