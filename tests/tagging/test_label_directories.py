"""Class names derived from directories."""

import pytest

from leafscout import LeafscoutError
from leafscout.tagging.label_directories import find_labeled_photos


def create_files(directory, names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


def test_equivalent_spellings_are_one_class(tmp_path):
    names = ["Caf\u00e9/Rust/1.jpg", "Caf\u00e9/Rust/2.jpg", "cafe\u0301 /rust/3.jpg"]
    create_files(tmp_path, [*names, "tea/_unlabelled/4.jpg"])
    _, classes = find_labeled_photos(tmp_path)
    assert classes == ["Caf\u00e9/Rust"] * 3 + ["tea/"]


@pytest.mark.parametrize(
    ("names", "expected_message"),
    [
        (["1.jpg"], "No photo is in a directory"),
        (["healthy/1.jpg", "rust/monday/2.jpg"], "unclear which directories are labels"),
        (["train/tea/rust/1.jpg"], "3 directories deep"),
    ],
)
def test_ambiguous_layout_is_rejected(tmp_path, names, expected_message):
    create_files(tmp_path, names)
    with pytest.raises(LeafscoutError, match=expected_message):
        find_labeled_photos(tmp_path)
