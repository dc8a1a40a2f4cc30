"""What the UI shows for each materialization."""

from base64 import b64encode
from collections import defaultdict
from typing import Any

import dagster as dg

from gg_pipeline.orchestration.asset_graph import REPORTS, Asset
from gg_pipeline.pipeline.reference import parse_reference
from gg_pipeline.schemas import operations, risk, scores
from gg_pipeline.schemas.preprocessing import CLEANED_TRIPS
from gg_pipeline.storage.store import Store

Metadata = dict[str, Any]
_MAX_WARNING_COUNT = 10


def describe_asset(store: Store, asset: Asset) -> Metadata:
    """Return the metadata of an asset that has no partitions."""
    metadata: Metadata = {}
    if asset.stored_tables:
        metadata["dagster/row_count"] = store.get_row_count(asset.stored_tables[0])
    else:
        metadata["snapshot"] = store.manifest.snapshot
    if asset.name == REPORTS:
        from gg_pipeline.pipeline.reporting import render_key_charts

        for name, png in render_key_charts(store.open_published()).items():
            image_url = f"data:image/png;base64,{b64encode(png).decode()}"
            metadata[name] = dg.MetadataValue.md(f"![{name}]({image_url})")
    if asset.table is risk.RISK_GROUPS:
        reference = parse_reference(store.read(operations.REFERENCE))
        metadata["reference_id"] = reference.reference_id if reference else "none"
    return metadata


def describe_partitions(store: Store, asset: Asset) -> dict[str, Metadata]:
    """Return each driver's warnings, distance and score, as far as the asset's stage knows them."""
    metadata: dict[str, Metadata] = defaultdict(dict)
    warnings = defaultdict(list)
    if operations.FILE_ROWS in asset.stored_tables:
        files = store.read(operations.FILE_VERSIONS).select(
            ["directory_driver_id", "path", "notes"]
        )
        for row in files.drop_null().to_pylist():
            warnings[row["directory_driver_id"]].append(f"{row['path']}: {row['notes']}")
        files = store.read(operations.FILE_ROWS).select(["driver_id", "path", "rejection"])
        for row in files.drop_null().to_pylist():
            warnings[row["driver_id"]].append(f"{row['path']}: {row['rejection']}")
    if CLEANED_TRIPS in asset.stored_tables or asset.table is scores.SCORES:
        sums = store.read(CLEANED_TRIPS).group_by("driver_id").aggregate([("distance_km", "sum")])
        for row in sums.drop_null().to_pylist():
            metadata[row["driver_id"]]["distance_km"] = round(row["distance_km_sum"], 1)
    if asset.table is scores.SCORES:
        rows = store.read(scores.SCORES).select(["driver_id", "score", "risk_level"])
        for row in rows.to_pylist():
            metadata[row["driver_id"]].update(
                score=round(row["score"], 1), risk_level=row["risk_level"]
            )
        for row in store.read(scores.DRIVER_ELIGIBILITY).drop_null().to_pylist():
            warnings[row["driver_id"]].append(row["reason"])
    for driver_id, lines in warnings.items():
        metadata[driver_id]["warnings"] = "\n".join(lines[-_MAX_WARNING_COUNT:])
    return metadata
