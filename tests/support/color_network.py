"""A replacement for the tissue network that classifies pixels by their colour."""

import numpy as np

from leafscout.severity.measurements import network_pipeline
from leafscout.severity.network import objects, organs
from leafscout.severity.network.inference import NetworkOutput, ObjectClass

BACKDROP_COLOR = (236, 234, 230)
FRUIT_COLOR = (240, 140, 20)
FLOWER_COLOR = (230, 60, 200)
PEST_COLOR = (20, 20, 120)
LESION_COLOR = (80, 45, 25)
CLASSES_BY_COLOR = {
    BACKDROP_COLOR: ObjectClass.BACKGROUND,
    (170, 170, 168): ObjectClass.BACKGROUND,  # shadow
    (72, 122, 48): ObjectClass.LEAF,
    FRUIT_COLOR: ObjectClass.FRUIT,
    LESION_COLOR: ObjectClass.FRUIT,
    FLOWER_COLOR: ObjectClass.FLOWER,
    PEST_COLOR: ObjectClass.PEST,
}


def predict_nearest_color(image, *_features, **_options):
    """Replace `run_network`: predict the class of the nearest key of `CLASSES_BY_COLOR`."""
    colors = np.array(list(CLASSES_BY_COLOR))
    nearest = np.linalg.norm(image[::2, ::2, None] - colors, axis=3).argmin(axis=2)
    classes = np.array(list(CLASSES_BY_COLOR.values()))[nearest]
    is_lesion = (colors[nearest] == LESION_COLOR).all(axis=2)
    is_never = np.zeros_like(is_lesion)  # chlorosis, mildew and borders
    decisions = [*(classes == value for value in ObjectClass), ~is_lesion, is_lesion]
    return NetworkOutput(np.where([*decisions, *[is_never] * 3], np.float32(4), np.float32(-4)))


def use_color_network(monkeypatch):
    monkeypatch.setattr(network_pipeline, "describe_patches", lambda rgb: None)
    monkeypatch.setattr(objects, "run_network", predict_nearest_color)
    monkeypatch.setattr(organs, "run_network", predict_nearest_color)
