"""The pipeline from Python: the same stages as `gg run`, in memory and without Dagster."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from gg_pipeline import classification, io
from gg_pipeline.exceptions import InputError
from gg_pipeline.pipeline import sources
from gg_pipeline.pipeline.executor import run_all_stages
from gg_pipeline.pipeline.graph import TABLES
from gg_pipeline.pipeline.options import RunOptions
from gg_pipeline.pipeline.partitions import read_table
from gg_pipeline.pipeline.periods import Period
from gg_pipeline.pipeline.reference import parse_reference, pin_reference, read_reference
from gg_pipeline.pipeline.run import Run, open_workers
from gg_pipeline.risk import Reference, rank_drivers
from gg_pipeline.schemas import catalog, operations, spatial
from gg_pipeline.schemas.scores import SCORES
from gg_pipeline.settings import OperationSettings, ReadingSettings, Settings
from gg_pipeline.storage.arrow_rows import repeat_text
from gg_pipeline.storage.store import Store

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_HISTORIES = (operations.SCORE_HISTORY, operations.REFERENCE_HISTORY)
_TABLES = {table.name: table for table in catalog.PUBLISHED if table not in _HISTORIES}
_POINT_TABLES = (spatial.INTERSECTIONS, spatial.HOTSPOTS, spatial.FLEET_HOTSPOTS)
_ONLY_DRIVER = "driver"
_DISPLAYED_COLUMNS = [
    "driver_id",
    "score",
    "score_low",
    "score_high",
    "recent_score",
    "risk_level",
    "main_pattern",
]


class Assessment(Mapping[str, pd.DataFrame]):
    """The warehouse's tables, as `assessment.scores` or `assessment["scores"]`.

    Tables of locations are GeoDataFrames in WGS 84.
    """

    def __init__(self, store: Store, settings: Settings, period: Period) -> None:
        self.settings = settings
        self._store, self._period = store, period
        self._frames: dict[str, pd.DataFrame] = {}

    @property
    def reference(self) -> Reference | None:
        """What the scores were measured against. Pass it to `assess` to score others alike."""
        return parse_reference(self._store.read(operations.REFERENCE))

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._frames:
            self._frames[name] = self._read_frame(name)
        return self._frames[name]

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in _TABLES:
            raise AttributeError(f"An assessment has no table {name!r}.")
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_TABLES)

    def __len__(self) -> int:
        return len(_TABLES)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *_TABLES]

    def __repr__(self) -> str:
        return f"<Assessment: {len(self.scores)} of {len(self.driver_status)} drivers scored>"

    def _repr_html_(self) -> str:
        """Show the head of the ranking and the names of the tables in a notebook."""
        ranking = rank_drivers(self.scores).set_index("rank")[_DISPLAYED_COLUMNS]
        table = ranking.to_html(max_rows=20, float_format="{:.1f}".format, na_rep="")
        return f"<b>{html.escape(repr(self)[1:-1])}</b>{table}<p>Tables: {', '.join(self)}</p>"

    def _read_frame(self, name: str) -> pd.DataFrame:
        table = _TABLES.get(name) or TABLES[name]
        if self._period and table is SCORES:
            return self._period.score_drivers(self._store, self.settings.risk)[SCORES.names]
        frame = self._period.select_rows(read_table(self._store, table))
        if table not in _POINT_TABLES:
            return frame
        import geopandas as gpd

        points = gpd.points_from_xy(frame["longitude_deg"], frame["latitude_deg"])
        return gpd.GeoDataFrame(frame, geometry=points, crs="EPSG:4326")


def assess(
    recordings: pd.DataFrame,
    *,
    roads: "GeoDataFrame | Path | str | None" = None,
    crashes: pd.DataFrame | None = None,
    ratings: pd.DataFrame | None = None,
    speed_signs: pd.DataFrame | None = None,
    assignments: pd.DataFrame | None = None,
    drivers: pd.DataFrame | None = None,
    adjustments: pd.DataFrame | None = None,
    start: date | str | None = None,
    end: date | str | None = None,
    reference: Reference | Path | str | None = None,
    settings: Settings | Mapping[str, Any] | None = None,
) -> Assessment:
    """Assess a fleet.

    Args:
        recordings: Rows with the recording columns. Without `driver_id` or `vehicle_id`, they are
            one driver's.
        roads: Street lines or junction points, or the path of a map.
        crashes: As in `crashes.csv`.
        ratings: As in `ratings.csv`.
        speed_signs: As in `speed_signs.csv`.
        assignments: As in `assignments.csv`.
        drivers: As in `drivers.csv`.
        adjustments: As in `adjustments.csv`.
        start: The first local date of the driving that `scores`, trips, events and trends cover.
            The reference and the other tables still rest on all of `recordings`.
        end: The last such date.
        reference: An earlier assessment's, or a file from `gg reference export`, to score against.
        settings: The sections of `settings.toml`, as nested dictionaries.

    Raises:
        InputError: No row of the recordings can be used.
        SettingsError: A setting is wrong.
    """
    if not isinstance(settings, Settings):
        settings = Settings.from_mapping(settings or {})
    period = Period(_parse_date(start, "start"), _parse_date(end, "end"))
    files = [sources.RecordingFile("recordings", None, partial(_read_recordings, recordings))]
    values = {
        sources.RECORDINGS: lambda: files,
        sources.ROADS: [Path(roads)] if isinstance(roads, Path | str) else roads,
        sources.CRASHES: crashes,
        sources.RATINGS: ratings,
        sources.SPEED_SIGNS: speed_signs,
        sources.ASSIGNMENTS: assignments,
        sources.DRIVERS: drivers,
        sources.ADJUSTMENTS: adjustments,
    }
    store = Store()
    if reference is not None:
        if not isinstance(reference, Reference):
            reference = read_reference(Path(reference))
        pin_reference(store, reference)
    run_sources = {name: sources.Source(value) for name, value in values.items()}
    with open_workers(settings.operations, show_progress=False, in_memory=True) as workers:
        run_all_stages(Run(store, settings, run_sources, workers, RunOptions()))
    return Assessment(store, settings, period)


def compare(
    table: pd.DataFrame | Path | str,
    label: str,
    group: str | None = None,
    *,
    progress: bool = False,
) -> classification.Comparison:
    """Compare the classifiers on a table of features. `.models` is as `style_models`.

    Args:
        table: One row per case, or the path of such a table.
        label: The column of classes.
        group: Rows that share a value of this column, such as a driver, are held out together.
        progress: Show progress on standard error.
    """
    rows = table if isinstance(table, pd.DataFrame) else io.read_table(Path(table))
    with open_workers(OperationSettings(), show_progress=progress) as workers:
        return classification.compare_classifiers(rows, label, group, workers.map)


def _parse_date(value: date | str | None, name: str) -> date | None:
    try:
        return None if value is None else date.fromisoformat(str(value)[:10])
    except ValueError:
        raise InputError(f"{name}={value!r} is not a date such as '2025-06-03'.") from None


def _read_recordings(frame: pd.DataFrame, settings: ReadingSettings) -> io.Recording:
    def add_driver_id(batch: pa.Table) -> pa.Table:
        if {"driver_id", "vehicle_id"} & {*batch.schema.names}:
            return batch
        return batch.append_column("driver_id", repeat_text(_ONLY_DRIVER, len(batch)))

    recording = io.read_frame(frame, settings)
    return replace(recording, batches=map(add_driver_id, recording.batches))
