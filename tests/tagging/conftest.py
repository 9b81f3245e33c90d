"""Drawn labelled photos, and a tagger trained on them."""

import shutil

import pytest

from leafscout import train_tagger
from tests.support.crops import write_crop_photos


@pytest.fixture(scope="session")
def crop_directory(tmp_path_factory):
    """Return a directory of six photos of each class, which tests must not modify."""
    return write_crop_photos(tmp_path_factory.mktemp("crops"), range(6))


@pytest.fixture(scope="session")
def train_result(crop_directory, tmp_path_factory):
    """Return the result of training on `crop_directory`."""
    model_path = tmp_path_factory.mktemp("model") / "crops.tagger"
    return train_tagger(crop_directory, model_path, workers=1)


@pytest.fixture
def coffee_directory(crop_directory, tmp_path):
    """Return a modifiable copy of the coffee photos, as ``<label>/photo``."""
    return shutil.copytree(crop_directory / "coffee", tmp_path / "coffee")
