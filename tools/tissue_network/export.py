"""Writing the trained network as the ONNX model that leafscout runs."""

import warnings
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from tools.tissue_network.network import PATCH_CHANNELS, TissueNetwork


class InferenceNetwork(nn.Module):
    """The network with the inputs and outputs of ``leafscout.severity.network.inference``."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, image, reference_colors, patch_features, patch_positions):
        """Sample the patch features at `patch_positions`, from −1 to 1, and run the network."""
        embedding = self.network.patch_projection(patch_features)[None].permute(0, 3, 1, 2)
        embedding = functional.grid_sample(
            embedding, patch_positions[None], padding_mode="border", align_corners=False
        )
        image = image[None].permute(0, 3, 1, 2).float() / 255
        logits = self.network(image, reference_colors.reshape(1, 6, 1, 1) / 255, embedding)
        return logits[0]


def export_network(weights_path: Path, model_path: Path) -> None:
    """Write the weights at `weights_path` as an ONNX model that takes an image of any size."""
    network = TissueNetwork()
    network.load_state_dict(load_file(weights_path))
    inputs = {
        "image": torch.zeros(64, 96, 3, dtype=torch.uint8),
        "reference_colors": torch.ones(2, 3),
        "patch_features": torch.zeros(5, 7, PATCH_CHANNELS),
        "patch_positions": torch.zeros(4, 6, 2),
    }
    axes = {
        name: {0: f"{name}_height", 1: f"{name}_width"} for name in inputs if inputs[name].ndim > 2
    }
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            InferenceNetwork(network).eval(),
            tuple(inputs.values()),
            model_path,
            input_names=list(inputs),
            output_names=["logits"],
            dynamic_axes=axes | {"logits": {1: "rows", 2: "columns"}},
            opset_version=20,
            dynamo=False,
        )
