"""Move raw rows between owners by rules on their time, without parsing a file again.

Each shard's split is stored under a hash of the shard and of the rules that overlap it, so a
changed rule rewrites only the shards that it concerns.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.hashing import hash_values
from gg_pipeline.pipeline.stage_inputs import StageInputs
from gg_pipeline.pipeline.time_spans import RowClock, Span, select_overlapping_spans
from gg_pipeline.schemas.assignment import SPLIT_PORTIONS, SPLIT_SHARDS, VEHICLE_PREFIX
from gg_pipeline.schemas.operations import PARSED_FILE_ROWS, PARSED_SHARDS
from gg_pipeline.storage.arrow_rows import conform_rows, match_values
from gg_pipeline.storage.shards import RAW, Shard
from gg_pipeline.storage.table_store import TableStore

Record = dict[str, Any]
_SPLIT_COST_PER_ROW_S = 3e-7
_CHECKSUM_MODULUS = 1_000_003


@dataclass(frozen=True)
class OwnedRows:
    """A shard index, and what each file holds of each owner."""

    shards: pa.Table
    file_rows: pa.Table


@dataclass
class ShardSplitter:
    """Splits shards, reusing the stage's previous splits, and collects the new tables."""

    inputs: StageInputs
    shard_records: list[Record] = field(default_factory=list)
    portions: list[Record] = field(default_factory=list)

    def apply_rules(
        self, owned: OwnedRows, rules: Mapping[str, Sequence[Span]], *, is_adjustment: bool
    ) -> OwnedRows:
        """Return `owned` after each owner's `rules`.

        A rule is a span with `line` and `driver_id`, the new owner or None to exclude the rows.
        A vehicle's rows that no rule gives to exactly one driver are unassigned. Among a driver's
        rules the last one decides.
        """
        if not rules:
            return owned
        is_ruled = match_values(owned.shards["driver_id"], rules)
        untouched, splits = [], {}
        for record in owned.shards.filter(is_ruled).to_pylist():
            shard = Shard(**record)
            own_rules = select_overlapping_spans(rules[shard.driver_id], shard)
            if own_rules or not is_adjustment:
                splits[hash_values(shard.file, own_rules, is_adjustment)] = (shard, own_rules)
            else:
                untouched.append(record)
        shard_records, portions = self._compute_splits(splits)
        self.shard_records += shard_records
        self.portions += [portion | {"is_adjustment": is_adjustment} for portion in portions]
        added = conform_rows(PARSED_SHARDS, [*untouched, *shard_records])
        return OwnedRows(
            pa.concat_tables([owned.shards.filter(pc.invert(is_ruled)), added]),
            _move_file_rows(owned.file_rows, portions),
        )

    def _compute_splits(
        self, splits: Mapping[str, tuple[Shard, list[Span]]]
    ) -> tuple[list[Record], list[Record]]:
        shard_records, portions = (
            rows.filter(match_values(rows["split_key"], splits)).to_pylist()
            for rows in map(self.inputs.read_previous, (SPLIT_SHARDS, SPLIT_PORTIONS))
        )
        known_keys = {portion["split_key"] for portion in portions}
        for new_shards, new_portions in self.inputs.workers.map_batches(
            partial(_split_shards, self.inputs.files),
            [
                (key, shard.row_count * _SPLIT_COST_PER_ROW_S + 0.005)
                for key, (shard, _) in splits.items()
                if key not in known_keys
            ],
            lambda keys: {key: splits[key] for key in keys},
            "Assign rows",
        ):
            shard_records += new_shards
            portions += new_portions
        return shard_records, portions


def _split_shards(
    files: TableStore, splits: Mapping[str, tuple[Shard, list[Span]]]
) -> tuple[list[Record], list[Record]]:
    shard_records, portions = [], []
    for key, (shard, rules) in splits.items():
        rows = files.get(shard.file)
        clock = RowClock(rows)
        rule_index = _select_rules(rows, clock, rules, shard.driver_id)
        is_vehicle = shard.driver_id.startswith(VEHICLE_PREFIX)
        default = {"driver_id": None if is_vehicle else shard.driver_id, "line": 0}
        targets = np.array([rule["driver_id"] for rule in (*rules, default)], object)
        for driver_id in set(targets[np.unique(rule_index)]) - {None}:
            is_own = (targets == driver_id)[rule_index]
            if is_own.all() and driver_id == shard.driver_id.removeprefix(VEHICLE_PREFIX):
                part = replace(shard, driver_id=driver_id)
            else:
                part = RAW.write_subset(files, driver_id, rows.filter(is_own))
            shard_records.append(vars(part) | {"split_key": key})
        for portion in _tally_portions(rows, clock, rule_index):
            rule = (*rules, default)[portion.pop("rule_index")]
            outcome = "kept" if rule["driver_id"] else "unassigned" if is_vehicle else "excluded"
            driver_id = shard.driver_id if outcome == "excluded" else rule["driver_id"]
            labels = {"driver_id": driver_id, "outcome": outcome, "line": rule["line"]}
            portions.append(portion | labels | {"split_key": key, "owner": shard.driver_id})
    return shard_records, portions


def _select_rules(rows: pa.Table, clock: RowClock, rules: Sequence[Span], owner: str) -> Any:
    """Return each row's index into `rules`, or their count where none applies."""
    rule_index, is_disputed = np.full(len(rows), len(rules)), np.zeros(len(rows), bool)
    driver_ids = np.array([*(rule["driver_id"] for rule in rules), None], object)
    for index, rule in enumerate(rules):
        is_inside = clock.find_rows(rule) if rule["line"] else np.ones(len(rows), bool)
        if vehicle_id := rule.get("vehicle_id"):
            is_inside &= match_values(rows["vehicle_id"], [vehicle_id, None]).to_numpy()
        if owner.startswith(VEHICLE_PREFIX):
            is_other = (driver_ids != rule["driver_id"]) & pd.notna(driver_ids)
            is_disputed[is_inside] |= is_other[rule_index[is_inside]]
        rule_index[is_inside] = index
    return np.where(is_disputed, len(rules), rule_index)


def _tally_portions(rows: pa.Table, clock: RowClock, rule_index: Any) -> list[Record]:
    columns = {
        "path": rows["source_file"],
        "rule_index": rule_index,
        "time": rows["recorded_at"],
        "remainder": clock.utc_us % _CHECKSUM_MODULUS,
    }
    sums = [([], "count_all"), ("time", "min"), ("time", "max"), ("remainder", "sum")]
    tallies = (
        pa.table(columns).unify_dictionaries().group_by(["path", "rule_index"]).aggregate(sums)
    )
    names = ["path", "rule_index", "row_count", "first_at", "last_at", "checksum"]
    records: list[Record] = tallies.rename_columns(names).to_pylist()
    return records


def _move_file_rows(file_rows: pa.Table, portions: Iterable[Record]) -> pa.Table:
    """Return `file_rows` with each of the `portions` moved from its owner to its driver."""
    moves = defaultdict(list)
    for portion in portions:
        if portion["outcome"] != "kept" or portion["driver_id"] != portion["owner"]:
            moves[portion["owner"], portion["path"]].append((-1, portion))
            if portion["outcome"] == "kept":
                moves[portion["driver_id"], portion["path"]].append((1, portion))
    is_involved = match_values(file_rows["path"], {path for _, path in moves})
    before = {(r["driver_id"], r["path"]): r for r in file_rows.filter(is_involved).to_pylist()}
    after = dict(before)
    for (owner, path), changes in moves.items():
        origin = before[changes[0][1]["owner"], path]
        own = before.get((owner, path), {"row_count": 0, "first_at": None, "last_at": None})
        parts = [own, *(portion for sign, portion in changes if sign > 0)]
        row_count = own["row_count"] + sum(sign * p["row_count"] for sign, p in changes)
        checksum = sum(sign * portion["checksum"] for sign, portion in changes)
        after[owner, path] = origin | {
            "driver_id": owner,
            "version": hash_values(origin["version"], row_count, checksum),
            "row_count": row_count,
            "first_at": min(filter(None, (part["first_at"] for part in parts)), default=None),
            "last_at": max(filter(None, (part["last_at"] for part in parts)), default=None),
        }
    moved = conform_rows(PARSED_FILE_ROWS, list(after.values()))
    return pa.concat_tables([file_rows.filter(pc.invert(is_involved)), moved])
