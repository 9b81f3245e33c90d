"""The backbones that run in PyTorch."""

import timm
import torch

from leafscout.backbones.weights import Backbone


class TimmNetwork(torch.nn.Module):
    """A timm model without its classifier. `size` is its input's (height, width)."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        model = timm.create_model(f"local-dir:{backbone.directory}", pretrained=True, num_classes=0)
        config = timm.data.resolve_model_data_config(model)
        self.model = model.to(memory_format=torch.channels_last)
        self.size: tuple[int, int] = config["input_size"][1:]
        self.is_vgg = backbone.architecture.startswith("vgg")
        self.register_buffer("mean", torch.tensor(config["mean"]))
        self.register_buffer("std", torch.tensor(config["std"]))
        self.eval()

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        """Return the pooled feature vector of `image`, a result of `preprocess_image`."""
        batch = ((image - self.mean) / self.std).permute(0, 3, 1, 2)
        if self.is_vgg:  # pooled, without its two dense layers
            return torch.mean(self.model.forward_features(batch), (2, 3))[0]
        return torch.as_tensor(self.model(batch))[0]
