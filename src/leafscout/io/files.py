"""Atomic writes, file digests, and the lock and state files of an output directory."""

import hashlib
import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock, Timeout

from leafscout.errors import LeafscoutError, OutputConflictError
from leafscout.io.storage_errors import translate_storage_errors

PathLike = str | os.PathLike[str]

# Marks a directory of generated images, which photo discovery skips.
OUTPUT_MARKER = ".leafscout-output"
_DIGEST_LENGTH = 32  # hexadecimal digits
_STATE_FORMAT_VERSION = 1

# Called with the temporary file and its target just before the rename; may raise to prevent it.
type ReplacementHook = Callable[[Path, Path], None]
_replacement_hook: ContextVar[ReplacementHook | None] = ContextVar("replacement", default=None)


@contextmanager
def intercept_replacements(hook: ReplacementHook) -> Iterator[None]:
    """Call `hook` for each atomic write that this thread makes within the block."""
    with _replacement_hook.set(hook):
        yield


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{secrets.token_hex(8)}{path.suffix}")
    try:
        yield temporary_path
        if hook := _replacement_hook.get():
            hook(temporary_path, path.absolute())
        temporary_path.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, os.fspath(temporary_path)):
            error.filename = os.fspath(path)  # report the target, not the temporary name
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def open_text_output(path: Path) -> Iterator[TextIO]:
    """Open `path` for an atomic UTF-8 write. Undecodable bytes from file names become escapes."""
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield file


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    with open_text_output(path) as file:
        file.write(text)


def write_bytes(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def compute_file_digest(path: Path) -> str:
    """Return the first 32 hexadecimal digits of the SHA-256 of the file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST_LENGTH]


def claim_image_directory(directory: Path) -> Path:
    """Create `directory` for generated images, mark it with `OUTPUT_MARKER`, and return it.

    Raises `OutputConflictError` if it is unmarked and contains files that are not hidden.
    """
    marker_path = directory / OUTPUT_MARKER
    if directory.is_dir() and not marker_path.exists() and any(directory.glob("[!.]*")):
        raise OutputConflictError(
            f"{directory} contains files that leafscout did not write and might overwrite. "
            "Choose another output directory."
        )
    directory.mkdir(parents=True, exist_ok=True)
    marker_path.touch()
    return directory


@contextmanager
def lock_output_directory(output_directory: PathLike) -> Iterator[Path]:
    """Create and lock `output_directory`, and yield its absolute path.

    I/O errors within the block are raised as `StorageError`.
    """
    absolute_directory = Path(output_directory).absolute()
    state_directory = get_state_directory(absolute_directory)
    with translate_storage_errors(absolute_directory):
        state_directory.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(state_directory / "lock", timeout=0).acquire()
        except Timeout:
            raise LeafscoutError(
                f"Another leafscout run is writing to {output_directory}. "
                "Wait for it, or choose another output directory."
            ) from None
        with lock:
            yield absolute_directory


def get_state_directory(output_directory: Path) -> Path:
    """Return the hidden subdirectory that stores the lock, cache and state of a run."""
    return output_directory / ".leafscout"


def read_state(output_directory: Path, name: str) -> Any:
    """Return the JSON value that `write_state` stored, or None if it is missing or corrupt."""
    try:
        return json.loads(get_state_path(output_directory, name).read_bytes())
    except FileNotFoundError, ValueError:
        return None


def write_state(output_directory: Path, name: str, value: object) -> None:
    """Store `value` as JSON under `name`, in the state directory of `output_directory`."""
    write_text(get_state_path(output_directory, name), json.dumps(value))


def get_state_path(output_directory: Path, name: str) -> Path:
    """Return the file in which `write_state` stores the value `name`."""
    return get_state_directory(output_directory) / f"{name}.{_STATE_FORMAT_VERSION}.json"
