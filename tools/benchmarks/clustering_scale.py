"""Benchmark the time and memory of clustering many feature vectors, in a new process."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from tools.benchmarks.class_datasets import load_global_features
from tools.benchmarks.common import BYTES_PER_MB, measure_command, print_table

VECTOR_COUNTS = (10_000, 100_000)
MAX_BLEND_WEIGHT = 0.3
CLUSTER_SCRIPT = "import sys, numpy, leafscout; leafscout.Grouper().fit(numpy.load(sys.argv[1]))"


def generate_vectors(crop_features, vector_count, rng):
    """Return distinct vectors, each a blend of two real photos of one crop."""
    count_per_crop = vector_count // len(crop_features)
    weights = rng.uniform(0, MAX_BLEND_WEIGHT, (count_per_crop, 1)).astype(np.float16)
    blends = [
        (1 - weights) * rng.choice(features, count_per_crop)
        + weights * rng.choice(features, count_per_crop)
        for features in crop_features
    ]
    return np.concatenate(blends)


def main():
    """Print the seconds and peak memory for each of `VECTOR_COUNTS`."""
    rng = np.random.default_rng(0)
    crop_features = [features.astype(np.float16) for features in load_global_features()]
    rows = []
    for vector_count in VECTOR_COUNTS:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "vectors.npy")
            np.save(path, generate_vectors(crop_features, vector_count, rng))
            seconds, peak_bytes = measure_command([sys.executable, "-c", CLUSTER_SCRIPT, path])
        rows.append([vector_count, seconds, peak_bytes // BYTES_PER_MB])
    print_table(["vectors", "seconds", "peak MB"], rows)


if __name__ == "__main__":
    main()
