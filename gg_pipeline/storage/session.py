"""Open a data directory's store under its lock."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from gg_pipeline.exceptions import GGError, StoreError
from gg_pipeline.storage.files import create_private_directory, restrict_permissions
from gg_pipeline.storage.integrity import FileVerifier, delete_unreferenced_files
from gg_pipeline.storage.locking import lock_store
from gg_pipeline.storage.manifest import (
    FORMAT_VERSION,
    Manifest,
    get_format_version,
    get_manifest_paths,
)
from gg_pipeline.storage.migrations import migrate_format_1
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.replicated_json import read_replicas
from gg_pipeline.storage.snapshots import delete_old_snapshots
from gg_pipeline.storage.store import Store
from gg_pipeline.storage.tombstones import DriverTombstones, get_tombstone_paths

logger = logging.getLogger(__name__)


@contextmanager
def open_store(directory: DataDirectory) -> Iterator[Store]:
    """Yield the store once no other process holds its lock.

    The outermost call migrates and repairs the store, and deletes unreferenced files on exit.
    """
    if not directory.root.is_dir():
        raise GGError(f"There is no data directory at {directory.root}.")
    for path in (directory.store, directory.table_files, directory.replicas):
        create_private_directory(path)
    with lock_store(directory) as is_outermost:
        if not is_outermost:
            yield Store(directory, Manifest.read(directory))
            return
        store = _prepare_store(directory)
        try:
            yield store
        finally:
            # Also after a failure, whose partial output may be what fills the disk.
            with suppress(StoreError):
                manifest = Manifest.read(directory)
                delete_old_snapshots(directory, manifest)
                delete_unreferenced_files(directory, manifest)


def _prepare_store(directory: DataDirectory) -> Store:
    """Migrate the store, restore damaged replicas, and drop the tables that must be rebuilt."""
    manifest_paths = get_manifest_paths(directory)
    if get_format_version(directory) < FORMAT_VERSION and not read_replicas(manifest_paths):
        migrate_format_1(directory)
    if directory.reports.is_dir():
        restrict_permissions(directory.reports)
    manifest = Manifest.read(directory)
    tombstones = DriverTombstones.read(directory, manifest.tombstone_count)
    if tombstones.hashes and len(read_replicas(get_tombstone_paths(directory))) < 2:
        tombstones.write(directory)
    verifier = FileVerifier(directory, manifest)
    for entries in (manifest.tables, manifest.published):
        for name in verifier.find_damaged_tables(entries):
            del entries[name]
            if name not in manifest.damaged_tables:
                logger.warning("Files of the table %s are damaged, and will be rebuilt.", name)
                manifest.damaged_tables.append(name)
    store = Store(directory, manifest)
    if verifier.checksum_count or manifest.damaged_tables or len(read_replicas(manifest_paths)) < 2:
        store.commit()
    return store
