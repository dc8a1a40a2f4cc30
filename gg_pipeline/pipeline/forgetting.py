"""Erase a driver from the store, the snapshots and the reports."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

from gg_pipeline.exceptions import GGError
from gg_pipeline.pipeline.graph import TABLES, get_producer
from gg_pipeline.pipeline.options import STORED_ROWS_ONLY
from gg_pipeline.pipeline.publishing import update_warehouse
from gg_pipeline.pipeline.reporting import render_reports
from gg_pipeline.pipeline.run import open_run
from gg_pipeline.pipeline.sources import list_recordings
from gg_pipeline.schemas.assignment import ASSIGNED_FILE_ROWS, VEHICLE_PREFIX
from gg_pipeline.schemas.inputs import ROSTER_STATUS
from gg_pipeline.schemas.operations import ALERTS, DRIVER_STATUS, PARSED_FILE_ROWS
from gg_pipeline.storage import snapshots
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.session import open_store
from gg_pipeline.storage.store import Store
from gg_pipeline.storage.tombstones import DriverTombstones


@dataclass(frozen=True)
class RemainingCopies:
    """Where a forgotten driver may remain: the user's files, and snapshots that were kept."""

    source_files: list[str]
    snapshots: list[snapshots.OldSnapshot]


def forget_driver(
    directory: DataDirectory, driver_id: str, former_ids: Iterable[str] = ()
) -> RemainingCopies:
    """Erase `driver_id`, and refit whatever their driving helped to fit. It is safe to repeat.

    Raises:
        GGError: The id is in no input, in no table and not among `former_ids`.
    """
    with open_store(directory):
        with open_run(directory, STORED_ROWS_ONLY) as run:
            store, tombstones = run.store, DriverTombstones.read(directory)
            files = list_recordings(directory)
            if driver_id not in tombstones:
                other_ids = {*former_ids, *(file.owner for file in files)}
                _require_known_driver(store, driver_id, other_ids)
            paths = {file.path for file in files if file.owner == driver_id}
            paths.update(_list_parsed_sources(store, driver_id))
            _delete_alerts(store, driver_id, paths)
            owners = store.get_driver_versions(PARSED_FILE_ROWS)
            if VEHICLE_PREFIX + driver_id in owners and not store.get_row_count(ROSTER_STATUS):
                tombstones = tombstones.add_driver(VEHICLE_PREFIX + driver_id)
            tombstones.add_driver(driver_id).write(directory)
        with open_run(directory, STORED_ROWS_ONLY) as run:
            update_warehouse(run)
            if directory.reports.is_dir():
                render_reports(run)
        kept = snapshots.discard_replaced_snapshots(directory, run.store.manifest)
    return RemainingCopies(sorted(paths), kept)


def _require_known_driver(store: Store, driver_id: str, other_ids: set[str | None]) -> None:
    known = other_ids.union(
        *map(store.get_driver_versions, TABLES.values()),
        store.open_published().read(DRIVER_STATUS)["driver_id"].to_pylist(),
    )
    if driver_id not in known:
        by_folded_case = {
            each.casefold(): each for each in known if each and each[0] != VEHICLE_PREFIX
        }
        matches = difflib.get_close_matches(driver_id.casefold(), by_folded_case)
        suggestions = " or ".join(repr(by_folded_case[match]) for match in matches)
        hint = f" Did you mean {suggestions}?" if matches else ""
        raise GGError(f"There is no driver {driver_id!r}, so nothing was erased.{hint}")


def _list_parsed_sources(store: Store, driver_id: str) -> set[str]:
    paths = set(store.read(ASSIGNED_FILE_ROWS, [driver_id])["path"].to_pylist())
    for table in TABLES.values():
        stage = get_producer(table)
        if stage and stage.group == "inputs" and driver_id in store.get_driver_versions(table):
            paths.update(stage.sources)
    return paths


def _delete_alerts(store: Store, driver_id: str, paths: set[str]) -> None:
    """Delete the alerts that name the driver or their files in text, and not as `driver_id`."""
    mentions = [repr(driver_id), f"/{driver_id}/", f"/{driver_id}.", *paths]
    published = store.open_published()
    for view in (store, published):
        alerts = view.read_records(ALERTS)
        view.write(ALERTS, [a for a in alerts if not any(m in a["message"] for m in mentions)])
    published.sync_files()
    store.commit()
