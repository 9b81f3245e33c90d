"""Synthetic photos for tests."""

from PIL import Image

from leafscout.demo.synthetic_leaves import draw_leaf


def save_leaf(path, percent=10, *, width=320, **options):
    """Save a synthetic leaf of severity `percent` to `path`, and return the `SyntheticLeaf`."""
    leaf = draw_leaf(percent, width=width, **options)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(leaf.rgb).save(path)
    return leaf
