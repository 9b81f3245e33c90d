"""The directory of a job's files: the user's, or a temporary one that the result keeps alive."""

import shutil
import tempfile
import weakref
from pathlib import Path

from leafscout.arrays import IntArray
from leafscout.errors import LeafscoutError
from leafscout.io.files import PathLike
from leafscout.io.photos.indexed_images import read_indexed_image

# Referenced until the interpreter exits, when `weakref.finalize` deletes the directories.
_retained_directories: set[OutputDirectory] = set()


class OutputDirectory:
    """The directory `out`, or for None a temporary one that is deleted with this object.

    Attributes
    ----------
    path
        The absolute path. Call `retain_until_exit` before giving it to a user.
    is_persistent
        False for a temporary directory, where a job writes only what its result object needs.
    """

    def __init__(self, out: PathLike | None) -> None:
        self.is_persistent = out is not None
        self.path = Path(tempfile.mkdtemp(prefix="leafscout-") if out is None else out).absolute()
        if not self.is_persistent:
            weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def retain_until_exit(self) -> None:
        """Defer the deletion of a temporary directory until the interpreter exits.

        A path holds no reference to this object, so it could otherwise outlive the directory.
        """
        if not self.is_persistent:
            _retained_directories.add(self)

    def read_indexed_image(self, subdirectory: str, file: str) -> IntArray:
        """Return the mask or label image, (height, width), of the photo named `file`."""
        path = self.path / subdirectory / f"{file}.png"
        if not path.is_file():
            raise LeafscoutError(
                f"file={file!r} has no image in {subdirectory}. "
                "Give the `file` of a photo that was read."
            )
        return read_indexed_image(path)
