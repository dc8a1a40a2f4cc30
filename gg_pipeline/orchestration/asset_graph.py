"""Derive the assets and their dependencies from the stage declarations."""

from dataclasses import dataclass

from gg_pipeline.pipeline import sources
from gg_pipeline.pipeline.graph import STAGES, get_producer
from gg_pipeline.pipeline.stage import Stage
from gg_pipeline.schemas.catalog import PUBLISHED
from gg_pipeline.schemas.table import Table
from gg_pipeline.storage.database import SHARD_INDEXES

WAREHOUSE = "warehouse"
REPORTS = "reports"
# Each partition costs an event whenever it changes, so only these are partitioned, together with
# the per-driver tables that they read: otherwise one driver's data would mark all others stale.
_PARTITIONED_NAMES = {
    "raw_recordings",
    "cleaned_accelerations",
    "driver_features",
    "driver_gmms",
    "scores",
    "hotspots",
    "style_features",
}
_PUBLISHED_BY_STORED = {SHARD_INDEXES.get(table, table): table for table in PUBLISHED}


@dataclass(frozen=True)
class Asset:
    """An asset, before it is given a key.

    Attributes:
        name: The last part of its key.
        step: The name of the step that materializes it.
        table: The table that it is named after, if any.
        stored_tables: The tables whose content makes up its data version. A stage's working
            tables go with its first asset, so that they need no events of their own.
        dependencies: The names of the assets that its stage reads.
        sources: The input files and directories that its stage reads.
        is_partitioned: Whether it has a partition per driver.
        code_version: Its stage's version.
    """

    name: str
    step: str
    table: Table | None
    stored_tables: tuple[Table, ...]
    dependencies: frozenset[str]
    sources: tuple[str, ...] = ()
    is_partitioned: bool = False
    code_version: str = "1"


def list_step_assets(step: str) -> list[Asset]:
    """Return the assets that the step called `step` materializes."""
    return [asset for asset in ASSETS.values() if asset.step == step]


def get_source_name(source: str) -> str:
    """Return the name of the external asset for an input file or directory."""
    return source.replace(".", "_") if "." in source else f"{source}_directory"


def _get_public_table(stored_table: Table) -> Table:
    return _PUBLISHED_BY_STORED.get(stored_table, stored_table)


def _find_partitioned_tables() -> set[Table]:
    tables: set[Table] = set()
    for stage in reversed(STAGES):
        if not stage.is_per_driver and sources.RECORDINGS not in stage.sources:
            tables.difference_update(stage.outputs)
        elif outputs := tables.intersection(stage.outputs).union(
            table for table in stage.outputs if _get_public_table(table).name in _PARTITIONED_NAMES
        ):
            tables |= outputs | {table for table in stage.inputs if table.has_driver_id}
    return {table for table in tables if get_producer(table)}


def _group_outputs(stage: Stage, partitioned_tables: set[Table]) -> list[list[Table]]:
    """Return the stored tables of each of the stage's assets, the eponymous table first."""
    outputs = sorted(stage.outputs, key=lambda table: table not in partitioned_tables)
    first = next(
        (
            table
            for table in outputs
            if table in _PUBLISHED_BY_STORED
            and (table in partitioned_tables) == (outputs[0] in partitioned_tables)
        ),
        outputs[0],
    )
    others = [table for table in outputs if table is not first]
    return [
        [first, *(table for table in others if table not in _PUBLISHED_BY_STORED)],
        *([table] for table in others if table in _PUBLISHED_BY_STORED),
    ]


def _derive_assets() -> dict[str, Asset]:
    partitioned_tables = _find_partitioned_tables()
    assets: dict[str, Asset] = {}
    asset_names: dict[Table, str] = {}
    for stage in STAGES:
        inputs = [t for t in (*stage.inputs, *stage.peer_inputs) if t in asset_names]
        for tables in _group_outputs(stage, partitioned_tables):
            table = _get_public_table(tables[0])
            assets[table.name] = Asset(
                table.name,
                stage.name,
                table,
                tuple(tables),
                frozenset(asset_names[each] for each in inputs),
                (*stage.sources, sources.SETTINGS) if stage.settings else stage.sources,
                tables[0] in partitioned_tables,
                str(stage.version),
            )
            asset_names |= dict.fromkeys(tables, table.name)
    published_names = frozenset(name for name, asset in assets.items() if asset.table in PUBLISHED)
    assets[WAREHOUSE] = Asset(WAREHOUSE, WAREHOUSE, None, (), published_names)
    assets[REPORTS] = Asset(REPORTS, REPORTS, None, (), frozenset({WAREHOUSE}))
    return assets


ASSETS = _derive_assets()
