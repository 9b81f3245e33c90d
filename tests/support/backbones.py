"""Inputs for the tests of backbones and feature extraction."""

import json

import numpy as np

from leafscout.backbones.weights import WEIGHTS_FILE

NOISE_IMAGE = np.random.default_rng(0).integers(0, 256, (60, 80, 3), dtype=np.uint8)


def save_random_network(directory, timm_name):
    """Fill `directory` as the hub would for `timm_name`, with random weights, and return it."""
    import timm
    from safetensors.torch import save_file

    network = timm.create_model(timm_name, num_classes=0)
    config = {"architecture": timm_name.split(".")[0], "pretrained_cfg": network.pretrained_cfg}
    directory.mkdir(exist_ok=True)
    (directory / "config.json").write_text(json.dumps(config))
    save_file(network.state_dict(), directory / WEIGHTS_FILE)
    return directory
