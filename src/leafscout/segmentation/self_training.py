"""The self-training loop of Bhatt, Sarangi and Pappula (ICPRAM 2019), and its two presets.

Features have shape (height, width, FEATURE_COUNT), and logits (label_count, pixel_count).
"""

from dataclasses import dataclass

import cv2
import numpy as np

from leafscout.arrays import FloatArray, IntArray, UInt8Array
from leafscout.backbones.devices import limit_blas_threads, limit_torch_threads
from leafscout.imaging.labels import compute_label_means
from leafscout.segmentation import crf
from leafscout.segmentation.features import FEATURE_COUNT, get_color_channels
from leafscout.segmentation.network import Network, PixelNetwork, compute_argmax, compute_softmax
from leafscout.segmentation.options import Superpixels
from leafscout.segmentation.superpixels import find_superpixels

_SUPERPIXEL_SIDE = 3  # pixels
_SUPERPIXEL_SEED_COUNT = 99
_SAMPLED_SUPERPIXEL_COUNT = 512
_PIXELS_PER_SUPERPIXEL = 4
_INITIAL_LOGIT_SCALE = 1.5
_HEAD_L2_PENALTY = 0.01
_COLOR_AFFINITY_WEIGHT = 3.0
_DENSITY_SAMPLE_SIZE = 256  # pixels
_DENSITY_BANDWIDTH = 0.3  # in weighted CIELAB
_MIN_EXPONENT = -20  # avoids slow subnormal numbers
_RARITY_EXPONENT = 0.8
_KMEANS_ITERATION_COUNT = 10


@dataclass(frozen=True, kw_only=True)
class Preset:
    """The hyperparameters of the self-training loop.

    Attributes
    ----------
    kernel_sizes : tuple of int
        The kernel side of each hidden layer. A 1×1 layer with `label_count` outputs follows.
    channel_count : int
        The channels of each hidden layer.
    label_count : int
        The maximum number of segments.
    step_count : int
        The number of SGD steps.
    learning_rate : float
        The step size of SGD.
    superpixels : str
        The default superpixel algorithm.
    is_sampled : bool
        Whether to train on a few pixels of some superpixels, and apply the CRF only at the end.
    """

    kernel_sizes: tuple[int, ...]
    channel_count: int
    label_count: int
    step_count: int
    learning_rate: float
    superpixels: Superpixels
    is_sampled: bool


PRESETS = {
    "fast": Preset(
        kernel_sizes=(1,),
        channel_count=24,
        label_count=12,
        step_count=10,
        learning_rate=0.002,
        superpixels="slic",
        is_sampled=True,
    ),
    "reference": Preset(
        kernel_sizes=(3, 3, 1),
        channel_count=32,
        label_count=50,
        step_count=500,
        learning_rate=0.01,
        superpixels="ncut",
        is_sampled=False,
    ),
}


@dataclass(frozen=True)
class _TrainingSample:
    """Features to train on, with the superpixel and loss weight of each pixel, flattened."""

    features: FloatArray
    superpixels: IntArray
    loss_weights: FloatArray


def train_and_predict(features: FloatArray, preset: Preset, seed: int, device: str) -> UInt8Array:
    """Train a new network on the features of one image, and return its label for each pixel."""
    if preset.is_sampled:
        pixel_network = create_pixel_network(preset, seed)
        train_network(pixel_network, features, preset, seed)
        return predict_labels(pixel_network, features)
    from leafscout.segmentation.convolutional import ConvolutionalNetwork  # imports PyTorch

    with limit_torch_threads():
        network = ConvolutionalNetwork(
            FEATURE_COUNT,
            channel_count=preset.channel_count,
            kernel_sizes=preset.kernel_sizes,
            label_count=preset.label_count,
            seed=seed,
            device=device,
        )
        train_network(network, features, preset, seed)
        return predict_labels(network, features)


def create_pixel_network(preset: Preset, seed: int) -> PixelNetwork:
    """Return an untrained network for a `preset` that samples pixels."""
    return PixelNetwork(
        FEATURE_COUNT, channel_count=preset.channel_count, label_count=preset.label_count, seed=seed
    )


@limit_blas_threads()
def train_network(
    network: Network,
    features: FloatArray,
    preset: Preset,
    seed: int,
    centers: FloatArray | None = None,
) -> None:
    """Train `network` in place on its own labels, smoothed by a vote within each superpixel.

    `centers`, with shape (label_count, FEATURE_COUNT), initialises the labels. The default is the
    K-means centres of `features`.
    """
    subsample, full_sample = _build_training_samples(features, preset, np.random.default_rng(seed))
    sample = subsample if preset.is_sampled else full_sample
    if centers is None:
        points = subsample.features.reshape(-1, FEATURE_COUNT)
        centers = find_dominant_colors(points, preset.label_count, seed)
    initial_logits = _INITIAL_LOGIT_SCALE * _compute_affinities(sample.features, centers)
    _fit_head(network, sample.features, initial_logits)
    targets = None
    for _ in range(preset.step_count):
        logits = network.run_forward_pass(sample.features)
        if preset.is_sampled:
            labels: IntArray = compute_argmax(logits)
        else:
            labels = _refine_training_labels(logits, sample, targets)
        targets = _vote_by_superpixel(labels.ravel(), sample.superpixels, preset.label_count)
        gradients = compute_softmax(logits)  # of the cross-entropy, once the targets are subtracted
        gradients[targets, np.arange(len(targets))] -= 1
        network.apply_gradients(gradients * sample.loss_weights, preset.learning_rate)
    network.run_forward_pass(sample.features)  # updates the batch statistics for the final weights


def predict_labels(network: Network, features: FloatArray) -> UInt8Array:
    """Apply a trained network, and align its labels with colour edges by the CRF."""
    return crf.refine_labels(network.predict_logits(features), get_color_channels(features))


def find_dominant_colors(points: FloatArray, cluster_count: int, seed: int) -> FloatArray:
    """Return the K-means centres of float32 `points`, with shape (cluster_count, channels)."""
    cv2.setRNGSeed(seed % (2**31 - 1))
    criteria = (cv2.TERM_CRITERIA_MAX_ITER, _KMEANS_ITERATION_COUNT, 0.0)
    _, _, centers = cv2.kmeans(
        points, cluster_count, np.empty(0, np.int32), criteria, 1, cv2.KMEANS_PP_CENTERS
    )
    return centers


def _fit_head(network: Network, features: FloatArray, target_logits: FloatArray) -> None:
    """Fit the last layer by ridge regression, so that `features` give about `target_logits`."""
    activations = network.compute_activations(features).astype(np.float64)
    activations -= activations.mean(axis=1, keepdims=True)
    targets = (target_logits - target_logits.mean(axis=0)).astype(np.float64)
    gram_matrix = activations @ activations.T + _HEAD_L2_PENALTY * np.eye(len(activations))
    weights = np.linalg.solve(gram_matrix, activations @ targets.T)
    network.set_head(weights.T, targets.std(axis=1), targets.mean(axis=1))


def _refine_training_labels(
    logits: FloatArray, sample: _TrainingSample, previous_labels: IntArray | None
) -> IntArray:
    """Return the CRF's labels, with the distance to each label's mean colour in the unary term.

    Without that term, one step that overshoots can permanently merge a small lesion into the leaf.
    """
    colors = get_color_channels(sample.features)
    if previous_labels is None:
        previous_labels = compute_argmax(logits)
    used_labels = np.flatnonzero(np.bincount(previous_labels))
    mean_colors = compute_label_means(colors, previous_labels)[used_labels]
    unary = logits[used_labels] + _COLOR_AFFINITY_WEIGHT * _compute_affinities(colors, mean_colors)
    return used_labels[crf.refine_labels(unary, colors)]


def _compute_affinities(features: FloatArray, centers: FloatArray) -> FloatArray:
    """Return the negative squared distance from each centre to each pixel, (centres, pixels).

    The pixel's squared norm, which is the same for all centres, is omitted.
    """
    centers = centers.astype(np.float32)
    pixels = features.reshape(-1, features.shape[2])
    return np.asarray(2 * centers @ pixels.T - np.square(centers).sum(axis=1, keepdims=True))


def _vote_by_superpixel(labels: IntArray, superpixels: IntArray, label_count: int) -> IntArray:
    """Give each pixel the most frequent label of its superpixel."""
    bin_count = int(superpixels.max() + 1) * label_count
    votes = np.bincount(superpixels * label_count + labels, minlength=bin_count)
    return np.asarray(votes.reshape(-1, label_count).argmax(axis=1)[superpixels])


def _build_training_samples(
    features: FloatArray, preset: Preset, rng: np.random.Generator
) -> tuple[_TrainingSample, _TrainingSample]:
    """Return a subsample of the pixels, and all of them.

    Both weight rare colours more, so that small lesions keep a label.
    """
    grid = np.ascontiguousarray(features[::2, ::2] if preset.is_sampled else features)
    superpixel_seed = int(rng.integers(_SUPERPIXEL_SEED_COUNT))
    superpixels = find_superpixels(
        grid[..., :3], preset.superpixels, side=_SUPERPIXEL_SIDE, seed=superpixel_seed
    ).ravel()
    pixels = grid.reshape(superpixels.size, -1)
    areas = np.bincount(superpixels)
    reference_colors = pixels[rng.integers(superpixels.size, size=_DENSITY_SAMPLE_SIZE), :3]
    rarity = _compute_rarity(compute_label_means(pixels[:, :3], superpixels), reference_colors)
    probabilities = rarity * areas / (rarity @ areas)
    sampled_labels = rng.choice(len(areas), (_SAMPLED_SUPERPIXEL_COUNT, 1), p=probabilities)
    offsets = rng.integers(
        areas[sampled_labels], size=(_SAMPLED_SUPERPIXEL_COUNT, _PIXELS_PER_SUPERPIXEL)
    )
    start_indices = (areas.cumsum() - areas)[sampled_labels]
    pixel_indices = np.argsort(superpixels, kind="stable")[start_indices + offsets]
    subsample = _TrainingSample(
        pixels[pixel_indices],
        np.arange(pixel_indices.size) // _PIXELS_PER_SUPERPIXEL,
        np.full(pixel_indices.size, 1 / pixel_indices.size, np.float32),
    )
    loss_weights = (probabilities / areas).astype(np.float32)[superpixels]
    return subsample, _TrainingSample(grid, superpixels, loss_weights)


def _compute_rarity(colors: FloatArray, reference_colors: FloatArray) -> FloatArray:
    """Return a negative power of the kernel density of `reference_colors` at each of `colors`."""
    colors = colors.astype(np.float32)
    affinities = _compute_affinities(colors[None], reference_colors) - np.square(colors).sum(axis=1)
    exponents = np.maximum(affinities * (0.5 / _DENSITY_BANDWIDTH**2), _MIN_EXPONENT)
    density = np.exp(exponents).sum(axis=0) + 1
    return np.asarray(density.astype(np.float64) ** -_RARITY_EXPONENT)
