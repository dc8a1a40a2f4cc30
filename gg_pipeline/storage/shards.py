"""Tables that are too large to rewrite, stored as a few immutable shards per driver."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.schemas.assignment import VEHICLE_PREFIX
from gg_pipeline.schemas.operations import RAW_SHARDS, SAMPLE_SHARDS
from gg_pipeline.schemas.recordings import CLEANED_ACCELERATIONS, RAW_RECORDINGS
from gg_pipeline.schemas.table import Table
from gg_pipeline.storage.arrow_rows import match_values, repeat_text
from gg_pipeline.storage.table_store import TableStore

FULL_SHARD_ROWS = 400_000
SMALL_SHARD_ROWS = 50_000
_DICTIONARY_TYPE = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class Shard:
    """One file of one driver's rows: a row of a shard index."""

    driver_id: str
    file: str
    row_count: int
    first_at: datetime | None
    last_at: datetime | None
    parts: list[str]


def group_shards(index_rows: Iterable[Mapping[str, Any]]) -> dict[str, list[Shard]]:
    """Group the rows of a shard index by driver, keeping their order."""
    shards: dict[str, list[Shard]] = {}
    for row in index_rows:
        shards.setdefault(row["driver_id"], []).append(Shard(**row))
    return shards


def get_time_span(rows: pa.Table) -> tuple[datetime | None, datetime | None]:
    """Return the earliest and the latest `recorded_at` in `rows`."""
    span = pc.min_max(rows["recorded_at"]).as_py()
    return span["min"], span["max"]


@dataclass(frozen=True)
class ShardedTable:
    """A sharded table whose rows are added and removed by `part_column`: a file, or a trip."""

    table: Table
    index: Table
    part_column: str

    def write(self, files: TableStore, driver_id: str, rows: pa.Table) -> Shard:
        """Store some of a driver's rows as one shard. Columns that `rows` lacks are null."""
        rows = rows.unify_dictionaries().combine_chunks()
        given = dict(zip(rows.schema.names, rows.columns, strict=True))
        given["driver_id"] = repeat_text(driver_id.removeprefix(VEHICLE_PREFIX), len(rows))
        columns = {}
        for field in self.table.arrow_schema:
            kind = _DICTIONARY_TYPE if field.type == pa.string() else field.type
            column = given.get(field.name)
            columns[field.name] = pa.nulls(len(rows), kind) if column is None else column.cast(kind)
        rows = pa.table(columns)
        parts = pc.unique(rows[self.part_column]).to_pylist()
        return Shard(driver_id, files.put(rows), len(rows), *get_time_span(rows), parts)

    def write_subset(self, files: TableStore, driver_id: str, rows: pa.Table) -> Shard:
        """Store rows filtered from a shard, without the dictionary entries of removed rows."""
        for index, field in enumerate(rows.schema):
            if field.type == _DICTIONARY_TYPE and field.name != "driver_id":
                rows = rows.set_column(index, field.name, rows[index].cast(pa.string()))
        return self.write(files, driver_id, rows)

    def read(
        self, files: TableStore, shards: Iterable[Shard], columns: Sequence[str] | None = None
    ) -> pa.Table:
        """Concatenate the rows of `shards`."""
        tables = [files.get(shard.file, columns) for shard in shards]
        if not tables:
            return self.table.arrow_schema.empty_table().select(columns or self.table.names)
        return pa.concat_tables(tables)

    def read_sorted(
        self, files: TableStore, shards: Sequence[Shard], columns: Sequence[str] | None = None
    ) -> pa.Table:
        """Concatenate `shards`, with their parts in order and each part's rows contiguous."""
        rows = self.read(files, shards, columns)
        if any(a.last_at and b.first_at and a.last_at >= b.first_at for a, b in pairwise(shards)):
            parts = self.read(files, shards, [self.part_column])[self.part_column]
            return rows.take(pc.sort_indices(parts.cast(pa.string())))
        return rows

    def remove_parts(
        self, files: TableStore, shards: Iterable[Shard], parts: Collection[str]
    ) -> list[Shard]:
        """Return `shards` without `parts`, rewriting only those that lose some of their rows."""
        remaining = []
        for shard in shards:
            kept_parts = [part for part in shard.parts if part not in parts]
            if len(kept_parts) == len(shard.parts):
                remaining.append(shard)
            elif kept_parts:
                rows = files.get(shard.file)
                rows = rows.filter(match_values(rows[self.part_column], kept_parts))
                remaining.append(self.write_subset(files, shard.driver_id, rows))
        return remaining

    def compact_shards(self, files: TableStore, shards: Sequence[Shard]) -> list[Shard]:
        """Merge small shards, so that nightly additions do not accumulate as files."""
        compacted = [shard for shard in shards if shard.row_count >= SMALL_SHARD_ROWS]
        groups: list[list[Shard]] = [[]]
        for shard in shards:
            if shard.row_count < SMALL_SHARD_ROWS:
                if sum(member.row_count for member in groups[-1]) >= FULL_SHARD_ROWS:
                    groups.append([])
                groups[-1].append(shard)
        for group in groups:
            if len(group) > 1:
                rows = self.read_sorted(files, group)
                compacted.append(self.write(files, group[0].driver_id, rows))
            else:
                compacted.extend(group)
        return compacted


RAW = ShardedTable(RAW_RECORDINGS, RAW_SHARDS, "source_file")
SAMPLES = ShardedTable(CLEANED_ACCELERATIONS, SAMPLE_SHARDS, "trip_id")
