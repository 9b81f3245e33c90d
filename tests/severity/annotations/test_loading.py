"""Every export format gives the same mask, under a mapping that is logged and validated."""

import itertools
import json

import numpy as np
import pytest
from PIL import Image

from leafscout import LeafscoutError, PhotoError, teach_profile
from leafscout.io.photos.discovery import find_photos
from leafscout.severity.annotations.loading import exclude_mask_files, find_masks, read_mask
from tests.support.commands import run_command

LEAF_POLYGON = [40, 20, 160, 20, 160, 80, 40, 80]
LESION_POLYGON = [60, 30, 100, 30, 100, 50, 60, 50]
MASK = np.zeros((100, 200), np.uint8)
MASK[20:80, 40:160] = 1
MASK[30:50, 60:100] = 2


def save_image(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


@pytest.fixture
def root(tmp_path):
    colors = np.uint8([(240, 240, 240), (60, 140, 40), (120, 70, 30)])
    save_image(tmp_path / "photos/leaf 1.jpg", colors[MASK])
    return tmp_path


def load_mask(root, name, mask_classes=None):
    sources, _ = find_masks(root / name, find_photos(root / "photos"), mask_classes)
    return read_mask(sources["leaf 1.jpg"], (200, 100))


def write_coco(root, leaf_category="bean leaf", name="leaf 1.jpg", boxes=()):
    categories = [leaf_category, "rust", "ruler"]
    annotations = [
        {"category_id": 1, "segmentation": [LESION_POLYGON]},
        {"category_id": 0, "segmentation": [LEAF_POLYGON]},
        *({"category_id": index, "segmentation": [], "bbox": box} for index, box in boxes),
    ]
    content = {
        "images": [{"id": 0, "file_name": name, "width": 200, "height": 100}],
        "categories": [{"id": index, "name": name} for index, name in enumerate(categories)],
        "annotations": [{"image_id": 0, **annotation} for annotation in annotations],
    }
    (root / "coco.json").write_text(json.dumps(content))


@pytest.mark.parametrize(
    "name",
    [
        "leaf 1.jpg",
        "images\\1/cb0618f6-leaf_1.jpg",
        "leaf-1_jpg.rf.8e1c3603ad6853b07bca5ae2d1890a17.jpg",
    ],
)
def test_coco_names_from_each_tool_match_the_photo(root, name, caplog):
    write_coco(root, name=name)
    assert np.array_equal(load_mask(root, "coco.json"), MASK)
    assert "bean leaf=healthy, rust=lesion" in caplog.text


def test_a_lesion_box_is_unlabeled_and_keeps_the_polygons(root):
    write_coco(root, boxes=[(2, [0, 0, 200, 30]), (1, [120, 60, 10, 10])])
    expected = MASK.copy()
    expected[60:70, 120:130] = 255
    assert np.array_equal(load_mask(root, "coco.json"), expected)


@pytest.mark.parametrize(
    ("category", "message"), [("Bean", "contradict the photos"), ("diseased leaf", "could outline")]
)
def test_an_ambiguous_category_is_rejected_until_its_class_is_set(root, category, message):
    write_coco(root, category)
    with pytest.raises(LeafscoutError, match=message):
        load_mask(root, "coco.json")
    assert np.array_equal(load_mask(root, "coco.json", {category.lower(): "healthy"}), MASK)


@pytest.mark.parametrize(
    ("mask_classes", "message"),
    [({"rusty": "lesion"}, "no annotation has"), ({"rust": "sick"}, "the classes are")],
)
def test_a_mistyped_mapping_is_rejected(root, mask_classes, message):
    write_coco(root)
    with pytest.raises(LeafscoutError, match=message):
        load_mask(root, "coco.json", mask_classes)


def test_cvat_xml(root):
    (root / "export").mkdir()
    (root / "export/annotations.xml").write_text(
        '<annotations><image id="0" name="leaf 1.jpg" width="200" height="100">'
        '<mask label="rust" rle="40, 800" left="60" top="29" width="40" height="21"/>'
        '<polygon label="leaf" points="40,20;160,20;160,80;40,80"/><tag label="checked"/>'
        '<ellipse label="hole" cx="130" cy="50" rx="20" ry="5" rotation="90"/>'
        "</image></annotations>"
    )
    mask = load_mask(root, "export")
    assert np.array_equal(np.where(mask == 5, 1, mask), MASK)
    assert (mask[:, 130] == 5).sum() == pytest.approx(40, abs=1)


def encode_brush(selection):
    """Return Label Studio's code, with 8-bit values and 16-bit run lengths."""
    values = np.repeat(np.where(selection.ravel(), 255, 0), 4).tolist()
    bits = f"{len(values):032b}{7:05b}" + f"{15:04b}" * 4
    for value, run in itertools.groupby(values):
        bits += f"100{len(list(run)) - 1:016b}{value:08b}"
    return np.packbits([int(bit) for bit in bits]).tolist()


def test_label_studio_json(root):
    values = {
        "polygonlabels": {
            "points": [[20, 20], [80, 20], [80, 80], [20, 80]],
            "polygonlabels": ["Leaf"],
        },
        "brushlabels": {"rle": encode_brush(MASK == 2), "brushlabels": ["Rust"]},
    }
    size = {"original_width": 200, "original_height": 100}
    results = [
        {"type": region_type, "value": value, **size} for region_type, value in values.items()
    ]
    task = {
        "data": {"image": "/data/upload/1/cb0618f6-leaf_1.jpg"},
        "annotations": [{"result": results}],
    }
    (root / "tasks.json").write_text(json.dumps([task]))
    assert np.array_equal(load_mask(root, "tasks.json"), MASK)


def test_cvat_color_masks(root):
    colors = np.uint8([(0, 0, 0), (250, 50, 83), (128, 128, 128)])
    save_image(root / "export/SegmentationClass/leaf 1.png", colors[MASK])
    (root / "export/labelmap.txt").write_text(
        "# label:color_rgb:parts:actions\n"
        "background:0,0,0::\nleaf:250,50,83::\nrust:128,128,128::\n"
    )
    assert np.array_equal(load_mask(root, "export"), MASK)
    assert np.array_equal(load_mask(root, "export/SegmentationClass"), MASK)


def test_roboflow_masks_beside_their_photos(root):
    stem = "leaf-1_jpg.rf.8e1c3603ad6853b07bca5ae2d1890a17"
    save_image(root / f"export/train/{stem}_mask.png", np.uint8([0, 2, 1])[MASK])
    (root / "export/train/_classes.csv").write_text(
        "Pixel Value, Class\n0, background\n1, blight\n2, leaf\n"
    )
    assert np.array_equal(load_mask(root, "export"), MASK)
    (root / "photos/leaf 1.jpg").rename(root / f"export/train/{stem}.jpg")
    photos = exclude_mask_files(find_photos(root / "export"), root / "export")
    assert list(find_masks(root / "export", photos)[0]) == [photo.name for photo in photos]


@pytest.mark.parametrize("values", list(itertools.permutations((1, 2, 3))))
def test_ilastik_labels_in_any_order_are_read_or_rejected(root, values):
    save_image(root / "masks/leaf 1_Simple Segmentation.tiff", np.uint8(values)[MASK])
    if values == (1, 2, 3):
        assert np.array_equal(load_mask(root, "masks"), MASK)
    else:
        with pytest.raises(LeafscoutError, match="contradict the photos"):
            load_mask(root, "masks")
    mask_classes = dict(zip(values, ("background", "healthy", "lesion"), strict=True))
    assert np.array_equal(load_mask(root, "masks", mask_classes), MASK)


@pytest.mark.parametrize("white", [np.True_, np.uint8(255), np.uint16(65535)])
def test_binary_masks_mark_lesions(root, white):
    save_image(root / "masks/leaf 1.png", np.where(MASK == 2, white, white.dtype.type(0)))
    assert np.array_equal(load_mask(root, "masks"), np.where(MASK == 2, 2, 0))


@pytest.mark.parametrize(
    ("selection", "value"), [(MASK > 0, 255), (MASK == 0, 255), (MASK == 2, 1)]
)
def test_binary_masks_with_another_meaning_are_rejected(root, selection, value):
    save_image(root / "masks/leaf 1.png", np.where(selection, value, 0).astype(np.uint8))
    with pytest.raises(LeafscoutError, match="contradict the photos"):
        load_mask(root, "masks")


def test_colors_need_a_mapping(root):
    save_image(root / "masks/leaf 1.png", np.uint8([(0, 0, 0), (0, 255, 0), (255, 0, 0)])[MASK])
    with pytest.raises(LeafscoutError, match="#00ff00, #ff0000"):
        load_mask(root, "masks")
    mask_classes = {"#00FF00": "healthy", "#ff0000": "lesion"}
    assert np.array_equal(load_mask(root, "masks", mask_classes), MASK)


def test_probabilities_are_rejected(root):
    save_image(root / "masks/leaf 1.tif", MASK.astype(np.float32) / 3)
    with pytest.raises(PhotoError, match="probabilities"):
        load_mask(root, "masks")


@pytest.mark.slow
@pytest.mark.parametrize("command", [["teach"], ["evaluate", "severity"]])
@pytest.mark.usefixtures("color_network")
def test_the_commands_take_and_print_the_mapping(root, command):
    write_coco(root, "bean")
    arguments = [
        *command,
        f"{root}/photos",
        f"--masks={root}/coco.json",
        f"--out={root}/out",
        "--workers=1",
    ]
    assert run_command(*arguments).exit_code == 2
    result = run_command(*arguments, "--mask-class", "bean=healthy")
    assert result.exit_code == 0
    assert "bean=healthy, rust=lesion" in result.stderr


@pytest.mark.slow
@pytest.mark.usefixtures("color_network")
def test_teach_keeps_a_file_that_appears_while_it_runs(root):
    write_coco(root)
    path = root / "profile.json"
    with pytest.raises(LeafscoutError, match="not a profile"):
        teach_profile(
            root / "photos",
            path,
            masks=root / "coco.json",
            workers=1,
            progress=lambda *_: path.write_text("notes"),
        )
    assert path.read_text() == "notes"
