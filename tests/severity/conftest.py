import pytest

from tests.support.color_network import use_color_network
from tests.support.label_maps import use_exact_classifier
from tests.support.patch_features import cache_patch_features  # noqa: F401


@pytest.fixture
def exact_classifier(monkeypatch):
    """Make figures independent of the network's weights, for images from `render_tissue`."""
    use_exact_classifier(monkeypatch)


@pytest.fixture
def color_network(monkeypatch):
    """Run both passes of the pipeline on a network that detects objects by their colour."""
    use_color_network(monkeypatch)
