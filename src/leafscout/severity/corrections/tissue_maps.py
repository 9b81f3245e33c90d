"""A photo's uncorrected tissue classes and organ numbers, to which its edits are applied."""

import io
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from leafscout.arrays import UInt8Array
from leafscout.errors import StorageError
from leafscout.imaging.run_lengths import encode_runs

MAP_DIRECTORY = ".leafscout/maps"
MAP_SUFFIX = ".npz"


@dataclass
class TissueMaps:
    """Two label images of the size at which a photo was measured."""

    tissue: UInt8Array  # the `Tissue` of each pixel
    organs: NDArray[np.uint16]  # the number of each pixel's organ, or 0
    photo_size: tuple[int, int]  # the width and height of the upright original
    max_number: int  # of any organ so far
    changed_numbers: set[int] = field(default_factory=set)  # of the organs that edits changed

    def copy(self) -> Self:
        """Return maps that share no data with these."""
        return type(self)(
            self.tissue.copy(),
            self.organs.copy(),
            self.photo_size,
            self.max_number,
            set(self.changed_numbers),
        )


def encode_maps(maps: TissueMaps) -> bytes:
    """Return the content of the file that `read_maps` reads."""
    tissue_values, tissue_lengths = encode_runs(maps.tissue)
    organ_values, organ_lengths = encode_runs(maps.organs)
    buffer = io.BytesIO()
    np.savez_compressed(
        buffer,
        header=[*maps.tissue.shape, *maps.photo_size, maps.max_number],
        tissue_values=tissue_values,
        tissue_lengths=tissue_lengths.astype(np.int32),
        organ_values=organ_values,
        organ_lengths=organ_lengths.astype(np.int32),
    )
    return buffer.getvalue()


def get_maps_path(output_directory: Path, name: str) -> Path:
    """Return the file that holds the maps of the photo `name`."""
    return output_directory / MAP_DIRECTORY / f"{name}{MAP_SUFFIX}"


def read_maps(output_directory: Path, name: str) -> TissueMaps:
    """Read the maps of the photo `name`."""
    path = get_maps_path(output_directory, name)
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            height, width, photo_width, photo_height, max_number = arrays["header"].tolist()
            tissue = np.repeat(arrays["tissue_values"], arrays["tissue_lengths"])
            organs = np.repeat(arrays["organ_values"], arrays["organ_lengths"])
        shape = (height, width)
        size = (photo_width, photo_height)
        return TissueMaps(tissue.reshape(shape), organs.reshape(shape), size, max_number)
    except ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error:
        raise StorageError(f"{path} is corrupt: delete it, and run severity again.") from None
