"""Export the published tables, whole or for one driver or period."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from gg_pipeline import risk
from gg_pipeline.exceptions import InputError
from gg_pipeline.pipeline.partitions import list_known_drivers
from gg_pipeline.pipeline.periods import Period, compute_local_times
from gg_pipeline.privacy import POSITION_COLUMNS
from gg_pipeline.schemas import catalog, events, inputs, operations, scores, spatial, speeding
from gg_pipeline.schemas.table import Table
from gg_pipeline.schemas.trips import TRIPS
from gg_pipeline.settings import Settings
from gg_pipeline.storage.arrow_rows import conform_rows
from gg_pipeline.storage.database import SHARD_INDEXES, PublishedTables, quote_literal
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.store import Store
from gg_pipeline.visualization.map_layers import OPENSTREETMAP_ATTRIBUTION

_WORKBOOK_TABLES = (
    scores.SCORES,
    scores.GROUP_SCORES,
    scores.PERIOD_SCORES,
    events.EVENTS,
    speeding.SPEEDING_EVENTS,
    speeding.DRIVER_SPEEDING,
    TRIPS,
    spatial.HOTSPOTS,
    events.APPLIED_ADJUSTMENTS,
    operations.DRIVER_STATUS,
)
_PERIOD_COLUMNS = ("started_at", "recorded_at", "week", "month")


@dataclass(frozen=True)
class Export:
    """A selection from the published tables in `store`, whose lock the caller holds."""

    directory: DataDirectory
    store: Store
    period: Period
    driver_id: str | None
    scores_only: bool

    def __post_init__(self) -> None:
        if self.driver_id is not None and self.driver_id not in list_known_drivers(self.store):
            raise InputError(f"There is no driver {self.driver_id!r}. `gg scores` lists the ids.")

    def write_database(self, path: Path) -> int:
        """Write a self-contained DuckDB file. Return the number of tables."""
        tables, published = self._list_tables(), PublishedTables.open(self.directory)
        is_filtered = self.period or self.driver_id is not None
        replacements = {
            table: conform_rows(table, self._read_rows(table))
            for table in tables
            if is_filtered and table not in SHARD_INDEXES
        }
        published.write_database(
            path,
            tables,
            copy_samples=True,
            replacements=replacements,
            sample_condition=self._build_sample_condition(published),
        )
        return len(tables)

    def write_workbook(self, path: Path) -> int:
        """Write a workbook without samples or private positions. Return the number of tables."""
        from gg_pipeline.reports.workbook import write_workbook

        tables = [table for table in self._list_tables() if table not in SHARD_INDEXES]
        others = tables if self.driver_id is not None or self.scores_only else []
        by_name = {table.name: table for table in tables}
        ordered = [by_name[table.name] for table in _WORKBOOK_TABLES if table.name in by_name]
        sheets = {table: self._build_sheet(table) for table in (*ordered, *others)}
        write_workbook(path, sheets, self._describe_selection())
        return len(sheets)

    def _list_tables(self) -> list[Table]:
        """Leave out the tables that the selection cannot be applied to."""
        tables = list(catalog.WITHOUT_PLACE_OR_TIME if self.scores_only else catalog.PUBLISHED)
        if self.driver_id is not None:
            tables = [table for table in tables if table.has_driver_id]
        if self.period:
            undated = (scores.SCORES.name, inputs.DRIVERS.name)
            tables = [t for t in tables if t.name in undated or {*_PERIOD_COLUMNS} & {*t.names}]
        return tables

    def _read_rows(self, table: Table) -> pd.DataFrame:
        if self.period and table.name == scores.SCORES.name:
            settings = Settings.read(self.directory.settings)
            rows = self.period.score_drivers(self.store, settings.risk)[table.names]
        else:
            rows = self.period.select_rows(self.store.read_frame(table))
        return rows if self.driver_id is None else rows[rows["driver_id"] == self.driver_id]

    def _build_sample_condition(self, published: PublishedTables) -> str:
        conditions = ["true"]
        if self.driver_id is not None:
            conditions.append(f"driver_id = {quote_literal(self.driver_id)}")
        # A raw row with a position has no offset, so the driver's usual one is used.
        local_date = f"""make_timestamp(epoch_us(recorded_at) + 1000000::BIGINT * coalesce(
            utc_offset_s,
            (SELECT mode(trips.utc_offset_s) FROM ({published.build_select(TRIPS)}) AS trips
                WHERE trips.driver_id = samples.driver_id),
            0))::DATE"""
        for operator, day in ((">=", self.period.start), ("<=", self.period.end)):
            if day:
                conditions.append(f"{local_date} {operator} DATE '{day}'")
        return " AND ".join(conditions)

    def _build_sheet(self, table: Table) -> pd.DataFrame:
        rows = self._read_rows(table).copy()
        if table.name == scores.SCORES.name and self.driver_id is None:
            rows = risk.rank_drivers(rows)[["rank", *table.names]]
        if "near_trip_end" in rows:
            private_columns = rows.columns.intersection(
                [*POSITION_COLUMNS, "name", "intersection_id"]
            )
            for name in private_columns:
                rows[name] = rows[name].mask(rows["near_trip_end"].to_numpy(bool))
        if "started_at" in rows:
            rows.insert(table.names.index("started_at"), "local_time", compute_local_times(rows))
        if table.has_driver_id and table is not inputs.DRIVERS and not self.scores_only:
            drivers = self.store.read_frame(inputs.DRIVERS).set_index("driver_id")
            drivers = drivers.dropna(axis=1, how="all").add_prefix("driver_")
            for name in drivers.columns[::-1]:
                index = list(rows.columns).index("driver_id") + 1
                rows.insert(index, name, rows["driver_id"].map(drivers[name]))
        return rows

    def _describe_selection(self) -> dict[str, str]:
        facts = {
            "Exported": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            "Drivers": self.driver_id or "All",
            "From": str(self.period.start or "The first trip"),
            "To": str(self.period.end or "The last trip"),
            "Times": "UTC, except local_time.",
            "Positions": "Blank near the ends of a driver's trips. A DuckDB export has every row.",
        }
        if self.directory.is_simulated:
            facts["Data"] = "Simulated."
        if any(self.store.read(spatial.ROAD_SEGMENTS)["is_openstreetmap"].to_pylist()):
            facts["Streets and limits"] = OPENSTREETMAP_ATTRIBUTION
        return facts
