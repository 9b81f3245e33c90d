"""The photos of a refused report form, kept for a day because a browser cannot refill a file."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta

from django.core.files.storage import default_storage
from django.utils import timezone

from leafscout.io.photos.discovery import PhotoFile
from leafscout.service import limits
from leafscout.service.domain.intake import consume_upload_quota, sanitize_file_name
from leafscout.service.models import HeldPhoto, Plot, User
from leafscout.service.runtime.storage import get_farmer_directory, open_local_copy, store_file

_RETENTION_PERIOD = timedelta(days=1)


def hold_photos(sender: User, plot: Plot, uploads: Sequence[PhotoFile]) -> list[HeldPhoto]:
    """Store those of `uploads` whose size a report accepts; return their records."""
    accepted_uploads = [
        upload for upload in uploads if 0 < upload.path.stat().st_size <= limits.MAX_PHOTO_BYTES
    ]
    consume_upload_quota(sender, accepted_uploads)
    held_photos = []
    for upload in accepted_uploads:
        storage_name = f"{get_farmer_directory(plot.farm.farmer_id)}/{secrets.token_hex(16)}"
        held_photos.append(
            HeldPhoto.objects.create(
                sender=sender, plot=plot, file=storage_name, name=sanitize_file_name(upload.name)
            )
        )
        store_file(storage_name, upload.path)
    return held_photos


@contextmanager
def open_held_photos(held_photos: Iterable[HeldPhoto]) -> Iterator[list[PhotoFile]]:
    """Yield temporary copies of `held_photos`."""
    with ExitStack() as stack:
        yield [
            PhotoFile(photo.name, stack.enter_context(open_local_copy(photo.file)))
            for photo in held_photos
        ]


def delete_expired_photos() -> None:
    """Delete the held photos that are over a day old."""
    for photo in HeldPhoto.objects.filter(created__lt=timezone.now() - _RETENTION_PERIOD):
        default_storage.delete(photo.file)
        photo.delete()
