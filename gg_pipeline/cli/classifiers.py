"""Commands that prepare and compare the driving-style classifiers."""

from pathlib import Path
from typing import Annotated

import typer

from gg_pipeline.cli.options import (
    DataOption,
    Format,
    FormatOption,
    OutputFileArgument,
    OverwriteOption,
    require_writable,
)
from gg_pipeline.cli.output import (
    format_interval,
    format_number,
    print_records,
    print_table,
    print_warning,
    write_csv,
)
from gg_pipeline.schemas.classification import STYLE_FEATURES, STYLE_MODELS
from gg_pipeline.storage.files import replace_atomically
from gg_pipeline.storage.paths import DataDirectory

_METRICS = ("accuracy", "f1", "auc", "kappa")


def compare_classifiers(
    table: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="Rows of features.")],
    label: Annotated[str, typer.Option(metavar="COLUMN", help="The column of classes.")],
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Rows that share it are held out together.")
    ] = None,
    output_format: FormatOption = Format.table,
) -> None:
    """Compare the classifiers on any table of features."""
    from gg_pipeline import api
    from gg_pipeline.storage.arrow_rows import conform_rows

    comparison = api.compare(table, label, group, progress=True)
    rows = conform_rows(STYLE_MODELS, comparison.models).to_pylist()
    if output_format is not Format.table:
        print_records(rows, STYLE_MODELS.names, output_format)
    else:
        cells = [
            {"model": row["model"], "protocol": row["protocol"]}
            | {metric: format_number(row[metric], 3) for metric in _METRICS}
            | {"accuracy, 95%": format_interval(row["accuracy_low"], row["accuracy_high"], 2)}
            | {"note": "selected" if row["selected"] else "leaks" if row["leaks"] else ""}
            for row in rows
        ]
        print_table(cells, _METRICS)
    for note in (*comparison.notes, comparison.reason):
        print_warning(note)


def write_rating_sheet(
    file: OutputFileArgument, data: DataOption = None, overwrite: OverwriteOption = False
) -> None:
    """Write each trip's features, with blanks for raters to fill in and save as ratings.csv."""
    from gg_pipeline.classification import build_rating_sheet
    from gg_pipeline.storage.arrow_rows import conform_rows
    from gg_pipeline.storage.database import PublishedTables

    require_writable(file, overwrite)
    features = PublishedTables.open(DataDirectory.locate(data)).read_records(STYLE_FEATURES)
    sheet = build_rating_sheet(conform_rows(STYLE_FEATURES, features).to_pandas())
    records = sheet.astype(object).where(sheet.notna(), None).to_dict("records")
    rows = [{str(column): value for column, value in row.items()} for row in records]
    with (
        replace_atomically(file) as temporary_path,
        temporary_path.open("w", encoding="utf-8-sig", newline="") as text,
    ):
        write_csv(rows, list(sheet.columns), text)
    print(f"Wrote {len(sheet):,} trips to {file}.")
