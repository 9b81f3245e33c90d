"""Detection of recurring subjects among the photos that a tagger reports as unfamiliar."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from leafscout.arrays import FloatArray, IntArray
from leafscout.clustering.neighbors import normalize_rows

# Cosine distance between the default backbone's global features. Most photos of one crop have two
# others within 0.25, and unrelated photos have none within 0.35.
_MAX_LINK_DISTANCE = 0.3
_MIN_GROUP_SIZE = 3  # distinct photos


def find_novel_groups(vectors: FloatArray, original_ids: IntArray) -> list[IntArray]:
    """Return the row indices of each group of similar global feature `vectors`.

    Duplicates, which have equal `original_ids`, count once towards the minimum group size.
    """
    unit_vectors = normalize_rows(vectors)
    adjacency = 1 - unit_vectors @ unit_vectors.T < _MAX_LINK_DISTANCE
    component_count, components = connected_components(adjacency, directed=False)
    groups = (np.flatnonzero(components == component) for component in range(component_count))
    return [indices for indices in groups if len(set(original_ids[indices])) >= _MIN_GROUP_SIZE]
