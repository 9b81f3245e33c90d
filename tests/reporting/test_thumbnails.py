import numpy as np
from PIL import Image

from leafscout.reporting.thumbnails import (
    claim_thumbnail_directory,
    copy_thumbnails,
    encode_thumbnail,
    get_thumbnail_path,
    prune_thumbnails,
)

DIGESTS = ["a" * 32, "b" * 32]


def write_thumbnails(output_directory):
    claim_thumbnail_directory(output_directory)
    content = encode_thumbnail(np.full((480, 640, 3), (200, 100, 0), np.uint8))
    for digest in DIGESTS:
        get_thumbnail_path(output_directory, digest).write_bytes(content)


def test_a_copied_thumbnail_has_the_aspect_ratio_and_color_of_its_photo(tmp_path):
    write_thumbnails(tmp_path / "source")
    copy_thumbnails(tmp_path / "source", tmp_path / "target", [DIGESTS[0], "c" * 32])
    (path,) = (tmp_path / "target/thumbnails").iterdir()
    with Image.open(path) as image:
        assert image.size == (320, 240)
        np.testing.assert_allclose(image.getpixel((0, 0)), (200, 100, 0), atol=3)


def test_pruning_keeps_listed_thumbnails_and_other_files(tmp_path):
    write_thumbnails(tmp_path)
    (tmp_path / "thumbnails/leaf.jpg").touch()
    prune_thumbnails(tmp_path, DIGESTS[:1])
    assert {path.stem for path in tmp_path.glob("thumbnails/*.jpg")} == {DIGESTS[0], "leaf"}
