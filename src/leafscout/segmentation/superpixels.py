"""Superpixels: small regions whose pixels are assumed to belong to one segment."""

import numpy as np
from skimage import segmentation

from leafscout.arrays import FloatArray, IntArray
from leafscout.imaging.labels import compute_label_means, relabel_sequentially
from leafscout.segmentation.options import Superpixels

_FELZENSZWALB_SCALE = 30
_SLIC_COMPACTNESS = 0.1
_SLIC_ITERATION_COUNT = 2
_NCUT_BLOCK_SIDE = 12  # superpixels
_NCUT_COLOR_SCALE = 0.02  # squared distance in weighted CIELAB at which an edge weighs 1/e
_NCUT_MIN_EDGE_WEIGHT = 0.05
_NCUT_THRESHOLD = 0.2


def find_superpixels(
    colors: FloatArray, algorithm: Superpixels, *, side: int, seed: int
) -> IntArray:
    """Label the superpixels of `colors` (height, width, 3) from 0.

    `side` is their approximate side in pixels. It must be smaller than the lesions, or the
    majority vote within each superpixel erases them.
    """
    if algorithm == "felzenszwalb":
        superpixels = segmentation.felzenszwalb(
            colors, scale=_FELZENSZWALB_SCALE, sigma=0, min_size=side * side // 2
        )
    else:
        superpixels = segmentation.slic(
            colors,
            n_segments=max(1, colors.shape[0] * colors.shape[1] // side**2),
            compactness=_SLIC_COMPACTNESS,
            max_num_iter=_SLIC_ITERATION_COUNT,
            convert2lab=False,
            enforce_connectivity=algorithm == "ncut",
        )
    labels = relabel_sequentially(superpixels)
    if algorithm == "ncut":
        return relabel_sequentially(_merge_by_normalized_cut(colors, labels, side, seed))
    return labels


def _merge_by_normalized_cut(
    colors: FloatArray, superpixels: IntArray, side: int, seed: int
) -> IntArray:
    """Merge `superpixels` by Normalized Cut (Shi and Malik 2000) on their adjacency graph.

    The graph has no edge between dissimilar colours, which would let the cut absorb small lesions,
    nor between blocks of the image, which bounds the size of each eigenproblem.
    """
    from networkx import connected_components  # both are slow to import
    from skimage import graph

    mean_colors = compute_label_means(colors, superpixels)
    coordinates = np.moveaxis(np.indices(superpixels.shape), 0, -1)
    block_indices = compute_label_means(coordinates, superpixels) // (_NCUT_BLOCK_SIDE * side)
    adjacency = graph.RAG(superpixels)
    for label in range(len(mean_colors)):
        adjacency.add_node(label, labels=[label])
    for source, target, edge in list(adjacency.edges(data=True)):
        squared_distance = np.square(mean_colors[source] - mean_colors[target]).sum()
        edge["weight"] = np.exp(-squared_distance / _NCUT_COLOR_SCALE)
        crosses_blocks = (block_indices[source] != block_indices[target]).any()
        if edge["weight"] < _NCUT_MIN_EDGE_WEIGHT or crosses_blocks:
            adjacency.remove_edge(source, target)
    merged_labels = np.arange(len(mean_colors))
    for component in connected_components(adjacency):
        if len(component) > 2:
            nodes = np.array(sorted(component))
            subgraph = adjacency.subgraph(component).copy()
            merged_labels[nodes] = graph.cut_normalized(
                nodes, subgraph, thresh=_NCUT_THRESHOLD, rng=seed
            )
    return np.asarray(merged_labels[superpixels])
