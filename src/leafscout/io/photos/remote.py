"""Photos in an object store, or at any other URL that fsspec supports."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Protocol

from leafscout.errors import LeafscoutError, PhotoError
from leafscout.io.files import OUTPUT_MARKER
from leafscout.io.photos.discovery import (
    PHOTO_SUFFIXES,
    PhotoFile,
    create_no_photos_error,
    is_ignored_name,
    log_unsupported_files,
    split_pages,
)

_MAX_BYTES = 2 * 10**9
# Metadata keys, in various file systems, whose values change whenever the file does.
_VERSION_KEYS = ("ETag", "etag", "generation", "LastModified", "last_modified", "mtime", "created")


class FileSystem(Protocol):
    """The part of `fsspec.AbstractFileSystem` that reading a photo needs."""

    protocol: str | tuple[str, ...]

    def open(self, path: str, mode: str, /) -> IO[bytes]:
        """Open the file at `path`."""

    def get_file(self, remote_path: str, local_path: str, /) -> None:
        """Copy the file at `remote_path` to `local_path`."""


@dataclass(frozen=True)
class RemotePhoto(PhotoFile):
    """A photo in a remote file system. No file exists at its `path`.

    Attributes
    ----------
    filesystem : FileSystem
        The fsspec file system.
    key : str
        The path within `filesystem`.
    size : int
        The file size in bytes, or 0 if it is unknown.
    version : str
        Text that changes when the file does; empty if `filesystem` has no such metadata.
    """

    filesystem: FileSystem = field(compare=False, repr=False)
    key: str
    size: int
    version: str


@dataclass(frozen=True)
class _Listing:
    """The files at or below `root_key`, with their sizes (bytes) and versions by key."""

    filesystem: FileSystem
    root_key: str
    sizes: Mapping[str, int]
    versions: Mapping[str, str]

    @property
    def is_file(self) -> bool:
        return self.root_key in self.sizes

    @property
    def directory(self) -> str:
        return posixpath.dirname(self.root_key) if self.is_file else self.root_key

    def list_visible_keys(self) -> list[str]:
        """Return the keys that are neither hidden nor in an output directory."""
        if self.is_file:
            return [self.root_key]
        markers = (key for key in self.sizes if key.endswith(f"/{OUTPUT_MARKER}"))
        output_directories = set(map(posixpath.dirname, markers)) - {self.root_key}
        return [
            key
            for key in self.sizes
            if not any(map(is_ignored_name, re.split(r"[/\\]", key.removeprefix(self.root_key))))
            and output_directories.isdisjoint(map(str, PurePosixPath(key).parents))
        ]


def find_remote_photos(urls: Sequence[str]) -> list[PhotoFile]:
    """List photos as `find_photos` does, for `urls` such as ``s3://bucket/trial``."""
    listings = [_list_url(url) for url in urls]
    root = posixpath.commonpath([f"/{_redact_url(listing.directory)}" for listing in listings])
    photos: dict[str, RemotePhoto] = {}
    skipped_names = []
    for listing in listings:
        for key in listing.list_visible_keys():
            name = posixpath.relpath(f"/{_redact_url(key).lstrip('/')}", root)
            if not listing.is_file and PurePosixPath(key).suffix.lower() not in PHOTO_SUFFIXES:
                skipped_names.append(name)
                continue
            if name in photos and photos[name].key != key:
                raise LeafscoutError(
                    f"Two addresses end in {name}. Copy the photos to one directory."
                )
            photos[name] = RemotePhoto(
                name, Path(name), listing.filesystem, key, listing.sizes[key], listing.versions[key]
            )
    log_unsupported_files(skipped_names)
    if not photos:
        raise create_no_photos_error(map(_redact_url, urls))
    return [
        page
        for _, photo in sorted(photos.items())
        for page in split_pages(photo, partial(photo.filesystem.open, photo.key, "rb"))
    ]


@contextmanager
def download_photo(photo: RemotePhoto) -> Iterator[PhotoFile]:
    """Yield a temporary local copy of `photo`; raise `PhotoError` if the download fails."""
    if photo.size > _MAX_BYTES:
        reason = f"The file is over the limit of {_MAX_BYTES // 10**9} GB. Reduce its size."
        raise PhotoError("too_large", reason)
    with TemporaryDirectory(prefix="leafscout-") as directory:
        path = Path(directory, "photo")
        try:
            photo.filesystem.get_file(photo.key, os.fspath(path))
        except Exception as error:  # each file system has its own exception types
            reason = (
                f"The file cannot be fetched ({type(error).__name__}). "
                "Check that this machine may read it, and run again."
            )
            raise PhotoError("unreadable", reason) from error
        yield PhotoFile(photo.name, path, page=photo.page)


def _list_url(url: str) -> _Listing:
    from fsspec import url_to_fs

    redacted_url = _redact_url(url)
    try:
        filesystem, root_key = url_to_fs(url)
        filesystem.invalidate_cache()
        metadata_by_key = filesystem.find(root_key, detail=True)
    except FileNotFoundError:
        raise LeafscoutError(
            f"The bucket or directory of {redacted_url} does not exist. Check its spelling."
        ) from None
    except Exception as error:  # each file system has its own exception types
        cause = type(error).__name__
        if redacted_url == url:  # otherwise the message may contain the secret, in any encoding
            cause += f": {error}"
        raise LeafscoutError(
            f"Cannot list {redacted_url} ({cause}). "
            "Check the address, the credentials, and that the store's package is installed."
        ) from None
    sizes = {key: metadata.get("size") or 0 for key, metadata in metadata_by_key.items()}
    versions = {key: _format_version(metadata) for key, metadata in metadata_by_key.items()}
    return _Listing(filesystem, root_key.rstrip("/"), sizes, versions)


def _format_version(metadata: Mapping[str, object]) -> str:
    return " ".join(str(metadata[key]) for key in _VERSION_KEYS if key in metadata)


def _redact_url(url: str) -> str:
    """Remove the credentials and, for HTTP, the query, which may contain a signature."""
    url = re.sub(r"(?<=://)[^/]*@", "", url)
    return url.partition("?")[0] if re.match("https?://", url) else url
