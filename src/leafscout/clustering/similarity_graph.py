"""Near-duplicate search over a batch, as a graph of photos weighted by thumbnail similarity."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import TypedDict

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from leafscout.arrays import FloatArray, IntArray, RgbImage
from leafscout.clustering.duplicates import CANDIDATE_COUNT, ThumbnailComparator
from leafscout.clustering.image_similarity import ALGORITHM_VERSION
from leafscout.clustering.methods import MAX_SAMPLE_SIZE
from leafscout.clustering.neighbors import find_neighbors
from leafscout.clustering.projection import fit_projection, sample_indices
from leafscout.execution.user_cache import open_user_cache
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.photos.decoding import read_photo
from leafscout.reporting.thumbnails import get_thumbnail_path

_CACHE_NAME = "likeness"  # a file name in users' cache directories
_PAIR_BATCH_SIZE = 1024

type _DigestPair = tuple[str, str]


class _CachedSimilarity(TypedDict):
    score: float


@dataclass(frozen=True)
class SimilarityGraph:
    """The compared pairs of a batch of photos.

    Attributes
    ----------
    pairs : ndarray of shape (pair_count, 2)
        Photo indices.
    similarities : ndarray of shape (pair_count,)
        Thumbnail similarity of each pair.
    neighbor_distances : ndarray of shape (photo_count,)
        Cosine distance from each photo to its farthest candidate.
    points : ndarray of shape (photo_count, dimension_count)
        The photos' projected features.
    """

    pairs: IntArray
    similarities: FloatArray
    neighbor_distances: FloatArray
    points: FloatArray

    def label_components(self, min_similarity: float) -> IntArray:
        """Return each photo's connected component over the pairs of at least `min_similarity`."""
        edges = self.pairs[self.similarities >= min_similarity]
        adjacency = _build_adjacency_matrix(edges, len(self.points))
        return np.asarray(connected_components(adjacency, directed=False)[1])


def build_similarity_graph(
    digests: Sequence[str], vectors: FloatArray, output_directory: Path, worker_pool: WorkerPool
) -> SimilarityGraph:
    """Compare each photo's thumbnail in `output_directory` with those of its nearest neighbours.

    `vectors` holds the global features, with one row for each of `digests`.
    """
    sampled_vectors = vectors[sample_indices(len(vectors), MAX_SAMPLE_SIZE, 0)]
    points = fit_projection(sampled_vectors).project(vectors)
    distances, neighbor_indices = find_neighbors(vectors, points, CANDIDATE_COUNT + 1)
    pairs = _list_unique_pairs(neighbor_indices)
    digest_pairs = [(digests[first], digests[second]) for first, second in pairs]
    similarities = _score_pairs(digest_pairs, output_directory, worker_pool.local_count)
    return SimilarityGraph(pairs, similarities, distances[:, -1], points)


def _list_unique_pairs(neighbor_indices: IntArray) -> IntArray:
    """Return each (photo, neighbour) pair once, ordered to maximise descriptor cache hits."""
    photo_indices = np.indices(neighbor_indices.shape)[0]
    edges = np.stack([photo_indices, neighbor_indices], axis=-1).reshape(-1, 2)
    # Separate statements: mypy's time grows exponentially with nested NumPy overloads.
    is_self_loop = edges[:, 0] == edges[:, 1]
    sorted_edges = np.sort(edges[~is_self_loop], axis=1)
    pairs = np.unique(sorted_edges, axis=0)
    adjacency_matrix = _build_adjacency_matrix(pairs, len(neighbor_indices))
    ranks = np.argsort(reverse_cuthill_mckee(adjacency_matrix))
    pair_ranks = ranks[pairs].min(axis=1)
    order = np.argsort(pair_ranks, kind="stable")
    return np.asarray(pairs[order])


def _build_adjacency_matrix(pairs: IntArray, node_count: int) -> csr_array:
    coordinates = tuple(pairs.T.astype(np.int32))
    return csr_array((np.ones(len(pairs)), coordinates), (node_count, node_count))


def _score_pairs(
    pairs: Sequence[_DigestPair], output_directory: Path, thread_count: int
) -> FloatArray:
    """Return the similarity of each of `pairs`, from the user's cache where possible."""

    def read_thumbnail(digest: str) -> RgbImage:
        return read_photo(get_thumbnail_path(output_directory, digest)).rgb

    def compute_records(
        uncached_pairs: Sequence[_DigestPair],
    ) -> Iterator[tuple[_DigestPair, _CachedSimilarity]]:
        comparator = ThumbnailComparator(read_thumbnail)
        for batch in batched(uncached_pairs, _PAIR_BATCH_SIZE, strict=False):
            for pair, score in zip(batch, pool.map(comparator.compare_pair, batch), strict=True):
                yield pair, {"score": score}

    with (
        open_user_cache(_CACHE_NAME, _CachedSimilarity) as cache,
        ThreadPoolExecutor(thread_count) as pool,
    ):
        records = cache.get_or_compute(
            pairs, identify=lambda pair: ("".join(pair), ALGORITHM_VERSION), compute=compute_records
        )
        score_by_pair = {pair: record["score"] for pair, record in records}
    return np.array([score_by_pair[pair] for pair in pairs])
