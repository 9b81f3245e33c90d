"""Names and size limits of the clustering methods. This module is fast to import."""

from typing import Literal, get_args

from leafscout.errors import LeafscoutError

Method = Literal["kmeans", "minibatch", "meanshift", "dbscan", "agglomerative", "birch", "affinity"]

_MAX_GROUP_COUNT = 500
_MAX_PHOTO_COUNTS = {
    "meanshift": 20_000,
    "dbscan": 8_000,
    "agglomerative": 15_000,
    "affinity": 3_000,
}


def validate_clustering_options(method: str, group_count: int | None, photo_count: int) -> None:
    """Raise `LeafscoutError` unless `method` and `group_count` suit `photo_count` photos."""
    methods = get_args(Method)
    if method not in methods:
        raise LeafscoutError(f"method must be one of {', '.join(methods)}, got {method!r}.")
    feasible_methods = [
        name for name in methods if photo_count <= _MAX_PHOTO_COUNTS.get(name, photo_count)
    ]
    if method not in feasible_methods:
        raise LeafscoutError(
            f"method {method!r} takes at most {_MAX_PHOTO_COUNTS[method]:,} photos, "
            f"got {photo_count:,}. Use one of {', '.join(feasible_methods)}."
        )
    max_group_count = min(photo_count, _MAX_GROUP_COUNT)
    if group_count is not None and not 1 <= group_count <= max_group_count:
        raise LeafscoutError(
            f"groups must be from 1 to {max_group_count} for {photo_count} distinct photos, "
            f"got {group_count}. Omit it to have the number estimated."
        )
