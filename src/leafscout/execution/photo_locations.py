"""The paths of the photos of a run, from which the viewer reads the originals."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from leafscout.io.files import read_state, write_state
from leafscout.io.photos.discovery import PhotoFile

LOCATIONS_STATE = "photo-locations"


def save_photo_locations(output_directory: Path, photos: Iterable[PhotoFile]) -> None:
    """Store the path of each local file in `photos`. Arrays and remote photos have none."""
    entries = [
        [photo.name, str(photo.path), photo.page] for photo in photos if type(photo) is PhotoFile
    ]
    write_state(
        output_directory, LOCATIONS_STATE, {"base": str(output_directory), "photos": entries}
    )


def load_photo_locations(output_directory: Path) -> dict[str, PhotoFile]:
    """Return the stored photos by name. Their files may have been changed or deleted.

    If `output_directory` was moved or copied with the photos' directory, their paths follow it.
    """
    state = read_state(output_directory, LOCATIONS_STATE) or {"photos": []}

    @cache
    def resolve_directory(directory: Path) -> Path:
        with suppress(ValueError):  # on Windows, there is no relative path between drives
            relative_path = os.path.relpath(directory, state["base"])
            moved_directory = Path(os.path.normpath(output_directory / relative_path))
            if moved_directory.is_dir():
                return moved_directory
        return directory

    paths = ((name, Path(path), page) for name, path, page in state["photos"])
    return {
        name: PhotoFile(name, resolve_directory(path.parent) / path.name, page=page)
        for name, path, page in paths
    }
