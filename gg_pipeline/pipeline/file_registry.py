"""Bring the parsed rows into line with the recording files, one file at a time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.exceptions import GGError
from gg_pipeline.hashing import hash_values
from gg_pipeline.pipeline.parsing import ParsedFile, ParseTask, RowTally, parse_files
from gg_pipeline.pipeline.purging import purge_rows
from gg_pipeline.pipeline.shard_splitting import OwnedRows
from gg_pipeline.pipeline.sources import RecordingFile
from gg_pipeline.pipeline.stage_inputs import StageInputs
from gg_pipeline.pipeline.workers import WORKER_CRASH_MESSAGE
from gg_pipeline.schemas.assignment import VEHICLE_PREFIX
from gg_pipeline.schemas.inputs import ERASED_SPANS
from gg_pipeline.schemas.operations import FILE_VERSIONS, PARSED_FILE_ROWS, PARSED_SHARDS
from gg_pipeline.storage.arrow_rows import conform_rows, match_values
from gg_pipeline.storage.shards import RAW, Shard, group_shards
from gg_pipeline.storage.table_store import TableStore
from gg_pipeline.storage.tombstones import DriverTombstones

Record = dict[str, Any]
STALE_FILE_ADVICE = (
    "The rows of its last good version still count. Restore it, or accept the change with "
    "`gg run --confirm-removals`."
)
_SHARD_UPDATE_COST_S = 0.01


class FileRegistry:
    """The previous output of the parsing stage, and the changes that this run makes to it."""

    def __init__(self, inputs: StageInputs) -> None:
        self._inputs = inputs
        self._tombstones = inputs.read_tombstones()
        self._method = hash_values(
            inputs.stage.version, inputs.settings.reading, RAW.table.arrow_schema.names
        )
        self.versions = {r["path"]: r for r in inputs.read_previous(FILE_VERSIONS).to_pylist()}
        self._old_file_rows = inputs.read_previous(PARSED_FILE_ROWS)
        self._replaced_paths: set[str] = set()
        self._new_file_rows: list[Record] = []
        self._new_shards: list[Shard] = []
        self._withhold_forgotten_files()

    def update_files(self, files: list[RecordingFile]) -> None:
        """Parse those of `files` that are new, changed or rejected, and drop missing ones."""
        options = self._inputs.options
        known = {file.path: self._find_version(file.path) for file in files}
        for version in self._find_missing_files(files, known):
            if self._is_admitted(version["directory_driver_id"]):
                self._remove_file(version["path"])
        due = {
            file.path: file
            for file in files
            if not self._is_current(file, known[file.path]) and (self._is_admitted(file.owner))
        }

        def build_task(paths: list[str]) -> ParseTask:
            return ParseTask(
                [(due[path], known[path]) for path in paths],
                self._inputs.files,
                self._inputs.settings.reading,
                self._method,
                self._tombstones,
                options.confirm_removals,
            )

        for results, shards in self._inputs.workers.map_batches(
            parse_files,
            [(path, 0.001 + file.size * 4e-9) for path, file in due.items()],
            build_task,
            "Parse recordings",
            lambda path: (
                [ParsedFile(path, rejection=f"Parsing failed: {WORKER_CRASH_MESSAGE}.")],
                [],
            ),
        ):
            self._new_shards += shards
            for result in results:
                self._record_result(due[result.path], known[result.path], result)

    def build_rows(self) -> OwnedRows:
        """Return the parsed rows, without those of forgotten drivers in shared vehicles."""
        old = self._old_file_rows
        is_replaced = match_values(old["path"], self._replaced_paths)
        file_rows = pa.concat_tables(
            [
                old.filter(pc.invert(is_replaced)),
                conform_rows(PARSED_FILE_ROWS, self._new_file_rows),
            ]
        )
        rejections = {p: v["rejection"] for p, v in self.versions.items() if v["rejection"]}
        indices = pc.index_in(file_rows["path"], pa.array(list(rejections), pa.string()))
        messages = pa.array(list(rejections.values()), pa.string()).take(indices)
        parsed = OwnedRows(
            self._update_shards(old.filter(is_replaced).to_pylist()),
            file_rows.drop_columns("rejection").append_column("rejection", messages),
        )
        spans = defaultdict(list)
        for span in self._inputs.read_records(ERASED_SPANS):
            spans[VEHICLE_PREFIX + span["vehicle_id"]].append(span)
        if not spans:
            return parsed
        remaining, deleted_counts = purge_rows(self._inputs.files, parsed, spans.__getitem__)
        for path, count in deleted_counts.items():
            self.versions[path]["forgotten_row_count"] += count
        return remaining

    def _is_admitted(self, owner: str | None) -> bool:
        """Any driver may be in a shared file or in a vehicle, so those are always parsed."""
        is_shared = owner is None or owner.startswith(VEHICLE_PREFIX)
        return is_shared or self._inputs.options.includes_driver(owner)

    def _find_version(self, path: str) -> Record | None:
        return find_file_version(self.versions, path, self._tombstones)

    def _is_current(self, file: RecordingFile, known: Record | None) -> bool:
        if known is None or known["rejection"] or known["method"] != self._method:
            return False
        return has_same_status(file, known)

    def _find_missing_files(
        self, files: list[RecordingFile], known: Mapping[str, Record | None]
    ) -> list[Record]:
        """Return the known files that are gone, unless so many are that a disk may be missing."""
        present = {version["path"] for version in known.values() if version}
        missing = [version for path, version in self.versions.items() if path not in present]
        arrivals = {(file.size, file.modified_ns) for file in files if not known[file.path]}
        lost_count = sum(
            _is_needed(version) and (version["size"], version["modified_ns"]) not in arrivals
            for version in missing
        )
        known_count = sum(map(_is_needed, self.versions.values()))
        is_replacement = lost_count == 1 and bool(files)
        is_accepted = is_replacement or self._inputs.options.confirm_removals
        if 2 * lost_count > known_count and not is_accepted:
            raise GGError(
                f"{lost_count} of the {known_count} known recordings have vanished: is their disk "
                "mounted? Nothing was published. If you removed them on purpose, confirm with "
                "`gg run --confirm-removals`."
            )
        return missing

    def _remove_file(self, path: str) -> None:
        self.versions.pop(path, None)
        self._replaced_paths.add(path)

    def _record_result(self, file: RecordingFile, known: Record | None, result: ParsedFile) -> None:
        status = {"size": file.size, "modified_ns": file.modified_ns, "changed_ns": file.changed_ns}
        if known and result.is_unchanged:
            known.update(status, rejection=None)
            return
        has_good_rows = known and known["timed_row_count"] and not known["is_withheld"]
        if (
            known
            and has_good_rows
            and result.rejection
            and not self._inputs.options.confirm_removals
        ):
            known.update(status, rejection=f"{result.rejection} {STALE_FILE_ADVICE}")
            return
        self._remove_file(known["path"] if known else file.path)
        version = status | {
            "path": file.path,
            "directory_driver_id": file.owner,
            "content_hash": result.content_hash,
            "method": self._method,
            "format": result.format,
            "notes": " ".join(result.notes) or None,
            "rejection": result.rejection,
            "forgotten_row_count": result.forgotten_row_count,
            "expired_row_count": 0,
            "is_withheld": False,
            **vars(result.total),
        }
        if result.is_withheld:
            version = self._withhold_version(version)
        else:
            tallies = ({file.owner: RowTally()} if file.owner else {}) | result.tallies
            rows_version = hash_values(result.content_hash, self._method)
            self._new_file_rows += [
                {"driver_id": driver_id, "path": file.path, "version": rows_version, **vars(tally)}
                for driver_id, tally in tallies.items()
            ]
        self.versions[version["path"]] = version

    def _withhold_version(self, version: Record) -> Record:
        """Return a file's record without anything that could identify a forgotten driver."""
        cleared = ("directory_driver_id", "notes", "rejection", "first_at", "last_at")
        path = self._tombstones.hash_text(version["path"])
        return (
            version
            | dict.fromkeys(cleared)
            | {"path": path, "is_withheld": True, "timed_row_count": 0}
        )

    def _withhold_forgotten_files(self) -> None:
        """Account for rows that `apply_tombstones` has deleted since the files were parsed."""
        if not self._tombstones.hashes:
            return
        rows = self._old_file_rows
        sums = rows.group_by("path").aggregate([("row_count", "sum"), ("driver_id", "count")])
        remaining = {row["path"]: row for row in sums.to_pylist()}
        for path, version in list(self.versions.items()):
            if version["is_withheld"]:
                continue
            stored = remaining.get(path, {"row_count_sum": 0, "driver_id_count": 0})
            version["forgotten_row_count"] = (
                version["row_count"] - version["expired_row_count"] - stored["row_count_sum"]
            )
            name = version["directory_driver_id"] or PurePosixPath(path).stem
            has_forgotten = version["forgotten_row_count"] or name in self._tombstones
            if has_forgotten and not stored["driver_id_count"]:
                self._remove_file(path)
                withheld = self._withhold_version(version)
                self.versions[withheld["path"]] = withheld

    def _update_shards(self, removed_file_rows: Iterable[Record]) -> pa.Table:
        removed_paths: dict[str, set[str]] = defaultdict(set)
        for row in removed_file_rows:
            if row["driver_id"] is not None:
                removed_paths[row["driver_id"]].add(row["path"])
        new = group_shards(map(vars, self._new_shards))
        index = self._inputs.read_previous(PARSED_SHARDS)
        is_affected = match_values(index["driver_id"], {*removed_paths, *new})
        old = group_shards(index.filter(is_affected).to_pylist())
        shards = [new[d][0] for d in new if d not in old and len(new[d]) == 1]
        updates = {
            d: (old.get(d, []), removed_paths[d], new.get(d, []))
            for d in {*old, *new}
            if d in old or len(new[d]) > 1
        }
        for batch in self._inputs.workers.map_batches(
            partial(_replace_parts, self._inputs.files),
            [(driver_id, _SHARD_UPDATE_COST_S) for driver_id in updates],
            lambda driver_ids: [updates[driver_id] for driver_id in driver_ids],
            "Store rows",
        ):
            shards += batch
        updated = conform_rows(PARSED_SHARDS, [vars(shard) for shard in shards])
        return pa.concat_tables([index.filter(pc.invert(is_affected)), updated])


def find_file_version(
    versions: Mapping[str, Record], path: str, tombstones: DriverTombstones
) -> Record | None:
    """Return the row of `file_versions` for `path`, which is under a hash if it is withheld."""
    if path in versions or not tombstones.hashes:
        return versions.get(path)
    return versions.get(tombstones.hash_text(path))


def _is_needed(version: Record) -> bool:
    """Return whether deleting the file could change a result."""
    has_expired = version["expired_row_count"] >= max(version["timed_row_count"], 1)
    return not (version["is_withheld"] or has_expired)


def has_same_status(file: RecordingFile, version: Record) -> bool:
    """Return whether the size, modification time and change time of `file` are as recorded."""
    recorded = version["size"], version["modified_ns"], version["changed_ns"]
    return recorded == (file.size, file.modified_ns, file.changed_ns)


def _replace_parts(
    files: TableStore, updates: list[tuple[list[Shard], set[str], list[Shard]]]
) -> list[Shard]:
    return [
        shard
        for old, removed_paths, new in updates
        for shard in RAW.compact_shards(files, RAW.remove_parts(files, old, removed_paths) + new)
    ]
