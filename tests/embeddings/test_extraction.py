import shutil

import pytest
from PIL import Image

from leafscout import LeafscoutError, extract_features
from leafscout.backbones.networks import compute_photo_features
from leafscout.backbones.weights import find_backbone
from leafscout.demo.synthetic_leaves import draw_leaf
from leafscout.embeddings import photo_task
from leafscout.embeddings.extraction import FeatureExtractor
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.photos.discovery import find_photos
from leafscout.reporting.thumbnails import get_thumbnail_path
from tests.support.backbones import NOISE_IMAGE


@pytest.fixture
def processed_images(empty_cache_directory, monkeypatch):
    """Return the list of images that the network has been run on."""
    images = []

    def record_call(rgb, *arguments):
        images.append(rgb)
        return compute_photo_features(rgb, *arguments)

    monkeypatch.setattr(photo_task, "compute_photo_features", record_call)
    return images


def test_only_new_content_is_processed(tmp_path, processed_images):
    Image.fromarray(NOISE_IMAGE).save(tmp_path / "a.png")
    first = extract_features(tmp_path, workers=1)
    shutil.copy(tmp_path / "a.png", tmp_path / "copy.png")
    Image.fromarray(NOISE_IMAGE[::-1]).save(tmp_path / "b.png")
    (tmp_path / "empty.jpg").touch()
    second = extract_features(tmp_path, workers=1)
    assert len(processed_images) == 2
    assert second.loc["copy.png"].equals(first.loc["a.png"])
    assert not second.loc["b.png"].equals(first.loc["a.png"])
    assert second.loc["empty.jpg"].isna().all()


def test_a_missing_thumbnail_is_written_without_running_the_network(tmp_path, processed_images):
    Image.fromarray(NOISE_IMAGE).save(tmp_path / "a.png")
    expected = extract_features(tmp_path, workers=1).to_numpy()
    extractor = FeatureExtractor(find_backbone("dinov2-s"), tmp_path / "out", WorkerPool(1))
    features = extractor.extract(find_photos(tmp_path))
    assert len(processed_images) == 1
    assert (features.vectors == expected).all()
    assert get_thumbnail_path(tmp_path / "out", features.digests[0]).is_file()


@pytest.mark.network
def test_each_backbone_has_its_own_cache():
    assert extract_features(NOISE_IMAGE).shape == (1, 6144)
    assert extract_features(NOISE_IMAGE, backbone="mobilenet-v3").shape == (1, 1280)


@pytest.mark.slow
def test_the_number_of_workers_changes_no_feature(tmp_path, monkeypatch):
    images = [draw_leaf(10, width=480, seed=seed).rgb for seed in range(4)]
    tables = []
    for worker_count in (1, 2):
        monkeypatch.setenv("LEAFSCOUT_CACHE", str(tmp_path / str(worker_count)))
        tables.append(extract_features(images, workers=worker_count))
    assert tables[0].equals(tables[1])


def test_the_error_for_an_unwritable_cache_names_its_setting(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LEAFSCOUT_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(LeafscoutError, match="LEAFSCOUT_CACHE"):
        extract_features(NOISE_IMAGE)


@pytest.mark.usefixtures("empty_cache_directory")
def test_a_file_that_changes_while_it_is_read_is_not_cached(tmp_path, monkeypatch):
    load_photo = photo_task.load_photo

    def overwrite_and_load(photo, **options):
        Image.fromarray(NOISE_IMAGE // 2 + 99).save(photo.path)
        return load_photo(photo, **options)

    Image.fromarray(NOISE_IMAGE).save(tmp_path / "a.png")
    with monkeypatch.context() as patch, pytest.raises(LeafscoutError, match="changed while"):
        patch.setattr(photo_task, "load_photo", overwrite_and_load)
        extract_features(tmp_path, workers=1)
    Image.fromarray(NOISE_IMAGE).save(tmp_path / "a.png")
    expected = extract_features(NOISE_IMAGE).to_numpy()
    assert (extract_features(tmp_path).to_numpy() == expected).all()
