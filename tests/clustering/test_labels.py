"""Group names and labels when the photos are grouped again."""

from leafscout.clustering.labels import Labels, PhotoLabel


def create_photos(*groups, flags=None):
    """Return a photo for each character of `groups`, which is its digest."""
    return [
        {"digest": digest, "group": number, "flags": (flags or {}).get(digest, "")}
        for number, digests in enumerate(groups, 1)
        for digest in digests
    ]


def name_groups(photos, *names):
    labels = Labels()
    for number, name in enumerate(names, 1):
        labels.name_group(photos, number, name)
    return labels


def test_names_follow_their_photos_into_renumbered_and_larger_groups():
    labels = name_groups(create_photos("abcd", "efg", "h"), "tea", "rice", "bean")
    photos = create_photos("efg123456789", "hXY", "abcd")
    assert labels.resolve_group_names(photos) == {1: "rice", 2: "bean", 3: "tea"}


def test_a_stray_photo_does_not_name_another_group():
    labels = name_groups(create_photos("abcdefg", "stuvwxyz"), "tea")
    photos = create_photos("abc", "d12345", "efgstuvwxyz")
    assert labels.resolve_group_names(photos) == {1: "tea", 2: "", 3: ""}


def test_merged_groups_keep_each_photos_category():
    labels = name_groups(create_photos("abc", "de"), "tea", "rice")
    classes = labels.resolve_classes(create_photos("abcde1"))
    assert [category for category, _ in classes] == ["tea"] * 3 + ["rice"] * 2 + ["tea"]


def test_atypical_and_excluded_photos_train_nothing_unless_labelled():
    photos = create_photos("abcde", flags={"b": "doubtful", "c": "blurred;outlier"})
    labels = name_groups(photos, "tea")
    labels.set_label("c", PhotoLabel("rust"))
    labels.set_label("d", PhotoLabel(excluded=True))
    labels.set_label("e", PhotoLabel("rice/blast"))
    expected = [("tea", ""), ("", ""), ("tea", "rust"), ("", ""), ("rice", "blast")]
    assert labels.resolve_classes(photos) == expected
    labels.name_group(photos, 1, "")
    assert labels.resolve_group_names(photos) == {1: ""}
