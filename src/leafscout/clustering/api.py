"""The public function that clusters unlabelled photos."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, cast

import pandas as pd

from leafscout.backbones.catalog import DEFAULT_BACKBONE
from leafscout.backbones.devices import Device
from leafscout.backbones.weights import find_backbone, resolve_backbone_reference
from leafscout.clustering.group_file import GROUPS_FILE, load_groups
from leafscout.clustering.labels import get_labels_path, read_stored_labels, store_labels
from leafscout.clustering.options import Method, validate_clustering_options
from leafscout.clustering.results import COLUMN_DTYPES, PUBLISHED_FILES
from leafscout.embeddings.extraction import FeatureExtractor
from leafscout.errors import LeafscoutError
from leafscout.execution.batch import ProgressCallback
from leafscout.execution.output_directory import OutputDirectory
from leafscout.execution.output_guard import guard_outputs
from leafscout.execution.photo_locations import save_photo_locations
from leafscout.execution.result_cache import ResultCache
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.files import PathLike, compute_file_digest, get_state_directory
from leafscout.io.photos.sources import Photos, gather_photos
from leafscout.io.tables.writing import build_typed_frame
from leafscout.reporting.notebook import TabularResult
from leafscout.reporting.thumbnails import claim_thumbnail_directory

_OUTPUT_FILES = (GROUPS_FILE, *PUBLISHED_FILES)
# Increment when a change alters the groups, the flags or the report for the same features.
_ALGORITHM_VERSION = 3


class _CachedTable(TypedDict):
    rows: list[dict[str, object]]


@dataclass(frozen=True, eq=False)
class ClusterResult(TabularResult):
    """The result of `cluster_photos`.

    Attributes
    ----------
    photos : pandas.DataFrame
        One row per photo, with the columns of ``groups.csv`` (see ``docs/clustering.md``).

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> result = leafscout.cluster_photos(draw_leaf(10, width=320).rgb)
    >>> result.to_frame()["group"].tolist()
    [1]
    """

    photos: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of `photos`."""
        return self.photos.copy()


def cluster_photos(
    photos: Photos,
    out: PathLike | None = None,
    *,
    groups: int | None = None,
    backbone: PathLike | None = None,
    method: Method = "birch",
    join: PathLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "auto",
    progress: ProgressCallback | None = None,
) -> ClusterResult:
    """Cluster unlabelled photos, and flag duplicates and outliers.

    Parameters
    ----------
    photos : path, array, or iterable of either
        Files, directories, remote URLs, or uint8 RGB arrays of shape (height, width, 3).
    out : path, optional
        Directory for ``groups.csv``, ``groups.safetensors`` and ``report.html``.
    groups : int, optional
        Number of groups. By default it is estimated. Cannot be combined with `join`.
    backbone : str or path, optional
        Catalogue name, timm name or weights directory. The default is the backbone of `join`,
        or else ``"dinov2-s"``.
    method : str
        ``"kmeans"``, ``"minibatch"``, ``"meanshift"``, ``"dbscan"``, ``"agglomerative"``,
        ``"birch"`` or ``"affinity"``.
    join : path, optional
        Output directory of an earlier run, which may equal `out`. Its photos keep their groups,
        and its groups keep their numbers and names.
    seed : int
        Random seed.
    workers : int, optional
        Number of worker processes. By default, up to one per core.
    scheduler : str, optional
        Address of a Dask scheduler that extracts the features.
    device : str
        Device that runs the backbone; ``"auto"`` selects one.
    progress : callable, optional
        Called with the completed and the total photo count.

    Returns
    -------
    ClusterResult
        One row per photo. Groups are numbered from 1, largest first.

    Raises
    ------
    LeafscoutError
        If an option is invalid or no photo can be read.

    Examples
    --------
    >>> import leafscout
    >>> from leafscout.demo.synthetic_leaves import draw_leaf
    >>> images = [draw_leaf(10, width=320, seed=seed).rgb for seed in (0, 1, 0)]
    >>> result = leafscout.cluster_photos(images, groups=1)
    >>> result.photos["duplicate_of"].tolist()
    ['', '', '0']
    """
    if join is not None and groups is not None:
        raise LeafscoutError(
            f"groups={groups} cannot be combined with join, which keeps the earlier groups. "
            "Omit groups."
        )
    photo_files = gather_photos(photos, allow_remote=True)
    worker_pool = WorkerPool(workers, scheduler)
    previous_groups = None if join is None else load_groups(Path(join))
    validate_clustering_options(method, groups, len(photo_files))
    if join is None or previous_groups is None:
        network = find_backbone(backbone or DEFAULT_BACKBONE)
    else:
        network = resolve_backbone_reference(previous_groups.backbone, backbone, join)

    output_directory = OutputDirectory(out)
    with guard_outputs(output_directory.path, "cluster", files=_OUTPUT_FILES) as outputs:
        if join is not None and not get_labels_path(outputs.path).exists():
            _copy_labels(Path(join), outputs.path)
        read_stored_labels(outputs.path)  # fails early if they are corrupt
        thumbnail_root = claim_thumbnail_directory(outputs.path)
        extractor = FeatureExtractor(network, thumbnail_root, worker_pool, progress, device)
        features = extractor.extract(photo_files, network.global_feature_count)
        features.check_not_empty()
        save_photo_locations(outputs.path, photo_files)
        join_digest = None if join is None else compute_file_digest(Path(join, GROUPS_FILE))
        photo_rows = features.photos.to_numpy().tolist()
        inputs = (photo_rows, network.reference, join_digest, groups, method, seed)

        def compute_tables(names: Sequence[str]) -> Iterator[tuple[str, _CachedTable]]:
            for name in names:
                # Imported only on a cache miss: scikit-learn and matplotlib take two seconds.
                from leafscout.clustering.pipeline import GroupingPipeline

                pipeline = GroupingPipeline(groups, method, seed, previous_groups, network)
                table = pipeline.run(features, output_directory, worker_pool)
                yield name, {"rows": cast("list[dict[str, object]]", table.to_dict("records"))}

        cache_path = get_state_directory(outputs.path) / "groups.sqlite"
        with ResultCache[_CachedTable](cache_path) as cache:
            [(_, record)] = cache.get_or_compute(
                ["table"],
                identify=lambda name: (name, _compute_cache_key(inputs, outputs.path)),
                compute=compute_tables,
            )
    return ClusterResult(build_typed_frame(record["rows"], COLUMN_DTYPES))


def _copy_labels(source_directory: Path, output_directory: Path) -> None:
    if get_labels_path(source_directory).exists():
        store_labels(output_directory, read_stored_labels(source_directory))


def _compute_cache_key(inputs: object, output_directory: Path) -> str:
    """Hash `inputs`, the algorithm version and the results and labels in `output_directory`."""
    paths = [output_directory / name for name in _OUTPUT_FILES]
    paths.append(get_labels_path(output_directory))
    file_digests = [path.is_file() and compute_file_digest(path) for path in paths]
    return hashlib.sha256(ascii([inputs, _ALGORITHM_VERSION, file_digests]).encode()).hexdigest()
