"""Speed compared with other tools, and scaling with photos, cores and Dask."""

import json
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tools.benchmarks.common import BYTES_PER_MB, print_table
from tools.benchmarks.speed_jobs import time_job
from tools.benchmarks.speed_workspace import LEAFSCOUT_COMMAND, select_cores
from tools.datasets.catalog import DATA_DIRECTORY

PEER_SCRIPT_PATH = Path(__file__).with_name("speed_peers.py")
PALETTE_DIRECTORY = DATA_DIRECTORY / "severity/tobacco/palettes"
INCEPTION_FORMATS = {
    "Inception-v3, channels last": "channels_last",
    "Inception-v3, default layout": "contiguous_format",
}
SCALING_JOBS = ("severity", "segment", "tag", "cluster", "monitor")
SCALING_PHOTO_COUNTS = (500, 5000)
PARALLEL_RUNS = (("severity", 1000, "small"), ("tag", 1000, "small"), ("severity", 100, "12 MP"))
PARALLEL_ROUND_COUNT = 2
STARTUP_ROUND_COUNT = 3


def time_peer(workspace, *arguments, core_count=1):
    """Return the seconds that speed_peers.py takes with `arguments`."""
    # -P keeps this directory's modules from shadowing those that the other tools import.
    command = [workspace.peer_python, "-P", PEER_SCRIPT_PATH, *arguments]
    return workspace.run_command(command, core_count)[0]


def format_comparison(task, seconds, tool, tool_seconds):
    """Return a table row that compares leafscout's `seconds` with those of `tool`."""
    return [
        task,
        f"{seconds:.3g} s",
        tool,
        f"{tool_seconds:.3g} s",
        f"{tool_seconds / seconds:.1f}×",
    ]


def time_components(workspace):
    """Return the seconds per photo of leafscout's components and of K-means, on one core."""
    photo_directory = workspace.prepare_photos(100)
    output_path = workspace.reset_directory("components") / "seconds.json"
    command = [sys.executable, "-m", "tools.benchmarks.speed_components"]
    workspace.run_command([*command, photo_directory, output_path], core_count=1)
    seconds_by_component = json.loads(output_path.read_text())
    time_peer(workspace, "kmeans", photo_directory, output_path)
    return seconds_by_component | {"K-means": json.loads(output_path.read_text())}


def time_severity_and_plantcv(workspace, photo_directory, has_profile):
    """Return the seconds of `severity` and of PlantCV, on one core."""
    directory = workspace.reset_directory("plantcv")
    time_peer(workspace, "train-plantcv", PALETTE_DIRECTORY, directory / "model")
    options = []
    if has_profile:
        profile_path = directory / "profile"
        command = [*LEAFSCOUT_COMMAND, "teach", workspace.prepare_photos(10, "0.5 MP")]
        workspace.run_command([*command, "--palettes", PALETTE_DIRECTORY, "--out", profile_path])
        options = ["--profile", profile_path]
    command = workspace.prepare_command("severity", photo_directory, *options)
    seconds = workspace.run_command(command, core_count=1)[0]
    return seconds, time_peer(workspace, "plantcv", photo_directory, directory / "model")


def compare_with_plantcv(workspace):
    """Yield table rows for `severity`, without and with a profile."""
    for photo_count, size, has_profile in [(20, "12 MP", False), (300, "0.5 MP", True)]:
        photo_directory = workspace.prepare_photos(photo_count, size)
        measure = partial(time_severity_and_plantcv, workspace, photo_directory, has_profile)
        seconds, plantcv_seconds = workspace.get_or_measure(f"plantcv {size}", measure)
        job = "`severity` with a profile" if has_profile else "`severity`"
        yield format_comparison(
            f"{job}, {photo_directory.name}, one core", seconds, "PlantCV", plantcv_seconds
        )


def compare_with_inception(workspace):
    """Yield table rows for `tag` and `cluster`, against both memory formats."""
    photo_directory = workspace.prepare_photos(1000)
    for tool, memory_format in INCEPTION_FORMATS.items():
        measure = partial(
            time_peer, workspace, "inception", photo_directory, memory_format, core_count=2
        )
        tool_seconds = workspace.get_or_measure(memory_format, measure)
        for job in ("tag", "cluster"):
            seconds = time_job(workspace, job, 1000, "small")[0]
            yield format_comparison(f"`{job}`, {photo_directory.name}", seconds, tool, tool_seconds)


def time_single_photo(workspace, setting):
    """Return the best seconds of `severity` on one photo, with the network's graph cached."""
    photo_directory = workspace.prepare_photos(1, "0.5 MP")
    return min(
        workspace.run_command(
            workspace.prepare_command("severity", photo_directory, "--setting", setting)
        )[0]
        for _ in range(STARTUP_ROUND_COUNT)
    )


def benchmark_other_tools(workspace):
    """Print single-photo times, and the comparisons with K-means, PlantCV and Inception-v3."""
    components = workspace.get_or_measure("components", partial(time_components, workspace))
    rows = [[name, components[name]] for name in ("feature vector", "patch features")]
    for setting in ("auto", "field"):
        measure = partial(time_single_photo, workspace, setting)
        rows.append(
            [
                f"`severity --setting {setting}`",
                workspace.get_or_measure(f"start {setting}", measure),
            ]
        )
    print_table(["one photo", "seconds"], rows)
    task = "segmenting one photo at 512 px, one core"
    rows = [
        format_comparison(task, components["segmentation"], "K-means", components["K-means"]),
        *compare_with_plantcv(workspace),
        *compare_with_inception(workspace),
    ]
    print_table(["task", "leafscout", "other tool", "its time", "speed ratio"], rows)


@contextmanager
def start_dask_cluster(workspace):
    """Yield the address of a local Dask scheduler with one worker on each of two cores."""
    from distributed import Client

    scheduler_path = workspace.reset_directory("dask") / "scheduler.json"
    dask_command = [
        "taskset",
        "-c",
        ",".join(map(str, select_cores())),
        sys.executable,
        "-m",
        "dask",
    ]
    options = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", scheduler_path]
    subcommands = [
        ["scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0"],
        ["worker", "--nworkers", "2", "--nthreads", "1"],
    ]
    processes = [
        subprocess.Popen([*dask_command, *subcommand, *options], stderr=subprocess.DEVNULL)
        for subcommand in subcommands
    ]
    try:
        with Client(scheduler_file=scheduler_path) as client:
            client.wait_for_workers(2)
            address = client.scheduler.address
        yield address
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()


def time_parallel_runs(workspace, job, photo_directory):
    """Return the best cold seconds on one core, on two cores, and on two through Dask.

    The three runs alternate, because a shared machine's speed drifts.
    """

    def time_run(core_count, *options):
        command = workspace.prepare_command(job, photo_directory, *options)
        return workspace.run_cold_command(command, photo_directory, core_count)[0]

    rounds = []
    for _ in range(PARALLEL_ROUND_COUNT):
        local_seconds = [time_run(core_count) for core_count in (1, 2)]
        with start_dask_cluster(workspace) as address:
            rounds.append([*local_seconds, time_run(2, "--scheduler", address)])
    return [min(durations) for durations in zip(*rounds, strict=True)]


def benchmark_scaling(workspace):
    """Print how time and memory change with the photo count, and time with cores and Dask."""
    rows = []
    for job in SCALING_JOBS:
        runs = [time_job(workspace, job, count, "small")[:2] for count in SCALING_PHOTO_COUNTS]
        cells = [
            f"{seconds:.0f} s, {peak_bytes // BYTES_PER_MB} MB" for seconds, peak_bytes in runs
        ]
        rows.append([f"`{job}`", *cells])
    columns = [f"{workspace.scale_count(count):,} small photos" for count in SCALING_PHOTO_COUNTS]
    print_table(["command", *columns], rows)
    rows = []
    for job, photo_count, size in PARALLEL_RUNS:
        photo_directory = workspace.prepare_photos(photo_count, size)
        measure = partial(time_parallel_runs, workspace, job, photo_directory)
        durations = workspace.get_or_measure(f"parallel {job} {photo_directory.name}", measure)
        rows.append(
            [f"`{job}`, {photo_directory.name}", *(f"{seconds:.1f} s" for seconds in durations)]
        )
    print_table(["command", "one core", "two cores", "two cores, on Dask"], rows)
