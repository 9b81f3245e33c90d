"""The networks that have a short name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CatalogEntry:
    """A timm network on the Hugging Face hub.

    Attributes
    ----------
    timm_name
        The name of its repository below ``timm/``.
    revision
        The pinned commit, or None for the latest.
    digest
        The expected `Backbone.digest` at `revision`.
    """

    timm_name: str
    revision: str | None = None
    digest: str | None = None


DEFAULT_BACKBONE = "dinov2-s"

CATALOG = {
    "dinov2-s": CatalogEntry(
        "vit_small_patch14_reg4_dinov2.lvd142m",
        "c04b5193082a8d5b0c4856c7937384a48136c5de",
        "dca70548ecd7b03fd17aecdc",
    ),
    "mobilenet-v3": CatalogEntry(
        "mobilenetv3_large_100.ra_in1k",
        "96f46a1c52932f27492dff66c72378eb99b443a7",
        "f425af34cc1cead20823b9dd",
    ),
    "inception-v3": CatalogEntry(
        "inception_v3.tv_in1k",
        "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
        "9c452c63a67fd03a8c604829",
    ),
    "resnet-50": CatalogEntry(
        "resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef", "773525d5821de224ff00d936"
    ),
    "vgg-19": CatalogEntry("vgg19.tv_in1k"),
    "xception": CatalogEntry("legacy_xception.tf_in1k"),
}


def find_catalog_name(name: str) -> str | None:
    """Return the key in `CATALOG` for a timm name or a short name, ignoring case and hyphens."""
    for short_name, entry in CATALOG.items():
        if name == entry.timm_name or _normalize_name(name) == _normalize_name(short_name):
            return short_name
    return None


def _normalize_name(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
