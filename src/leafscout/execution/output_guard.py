"""The output guard: a command replaces only files that it wrote and that are unmodified.

A manifest in the output directory holds the command and the content digest of each output.
"""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict

from leafscout.errors import OutputConflictError
from leafscout.execution.legacy_outputs import find_legacy_outputs
from leafscout.execution.result_cache import ResultCache
from leafscout.io.files import (
    PathLike,
    claim_image_directory,
    compute_file_digest,
    get_state_directory,
    intercept_replacements,
    lock_output_directory,
)
from leafscout.io.storage_errors import translate_storage_errors

_MANIFEST_FILE = "outputs.sqlite"
_MANIFEST_KEY = "1"  # the version of the manifest's records
_MAX_LISTED_FILES = 10
_ROOT_ENTRY = "."  # present once the files of earlier releases are in the manifest


class _ManifestEntry(TypedDict, total=False):
    command: str
    digests: list[str]  # the contents that count as unmodified


class OutputGuard:
    """Checks and records the outputs of `command` in the directory `path`."""

    def __init__(
        self,
        path: Path,
        command: str,
        names: Collection[str],
        manifest: ResultCache[_ManifestEntry],
    ) -> None:
        self.path = path
        self._command = command
        self._names = frozenset(names)
        self._manifest = manifest

    def check_replaceable(self, *paths: Path) -> None:
        """Raise `OutputConflictError` if one of `paths` exists and is not this command's output."""
        conflicts = {path: reason for path in paths if (reason := self.describe_conflict(path))}
        if conflicts:
            (path, reason), *others = conflicts.items()
            names = ", ".join(self._get_name(other) for other, _ in others[:_MAX_LISTED_FILES])
            addition = f" Further files in conflict: {len(others)} ({names})." if others else ""
            raise OutputConflictError(
                f"{path} {reason}, and this run would overwrite it: "
                f"move or rename it, or choose another output directory.{addition}"
            )

    def describe_conflict(self, path: Path) -> str | None:
        """Return why `path` must not be replaced, or None if it may be."""
        if not path.exists():
            return None
        entry = self._manifest.get(self._get_name(path), _MANIFEST_KEY)
        if entry is None or not path.is_file():
            return "was not written by leafscout"
        if entry["command"] != self._command:
            return f"was written by `leafscout {entry['command']}`"
        if compute_file_digest(path) not in entry["digests"]:
            return "was modified after leafscout wrote it"
        return None

    def remove(self, path: Path) -> None:
        """Delete `path` if it exists; raise as `check_replaceable` does if it is guarded."""
        if self.is_guarded(path):
            self.check_replaceable(path)
        path.unlink(missing_ok=True)

    def is_guarded(self, path: Path) -> bool:
        """Return whether `path` is a declared file or lies in a declared directory."""
        return path.is_relative_to(self.path) and self._get_name(path).split("/")[0] in self._names

    def record_replacement(self, new_file: Path, path: Path) -> None:
        """Check and record that `new_file` is about to replace `path`."""
        if self.is_guarded(path):
            self.check_replaceable(path)
            # Both digests are valid, as the process may be killed before or after the rename.
            digests = [compute_file_digest(file) for file in (new_file, path) if file.exists()]
            self._put_entry(path, self._command, digests)

    def adopt_legacy_outputs(self, had_state: bool) -> None:
        """Fill a new manifest. Only a directory that `had_state` can hold earlier outputs."""
        if self._manifest.get(_ROOT_ENTRY, _MANIFEST_KEY) is None:
            for path, command, is_modified in find_legacy_outputs(self.path) if had_state else ():
                self._put_entry(path, command, [] if is_modified else [compute_file_digest(path)])
            self._manifest.put(_ROOT_ENTRY, _MANIFEST_KEY, {})

    def _put_entry(self, path: Path, command: str, digests: list[str]) -> None:
        entry = _ManifestEntry(command=command, digests=digests)
        self._manifest.put(self._get_name(path), _MANIFEST_KEY, entry)

    def _get_name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()


@contextmanager
def guard_outputs(
    out: PathLike,
    command: str,
    *,
    files: Collection[str] = (),
    directories: Collection[str] = (),
    inputs: Iterable[object] = (),
) -> Iterator[OutputGuard]:
    """Create and lock the output directory `out`, and guard the outputs of `command` in it.

    Within the block, every atomic write to a declared output is checked and recorded, and
    operating-system and SQLite errors become `StorageError`.

    Parameters
    ----------
    out
        The output directory.
    command
        The command's name as the user types it, such as ``"trial"``.
    files
        Names of the files directly in `out` that the run may write; checked on entry.
    directories
        Names of subdirectories whose files users may edit, such as ``"masks"``.
    inputs
        The run's input paths, none of which may be an output. Other values are ignored.

    Raises
    ------
    OutputConflictError
        If an output is an input, is not this command's, or was modified.
    StorageError
        If an output is locked by another program or is read-only.
    """
    with translate_storage_errors(out):
        _check_inputs([Path(out, name) for name in (*files, *directories)], inputs)
        had_state = get_state_directory(Path(out)).is_dir()
    with (
        lock_output_directory(out) as directory,
        ResultCache[_ManifestEntry](get_state_directory(directory) / _MANIFEST_FILE) as manifest,
    ):
        guard = OutputGuard(directory, command, [*files, *directories], manifest)
        guard.adopt_legacy_outputs(had_state)
        paths = [directory / name for name in files]
        guard.check_replaceable(*paths)
        for path in paths:
            if path.exists():
                path.open("r+b").close()  # fails on Windows while Excel has the file open
        for name in directories:
            claim_image_directory(directory / name)
        with intercept_replacements(guard.record_replacement):
            yield guard


def _check_inputs(outputs: Collection[Path], inputs: Iterable[object]) -> None:
    for value in inputs:
        if not isinstance(value, str | os.PathLike):
            continue
        resolved = Path(value).resolve()
        for output in outputs:
            if resolved.is_relative_to(output.resolve()):
                raise OutputConflictError(
                    f"{value} is an input, and this run would overwrite it: "
                    "choose another output directory."
                )
