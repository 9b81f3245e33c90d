"""Content digests of photos, obtained without downloading any."""

import hashlib
from typing import Self, TypedDict

from leafscout.execution.result_cache import ResultCache
from leafscout.execution.user_cache import open_user_cache
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.remote import RemotePhoto
from leafscout.io.photos.sources import compute_photo_digest

_URL_HASH_LENGTH = 32  # hexadecimal digits


class _DigestRecord(TypedDict):
    digest: str


class DigestResolver:
    """A context manager that hashes local photos and caches the digests of remote ones."""

    def __init__(self) -> None:
        self._cache: ResultCache[_DigestRecord] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._cache:
            self._cache.close()

    def get_digest(self, photo: PhotoFile) -> str:
        """Return the digest of the content of `photo`, or an empty string if it is unknown."""
        if not isinstance(photo, RemotePhoto):
            return compute_photo_digest(photo)
        record = self._get_cache().get(_hash_url(photo), photo.version)
        return record.get("digest", "") if record else ""

    def store_digest(self, photo: PhotoFile, digest: str) -> None:
        """Cache `digest` for the current version of `photo`, if that is remote."""
        if isinstance(photo, RemotePhoto) and photo.version and digest:
            self._get_cache().put(_hash_url(photo), photo.version, {"digest": digest})

    def _get_cache(self) -> ResultCache[_DigestRecord]:
        self._cache = self._cache or open_user_cache("remote", _DigestRecord)
        return self._cache


def _hash_url(photo: RemotePhoto) -> str:
    """Return a hash of the photo's location, since the user cache must hold no file name."""
    location = f"{photo.filesystem.protocol} {photo.key} {photo.size}"
    if photo.page is not None:
        location += f" {photo.page}"
    return hashlib.sha256(location.encode(errors="replace")).hexdigest()[:_URL_HASH_LENGTH]
