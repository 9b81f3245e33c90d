"""The table reader and the photo name index together, through the ratings and labels tables."""

import pytest

from leafscout import LeafscoutError
from leafscout.io.photos.discovery import PhotoFile
from leafscout.severity.annotations.ratings import read_ratings
from leafscout.tagging.label_directories import build_class_names
from leafscout.tagging.label_table import read_labels

PHOTO_NAMES = ["a/one.jpg", "b/one.jpg", "b/Two.JPG"]


def parse_ratings(directory, content):
    path = directory / "ratings.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_ratings(path, PHOTO_NAMES)


@pytest.mark.parametrize(
    "text",
    [
        "file,severity_percent\na/one.jpg,1.5\nb/Two.JPG,20\n",
        "\ufeffFile;Severity (%)\r\na\\one.jpg;1,5\r\n;\r\nb\\Two.JPG;20 %\r\n",
        "Trial 3, site A\n\nrating\tImage\n1.5\t./a/one.jpg\n2e1\ttwo\nNA\tb/one.jpg\n",
        'file, severity, rater\n"a/one.jpg", "1,5", x\ntwo.jpg,20\ntwo.jpg,20.0\n',
        "file\tseverity\r\na/one.jpg\t1.5\r\ntwo\t20\r\n".encode("utf-16"),
        "file,severity\ra/one.jpg,1.5\rtwo,20\r",
    ],
)
def test_csv_dialects_give_the_same_ratings(tmp_path, text):
    ratings, unmatched_names = parse_ratings(tmp_path, text)
    assert ratings == {"a/one.jpg": 1.5, "b/Two.JPG": 20}
    assert unmatched_names == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,severity\none.jpg,3", "line 2.*matches a/one.jpg and b/one.jpg"),
        ("file,severity\ntwo,3\ntwo,4", "line 3.*another rating"),
        ("file,severity\ntwo,101", "0 to 100"),
        ("file,severity\ntwo,-1", "0 to 100"),
        ("file,severity\ntwo,1,5", "more cells"),
        ("file,severity,Severity\ntwo,1,5", "two columns"),
        ("name,score\ntwo,1", "no header row"),
        ('file,severity,note\ntwo,1,"torn\na/one.jpg,2,', "line 2.*quote"),
    ],
)
def test_an_ambiguous_table_is_rejected_with_its_cause(tmp_path, text, message):
    with pytest.raises(LeafscoutError, match=message):
        parse_ratings(tmp_path, text)


def test_rows_that_match_no_photo_are_listed(tmp_path):
    ratings, unmatched_names = parse_ratings(tmp_path, "file,severity\nthree.jpg,3")
    assert ratings == {}
    assert unmatched_names == ["three.jpg"]


def test_excluded_and_total_rows_are_not_ratings(tmp_path):
    text = "file,severity,exclude\ntwo,60,\na/one.jpg,70,yes\nTotal,130,\n"
    ratings, unmatched_names = parse_ratings(tmp_path, text)
    assert ratings == {"b/Two.JPG": 60}
    assert unmatched_names == ["Total"]


def test_a_labels_table_with_an_unread_disease_column_is_rejected(tmp_path):
    photos = [PhotoFile(name, tmp_path / name) for name in ("a.jpg", "b.jpg")]
    (tmp_path / "t.csv").write_text("file,crop,disease\na.jpg,bean,healthy\nb.jpg,bean,rust\n")
    with pytest.raises(LeafscoutError, match="line 2: column 'disease'"):
        read_labels(tmp_path / "t.csv", photos)
    (tmp_path / "t.csv").write_text("file,label,class\na.jpg,healthy,0\nb.jpg,rust,1\n")
    labels, _ = read_labels(tmp_path / "t.csv", photos)
    assert list(labels.values()) == [("healthy",), ("rust",)]


def test_merged_label_spellings_are_logged(caplog):
    assert build_class_names([("rust",), ("rust",), ("Rust.",)]) == ["rust"] * 3
    assert "'Rust.' is read as 'rust'" in caplog.text
