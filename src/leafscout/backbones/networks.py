"""Loading a backbone's network, and computing the feature vector of an image with it."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np
import onnxruntime

from leafscout.arrays import FloatArray, RgbImage
from leafscout.backbones.devices import (
    Device,
    require_torch,
    resolve_dinov2_device,
    resolve_torch_device,
)
from leafscout.backbones.sessions import create_session, load_cached_session
from leafscout.backbones.weights import WEIGHTS_FILE, Backbone, resolve_backbone_reference
from leafscout.errors import LeafscoutError

if TYPE_CHECKING:
    import onnx

type Network = Callable[[RgbImage], FloatArray]

MIN_DECODED_SIDE = 448  # pixels of the shorter side; leaves a margin for cropping to the subject
_MAX_FLOAT16 = float(np.finfo(np.float16).max)
_MAX_CAUSE_LENGTH = 200  # characters of a library's error message


def compute_photo_features(
    rgb: RgbImage, backbone: Backbone, device: Device = "auto"
) -> FloatArray:
    """Return the feature vector of `rgb` in float16. It depends on no other photo."""
    features = _load_network(backbone, device)(rgb)
    return features.clip(-_MAX_FLOAT16, _MAX_FLOAT16).astype(np.float16)


def is_backbone_on_gpu(backbone: Backbone, device: Device) -> bool:
    """Return whether `backbone` would run on a GPU; raise if `device` is unavailable."""
    return _resolve_device(backbone, device) != "cpu"


def preprocess_image(rgb: RgbImage, size: tuple[int, int]) -> FloatArray:
    """Resize `rgb` to `size`, (height, width), and normalise its brightness.

    The result is float32 from 0 to 1, with shape (1, height, width, 3).
    """
    inputs = {"photo": np.ascontiguousarray(rgb)[None], "size": np.array(size, np.int64)}
    return np.asarray(_load_preprocessing_session().run(None, inputs)[0])


def _resolve_device(backbone: Backbone, device: Device) -> str:
    return resolve_dinov2_device(device) if backbone.is_dinov2 else resolve_torch_device(device)


@cache
def _load_preprocessing_session() -> onnxruntime.InferenceSession:
    from leafscout.backbones.graphs import parse_graph

    return create_session(parse_graph("prepare", "brightness"))


@lru_cache(maxsize=2)
def _load_network(backbone: Backbone, device: Device) -> Network:
    if not backbone.directory.is_dir():  # it was resolved on another machine
        backbone = resolve_backbone_reference(backbone.reference, None, "This run")
    if not backbone.is_dinov2:  # a Dask worker may lack the extra that its client has
        require_torch(f"--backbone {backbone.name}")
    device_name = _resolve_device(backbone, device)
    load = _load_dinov2 if backbone.is_dinov2 else _load_timm_network
    try:
        return load(backbone, device_name)
    except Exception as error:
        raise LeafscoutError(
            f"Cannot load the network in {backbone.directory} ({type(error).__name__}: "
            f"{str(error)[:_MAX_CAUSE_LENGTH]}). Download its files again."
        ) from error


def _load_dinov2(backbone: Backbone, device_name: str) -> Network:
    if device_name != "cpu":
        from leafscout.backbones.dinov2_gpu import Dinov2OnGpu

        return Dinov2OnGpu(backbone, device_name)

    def build_model() -> onnx.ModelProto:
        from leafscout.backbones.dinov2 import build_dinov2

        return build_dinov2(backbone.directory / WEIGHTS_FILE)

    session = load_cached_session(f"cpu-{backbone.fingerprint}", build_model)

    def run_network(rgb: RgbImage) -> FloatArray:
        return np.asarray(session.run(None, {"photo": np.ascontiguousarray(rgb)[None]})[0])

    return run_network


def _load_timm_network(backbone: Backbone, device_name: str) -> Network:
    import torch

    from leafscout.backbones.timm_networks import TimmNetwork

    model = TimmNetwork(backbone).to(device_name)

    @torch.inference_mode()
    def run_network(rgb: RgbImage) -> FloatArray:
        image = torch.from_numpy(preprocess_image(rgb, model.size)).to(device_name)
        return np.asarray(model(image).cpu())

    return run_network
