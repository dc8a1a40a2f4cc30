"""The command that erases a driver."""

from typing import Annotated

import typer

from gg_pipeline.cli.options import DataOption
from gg_pipeline.cli.output import escape_control_characters, print_warning
from gg_pipeline.exceptions import GGError
from gg_pipeline.io.discovery import normalize_id
from gg_pipeline.storage.paths import DataDirectory


def forget_driver(
    driver: Annotated[str, typer.Argument(help="The driver's id.")],
    data: DataOption = None,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm: this cannot be undone.")] = False,
) -> None:
    """Erase a driver from everything the product stored, and keep them out of later runs."""
    if not yes:
        raise GGError("Forgetting a driver cannot be undone. Add --yes to go ahead.")
    from gg_pipeline.orchestration.erasure import erase_from_dagster, list_recorded_drivers
    from gg_pipeline.pipeline import forgetting

    directory, driver_id = DataDirectory.locate(data), normalize_id(driver)
    remaining = forgetting.forget_driver(directory, driver_id, list_recorded_drivers(directory))
    erase_from_dagster(directory, driver_id)
    lines = [f"Erased {driver_id}. Later runs skip this id."]
    if remaining.source_files:
        lines += [
            "Your own files still hold the driver:",
            *map("  {}".format, remaining.source_files),
        ]
    print(*map(escape_control_characters, lines), sep="\n")
    for snapshot in remaining.snapshots:
        if snapshot.user_tables:
            print_warning(f"Check your own {', '.join(snapshot.user_tables)} in {snapshot.path}.")
    if open_paths := [str(snapshot.path) for snapshot in remaining.snapshots if snapshot.in_use]:
        raise GGError(
            f"A client has {', '.join(open_paths)} open, which may still hold the driver. Have it "
            "closed, then run this command again."
        )
