"""The ONNX files that phones run, split into content-addressed parts.

They are cached in the data directory. A subprocess fills the cache at a phone's first request, so
that no request waits for an export and the web process never loads a network.
"""

import gzip
import hashlib
import json
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import cache
from importlib import metadata
from itertools import pairwise
from pathlib import Path
from typing import NotRequired, TypedDict

from django.conf import settings
from filelock import FileLock

from leafscout.service.domain import taggers
from leafscout.service.models import TaggerVersion
from leafscout.service.models.fields import normalize_term
from leafscout.service.runtime.storage import write_durably

_GRAPH_VERSION = 2  # increment when the exported graphs change within one package version
_PART_BYTES = 512 * 1024  # bounds what a phone downloads again after a disconnection
_RETRY_DELAY_SECONDS = 60  # after an export that failed
_CACHE_FILE_NAME = re.compile(r"[0-9a-f]{16}\.json|[0-9a-f]{64}\.gz")
_export_lock = threading.Lock()
_KEY_LENGTH = 16  # hexadecimal digits
_GZIP_LEVEL = 6


class GraphEntry(TypedDict):
    """One ONNX file: its size in bytes, and the SHA-256 of each part."""

    name: NotRequired[str]  # of its own cached manifest, which this reference keeps from deletion
    size: int
    parts: list[str]


class TaggerEntry(TypedDict):
    """The classes and ONNX files of one tagger version."""

    version: int
    classes: list[dict[str, str]]
    network: GraphEntry
    classifier: GraphEntry


class Manifest(TypedDict):
    """All files of one edition. `schemas.Graphs` describes it to clients."""

    edition: str
    photo_side: int
    checks: GraphEntry
    severity: GraphEntry | None  # None until the pretrained weights can be downloaded
    tagger: TaggerEntry | None


def compute_edition(version: TaggerVersion | None) -> str:
    """Return a key that changes whenever the exported files may change."""
    tagger_key = version and (version.pk, version.created)
    return _compute_digest(ascii((_get_export_version(), tagger_key)).encode())[:_KEY_LENGTH]


def load_manifest() -> Manifest | None:
    """Return the manifest of the active tagger, or start its export and return None."""
    manifest = _read_manifest(compute_edition(taggers.get_active_version()))
    if not (manifest and manifest["severity"]):
        _start_export()
    return manifest


def read_compressed_part(digest: str) -> bytes | None:
    """Return the gzip-compressed part whose SHA-256 is `digest`, or None."""
    try:
        return (_get_cache_directory() / f"{digest}.gz").read_bytes()
    except FileNotFoundError:
        return None


def export_graphs() -> None:
    """Write the files of the active tagger to the cache, and delete all others."""
    from leafscout.tagging import onnx_models

    _get_cache_directory().mkdir(exist_ok=True)
    with FileLock(_get_cache_directory() / "lock"):
        version = taggers.get_active_version()
        edition = compute_edition(version)
        if (manifest := _read_manifest(edition)) and manifest["severity"]:
            return
        checks = _export_cached_graph(
            "checks", lambda: _write_parts(onnx_models.build_checks_model())
        )
        tagger = _export_tagger(version) if version else None
        manifest = Manifest(
            edition=edition,
            photo_side=onnx_models.PHOTO_SIDE,
            checks=checks,
            severity=None,
            tagger=tagger,
        )
        try:
            manifest["severity"] = _export_cached_graph("severity", _write_severity_parts)
        except Exception:
            # Phones get the other files, and ask again because the edition differs.
            manifest["edition"] += "-incomplete"
            raise
        finally:
            text = json.dumps(manifest)
            _write_file(_get_manifest_path(edition), text.encode())
        for path in [*_get_cache_directory().glob("*.json"), *_get_cache_directory().glob("*.gz")]:
            if _CACHE_FILE_NAME.fullmatch(path.name) and path.stem not in text:
                path.unlink()


def _read_manifest(edition: str) -> Manifest | None:
    try:
        manifest: Manifest = json.loads(_get_manifest_path(edition).read_bytes())
    except FileNotFoundError:
        return None
    return manifest


def _write_severity_parts() -> GraphEntry:
    """Split the severity graph so that its DINOv2 weights are parts of the tagger's network.

    Both files hold the weights as one run of equal bytes, so a phone downloads them once.
    """
    from leafscout.backbones.catalog import DEFAULT_BACKBONE
    from leafscout.backbones.weights import find_backbone
    from leafscout.tagging import onnx_models

    content = onnx_models.build_severity_model()
    network = onnx_models.build_network_model(find_backbone(DEFAULT_BACKBONE))
    middle_offset = len(network) // _PART_BYTES // 2 * _PART_BYTES
    shared_part = network[middle_offset : middle_offset + _PART_BYTES]
    return _write_parts(content, content.index(shared_part) % _PART_BYTES)


def _export_tagger(version: TaggerVersion) -> TaggerEntry:
    from leafscout.service.jobs.features import load_tagger_version
    from leafscout.tagging import onnx_models

    tagger, backbone = load_tagger_version(version)
    class_entries = onnx_models.list_classes(tagger)
    return {
        "version": version.pk,
        "classes": [
            {"category": normalize_term(entry["category"]), "label": normalize_term(entry["label"])}
            for entry in class_entries
        ],
        "network": _export_cached_graph(
            backbone.fingerprint, lambda: _write_parts(onnx_models.build_network_model(backbone))
        ),
        "classifier": _write_parts(onnx_models.build_tagger_model(tagger)),
    }


def _export_cached_graph(graph_key: str, write_graph: Callable[[], GraphEntry]) -> GraphEntry:
    """Return the entry of a graph that retraining does not change, exporting it only once."""
    name = _compute_digest(f"{_get_export_version()} {graph_key}".encode())[:_KEY_LENGTH]
    manifest_path = _get_manifest_path(name)
    if not manifest_path.exists():
        _write_file(manifest_path, json.dumps({"name": name, **write_graph()}).encode())
    entry: GraphEntry = json.loads(manifest_path.read_bytes())
    return entry


def _write_parts(content: bytes, offset: int = 0) -> GraphEntry:
    """Write `content`, split at every `_PART_BYTES` from `offset`, and return its entry."""
    bounds = sorted({0, *range(offset, len(content), _PART_BYTES), len(content)})
    parts = [content[start:stop] for start, stop in pairwise(bounds)]
    for part in parts:
        _write_file(
            _get_cache_directory() / f"{_compute_digest(part)}.gz",
            gzip.compress(part, _GZIP_LEVEL, mtime=0),
        )
    return {"size": len(content), "parts": [_compute_digest(part) for part in parts]}


def _start_export() -> None:
    def run_export() -> None:
        try:
            if subprocess.call([sys.executable, "-m", "leafscout", "service", "export-graphs"]):
                time.sleep(_RETRY_DELAY_SECONDS)
        finally:
            _export_lock.release()

    if _export_lock.acquire(blocking=False):
        threading.Thread(target=run_export, daemon=True).start()


@cache
def _get_export_version() -> str:
    """Return a key that changes with each upgrade, so that the files are exported again."""
    return f"{metadata.version('leafscout')}/{_GRAPH_VERSION}"


def _write_file(path: Path, content: bytes) -> None:
    with write_durably(path) as temporary_path:
        temporary_path.write_bytes(content)


def _get_cache_directory() -> Path:
    return Path(settings.DATA_DIRECTORY, "graphs")


def _get_manifest_path(name: str) -> Path:
    return _get_cache_directory() / f"{name}.json"


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
