"""Draw the tutorials' inputs: python -m tools.docs.sample_data DIRECTORY."""

import argparse
from datetime import date, timedelta
from itertools import product
from pathlib import Path

import numpy as np

from leafscout.demo.synthetic_leaves import LeafStyle, draw_leaf
from leafscout.reporting.image_encoding import write_jpeg

PHOTO_WIDTH = 480
START_DATE = date(2026, 6, 1)
FINAL_SEVERITY_PERCENTS = {"Untreated": 36, "Copper": 18, "Sulphur": 8}
BLOCKS = (1, 2, 3)
PROGRESS_BY_DAY = {0: 0.2, 7: 0.55, 14: 1.0}  # as a fraction of the final severity
PLOT_VARIATION = 0.12  # standard deviation, relative to the treatment's mean
PATCH_PERCENTS = (0, 0, 0, 0, 2, 3, 5, 8, 11, 15)  # of the leaf, on consecutive days
ROSTER = """\
farmer,member,village,plot,crop,hectares
Farmer 1,001,North,Lower field,bean,0.4
Farmer 2,002,South,Upper field,bean,0.7
"""


def write_trial(directory: Path) -> None:
    """Write one photo for each plot and date into ``photos/``, and ``design.csv``."""
    rng = np.random.default_rng(0)
    rows = ["file,plot,treatment,block,date"]
    for block, (index, treatment) in product(BLOCKS, enumerate(FINAL_SEVERITY_PERCENTS, 1)):
        plot = 100 * block + index
        final_percent = FINAL_SEVERITY_PERCENTS[treatment] * rng.normal(1, PLOT_VARIATION)
        for day, progress in PROGRESS_BY_DAY.items():
            assessment_date = START_DATE + timedelta(day)
            name = f"{assessment_date}/{plot}.jpg"
            leaf = draw_leaf(final_percent * progress, width=PHOTO_WIDTH, seed=len(rows))
            write_jpeg(directory / "photos" / name, leaf.rgb)
            rows.append(f"{name},{plot},{treatment},{block},{assessment_date}")
    (directory / "design.csv").write_text("\n".join(rows) + "\n", "utf-8")


def write_frames(directory: Path) -> None:
    """Write daily frames of one leaf, on which a yellow patch grows."""
    leaf = draw_leaf(0, width=PHOTO_WIDTH)
    leaf_mask = leaf.tissue > 0
    rows, columns = np.indices(leaf_mask.shape)
    distances = np.hypot(rows - rows[leaf_mask].mean(), columns - columns[leaf_mask].mean())
    for day, percent in enumerate(PATCH_PERCENTS):
        radius = np.percentile(distances[leaf_mask], percent)
        rgb = leaf.rgb.copy()
        rgb[leaf_mask & (distances < radius)] = LeafStyle().chlorosis_color
        write_jpeg(directory / f"IMG_{START_DATE + timedelta(day):%Y%m%d}_120000.jpg", rgb)


def write_sample_data(directory: Path) -> None:
    """Write the trial, the camera's frames and the roster into `directory`."""
    write_trial(directory)
    write_frames(directory / "camera" / "bench-1")
    (directory / "members.csv").write_text(ROSTER, "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a directory that does not exist yet")
    output_directory = parser.parse_args().directory
    if output_directory.exists():
        parser.error(f"{output_directory} already exists. Give a new directory.")
    write_sample_data(output_directory)
