"""Benchmark the time and memory of every job, on Linux. docs/speed.md describes the method."""

import argparse
from pathlib import Path

from tools.benchmarks import speed_comparisons, speed_jobs, speed_pages
from tools.benchmarks.speed_workspace import Workspace

PARTS = {
    "commands": speed_jobs.benchmark_commands,
    "comparisons": speed_comparisons.benchmark_other_tools,
    "scaling": speed_comparisons.benchmark_scaling,
    "calls": speed_jobs.benchmark_calls,
    "pages": speed_pages.benchmark_pages,
    "service": speed_pages.benchmark_service_pages,
}


def main():
    """Run the parts named on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="stores photos and results, so a run resumes")
    parser.add_argument("--peers", required=True, help="a Python with speed_peers.txt installed")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on all photo counts")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    workspace = Workspace(arguments.directory, arguments.peers, arguments.scale)
    for part in arguments.parts:
        PARTS[part](workspace)


if __name__ == "__main__":
    main()
