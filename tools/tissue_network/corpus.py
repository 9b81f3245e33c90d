"""The training corpus: each set's training photos, with their labels and patch features."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from leafscout.demo.synthetic_leaves import LeafStyle, draw_leaf
from leafscout.severity.network.inference import describe_patches
from tools.datasets.catalog import DATA_DIRECTORY, get_crop_fold, list_photos, normalize_crop
from tools.tissue_network import labeling, outlines, samples
from tools.tissue_network.scenes import FEATURE_SCALE, Corpus, SceneGenerator

INDEX_FILE = "index.json"
NONCOMMERCIAL_DATASETS = ("lesions/plantseg", "lesions/plantseg-fruit")
_COMPOSED_COUNT = 2600
_MAX_AREA = 512 * 512
_DRAWN_COUNT = 100
_FIRST_DRAWN_SEED = 10_000  # beyond the seeds of the demo and the tests


def _outline_detached(path, rgb):
    return outlines.outline_detached_leaf(rgb)


def _outline_central_leaf(path, rgb):
    return outlines.outline_central_leaf(rgb)


def _outline_central_object(path, rgb):
    return outlines.outline_central_object(rgb)


def _outline_diseased(path, rgb):
    return outlines.outline_diseased_organs(rgb, labeling.read_resized_mask(path, rgb) >= 2)


def _outline_boxes(path, rgb):
    return outlines.outline_boxed_objects(rgb, labeling.read_relative_boxes(path))


@dataclass(frozen=True)
class Source:
    """How one set is used. `weight` is its relative frequency in training."""

    dataset: str
    label: Callable
    outline: Callable | None
    weight: float
    crop: str | None = None  # None where each file's name gives it
    role: str = "photo"  # or what its cutouts are in composed scenes: leaf, object or backdrop
    max_count: int | None = None
    outline_step: int = 1  # only one photo in so many is outlined, which saves time


_RATED = (labeling.label_rated_leaf, _outline_detached)
_DETACHED = (labeling.label_detached_leaf, _outline_detached)
_FIELD_LEAF = (labeling.label_field_leaf, _outline_central_leaf)
_BOXED = (labeling.label_boxed_objects, _outline_boxes)
_FRUIT = (labeling.label_single_fruit, _outline_central_object)
SOURCES = (
    Source("severity/bean", *_RATED, 2, "bean", "leaf"),
    Source("severity/rice", *_RATED, 3, "rice", "leaf"),
    Source("severity/soybean", *_RATED, 4, "soybean", "leaf"),
    Source("severity/tobacco", *_RATED, 2, "tobacco", "leaf"),
    Source("severity/coffee", labeling.label_tight_mask, None, 7, "coffee", "leaf"),
    Source("severity/potato", labeling.label_coarse_mask, None, 3, "potato", "leaf"),
    Source("severity/eaten", labeling.label_eaten_leaf, None, 0.7, "none"),
    Source("severity/field-blight", labeling.label_field_mask, None, 1, "potato"),
    Source("severity/field-mixed", labeling.label_field_lesions, _outline_diseased, 1.2, "tomato"),
    Source("severity/field-rice", labeling.label_whole_plant, None, 2, "rice"),
    Source("severity/soybean-closeup", labeling.label_closeup, None, 1.5, "soybean"),
    Source(
        "lesions/plantseg",
        labeling.label_field_lesions,
        _outline_diseased,
        18,
        max_count=800,
        outline_step=5,
    ),
    Source(
        "lesions/plantseg-fruit", labeling.label_fruit_lesions, _outline_diseased, 3, max_count=90
    ),
    Source(
        "lesions/tomato",
        labeling.label_coarse_mask,
        _outline_detached,
        2,
        role="leaf",
        max_count=80,
    ),
    Source("lesions/wheat-mildew-rust", labeling.label_coarse_mask, None, 2, max_count=70),
    Source("healthy/aglaonema-variegated", *_DETACHED, 0.5, role="leaf"),
    Source("healthy/apple", *_FIELD_LEAF, 1.2, max_count=30),
    Source("healthy/banana", labeling.label_healthy_foliage, None, 0.6),
    Source("healthy/cabbage", labeling.label_healthy_foliage, None, 0.4),
    Source(
        "healthy/leafsnap-field", labeling.label_detached_leaf, None, 4, role="leaf", max_count=160
    ),
    Source("healthy/plantvillage", *_DETACHED, 5, role="leaf", max_count=200),
    Source("healthy/swedish-leaf", *_DETACHED, 1, role="leaf", max_count=40),
    Source("diseased/apple", *_FIELD_LEAF, 1.2, max_count=45),
    Source("diseased/cauliflower", *_FIELD_LEAF, 0.6, max_count=25),
    Source("diseased/plantvillage", *_DETACHED, 5, role="leaf", max_count=260),
    Source("instances/strawberry", labeling.label_instances, None, 1.2, max_count=60),
    Source("instances/hibiscus", labeling.label_instances, None, 0.5),
    Source("objects/rice-on-hand", labeling.label_leaf_on_hand, None, 1),
    Source("objects/ruler-and-colour-bar", *_DETACHED, 0.8),
    Source(
        "series/komatsuna-growth", labeling.label_seedlings, None, 0.7, "komatsuna", max_count=30
    ),
    Source("classes/bean-leaves", *_FIELD_LEAF, 3, "bean", max_count=90),
    Source("classes/tea-leaves", *_DETACHED, 3, "tea", "leaf", 130),
    Source("classes/citrus-leaves", *_DETACHED, 1.2, "citrus", "leaf", 60),
    Source("classes/grape-leaves", *_DETACHED, 1.5, "grape", "leaf", 60),
    Source("classes/coffee-leaves", *_DETACHED, 2, "coffee", "leaf", 40),
    Source("organs/orange", *_BOXED, 1.5, "citrus"),
    Source("organs/other-fruit", *_BOXED, 1.8),
    Source("organs/insects", *_BOXED, 0.8, "none", "object"),
    Source("organs/flowers", labeling.label_flower, None, 1.2, "none", "object"),
    Source(
        "classes/pests", labeling.label_pest, _outline_central_object, 1.5, "none", "object", 80
    ),
    Source("classes/citrus-fruit", *_FRUIT, 3, "citrus"),
    Source("classes/citrus-fruit-lab", *_FRUIT, 0.8, "citrus", "object", 25),
    Source("classes/citrus-trunks", labeling.label_off_topic, None, 0.4, "none", "backdrop", 25),
    Source("classes/off-topic", labeling.label_off_topic, None, 3, "none", "backdrop"),
    Source("regions/bsds500", labeling.label_off_topic, None, 0.7, "none", "backdrop"),
)
_DRAWN = Source("drawn", None, None, 2.5, "none", "leaf")
_COMPOSED = Source("composed", None, None, 43, role="scene")


def build_corpus(corpus_directory: Path, outline_directory: Path) -> None:
    """Label every source and compose scenes. Outlines are cached in `outline_directory`."""
    corpus_directory.mkdir(parents=True, exist_ok=True)
    index = []

    def add_source(source, samples_with_folds):
        entries = []
        for sample, fold in samples_with_folds:
            stem = f"{len(index) + len(entries):05}"
            np.save(corpus_directory / f"{stem}.npy", np.stack([sample.rgb, sample.labels]))
            entries.append({"stem": stem, "fold": fold})
        shared = {"dataset": source.dataset, "role": source.role}
        index.extend(entry | shared | {"weight": source.weight / len(entries)} for entry in entries)
        print(f"{source.dataset}: {len(entries)} samples", flush=True)

    for source in SOURCES:
        add_source(source, _label_source(source, outline_directory))
    add_source(_DRAWN, _draw_samples())
    add_source(_COMPOSED, _compose_samples(corpus_directory, list(index)))
    (corpus_directory / INDEX_FILE).write_text(json.dumps(index))


def cache_patch_features(corpus_directory: Path, stems: list[str]) -> None:
    """Store the patch features of the samples in `stems` that have none yet."""
    for stem in stems:
        path = corpus_directory / f"{stem}-features.npy"
        if not path.exists():
            features = describe_patches(np.load(corpus_directory / f"{stem}.npy")[0])
            np.save(
                path.with_suffix(".partial.npy"),
                np.rint(FEATURE_SCALE * features).clip(-127, 127).astype(np.int8),
            )
            path.with_suffix(".partial.npy").replace(path)


def _compose_samples(corpus_directory, entries):
    """Each scene shows crops of one fold, and nothing from a set that a run may leave out."""
    for fold in (0, 1):
        corpus = Corpus(corpus_directory, entries, 1 - fold, NONCOMMERCIAL_DATASETS)
        generator = SceneGenerator(corpus, np.random.default_rng(fold))
        for index in range(_COMPOSED_COUNT // 2):
            yield generator.compose_scene() if index % 5 else generator.repaint_photo(), fold


def _label_source(source, outline_directory):
    paths = list_photos(source.dataset, split="train")
    if source.max_count and len(paths) > source.max_count:
        paths = [paths[i] for i in np.linspace(0, len(paths) - 1, source.max_count).astype(int)]
    for index, path in enumerate(paths):
        rgb = np.asarray(Image.open(path).convert("RGB"))
        if (scale := math.sqrt(3 * _MAX_AREA / rgb.size)) < 1:
            rgb = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        outline = None
        if source.outline and index % source.outline_step == 0:
            cache_path = outline_directory / path.relative_to(DATA_DIRECTORY).with_suffix(".png")
            if not cache_path.exists():
                cache_path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(source.outline(path, rgb)).save(cache_path)
            outline = np.asarray(Image.open(cache_path)) > 0
        if sample := source.label(path, rgb, outline):
            crop = source.crop or normalize_crop(path.name)
            yield sample, None if crop == "none" else get_crop_fold(crop)


def _draw_samples():
    rng = np.random.default_rng(0)
    tissue_labels = np.array([15, samples.HEALTHY, samples.NECROSIS, samples.CHLOROSIS, 15])
    object_labels = np.array([samples.BACKGROUND, *[samples.LEAF] * 3, samples.EATEN])
    for index in range(_DRAWN_COUNT):
        defaults = LeafStyle()
        colors = {
            name: tuple(rng.uniform(0.7, 1.15) * rng.normal(1, 0.06, 3) * getattr(defaults, name))
            for name in ("leaf_color", "necrosis_color", "chlorosis_color")
        }
        style = LeafStyle(
            **colors,
            backdrop_color=tuple(rng.uniform(0, 250, 3))
            if index % 3 == 0
            else defaults.backdrop_color,
            chlorosis_fraction=rng.uniform(0, 1),
            spot_scale=rng.uniform(0.006, 0.05),
            noise_level=rng.uniform(0, 0.06),
            has_shadow=index % 2 == 0,
            has_glare=index % 5 == 0,
            has_ruler=index % 7 == 0,
        )
        leaf = draw_leaf(
            rng.choice([0, 100, 100 * rng.random() ** 2], p=[0.15, 0.05, 0.8]),
            hole_count=rng.choice([0, 0, 2, 4]),
            style=style,
            width=560,
            seed=_FIRST_DRAWN_SEED + index,
        )
        labels = (object_labels[leaf.tissue], tissue_labels[leaf.tissue], leaf.tissue > 0)
        yield samples.create_sample(leaf.rgb, *labels), None
