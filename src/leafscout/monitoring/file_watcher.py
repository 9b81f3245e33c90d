"""Detecting the files in a camera's directory that are new and completely written."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from leafscout.errors import LeafscoutError, PhotoError
from leafscout.io.photos.decoding import Photo
from leafscout.io.photos.discovery import PhotoFile, find_photos
from leafscout.io.photos.sources import load_photo
from leafscout.monitoring.frame_sources import SourceFrame, read_file_stamp
from leafscout.monitoring.history import History
from leafscout.monitoring.recording import FrameChangedError

SETTLE_SECONDS = 1.0  # for which a file must be unmodified
TIMEOUT_SECONDS = 120.0  # after which an incomplete file is processed as it is
_PROBE_SHORT_SIDE = 64  # pixels
_ZERO_TAIL_BYTES = 1024
_JPEG_END_MARKER = b"\xff\xd9"


class MissingDirectoryError(LeafscoutError):
    """The watched directory does not exist."""


@dataclass(frozen=True)
class _PendingFile:
    stamp: str
    first_seen_time: float


@dataclass
class FileWatcher:
    """Polls `directory` for photos that `history` does not hold."""

    directory: Path
    history: History
    names: list[str] = field(default_factory=list)  # of all the photos at the last poll
    _pending: dict[str, _PendingFile] = field(default_factory=dict)
    _ignored_stamps: dict[str, str] = field(default_factory=dict)

    def poll_photos(self) -> list[PhotoFile]:
        """Return the new, complete photos. An incomplete one blocks those written after it."""
        now = time.monotonic()
        pending = {}
        photos = []
        blocked_directories = set()
        changes = sorted(self._list_changes(), key=lambda change: int(change[1].split()[1]))
        for photo, stamp in changes:
            entry = self._pending.get(photo.name)
            if entry is None or entry.stamp != stamp:
                entry = _PendingFile(stamp, now)
            pending[photo.name] = entry
            age_seconds = now - entry.first_seen_time
            if (
                photo.path.parent in blocked_directories
                or age_seconds < SETTLE_SECONDS
                or (age_seconds < TIMEOUT_SECONDS and not _is_complete(photo))
            ):
                blocked_directories.add(photo.path.parent)
            else:
                photos.append(photo)
        self._pending = pending
        return photos

    def ignore_frame(self, frame: SourceFrame) -> None:
        """Stop reporting a file that was only touched or copied again."""
        self._ignored_stamps[frame.file] = frame.stamp

    def guard_frame(self, frame: SourceFrame, path: Path) -> SourceFrame:
        """Return `frame` with a `load` that fails if `path` is modified after the last poll."""
        polled_stamp = self._pending[frame.file].stamp

        def load_unmodified_photo() -> Photo:
            try:
                return frame.load()
            finally:
                if read_file_stamp(path) != polled_stamp:
                    raise FrameChangedError(frame.file)

        return replace(frame, load=load_unmodified_photo)

    def _list_changes(self) -> Iterator[tuple[PhotoFile, str]]:
        if not self.directory.is_dir():
            raise MissingDirectoryError(
                f"{self.directory} no longer exists. Restore it and run the same command again."
            )
        photos = find_photos(self.directory, required=False)
        self.names = [photo.name for photo in photos]
        self._ignored_stamps = {
            name: self._ignored_stamps[name] for name in self.names if name in self._ignored_stamps
        }
        for photo in photos:
            record = self.history.get_last_frame(photo.name)
            known_stamps = (record and record["stamp"], self._ignored_stamps.get(photo.name))
            if (stamp := read_file_stamp(photo.path)) and stamp not in known_stamps:
                yield photo, stamp


def _is_complete(photo: PhotoFile) -> bool:
    try:
        load_photo(photo, short_side=_PROBE_SHORT_SIDE)
        return not _has_unwritten_tail(photo.path)
    except PhotoError as error:
        return error.status != "unreadable"
    except OSError:
        return False


def _has_unwritten_tail(path: Path) -> bool:
    """Detect a file that was allocated at full size and is being filled, as over SMB.

    Decoders accept its zeros as pixels.
    """
    content = path.read_bytes()
    written_content = content.rstrip(b"\0")
    is_padded_jpeg = written_content.endswith(_JPEG_END_MARKER)
    return len(content) - len(written_content) >= _ZERO_TAIL_BYTES and not is_padded_jpeg
