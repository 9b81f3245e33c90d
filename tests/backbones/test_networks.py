import numpy as np
import onnx
import pytest

from leafscout import read_photo
from leafscout.backbones.catalog import CATALOG
from leafscout.backbones.dinov2 import build_dinov2
from leafscout.backbones.networks import compute_photo_features, preprocess_image
from leafscout.backbones.patch_features import compute_patch_features
from leafscout.backbones.sessions import create_session
from leafscout.backbones.weights import WEIGHTS_FILE, find_backbone
from leafscout.demo.synthetic_leaves import draw_leaf
from tests.support.backbones import NOISE_IMAGE, save_random_network
from tests.support.classes import list_real_photos


@pytest.fixture(scope="module")
def dinov2():
    return find_backbone("dinov2-s")


def compute_cosine_similarity(first, second):
    first = first.astype(float)
    second = second.astype(float)
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.mark.slow
def test_the_8_bit_graph_agrees_with_timm(dinov2):
    import timm
    import torch

    model = build_dinov2(dinov2.directory / WEIGHTS_FILE)
    assert model.ByteSize() < 25e6
    model.graph.output.append(onnx.ValueInfoProto(name="subject_image"))
    vector, subject_image = create_session(model).run(None, {"photo": draw_leaf(15).rgb[None]})
    row_count = round((225 * subject_image.shape[1] / subject_image.shape[2]) ** 0.5)
    image = preprocess_image(subject_image[0], (14 * row_count, 14 * (225 // row_count)))
    image = (image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    network = timm.create_model(f"local-dir:{dinov2.directory}", True, dynamic_img_size=True).eval()
    with torch.inference_mode():
        tokens = network.forward_features(torch.tensor(image).float().permute(0, 3, 1, 2))
    assert compute_cosine_similarity(vector[:384], tokens[0, 0].numpy()) > 0.97


@pytest.mark.parametrize(
    "transform",
    [
        lambda rgb: (rgb * 0.5).astype(np.uint8),
        np.rot90,
        lambda rgb: np.pad(rgb, ((200, 100), (50, 150), (0, 0)), constant_values=215),
    ],
    ids=["darkened", "rotated", "padded"],
)
def test_a_transformed_real_leaf_is_nearest_to_its_original(dinov2, data, transform):
    images = [
        read_photo(path).rgb for path in list_real_photos(data, "coffee-leaves", "rust", 0, 4)
    ]
    original_vectors = np.array([compute_photo_features(image, dinov2) for image in images], float)
    for index, image in enumerate(images):
        vector = compute_photo_features(transform(image), dinov2)
        assert np.linalg.norm(original_vectors - vector, axis=1).argmin() == index


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (900, 3), (64, 64)])
@pytest.mark.parametrize("level", [0, 255])
def test_uniform_and_narrow_images_have_finite_features(dinov2, size, level):
    image = np.full((*size, 3), level, np.uint8)
    assert np.isfinite(compute_photo_features(image, dinov2)).all()


@pytest.mark.parametrize(("size", "expected_grid"), [((60, 80), (21, 27)), ((900, 3), (144, 4))])
def test_the_patch_grid_follows_the_aspect_ratio(size, expected_grid):
    features = compute_patch_features(np.resize(NOISE_IMAGE, (*size, 3)))
    assert features.shape == (*expected_grid, 1152)
    assert np.isfinite(features).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "feature_count"), [("xception", 2048), ("vgg-19", 512), ("inception-v3", 2048)]
)
def test_a_timm_network_loads_from_a_directory(tmp_path, name, feature_count):
    backbone = find_backbone(save_random_network(tmp_path, CATALOG[name].timm_name))
    vector = compute_photo_features(NOISE_IMAGE, backbone)
    (tmp_path / WEIGHTS_FILE).unlink()  # frees up to 550 MB
    assert vector.shape == (feature_count,)
    assert vector.any()
