"""Features and thumbnails for a batch of photos. Each distinct content is processed once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from leafscout.arrays import FloatArray, IntArray
from leafscout.backbones.catalog import DEFAULT_BACKBONE
from leafscout.backbones.devices import Device
from leafscout.backbones.networks import is_backbone_on_gpu
from leafscout.backbones.weights import Backbone, find_backbone
from leafscout.embeddings.photo_task import ALGORITHM_VERSION, FeatureRecord, compute_feature_record
from leafscout.errors import LeafscoutError, validate_choice
from leafscout.execution.batch import ProgressCallback
from leafscout.execution.digests import DigestResolver
from leafscout.execution.user_cache import decode_vector, open_user_cache
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.files import PathLike, write_bytes
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.sources import Photos, gather_photos
from leafscout.io.tables.writing import build_typed_frame
from leafscout.reporting.thumbnails import get_thumbnail_path

PHOTO_COLUMNS = dict.fromkeys(("file", "status", "flags", "reason", "digest"), "str")
_FILE_CHANGED_REASON = "The file changed while it was being read. Run the command again."
_PHOTOS_PER_WORKER = 12  # about a second's work
_MIN_GPU_PHOTOS_PER_CORE = 100  # a core needs about five seconds for these, as PyTorch to start


@dataclass(frozen=True, eq=False)
class PhotoFeatures:
    """The features of a batch of photos.

    Attributes
    ----------
    photos
        One row per photo, with `PHOTO_COLUMNS`.
    digests
        The distinct contents that could be read, sorted so that no result depends on file names.
    vectors
        One row per digest: float16, (len(digests), feature_count).
    """

    photos: pd.DataFrame
    digests: list[str]
    vectors: FloatArray

    @property
    def vector_indices(self) -> IntArray:
        """For each photo, the index of its row in `vectors`, or -1."""
        return pd.Index(self.digests, dtype=str).get_indexer(pd.Index(self.photos["digest"]))

    def check_not_empty(self) -> None:
        """Raise `LeafscoutError` if no photo could be read."""
        if not self.digests:
            file, reason = self.photos[["file", "reason"]].iloc[0]
            raise LeafscoutError(f"No photo could be read. {file}: {reason}")


@dataclass(frozen=True)
class FeatureExtractor:
    """Computes the features of photos, or loads them from the user cache.

    With an `output_directory`, it also writes each photo's thumbnail there.
    """

    backbone: Backbone
    output_directory: Path | None = None
    workers: WorkerPool = field(default_factory=WorkerPool)
    progress: ProgressCallback | None = None
    device: Device = "auto"

    def __post_init__(self) -> None:
        validate_choice("device", self.device, Device)

    def extract(
        self, photos: Sequence[PhotoFile], feature_count: int | None = None
    ) -> PhotoFeatures:
        """Return the first `feature_count` features of `photos`, or all of them."""
        records = {}
        vectors = {}
        for index, record, vector in self.iterate_features(photos):
            records[index] = record
            if vector is not None:
                vectors[record["digest"]] = vector[:feature_count].copy()
        table = build_typed_frame([records[index] for index in sorted(records)], PHOTO_COLUMNS)
        digests = sorted(vectors)
        return PhotoFeatures(table, digests, np.array([vectors[digest] for digest in digests]))

    def iterate_features(
        self, photos: Sequence[PhotoFile]
    ) -> Iterator[tuple[int, FeatureRecord, FloatArray | None]]:
        """Yield each photo's index, record and vector (None on failure), in order of completion."""
        with DigestResolver() as resolver:
            digests = [resolver.get_digest(photo) for photo in photos]
            indices_by_photo = {photos[indices[0]]: indices for indices in _group_copies(digests)}
            digest_by_photo = {
                photo: digests[indices[0]] for photo, indices in indices_by_photo.items()
            }
            completed_count = 0
            for photo, record in self._get_records(digest_by_photo):
                resolver.store_digest(photo, record.setdefault("digest", digest_by_photo[photo]))
                vector = decode_vector(record.pop("features")) if "features" in record else None
                for index in indices_by_photo[photo]:
                    yield index, {**record, "file": photos[index].name}, vector
                    completed_count += 1
                    if self.progress:
                        self.progress(completed_count, len(photos))

    def select_device(self, photo_count: int) -> Device:
        """Return `device`, with ``auto`` as ``cpu`` if that would finish before PyTorch starts."""
        if self.device != "auto" or not self.backbone.is_dinov2 or self.workers.scheduler:
            return self.device
        is_small_batch = photo_count < _MIN_GPU_PHOTOS_PER_CORE * self.workers.local_count
        return "cpu" if is_small_batch else "auto"

    def _get_records(
        self, digests: Mapping[PhotoFile, str]
    ) -> Iterator[tuple[PhotoFile, FeatureRecord]]:
        key = f"{self.backbone.fingerprint} {ALGORITHM_VERSION}"
        cache_names = dict(digests)  # a remote photo's digest may be known only after its download

        def compute_records(photos: list[PhotoFile]) -> Iterator[tuple[PhotoFile, FeatureRecord]]:
            missing_features = {}
            missing_thumbnails = {}
            for photo in photos:
                if cache.get(digests[photo], key) is None:
                    missing_features[photo] = digests[photo]
                else:
                    missing_thumbnails[photo] = digests[photo]
            for photo, record in self._run_tasks(missing_thumbnails, None):
                cached_record = cache.get(digests[photo], key) if record["status"] == "ok" else None
                yield photo, cached_record or record
            for photo, record in self._run_tasks(missing_features, self.backbone):
                cache_names[photo] = record.get("digest", "")
                yield photo, record

        with open_user_cache(f"features-{self.backbone.fingerprint}", FeatureRecord) as cache:
            yield from cache.get_or_compute(
                digests,
                identify=lambda photo: (cache_names[photo], key),
                compute=compute_records,
                is_reusable=lambda photo, _: not self._is_thumbnail_missing(digests[photo]),
                is_cacheable=lambda _, record: "features" in record,
            )

    def _is_thumbnail_missing(self, digest: str) -> bool:
        if self.output_directory is None:
            return False
        return not get_thumbnail_path(self.output_directory, digest).exists()

    def _run_tasks(
        self, digests: Mapping[PhotoFile, str], backbone: Backbone | None
    ) -> Iterator[tuple[PhotoFile, FeatureRecord]]:
        """Process the photos, check their expected `digests`, and write their thumbnails."""
        device = self.select_device(len(digests)) if backbone else "cpu"
        task = partial(
            compute_feature_record,
            backbone=backbone,
            device=device,
            with_thumbnail=self.output_directory is not None,
        )
        for photo, record in self.workers.run(
            task,
            list(digests),
            photos_per_worker=_PHOTOS_PER_WORKER,
            uses_gpu=partial(is_backbone_on_gpu, self.backbone, device),
        ):
            expected_digest = digests[photo]
            if expected_digest and record.get("digest", expected_digest) != expected_digest:
                record = FeatureRecord(status="failed", reason=_FILE_CHANGED_REASON)
            if self.output_directory and "thumbnail" in record:
                thumbnail_path = get_thumbnail_path(self.output_directory, record["digest"])
                write_bytes(thumbnail_path, record.pop("thumbnail"))
            yield photo, record


def extract_features(
    photos: Photos,
    *,
    backbone: PathLike = DEFAULT_BACKBONE,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "auto",
) -> pd.DataFrame:
    """Compute a feature vector for each photo with a pretrained network.

    Vectors are cached by content, so a photo is processed once for all commands.

    Parameters
    ----------
    photos : path, URL, array or sequence of these
        Photo files, directories to search recursively, ``s3://`` URLs, or uint8 RGB arrays of
        shape (height, width, 3).
    backbone : str or path
        A short name such as ``"dinov2-s"``, a timm model name, or a directory of weights. All
        networks but the default need the ``torch`` extra.
    workers : int, optional
        The number of processes. By default there is at most one per core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers are used instead.
    device : {"auto", "cpu", "cuda", "mps"}
        Where the network runs. ``"auto"`` uses a GPU if there is one and the batch is large.

    Returns
    -------
    pandas.DataFrame
        float32, (photo count, feature count), indexed by ``file``. The row of a file that cannot
        be read is NaN.

    Raises
    ------
    LeafscoutError
        If no photo can be read, or the weights or the device are unavailable.

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> images = [draw_leaf(percent, width=320).rgb for percent in (0, 20)]
    >>> leafscout.extract_features(images).shape
    (2, 6144)
    """
    extractor = FeatureExtractor(
        find_backbone(backbone), workers=WorkerPool(workers, scheduler), device=device
    )
    features = extractor.extract(gather_photos(photos, allow_remote=True))
    features.check_not_empty()
    table = pd.DataFrame(features.vectors, features.digests, dtype=np.float32)
    return table.reindex(features.photos["digest"]).set_axis(pd.Index(features.photos["file"]))


def append_flags(flags: pd.Series[str], **conditions: pd.Series[bool]) -> pd.Series[str]:
    """Return `flags` with each keyword's name appended in the rows where its value is true."""
    for name, condition in conditions.items():
        flags = flags.mask(condition, flags + f";{name}")
    return flags.str.lstrip(";")


def _group_copies(digests: Sequence[str]) -> list[list[int]]:
    """Group the indices of equal `digests`. Each empty digest is a group of its own."""
    groups: dict[str | int, list[int]] = defaultdict(list)
    for index, digest in enumerate(digests):
        groups[digest or index].append(index)
    return list(groups.values())
