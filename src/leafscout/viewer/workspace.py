"""What all kinds of results have in common: revisions, edits and the rewriting of their tables."""

import itertools
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar

from leafscout.errors import LeafscoutError
from leafscout.execution.photo_locations import save_photo_locations
from leafscout.io.corrections import lock_corrections
from leafscout.io.files import get_state_directory
from leafscout.io.photos.discovery import find_photos
from leafscout.io.storage_errors import translate_storage_errors
from leafscout.viewer.originals import Originals

_PUBLISH_DELAY_SECONDS = 0.7  # after the last edit, so that a burst of edits is written once
_RETRY_DELAY_SECONDS = 3.0

_revision_numbers = itertools.count(1)


class Workspace(ABC):
    """An open results directory.

    An edit is stored before its request returns. The tables follow on a timer thread, and a marker
    file makes the next viewer write them if this process is killed first.

    Attributes
    ----------
    revision
        Changes whenever the content does, in this process or another.
    publish_error
        Why the tables could not be written, or an empty string.
    publish_lock
        Held while the outputs are written. A job that writes them holds it too.
    """

    kind: ClassVar[str]

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.revision = 0
        self.publish_error = ""
        self.publish_lock = threading.Lock()
        self.originals = Originals({})
        self._lock = threading.RLock()
        self._file_versions: list[tuple[int, int, int] | None] = []
        self._marker_path = get_state_directory(directory) / "tables-outdated"
        self._timer: threading.Timer | None = None
        self._is_closed = False
        self.refresh()
        if self.has_outdated_tables:
            self._schedule_publishing(0)

    @property
    def has_outdated_tables(self) -> bool:
        """Whether a stored edit is not in the tables yet."""
        return self._marker_path.exists()

    @property
    def needs_photos(self) -> bool:
        """Whether the user must say where the original photos are."""
        return self.originals.are_missing

    def locate_photos(self, source: Path) -> None:
        """Store that the originals are now in the directory `source`."""
        known_photos = self.originals.photos
        photos = [photo for photo in find_photos(source) if photo.name in known_photos]
        if not photos:
            raise LeafscoutError(
                f"{source} holds none of the photos, such as {next(iter(known_photos), '')}. "
                "Choose the directory that these results were made from."
            )
        relocated = {**known_photos, **{photo.name: photo for photo in photos}}
        save_photo_locations(self.directory, relocated.values())

    def refresh(self) -> None:
        """Load the directory again if another program has changed it."""
        with self._lock, translate_storage_errors(self.directory):
            if (file_versions := self._read_file_versions()) != self._file_versions:
                self._load()
                self._file_versions = file_versions
                self.revision = next(_revision_numbers)

    def close(self) -> None:
        """Write the outdated tables, if that is possible now, and stop the timer."""
        with self._lock:
            self._is_closed = True
            if self._timer:
                self._timer.cancel()
        self._publish()

    @abstractmethod
    def _list_watched_paths(self) -> Sequence[Path]:
        """Return the files and directories whose change makes the loaded content obsolete."""

    @abstractmethod
    def _load(self) -> None:
        """Read the directory."""

    def _write_outputs(self) -> None:  # noqa: B027  (read-only results have none)
        """Write the tables and the report, with the stored edits."""

    @contextmanager
    def _edit(self) -> Iterator[None]:
        """Lock the corrections for a block that stores an edit and updates the loaded content."""
        with self._lock, lock_corrections(self.directory):
            self.refresh()
            self._marker_path.touch()
            try:
                yield
                self._file_versions = self._read_file_versions()
                self.revision = next(_revision_numbers)
            finally:
                self._schedule_publishing(_PUBLISH_DELAY_SECONDS)

    def _read_file_versions(self) -> list[tuple[int, int, int] | None]:
        versions: list[tuple[int, int, int] | None] = []
        for path in self._list_watched_paths():
            versions.append(None)
            with suppress(FileNotFoundError):
                status = path.stat()
                versions[-1] = (status.st_ino, status.st_mtime_ns, status.st_size)
        return versions

    def _schedule_publishing(self, delay_seconds: float) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            if not self._is_closed:
                self._timer = threading.Timer(delay_seconds, self._publish)
                self._timer.daemon = True
                self._timer.start()

    def _publish(self) -> None:
        with self.publish_lock:
            try:
                if self.has_outdated_tables:
                    self._write_current_outputs()
                self.publish_error = ""
            except LeafscoutError as error:  # such as a table that is open in Excel
                self.publish_error = str(error)
                self._schedule_publishing(_RETRY_DELAY_SECONDS)

    def _write_current_outputs(self) -> None:
        """Write the outputs, and remove the marker unless an edit was stored meanwhile."""
        self.refresh()
        published_revision = self.revision
        self._write_outputs()
        with self._lock, lock_corrections(self.directory):
            self.refresh()
            if self.revision == published_revision:
                self._marker_path.unlink(missing_ok=True)
            else:
                self._schedule_publishing(_PUBLISH_DELAY_SECONDS)
