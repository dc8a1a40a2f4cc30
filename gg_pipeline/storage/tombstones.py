"""The forgotten drivers, known only by salted hashes of their ids."""

import hashlib
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gg_pipeline.exceptions import StoreError
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.replicated_json import read_replicas, write_replicas


@dataclass(frozen=True)
class DriverTombstones:
    """Supports `driver_id in tombstones`."""

    salt: str = ""
    hashes: frozenset[str] = frozenset()

    @classmethod
    def read(cls, directory: DataDirectory, expected_count: int = 0) -> Self:
        """Read the longest intact replica.

        Raises:
            StoreError: No replica is intact, or none has `expected_count` tombstones.
        """
        paths = get_tombstone_paths(directory)
        documents = read_replicas(paths)
        longest = max(documents, key=lambda document: len(document["hashes"]), default=None)
        if longest and len(longest["hashes"]) >= expected_count:
            return cls(longest["salt"], frozenset(longest["hashes"]))
        if expected_count or any(path.exists() for path in paths):
            raise StoreError(
                f"The list of forgotten drivers is missing or damaged in both {paths[0]} and "
                f"{paths[1]}. Restore either from a backup: without it they would be read again."
            )
        return cls()

    def write(self, directory: DataDirectory) -> None:
        """Write every replica."""
        document = {"salt": self.salt, "hashes": sorted(self.hashes)}
        write_replicas(get_tombstone_paths(directory), document)

    def add_driver(self, driver_id: str) -> "DriverTombstones":
        """Return these tombstones and one for `driver_id`."""
        salted = DriverTombstones(self.salt or secrets.token_hex(16))
        return DriverTombstones(salted.salt, self.hashes | {salted.hash_text(driver_id)})

    def hash_text(self, text: str) -> str:
        """Return the salted hash of `text`."""
        return hashlib.sha256(f"{self.salt}{text}".encode(errors="replace")).hexdigest()

    def __contains__(self, driver_id: object) -> bool:
        if not self.hashes or not isinstance(driver_id, str):
            return False
        return self.hash_text(driver_id) in self.hashes


def get_tombstone_paths(directory: DataDirectory) -> list[Path]:
    """Return both replicas' paths. One is outside the store, so that it outlives a rebuild."""
    return [directory.store / "forgotten.json", directory.root / ".forgotten.json"]
