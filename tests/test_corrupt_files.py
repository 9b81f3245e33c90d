"""Corrupt taggers and saved groups are refused, and corrupt caches are rebuilt."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from leafscout import LeafscoutError, Tagger, extract_features
from leafscout.backbones import networks
from leafscout.backbones.weights import find_backbone
from leafscout.clustering.group_file import GROUPS_FILE, load_groups, save_groups
from leafscout.tagging.tagger_file import load_tagger_model, save_tagger, validate_tagger_path
from tests.support.classes import draw_stored_tagger_leaf
from tests.support.commands import run_command
from tests.support.environment import STORED_TAGGERS_DIRECTORY


def zero_range(path, start_fraction, stop_fraction):
    content = bytearray(path.read_bytes())
    start = int(len(content) * start_fraction)
    stop = int(len(content) * stop_fraction)
    content[start:stop] = bytes(stop - start)
    path.write_bytes(content)


@pytest.fixture(params=["no checksum", "checksum"])
def stored_directory(request, tmp_path):
    directory = shutil.copytree(STORED_TAGGERS_DIRECTORY, tmp_path / "stored")
    if request.param == "checksum":
        save_tagger(directory / "first.tagger", *load_tagger_model(directory / "first.tagger"))
        save_groups(directory, load_groups(directory))
    return directory


@pytest.mark.parametrize("fractions", [(0, 0.5), (0.25, 0.75), (0.5, 1), (0.9, 1)])
def test_zeroed_tagger_and_groups_are_refused(stored_directory, tmp_path, fractions):
    photo_path = tmp_path / "leaf.png"
    Image.fromarray(draw_stored_tagger_leaf(1, spotted=True)).save(photo_path)
    for command, option, target, file_name in [
        ("tag", "--model", stored_directory / "first.tagger", "first.tagger"),
        ("cluster", "--join", stored_directory, GROUPS_FILE),
    ]:
        zero_range(stored_directory / file_name, *fractions)
        result = run_command(command, photo_path, option, target, "--out", tmp_path / command)
        assert result.exit_code == 2
        assert f"{file_name} is damaged" in result.output


def test_checksum_detects_one_changed_bit_and_training_may_replace_the_file(tmp_path):
    path = tmp_path / "a.tagger"
    save_tagger(path, *load_tagger_model(STORED_TAGGERS_DIRECTORY / "first.tagger"))
    assert load_tagger_model(path)[0].classes.tolist() == ["plain", "spotted"]
    content = path.read_bytes()
    for damaged in (content[:-1] + bytes([content[-1] ^ 1]), content.replace(b"plain", b"plaim")):
        path.write_bytes(damaged)
        with pytest.raises(LeafscoutError, match="is damaged"):
            load_tagger_model(path)
        assert validate_tagger_path(path) == path


@pytest.mark.parametrize(
    ("labels", "is_constant"),
    [(["a/x", "b/y"], False), (["x", "y"] * 6, False), (["x", "y"] * 6, True)],
)
def test_degenerate_tagger_with_no_checksum_opens(tmp_path, labels, is_constant):
    features = np.random.default_rng(0).normal(size=(len(labels), 6144))
    if is_constant:
        features[:] = features[0]
    path = tmp_path / "a.tagger"
    save_tagger(path, Tagger().fit(features, labels).fitted_, find_backbone("dinov2-s"))
    with safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["leafscout"])
    del header["checksum"]
    save_file(load_file(path), tmp_path / "b.tagger", {"leafscout": json.dumps(header)})
    assert load_tagger_model(tmp_path / "b.tagger")[0].classes.tolist() == sorted(set(labels))


@pytest.mark.slow
def test_model_cache_with_zeroed_weights_is_rebuilt(empty_cache_directory):
    def compute_features():
        networks._load_network.cache_clear()
        return networks.compute_photo_features(
            draw_stored_tagger_leaf(1, spotted=True), find_backbone("dinov2-s"), "cpu"
        )

    expected = compute_features()
    (model_path,) = empty_cache_directory.glob("*.onnx")
    content = model_path.read_bytes()
    zero_range(model_path, 0.5, 0.501)
    assert np.array_equal(compute_features(), expected)
    assert [path.read_bytes() == content for path in empty_cache_directory.glob("*.onnx")] == [True]


@pytest.mark.parametrize("fractions", [(0, 0.5), (0.5, 1), (0.95, 0.96)])
def test_zeroed_feature_cache_is_rebuilt(empty_cache_directory, fractions):
    photos = [draw_stored_tagger_leaf(seed, spotted=True) for seed in range(2)]
    expected = extract_features(photos, workers=1)
    (database_path,) = empty_cache_directory.glob("features-*.sqlite")
    zero_range(database_path, *fractions)
    assert extract_features(photos, workers=1).equals(expected)
