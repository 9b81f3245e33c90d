"""Checks on an output directory that already holds severity results."""

import hashlib
import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TypedDict

from leafscout.errors import OutputConflictError
from leafscout.execution.result_cache import ResultCache
from leafscout.io.files import get_state_directory, read_state, write_state
from leafscout.severity.records import SeverityRecord

# The commands that write ``severity.csv``.
SeverityCommand = Literal["severity", "evaluate severity", "demo"]

_LOG = logging.getLogger("leafscout")
_RUN_STATE = "severity-run"
_COMMAND_TABLES = {
    "severity": "severity.csv",
    "evaluate severity": "scores.csv",
    "demo": "demo.csv",
}


class _RunState(TypedDict):
    """The commands whose results are in an output directory, and the last request's hash."""

    commands: list[str]
    request: str | None


def check_command(
    output_directory: Path, command: SeverityCommand, request: object = None
) -> list[str]:
    """Raise `OutputConflictError` if `command` would change another command's results.

    `request` identifies the results: the photos' names and the options. Return the
    commands that share `output_directory`, including `command`.
    """
    table_path = output_directory / "severity.csv"
    if not table_path.exists():
        return [command]
    stored_state: _RunState | None = read_state(output_directory, _RUN_STATE)
    state = stored_state or _RunState(
        commands=[
            name for name, table in _COMMAND_TABLES.items() if (output_directory / table).exists()
        ],
        request=None,
    )
    if command not in state["commands"] and state["request"] != _hash_request(request):
        raise OutputConflictError(
            f"{table_path} was written by `leafscout {state['commands'][0]}`, and this "
            "run would overwrite it with other results: choose another output directory."
        )
    return list(dict.fromkeys([*state["commands"], command]))


def register_run(output_directory: Path, command: SeverityCommand, request: object) -> None:
    """Run `check_command`, then store the command and its `request` in `output_directory`."""
    commands = check_command(output_directory, command, request)
    write_state(
        output_directory, _RUN_STATE, {"commands": commands, "request": _hash_request(request)}
    )


def warn_about_profile_results(output_directory: Path, names: Iterable[str]) -> None:
    """Log a warning if the saved result of one of the photos `names` was made with a profile."""
    cache_path = get_state_directory(output_directory) / "severity.sqlite"
    with ResultCache[SeverityRecord](cache_path) as cache:
        matches = (re.search(r'"profile": "(.*?) \(\w+\)"', cache.get_key(name)) for name in names)
        if match := next(filter(None, matches), None):
            _LOG.warning(
                "The results in %s were taught by the profile %s, and this run replaces them with "
                "untaught ones. To have the taught results, run again with --profile.",
                output_directory,
                match[1],
            )


def _hash_request(request: object) -> str:
    return hashlib.sha256(ascii(request).encode()).hexdigest()
