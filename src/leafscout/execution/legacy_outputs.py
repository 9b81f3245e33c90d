"""Recognition of output directories that have no manifest, as earlier releases wrote them."""

from collections.abc import Iterator
from pathlib import Path

from leafscout.io.files import OUTPUT_MARKER, get_state_directory

_HEADER_SIZE_BYTES = 4096
_COPY_DURATION_SECONDS = 60  # modification times within one copy of a directory differ by this
_DEMO_PHOTOS = ("healthy", "spots", "chewed", "blight", "yellowing", "dead")
# Command -> files without a signature, recognised by the command's other files.
_COMPANION_FILES = {
    "export": ["checks.onnx", "network.onnx", "tagger.onnx"],
    "demo": [*(f"photos/{name}.jpg" for name in _DEMO_PHOTOS), "picture/demo.jpg"],
}
_MASK_DIRECTORIES = ("masks", "labels", "mean-colour")


def _format_title(title: str) -> str:
    return f"<title>{title} · leafscout</title>"


# Command -> file name -> text in the file's first bytes. These are frozen, not current formats.
_SIGNATURES = {
    "severity": {
        "severity.csv": "file,status,flags,severity_percent,",
        "leaves.csv": "file,leaf,status,flags,severity_percent,",
        "report.html": _format_title("Disease severity"),
        "masks.json": "Masks by leafscout, model-labelled",
    },
    "evaluate severity": {
        "scores.csv": "method,photos,unmeasured,ccc,",
        "comparison.csv": "file,method,status,true_percent,",
        "evaluation.html": _format_title("Severity against your truth"),
    },
    "demo": {"demo.csv": "file,true_percent,severity_percent"},
    "segment": {"segments.csv": "file,segment,status,flags,name,"},
    "monitor": {
        "series.csv": "series,file,frame,time,status,",
        "leaves.csv": "series,file,frame,time,leaf,",
        "events.csv": "series,file,frame,time,leaf,kind,",
        "report.html": _format_title("Change over time"),
    },
    "trial": {
        "plot_dates.csv": "treatment,block,plot,date,day,severity_percent,severity_low,",
        "plots.csv": "treatment,block,plot,status,dates,",
        "treatments.csv": "treatment,is_check,ranked_by,",
        "progress.csv": "treatment,date,day,plots,",
        "anova.csv": "figure,date,day,source,df,",
        "comparisons.csv": "treatment,against,difference,",
        "photos.csv": "file,treatment,block,plot,date,day,severity_percent,severity_low,",
        "unmatched_rows.csv": "line,file",
        "report.html": _format_title("Trial analysis"),
    },
    "cluster": {
        "groups.csv": "file,status,flags,group,duplicate_of,",
        "groups.safetensors": '{"leafscout":',
        "report.html": _format_title("Groups of photos"),
    },
    "tag": {
        "tags.csv": "file,status,flags,category,label,confidence,",
        "report.html": _format_title("Tags"),
    },
    "train": {
        "scores.csv": "category,label,tested,precision,",
        "confusions.csv": "given,answer,photos",
        "photos.csv": "file,status,flags,given,answer,",
        "report.html": _format_title("How good is this tagger?"),
    },
    "evaluate labels": {
        "clustering.csv": "backbone,method,number,groups,",
        "classification.csv": "backbone,classifier,category,label,",
        "evaluation.html": _format_title("Networks and methods on your labels"),
    },
    "export": {"manifest.json": '"kind": "leafscout export"'},
}


def find_legacy_outputs(directory: Path) -> Iterator[tuple[Path, str, bool]]:
    """Yield each file that leafscout wrote, its command, and whether it was modified since.

    No digests were stored, so a file counts as modified if it is newer than the end of the run.
    """
    state_files = [
        path for path in get_state_directory(directory).glob("*.sqlite") if path.stem != "outputs"
    ]
    outputs = {
        directory / name: command
        for command, signatures in _SIGNATURES.items()
        for name, signature in signatures.items()
        if signature.encode() in _read_header(directory / name)
    }
    for command in _COMPANION_FILES.keys() & outputs.values():
        paths = (directory / name for name in _COMPANION_FILES[command])
        outputs |= {path: command for path in paths if path.is_file()}
    pages = [path for path in outputs if path.suffix == ".html"]
    end_time = max(map(_get_mtime, [*state_files, *pages]), default=float("inf"))
    for path, command in outputs.items():
        is_table = path.suffix == ".csv"
        yield path, command, is_table and _get_mtime(path) > end_time + _COPY_DURATION_SECONDS
    is_monitor = outputs.get(directory / "report.html") == "monitor"
    for name in _MASK_DIRECTORIES:
        marker = directory / name / OUTPUT_MARKER
        if not marker.exists():
            continue
        command = "segment" if name != "masks" else "monitor" if is_monitor else "severity"
        # A run touches the marker at its start, so a later time shows a copy that reset times.
        is_copy = _get_mtime(marker) >= end_time
        time_limit = _get_mtime(marker) + _COPY_DURATION_SECONDS if is_copy else end_time
        for path in marker.parent.rglob("*.png"):
            if path.is_file():
                is_modified = _get_mtime(path) > time_limit
                yield path, command, is_modified or _is_newer_than_overlay(path, marker.parent)


def _is_newer_than_overlay(mask: Path, mask_directory: Path) -> bool:
    """Detect an edit made before the last run: a mask and its overlay are written together."""
    overlay = mask_directory.with_name("overlays") / mask.relative_to(mask_directory)
    overlay = overlay.with_suffix(".jpg")
    return (
        mask_directory.name == "masks"
        and overlay.is_file()
        and _get_mtime(mask) > _get_mtime(overlay) + _COPY_DURATION_SECONDS
    )


def _read_header(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_HEADER_SIZE_BYTES)


def _get_mtime(path: Path) -> float:
    return path.stat().st_mtime
