"""Benchmark `monitor`: real series, agreement with `severity`, replayed changes, and speed."""

import argparse
import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.stats import spearmanr

from leafscout import measure_severity, monitor_series
from tools.benchmarks import replay
from tools.benchmarks.common import print_table, time_call
from tools.datasets import catalog

SERIES_DIRECTORY = catalog.DATA_DIRECTORY / "series"
# The test photos of these data sets are replayed. They have both plain and field backdrops.
SCENE_DATASETS = (
    "classes/bean-leaves/healthy",
    "classes/coffee-leaves/healthy",
    "severity/field-blight/images",
    "classes/grape-leaves/healthy",
    "severity/field-rice/images",
    "classes/tea-leaves/healthy",
    "organs/other-fruit/images",
    "severity/field-mixed/images",
)
AGREEMENT_SERIES = (
    "arabidopsis-lesions/images/*leaf1*",
    "arabidopsis-lesions/images/*leaf2*",
    "komatsuna-growth/images/01_*",
)
# Two severities agree within the larger of these.
AGREEMENT_POINTS = 1
AGREEMENT_FRACTION = 0.1
MIN_LEAF_FRACTION = 0.08  # of the frame
DETECTABLE_FRACTION = 0.02  # of the leaf
# The fraction of the leaf that has changed in each frame. Three frames follow the detectable one.
CHANGE_FRACTIONS = (0, 0, 0, 0, 0.005, 0.01, 0.015, 0.02, 0.025, 0.03, 0.03)
KOMATSUNA_PLANT_COUNT = 5
SPEED_SCENE_COUNT = 4
INDEPENDENT_FRAME_COUNT = 8


def compute_trend(table):
    """Return the rank correlation between frame number and severity."""
    return spearmanr(table["frame"], table["severity_percent"])[0]


def score_arabidopsis():
    """Yield table rows for leaves with growing lesions."""
    for name in ("leaf1", "leaf2", "tray"):
        result = monitor_series(SERIES_DIRECTORY.glob(f"arabidopsis-lesions/images/*{name}*"))
        value = f"{compute_trend(result.frames):.3f}, frame {result.events['frame'].min()}"
        yield [f"arabidopsis {name}: rank correlation, first event", value]
    trends = np.array([compute_trend(leaf) for _, leaf in result.leaves.groupby("leaf")])
    value = f"{np.nanmedian(trends):.3f}, {(trends > 0.95).mean():.2f}"
    yield [f"the tray's {len(trends)} leaves: median, fraction over 0.95", value]
    areas = result.frames["organ_pixels"]
    yield ["the tray's last leaf area, as a fraction of the first", areas.iloc[-1] / areas[0]]


def score_agreement():
    """Yield a table row for each series, of the frames on which `monitor` matches `severity`."""
    for pattern in AGREEMENT_SERIES:
        paths = sorted(SERIES_DIRECTORY.glob(pattern))
        result = monitor_series(paths)
        severities = result.frames.set_index("file")["severity_percent"]
        expected = measure_severity(paths).to_frame().set_index("file")["severity_percent"]
        tolerances = (AGREEMENT_FRACTION * expected).clip(lower=AGREEMENT_POINTS)
        match_count = (severities - expected).abs().le(tolerances).sum()
        events = "; ".join(result.events["change"].astype(str) + " " + result.events["kind"])
        yield [pattern, f"{match_count} of {len(paths)}", events]


def score_komatsuna():
    """Yield table rows for healthy growing plants."""
    directory = SERIES_DIRECTORY / "komatsuna-growth/images"
    pixel_counts = []
    event_count = 0
    for plant_index in range(KOMATSUNA_PLANT_COUNT):
        result = monitor_series(directory.glob(f"0{plant_index}_*"), masks=True)
        event_count += len(result.events)
        for file in result.frames["file"]:
            mask = result.mask(file) > 0
            true_mask = catalog.read_true_mask(directory / file) > 0
            pixel_counts.append([(mask & true_mask).sum(), (mask | true_mask).sum()])
    intersections, unions = np.array(pixel_counts).T
    value = f"{intersections.sum() / unions.sum():.3f}, {(intersections / unions).mean():.3f}"
    yield ["komatsuna: plant IoU of all pixels, mean of frames", value]
    yield ["komatsuna: events", event_count]


def score_forest():
    """Yield table rows for a year of canopy photos."""
    result = monitor_series(SERIES_DIRECTORY / "forest-year/images")
    yield [
        "forest: events",
        "; ".join(result.events["kind"] + " " + result.events["time"].str[:10]),
    ]
    skipped_frames = result.frames[result.frames["status"].isin(["fog", "obscured"])]
    yield ["forest: foggy or obscured frames", ", ".join(skipped_frames["time"].str[:10])]


def load_scenes(scene_count):
    """Return (image, leaf mask) for photos with enough healthy leaf, cycling through data sets."""
    path_lists = (catalog.list_photos(dataset)[::2] for dataset in SCENE_DATASETS)
    paths = itertools.chain.from_iterable(zip(*path_lists, strict=False))
    scenes = (
        scene for scene in map(replay.load_scene, paths) if scene[1].mean() > MIN_LEAF_FRACTION
    )
    return list(itertools.islice(scenes, scene_count))


def simulate_frames(images, scene_index):
    """Return `images` as a camera would capture them. Two scenes in three are windy."""
    rng = np.random.default_rng(scene_index)
    return [replay.simulate_capture(rgb, rng, is_windy=scene_index % 3 > 0) for rgb in images]


def score_replays(scene_count):
    """Yield table rows of false events, and of detected changes, in `scene_count` scenes."""
    false_events = []
    detection_counts = {"yellowing": 0, "fruit": 0}
    fruit_images = replay.load_fruit_images()
    frame_count = replay.DISTURBANCE_PERIOD_FRAMES
    for scene_index, (rgb, leaf_mask) in enumerate(load_scenes(scene_count)):
        rng = np.random.default_rng(scene_index)
        images = (replay.add_disturbance(rgb, index, rng) for index in range(frame_count))
        events = monitor_series(simulate_frames(images, scene_index)).events
        false_events += [(scene_index, kind) for kind in events["kind"]]
        center, distances = replay.sample_change_center(leaf_mask, rng)
        fruit_rgb = fruit_images[scene_index % len(fruit_images)]
        rgb_with_fruit = replay.paste_fruit(rgb, leaf_mask, center, DETECTABLE_FRACTION, fruit_rgb)
        images_by_kind = {
            "yellowing": [
                replay.paint_chlorosis(rgb, leaf_mask, distances, fraction)
                for fraction in CHANGE_FRACTIONS
            ],
            "fruit": [
                rgb_with_fruit if fraction >= DETECTABLE_FRACTION else rgb
                for fraction in CHANGE_FRACTIONS
            ],
        }
        for kind, images in images_by_kind.items():
            detected_kinds = set(
                monitor_series(simulate_frames(images, scene_index)).events["kind"]
            )
            if detected_kinds == {kind}:
                detection_counts[kind] += 1
            else:
                print(
                    f"scene {scene_index}: expected {kind}, got {sorted(detected_kinds)}",
                    file=sys.stderr,
                )
    yield [
        f"false events in {frame_count * scene_count} frames",
        f"{len(false_events)} {false_events or ''}",
    ]
    for kind, count in detection_counts.items():
        yield [f"only {kind} detected, within three frames of 2%", f"{count} of {scene_count}"]


def measure_frame_rates(frames):
    """Return frames per second from JPEG files, for `monitor` and for independent measurement."""
    timestamps = []
    with tempfile.TemporaryDirectory() as directory:
        for index, rgb in enumerate(frames):
            Image.fromarray(rgb).save(Path(directory, f"{index}.jpg"), quality=90)
        monitor_series(directory, on_frame=lambda *_: timestamps.append(time.perf_counter()))
        paths = sorted(Path(directory).iterdir())[:INDEPENDENT_FRAME_COUNT]
        independent_rate = len(paths) / time_call(measure_severity, paths, workers=1)
    return (len(timestamps) - 1) / (timestamps[-1] - timestamps[0]), independent_rate


def measure_speed():
    """Yield a table row for each scene of 60 frames. A patch grows in the last 20."""
    for scene_index, (rgb, leaf_mask) in enumerate(load_scenes(SPEED_SCENE_COUNT)):
        distances = replay.sample_change_center(leaf_mask, np.random.default_rng(scene_index))[1]
        fractions = (max(0, frame_index - 40) * 0.004 for frame_index in range(60))
        images = (
            replay.paint_chlorosis(rgb, leaf_mask, distances, fraction) for fraction in fractions
        )
        rate, independent_rate = measure_frame_rates(simulate_frames(images, scene_index))
        yield [
            SCENE_DATASETS[scene_index].split("/")[1],
            rate,
            independent_rate,
            rate / independent_rate,
        ]


def main():
    """Print the tables named on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["series", "agreement", "replay", "speed"])
    parser.add_argument("--scenes", type=int, default=40, help="the number of photos to replay")
    arguments = parser.parse_args()
    series_rows = itertools.chain(score_arabidopsis(), score_komatsuna(), score_forest())
    tables = {
        "series": (["measure", "value"], series_rows),
        "agreement": (["series", "frames that agree", "events, by change"], score_agreement()),
        "replay": (["measure", "value"], score_replays(arguments.scenes)),
        "speed": (
            ["scene", "frames per second", "measured independently", "ratio"],
            measure_speed(),
        ),
    }
    for part in arguments.parts:
        print_table(*tables[part])


if __name__ == "__main__":
    main()
