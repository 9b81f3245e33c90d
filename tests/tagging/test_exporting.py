"""Exported ONNX models, compared with the server's results."""

import hashlib
import json

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

from leafscout import LeafscoutError, Tagger, export_tagger, tag_photos
from leafscout.backbones.networks import compute_photo_features
from leafscout.backbones.photo_checks import compute_photo_flags
from leafscout.backbones.weights import find_backbone
from leafscout.demo.synthetic_leaves import draw_leaf
from leafscout.tagging.onnx_models import (
    build_checks_model,
    build_network_model,
    build_tagger_model,
    list_classes,
)
from tests.support.classes import draw_stored_tagger_leaf, generate_blobs
from tests.support.commands import run_command
from tests.support.crops import draw_crop_photo
from tests.support.environment import STORED_TAGGERS_DIRECTORY

CLASSES = np.array(["bean/healthy", "bean/rust", "bean/spot", "bean-pod/only", "tea/a", "tea/b"])
STORED_TAGGER_PATH = STORED_TAGGERS_DIRECTORY / "first.tagger"


def run_model(model, **inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    output_names = [output.name for output in session.get_outputs()]
    return dict(zip(output_names, session.run(None, inputs), strict=True))


@pytest.fixture(scope="module")
def tagger():
    vectors, labels = generate_blobs([12] * 6)
    return Tagger(gist=32).fit(vectors, CLASSES[labels])


@pytest.fixture(scope="module")
def tagger_model(tagger):
    return build_tagger_model(tagger.fitted_)


@pytest.mark.slow
def test_tagger_model_equals_the_estimator_and_is_deterministic(tagger, tagger_model):
    batches = [generate_blobs([5] * 6, seed=1, noise=noise)[0] for noise in (0.6, 1.5)]
    vectors = np.vstack(batches).astype(np.float32)
    outputs = run_model(tagger_model, features=vectors)
    is_familiar = tagger.strangeness(vectors) <= 1
    assert 0 < is_familiar.sum() < len(vectors)
    assert outputs["familiar"].tolist() == is_familiar.tolist()
    assert tagger.classes_[outputs["classes"]].tolist() == tagger.predict(vectors).tolist()
    assert outputs["probabilities"] == pytest.approx(tagger.predict_proba(vectors), abs=1e-4)
    assert build_tagger_model(tagger.fitted_) == tagger_model


@pytest.mark.slow
def test_disease_outranks_healthy_and_unfamiliar_photos_do_not_vote(tagger, tagger_model):
    vectors, _ = generate_blobs([2, 1, 0, 0, 0, 0], seed=2, noise=0.3)
    healthy, _, diseased = vectors.astype(np.float32)
    unfamiliar = np.random.default_rng(0).normal(size=64).astype(np.float32)
    classes = list_classes(tagger.fitted_)
    for features, expected_label in [
        ([healthy, unfamiliar], "healthy"),
        ([healthy, healthy, diseased], "rust"),
    ]:
        outputs = run_model(tagger_model, features=np.array(features))
        assert classes[outputs["choice"]] == {"category": "bean", "label": expected_label}
        assert outputs["sure"]
    outputs = run_model(tagger_model, features=unfamiliar[None])
    assert outputs["choice"] == -1
    assert not outputs["sure"]


def test_only_label_of_a_category_is_exported_empty(tagger):
    assert {"category": "bean-pod", "label": ""} in list_classes(tagger.fitted_)


def test_checks_model_equals_the_server_flags():
    originals = [
        cv2.resize(draw_crop_photo(crop, "rust", 0), size)
        for crop in ("bean", "coffee")
        for size in ((320, 240), (600, 450))
    ]
    images = [
        *originals,
        *(cv2.GaussianBlur(image, (0, 0), 12) for image in originals),
        *(image // 9 for image in originals),
        np.zeros((1, 1, 3), np.uint8),
        np.full((3, 900, 3), 255, np.uint8),
    ]
    model = build_checks_model()
    observed_flags = set()
    for image in images:
        flags = [name for name, is_set in run_model(model, photo=image[None]).items() if is_set]
        assert flags == compute_photo_flags(image)
        observed_flags.add(tuple(flags))
    assert observed_flags >= {(), ("blurred",), ("dark",)}


@pytest.mark.slow
def test_exported_files_predict_like_the_tag_command(tmp_path):
    assert run_command("export", STORED_TAGGER_PATH, "--out", tmp_path).exit_code == 0
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    for entry in manifest["files"]:
        content = (tmp_path / entry["file"]).read_bytes()
        assert hashlib.sha256(content).hexdigest() == entry["sha256"]
        onnx.checker.check_model(content)
    image = draw_stored_tagger_leaf(22, spotted=True)
    features = run_model(tmp_path / "network.onnx", photo=image[None])["features"]
    outputs = run_model(tmp_path / "tagger.onnx", features=features[None])
    expected = tag_photos(image, STORED_TAGGER_PATH).photos.iloc[0]
    assert expected["label"] != ""
    assert manifest["classes"][outputs["choice"]]["label"] == expected["label"]
    assert outputs["confidence"] == pytest.approx(expected["confidence"], abs=0.002)
    assert run_model(tmp_path / "severity.onnx", photo=draw_leaf(20, width=240).rgb[None])[
        "measured"
    ]


@pytest.mark.slow
@pytest.mark.network
def test_pytorch_backbone_is_exported_with_its_preprocessing():
    backbone = find_backbone("mobilenet-v3")
    image = draw_stored_tagger_leaf(1, spotted=True)
    features = run_model(build_network_model(backbone), photo=image[None])["features"]
    assert features == pytest.approx(compute_photo_features(image, backbone), abs=0.01)


def test_foreign_manifest_is_not_overwritten(tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    with pytest.raises(LeafscoutError, match="not written by leafscout"):
        export_tagger(STORED_TAGGER_PATH, tmp_path)
    assert (tmp_path / "manifest.json").read_text() == "{}"
