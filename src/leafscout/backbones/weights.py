"""Locating a network's weights: in a directory, in the hub's cache, or by one download."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

from leafscout.backbones.catalog import CATALOG, DEFAULT_BACKBONE, CatalogEntry, find_catalog_name
from leafscout.backbones.devices import require_torch
from leafscout.backbones.hub import CONFIG_FILE, DownloadError, fetch_snapshot, store_snapshot
from leafscout.backbones.hub import WEIGHTS_FILE as WEIGHTS_FILE
from leafscout.errors import LeafscoutError
from leafscout.io.files import PathLike, compute_file_digest

# The version of the computation from pixels to features. Taggers and caches hold its results, so
# a change needs a new number, and the old computation must stay for the taggers that name it.
FEATURE_VERSION = 1

_DINOV2_ARCHITECTURE = "vit_small_patch14_reg4_dinov2"
_DINOV2_GLOBAL_FEATURE_COUNT = 1536  # class tokens and registers; the rest are pooled patches
_WEIGHTS_DIGEST_LENGTH = 16  # hexadecimal digits
_CONFIG_DIGEST_LENGTH = 8


class BackboneReference(TypedDict):
    """What a stored file keeps of its `Backbone`, for `resolve_backbone_reference`."""

    name: str
    revision: str | None
    fingerprint: str


@dataclass(frozen=True)
class Backbone:
    """A network whose weights are on this machine.

    Attributes
    ----------
    name
        Its catalogue name, its timm name, or the absolute path of the user's directory.
    directory
        The directory of its weights and its configuration.
    architecture
        The architecture's name in timm.
    digest
        The digest of the weights and the configuration.
    revision
        Its commit on the hub, or None for the user's directory.
    """

    name: str
    directory: Path
    architecture: str
    digest: str
    revision: str | None = None

    @property
    def fingerprint(self) -> str:
        """An identifier that is equal for backbones that give equal features."""
        return f"{FEATURE_VERSION}-{self.digest}"

    @property
    def is_dinov2(self) -> bool:
        """Whether this is the default network, which runs in ONNX Runtime."""
        return self.architecture == _DINOV2_ARCHITECTURE

    @property
    def global_feature_count(self) -> int | None:
        """The number of leading features that describe the whole image, or None if all do."""
        return _DINOV2_GLOBAL_FEATURE_COUNT if self.is_dinov2 else None

    @property
    def reference(self) -> BackboneReference:
        """The JSON data that identifies this backbone in a stored file."""
        return {"name": self.name, "revision": self.revision, "fingerprint": self.fingerprint}


def find_backbone(backbone: PathLike, revision: str | None = None) -> Backbone:
    """Resolve a catalogue name, a timm name or a directory, downloading weights on first use."""
    name = str(backbone)
    short_name = find_catalog_name(name) if isinstance(backbone, str) else None
    if not short_name and Path(name).is_dir():
        directory = Path(name).resolve()
        local_backbone = _load_from_directory(str(directory), directory)
        if not local_backbone.is_dinov2:
            require_torch(f"The {local_backbone.architecture} network in {name}")
        return local_backbone
    if short_name != DEFAULT_BACKBONE:
        require_torch(f"--backbone {name!r} is not {DEFAULT_BACKBONE}, and any other network")
    entry = CATALOG[short_name] if short_name else _find_timm_entry(name)
    if revision not in (None, entry.revision):
        entry = CatalogEntry(entry.timm_name, revision)
    return _load_from_hub(short_name or name, entry)


def install_backbone(directory: Path) -> Backbone:
    """Copy a catalogue network's files from `directory` into the hub's cache, with no request.

    The network is identified by the files' digest, so incomplete files are refused.
    """
    digest = _load_from_directory(str(directory), directory).digest
    for name, entry in CATALOG.items():
        if entry.revision and entry.digest == digest:
            store_snapshot(entry.timm_name, entry.revision, directory)
            return _load_from_hub(name, entry)
    names = ", ".join(name for name, entry in CATALOG.items() if entry.digest)
    raise LeafscoutError(
        f"The files in {directory} are damaged, or are not those of {names}. Fetch them again; "
        f"the default network is at {_format_url(CATALOG[DEFAULT_BACKBONE])}. "
        "For any other network, give its directory as --backbone."
    )


def resolve_backbone_reference(
    reference: BackboneReference, override: PathLike | None, source: PathLike
) -> Backbone:
    """Return the backbone that the file `source` was made with.

    It is located by `reference`, or by `override` if the weights have moved. Raises
    `LeafscoutError` if it is missing or its fingerprint differs.
    """
    name = reference["name"]
    revision = reference["revision"]
    if override is None and revision is None and not Path(name).is_dir():
        raise LeafscoutError(
            f"{source} was made with the network in {name}, which does not exist. "
            "Give its new location as --backbone."
        )
    backbone = find_backbone(name, revision) if override is None else find_backbone(override)
    if backbone.fingerprint != reference["fingerprint"]:
        raise LeafscoutError(
            f"{source} was made with {name}, and {backbone.name} now has other weights. "
            "Give the original ones as --backbone, or make the file again."
        )
    return backbone


def _load_from_directory(name: str, directory: Path) -> Backbone:
    try:
        architecture = json.loads((directory / CONFIG_FILE).read_bytes())["architecture"]
        weights_digest = compute_file_digest(directory / WEIGHTS_FILE)[:_WEIGHTS_DIGEST_LENGTH]
        config_digest = compute_file_digest(directory / CONFIG_FILE)[:_CONFIG_DIGEST_LENGTH]
    except OSError, ValueError, KeyError, TypeError:
        raise LeafscoutError(
            f"{directory} does not hold a timm network. It needs the {CONFIG_FILE} and "
            f"{WEIGHTS_FILE} of one of the models at https://huggingface.co/timm."
        ) from None
    return Backbone(name, directory, architecture, weights_digest + config_digest)


def _find_timm_entry(name: str) -> CatalogEntry:
    import timm

    with suppress(RuntimeError, ValueError):  # raised for an unknown tag or a malformed name
        config = timm.models.get_pretrained_cfg(name)
        if config and (config.hf_hub_id or "").startswith("timm/"):
            return CatalogEntry(config.hf_hub_id.removeprefix("timm/"))
    raise LeafscoutError(
        f"backbone must be one of {', '.join(CATALOG)}, the name of a pretrained timm network, "
        f"or a directory of weights, got {name!r}."
    )


def _load_from_hub(name: str, entry: CatalogEntry) -> Backbone:
    """Return the network from the hub's cache. Missing or damaged files are downloaded."""
    directory = _fetch_directory(entry, force=False)
    with suppress(LeafscoutError):
        backbone = _load_from_directory(name, directory)
        if entry.digest in (None, backbone.digest):
            return replace(backbone, revision=directory.name)
    directory = _fetch_directory(entry, force=True)
    backbone = _load_from_directory(name, directory)
    if entry.digest not in (None, backbone.digest):
        raise LeafscoutError(f"The download of {name} is damaged. {_format_remedy(entry)}")
    return replace(backbone, revision=directory.name)


def _fetch_directory(entry: CatalogEntry, *, force: bool) -> Path:
    try:
        return fetch_snapshot(entry.timm_name, entry.revision, force=force)
    except DownloadError as error:
        purpose = " to replace its damaged copy" if force else ""
        raise LeafscoutError(
            f"Cannot download timm/{entry.timm_name}{purpose} ({error}). {_format_remedy(entry)}"
        ) from error


def _format_remedy(entry: CatalogEntry) -> str:
    action = (
        "run `leafscout install-weights DIRECTORY`" if entry.digest else "give it as --backbone"
    )
    return (
        f"Check the connection and run again. Or fetch {CONFIG_FILE} and {WEIGHTS_FILE} from "
        f"{_format_url(entry)} on another machine, copy them to a directory here, and {action}."
    )


def _format_url(entry: CatalogEntry) -> str:
    return f"https://huggingface.co/timm/{entry.timm_name}/tree/{entry.revision or 'main'}"
