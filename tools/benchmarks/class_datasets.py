"""Feature vectors of the class-labelled data sets, for the clustering and tagging benchmarks."""

import io
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from leafscout import extract_features
from leafscout.backbones.weights import find_backbone
from leafscout.clustering.image_similarity import POSSIBLE_REPEAT_THRESHOLD
from leafscout.clustering.similarity_graph import build_similarity_graph
from leafscout.embeddings.extraction import FeatureExtractor
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.photos.discovery import find_photos
from tools.datasets.catalog import DATA_DIRECTORY

BACKBONE = "dinov2-s"
CLASSES_DIRECTORY = DATA_DIRECTORY / "classes"
DIAGNOSIS_DATASETS = ["tea-leaves", "bean-leaves", "coffee-leaves", "citrus-leaves"]
CROP_DATASETS = [
    *DIAGNOSIS_DATASETS,
    "rice-leaves",
    "grape-leaves",
    "citrus-fruit",
    "citrus-trunks",
]
_CHAT_JPEG_QUALITY = 60


@dataclass
class ClassDataset:
    """Parallel arrays with one entry per photo."""

    paths: np.ndarray
    features: np.ndarray
    labels: np.ndarray


def load_dataset(name, backbone=BACKBONE, workers=None):
    """Return the data set `name`. A photo's label is the name of its parent directory."""
    table = extract_features(CLASSES_DIRECTORY / name, backbone=backbone, workers=workers)
    paths = np.array([CLASSES_DIRECTORY / name / file for file in table.index])
    return ClassDataset(paths, table.to_numpy(), np.array([path.parent.name for path in paths]))


def load_global_features(backbone=BACKBONE, workers=None):
    """Return the matrix of global features, which clustering uses, of each of `CROP_DATASETS`."""
    feature_count = find_backbone(backbone).global_feature_count
    return [
        load_dataset(name, backbone, workers).features[:, :feature_count] for name in CROP_DATASETS
    ]


def find_duplicate_sets(name, workers=None):
    """Return an ID for each photo of the data set `name`, shared by its near-duplicates."""
    backbone = find_backbone(BACKBONE)
    worker_pool = WorkerPool(workers)
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        extractor = FeatureExtractor(backbone, directory, worker_pool)
        photos = find_photos(CLASSES_DIRECTORY / name)
        features = extractor.extract(photos, backbone.global_feature_count)
        graph = build_similarity_graph(features.digests, features.vectors, directory, worker_pool)
    return graph.label_components(POSSIBLE_REPEAT_THRESHOLD)[features.vector_indices]


def sample_per_class(labels, max_count, rng):
    """Return the indices of half of the photos of each label, up to `max_count` per label."""
    samples = []
    for label in np.unique(labels):
        indices = rng.permutation(np.flatnonzero(labels == label))
        samples.append(indices[: min(max_count, (len(indices) + 1) // 2)])
    return np.concatenate(samples)


def simulate_chat_compression(rgb):
    """Return `rgb` at three quarters of its size, after strong JPEG compression."""
    buffer = io.BytesIO()
    image = Image.fromarray(rgb)
    resized_image = image.resize([side * 3 // 4 for side in image.size])
    resized_image.save(buffer, "JPEG", quality=_CHAT_JPEG_QUALITY)
    return np.asarray(Image.open(buffer))
