"""Benchmark scale, colour correction, grids and QR reading.

Arguments: ``[PART]... [--photos PHOTO...] [--tray PHOTO ORGAN CELLS]``

CELLS shows a tray's true rows, separated by ``/``, with ``o`` for an organ and ``.`` for none.
"""

import argparse
import time
from collections import Counter
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import cv2
import numpy as np

from leafscout import measure_severity, read_photo
from leafscout.severity import tables
from leafscout.severity.calibration import references
from leafscout.severity.measurements import photo
from leafscout.trial.sheet_drawing import Label, draw_sheets
from tools.benchmarks import identity_scenes as scenes
from tools.benchmarks.common import print_table

PIXELS_PER_MM = 8  # an A4 page is 4 megapixels
VIEWS = [(0, 0, 0), (10, 40, 5), (18, 200, -10), (25, 0, 0), (25, 120, 20), (25, 270, 180)]
SEVERITIES = (5, 15, 30, 50)
LEAF_WIDTH_PIXELS = 1100


def benchmark_area():
    """Compare the area of a drawn leaf with the truth, for each (tilt, azimuth, roll)."""
    sheet = scenes.render_page(next(draw_sheets([Label("101")], "a4", None)), PIXELS_PER_MM)
    single = scenes.create_page(1400, 1300)
    scenes.paste_image(single, scenes.draw_marker(0, 20 * PIXELS_PER_MM), 100, 100)
    rows = []
    for name, page, y in (("four markers", sheet, 800), ("one marker", single, 400)):
        area_mm2 = scenes.paste_leaf(page, 250, y, LEAF_WIDTH_PIXELS) / PIXELS_PER_MM**2
        photos = [
            scenes.photograph_page(page, tilt=tilt, azimuth=azimuth, roll=roll, seed=seed)
            for seed, (tilt, azimuth, roll) in enumerate(VIEWS)
        ]
        table = measure_severity(photos, scale="marker:20", workers=1).photos
        errors = 100 * (table["organ_mm2"] / area_mm2 - 1)
        rows.append([name, *errors, float(errors.abs().max(skipna=False))])
    print_table(["area error, %", *(f"{tilt}°" for tilt, _, _ in VIEWS), "largest"], rows)


def benchmark_color(leaf_photos):
    """Compare severity under warm and cool light with that under neutral light."""
    pages = []
    for index, item in enumerate([*SEVERITIES, *leaf_photos]):
        page = scenes.create_page(1300, 700)
        scenes.paste_image(page, scenes.draw_color_card(48, 7), 30, 220)
        if isinstance(item, Path):
            rgb = read_photo(item).rgb
            zoom = min(860 / rgb.shape[1], 700 / rgb.shape[0])
            rgb = cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
            scenes.paste_image(page, rgb, 420, 0)
        else:
            scenes.paste_leaf(page, 440, 30, 840, percent=item, seed=index)
        pages.append(page)
    photos = [
        scenes.photograph_page(page, light=light)
        for page, light in product(pages, scenes.LIGHT_GAINS)
    ]
    rows = []
    for scale in (None, "card"):
        percents = measure_severity(photos, scale=scale, workers=1).photos["severity_percent"]
        percents = percents.to_numpy().reshape(len(pages), -1)
        shifts = np.abs(percents[:, 1:] - percents[:, :1])
        groups = {"drawn": shifts[: len(SEVERITIES)], "real": shifts[len(SEVERITIES) :]}
        rows += [
            [scale or "none", name, len(values), float(values.mean()), float(values.max())]
            for name, values in groups.items()
            if len(values)
        ]
    print_table(["correction", "leaves", "count", "mean shift, points", "largest"], rows)


def benchmark_trays(trays):
    """Compare the occupied cells of each (photo, organ, cells) with the truth."""
    rows = []
    for path, organ, picture in trays:
        is_occupied = np.array([list(row) for row in picture.split("/")]) == "o"
        result = measure_severity(path, organ=organ, grid=is_occupied.shape, workers=1)
        statuses = result.leaves["status"][: is_occupied.size]
        expected_statuses = np.where(is_occupied.ravel(), "ok", "empty")
        rows.append([Path(path).name, is_occupied.size, int((statuses == expected_statuses).sum())])
    print_table(["tray", "cells", "right"], rows)


def benchmark_time(leaf_photos):
    """Report the CPU time of QR reading and of the lesion table, as fractions of the rest."""
    seconds = Counter()

    def time_function(module, name, part):
        function = getattr(module, name)

        def run_timed(*args, **kwargs):
            start_time = time.process_time()
            result = function(*args, **kwargs)
            seconds[part] += time.process_time() - start_time
            return result

        return patch.object(module, name, run_timed)

    sheet = scenes.render_page(next(draw_sheets([Label("101")], "a4", None)), PIXELS_PER_MM)
    scenes.paste_leaf(sheet, 250, 800, LEAF_WIDTH_PIXELS, percent=20)
    labelled_photos = [scenes.photograph_page(sheet, roll=roll, zoom=1.5) for roll in (0, 3, 90)]
    measure_severity(labelled_photos[0], workers=1)  # loads the networks
    rows = []
    for name, photos in {"labelled sheets": labelled_photos, "real photos": leaf_photos}.items():
        seconds.clear()
        with ExitStack() as stack, TemporaryDirectory() as directory:
            stack.enter_context(time_function(references, "read_qr_codes", "qr"))
            stack.enter_context(time_function(references.References, "erase_objects", "qr"))
            stack.enter_context(time_function(photo, "measure_lesions", "lesions"))
            stack.enter_context(time_function(tables, "_build_table", "lesions"))
            start_time = time.process_time()
            if photos:
                measure_severity(photos, directory, workers=1)
            other_seconds = time.process_time() - start_time - seconds.total()
        percents = [100 * seconds[part] / other_seconds for part in ("qr", "lesions")]
        rows.append([name, len(photos), *percents, sum(percents)])
    print_table(["photos", "count", "QR, %", "lesions, %", "both, %"], rows)


def main():
    """Run the parts named on the command line, or all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=["area", "colour", "trays", "time"])
    parser.add_argument("--photos", type=Path, nargs="*", default=[], help="real leaf photos")
    parser.add_argument("--tray", nargs=3, action="append", default=[])
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    parts = {
        "area": benchmark_area,
        "colour": lambda: benchmark_color(arguments.photos),
        "trays": lambda: benchmark_trays(arguments.tray),
        "time": lambda: benchmark_time(arguments.photos),
    }
    for name in arguments.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
