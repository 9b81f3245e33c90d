"""Feature vectors of photos, and the suggestions that a tagger derives from them."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import TypedDict

import numpy as np

from leafscout.arrays import FloatArray
from leafscout.backbones.networks import MIN_DECODED_SIDE, compute_photo_features
from leafscout.backbones.weights import Backbone, find_backbone
from leafscout.io.photos.decoding import read_photo
from leafscout.service.models import Features, Photo, TaggerVersion
from leafscout.service.models.fields import normalize_term
from leafscout.service.runtime.storage import create_temporary_path, open_local_copy
from leafscout.tagging.api import predict_tags
from leafscout.tagging.fitted_model import TaggerModel
from leafscout.tagging.tagger_file import load_tagger_model

_CACHED_VECTOR_COUNT = 5000  # more than the photos on which retraining scores an imported tagger


class Suggestion(TypedDict, total=False):
    """The fields of a `Photo` that hold a tagger's suggestion."""

    suggested_category: str
    suggested_label: str
    confidence: float | None
    unfamiliar: bool
    tagged_by: int


@cache
def get_backbone() -> Backbone:
    """Return the backbone of the stored features. It is fixed, whatever the library's default."""
    return find_backbone("dinov2-s")


def load_feature_vectors(photos: Sequence[Photo], backbone: Backbone | None = None) -> FloatArray:
    """Return the features of `photos`, with shape (photo count, feature count).

    Features of a `backbone` other than the service's are not stored, and are computed from files.
    """
    backbone = backbone or get_backbone()
    rows = Features.objects.filter(photo__in=photos, network=backbone.fingerprint)
    stored_vectors = {
        pk: np.frombuffer(vector, "<f2") for pk, vector in rows.values_list("photo", "vector")
    }
    return np.array(
        [
            stored_vectors[photo.pk]
            if photo.pk in stored_vectors
            else _compute_feature_vector(photo, backbone)
            for photo in photos
        ]
    )


@lru_cache(maxsize=_CACHED_VECTOR_COUNT)
def _compute_feature_vector(photo: Photo, backbone: Backbone) -> FloatArray:
    with open_local_copy(photo.file) as path:
        return compute_photo_features(read_photo(path, short_side=MIN_DECODED_SIDE).rgb, backbone)


@lru_cache(maxsize=2)
def load_tagger_version(version: TaggerVersion) -> tuple[TaggerModel, Backbone]:
    """Return the model of `version`, and its backbone."""
    with create_temporary_path("tagger") as path:
        path.write_bytes(version.content)
        return load_tagger_model(path)


def compute_suggestions(version: TaggerVersion, photos: Sequence[Photo]) -> Iterator[Suggestion]:
    """Yield the suggestion of the tagger `version` for each of `photos`."""
    model, backbone = load_tagger_version(version)
    for tag in predict_tags(model, load_feature_vectors(photos, backbone)):
        is_only_label = "only_label" in tag.flags  # every leaf of the category would get it
        yield {
            "suggested_category": normalize_term(tag.category),
            "suggested_label": "" if is_only_label else normalize_term(tag.label),
            "confidence": tag.confidence,
            "unfamiliar": tag.status == "unfamiliar",
            "tagged_by": version.pk,
        }
