"""Convert the cells of any format to batches of `raw_recordings`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa

from gg_pipeline.exceptions import InputError
from gg_pipeline.io.cells import (
    BoolArray,
    Cells,
    CellSource,
    FloatArray,
    IntArray,
    mask_to_indexer,
    parse_ids,
)
from gg_pipeline.io.channels import infer_acceleration_unit, read_channels, read_fix_flags
from gg_pipeline.io.content import translate_read_errors
from gg_pipeline.io.date_order import READING_SETTING
from gg_pipeline.io.headings import Heading, describe_near_misses, list_optional_roles
from gg_pipeline.io.roles import DEVICE_AXES, IDS, KMH, MPH, POSITION, VEHICLE_AXES
from gg_pipeline.io.speed_units import SPEED_UNITS, SpeedRatio, estimate_speed_ratio
from gg_pipeline.io.timestamps import Times
from gg_pipeline.io.utc_conversion import UtcConverter
from gg_pipeline.schemas.recordings import RAW_RECORDINGS
from gg_pipeline.settings import ReadingSettings

_TYPES = {field.name: field.type for field in RAW_RECORDINGS.arrow_schema}
_SAMPLE_ROW_COUNT = 500
_SETTING_SCALES = {"kmh": KMH, "mph": MPH, "mps": 1.0}


@dataclass(frozen=True)
class Recording:
    """A recording being read. `notes` is complete once `batches` is exhausted."""

    format: str
    batches: Iterator[pa.Table]
    notes: list[str]


@dataclass(frozen=True)
class ReadOptions:
    """The settings, and the `read_recording` arguments of the same names."""

    settings: ReadingSettings
    with_driver_id: bool = False
    expected_driver_id: str | None = None


@dataclass
class _Batch:
    cells: Cells
    ids: dict[str, pa.DictionaryArray]
    sources: IntArray
    """The index of each row's driver and vehicle."""
    channels: dict[str, FloatArray]
    times: Times
    utc_offsets_s: IntArray | None


def standardize_cells(
    source: CellSource, options: ReadOptions, notes: list[str]
) -> Iterator[pa.Table]:
    """Yield the batches of `source` in standard units, and append each assumption to `notes`."""
    with translate_read_errors():
        yield from _Standardizer(source, options, notes).generate_tables()
    notes[:] = dict.fromkeys(filter(None, notes))


class _Standardizer:
    """Resolves each unit once per recording, reading ahead if the first batch cannot."""

    def __init__(self, source: CellSource, options: ReadOptions, notes: list[str]) -> None:
        self._source, self._options, self._notes = source, options, notes
        self._converter = UtcConverter(source, options.settings, notes)
        self._inferred_scales: dict[str, float] = {}
        self._verified_headings: set[str] = set()

    def generate_tables(self) -> Iterator[pa.Table]:
        for batch in self.generate_batches():
            self._notes.append(_describe_unused_headings(batch.cells))
            self._scale_accelerations(batch)
            if "speed_mps" in batch.channels:
                self._scale_speed(batch)
                self._scale_limit(batch)
            yield _build_table(batch)
        self._converter.check_has_times()

    def generate_batches(self) -> Iterator[_Batch]:
        for cells in self._source():
            channels, ids = read_channels(cells, self._notes), self._read_ids(cells)
            sources = np.zeros(len(next(iter(channels.values()))), np.int64)
            for column in ids.values():
                indices = column.indices.fill_null(-1).to_numpy()
                sources = sources * (len(column.dictionary) + 1) + indices
            times, offsets_s = self._converter.convert(cells, sources, channels)
            yield _Batch(cells, ids, sources, channels, times, offsets_s)

    def _read_ids(self, cells: Cells) -> dict[str, pa.DictionaryArray]:
        ids = {role: parse_ids(cells.columns[role]) for role in IDS if role in cells.columns}
        if self._options.with_driver_id and not ids:
            raise InputError(
                "There is no driver_id or vehicle_id column to say whose rows these are. Add one, "
                "or move the file into recordings/<driver_id>/. "
                f"{describe_near_misses(cells.names, cells.headings, IDS)}".strip()
            )
        if (expected := self._options.expected_driver_id) and "driver_id" in ids:
            named = ids["driver_id"].dictionary.to_pylist()
            if others := sorted(name for name in named if name not in (None, expected)):
                self._notes.append(
                    f"The column {cells.headings['driver_id'].text!r} names "
                    f"{', '.join(repr(name[:40]) for name in others[:3])}, but the file is in the "
                    f"directory of {expected!r}, for whom all its rows count. To follow the "
                    "column, move the file directly into recordings/."
                )
        return ids

    def _scale_accelerations(self, batch: _Batch) -> None:
        headings = batch.cells.headings
        for axes in (VEHICLE_AXES, DEVICE_AXES):
            roles = [role for role in axes if role in headings and headings[role].scale is None]
            if not roles:
                continue
            names = ", ".join(repr(headings[role].text) for role in roles)
            if names not in self._inferred_scales and (
                unit := infer_acceleration_unit([batch.channels[role] for role in roles])
            ):
                self._notes.append(f"No unit is given for {names}; the values suggest {unit[0]}.")
                self._inferred_scales[names] = unit[1]
            for role in roles:
                batch.channels[role] = batch.channels[role] * self._inferred_scales.get(names, 1.0)

    def _scale_speed(self, batch: _Batch) -> None:
        heading, speed = batch.cells.headings["speed_mps"], batch.channels["speed_mps"]
        scale = heading.scale
        if scale is None and (speed > 0).any():
            if heading.text not in self._inferred_scales:
                self._inferred_scales[heading.text] = self._infer_speed_scale(batch, heading)
            scale = self._inferred_scales[heading.text]
            batch.channels["speed_mps"] = speed * scale
        if scale and heading.text not in self._verified_headings:
            self._verify_speed_scale(batch, scale, heading.text)

    def _scale_limit(self, batch: _Batch) -> None:
        """A limit that states no unit is in mph if the speed is."""
        speed, limit = (
            batch.cells.headings["speed_mps"],
            batch.cells.headings.get("speed_limit_kmh"),
        )
        speed_scale = speed.scale or self._inferred_scales.get(speed.text)
        if limit and limit.scale is None and speed_scale == MPH:
            self._notes.append(f"No unit is given for {limit.text!r}; it was taken as mph.")
            batch.channels["speed_limit_kmh"] = batch.channels["speed_limit_kmh"] * (MPH / KMH)

    def _infer_speed_scale(self, batch: _Batch, heading: Heading) -> float:
        setting_scale = _SETTING_SCALES.get(self._options.settings.speed_unit or "")
        if setting_scale and not heading.default_scales:
            return setting_scale
        ratio = _estimate_ratio(batch)
        if ratio is None and "latitude_deg" in batch.channels:
            batches = _Standardizer(self._source, self._options, []).generate_batches()
            ratio = next(filter(None, map(_estimate_ratio, batches)), None)
        for scale in filter(None, (setting_scale, *heading.default_scales)):
            if ratio and 0.8 < ratio.mps_per_unit / scale < 1.25:
                return scale
        if (
            ratio
            and (unit := ratio.find_unit())
            and (ratio.is_reliable or not heading.default_scales)
        ):
            self._notes.append(f"No unit is given for {heading.text!r}; the positions show {unit}.")
            self._verified_headings.add(heading.text)
            return SPEED_UNITS[unit]
        if heading.default_scales:
            return heading.default_scales[0]
        raise InputError(
            f"{heading.text!r} states no unit, and there are no positions that show it. Rename it "
            f"speed_kmh, speed_mph or speed_mps, or set speed_unit {READING_SETTING}."
        )

    def _verify_speed_scale(self, batch: _Batch, scale: float, heading: str) -> None:
        """A sample of rows can confirm a unit; only the whole batch can refute it."""
        middle = len(batch.sources) // 2
        for rows in (slice(middle, middle + _SAMPLE_ROW_COUNT), slice(None)):
            ratio = _estimate_ratio(batch, rows)
            if ratio and ratio.is_reliable and 0.75 < ratio.mps_per_unit < 1.3:
                self._verified_headings.add(heading)
                return
        if not ratio or not ratio.is_reliable:
            return
        self._verified_headings.add(heading)
        finding = f"the positions cover {ratio.mps_per_unit:.2f} times the distance it implies"
        if unit := ratio.find_unit(scale):
            raise InputError(
                f"{heading!r} is not in the unit stated: {finding}, so it is likely in {unit}. "
                "Correct the heading, or the [reading] section of settings.toml."
            )
        self._notes.append(f"{heading!r} looks wrong: {finding}. Check its unit and the times.")


def _describe_unused_headings(cells: Cells) -> str:
    return _describe_header(tuple(cells.names), tuple(cells.headings.items()))


@lru_cache(maxsize=256)
def _describe_header(names: tuple[str, ...], items: tuple[tuple[str, Heading], ...]) -> str:
    return describe_near_misses(names, dict(items), list_optional_roles(dict(items)))


def _estimate_ratio(batch: _Batch, rows: slice = slice(None)) -> SpeedRatio | None:
    if not batch.channels.keys() >= {*POSITION, "speed_mps"}:
        return None
    valid = mask_to_indexer(batch.times.valid[rows])
    channels = (batch.channels[role][rows][valid] for role in (*POSITION, "speed_mps"))
    return estimate_speed_ratio(batch.times.us[rows][valid], batch.sources[rows][valid], *channels)


def _build_table(batch: _Batch) -> pa.Table:
    columns, times = dict(batch.ids), batch.times
    columns["recorded_at"] = _convert_to_arrow("recorded_at", times.us, times.valid)
    for name, values in batch.channels.items():
        is_known = values >= 0 if name == "accuracy_m" else ~np.isnan(values)
        columns[name] = _convert_to_arrow(name, values, is_known)
    if batch.utc_offsets_s is not None:
        columns["utc_offset_s"] = _convert_to_arrow(
            "utc_offset_s", batch.utc_offsets_s, times.valid
        )
    if (is_satellite_fix := read_fix_flags(batch.cells, batch.channels)) is not None:
        columns["is_satellite_fix"] = pa.array(is_satellite_fix)
    if unreadable_count := batch.cells.unreadable_count:
        columns = {
            name: pa.concat_arrays([column, pa.nulls(unreadable_count, column.type)])
            for name, column in columns.items()
        }
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def _convert_to_arrow(name: str, values: FloatArray | IntArray, is_known: BoolArray) -> pa.Array:
    """Build the column `name` in its declared type, without a copy where the types agree."""
    data_type = _TYPES[name]
    data = np.ascontiguousarray(values, f"{values.dtype.kind}{data_type.byte_width}")
    validity = None if is_known.all() else pa.py_buffer(np.packbits(is_known, bitorder="little"))
    return pa.Array.from_buffers(data_type, len(data), [validity, pa.py_buffer(data)])
