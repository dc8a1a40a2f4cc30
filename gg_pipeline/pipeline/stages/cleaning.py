"""The stage that cleans the stretches of recording whose rows have changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gg_pipeline import preprocessing
from gg_pipeline.pipeline.stage import Partitioning, Stage, StageOutputs
from gg_pipeline.pipeline.stage_inputs import StageInputs, combine_driver_rows, split_by_driver
from gg_pipeline.pipeline.stretches import (
    Mask,
    RawRowReader,
    Stretches,
    convert_to_microseconds,
    select_rows,
)
from gg_pipeline.schemas import operations as tables
from gg_pipeline.schemas.preprocessing import CLEANED_TRIPS
from gg_pipeline.settings import CleaningSettings
from gg_pipeline.storage.arrow_rows import convert_to_frame
from gg_pipeline.storage.shards import RAW, SAMPLES, Shard, group_shards
from gg_pipeline.storage.table_store import TableStore

_FILE_COLUMNS = ["driver_id", "path", "version", "first_at", "last_at"]
_CONTEXT_US = preprocessing.MAX_CLOCK_OFFSET_S * 1_000_000


def clean_recordings(inputs: StageInputs) -> StageOutputs:
    """Compute one G-G point per second of driving, free of duplicates, bad fixes and offsets."""
    file_rows = inputs.read(tables.FILE_ROWS)
    cleaned_file_rows = inputs.read_previous(tables.CLEANED_FILE_ROWS)
    both = pa.concat_tables([file_rows, cleaned_file_rows]).select(_FILE_COLUMNS).to_pandas()
    changed = both.drop_duplicates(keep=False).dropna().sort_values("driver_id")
    changed_files, raw_shards = split_by_driver(changed), inputs.get_shards()
    old_shards = group_shards(inputs.read_previous(tables.SAMPLE_SHARDS).to_pylist())
    old_trips, old_accounting = (
        split_by_driver(inputs.read_previous(table).to_pandas())
        for table in (CLEANED_TRIPS, tables.STRETCH_ACCOUNTING)
    )
    shards: list[Shard] = []

    def clean_drivers() -> Iterator[tuple[str, dict[str, pd.DataFrame]]]:
        for driver_id, driver_shards in raw_shards.items():
            cleaner = _DriverCleaner(
                inputs.files, inputs.settings.cleaning, driver_id, driver_shards
            )
            if driver_id in old_accounting:
                old = _Output(
                    old_shards.get(driver_id, []), old_trips[driver_id], old_accounting[driver_id]
                )
                cleaner.update(old, changed_files[driver_id])
            else:
                cleaner.clean_all()
            shards.extend(SAMPLES.compact_shards(inputs.files, cleaner.shards))
            yield from ((driver_id, frames) for frames in cleaner.frames)

    return {
        **combine_driver_rows(clean_drivers()),
        tables.SAMPLE_SHARDS.name: [vars(shard) for shard in shards],
        tables.CLEANED_FILE_ROWS.name: file_rows,
    }


@dataclass(frozen=True)
class _Output:
    shards: list[Shard]
    trips: pd.DataFrame
    accounting: pd.DataFrame


@dataclass
class _DriverCleaner:
    """Accumulates one driver's sample shards, trips and accounting.

    A stretch's result depends on its own rows and, where it repeats a drive under another clock,
    on the stretches within `_CONTEXT_US` of it.
    """

    files: TableStore
    settings: CleaningSettings
    driver_id: str
    raw_shards: Sequence[Shard]
    shards: list[Shard] = field(default_factory=list)
    frames: list[dict[str, pd.DataFrame]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._gap_us = int(self.settings.trip_gap_s * 1e6)
        self._reader = RawRowReader(self.files, self.raw_shards)
        times = RAW.read(self.files, self.raw_shards, ["recorded_at"])["recorded_at"]
        self._stretches = Stretches.from_times(convert_to_microseconds(times), self._gap_us)
        if times.null_count:
            untimed = pa.table({"recorded_at": pa.nulls(times.null_count, times.type)})
            cleaned = preprocessing.clean_rows(convert_to_frame(untimed), self.settings)
            self.frames.append({tables.STRETCH_ACCOUNTING.name: cleaned.accounting})

    def clean_all(self) -> None:
        for batch in self._stretches.iterate_batches():
            self._add_cleaned(self._clean_with_context(batch), batch)

    def update(self, old: _Output, changed_files: pd.DataFrame) -> None:
        """Clean the stretches that `changed_files` can affect, and keep `old` for the others."""
        stretches = self._stretches
        first_us, last_us = (
            convert_to_microseconds(changed_files[c]) for c in ("first_at", "last_at")
        )
        is_changed = stretches.find_near(first_us, last_us, self._gap_us)
        first_us = np.concatenate([first_us, stretches.first_us[is_changed]])
        last_us = np.concatenate([last_us, stretches.last_us[is_changed]])
        is_affected = is_changed | stretches.find_near(first_us, last_us, _CONTEXT_US)
        for batch in stretches[is_affected].iterate_batches():
            cleaned = self._clean_with_context(batch)
            # A neighbour of the changed rows is rewritten only if its accounting differs.
            accounts = [
                rows[self._contains(batch, rows["stretch_started_at"])]
                for rows in (old.accounting, cleaned.accounting)
            ]
            differing = pd.concat(accounts).drop_duplicates(keep=False)
            times_us = convert_to_microseconds(differing["stretch_started_at"])
            is_changed |= stretches.find_near(times_us, times_us, self._gap_us // 3)
            self._add_cleaned(cleaned, batch[stretches[is_changed].contains(batch.first_us)])
        kept = stretches[~is_changed]
        is_kept = self._contains(kept, old.trips["started_at"])
        self.shards += SAMPLES.remove_parts(
            self.files, old.shards, set(old.trips["trip_id"][~is_kept])
        )
        self._add_frames(old.trips, old.accounting, kept)

    def _contains(self, stretches: Stretches, times: "pd.Series[Any]") -> Mask:
        return stretches.contains(convert_to_microseconds(times), self._gap_us // 3)

    def _clean_with_context(self, batch: Stretches) -> preprocessing.CleaningResult:
        context = self._stretches.find_near(batch.first_us, batch.last_us, _CONTEXT_US)
        rows = self._reader.read_stretches(self._stretches[context])
        return preprocessing.clean_rows(rows, self.settings)

    def _add_cleaned(self, cleaned: preprocessing.CleaningResult, targets: Stretches) -> None:
        self._add_frames(cleaned.trips, cleaned.accounting, targets)
        samples = pa.Table.from_pandas(cleaned.samples, preserve_index=False, nthreads=1)
        if len(samples):
            samples = select_rows(samples, targets, self._gap_us // 3)
        if len(samples):
            self.shards.append(SAMPLES.write(self.files, self.driver_id, samples))

    def _add_frames(
        self, trips: pd.DataFrame, accounting: pd.DataFrame, targets: Stretches
    ) -> None:
        is_accounted = self._contains(targets, accounting["stretch_started_at"])
        self.frames.append(
            {
                CLEANED_TRIPS.name: trips[self._contains(targets, trips["started_at"])],
                tables.STRETCH_ACCOUNTING.name: accounting[is_accounted],
            }
        )


CLEAN_RECORDINGS = Stage(
    clean_recordings,
    version=1,
    group="recordings",
    inputs=(tables.RAW_SHARDS, tables.FILE_ROWS),
    outputs=(
        tables.SAMPLE_SHARDS,
        CLEANED_TRIPS,
        tables.STRETCH_ACCOUNTING,
        tables.CLEANED_FILE_ROWS,
    ),
    partitioning=Partitioning.DRIVER,
    settings=("cleaning",),
    cost_s=(0.02, 0.6),
)
