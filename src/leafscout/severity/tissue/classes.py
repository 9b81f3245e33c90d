"""The tissue classes, and their values in mask files."""

from enum import IntEnum

import numpy as np


class Tissue(IntEnum):
    """The class of a pixel. Monitoring histories store the values, so new ones are appended."""

    BACKGROUND = 0
    HEALTHY = 1
    NECROTIC = 2
    CHLOROTIC = 3
    EATEN = 4
    FRUIT = 5
    FLOWER = 6
    PEST = 7
    MILDEW = 8


LESION_TISSUES = (Tissue.NECROTIC, Tissue.CHLOROTIC, Tissue.MILDEW)
# With `HEALTHY`, these make up the area of a measured leaf.
AFFECTED_TISSUES = (Tissue.NECROTIC, Tissue.CHLOROTIC, Tissue.EATEN, Tissue.MILDEW)
NON_LEAF_TISSUES = (Tissue.FRUIT, Tissue.FLOWER, Tissue.PEST)

# The pixel values of mask files.
MASK_BACKGROUND = 0
MASK_HEALTHY = 1
MASK_LESION = 2
MASK_FRUIT = 3
MASK_FLOWER = 4
MASK_EATEN = 5
MASK_PEST = 6
MASK_UNLABELED = 255
MASK_ORGAN = (MASK_HEALTHY, MASK_LESION, MASK_EATEN)
# The RGB palette of mask files, indexed by mask value.
MASK_COLORS = [
    (0, 0, 0),
    (60, 160, 70),
    (230, 30, 120),
    (255, 150, 0),
    (255, 255, 255),
    (0, 150, 255),
    (150, 80, 220),
]

# Indexed by `Tissue`. Necrosis, chlorosis and mildew share one mask value.
MASK_VALUES = np.array(
    [
        MASK_BACKGROUND,
        MASK_HEALTHY,
        MASK_LESION,
        MASK_LESION,
        MASK_EATEN,
        MASK_FRUIT,
        MASK_FLOWER,
        MASK_PEST,
        MASK_LESION,
    ],
    np.uint8,
)
