"""Measuring from a map of tissue classes and a map of organ numbers, whatever their source."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from leafscout.arrays import IntArray, UInt8Array
from leafscout.imaging.masks import create_border_mask
from leafscout.imaging.run_lengths import find_label_windows
from leafscout.severity.measurements.measurement import Measurement, Specimen
from leafscout.severity.measurements.specimens import build_specimen, get_status
from leafscout.severity.options import SeverityOptions
from leafscout.severity.tissue.classes import AFFECTED_TISSUES, Tissue

_CUT_OFF_FRACTION = 0.25  # of the side of a square with the organ's area, on the image's border


def measure_label_maps(
    tissue: UInt8Array,
    organ_labels: IntArray,
    options: SeverityOptions,
    sources: Sequence[Specimen] = (),
) -> Measurement:
    """Build a measurement with a specimen for each number in `organ_labels`.

    Parameters
    ----------
    tissue : ndarray of shape (height, width)
        The `Tissue` of each pixel. Healthy fruit is `Tissue.FRUIT`.
    organ_labels : ndarray of shape (height, width)
        The number of each pixel's organ, or 0. A number with no tissue gives no specimen.
    options : SeverityOptions
        Its `organ` and `counting.symptoms` are used: other symptoms become healthy tissue.
    sources : sequence of Specimen, optional
        The classifier's specimen for each number from 1, whose flags and uncertainty are kept.
        Without them, the specimens have no prediction interval.

    Returns
    -------
    Measurement
        Its specimens are in the order of their numbers. It has no flags and no object counts.
    """
    healthy_tissue = Tissue.FRUIT if options.organ == "fruit" else Tissue.HEALTHY
    counted_tissues = [Tissue[name.upper()] for name in options.counting.symptoms]
    class_lookup = np.zeros(256, np.uint8)
    class_lookup[[healthy_tissue, *AFFECTED_TISSUES]] = Tissue.HEALTHY
    class_lookup[counted_tissues] = counted_tissues
    border_labels = organ_labels[create_border_mask(organ_labels.shape)]
    tissue = tissue.copy()
    specimens = []
    for number, window in find_label_windows(organ_labels).items():
        classes = cv2.LUT(tissue[window], class_lookup) * (organ_labels[window] == number)
        if not classes.any():
            continue
        tissue[window][classes == int(Tissue.HEALTHY)] = healthy_tissue
        specimen = build_specimen(classes, window, "mask", (), (0.0, 0.0))
        flags = specimen.flags
        if sources:
            source = sources[number - 1]
            flags = (*source.flags, *flags)
            specimen = replace(
                specimen,
                classifier_kind=source.classifier_kind,
                uncertain_fractions=source.uncertain_fractions,
            )
        elif np.count_nonzero(border_labels == number) > _CUT_OFF_FRACTION * specimen.area**0.5:
            flags = ("cut_off", *flags)
        specimens.append(replace(specimen, flags=tuple(dict.fromkeys(flags))))
    return Measurement(get_status(specimens, tissue, options.organ), (), tissue, tuple(specimens))
