"""ONNX Runtime sessions, and the cache of built models."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import onnxruntime

from leafscout.execution.user_cache import create_cache_directory, get_cache_directory
from leafscout.io.files import compute_file_digest, write_bytes

if TYPE_CHECKING:
    import onnx

# Part of each cached model's file name. Increment it when a graph or its quantisation changes.
GRAPH_VERSION = 2
_LOG_LEVEL_ERROR = 3


def create_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    """Create a single-threaded session, so that the number of workers changes no result."""
    with TemporaryDirectory() as directory:  # a session keeps a copy of a model given as bytes
        path = Path(directory, "model.onnx")
        path.write_bytes(model.SerializeToString())
        return open_session(path)


def load_cached_session(
    name: str, build_model: Callable[[], onnx.ModelProto]
) -> onnxruntime.InferenceSession:
    """Create a session for the cached model `name`, calling `build_model` if it is missing.

    Importing onnx alone takes a second. A cached file's name ends in its content's digest, since
    corrupt weights would still load.
    """
    prefix = f"{name}-v{GRAPH_VERSION}"
    for path in get_cache_directory().glob(f"{prefix}-*.onnx"):
        with suppress(Exception):  # the runtime's errors share no base class
            if path.stem == f"{prefix}-{compute_file_digest(path)}":
                return open_session(path)
    model = build_model()
    with suppress(OSError):  # an unwritable cache costs only time
        _store_model(name, prefix, model.SerializeToString())
    return create_session(model)


def _store_model(name: str, prefix: str, content: bytes) -> None:
    """Cache the model, and delete the other versions of `name`."""
    digest = hashlib.sha256(content).hexdigest()[:32]  # as `compute_file_digest`
    path = create_cache_directory() / f"{prefix}-{digest}.onnx"
    write_bytes(path, content)
    for outdated_path in set(path.parent.glob(f"{name}-*.onnx")) - {path}:
        outdated_path.unlink()


def open_session(path: Path) -> onnxruntime.InferenceSession:
    """Create a single-threaded session for the model file at `path`."""
    onnxruntime.disable_telemetry_events()  # for a caller that imported it before leafscout
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _LOG_LEVEL_ERROR
    options.enable_cpu_mem_arena = False  # the arena never releases its peak allocation
    options.enable_mem_pattern = False  # its one large block for each shape fragments the heap
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
