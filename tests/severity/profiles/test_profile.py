"""The file formats of profiles, and the meaning of stored ones."""

import json

import numpy as np
import pytest

from leafscout import LeafscoutError
from leafscout.severity.profiles.profile import read_profile
from tests.support.environment import STORED_DIRECTORY
from tests.support.teaching import measure_test_leaf


def get_stored_path(version):
    return STORED_DIRECTORY / f"profile-{version}.json"


def write_modified_profile(directory, version, overrides):
    stored = json.loads(get_stored_path(version).read_text())
    (directory / "profile.json").write_text(json.dumps(stored | overrides))
    return directory / "profile.json"


@pytest.mark.parametrize("version", [1, 2])
def test_stored_profile_round_trips(version):
    path = get_stored_path(version)
    assert read_profile(path).to_json() == json.loads(path.read_text())


@pytest.mark.parametrize(("version", "tolerance"), [(1, 1), (2, 3)])
def test_stored_profile_excludes_the_halo(version, tolerance):
    assert measure_test_leaf(get_stored_path(version)) == pytest.approx(12, abs=tolerance)


def test_version_1_field_classifier_takes_the_network_logit(tmp_path):
    weights = np.zeros((1, 24))
    weights[0, 14] = 1  # the column that follows the colour features of a pixel
    classifier = {"slope": 0, "layers": [[weights.tolist(), [0]]]}
    profile = write_modified_profile(tmp_path, 1, {"classifiers": {"field": classifier}})
    assert measure_test_leaf(profile) == pytest.approx(measure_test_leaf(None), abs=2)


def test_version_1_profile_without_classifiers_gives_the_untaught_result(tmp_path):
    profile = write_modified_profile(tmp_path, 1, {"classifiers": {}})
    assert measure_test_leaf(profile) == measure_test_leaf(None)


def test_version_2_profile_gives_its_logits():
    halo = [4, 1, 70, -5, 60, 24, 26, 25]
    necrosis = [4, 0, 43, 10, 35, -3, 41, 0]
    healthy = [-7, 0.6, 48, -30, 35, 1, 1, 0]
    head = read_profile(get_stored_path(2)).head
    logits = head.compute_logits(np.float32([halo, necrosis, healthy]))
    assert logits.tolist() == pytest.approx([-10.9, 2.99, -7.89], abs=0.01)


@pytest.mark.parametrize(
    ("version", "overrides", "message"),
    [
        (1, {"version": 3}, "newer"),
        (1, {"kind": "tagger"}, "not a profile"),
        (1, {"looks": []}, "damaged"),
        (1, {"classifiers": {"plain": {"slope": 1, "layers": [[[[1]], [1]]]}}}, "damaged"),
        (2, {"organ": "root"}, "damaged"),
        (2, {"appearances": []}, "damaged"),
        (2, {"interval_scale": 0}, "damaged"),
        (2, {"head": {"threshold": float("nan"), "max_shift": 0, "kernels": []}}, "damaged"),
        (2, {"head": {"threshold": 0, "max_shift": 0, "kernels": [[1, 2]]}}, "damaged"),
    ],
)
def test_invalid_profile_is_rejected(tmp_path, version, overrides, message):
    with pytest.raises(LeafscoutError, match=message):
        read_profile(write_modified_profile(tmp_path, version, overrides))


def test_segments_classifier_is_rejected():
    with pytest.raises(LeafscoutError, match="must be 'network' for a profile"):
        measure_test_leaf(get_stored_path(2), classifier="segments")
