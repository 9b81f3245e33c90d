"""The network interface of the self-training loop, and the network of the `fast` preset."""

from typing import NamedTuple, Protocol

import numpy as np

from leafscout.arrays import FloatArray, UInt8Array
from leafscout.io.bundles import NamedArrays

MOMENTUM = 0.9
_BATCH_NORM_EPSILON = 1e-5
_MIN_LOGIT = -30  # relative to the maximum; avoids slow subnormal numbers
_CHUNK_PIXEL_COUNT = 4096
# The names of each linear layer and of its batch normalisation.
_LAYER_NAMES = (("body.0", "body.1"), ("head", "norm"))


class Network(Protocol):
    """A map from float32 features (height, width, feature_count) to logits (labels, pixels)."""

    def compute_activations(self, features: FloatArray) -> FloatArray:
        """Return the input of the last layer, with shape (channel_count, pixel_count)."""

    def set_head(self, weights: FloatArray, scales: FloatArray, biases: FloatArray) -> None:
        """Set the last layer's `weights` (labels, channels), and each logit's scale and bias."""

    def run_forward_pass(self, features: FloatArray) -> FloatArray:
        """Return the logits in training mode, and store the batch statistics."""

    def apply_gradients(self, logit_gradients: FloatArray, learning_rate: float) -> None:
        """Backpropagate through the last forward pass, and take one step of SGD with momentum."""

    def predict_logits(self, features: FloatArray) -> FloatArray:
        """Return the logits in inference mode, with the stored batch statistics."""


def compute_softmax(logits: FloatArray) -> FloatArray:
    """Convert `logits` with shape (label_count, pixel_count) to probabilities."""
    probabilities = np.exp(np.maximum(logits - logits.max(axis=0), _MIN_LOGIT))
    probabilities /= probabilities.sum(axis=0)
    return np.asarray(probabilities)


def compute_argmax(logits: FloatArray) -> UInt8Array:
    """Return the row of each column's maximum, several times faster than `numpy.argmax`.

    A tie gives the last row.
    """
    row_indices = np.arange(len(logits), dtype=np.uint8)[:, None]
    is_maximum = logits == logits.max(axis=0)
    return np.asarray((is_maximum * row_indices).max(axis=0))  # faster than numpy.where


class _LayerCache(NamedTuple):
    """What backpropagation needs of a layer's forward pass, with shape (channels, pixels)."""

    inputs: FloatArray
    normalized_outputs: FloatArray


class PixelNetwork:
    """A `Network` of two 1×1 layers with batch normalisation, in NumPy.

    Backpropagation is written by hand, because importing PyTorch takes longer than training on a
    hundred photos.

    Attributes
    ----------
    weights : dict of str to ndarray
        The parameters and batch statistics. The keys are part of monitoring's stored format.
    """

    def __init__(
        self, feature_count: int, *, channel_count: int, label_count: int, seed: int
    ) -> None:
        rng = np.random.default_rng(seed)
        body_weights = rng.uniform(-1, 1, (channel_count, feature_count)) / np.sqrt(feature_count)
        weights = {
            "body.0.weight": body_weights,
            "body.0.bias": np.zeros(channel_count),
            "head.weight": np.zeros((label_count, channel_count)),
        }
        for norm, size in (("body.1", channel_count), ("norm", label_count)):
            weights |= {f"{norm}.{name}": np.ones(size) for name in ("weight", "running_var")}
            weights |= {f"{norm}.{name}": np.zeros(size) for name in ("bias", "running_mean")}
        self.weights: dict[str, FloatArray] = {
            name: array.astype(np.float32) for name, array in weights.items()
        }
        self._velocities: dict[str, FloatArray] = {}
        self._layer_caches: list[_LayerCache] = []

    def load_weights(self, weights: NamedArrays) -> None:
        """Copy the `weights` of a network of the same architecture."""
        for name, array in self.weights.items():
            array[...] = weights[name].reshape(array.shape)
        # The forward pass has no bias term, so it is folded into the batch mean.
        self.weights["body.1.running_mean"] -= self.weights["body.0.bias"]
        self.weights["body.0.bias"][:] = 0

    def compute_activations(self, features: FloatArray) -> FloatArray:
        """Return the input of the last layer, with shape (channel_count, pixel_count)."""
        self.run_forward_pass(features)
        return self._layer_caches[-1].inputs

    def set_head(self, weights: FloatArray, scales: FloatArray, biases: FloatArray) -> None:
        """Set the last layer's weights, and the scale and bias of its normalisation."""
        self.weights["head.weight"][...] = weights
        self.weights["norm.weight"][...] = scales
        self.weights["norm.bias"][...] = biases
        self._velocities = {}

    def run_forward_pass(self, features: FloatArray) -> FloatArray:
        """Return the logits in training mode, and store the batch statistics."""
        weights = self.weights
        activations = features.reshape(-1, features.shape[2]).T.copy()
        self._layer_caches = []
        for layer, norm in _LAYER_NAMES:
            if layer == "head":
                np.maximum(activations, 0, out=activations)
            outputs = weights[f"{layer}.weight"] @ activations
            weights[f"{norm}.running_mean"] = outputs.mean(axis=1)
            outputs -= weights[f"{norm}.running_mean"][:, None]
            weights[f"{norm}.running_var"] = np.vecdot(outputs, outputs) / outputs.shape[1]
            outputs /= self._compute_std(norm)[:, None]
            self._layer_caches.append(_LayerCache(activations, outputs))
            activations = outputs * weights[f"{norm}.weight"][:, None]
            activations += weights[f"{norm}.bias"][:, None]
        return activations

    def apply_gradients(self, logit_gradients: FloatArray, learning_rate: float) -> None:
        """Backpropagate through the last forward pass, and take one step of SGD with momentum."""
        weights = self.weights
        pixel_count = logit_gradients.shape[1]
        gradients = logit_gradients
        weight_gradients: dict[str, FloatArray] = {}
        for (layer, norm), cache in zip(_LAYER_NAMES[::-1], self._layer_caches[::-1], strict=True):
            bias_gradient = gradients.sum(axis=1)
            scale_gradient = np.vecdot(gradients, cache.normalized_outputs)
            variance_term = cache.normalized_outputs * (scale_gradient / pixel_count)[:, None]
            gradients = gradients - variance_term
            gradients -= (bias_gradient / pixel_count)[:, None]
            gains = (weights[f"{norm}.weight"] / self._compute_std(norm))[:, None]
            weight_gradients[f"{norm}.bias"] = bias_gradient
            weight_gradients[f"{norm}.weight"] = scale_gradient
            weight_gradients[f"{layer}.weight"] = gains * (gradients @ cache.inputs.T)
            if layer == "head":
                gradients = (gains * weights["head.weight"]).T @ gradients
                gradients *= cache.inputs > 0  # the derivative of ReLU
        for name, gradient in weight_gradients.items():
            self._velocities[name] = MOMENTUM * self._velocities.get(name, 0) + gradient
            weights[name] -= learning_rate * self._velocities[name]

    def predict_logits(self, features: FloatArray) -> FloatArray:
        """Return the logits in inference mode, with the stored batch statistics."""
        body_weights, body_biases = self._fold_batch_norm(*_LAYER_NAMES[0])
        head_weights, head_biases = self._fold_batch_norm(*_LAYER_NAMES[1])
        pixels = features.reshape(-1, features.shape[2])
        logits = np.empty((len(head_weights), len(pixels)), np.float32)
        # relu(x + b) = max(x, -b) + b, so the body's biases are added once, after the head.
        for start in range(0, len(pixels), _CHUNK_PIXEL_COUNT):
            chunk = slice(start, start + _CHUNK_PIXEL_COUNT)
            activations = body_weights @ pixels[chunk].T
            np.maximum(activations, -body_biases, out=activations)
            np.matmul(head_weights, activations, out=logits[:, chunk])
        logits += head_weights @ body_biases + head_biases
        return logits

    def _compute_std(self, norm: str) -> FloatArray:
        return np.asarray(np.sqrt(self.weights[f"{norm}.running_var"] + _BATCH_NORM_EPSILON))

    def _fold_batch_norm(self, layer: str, norm: str) -> tuple[FloatArray, FloatArray]:
        """Return the weights and biases of the affine map that equals `layer`, then `norm`."""
        gains = self.weights[f"{norm}.weight"] / self._compute_std(norm)
        biases = self.weights[f"{norm}.bias"] - gains * self.weights[f"{norm}.running_mean"]
        return self.weights[f"{layer}.weight"] * gains[:, None], biases[:, None]
