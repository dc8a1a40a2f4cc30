"""Commands that simulate a fleet, run the pipeline and start the UI."""

from typing import Annotated

import typer

from gg_pipeline.cli.options import DataOption
from gg_pipeline.cli.output import print_warning
from gg_pipeline.cli.scores import print_scores
from gg_pipeline.cli.status import summarize_run
from gg_pipeline.io.discovery import normalize_id
from gg_pipeline.pipeline.options import RunOptions
from gg_pipeline.storage.paths import DataDirectory

_DEMO_DRIVER_COUNT, _DEMO_HOURS = 18, 6
_DEMO_MODULES = ("gg_pipeline.pipeline.executor", "imblearn.pipeline", "matplotlib.figure")


def run_demo(data: DataOption = None) -> None:
    """Simulate a small fleet in the data directory's demo/, assess it, and print the ranking."""
    from gg_pipeline.pipeline.workers import Workers

    Workers().preload_modules(_DEMO_MODULES)  # The simulation leaves the other cores idle.
    directory = DataDirectory(DataDirectory.locate(data).demo)
    _write_fleet(directory, _DEMO_DRIVER_COUNT, _DEMO_HOURS, seed=0, with_programme=True)
    _execute_run(directory, RunOptions(confirm_removals=True))
    print("Simulated fleet: the drivers, their crashes and their ratings are all made up.\n")
    print_scores(directory.root)
    print(f"\nReport:    {directory.reports / 'index.html'}\nWarehouse: {directory.warehouse}")


def run_pipeline(
    data: DataOption = None,
    driver: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Only this driver, against the stored reference."),
    ] = None,
    no_reports: Annotated[bool, typer.Option("--no-reports", help="Render no pages.")] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to do the work.")
    ] = None,
    confirm_removals: Annotated[
        bool,
        typer.Option("--confirm-removals", help="Accept inputs that are gone, damaged or smaller."),
    ] = False,
) -> None:
    """Bring the warehouse up to date."""
    directory, drivers = DataDirectory.locate(data), frozenset(map(normalize_id, driver or ()))
    options = RunOptions(
        drivers=drivers or None,
        required=drivers,
        confirm_removals=confirm_removals,
        reports=not no_reports,
        scheduler=scheduler,
    )
    _execute_run(directory, options)
    summary, problems = summarize_run(directory, drivers)
    for problem in problems:
        print_warning(problem)
    print(f"Published {directory.warehouse}: {summary}.")
    if not no_reports:
        print(f"Report: {directory.reports / 'index.html'}")


def start_ui(
    data: DataOption = None, port: Annotated[int, typer.Option(min=1, max=65535)] = 3000
) -> None:
    """Start the Dagster UI and daemon on loopback: nightly runs, new drivers and backfills."""
    from gg_pipeline.orchestration.serving import serve_ui

    print(f"Starting the UI at http://127.0.0.1:{port}. Press Ctrl-C to stop.")
    serve_ui(DataDirectory.locate(data), port)


def simulate_fleet(
    data: DataOption = None,
    drivers: Annotated[int, typer.Option(min=1, max=100_000)] = 18,
    hours: Annotated[float, typer.Option(min=0.1, max=5_000, help="Driving per driver.")] = 6,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    three_groups: Annotated[
        bool, typer.Option("--three-groups", help="Plant three separate risk groups.")
    ] = False,
) -> None:
    """Write a simulated fleet, and the truth planted in it, into the data directory."""
    directory = DataDirectory.locate(data)
    _write_fleet(directory, drivers, hours, seed, three_groups=three_groups)
    print(f"Simulated {drivers} drivers in {directory.root}. What was planted is in truth/.")


def _execute_run(directory: DataDirectory, options: RunOptions) -> None:
    from gg_pipeline.cli.execution import execute_run

    execute_run(directory, options)


def _write_fleet(
    directory: DataDirectory,
    drivers: int,
    hours: float,
    seed: int,
    *,
    three_groups: bool = False,
    with_programme: bool = False,
) -> None:
    from gg_pipeline.pipeline.progress import track_progress
    from gg_pipeline.simulation import write_fleet

    with track_progress("Simulating", drivers, show_bar=True) as advance:
        write_fleet(
            directory.root,
            drivers,
            hours,
            seed,
            on_driver=lambda _: advance(),
            population="three_groups" if three_groups else "continuum",
            with_programme=with_programme,
        )
