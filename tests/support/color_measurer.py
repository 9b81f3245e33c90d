"""A substitute for the tissue network in monitoring, which classifies drawn frames by colour."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
from scipy import ndimage

from leafscout.monitoring.tracking.frame_measurement import FrameMeasurement
from leafscout.severity.tissue.classes import Tissue
from tests.support.camera import BROWN, YELLOW

COLOR_BY_TISSUE = {
    Tissue.NECROTIC: BROWN,
    Tissue.CHLOROTIC: YELLOW,
    Tissue.MILDEW: (175, 190, 175),
    Tissue.FRUIT: (240, 140, 20),
    Tissue.FLOWER: (220, 60, 200),
    Tissue.PEST: (150, 20, 20),
}


@dataclass
class ColorMeasurer:
    """Takes green for leaf, and each exact colour of `COLOR_BY_TISSUE` on it for its tissue."""

    detects_leaves: bool = True
    missed_tissue: Tissue | None = None
    close_up_tissue: Tissue = Tissue.BACKGROUND  # of a brown patch in a crop
    calls: list = field(default_factory=list)

    def measure_frame(self, rgb, *, patch_features=None, region=None):
        self.calls.append(SimpleNamespace(patch_features=patch_features, region=region))
        is_green = rgb[..., 1] > 1.25 * rgb[..., 2]
        leaf_mask = ndimage.binary_fill_holes(is_green) & self.detects_leaves
        tissue = leaf_mask.astype(np.uint8)
        for tissue_class, color in COLOR_BY_TISSUE.items():
            if tissue_class != self.missed_tissue:
                tissue[leaf_mask & (rgb == color).all(axis=2)] = tissue_class
        labels, _ = ndimage.label(leaf_mask)
        leaves = tuple(
            SimpleNamespace(window=window, mask=labels[window] == label)
            for label, window in enumerate(ndimage.find_objects(labels), 1)
        )
        return FrameMeasurement(tissue, leaves, (), np.zeros((1, 1, 1), np.float16))

    def detect_objects(self, rgb):
        return np.where((rgb == BROWN).all(axis=2), self.close_up_tissue, 0).astype(np.uint8)
