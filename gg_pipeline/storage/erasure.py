"""Delete forgotten drivers' rows from every table in the store."""

from collections.abc import Iterable

from gg_pipeline.schemas.operations import TOMBSTONES
from gg_pipeline.schemas.table import Table
from gg_pipeline.storage.store import Store
from gg_pipeline.storage.tombstones import DriverTombstones


def apply_tombstones(store: Store, tables: Iterable[Table]) -> None:
    """Delete the rows of newly forgotten drivers, from the committed and the published `tables`.

    Every run calls this, and thereby completes an interrupted `gg forget`.
    """
    assert store.directory is not None
    manifest = store.manifest
    tombstones = DriverTombstones.read(store.directory, manifest.tombstone_count)
    if store.get_row_count(TOMBSTONES) == len(tombstones.hashes):
        return
    published = store.open_published()
    for table in tables:
        for view in (store, published):
            if forgotten := [d for d in view.get_driver_versions(table) if d and d in tombstones]:
                view.replace_drivers(table, forgotten, [])
    published.sync_files()
    store.write(TOMBSTONES, [{"salt": tombstones.salt, "hash": h} for h in tombstones.hashes])
    manifest.tombstone_count, manifest.published_from = len(tombstones.hashes), ""
    store.commit()
