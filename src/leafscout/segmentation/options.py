"""Segmentation options. This module imports no heavy dependency."""

from dataclasses import dataclass
from typing import Literal

from leafscout.backbones.devices import Device, is_torch_on_gpu
from leafscout.errors import LeafscoutError, validate_choice

Method = Literal["fast", "reference", "kmeans"]
Superpixels = Literal["slic", "felzenszwalb", "ncut"]

_FAST_PHOTOS_PER_WORKER = 5  # starting a worker takes about a second


@dataclass(frozen=True)
class SegmentOptions:
    """The settings of segmentation.

    Attributes
    ----------
    method : {"fast", "reference", "kmeans"}
        The algorithm.
    superpixels : {"slic", "felzenszwalb", "ncut"} or None
        The superpixel algorithm. None is SLIC for `fast` and Normalized Cut for `reference`.
    seed : int
        The random seed, from 0 to ``2**32 - 1``.
    device : str
        The device for `reference`. The other methods are too small to benefit from a GPU.
    """

    method: Method = "fast"
    superpixels: Superpixels | None = None
    seed: int = 0
    device: Device = "auto"

    def __post_init__(self) -> None:
        validate_choice("method", self.method, Method)
        validate_choice("device", self.device, Device)
        validate_choice("superpixels", self.superpixels or "slic", Superpixels)
        if self.method == "kmeans" and self.superpixels:
            raise LeafscoutError(
                f"The method kmeans uses no superpixels, got superpixels={self.superpixels!r}. "
                "Omit that option."
            )
        if not 0 <= self.seed < 2**32:
            raise LeafscoutError(f"seed must be an integer from 0 to 2**32 - 1, got {self.seed}.")

    @property
    def photos_per_worker(self) -> int:
        """The number of photos that justifies starting a worker process."""
        return 1 if self.method == "reference" else _FAST_PHOTOS_PER_WORKER

    def uses_gpu(self) -> bool:
        """Return whether segmentation runs on a GPU."""
        return self.method == "reference" and is_torch_on_gpu(self.device)
