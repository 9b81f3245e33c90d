"""``python -m leafscout``."""

from leafscout.cli import app

app(prog_name="leafscout")
