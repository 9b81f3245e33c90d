"""The per-user cache directory, shared by all commands and output directories."""

import base64
import os
from pathlib import Path

import numpy as np

from leafscout.arrays import FloatArray
from leafscout.errors import LeafscoutError
from leafscout.execution.result_cache import ResultCache

_OWNER_ONLY_MODE = 0o700
_VECTOR_DTYPE = "<f2"


def open_user_cache[Record](name: str, record_type: type[Record]) -> ResultCache[Record]:
    """Open the cache `name`, of `record_type`. It must hold no file names and no pixels."""
    try:
        return ResultCache(create_cache_directory() / f"{name}.sqlite")
    except OSError as error:
        raise LeafscoutError(
            f"Cannot create the cache in {get_cache_directory()} ({error}). "
            "Set LEAFSCOUT_CACHE to a writable directory."
        ) from None


def get_cache_directory() -> Path:
    """Return ``$LEAFSCOUT_CACHE``, or ``leafscout`` beside the Hugging Face hub's cache."""
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return Path(os.environ.get("LEAFSCOUT_CACHE") or cache_home / "leafscout").expanduser()


def create_cache_directory() -> Path:
    """Return `get_cache_directory`, creating it with owner-only access if it is missing."""
    directory = get_cache_directory()
    directory.mkdir(parents=True, exist_ok=True, mode=_OWNER_ONLY_MODE)
    return directory


def encode_vector(vector: FloatArray) -> str:
    """Encode `vector` as Base64 of little-endian float16 values."""
    return base64.b64encode(vector.astype(_VECTOR_DTYPE).tobytes()).decode()


def decode_vector(text: str) -> FloatArray:
    """Decode the result of `encode_vector` into a float16 vector."""
    return np.frombuffer(base64.b64decode(text), _VECTOR_DTYPE)
