"""Benchmark the lesion count with photos halved, and the CPU time that lesions add to a run."""

import math
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pandas as pd

from leafscout import measure_severity, read_photo
from leafscout.imaging.resizing import downscale_image
from leafscout.io.photos.discovery import find_photos
from leafscout.io.tables.writing import write_table
from leafscout.severity import tables
from leafscout.severity.counting_options import DEFAULT_MIN_LESION
from leafscout.severity.measurements import photo
from tools.benchmarks.common import print_table
from tools.datasets import catalog

DATASETS_BY_SETTING = {
    "plain backdrops": ("bean", "soybean", "tobacco", "coffee", "rice", "rice-full-size", "potato"),
    "field": ("field-blight", "field-mixed"),
}
PHOTOS_PER_DATASET = 12
MIN_LESION_PIXELS = math.pi * 1.5**2  # a disc 3 pixels across
TOLERANCE = 0.1
# `_build_table` also builds the photo and leaf tables, so the lesions' time is an upper bound.
TIMED_FUNCTIONS = [
    ("lesions", photo, "measure_lesions"),
    ("lesions", tables, "_build_table"),
    ("leaves", photo, "measure_organ"),
]


def measure_with_timers(paths):
    """Run `measure_severity` in this process; return its result and CPU seconds by component."""
    seconds = Counter()

    def add_timer(component, function):
        def call_timed(*args, **kwargs):
            start_time = time.process_time()
            result = function(*args, **kwargs)
            seconds[component] += time.process_time() - start_time
            return result

        return call_timed

    with ExitStack() as stack, TemporaryDirectory() as directory:
        for component, module, name in TIMED_FUNCTIONS:
            timed_function = add_timer(component, getattr(module, name))
            stack.enter_context(patch.object(module, name, timed_function))
        result = add_timer("total", measure_severity)(paths, directory, workers=1)
        add_timer("lesions", write_table)(result.lesions, Path(directory, "copy.csv"))
    return result, seconds


def compare_counts(paths):
    """Return each photo's lesion counts at both sizes, and the CPU seconds at full size."""
    result, seconds = measure_with_timers(paths)
    photo_files = find_photos(paths)  # in the order of the rows
    halved = measure_severity(
        [downscale_image(read_photo(file.path).rgb, 0.5) for file in photo_files], workers=1
    )
    organ_pixels = result.photos["organ_pixels"] / result.photos["organ_count"]
    min_halved_pixels = organ_pixels.astype(float) / 4 * DEFAULT_MIN_LESION.value / 100
    counts = pd.DataFrame(
        {
            "full": result.photos["lesion_count"],
            "halved": halved.photos["lesion_count"].fillna(0),
            "is_resolved": min_halved_pixels > MIN_LESION_PIXELS,
        }
    )
    return counts.dropna(), seconds


def summarize_counts(counts):
    """Return the photo count, both lesion totals, and the photos within each tolerance."""
    differences = (counts["halved"] - counts["full"]).abs()
    is_close = differences <= TOLERANCE * counts["full"]
    totals = counts[["full", "halved"]].sum()
    return [len(counts), *totals, is_close.sum(), (is_close | (differences <= 1)).sum()]


def main():
    """Print the stability of the count, and the added time, for each setting."""
    count_rows = []
    time_rows = []
    for setting, names in DATASETS_BY_SETTING.items():
        paths = [
            path
            for name in names
            for path in catalog.list_photos(f"severity/{name}/images")[:PHOTOS_PER_DATASET]
        ]
        measure_severity(paths[0])  # loads the networks
        counts, seconds = compare_counts(paths)
        for is_resolved, size in ((True, "over 3 px"), (False, "under 3 px")):
            selected_counts = counts[counts["is_resolved"] == is_resolved]
            count_rows.append([setting, size, *summarize_counts(selected_counts)])
        other_seconds = seconds["total"] - seconds["lesions"] - seconds["leaves"]
        percents = [100 * seconds[name] / other_seconds for name in ("lesions", "leaves")]
        time_rows.append([setting, len(paths), *percents])
    header = ["photos", "lesions", "halved", "within 10%", "within 10% or 1 lesion"]
    print_table(["setting", "smallest lesion, halved", *header], count_rows)
    print_table(["CPU time added, %", "photos", "lesion table", "leaf dimensions"], time_rows)


if __name__ == "__main__":
    main()
