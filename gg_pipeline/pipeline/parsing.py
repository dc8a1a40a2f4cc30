"""Parse a batch of recording files into shards of raw rows. This runs in the workers."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import zip_longest
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.exceptions import GGError, InputError
from gg_pipeline.pipeline.sources import RecordingFile
from gg_pipeline.schemas.assignment import VEHICLE_PREFIX
from gg_pipeline.settings import ReadingSettings
from gg_pipeline.storage.arrow_rows import repeat_text
from gg_pipeline.storage.shards import FULL_SHARD_ROWS, RAW, Shard, get_time_span
from gg_pipeline.storage.table_store import TableStore
from gg_pipeline.storage.tombstones import DriverTombstones

MAX_DRIVERS_PER_FILE = 200_000
_PREFETCH_FILE_COUNT = 8
_MAX_BUFFERED_ROWS = 8_000_000


@dataclass
class RowTally:
    """The number and the time span of some rows."""

    row_count: int = 0
    timed_row_count: int = 0
    first_at: datetime | None = None
    last_at: datetime | None = None

    def add(self, other: "RowTally") -> None:
        """Include the rows of `other`."""
        self.row_count += other.row_count
        self.timed_row_count += other.timed_row_count
        if other.first_at and other.last_at:
            self.first_at = min(other.first_at, self.first_at or other.first_at)
            self.last_at = max(other.last_at, self.last_at or other.last_at)


@dataclass
class ParsedFile:
    """The outcome of parsing one file.

    Attributes:
        is_unchanged: Its content is that of the stored rows, so it was not parsed.
        rejection: Why its rows are not used.
        tallies: Each driver's rows. Rows with no driver are under None.
        total: All its rows, those of forgotten drivers included.
        is_withheld: It holds only forgotten drivers, whom its name may identify.
    """

    path: str
    content_hash: str | None = None
    is_unchanged: bool = False
    rejection: str | None = None
    format: str | None = None
    notes: list[str] = field(default_factory=list)
    tallies: dict[str | None, RowTally] = field(default_factory=lambda: defaultdict(RowTally))
    total: RowTally = field(default_factory=RowTally)
    forgotten_row_count: int = 0
    is_withheld: bool = False


@dataclass(frozen=True)
class ParseTask:
    """A batch of files, each with its row of `file_versions` if it has been seen before."""

    files: list[tuple[RecordingFile, dict[str, Any] | None]]
    table_store: TableStore
    settings: ReadingSettings
    method: str
    tombstones: DriverTombstones
    confirm_removals: bool


def parse_files(task: ParseTask) -> tuple[list[ParsedFile], list[Shard]]:
    """Parse the task's files. One that is rejected leaves no rows in the shards returned."""
    task.table_store.require_reachable()
    writer = _ShardWriter(task.table_store)
    results = []
    for (file, known), upcoming in zip_longest(task.files, task.files[_PREFETCH_FILE_COUNT:]):
        if upcoming:
            upcoming[0].prefetch()
        results.append(_parse_file(task, file, known, writer))
    writer.flush()
    rejected_paths = {result.path for result in results if result.rejection}
    return results, RAW.remove_parts(task.table_store, writer.shards, rejected_paths)


def _parse_file(
    task: ParseTask, file: RecordingFile, known: dict[str, Any] | None, writer: "_ShardWriter"
) -> ParsedFile:
    result = ParsedFile(file.path, file.hash_content())
    is_same_content = bool(known and known["content_hash"] == result.content_hash is not None)
    if known and is_same_content and known["method"] == task.method:
        result.is_unchanged = True
        return result
    try:
        recording = file.read(task.settings)
        for driver_id, rows in _split_batches(file, recording.batches):
            timed_row_count = len(rows) - rows["recorded_at"].null_count
            tally = RowTally(len(rows), timed_row_count, *get_time_span(rows))
            result.total.add(tally)
            if driver_id in task.tombstones:
                result.forgotten_row_count += len(rows)
                continue
            result.tallies[driver_id].add(tally)
            if driver_id is not None:
                writer.add(driver_id, rows)
            if len(result.tallies) > MAX_DRIVERS_PER_FILE:
                raise InputError(f"It names over {MAX_DRIVERS_PER_FILE:,} drivers: split it.")
        result.format, result.notes = recording.format, list(recording.notes)
        if known and not is_same_content and not task.confirm_removals:
            _require_no_truncation(known, result.total)
    except InputError as error:
        result = ParsedFile(file.path, rejection=str(error))
    except (OSError, GGError):
        raise
    except Exception as error:
        result = ParsedFile(file.path, rejection=f"Parsing failed: {type(error).__name__}: {error}")
    result.tallies = dict(result.tallies)
    is_named_forgotten = (file.owner or PurePosixPath(file.path).stem) in task.tombstones
    has_forgotten = is_named_forgotten or result.forgotten_row_count > 0
    result.is_withheld = has_forgotten and not any(result.tallies)
    return result


def _require_no_truncation(known: dict[str, Any], total: RowTally) -> None:
    """Reject a file that has lost rows, unless it now covers another period altogether."""
    if total.timed_row_count >= (known["timed_row_count"] or 0):
        return
    first_at, last_at = total.first_at, total.last_at
    if not (first_at and last_at and (first_at > known["last_at"] or last_at < known["first_at"])):
        raise InputError(
            f"It has shrunk from {known['timed_row_count']:,} to {total.timed_row_count:,} "
            "readable rows, as a partial copy would."
        )


class _ShardWriter:
    """Buffers rows by driver, in bounded memory, to write shards that are as full as possible."""

    def __init__(self, table_store: TableStore) -> None:
        self.shards: list[Shard] = []
        self._table_store = table_store
        self._buffers: dict[str, list[pa.Table]] = defaultdict(list)
        self._row_counts: Counter[str] = Counter()
        self._total_row_count = 0

    def add(self, driver_id: str, rows: pa.Table) -> None:
        self._buffers[driver_id].append(rows)
        self._row_counts[driver_id] += len(rows)
        self._total_row_count += len(rows)
        if self._row_counts[driver_id] >= FULL_SHARD_ROWS:
            self._write_shard(driver_id)
        elif self._total_row_count >= _MAX_BUFFERED_ROWS:
            self.flush()

    def flush(self) -> None:
        for driver_id in list(self._buffers):
            self._write_shard(driver_id)

    def _write_shard(self, driver_id: str) -> None:
        self._total_row_count -= self._row_counts.pop(driver_id)
        rows = pa.concat_tables(self._buffers.pop(driver_id), promote_options="default")
        self.shards.append(RAW.write(self._table_store, driver_id, rows))


def _split_batches(
    file: RecordingFile, batches: Iterator[pa.Table]
) -> Iterator[tuple[str | None, pa.Table]]:
    for batch in batches:
        if not len(batch):
            continue
        rows = batch.append_column("source_file", repeat_text(file.path, len(batch)))
        if file.owner is None:
            yield from _split_by_owner(rows)
            continue
        if file.owner.startswith(VEHICLE_PREFIX):
            vehicle_ids = repeat_text(file.owner.removeprefix(VEHICLE_PREFIX), len(rows))
            rows = _drop_column(rows, "vehicle_id").append_column("vehicle_id", vehicle_ids)
        yield file.owner, _drop_column(rows, "driver_id")


def _drop_column(rows: pa.Table, name: str) -> pa.Table:
    return rows.drop_columns(name) if name in rows.schema.names else rows


def _split_by_owner(rows: pa.Table) -> Iterator[tuple[str | None, pa.Table]]:
    """A row belongs to its driver, or else to its vehicle."""
    owners = rows["driver_id"] if "driver_id" in rows.schema.names else None
    if "vehicle_id" in rows.schema.names and (owners is None or owners.null_count):
        vehicles = pc.binary_join_element_wise(
            VEHICLE_PREFIX, rows["vehicle_id"].cast(pa.string()), ""
        )
        owners = vehicles if owners is None else pc.coalesce(owners.cast(pa.string()), vehicles)
    encoded = pc.dictionary_encode(owners).unify_dictionaries().combine_chunks()
    values = [*encoded.dictionary.to_pylist(), None]
    codes = encoded.indices.fill_null(len(values) - 1).to_numpy()
    rows = _drop_column(rows, "driver_id")
    if (np.diff(codes) < 0).any():
        # A stable sort of small integers is a radix sort.
        rows = rows.take(np.argsort(codes.astype(np.min_scalar_type(len(values))), kind="stable"))
    counts = np.bincount(codes, minlength=len(values))
    for value, end, count in zip(values, np.cumsum(counts), counts, strict=True):
        if count:
            yield value, rows.slice(end - count, count)
