"""The ``groups.safetensors`` file, which lets later photos join the groups of a `cluster` run."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from leafscout.arrays import FloatArray, IntArray
from leafscout.backbones.weights import BackboneReference
from leafscout.io.bundles import NamedArrays, has_zeroed_block, open_bundle, write_bundle

FORMAT_VERSION = 1
GROUPS_FILE = "groups.safetensors"
_BUNDLE_KIND = "grouping"
_DIGEST_BYTES = 16


@dataclass(frozen=True)
class SavedGroups:
    """The stored state of a clustering.

    Attributes
    ----------
    identity : str
        Identifier that is constant as photos join. The report stores group names under it.
    backbone : BackboneReference
        The network that produced the features.
    group_by_digest : dict
        Group number, from 1, of every photo clustered so far.
    anchors : ndarray of shape (anchor_count, feature_count)
        Features of a sample of each group.
    anchor_groups : ndarray of shape (anchor_count,)
        Group number of each anchor.
    """

    identity: str
    backbone: BackboneReference
    group_by_digest: dict[str, int]
    anchors: FloatArray
    anchor_groups: IntArray


def save_groups(output_directory: Path, groups: SavedGroups) -> None:
    """Write `groups` to `GROUPS_FILE` in `output_directory`."""
    digest_bytes = bytes.fromhex("".join(groups.group_by_digest))
    arrays: NamedArrays = {
        "digests": np.frombuffer(digest_bytes, np.uint8).reshape(-1, _DIGEST_BYTES),
        "groups": np.array(list(groups.group_by_digest.values()), np.int32),
        "anchors": groups.anchors,
        "anchor_groups": groups.anchor_groups.astype(np.int32),
    }
    metadata = {"identity": groups.identity, "backbone": groups.backbone}
    write_bundle(output_directory / GROUPS_FILE, _BUNDLE_KIND, FORMAT_VERSION, metadata, arrays)


def load_groups(output_directory: Path) -> SavedGroups:
    """Read the groups that `save_groups` wrote to `output_directory`."""
    remedy = "Give the output directory of an earlier `leafscout cluster`."
    path = output_directory / GROUPS_FILE
    with open_bundle(path, _BUNDLE_KIND, FORMAT_VERSION, remedy, _is_plausible) as bundle:
        metadata, arrays = bundle
        digests = (row.tobytes().hex() for row in arrays["digests"])
        return SavedGroups(
            identity=metadata["identity"],
            backbone=metadata["backbone"],
            group_by_digest=dict(zip(digests, arrays["groups"].tolist(), strict=True)),
            anchors=arrays["anchors"],
            anchor_groups=arrays["anchor_groups"],
        )


def _is_plausible(arrays: NamedArrays) -> bool:
    """Return whether no digest and no block of features is zero."""
    return bool(arrays["digests"].any(axis=1).all()) and not has_zeroed_block(arrays["anchors"])
