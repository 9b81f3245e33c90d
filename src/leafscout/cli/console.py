"""Progress, messages and exit statuses. All output of this module goes to stderr."""

import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich import progress
from rich.console import Console

from leafscout.errors import FAILURE_STATUSES, LeafscoutError
from leafscout.io.storage_errors import describe_storage_error

if TYPE_CHECKING:
    import pandas as pd

_EXIT_PARTIAL_FAILURE = 1
_EXIT_ERROR = 2
_EXIT_INTERRUPTED = 130
_MAX_LISTED_FILES = 10
# Without a terminal, a batch of at least this size prints about `_PROGRESS_LINE_COUNT` lines.
_MIN_LOGGED_TOTAL = 50
_PROGRESS_LINE_COUNT = 10


def print_message(message: str) -> None:
    """Print `message`, escaping control characters so that no file name acts on the terminal."""
    characters = (
        character if character.isprintable() or character == "\n" else ascii(character)[1:-1]
        for character in message
    )
    typer.echo("".join(characters), err=True)


@contextmanager
def show_progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a progress callback; turn errors and Ctrl-C into a message and an exit status."""
    console = Console(stderr=True)
    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    bar = progress.Progress(*columns, console=console, disable=not console.is_terminal)
    task_id = bar.add_task(description, total=None)

    def update_progress(completed: int, total: int) -> None:
        bar.update(task_id, completed=completed, total=total)
        is_logged = bar.disable and total >= _MIN_LOGGED_TOTAL
        if is_logged and completed % (total // _PROGRESS_LINE_COUNT) == 0:
            print_message(f"{description}: {completed} of {total}")

    with report_errors("Stopped. Run the same command again to resume."), bar:
        yield update_progress


@contextmanager
def report_errors(interrupt_message: str) -> Iterator[None]:
    """Print warnings, and turn errors and Ctrl-C into a message and an exit status."""
    try:
        with _print_warnings():
            yield
    except LeafscoutError as error:
        print_message(f"Error: {error}")
        raise typer.Exit(_EXIT_ERROR) from None
    except (OSError, sqlite3.Error) as error:
        print_message(f"Error: {describe_storage_error(error)}")
        raise typer.Exit(_EXIT_ERROR) from None
    except KeyboardInterrupt:
        print_message(interrupt_message)
        raise typer.Exit(_EXIT_INTERRUPTED) from None


def open_page(url: str) -> None:
    """Print the address of the viewer, and open it in the default browser."""
    import webbrowser

    print_message(f"The viewer is at {url} until you press Quit there, or Ctrl-C here.")
    # A browser that $BROWSER names blocks the call until it exits.
    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def print_status_counts(table: pd.DataFrame, output_directory: Path) -> None:
    """Print the number of rows of each status, and the path of the report."""
    counts = table["status"].value_counts()
    summary = ", ".join(f"{count} {status}" for status, count in counts.items())
    print_message(f"{summary}. Open {output_directory / 'report.html'}")


def print_unmatched_names(names: Sequence[str], subject: str, target: str = "no photo") -> None:
    """Print how many `names`, described as `subject`, fit `target` and were therefore unused."""
    if names:
        print_message(f"{len(names)} {subject} fit {target} and were not used, such as {names[0]}")


def exit_by_status(table: pd.DataFrame) -> None:
    """List the files that failed; exit with 1 if some did, and with 2 if all did."""
    failures = table[table["status"].isin(FAILURE_STATUSES)]
    for file, reason in failures[["file", "reason"]].head(_MAX_LISTED_FILES).to_numpy():
        print_message(f"{file}: {reason}")
    unlisted_count = len(failures) - _MAX_LISTED_FILES
    if unlisted_count > 0:
        print_message(f"{unlisted_count} more files could not be read; the table gives why.")
    if len(failures):
        raise typer.Exit(_EXIT_ERROR if len(failures) == len(table) else _EXIT_PARTIAL_FAILURE)


class _WarningHandler(logging.Handler):
    """Prints log records through `print_message`, each distinct message once."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._printed_messages: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message not in self._printed_messages:
            self._printed_messages.add(message)
            print_message(f"Warning: {message}")


@contextmanager
def _print_warnings() -> Iterator[None]:
    """Print the library's warnings on stderr within the block."""
    logger = logging.getLogger("leafscout")
    handler = _WarningHandler()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
