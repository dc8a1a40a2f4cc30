"""The command that exports the warehouse."""

from pathlib import Path
from typing import Annotated

import typer

from gg_pipeline.cli.options import (
    DataOption,
    DriverOption,
    FromOption,
    OutputFileArgument,
    OverwriteOption,
    ToOption,
    parse_period,
    require_writable,
)
from gg_pipeline.exceptions import GGError
from gg_pipeline.io.discovery import normalize_id
from gg_pipeline.storage.files import replace_atomically
from gg_pipeline.storage.paths import DataDirectory


def export_warehouse(
    file: OutputFileArgument,
    data: DataOption = None,
    driver: DriverOption = None,
    start: FromOption = None,
    end: ToOption = None,
    scores_only: Annotated[
        bool, typer.Option("--scores-only", help="Leave out every position and time.")
    ] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Write the warehouse as an Excel workbook if FILE ends in .xlsx, else as a DuckDB file."""
    from gg_pipeline.pipeline.exporting import Export
    from gg_pipeline.pipeline.periods import Period
    from gg_pipeline.storage.database import PublishedTables
    from gg_pipeline.storage.session import open_store

    require_writable(file, overwrite)
    directory, period = DataDirectory.locate(data), Period(*parse_period(start, end))
    if file.resolve().is_relative_to(directory.store) or Path(f"{file}.wal").exists():
        raise GGError(f"{file} belongs to the store or is in use. Choose another name.")
    PublishedTables.open(directory)
    driver_id = None if driver is None else normalize_id(driver)
    with open_store(directory) as store, replace_atomically(file) as temporary_path:
        export = Export(directory, store.open_published(), period, driver_id, scores_only)
        is_workbook = file.suffix.lower() == ".xlsx"
        write = export.write_workbook if is_workbook else export.write_database
        table_count = write(temporary_path)
    print(f"Wrote {table_count} tables to {file}.")
