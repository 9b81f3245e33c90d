"""The `view` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import leafscout
from leafscout.cli.app import WorkersOption, app
from leafscout.cli.console import open_page, report_errors


@app.command("view")
def run_view(
    results: Annotated[
        Path | None,
        typer.Argument(
            show_default="ask for photos", help="The results of severity, cluster or monitor."
        ),
    ] = None,
    workers: WorkersOption = None,
) -> None:
    """Check, correct, teach and label in your browser. Every change is saved as you make it."""
    with report_errors("Stopped. Your changes are saved."):
        leafscout.view_results(results, workers=workers, on_page=open_page)


def launch_viewer() -> None:
    """Run `view`. This is the program ``leafscout-viewer``, which a desktop shortcut can start."""
    app(["view", *sys.argv[1:]])
