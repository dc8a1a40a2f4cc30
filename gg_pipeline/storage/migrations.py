"""Migrate a store from format 1. Replacing the manifest is the only step that takes effect."""

from gg_pipeline.exceptions import StoreError
from gg_pipeline.schemas import operations
from gg_pipeline.storage.manifest import Manifest, TableEntry, get_manifest_paths
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.replicated_json import parse_document
from gg_pipeline.storage.store import Store
from gg_pipeline.storage.tombstones import DriverTombstones, get_tombstone_paths

_OPTIONAL_INPUTS = ("settings.toml", "crashes.csv", "ratings.csv", "speed_signs.csv")


def migrate_format_1(directory: DataDirectory) -> None:
    """Carry over the histories, the pin and the tombstones.

    The other tables stay published until the next run has rebuilt them from the recordings.
    """
    path = get_manifest_paths(directory)[0]
    old = parse_document(path)
    if not {"tables", "facts", "snapshot"} <= old.keys():
        raise StoreError(f"{path} is damaged. Restore {directory.store} from a backup.")
    _migrate_tombstones(directory)
    manifest = Manifest(
        published={name: TableEntry(file, file, 0) for name, file in old["tables"].items()},
        input_names=[name for name in _OPTIONAL_INPUTS if (directory.root / name).is_file()],
        requires_full_run=True,
        snapshot=old["snapshot"],
    )
    store = Store(directory, manifest)
    for table in (operations.SCORE_HISTORY, operations.REFERENCE_HISTORY):
        try:
            store.write(table, store.open_published().read(table))
        except (StoreError, OSError) as error:
            raise StoreError(f"Cannot migrate {table.name}: {error}") from error
    if "reference" in old["facts"]:
        rows = [{"content": old["facts"]["reference"]}]
        store.write(operations.REFERENCE, rows)
        store.write(operations.PINNED_REFERENCE, rows if "pinned" in old["facts"] else [])
    manifest.published |= manifest.tables
    store.commit()


def _migrate_tombstones(directory: DataDirectory) -> None:
    path = get_tombstone_paths(directory)[0]
    if not path.exists():
        return
    old = parse_document(path)
    if not {"salt", "hashes"} <= old.keys():
        raise StoreError(f"{path} is damaged. Restore it from a backup.")
    DriverTombstones(old["salt"], frozenset(old["hashes"])).write(directory)
