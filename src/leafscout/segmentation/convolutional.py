"""The convolutional network of the `reference` preset, in PyTorch, on any device."""

import torch
from torch import Tensor, nn

from leafscout.arrays import FloatArray
from leafscout.backbones.devices import resolve_torch_device
from leafscout.segmentation.network import MOMENTUM

_OFF_CENTER_WEIGHT_SCALE = 0.05


class ConvolutionalNetwork:
    """A `Network` of convolutions with batch normalisation, ending in a 1×1 layer."""

    def __init__(
        self,
        feature_count: int,
        *,
        channel_count: int,
        kernel_sizes: tuple[int, ...],
        label_count: int,
        seed: int,
        device: str,
    ) -> None:
        layers: list[nn.Module] = []
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            for index, kernel_size in enumerate(kernel_sizes):
                is_first = index == 0
                input_count = feature_count if is_first else channel_count
                layers += _build_block(input_count, channel_count, kernel_size, is_first=is_first)
            self._head = nn.Conv2d(channel_count, label_count, 1, bias=False)
        self._body = nn.Sequential(*layers)
        self._norm = nn.BatchNorm2d(label_count, momentum=1.0)
        self._device = resolve_torch_device(device)
        self._model = nn.Sequential(self._body, self._head, self._norm).to(self._device)
        self._velocities = [torch.zeros_like(parameter) for parameter in self._model.parameters()]
        self._logits = torch.empty(0)

    @torch.no_grad()
    def compute_activations(self, features: FloatArray) -> FloatArray:
        """Return the input of the last layer, with shape (channel_count, pixel_count)."""
        return _flatten_batch(self._body.train()(self._create_batch(features)))

    @torch.no_grad()
    def set_head(self, weights: FloatArray, scales: FloatArray, biases: FloatArray) -> None:
        """Set the last layer's weights, and the scale and bias of its normalisation."""
        self._head.weight.copy_(torch.from_numpy(weights).float()[:, :, None, None])
        self._norm.weight.copy_(torch.from_numpy(scales).float())
        self._norm.bias.copy_(torch.from_numpy(biases).float())

    @torch.enable_grad()
    def run_forward_pass(self, features: FloatArray) -> FloatArray:
        """Return the logits in training mode, and store the batch statistics."""
        self._logits = self._model.train()(self._create_batch(features))
        return _flatten_batch(self._logits)

    def apply_gradients(self, logit_gradients: FloatArray, learning_rate: float) -> None:
        """Backpropagate through the last forward pass, and take one step of SGD with momentum."""
        # torch.optim is avoided because it takes seconds to import on first use.
        output_gradients = torch.from_numpy(logit_gradients).to(self._device)
        surrogate_loss = (self._logits * output_gradients.view(self._logits.shape)).sum()
        parameters = list(self._model.parameters())
        gradients = torch.autograd.grad(surrogate_loss, parameters)
        for parameter, velocity, gradient in zip(
            parameters, self._velocities, gradients, strict=True
        ):
            parameter.data.sub_(velocity.mul_(MOMENTUM).add_(gradient), alpha=learning_rate)

    @torch.no_grad()
    def predict_logits(self, features: FloatArray) -> FloatArray:
        """Return the logits in inference mode, with the stored batch statistics."""
        return _flatten_batch(self._model.eval()(self._create_batch(features)))

    def _create_batch(self, features: FloatArray) -> Tensor:
        return torch.from_numpy(features).to(self._device)[None].permute(0, 3, 1, 2)


def _flatten_batch(batch: Tensor) -> FloatArray:
    """Convert a tensor with shape (1, channels, height, width) to an array (channels, pixels)."""
    return batch.detach()[0].flatten(1).contiguous().numpy(force=True)


@torch.no_grad()
def _build_block(
    input_count: int, channel_count: int, kernel_size: int, *, is_first: bool
) -> list[nn.Module]:
    """Return a convolution, batch normalisation and ReLU.

    The centre tap dominates the initial kernel, so that different colours get different labels.
    """
    center = kernel_size // 2
    convolution = nn.Conv2d(
        input_count,
        channel_count,
        kernel_size,
        padding=center,
        padding_mode="replicate" if center else "zeros",
    )
    norm = nn.BatchNorm2d(channel_count, momentum=1.0)
    if is_first:
        center_weights = convolution.weight[:, :, center, center] * kernel_size
    else:
        center_weights = torch.eye(channel_count)
    convolution.weight.mul_(_OFF_CENTER_WEIGHT_SCALE)
    convolution.weight[:, :, center, center] = center_weights
    norm.bias.fill_(0 if is_first else 1)
    return [convolution, norm, nn.ReLU(inplace=True)]
