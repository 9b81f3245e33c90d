"""The command line: each command parses its arguments, calls one function and prints the result.

Modules here import that function inside the command, so that ``--help`` starts quickly.
"""

from leafscout.cli import monitor, serve, severity, tagging, trial, view, weights
from leafscout.cli.app import app

__all__ = ["app", "monitor", "serve", "severity", "tagging", "trial", "view", "weights"]
