"""The `gg` command. Each command imports what it needs, so that `gg --help` answers at once."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from gg_pipeline.cli import classifiers, events, export, forget, reference, runs, scores, status
from gg_pipeline.cli.errors import describe_error
from gg_pipeline.cli.output import configure_logging, print_warning

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": runs.run_demo,
    "run": runs.run_pipeline,
    "ui": runs.start_ui,
    "scores": scores.print_scores,
    "events": events.print_events,
    "status": status.print_status,
    "rating-sheet": classifiers.write_rating_sheet,
    "export": export.export_warehouse,
    "forget": forget.forget_driver,
    "compare": classifiers.compare_classifiers,
    "simulate": runs.simulate_fleet,
}
for name, function in _COMMANDS.items():
    app.command(name)(function)
app.add_typer(reference.app, name="reference")


@app.callback()
def apply_global_options(
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Log each stage, and show tracebacks.")
    ] = False,
) -> None:
    """Driving-style scores, risk components and hotspots from a fleet's drive recordings."""
    configure_logging(verbose=verbose)


def main() -> None:
    """Run the command line. An error prints as one message, with its traceback if verbose."""
    # Importing Dagster and pandas creates a million long-lived objects that need no collection.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except Exception as error:
        print_warning(f"Error: {describe_error(error)}")
        sys.exit(1)
