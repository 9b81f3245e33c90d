"""Timing of each job as a command, and as a Python call with a profile of its stages.

As a script it profiles one call: ``JOB PHOTO_DIRECTORY TAGGER_OR_MASKS OUTPUT_DIRECTORY``.
"""

import cProfile
import json
import os
import pkgutil
import pstats
import sys
from functools import partial
from pathlib import Path

import leafscout
from tools.benchmarks.common import BYTES_PER_MB, print_table, time_call

FUNCTION_NAME_BY_JOB = {
    "severity": "measure_severity",
    "segment": "segment_photos",
    "teach": "teach_profile",
    "monitor": "monitor_series",
    "cluster": "cluster_photos",
    "train": "train_tagger",
    "tag": "tag_photos",
}
COMMAND_INPUTS = ((1, "small"), (5000, "small"), (100, "12 MP"), (20, "48 MP"))
CALL_INPUTS = ((100, "small"), (10, "12 MP"), (4, "48 MP"))
MIN_STAGE_FRACTION = 0.02
# Names are relative to the package, and are imported, so that a stale one raises an error.
FUNCTIONS_BY_STAGE = {
    "decode": ["io.photos.decoding:read_photo"],
    "segment": [
        "segmentation.segmenter:find_segments",
        "segmentation.incremental:IncrementalSegmenter.segment_frame",
    ],
    "objects": ["severity.network.objects:detect_objects"],
    "network": [
        "severity.network.inference:describe_patches",
        "backbones.networks:compute_photo_features",
    ],
    "tissue": ["severity.measurements.network_pipeline:NetworkAnalysis.measure_organs"],
    "align": ["monitoring.tracking.motion:estimate_motion"],
    "fit": [
        "severity.profiles.fitting:fit_profile",
        "tagging.cross_validation:fit_and_cross_validate",
        "clustering.pipeline:GroupingPipeline._assign_groups",
    ],
    "duplicates": ["clustering.similarity_graph:build_similarity_graph"],
    "images": [
        "io.photos.indexed_images:encode_indexed_image",
        "reporting.image_encoding:encode_jpeg",
        "severity.overlay:draw_tissue",
        "io.files:write_bytes",
    ],
    "report": [
        "severity.report:write_severity_report",
        "monitoring.report:write_report",
        "clustering.overview:describe_groups",
        "tagging.report:write_tags_report",
        "tagging.training_report:write_training_report",
    ],
}


def time_job(workspace, job, photo_count, size):
    """Return seconds and peak bytes of a cold run, then those of the same command again."""

    def measure_runs():
        photo_directory = workspace.prepare_photos(photo_count, size, is_series=job == "monitor")
        command = workspace.prepare_command(job, photo_directory)
        return [
            *workspace.run_cold_command(command, photo_directory),
            *workspace.run_command(command),
        ]

    return workspace.get_or_measure(f"{job} {photo_count} {size}", measure_runs)


def benchmark_commands(workspace):
    """Print the cold and warm time and memory of each command."""
    rows = []
    for job in FUNCTION_NAME_BY_JOB:
        for photo_count, size in COMMAND_INPUTS:
            if job == "train" and photo_count == 1:
                continue
            cold_seconds, cold_bytes, warm_seconds, warm_bytes = time_job(
                workspace, job, photo_count, size
            )
            cold_cells = [f"{cold_seconds:.1f}", cold_bytes // BYTES_PER_MB]
            warm_cells = [f"{warm_seconds:.1f}", warm_bytes // BYTES_PER_MB]
            description = f"{workspace.scale_count(photo_count):,} {size}"
            rows.append([f"`{job}`", description, *cold_cells, *warm_cells])
    print_table(["command", "photos", "cold: s", "peak MB", "warm: s", "peak MB"], rows)


def benchmark_calls(workspace):
    """Print the time per photo of each Python call, and the percentage in each stage."""
    rows = []
    for job in FUNCTION_NAME_BY_JOB:
        for photo_count, size in CALL_INPUTS:
            measure = partial(_profile_in_subprocess, workspace, job, photo_count, size)
            seconds, fraction_by_stage = workspace.get_or_measure(f"call {job} {size}", measure)
            stages = ", ".join(
                f"{stage} {100 * fraction:.0f}"
                for stage, fraction in sorted(fraction_by_stage.items(), key=lambda item: -item[1])
                if fraction >= MIN_STAGE_FRACTION
            )
            scaled_count = workspace.scale_count(photo_count)
            rows.append(
                [f"`{job}`", f"{scaled_count} {size}", round(1000 * seconds / scaled_count), stages]
            )
    print_table(["Python call, one core", "photos", "ms a photo", "stages, %"], rows)


def _profile_in_subprocess(workspace, job, photo_count, size):
    photo_directory = workspace.prepare_photos(photo_count, size, is_series=job == "monitor")
    tagger_or_masks = ""
    if job == "tag":
        tagger_or_masks = workspace.prepare_tagger()
    elif job == "teach":
        tagger_or_masks = workspace.prepare_masks(photo_directory)
    output_directory = workspace.reset_directory("call")
    arguments = [job, photo_directory, tagger_or_masks, output_directory]
    workspace.run_command([sys.executable, "-m", __name__, *arguments], core_count=1)
    return json.loads((output_directory / "profile.json").read_text())


def _call_job(job, photo_directory, tagger_or_masks, output_path):
    os.environ["LEAFSCOUT_CACHE"] = f"{output_path}.cache"
    if job == "tag":
        leafscout.tag_photos(photo_directory, tagger_or_masks, output_path)
    elif job == "teach":
        leafscout.teach_profile(photo_directory, output_path, masks=tagger_or_masks)
    else:
        getattr(leafscout, FUNCTION_NAME_BY_JOB[job])(photo_directory, output_path)


def _get_cumulative_seconds(statistics, function_name):
    code = pkgutil.resolve_name(f"leafscout.{function_name}").__code__
    entry = statistics.stats.get((code.co_filename, code.co_firstlineno, code.co_name))
    return entry[3] if entry else 0


def _profile_job(job, photo_directory, tagger_or_masks, output_directory):
    """Call `job` three times: to load code and networks, to time it, and to profile it."""
    call_job = partial(_call_job, job, photo_directory, tagger_or_masks)
    call_job(Path(output_directory, "warm-up"))
    seconds = time_call(call_job, Path(output_directory, "timed"))
    profiler = cProfile.Profile()
    profiled_seconds = time_call(profiler.runcall, call_job, Path(output_directory, "profiled"))
    statistics = pstats.Stats(profiler)
    fraction_by_stage = {
        stage: sum(_get_cumulative_seconds(statistics, name) for name in names) / profiled_seconds
        for stage, names in FUNCTIONS_BY_STAGE.items()
    }
    fraction_by_stage["other"] = 1 - sum(fraction_by_stage.values())
    Path(output_directory, "profile.json").write_text(json.dumps([seconds, fraction_by_stage]))


if __name__ == "__main__":
    _profile_job(*sys.argv[1:])
