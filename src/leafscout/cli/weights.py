"""The `install-weights` command."""

from pathlib import Path
from typing import Annotated

import typer

from leafscout.cli.app import app
from leafscout.cli.console import print_message, show_progress


@app.command()
def install_weights(
    directory: Annotated[
        Path, typer.Argument(help="Holds a network's config.json and model.safetensors.")
    ],
) -> None:
    """Install pretrained weights for every command, on a machine that cannot download them."""
    from leafscout.backbones.weights import install_backbone

    with show_progress("Installing weights"):
        backbone = install_backbone(directory)
    print_message(f"Installed {backbone.name} in {backbone.directory}")
