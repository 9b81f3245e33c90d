"""The ``corrections`` subdirectory of a result, which holds the user's work as versioned JSON.

No command overwrites these files. Unlike the state files, they cannot be recomputed.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from leafscout.errors import LeafscoutError, StorageError
from leafscout.io.files import get_state_directory, open_text_output
from leafscout.io.storage_errors import translate_storage_errors

if TYPE_CHECKING:
    from _typeshed import DataclassInstance
    from pydantic import TypeAdapter

FORMAT_VERSION = 1
_LOCK_TIMEOUT_SECONDS = 30


def get_corrections_directory(output_directory: Path) -> Path:
    """Return the subdirectory of `output_directory` that holds the user's corrections."""
    return output_directory / "corrections"


@contextmanager
def lock_corrections(output_directory: Path) -> Iterator[None]:
    """Serialise read-modify-write cycles on the corrections, across threads and processes."""
    with translate_storage_errors(output_directory):
        lock_path = get_state_directory(output_directory) / "corrections.lock"
        try:
            lock = FileLock(lock_path, timeout=_LOCK_TIMEOUT_SECONDS).acquire()
        except Timeout:
            raise LeafscoutError(
                f"Another leafscout process has locked {lock_path}. Close it, and try again."
            ) from None
        with lock:
            yield


def parse_json_value[Value](value: object, value_type: type[Value]) -> Value:
    """Convert decoded JSON to `value_type`; raise `ValueError` if it does not conform."""
    parsed: Value = _get_adapter(value_type).validate_python(value)  # type: ignore[arg-type]
    return parsed


def read_document[Document](path: Path, document_type: type[Document]) -> Document | None:
    """Return what `write_document` stored at `path`, or None if there is no such file."""
    try:
        content = json.loads(path.read_bytes())
        if content["version"] > FORMAT_VERSION:
            raise LeafscoutError(f"{path} is from a newer leafscout. Upgrade to read it.")
        return parse_json_value(content, document_type)
    except FileNotFoundError:
        return None
    except ValueError, TypeError, KeyError:
        raise StorageError(
            f"Cannot read {path}, which is corrupt: restore it from a backup, or move it away."
        ) from None


def write_document(path: Path, document: DataclassInstance) -> None:
    """Write `document` atomically, and flush it to the disk first."""
    with open_text_output(path) as file:
        file.write(json.dumps({"version": FORMAT_VERSION, **asdict(document)}))
        file.flush()
        os.fsync(file.fileno())


@cache
def _get_adapter(value_type: type) -> TypeAdapter[Any]:
    from pydantic import TypeAdapter  # slow to import, and most runs have no corrections

    return TypeAdapter(value_type)
