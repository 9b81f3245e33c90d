"""Timing, peak memory measurement and table output for the benchmarks."""

import statistics
import subprocess
import threading
import time
from contextlib import suppress

import psutil

BYTES_PER_MB = 10**6
# Memory is sampled more often at first, so that short commands are not missed.
_INITIAL_SAMPLE_COUNT = 60
_INITIAL_INTERVAL_SECONDS = 0.05
_INTERVAL_SECONDS = 0.25
_MAX_ERROR_LENGTH = 2000


def time_call(function, *args, **kwargs):
    """Return the wall time of one call to `function`, in seconds."""
    start_time = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start_time


def measure_median_seconds(function, items):
    """Return the median wall time of `function` over `items`, after one warm-up call."""
    function(items[0])
    return statistics.median(time_call(function, item) for item in items)


def measure_command(command, **popen_options):
    """Run `command`; return its seconds and the peak summed resident bytes of its processes."""
    memory_samples = [0]
    has_exited = threading.Event()
    start_time = time.perf_counter()
    process = psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **popen_options
    )

    def sample_memory():
        interval_seconds = _INITIAL_INTERVAL_SECONDS
        while not has_exited.wait(interval_seconds):
            with suppress(psutil.Error):
                process_tree = [process, *process.children(recursive=True)]
                memory_samples.append(sum(member.memory_info().rss for member in process_tree))
            if len(memory_samples) >= _INITIAL_SAMPLE_COUNT:
                interval_seconds = _INTERVAL_SECONDS

    threading.Thread(target=sample_memory, daemon=True).start()
    stderr = process.communicate()[1].decode(errors="replace")[-_MAX_ERROR_LENGTH:]
    has_exited.set()
    if process.returncode:
        raise SystemExit(f"{command} exited with status {process.returncode}:\n{stderr}")
    return time.perf_counter() - start_time, max(memory_samples)


def print_table(header, rows):
    """Print `rows` as a Markdown table. Floats have three decimals, and NaN is blank."""
    for row in [header, ["---"] * len(header), *rows]:
        cells = (
            f"{cell:.3f}".replace("nan", "") if isinstance(cell, float) else str(cell)
            for cell in row
        )
        print(f"| {' | '.join(cells)} |", flush=True)
    print()
