"""The root command, and the arguments that several commands share."""

import atexit
import gc
from pathlib import Path
from typing import Annotated

import typer

from leafscout.backbones import devices
from leafscout.execution.process_setup import tune_allocator

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
evaluate_app = typer.Typer(no_args_is_help=True)
app.add_typer(evaluate_app, name="evaluate", help="Score against your masks, ratings or labels.")

PhotosArgument = Annotated[
    list[Path], typer.Argument(help="Photos, or directories to search recursively.")
]
SourcesArgument = Annotated[
    list[str], typer.Argument(help="Photos, directories to search recursively, or s3:// URLs.")
]
OutOption = Annotated[Path, typer.Option(help="Directory for the results.")]
ProfileOption = Annotated[Path | None, typer.Option(help="A profile from `leafscout teach`.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed of the random choices.")]
WorkersOption = Annotated[
    int | None, typer.Option(min=1, show_default="every core", help="Number of worker processes.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers do the work.")
]
DeviceOption = Annotated[
    devices.Device, typer.Option(help="Where networks run. auto uses a GPU if there is one.")
]


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"leafscout {version('leafscout')}")
        raise typer.Exit


@app.callback()
def configure_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Turn crop photos into decisions."""
    tune_allocator()
    atexit.register(gc.freeze)  # skips the final collection, which takes 0.3 s
