"""A measured batch of photos, for tests of the severity report and of reviews."""

from pathlib import Path
from typing import NamedTuple

from PIL import Image

from leafscout import measure_severity
from tests.support.drawing import save_leaf

SPECIAL_CHARACTER_NAME = '=<img src=x onerror=alert(1)> "50%", #1 <script>.jpg'


class Batch(NamedTuple):
    """The positional arguments of `measure_severity`."""

    photo_directory: Path
    output_directory: Path

    @property
    def report_url(self):
        return (self.output_directory / "report.html").as_uri()

    def rerun(self, **options):
        """Run `measure_severity`, and return the photo table indexed by file."""
        return measure_severity(*self, **options).to_frame().set_index("file")


def create_batch(directory):
    """Measure ``a.jpg`` (30%), `SPECIAL_CHARACTER_NAME` (10%) and ``z.jpg`` (no plant)."""
    batch = Batch(directory / "in", directory / "out")
    save_leaf(batch.photo_directory / "a.jpg", 30)
    save_leaf(batch.photo_directory / SPECIAL_CHARACTER_NAME, 10)
    Image.new("RGB", (99, 99), "navy").save(batch.photo_directory / "z.jpg")
    measure_severity(*batch)
    return batch
