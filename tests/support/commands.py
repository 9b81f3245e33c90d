"""Running the command in the test process."""

from typer.testing import CliRunner

from leafscout.cli import app


def run_command(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])
