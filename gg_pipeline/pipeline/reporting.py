"""Render the pages and the GeoJSON from the published tables, rewriting only what has changed.

Every file begins with a stamp of what it was made from, so the decision needs no other state.
"""

import hashlib
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from gg_pipeline import reports
from gg_pipeline.exceptions import GGError
from gg_pipeline.hashing import hash_values
from gg_pipeline.pipeline.graph import TABLES
from gg_pipeline.pipeline.partitions import list_known_drivers
from gg_pipeline.pipeline.reference import parse_reference
from gg_pipeline.pipeline.run import Run
from gg_pipeline.schemas.operations import REFERENCE
from gg_pipeline.schemas.table import Table
from gg_pipeline.settings import Settings
from gg_pipeline.storage.arrow_rows import IndexedTable
from gg_pipeline.storage.files import create_private_directory, replace_atomically
from gg_pipeline.storage.store import Store
from gg_pipeline.visualization import hotspots
from gg_pipeline.visualization.map_layers import get_attribution

logger = logging.getLogger(__name__)
PAGE_VERSION = 2
_PAGE_COST_S = 0.25
_STAMP = re.compile(rb"gg-pipeline (\w+) (\w+)")
_STAMP_WITHIN_BYTES = 120
_FAILED = "failed"
_INDEX = "index.html"
_GEOJSON_SELECTORS = {
    "hotspots": hotspots.select_public_hotspots,
    "fleet_hotspots": hotspots.select_public_fleet_hotspots,
}
_FLEET_FILES = (_INDEX, *(f"{name}.geojson" for name in _GEOJSON_SELECTORS))
_DRIVER_PAGE_TABLES = [TABLES[name] for name in reports.DRIVER_PAGE_TABLES]


def render_reports(run: Run) -> int:
    """Bring `reports/` up to date with the warehouse. Return the number of pages rendered."""
    store, root = run.store.open_published(), run.directory.reports
    create_private_directory(root)
    create_private_directory(root / "drivers")
    _delete_obsolete_files(root, list_known_drivers(store))
    reference = parse_reference(store.read(REFERENCE))
    context = reports.ReportContext({}, run.settings, reference, run.directory.is_simulated)
    version = hash_values(
        PAGE_VERSION,
        run.settings.cleaning.private_end_m,
        run.settings.risk,
        context.is_simulated,
        store.get_version(REFERENCE),
    )
    page_count = _render_driver_pages(run, store, context, version)
    for name in _GEOJSON_SELECTORS:
        _write_geojson(store, root / f"{name}.geojson", context, version)
    tables = [TABLES[name] for name in reports.FLEET_PAGE_TABLES]
    version = hash_values(version, [store.get_version(table) for table in tables])
    if _read_version(root / _INDEX) == version:
        return page_count
    context = replace(context, tables=_read_frames(store, tables))
    _write_page(root / _INDEX, version, "Fleet report", partial(reports.render_fleet_page, context))
    return page_count + 1


def render_key_charts(store: Store) -> dict[str, bytes]:
    """Return the safe area, the risk groups and the crash check as PNGs, by name."""
    tables = _read_frames(store, [TABLES[name] for name in reports.KEY_CHART_TABLES])
    reference = parse_reference(store.read(REFERENCE))
    return reports.render_key_charts(reports.ReportContext(tables, Settings(), reference))


def _read_frames(store: Store, tables: Sequence[Table]) -> dict[str, pd.DataFrame]:
    return {table.name: store.read_frame(table) for table in tables}


def _delete_obsolete_files(root: Path, driver_ids: Sequence[str]) -> None:
    expected_names = set(map(reports.page_name, driver_ids))
    for path in root.glob("drivers/*.html"):
        if path.name not in expected_names and _read_version(path):
            path.unlink()
    drafts = [root / f".{name}.draft" for name in _FLEET_FILES]
    for draft in (*drafts, *root.glob("drivers/.*.html.draft")):
        draft.unlink(missing_ok=True)


def _hash_name(path: Path) -> str:
    """The stamp includes this, so that a user's renamed copy is never deleted or replaced."""
    return hashlib.blake2b(repr((path.name,)).encode(errors="replace"), digest_size=10).hexdigest()


def _read_version(path: Path) -> str | None:
    """Return the version in a file's stamp; None if it is missing or has no stamp of its own."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        match = _STAMP.search(file.read(_STAMP_WITHIN_BYTES))
    return match[2].decode() if match and match[1].decode() == _hash_name(path) else None


def _write_text(path: Path, text: str) -> None:
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(text.encode(errors="replace"))


def _write_page(path: Path, version: str, title: str, render: Callable[[], str]) -> None:
    """A page that fails to render states the cause, and the next run retries it."""
    try:
        page = render()
    except (OSError, GGError):
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        logger.warning("Rendering %s failed: %s", path.name, cause)
        page, version = reports.render_failure_page(title, cause), _FAILED
    doctype, _, body = page.partition("\n")
    _write_text(path, f"{doctype}\n<!-- gg-pipeline {_hash_name(path)} {version} -->\n{body}")


@dataclass(frozen=True)
class _PageBatch:
    """The versions of some drivers' pages, and those drivers' rows. Arrow pickles quickly."""

    versions: Mapping[str, str]
    context: reports.ReportContext
    tables: Mapping[str, pa.Table]

    def write_pages(self, directory: Path) -> None:
        if not directory.is_dir():
            raise GGError(f"A worker cannot access {directory}.")
        frames = {name: rows.to_pandas(use_threads=False) for name, rows in self.tables.items()}
        indices = {
            name: rows.groupby("driver_id").indices
            for name, rows in frames.items()
            if "driver_id" in rows
        }
        for driver_id, version in self.versions.items():
            own = {
                name: frames[name].take(by_driver.get(driver_id, np.empty(0, int)))
                for name, by_driver in indices.items()
            }
            context = replace(self.context, tables=frames | own)
            render = partial(reports.render_driver_page, driver_id, context)
            _write_page(directory / reports.page_name(driver_id), version, driver_id, render)


def _render_driver_pages(
    run: Run, store: Store, context: reports.ReportContext, shared_version: str
) -> int:
    directory = run.directory.reports / "drivers"
    shared = [store.get_version(t) for t in _DRIVER_PAGE_TABLES if not t.has_driver_id]
    inputs = [store.get_driver_versions(t) for t in _DRIVER_PAGE_TABLES if t.has_driver_id]
    versions = {
        driver: hash_values(shared_version, shared, [each.get(driver) for each in inputs])
        for driver in list_known_drivers(store)
    }
    stale = [
        driver
        for driver, version in versions.items()
        if _read_version(directory / reports.page_name(driver)) != version
    ]
    if not stale:
        return 0
    tables = {table.name: IndexedTable(store.read(table)) for table in _DRIVER_PAGE_TABLES}

    def build_batch(drivers: list[str]) -> _PageBatch:
        own = {name: table.select_drivers(drivers) for name, table in tables.items()}
        return _PageBatch({d: versions[d] for d in drivers}, context, own)

    def write_crash_page(driver_id: str) -> None:
        path = directory / reports.page_name(driver_id)
        _write_page(path, _FAILED, driver_id, _raise_worker_crash)

    run.workers.map_batches(
        partial(_PageBatch.write_pages, directory=directory),
        [(driver, _PAGE_COST_S) for driver in stale],
        build_batch,
        "Render pages",
        write_crash_page,
    )
    return len(stale)


def _raise_worker_crash() -> str:
    raise MemoryError("its worker process crashed")


def _write_geojson(store: Store, path: Path, context: reports.ReportContext, version: str) -> None:
    tables = [TABLES[name] for name in (path.stem, "trip_ends", "road_segments")]
    version = hash_values(version, [store.get_version(table) for table in tables])
    if _read_version(path) == version:
        return
    context = replace(context, tables=_read_frames(store, tables))
    members = {
        "made_by": f"gg-pipeline {_hash_name(path)} {version}",
        "simulated": context.is_simulated,
    }
    if attribution := get_attribution(context):
        members["attribution"] = attribution
    _write_text(path, reports.render_geojson(_GEOJSON_SELECTORS[path.stem](context), **members))
