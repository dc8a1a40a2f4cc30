"""Commands that refit, pin, unpin, export and import the fleet reference."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gg_pipeline.cli.options import (
    DataOption,
    OutputFileArgument,
    OverwriteOption,
    require_writable,
)
from gg_pipeline.cli.output import format_number, print_table
from gg_pipeline.exceptions import GGError
from gg_pipeline.pipeline.options import STORED_ROWS_ONLY
from gg_pipeline.schemas.operations import PINNED_REFERENCE
from gg_pipeline.schemas.scores import DRIVER_SCORES
from gg_pipeline.storage.files import replace_atomically
from gg_pipeline.storage.paths import DataDirectory

if TYPE_CHECKING:
    import pandas as pd

_MAX_LISTED_MOVE_COUNT = 30

app = typer.Typer(
    help="Refit, pin, unpin or transfer the fleet reference that scores are measured against.",
    no_args_is_help=True,
)


@app.command("refit")
def refit_reference(
    data: DataOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Change nothing.")] = False,
) -> None:
    """Fit a new reference to the stored driving, and show how scores and levels move."""
    from gg_pipeline.cli.execution import execute_run
    from gg_pipeline.pipeline.partitions import open_published_store
    from gg_pipeline.pipeline.reference import request_refit, require_reference
    from gg_pipeline.pipeline.refit_preview import preview_refit
    from gg_pipeline.storage.session import open_store

    directory = DataDirectory.locate(data)
    with open_store(directory) as store:
        require_reference(store)
        before = store.open_published().read_frame(DRIVER_SCORES)
        if dry_run:
            after = preview_refit(directory, store)
        elif store.get_row_count(PINNED_REFERENCE):
            raise GGError("The reference is pinned. To replace it, run `gg reference unpin` first.")
        else:
            request_refit(store)
            execute_run(directory, replace(STORED_ROWS_ONLY, reports=directory.reports.is_dir()))
            after = open_published_store(directory).read_frame(DRIVER_SCORES)
    _print_moves(before, after)
    print("Dry run: nothing has changed." if dry_run else "The new reference is in force.")


def _print_moves(before: "pd.DataFrame", after: "pd.DataFrame") -> None:
    from gg_pipeline.pipeline.stages.history import describe_moves

    moves = before.merge(after, on="driver_id", suffixes=("_before", ""))
    moves["points"] = moves["score"] - moves["score_before"]
    largest = moves.sort_values("points", key=abs, ascending=False).head(_MAX_LISTED_MOVE_COUNT)
    rows = [
        {
            "driver": row["driver_id"],
            "before": format_number(row["score_before"], 1),
            "after": format_number(row["score"], 1),
            "move": f"{row['points']:+.1f}",
            "level": " to ".join(dict.fromkeys([row["risk_level_before"], row["risk_level"]])),
        }
        for row in largest.to_dict("records")
    ]
    print_table(rows, ("before", "after", "move"))
    print(describe_moves(before, after))


@app.command("pin")
def pin_current_reference(data: DataOption = None) -> None:
    """Keep the current reference, whoever joins or leaves the fleet."""
    from gg_pipeline.pipeline.reference import pin_reference, require_reference
    from gg_pipeline.storage.session import open_store

    with open_store(DataDirectory.locate(data)) as store:
        reference = require_reference(store)
        pin_reference(store, reference)
    print(f"Pinned reference {reference.reference_id}.")


@app.command("unpin")
def unpin_reference(data: DataOption = None) -> None:
    """Let the next run refit the reference to the fleet."""
    from gg_pipeline.pipeline.reference import request_refit, require_reference
    from gg_pipeline.storage.session import open_store

    with open_store(DataDirectory.locate(data)) as store:
        require_reference(store)
        request_refit(store)
    print("The next run refits the reference.")


@app.command("export")
def export_reference(
    file: OutputFileArgument, data: DataOption = None, overwrite: OverwriteOption = False
) -> None:
    """Write the reference to a file. It holds no ids and no positions."""
    from gg_pipeline.pipeline.reference import require_reference
    from gg_pipeline.storage.session import open_store

    require_writable(file, overwrite)
    with open_store(DataDirectory.locate(data)) as store:
        reference = require_reference(store)
    with replace_atomically(file) as temporary_path:
        temporary_path.write_text(reference.model_dump_json(), "utf-8")
    print(f"Wrote reference {reference.reference_id} to {file}.")


@app.command("import")
def import_reference(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)], data: DataOption = None
) -> None:
    """Pin the reference in a file, and rescore the stored drivers against it."""
    from gg_pipeline.cli.execution import execute_run
    from gg_pipeline.pipeline.reference import pin_reference, read_reference
    from gg_pipeline.storage.session import open_store

    reference, directory = read_reference(file), DataDirectory.locate(data)
    directory.root.mkdir(parents=True, exist_ok=True)
    with open_store(directory) as store:
        pin_reference(store, reference)
        execute_run(directory, replace(STORED_ROWS_ONLY, reports=False))
    print(f"Pinned reference {reference.reference_id}. `gg run` updates the reports.")
