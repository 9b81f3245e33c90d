"""Versioned safetensors files of named arrays and a JSON description. They contain no code."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from leafscout.errors import LeafscoutError
from leafscout.io.files import write_bytes

# The dtype of each array depends on its name, so the module of each format declares it.
type NamedArrays = Mapping[str, NDArray[Any]]

_DISK_BLOCK_BYTES = 4096


class DamagedBundleError(LeafscoutError):
    """The file is of the expected kind, but its content is not what was written."""


def write_bundle(
    path: Path, kind: str, version: int, description: Mapping[str, object], arrays: NamedArrays
) -> None:
    """Write `description` and `arrays` atomically, with a checksum. The bytes are deterministic."""
    header = {"kind": kind, "version": version, **description}
    contiguous_arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    header["checksum"] = _compute_checksum(json.loads(json.dumps(header)), contiguous_arrays)
    write_bytes(path, save(contiguous_arrays, {"leafscout": json.dumps(header, sort_keys=True)}))


@contextmanager
def open_bundle(
    path: Path,
    kind: str,
    version: int,
    remedy: str,
    is_plausible: Callable[[NamedArrays], bool] = lambda _: True,
) -> Iterator[tuple[Any, NamedArrays]]:
    """Yield the JSON description and the arrays of a bundle.

    A `LookupError`, `TypeError` or `ValueError` within the block is reported as a damaged file.

    Parameters
    ----------
    path : Path
        The file.
    kind : str
        The expected kind, as given to `write_bundle`. It also names the file in error messages.
    version : int
        The newest supported format version.
    remedy : str
        A sentence for the error message if the file is missing or of another kind.
    is_plausible : callable
        Validates the arrays of a file that has no checksum, as leafscout 0.1 wrote.
    """
    if not path.is_file():
        raise LeafscoutError(f"There is no {kind} at {path}. {remedy}")
    try:
        with safe_open(path, "numpy") as file:
            description = json.loads(file.metadata()["leafscout"])
            if description["kind"] != kind:
                raise ValueError(description["kind"])
            if description["version"] > version:
                raise LeafscoutError(f"{path} is from a newer leafscout. Upgrade leafscout.")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if checksum := description.pop("checksum", None):
            is_intact = checksum == _compute_checksum(description, arrays)
        else:
            is_intact = is_plausible(arrays)
        if not is_intact or not all(np.isfinite(array).all() for array in arrays.values()):
            raise DamagedBundleError(
                f"{path} is damaged. Restore it from a copy, or make the {kind} again."
            )
        yield description, arrays
    except SafetensorError, LookupError, TypeError, ValueError:
        raise LeafscoutError(f"{path} is damaged or is not a {kind}. {remedy}") from None


def has_zeroed_block(array: NDArray[np.generic]) -> bool:
    """Return whether `array` has a disk block's length of zero bytes, or nothing but zeros."""
    return bool(array.size) and bytes(min(array.nbytes, _DISK_BLOCK_BYTES)) in array.tobytes()


def _compute_checksum(header: Mapping[str, object], arrays: NamedArrays) -> str:
    checksum = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        checksum.update(f"{name} {array.dtype} {array.shape}".encode())
        checksum.update(array.tobytes())
    return checksum.hexdigest()
