"""Options that several commands share."""

from datetime import date, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gg_pipeline.exceptions import GGError, InputError


class Format(StrEnum):
    """How to print rows."""

    table = "table"
    csv = "csv"
    json = "json"


DataOption = Annotated[
    Path | None,
    typer.Option(
        "--data", metavar="DIR", help="The data directory. Default: $GG_DATA, else ./data."
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the rows.")]
DriverOption = Annotated[
    str | None, typer.Option("--driver", metavar="ID", help="Only this driver.")
]
FromOption = Annotated[
    datetime | None,
    typer.Option("--from", formats=["%Y-%m-%d"], metavar="DATE", help="The first local date."),
]
ToOption = Annotated[
    datetime | None,
    typer.Option("--to", formats=["%Y-%m-%d"], metavar="DATE", help="The last local date."),
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")]
OutputFileArgument = Annotated[Path, typer.Argument(dir_okay=False, help="The file to write.")]


def parse_period(start: datetime | None, end: datetime | None) -> tuple[date | None, date | None]:
    """Return the dates of `--from` and `--to`, or raise `InputError` if they are reversed."""
    if start and end and start > end:
        raise InputError(f"--from {start:%Y-%m-%d} is after --to {end:%Y-%m-%d}.")
    return start.date() if start else None, end.date() if end else None


def require_writable(file: Path, overwrite: bool) -> None:
    """Raise `GGError` if `file` has no directory, or exists and `overwrite` is false."""
    if not file.parent.is_dir():
        raise GGError(f"There is no directory {file.parent}.")
    if file.exists() and not overwrite:
        raise GGError(f"{file} exists. Choose another name, or add --overwrite.")
