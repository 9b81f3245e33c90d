"""Device selection and thread limits for networks.

On a CPU a network uses one thread: a sum that is split over threads rounds differently, and
training would amplify the difference.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Literal

from threadpoolctl import ThreadpoolController

from leafscout.errors import LeafscoutError

Device = Literal["auto", "cpu", "cuda", "mps"]


def is_torch_installed() -> bool:
    """Return whether the `torch` extra is installed, without importing it."""
    return all(find_spec(name) for name in ("torch", "timm"))


def require_torch(feature: str) -> None:
    """Raise an error that names `feature` and the install command if the extra is missing."""
    if not is_torch_installed():
        raise LeafscoutError(
            f"{feature} needs PyTorch and timm, which are an optional extra. "
            'In the leafscout clone, run: pip install ".[torch]"'
        )


def resolve_torch_device(device: str) -> str:
    """Return PyTorch's name for `device`; raise `LeafscoutError` if it is unavailable."""
    if device == "cpu" or (device == "auto" and not is_torch_installed()):
        return "cpu"
    require_torch(f"--device {device}")
    import torch

    availability = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if device == "auto":
        return next((name for name, is_available in availability.items() if is_available), "cpu")
    if not availability[device]:
        raise LeafscoutError(
            f"PyTorch finds no {device} device. Check the driver and the build of PyTorch, "
            "or use --device auto."
        )
    return device


def is_torch_on_gpu(device: str) -> bool:
    """Return whether `device` resolves to a GPU."""
    return resolve_torch_device(device) != "cpu"


def resolve_dinov2_device(device: str) -> str:
    """Resolve `device` for the default network, where ``auto`` selects CUDA or the CPU.

    For ``auto``, PyTorch is imported only if NVIDIA's driver is installed.
    """
    if device != "auto":
        return resolve_torch_device(device)
    has_cuda = shutil.which("nvidia-smi") and resolve_torch_device(device) == "cuda"
    return "cuda" if has_cuda else "cpu"


@contextmanager
def limit_torch_threads() -> Iterator[None]:
    """Limit PyTorch to one thread within the block."""
    import torch

    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit NumPy's BLAS library to one thread within the block."""
    with _get_threadpool_controller().limit(limits=1, user_api="blas"):
        yield


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()
