"""The command that prints the ranking."""

from datetime import date
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gg_pipeline.cli.options import (
    DataOption,
    Format,
    FormatOption,
    FromOption,
    ToOption,
    parse_period,
)
from gg_pipeline.cli.output import (
    escape_control_characters,
    format_interval,
    format_number,
    print_records,
    print_table,
    print_warning,
)
from gg_pipeline.exceptions import InputError
from gg_pipeline.io.discovery import normalize_id
from gg_pipeline.schemas.classification import DRIVING_STYLES
from gg_pipeline.schemas.inputs import DRIVERS
from gg_pipeline.schemas.operations import DRIVER_STATUS
from gg_pipeline.schemas.risk import DRIVER_FEATURES
from gg_pipeline.schemas.scores import SCORES
from gg_pipeline.storage.paths import DataDirectory

if TYPE_CHECKING:
    from gg_pipeline.storage.database import PublishedTables

Row = dict[str, Any]
_COLUMNS = ["rank", *SCORES.names, "status", "distance_km", "style", "name", "group"]
_NUMERIC_HEADINGS = ("rank", "score", "90%", "recent", "same roads", "speed-adjusted", "risk", "km")


def print_scores(
    data: DataOption = None,
    start: FromOption = None,
    end: ToOption = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this group of drivers.csv.")
    ] = None,
    output_format: FormatOption = Format.table,
) -> None:
    """Print the ranking, safest first."""
    from gg_pipeline.storage.database import PublishedTables

    directory, period = DataDirectory.locate(data), parse_period(start, end)
    tables = PublishedTables.open(directory)
    rows = _score_period(directory, tables, *period) if any(period) else _query_scores(tables)
    rows = _rank_drivers(tables, rows, group)
    if output_format is not Format.table:
        print_records(rows, _COLUMNS, output_format)
    elif rows:
        _print_ranking(rows)
    elif any(period):
        print_warning("Nobody drove enough on those dates for a score.")
    else:
        print_warning("Nobody has a score. `gg status` says why.")


def _query_scores(tables: "PublishedTables") -> list[Row]:
    select = tables.build_select
    return tables.run_query(f"""
        SELECT scores.*, status, distance_km FROM ({select(SCORES)}) AS scores
        JOIN ({select(DRIVER_STATUS)}) USING (driver_id)
        JOIN ({select(DRIVER_FEATURES)}) USING (driver_id)
    """)


def _score_period(
    directory: DataDirectory, tables: "PublishedTables", start: date | None, end: date | None
) -> list[Row]:
    import pyarrow as pa

    from gg_pipeline.pipeline.periods import Period
    from gg_pipeline.settings import Settings
    from gg_pipeline.storage.store import Store

    store = Store(directory, tables.manifest).open_published()
    scores = Period(start, end).score_drivers(store, Settings.read(directory.settings).risk)
    rows: list[Row] = pa.Table.from_pandas(scores, nthreads=1).to_pylist()
    return rows


def _rank_drivers(tables: "PublishedTables", scores: list[Row], group: str | None) -> list[Row]:
    """Add each driver's name, group, style and rank, within `group` if one is given."""
    drivers = {row["driver_id"]: row for row in tables.read_records(DRIVERS)}
    styles = {row["driver_id"]: row for row in tables.read_records(DRIVING_STYLES)}
    rows = [
        {"name": None, "group": None, **drivers.get(row["driver_id"], {}), **row}
        | {key: styles.get(row["driver_id"], {}).get(key) for key in ("style", "validated")}
        for row in sorted(scores, key=lambda row: (row["risk_index"], row["driver_id"]))
    ]
    if group is not None:
        groups = sorted({row["group"] for row in drivers.values() if row["group"]})
        matches = [name for name in groups if name.casefold() == normalize_id(group).casefold()]
        if not matches:
            known = ", ".join(map(repr, groups[:20])) or "none"
            raise InputError(f"drivers.csv has no group {group!r}. Its groups: {known}.")
        rows = [row for row in rows if row["group"] in matches]
    return [row | {"rank": rank} for rank, row in enumerate(rows, 1)]


def _print_ranking(rows: list[Row]) -> None:
    print_table([_format_row(row) for row in rows], _NUMERIC_HEADINGS)
    notes = [f"{row['driver_id']}: {row['speed_note']}" for row in rows if row["speed_note"]]
    if any(row["style"] and not row["validated"] for row in rows):
        notes.append("* No style model has been validated on this fleet's own ratings.")
    if notes:
        print("", *map(escape_control_characters, notes), sep="\n")


def _format_row(row: Row) -> dict[str, str]:
    notes = ("provisional" if row["status"] == "provisional" else None, row["recent_change"])
    return {
        "rank": str(row["rank"]),
        "driver": row["driver_id"],
        "name": row["name"] or "",
        "group": row["group"] or "",
        "score": format_number(row["score"]),
        "90%": format_interval(row["score_low"], row["score_high"]),
        "recent": format_number(row["recent_score"]),
        "same roads": format_number(row["road_adjusted_score"]),
        "speed-adjusted": format_number(row["speed_adjusted_score"]) if row["speed_note"] else "",
        "risk": format_number(row["relative_risk"], 2),
        "level": row["risk_level"],
        "style": row["style"] + "*" * (not row["validated"]) if row["style"] else "",
        "km": format_number(row["distance_km"]),
        "main risk": (row["main_pattern"] or "").replace("_", " "),
        "note": ", ".join(filter(None, notes)),
    }
