"""The NumPy network agrees with PyTorch."""

import numpy as np
import pytest

from leafscout.segmentation.network import PixelNetwork


@pytest.mark.slow
def test_manual_backpropagation_matches_autograd():
    from leafscout.segmentation.convolutional import ConvolutionalNetwork  # imports PyTorch

    rng = np.random.default_rng(0)
    features = rng.normal(size=(9, 8, 6)).astype(np.float32)
    gradients = (rng.normal(size=(5, 72)) / 72).astype(np.float32)
    numpy_network = PixelNetwork(6, channel_count=7, label_count=5, seed=0)
    torch_network = ConvolutionalNetwork(
        6, channel_count=7, kernel_sizes=(1,), label_count=5, seed=0, device="cpu"
    )
    torch_network.set_head(rng.normal(size=(5, 7)), rng.uniform(1, 2, 5), rng.normal(size=5))
    prefixes = {"0": "body", "1": "head", "2": "norm"}
    state = torch_network._model.state_dict()
    numpy_network.load_weights({prefixes[key[0]] + key[1:]: state[key].numpy() for key in state})
    for network in (numpy_network, torch_network):
        for _ in range(3):
            network.run_forward_pass(features)
            network.apply_gradients(gradients, 0.1)
    logits = numpy_network.run_forward_pass(features)
    assert logits == pytest.approx(torch_network.run_forward_pass(features), abs=1e-4)
    assert numpy_network.predict_logits(features) == pytest.approx(logits, abs=1e-4)
