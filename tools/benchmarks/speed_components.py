"""Time segmentation and the network alone. Arguments: ``PHOTO_DIRECTORY OUTPUT_JSON_PATH``."""

import json
import sys
from functools import partial
from pathlib import Path

import cv2

from leafscout import read_photo
from leafscout.backbones.networks import compute_photo_features
from leafscout.backbones.patch_features import compute_patch_features
from leafscout.backbones.weights import find_backbone
from leafscout.execution.process_setup import tune_allocator
from leafscout.segmentation.segmenter import find_segments
from tools.benchmarks.common import measure_median_seconds

SEGMENTATION_SIZE_PX = (512, 384)
NETWORK_SIZE_PX = (256, 256)
NETWORK_PHOTO_COUNT = 20


def time_components(photo_directory):
    """Return the median seconds per photo of each component."""
    tune_allocator()
    images = [read_photo(path).rgb for path in sorted(photo_directory.rglob("*.jpg"))]
    segmentation_inputs = [cv2.resize(rgb, SEGMENTATION_SIZE_PX) for rgb in images]
    network_inputs = [cv2.resize(rgb, NETWORK_SIZE_PX) for rgb in images[:NETWORK_PHOTO_COUNT]]
    compute_features = partial(compute_photo_features, backbone=find_backbone("dinov2-s"))
    return {
        "segmentation": measure_median_seconds(find_segments, segmentation_inputs),
        "feature vector": measure_median_seconds(compute_features, network_inputs),
        "patch features": measure_median_seconds(compute_patch_features, network_inputs),
    }


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(time_components(Path(sys.argv[1]))))
