"""The speed benchmark's working directory: generated inputs, timed commands and cached results."""

import json
import os
import shutil
import sys
import time
from functools import partial
from pathlib import Path

from tools.benchmarks import speed_photos
from tools.benchmarks.common import measure_command

LEAFSCOUT_COMMAND = (sys.executable, "-m", "leafscout")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
_MIN_PHOTO_COUNT = 4
_TAGGER_PHOTO_COUNT = 300


def select_cores(core_count=2):
    """Return the IDs of the first `core_count` cores that this process may use."""
    return sorted(os.sched_getaffinity(0))[:core_count]


class Workspace:
    """A directory in which each result is saved as it is measured, so that a run can resume."""

    def __init__(self, directory, peer_python, scale):
        self.directory = directory.absolute()
        self.scratch_directory = self.directory / "scratch"
        self.peer_python = peer_python
        self.scale = scale
        (self.directory / "results").mkdir(parents=True, exist_ok=True)

    def get_or_measure(self, name, measure):
        """Return the saved result `name`, or call `measure` and save its result as JSON."""
        path = self.directory / "results" / f"{name}.json"
        if not path.exists():
            print(time.strftime("%H:%M:%S"), name, file=sys.stderr)
            path.write_text(json.dumps(measure()))
        return json.loads(path.read_text())

    def scale_count(self, photo_count):
        """Return `photo_count` multiplied by the scale. A count of 1 is not scaled."""
        return 1 if photo_count == 1 else max(_MIN_PHOTO_COUNT, round(photo_count * self.scale))

    def prepare_photos(self, photo_count, size="small", *, is_series=False):
        """Return a directory of photos, with `photo_count` scaled. It is generated on first use."""
        photo_count = self.scale_count(photo_count)
        suffix = " frames" if is_series else ""
        directory = self.directory / "photos" / f"{photo_count} {size}{suffix}"
        if not directory.exists():
            staging_directory = self.reset_directory("staging")
            if is_series:
                speed_photos.write_series(staging_directory, photo_count, size)
            elif size == "small":
                speed_photos.write_small_photos(staging_directory, photo_count)
            else:
                speed_photos.write_resized_photos(staging_directory, photo_count, size)
            directory.parent.mkdir(exist_ok=True)
            staging_directory.rename(directory)
        return directory

    def reset_directory(self, name):
        """Return the scratch directory `name`, emptied."""
        directory = self.scratch_directory / name
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        return directory

    def run_command(self, command, core_count=2):
        """Return seconds and peak bytes on `core_count` cores, with default thread counts."""
        environment = {
            name: value for name, value in os.environ.items() if name not in _THREAD_VARIABLES
        }
        environment["LEAFSCOUT_CACHE"] = str(self.scratch_directory / "cache")
        set_affinity = partial(os.sched_setaffinity, 0, select_cores(core_count))
        return measure_command(command, env=environment, preexec_fn=set_affinity)

    def run_cold_command(self, command, photo_directory, core_count=2):
        """Call `run_command` with no cached features, and the photos out of the page cache."""
        self.reset_directory("cache")
        os.sync()
        for path in filter(Path.is_file, photo_directory.rglob("*")):
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return self.run_command(command, core_count)

    def get_output_path(self, job, photo_directory):
        """Return the `--out` path of `job` on `photo_directory`."""
        return self.scratch_directory / f"{job} {photo_directory.name}" / "out"

    def prepare_command(self, job, photo_directory, *options):
        """Delete the previous output of `job` on `photo_directory`, and return its command."""
        output_path = self.get_output_path(job, photo_directory)
        self.reset_directory(output_path.parent.name)
        if job == "tag":
            options = ("--model", self.prepare_tagger(), *options)
        if job == "teach":
            options = ("--masks", self.prepare_masks(photo_directory), *options)
        return [*LEAFSCOUT_COMMAND, job, photo_directory, "--out", output_path, *options]

    def prepare_tagger(self):
        """Return the path of a tagger. It is trained on first use."""
        path = self.directory / "benchmark.tagger"
        if not path.exists():
            photo_directory = self.reset_directory("examples")
            speed_photos.write_small_photos(photo_directory, _TAGGER_PHOTO_COUNT)
            self.run_command([*LEAFSCOUT_COMMAND, "train", photo_directory, "--out", path])
        return path

    def prepare_masks(self, photo_directory):
        """Return the directory of masks from `severity`, which substitute for a user's masks."""
        mask_directory = self.get_output_path("severity", photo_directory) / "masks"
        if not mask_directory.exists():
            self.run_command(self.prepare_command("severity", photo_directory))
        return mask_directory
