# /// script
# requires-python = ">=3.14"
# ///
"""Set up and check a clone on Windows, macOS or Linux: uv run scripts/dev.py TASK."""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
APP = ROOT / "app"
LAST_BUILT_FILE = ROOT / "src/leafscout/service/app/built/app/service-worker.js.gz"
LOCK = "requirements.lock"  # not uv.lock, which records the registry's addresses
DEVELOPMENT_OPTIONS = ("--extra=service", "--extra=distributed", "--extra=torch", "--group=dev")
# Each file runs in one process, in the order of tests/conftest.py: the slowest files first.
PYTEST_OPTIONS = (
    "--numprocesses=auto",
    "--maxprocesses=4",
    "--dist=loadfile",
    "--no-loadscope-reorder",
)
DOCS_OPTIONS = ("--group=docs",)
SPHINX_OPTIONS = ("--fail-on-warning", "--fresh-env", "--quiet")
TASKS = {
    "demo": "set up the default install and run the demo",
    "setup": "set up the default install; takes options such as --extra service",
    "test": "set up everything and run pytest with the given arguments",
    "lint": "set up everything and run the pre-commit hooks on all files",
    "docs": "build the manual into build/docs; a warning or a broken link fails the build",
    "build-app": "build the phone app",
    "lock": f"write {LOCK}; takes options such as --upgrade",
}


def run_program(program: str | Path, *arguments: str | Path, directory: Path = ROOT) -> None:
    """Run `program` in `directory`, and exit with its status if that is not 0."""
    executable = shutil.which(program)  # which also finds npm.cmd on Windows
    if executable is None:
        sys.exit(f"{program} is not on PATH. See docs/install.md.")
    if status := subprocess.call([executable, *arguments], cwd=directory):
        sys.exit(status)


def run_uv(*arguments: str | Path) -> None:
    """Run the uv that started this script, or else the one on PATH."""
    run_program(os.environ.get("UV", "uv"), *arguments)


def set_up_environment(options: Sequence[str] = ()) -> None:
    """Install the locked packages into .venv, and build the phone app if Node.js is installed.

    `options` select extras and dependency groups. Packages that they omit are not removed.
    """
    version = (ROOT / ".python-version").read_text("utf-8").strip()
    version_check = f"import sys; sys.exit(not sys.version.startswith('{version}.'))"
    if not PYTHON.exists() or subprocess.call([PYTHON, "-c", version_check]):
        run_uv("venv", "--quiet", "--clear", "--seed", "--python", version, ENVIRONMENT)
    install = ("pip", "install", "--python", PYTHON)
    run_uv(*install, "--require-hashes", "--constraints", LOCK, "-r", "pyproject.toml", *options)
    run_uv(*install, "--quiet", "--no-deps", "--editable", ".")
    if shutil.which("npm"):
        build_app()
    else:
        print("The phone app is not built, as it needs Node.js 26 or later.", file=sys.stderr)


def build_app() -> None:
    """Build the phone app into the package, unless it is up to date."""
    if is_outdated(APP / "node_modules/.package-lock.json", [APP / "package-lock.json"]):
        run_program("npm", "ci", "--loglevel=error", directory=APP)
    entries = [entry for entry in APP.iterdir() if entry.name != "node_modules"]
    sources = [*entries, *(path for entry in entries for path in entry.rglob("*"))]
    if is_outdated(LAST_BUILT_FILE, sources):
        run_program("node", "build.js", directory=APP)


def is_outdated(target: Path, sources: Iterable[Path]) -> bool:
    """Return whether `target` is missing or older than any of `sources`."""
    return not target.exists() or target.stat().st_mtime < max(
        source.stat().st_mtime for source in sources
    )


def main() -> None:
    """Run the task named on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    subparsers = parser.add_subparsers(dest="task", required=True)
    for name, description in TASKS.items():
        subparsers.add_parser(name, help=description, add_help=False)
    parsed, arguments = parser.parse_known_args()
    match parsed.task:
        case "demo":
            set_up_environment()
            run_program(PYTHON, "-m", "leafscout", "demo", *arguments)
        case "setup":
            set_up_environment(arguments)
        case "test":
            set_up_environment(DEVELOPMENT_OPTIONS)
            os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", PYTHONUTF8="1")
            run_program(PYTHON, "-m", "pytest", *PYTEST_OPTIONS, *arguments)
        case "lint":
            set_up_environment(DEVELOPMENT_OPTIONS)
            os.environ["VIRTUAL_ENV"] = str(ENVIRONMENT)  # not the one that uv gave this script
            run_program(PYTHON, "-m", "pre_commit", "run", "--all-files", *arguments)
        case "docs":
            set_up_environment(DOCS_OPTIONS)
            run_program(PYTHON, "-m", "sphinx", *SPHINX_OPTIONS, "docs", "build/docs", *arguments)
        case "build-app":
            build_app()
        case "lock":
            formatting = ("--quiet", "--no-header", "--no-annotate", "--output-file", LOCK)
            resolution = ("--universal", "--generate-hashes", *DEVELOPMENT_OPTIONS, *DOCS_OPTIONS)
            run_uv("pip", "compile", "pyproject.toml", *resolution, *formatting, *arguments)


if __name__ == "__main__":
    main()
