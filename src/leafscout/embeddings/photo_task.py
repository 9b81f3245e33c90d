"""The feature extraction task for one photo."""

from leafscout.backbones.devices import Device
from leafscout.backbones.networks import MIN_DECODED_SIDE, compute_photo_features
from leafscout.backbones.photo_checks import compute_photo_flags
from leafscout.backbones.weights import Backbone
from leafscout.execution.tasks import TaskRecord
from leafscout.execution.user_cache import encode_vector
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.sources import compute_photo_digest, load_photo
from leafscout.reporting.thumbnails import encode_thumbnail

# Part of the key of cached features. Increment it when a file gives other pixels or flags.
ALGORITHM_VERSION = 3


class FeatureRecord(TaskRecord, total=False):
    """The result of `compute_feature_record`.

    Attributes
    ----------
    flags
        Quality flags, separated by ``;``.
    features
        The feature vector, from `encode_vector`.
    thumbnail
        The content of a JPEG file.
    """

    flags: str
    features: str
    thumbnail: bytes


def compute_feature_record(
    photo: PhotoFile, *, backbone: Backbone | None, device: Device, with_thumbnail: bool
) -> FeatureRecord:
    """Decode `photo` and return its record, which has no features or flags without a `backbone`."""
    decoded_photo = load_photo(photo, short_side=MIN_DECODED_SIDE)
    rgb = decoded_photo.rgb
    record = FeatureRecord(status="ok", digest=compute_photo_digest(photo))
    if with_thumbnail:
        record["thumbnail"] = encode_thumbnail(rgb)
    if backbone:
        record["flags"] = ";".join([*compute_photo_flags(rgb), *decoded_photo.flags])
        record["features"] = encode_vector(compute_photo_features(rgb, backbone, device))
    return record
