"""Drawn leaf discs with exact tissue maps, and a classifier that reads those maps back."""

import numpy as np

from leafscout.imaging.masks import label_components
from leafscout.severity.measurements import restrictions
from leafscout.severity.measurements.label_maps import measure_label_maps
from leafscout.severity.measurements.photo import PhotoMeasurement
from leafscout.severity.options import SeverityOptions
from leafscout.severity.tissue.classes import Tissue

COLORS = {
    Tissue.BACKGROUND: (250, 250, 250),
    Tissue.HEALTHY: (60, 130, 40),
    Tissue.NECROTIC: (110, 60, 30),
    Tissue.CHLOROTIC: (210, 200, 50),
    Tissue.EATEN: (249, 249, 249),
    Tissue.MILDEW: (220, 225, 215),
}
DISC_RADIUS = 80


def paint_circle(tissue, x, y, radius, value):
    rows, columns = np.indices(tissue.shape)
    tissue[np.hypot(columns - x, rows - y) <= radius] = value


def draw_discs():
    """Return the tissue of two discs: one with a lesion of each symptom, and a healthy one."""
    tissue = np.zeros((200, 400), np.uint8)
    paint_circle(tissue, 100, 100, DISC_RADIUS, Tissue.HEALTHY)
    paint_circle(tissue, 300, 100, DISC_RADIUS, Tissue.HEALTHY)
    tissue[60:70, 70:110] = Tissue.NECROTIC
    tissue[80:90, 70:100] = Tissue.CHLOROTIC
    tissue[100:110, 70:90] = Tissue.MILDEW
    tissue[120:130, 70:80] = Tissue.EATEN
    return tissue


def render_tissue(tissue):
    palette = np.zeros((len(Tissue), 3), np.uint8)
    palette[list(COLORS)] = list(COLORS.values())
    return palette[tissue]


def use_exact_classifier(monkeypatch):
    """Replace the tissue network, in this process, by the inverse of `render_tissue`."""

    def measure_photo(photo, *_):
        tissue = np.zeros(photo.rgb.shape[:2], np.uint8)
        for value, color in COLORS.items():
            tissue[(photo.rgb == color).all(axis=-1)] = value
        measurement = measure_label_maps(tissue, label_components(tissue > 0), SeverityOptions())
        return PhotoMeasurement(measurement, photo.rgb, photo.size, ())

    monkeypatch.setattr(restrictions, "measure_photo", measure_photo)
