"""Choosing a device, and the arithmetic that a GPU would run. No test needs a GPU."""

from dataclasses import replace

import numpy as np
import pytest

from leafscout import LeafscoutError, extract_features, load_tagger, segment_photos
from leafscout.backbones import devices
from leafscout.backbones.networks import compute_photo_features
from leafscout.backbones.weights import find_backbone
from leafscout.embeddings.extraction import FeatureExtractor
from leafscout.execution.worker_pool import WorkerPool
from tests.support.classes import draw_stored_tagger_leaf
from tests.support.environment import STORED_TAGGERS_DIRECTORY


@pytest.fixture(params=[False, True])
def has_gpu(request, monkeypatch):
    import torch

    monkeypatch.setattr(torch.cuda, "is_available", lambda: request.param)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(devices.shutil, "which", lambda name: name if request.param else None)
    return request.param


@pytest.mark.slow
def test_auto_selects_an_available_gpu_and_cpu_never_does(has_gpu):
    assert devices.resolve_torch_device("auto") == ("cuda" if has_gpu else "cpu")
    assert devices.resolve_dinov2_device("auto") == ("cuda" if has_gpu else "cpu")
    assert devices.resolve_torch_device("cpu") == devices.resolve_dinov2_device("cpu") == "cpu"


@pytest.mark.slow
def test_a_device_that_is_missing_or_unknown_is_named(has_gpu):
    photo = draw_stored_tagger_leaf(77, spotted=True)
    with pytest.raises(LeafscoutError, match="no mps device"):
        segment_photos(photo, method="reference", device="mps")
    with pytest.raises(LeafscoutError, match="no mps device"):
        extract_features(photo, device="mps")
    with pytest.raises(LeafscoutError, match=r"device.*tpu"):
        extract_features(photo, device="tpu")


def test_auto_selects_the_cpu_for_a_small_batch_and_an_explicit_device_never_does():
    extractor = FeatureExtractor(find_backbone("dinov2-s"), workers=WorkerPool(2))
    assert [extractor.select_device(count) for count in (1, 199, 200)] == ["cpu", "cpu", "auto"]
    assert replace(extractor, device="cuda").select_device(1) == "cuda"
    assert (
        replace(extractor, workers=WorkerPool(scheduler="tcp://127.0.0.1:1")).select_device(1)
        == "auto"
    )


@pytest.mark.slow
def test_the_gpu_network_works_with_a_tagger_trained_on_a_cpu():
    from leafscout.backbones.dinov2_gpu import Dinov2OnGpu

    tagger, backbone = load_tagger(STORED_TAGGERS_DIRECTORY / "first.tagger")
    photos = [draw_stored_tagger_leaf(20, spotted) for spotted in (False, True)]
    network = Dinov2OnGpu(backbone, "cpu")
    gpu_features = np.array([network(photo) for photo in photos])
    cpu_features, perturbed_features = (
        np.array(
            [compute_photo_features(photo ^ bit, backbone, "cpu") for photo in photos], np.float32
        )
        for bit in (0, 1)
    )
    assert np.std(gpu_features - cpu_features) < 1.2 * np.std(perturbed_features - cpu_features)
    assert tagger.predict(gpu_features).tolist() == tagger.predict(cpu_features).tolist()
    assert tagger.strangeness(gpu_features) == pytest.approx(
        tagger.strangeness(cpu_features), rel=0.15
    )
