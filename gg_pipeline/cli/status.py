"""The command that reports on the last run, the inputs and the drivers."""

import json
from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gg_pipeline.cli.options import DataOption, Format, FormatOption
from gg_pipeline.cli.output import escape_control_characters, print_records
from gg_pipeline.schemas import classification, operations, preprocessing
from gg_pipeline.storage.paths import DataDirectory

if TYPE_CHECKING:
    from gg_pipeline.storage.database import PublishedTables

Row = dict[str, Any]
_COLUMNS = ["kind", "name", "status", "reason", "count"]
_MAX_SECTION_LINES = 20
_MINOR_STATUSES = ("read", "provisional")
_SECTION_TITLES = {
    "alert": "Open alerts",
    "file": "Files that need attention",
    "driver": "Drivers that need attention",
    "input": "Inputs that need attention",
    "snapshot": "Snapshots that need attention",
}


def print_status(
    data: DataOption = None,
    output_format: FormatOption = Format.table,
    check: Annotated[
        bool,
        typer.Option("--check", help="Exit with 1 if the last run failed or an alert is open."),
    ] = False,
) -> None:
    """Report what was read, assumed and dropped, and what needs attention."""
    from gg_pipeline.storage.database import PublishedTables

    directory = DataDirectory.locate(data)
    tables = PublishedTables.open(directory, allow_empty=directory.unfinished_run_marker.exists())
    alerts = _list_open_alerts(directory, tables)
    findings = [*alerts, *_query_findings(tables), *_list_kept_snapshots(directory, tables)]
    counts = _query_counts(tables)
    if output_format is Format.table:
        _print_summary(tables, findings, counts)
    else:
        print_records([row | {"count": None} for row in findings] + counts, _COLUMNS, output_format)
    if check and alerts:
        raise typer.Exit(1)


def summarize_run(directory: DataDirectory, drivers: Collection[str]) -> tuple[str, list[str]]:
    """Return the drivers' count by status, and a line for each input that a run could not use."""
    from gg_pipeline.storage.database import PublishedTables

    tables = PublishedTables.open(directory)
    problems = [
        _format_finding(row)
        for row in _query_findings(tables)
        if row["status"] not in _MINOR_STATUSES
        and (not drivers or row["driver_id"] in (*drivers, None))
    ]
    return _count_drivers(tables), list(dict.fromkeys(problems))


def _list_open_alerts(directory: DataDirectory, tables: "PublishedTables") -> list[Row]:
    from gg_pipeline.storage.locking import is_store_locked

    alerts = tables.run_query(f"""
        SELECT 'alert' AS kind, coalesce(subject, driver_id, 'fleet') AS name, kind AS status,
            message AS reason
        FROM ({tables.build_select(operations.ALERTS)}) WHERE resolved_at IS NULL ORDER BY raised_at
    """)
    is_unfinished = directory.unfinished_run_marker.exists() and not is_store_locked(directory)
    if is_unfinished and not any(row["status"] == "run_failed" for row in alerts):
        reason = "The last run ended before it published. Run `gg run` again."
        alerts.append({"kind": "alert", "name": "fleet", "status": "run_failed", "reason": reason})
    return alerts


def _query_findings(tables: "PublishedTables") -> list[Row]:
    """Return the files, drivers and other inputs that have a note or a fault."""
    select = tables.build_select
    return tables.run_query(f"""
        SELECT 'file' AS kind, path AS name, status, reason, driver_id
        FROM ({select(operations.RECORDING_FILES)}) WHERE reason IS NOT NULL
        UNION ALL SELECT 'driver', driver_id, if(stale, 'stale', status), reason, driver_id
        FROM ({select(operations.DRIVER_STATUS)}) WHERE reason IS NOT NULL
        UNION ALL SELECT 'input', source, 'warning', message, NULL
        FROM ({select(operations.NOTICES)})
        UNION ALL SELECT 'input', 'ratings.csv', 'warning', unnest(notes), NULL
        FROM ({select(classification.STYLE_SELECTION)})
    """)


def _query_counts(tables: "PublishedTables") -> list[Row]:
    """Return the rows' count by driver and outcome, and the trips' by driver and note."""
    select = tables.build_select
    return tables.run_query(f"""
        SELECT 'rows' AS kind, driver_id AS name, outcome AS status, meaning AS reason,
            row_count AS count
        FROM ({select(operations.ROW_ACCOUNTING)})
        UNION ALL (
            SELECT 'rows', NULL, 'forgotten', 'Skipped: the driver was erased with `gg forget`.',
                sum(forgotten_row_count)::BIGINT AS count
            FROM ({select(operations.FILE_VERSIONS)}) HAVING count > 0
        )
        UNION ALL (
            SELECT 'trips', driver_id, sensor, note, count(*)
            FROM ({select(preprocessing.CLEANED_TRIPS)}) WHERE note <> '' GROUP BY ALL ORDER BY ALL
        )
    """)


def _list_kept_snapshots(directory: DataDirectory, tables: "PublishedTables") -> list[Row]:
    from gg_pipeline.storage.snapshots import inspect_old_snapshots

    return [
        {
            "kind": "snapshot",
            "name": str(snapshot.path.relative_to(directory.root)),
            "status": "kept",
            "reason": "A client has it open for writing."
            if snapshot.in_use
            else f"Holds your own {', '.join(snapshot.user_tables)}. Delete it when you are done.",
        }
        for snapshot in inspect_old_snapshots(directory, tables.manifest, read_only=True)
        if snapshot.user_tables or snapshot.in_use
    ]


def _count_drivers(tables: "PublishedTables") -> str:
    rows = tables.read_records(operations.DRIVER_STATUS, "status")
    return _format_counts(Counter(row["status"] for row in rows)) or "no drivers"


def _describe_reference(tables: "PublishedTables") -> str:
    rows = tables.read_records(operations.REFERENCE)
    if not rows:
        return "none yet"
    is_pinned = operations.PINNED_REFERENCE.name in tables.manifest.tables
    return f"{json.loads(rows[0]['content'])['reference_id']}{', pinned' if is_pinned else ''}"


def _print_summary(tables: "PublishedTables", findings: list[Row], counts: list[Row]) -> None:
    files = tables.read_records(operations.RECORDING_FILES, "coalesce(format, status) AS format")
    print(f"Drivers:   {_count_drivers(tables)}")
    print(f"Files:     {_format_counts(Counter(file['format'] for file in files)) or 'none'}")
    print(f"Reference: {_describe_reference(tables)}")
    for kind in ("rows", "trips"):
        totals: Counter[str] = Counter()
        for row in counts:
            if row["kind"] == kind:
                totals[f"{row['status']}: {row['reason']}"] += row["count"]
        _print_section(kind.capitalize(), [f"{n:>11,}  {text}" for text, n in totals.most_common()])
    for kind, title in _SECTION_TITLES.items():
        rows = [row for row in findings if row["kind"] == kind]
        rows.sort(key=lambda row: row["status"] in _MINOR_STATUSES)
        _print_section(title, list(dict.fromkeys(map(_format_finding, rows))))


def _print_section(title: str, lines: list[str]) -> None:
    if lines:
        print(f"\n{title}")
    for line in lines[:_MAX_SECTION_LINES]:
        print(f"  {escape_control_characters(line)}")
    if len(lines) > _MAX_SECTION_LINES:
        print(f"  and {len(lines) - _MAX_SECTION_LINES:,} more: see `gg status --format csv`.")


def _format_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())


def _format_finding(row: Row) -> str:
    return f"{row['name']} ({row['status']}): {row['reason']}"
