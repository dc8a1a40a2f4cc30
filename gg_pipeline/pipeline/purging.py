"""Delete raw rows from the parsed shards, for `gg forget` and for `retention_days`."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.hashing import hash_values
from gg_pipeline.pipeline.shard_splitting import OwnedRows
from gg_pipeline.pipeline.time_spans import RowClock, Span, select_overlapping_spans
from gg_pipeline.schemas.operations import PARSED_FILE_ROWS, PARSED_SHARDS
from gg_pipeline.storage.arrow_rows import conform_rows, match_values
from gg_pipeline.storage.shards import RAW, Shard
from gg_pipeline.storage.table_store import TableStore


def purge_rows(
    files: TableStore, owned: OwnedRows, list_spans: Callable[[str], list[Span]]
) -> tuple[OwnedRows, Counter[str]]:
    """Delete the rows in each owner's spans, and rows with no time from the files that lose some.

    Returns:
        The remaining rows, and the number deleted from each file.
    """
    shards, deleted_counts = [], Counter[tuple[str, str]]()
    for record in owned.shards.to_pylist():
        shard = Shard(**record)
        if spans := select_overlapping_spans(list_spans(shard.driver_id), shard):
            rows = files.get(shard.file)
            is_deleted = np.any([*map(RowClock(rows).find_rows, spans)], axis=0)
            paths = rows["source_file"].cast(pa.string())
            is_affected = pc.is_in(paths, pc.unique(paths.filter(is_deleted)))
            is_deleted |= pc.and_(is_affected, rows["recorded_at"].is_null()).to_numpy()
            for tally in paths.filter(is_deleted).value_counts().to_pylist():
                deleted_counts[shard.driver_id, tally["values"]] += tally["counts"]
            if is_deleted.all():
                continue
            if is_deleted.any():
                shard = RAW.write_subset(files, shard.driver_id, rows.filter(~is_deleted))
        shards.append(vars(shard))
    by_path = Counter[str]()
    is_changed = match_values(owned.file_rows["path"], {path for _, path in deleted_counts})
    changed = owned.file_rows.filter(is_changed).to_pylist()
    for row in changed:
        if count := deleted_counts[row["driver_id"], row["path"]]:
            by_path[row["path"]] += count
            row.update(
                row_count=row["row_count"] - count, version=hash_values(row["version"], count)
            )
    file_rows = [
        owned.file_rows.filter(pc.invert(is_changed)),
        conform_rows(PARSED_FILE_ROWS, changed),
    ]
    return OwnedRows(conform_rows(PARSED_SHARDS, shards), pa.concat_tables(file_rows)), by_path
