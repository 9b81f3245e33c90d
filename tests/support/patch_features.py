"""A fixture for packages whose tests measure the same images many times."""

import hashlib

import pytest

from leafscout.severity.measurements import network_pipeline

MAX_CACHED_IMAGE_COUNT = 100  # of 2 MB each


@pytest.fixture(scope="package", autouse=True)
def cache_patch_features():
    """Run the pretrained network once on each recent image."""
    describe_patches = network_pipeline.describe_patches
    features_by_digest = {}

    def describe_cached_patches(rgb):
        digest = hashlib.sha256(rgb.tobytes()).digest()
        if digest not in features_by_digest:
            if len(features_by_digest) == MAX_CACHED_IMAGE_COUNT:
                del features_by_digest[next(iter(features_by_digest))]
            features_by_digest[digest] = describe_patches(rgb)
        return features_by_digest[digest]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network_pipeline, "describe_patches", describe_cached_patches)
        yield
