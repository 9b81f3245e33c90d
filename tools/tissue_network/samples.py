"""Training samples: an image and what each of its pixels may be."""

from dataclasses import dataclass

import cv2
import numpy as np

# A label has one bit for each class that the pixel may be, in the order of the network's logits.
BACKGROUND, LEAF, FRUIT, FLOWER, PEST, EATEN, COVERED = (np.uint8(1 << bit) for bit in range(7))
ANY_OBJECT = np.uint8(127)
HEALTHY, NECROSIS, CHLOROSIS, MILDEW = (np.uint8(1 << bit) for bit in range(4))
ANY_SYMPTOM = np.uint8(14)
ANY_TISSUE = np.uint8(15)


@dataclass
class Sample:
    """An RGB image (height, width, 3) and its labels (height, width, 3), both uint8."""

    rgb: np.ndarray
    labels: np.ndarray

    @property
    def objects(self):
        """The object classes that each pixel may be."""
        return self.labels[..., 0]

    @property
    def tissue(self):
        """The tissue classes that each pixel may be."""
        return self.labels[..., 1]

    @property
    def instances(self):
        """The number of each pixel's leaf, petiole included; 0 where it is unknown or none."""
        return self.labels[..., 2]


def create_sample(rgb, objects, tissue=ANY_TISSUE, instances=0):
    """Build a sample from label arrays or constants. Tissue is unknown off leaves and fruit."""
    labels = np.empty_like(rgb)
    labels[..., 0] = objects
    labels[..., 1] = np.where(labels[..., 0] & (LEAF | FRUIT), tissue, ANY_TISSUE)
    labels[..., 2] = instances
    return Sample(rgb, labels)


def compute_greenness(rgb):
    """Return (green − red) ÷ (green + red), which falls as tissue yellows or browns."""
    red, green, _ = cv2.split(cv2.GaussianBlur(rgb.astype(np.float32), (0, 0), 0.7))
    return (green - red) / (green + red + 20)
