"""Photo files in Django's storage: a local directory with durable writes, or a bucket."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, default_storage

from leafscout.io.files import write_atomically

PHOTO_DIRECTORY = "photos"


class DurableStorage(FileSystemStorage):
    """File storage in which `save` is atomic, and flushes to disk before it returns."""

    def _save(self, name: str, content: File[bytes]) -> str:
        path = Path(self.path(name))
        with write_durably(path) as temporary_path, temporary_path.open("wb") as file:
            file.writelines(content.chunks())
        for parent in Path(name).parents[1:]:  # which may have been made just now
            _sync_path(Path(self.location, parent))
        return name


@contextmanager
def write_durably(path: Path) -> Iterator[Path]:
    """Write as `write_atomically` does, with owner-only permissions and a flush to disk."""
    with write_atomically(path) as temporary_path:
        temporary_path.touch(0o600)
        yield temporary_path
        _sync_path(temporary_path)
    _sync_path(path.parent)


def _sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def get_farmer_directory(farmer_id: int | None) -> str:
    """Return the directory of all of a farmer's files, so that erasure also finds orphans."""
    return f"{PHOTO_DIRECTORY}/{farmer_id or 'archive'}"


def store_file(name: str, source: Path | bytes) -> None:
    """Save `source`, a path or bytes, under exactly `name`."""
    with ContentFile(source) if isinstance(source, bytes) else File(source.open("rb")) as content:
        default_storage.save(name, content)


@contextmanager
def create_temporary_path(name: str) -> Iterator[Path]:
    """Yield the path of `name` in a temporary directory, which is deleted afterwards."""
    with TemporaryDirectory(prefix="leafscout-") as directory:
        yield Path(directory, name)


@contextmanager
def open_local_copy(name: str) -> Iterator[Path]:
    """Yield the path of a temporary copy of the stored file `name`."""
    with create_temporary_path("photo") as path:
        with default_storage.open(name) as stored_file, path.open("wb") as file:
            shutil.copyfileobj(stored_file, file)
        yield path


def iterate_stored_names(directory: str = PHOTO_DIRECTORY) -> Iterator[str]:
    """Yield the names of all stored files under `directory`, recursively."""
    with suppress(FileNotFoundError):
        subdirectories, files = default_storage.listdir(directory)
        yield from (f"{directory}/{name}" for name in files)
        for name in subdirectories:
            yield from iterate_stored_names(f"{directory}/{name}")
