"""Translation of operating-system and SQLite errors into messages that name cause and remedy."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from leafscout.errors import StorageError

_NO_SPACE_ERRNOS = frozenset({errno.ENOSPC, errno.EDQUOT, errno.EFBIG})
_WINDOWS_SHARING_ERRORS = frozenset({32, 33})  # ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION
_PRIMARY_CODE_MASK = 0xFF  # the low byte of an extended SQLite result code


def find_disk_full_error(error: BaseException | None) -> OSError | sqlite3.Error | None:
    """Return the out-of-space error in the exception chain of `error`, if there is one."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in _NO_SPACE_ERRNOS:
            return error
        if isinstance(error, sqlite3.Error) and _get_result_code(error) == sqlite3.SQLITE_FULL:
            return error
        error = error.__cause__ or error.__context__
    return None


def is_corrupt_database(error: sqlite3.Error) -> bool:
    """Return whether `error` reports a malformed database or a file that is not a database."""
    return _get_result_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def describe_storage_error(
    error: OSError | sqlite3.Error, path: str | os.PathLike[str] | None = None
) -> str:
    """Return the cause of `error` and its remedy. `path` is named if `error` has no file name."""
    file_name = getattr(error, "filename", None) or path
    if isinstance(error, sqlite3.Error):
        return _describe_sqlite_error(error, str(file_name or "the database"))
    cause = error.strerror or str(error)
    if error.errno in _NO_SPACE_ERRNOS:
        return f"Cannot write {file_name or 'a file'} ({cause}): free disk space and run again."
    if getattr(error, "winerror", None) in _WINDOWS_SHARING_ERRORS:
        return f"{file_name} is open in another program, such as Excel: close it and run again."
    if isinstance(error, PermissionError):
        return (
            f"Access to {file_name or 'a file'} is denied: close it if it is open in another "
            "program, such as Excel, or check its permissions."
        )
    return f"Cannot access {file_name} ({cause}): check the path." if file_name else f"{cause}."


@contextmanager
def translate_storage_errors(path: str | os.PathLike[str] | None = None) -> Iterator[None]:
    """Re-raise `OSError` and `sqlite3.Error` as `StorageError`. `path` is the file in use."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise StorageError(describe_storage_error(error, path)) from error


def _get_result_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE_MASK


def _describe_sqlite_error(error: sqlite3.Error, file_name: str) -> str:
    if is_corrupt_database(error):
        return (
            f"Cannot read {file_name}, which is corrupt: restore it from a backup, or move it away."
        )
    match _get_result_code(error):
        case sqlite3.SQLITE_FULL:
            return f"Cannot write {file_name}, as the disk is full: free disk space and run again."
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
            return f"Another program has locked {file_name}: close that program and run again."
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_IOERR:
            return (
                f"Cannot write {file_name} ({error}): "
                "check its permissions and the free disk space."
            )
        case _:
            return f"Cannot use {file_name}: {error}."
