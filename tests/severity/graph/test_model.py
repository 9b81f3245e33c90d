"""The severity graph, compared with the server's pipeline."""

import cv2
import numpy as np
import pytest

from leafscout.backbones.sessions import create_session
from leafscout.backbones.tracing import Graph, Tensor
from leafscout.demo.synthetic_leaves import draw_leaf
from leafscout.imaging import masks
from leafscout.severity.graph import operations
from leafscout.severity.graph.model import build_severity_graph
from leafscout.severity.measurements.network_pipeline import NetworkAnalysis
from leafscout.severity.options import SeverityOptions
from leafscout.severity.overlay import draw_tissue


@pytest.fixture(scope="module")
def session():
    return create_session(build_severity_graph())


def draw_leaf_row(count, width):
    return np.hstack([draw_leaf(6 * seed, width=width, seed=seed).rgb for seed in range(count)])


def draw_distant_leaf():
    rgb = draw_leaf(15, width=200).rgb
    return cv2.copyMakeBorder(rgb, 250, 250, 300, 300, cv2.BORDER_REPLICATE)


PHOTO_FACTORIES = {
    "holes": lambda: draw_leaf(20, hole_count=3, width=1000).rgb,
    "more leaves than crops": lambda: draw_leaf_row(6, 200),
    "distant leaf": draw_distant_leaf,
}
UNMEASURABLE_PHOTO_FACTORIES = {
    "no leaf": lambda: np.full((120, 160, 3), (90, 140, 220), np.uint8),
    "grey": lambda: draw_leaf(20, width=240).rgb[..., [1, 1, 1]],
    "dark": lambda: draw_leaf(20, width=240).rgb // 20,
    "one pixel": lambda: np.full((1, 1, 3), (70, 120, 50), np.uint8),
    "strip": lambda: np.full((3, 900, 3), (70, 120, 50), np.uint8),
}


def measure_on_server(rgb):
    return NetworkAnalysis(rgb, SeverityOptions()).measure_organs(fruit_fallback=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", PHOTO_FACTORIES)
def test_figure_and_overlay_match_the_server(session, name):
    rgb = PHOTO_FACTORIES[name]()
    expected = measure_on_server(rgb)
    measured, percent, overlay = session.run(None, {"photo": rgb[None]})
    assert measured
    assert percent == pytest.approx(expected.severity_percent, abs=2)
    resized_rgb = cv2.resize(rgb, overlay.shape[1::-1], interpolation=cv2.INTER_AREA)
    differences = cv2.absdiff(overlay[..., :3], draw_tissue(resized_rgb, expected.tissue, {}))
    assert (differences.max(axis=2) > 30).mean() < 0.02
    assert (overlay[..., 3] == 255).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", UNMEASURABLE_PHOTO_FACTORIES)
def test_no_figure_where_the_server_has_none(session, name):
    rgb = UNMEASURABLE_PHOTO_FACTORIES[name]()
    assert measure_on_server(rgb).severity_percent is None
    measured, percent, _ = session.run(None, {"photo": rgb[None]})
    assert not measured
    assert np.isnan(percent)


@pytest.mark.parametrize("density", [0, 0.2, 0.42, 0.6, 1])
def test_components_and_holes_match_opencv(density):
    graph = Graph()
    mask_tensor = Tensor(graph, "mask")
    outputs = {
        "labels": operations.label_components(mask_tensor),
        "filled": operations.fill_holes(mask_tensor),
    }
    signature = (
        "test (bool[1, 1, H, W] mask) => (float[1, 1, H, W] labels, bool[1, 1, H, W] filled)"
    )
    session = create_session(graph.build_model(signature, outputs))
    mask = np.random.default_rng(0).random((90, 120)) < density
    labels, filled = session.run(None, {"mask": mask[None, None]})
    expected_labels = masks.label_components(mask)
    label_pairs = set(zip(labels.ravel(), expected_labels.ravel(), strict=True))
    assert len(label_pairs) == len(np.unique(labels)) == len(np.unique(expected_labels))
    # The graph's background is 8-connected, like its components.
    background_labels = masks.label_components(np.pad(~mask, 1, constant_values=True))
    assert (filled[0, 0] == (background_labels[1:-1, 1:-1] != background_labels[0, 0])).all()
