"""Benchmark the phone app in Chromium: agreement with the server, latency and download sizes.

A tagger is trained on PHOTOS_PER_CLASS photos of each class of five crops. PHOTO_COUNT other
photos, a tenth of them off topic, go through the app's report form offline, one at a time. The
server then tags the uploaded files and the originals.

python -m tools.benchmarks.phone [PHOTO_COUNT] [PHOTOS_PER_CLASS]
"""

import os
import random
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from PIL import Image
from playwright.sync_api import sync_playwright

from leafscout import tag_photos, train_tagger
from tools.benchmarks.common import print_table
from tools.benchmarks.service_common import create_farmers, create_service
from tools.datasets.catalog import DATA_DIRECTORY

CROPS = ["tea-leaves", "coffee-leaves", "bean-leaves", "grape-leaves", "citrus-leaves"]
CAMERA_SIZE_PX = (4000, 3000)
CAMERA_JPEG_QUALITY = 92
ENLARGED_PHOTO_COUNT = 10
COLD_START_COUNT = 3
PHOTOS_PER_REPORT = 10

# Measures the seconds from the file input's change to the stored photo, and to the prediction.
TIMER_SCRIPT = """() => {
  self.timings = new Promise((resolve) => addEventListener("change", () => {
    const startTime = performance.now();
    const getElapsedSeconds = () => (performance.now() - startTime) / 1000;
    let storeSeconds;
    new MutationObserver((_, observer) => {
      if (document.querySelector(".photos img")) storeSeconds ??= getElapsedSeconds();
      if (!document.querySelector(".prediction > :not(.progress-label)")) return;
      observer.disconnect();
      resolve([storeSeconds, getElapsedSeconds()]);
    }).observe(document.body, { subtree: true, childList: true, attributes: true });
  }, { once: true, capture: true }));
}"""


@dataclass(frozen=True)
class PhotoResult:
    """The app's latency and prediction for one photo."""

    store_seconds: float
    prediction_seconds: float
    names: tuple[str, ...]  # category and label; empty without a suggestion
    is_sure: bool


def split_dataset(photo_count, photos_per_class):
    """Return the training labels by path, and `photo_count` test paths."""
    generator = random.Random(0)
    labels_by_path = {}
    unused_paths = []
    for crop in CROPS:
        for class_directory in sorted(
            filter(Path.is_dir, (DATA_DIRECTORY / "classes" / crop).iterdir())
        ):
            class_paths = sorted(class_directory.iterdir())
            shuffled_paths = generator.sample(class_paths, len(class_paths))
            label = f"{crop}/{class_directory.name}"
            labels_by_path |= dict.fromkeys(shuffled_paths[:photos_per_class], label)
            unused_paths += shuffled_paths[photos_per_class:]
    off_topic_paths = sorted((DATA_DIRECTORY / "classes/off-topic").rglob("*.jpg"))
    off_topic_count = photo_count // 10
    test_paths = generator.sample(unused_paths, photo_count - off_topic_count)
    test_paths += generator.sample(off_topic_paths, off_topic_count)
    return labels_by_path, test_paths


def measure_photo(phone, path):
    """Add the photo at `path` to the open draft, and return its `PhotoResult`."""
    phone.page.evaluate(TIMER_SCRIPT)
    phone.page.locator("[capture]:enabled").set_input_files(path)
    store_seconds, prediction_seconds = phone.page.evaluate("timings")
    phone.page.locator(".severity[aria-busy=false]").wait_for()  # or it delays the next photo
    displayed_names = phone.page.locator(".suggestion :is(h2, b)").all_inner_texts()
    names = tuple(name.lower() for name in reversed(displayed_names))
    is_sure = bool(names) and phone.page.get_by_text("Not sure").count() == 0
    return PhotoResult(store_seconds, prediction_seconds, names, is_sure)


def measure_warm_photos(phone, paths):
    """Measure each photo with the network loaded, as it is after the camera was open."""
    phone.open_route("new/problem")
    results = []
    for path in [paths[0], *paths]:  # the first one is a warm-up
        results.append(measure_photo(phone, path))
        phone.page.get_by_label("Remove photo 1").tap()
        phone.page.locator(".shutter").wait_for()
    return results[1:]


def measure_cold_start(phone, path):
    """Measure a photo that is added before the runtime has started."""
    phone.open_route("new/problem")
    phone.page.reload()
    phone.page.locator(".shutter").wait_for()
    result = measure_photo(phone, path)
    phone.tap_text("Delete")
    phone.wait_for_home_screen()
    return result


def upload_photos(phone, paths):
    """Upload `paths` in input reports, whose photos the app resizes but does not tag."""
    for offset in range(0, len(paths), PHOTOS_PER_REPORT):
        phone.open_route("new/input")
        phone.add_photos(*paths[offset : offset + PHOTOS_PER_REPORT])
        for field_name in ("product", "dose"):
            phone.page.fill(f"[name={field_name}]", str(offset))
        phone.submit_form()
        phone.expect_text("Sent. The cooperative has it.")


def enlarge_photos(paths, output_directory):
    """Save each photo at `CAMERA_SIZE_PX`, and return the new paths."""
    output_paths = []
    for index, path in enumerate(paths):
        output_path = output_directory / f"{index}.jpg"
        with Image.open(path) as image:
            enlarged_image = image.convert("RGB").resize(CAMERA_SIZE_PX)
        enlarged_image.save(output_path, quality=CAMERA_JPEG_QUALITY)
        output_paths.append(output_path)
    return output_paths


def tag_original_photos(paths, tagger_path):
    """Return the category and label that the library predicts for each of `paths`."""
    from leafscout.service.models.fields import normalize_term

    rows = tag_photos(paths, tagger_path).to_frame()[["file", "category", "label"]].fillna("")
    root = Path(os.path.commonpath(paths))
    names_by_path = {root / row.file: (row.category, row.label) for row in rows.itertuples()}
    return [tuple(normalize_term(name) for name in names_by_path[path] if name) for path in paths]


def tag_uploaded_photos():
    """Return the category and label that the service suggests for each stored photo."""
    from leafscout.service.domain import taggers
    from leafscout.service.jobs.features import compute_suggestions
    from leafscout.service.models import Photo

    rows = compute_suggestions(taggers.get_active_version(), list(Photo.objects.all()))
    name_pairs = ((row["suggested_category"], row["suggested_label"]) for row in rows)
    return [tuple(filter(None, name_pair)) for name_pair in name_pairs]


def download_tagger(phone, tagger_path):
    """Activate a tagger and wait until the phone has it. Return the downloaded graph bytes."""
    from leafscout.service.domain import taggers

    version = taggers.import_tagger(tagger_path)
    previous_bytes = phone.proxy.count_bytes("GET /api/graphs")
    phone.open_route("settings")
    phone.page.reload()
    phone.expect_text(f"Version {version.pk}.")
    return phone.proxy.count_bytes("GET /api/graphs") - previous_bytes


def print_download_sizes(phone, first_tagger_path, retrained_tagger_path):
    """Download both taggers, and print the size of each download."""
    download_tagger(phone, first_tagger_path)
    graph_bytes = phone.proxy.count_bytes("GET /api/graphs")
    retrained_bytes = download_tagger(phone, retrained_tagger_path)
    runtime_bytes = phone.proxy.count_bytes("GET /app/runtime")
    app_bytes = phone.proxy.count_bytes("GET /app/", "GET /join", "GET /static", "POST /api/join")
    sizes = {
        "the app": app_bytes - runtime_bytes,
        "runtime": runtime_bytes,
        "graphs": graph_bytes,
        "retrained tagger": retrained_bytes,
    }
    print_table(["download", "KB"], [[name, round(size / 1000)] for name, size in sizes.items()])


def print_latencies(results_by_condition):
    """Print the median and maximum latency of each condition."""
    rows = []
    for condition, results in results_by_condition.items():
        store_median = median(result.store_seconds for result in results)
        latencies = [result.prediction_seconds for result in results]
        rows.append([condition, len(results), store_median, median(latencies), max(latencies)])
    print_table(["photos", "n", "median s to store", "median s to predict", "slowest"], rows)


def print_agreement(results, server_names_by_source):
    """Print how many of the phone's `results` equal the server's predictions."""
    rows = []
    for source, server_names in server_names_by_source.items():
        pairs = zip(results, server_names, strict=True)
        mismatches = [result for result, names in pairs if result.names != names]
        sure_mismatches = [result for result in mismatches if result.is_sure]
        rows.append([source, len(results), len(results) - len(mismatches), len(sure_mismatches)])
    print_table(["the server tags", "n", "same prediction", "differs, with the phone sure"], rows)


def benchmark_inference(phone, paths, temporary_directory):
    """Print the offline latencies, and return the `PhotoResult` of each of `paths`."""
    phone.set_online(False)
    enlarged_paths = enlarge_photos(paths[:ENLARGED_PHOTO_COUNT], temporary_directory)
    results = measure_warm_photos(phone, paths)
    enlarged_results = measure_warm_photos(phone, enlarged_paths)
    phone.open_route()
    cold_results = [measure_cold_start(phone, path) for path in enlarged_paths[:COLD_START_COUNT]]
    print_latencies(
        {"original size": results, "12 MP": enlarged_results, "12 MP, cold start": cold_results}
    )
    phone.set_online(True)
    return results


def main(photo_count=200, photos_per_class=60):
    """Run the benchmark and print its three tables."""
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright runs an event loop
    labels_by_path, test_paths = split_dataset(photo_count, photos_per_class)
    with create_service() as service, tempfile.TemporaryDirectory() as directory_name:
        from leafscout.service.domain import tokens
        from tests.service.app_driver import AppDriver, FaultProxy

        directory = Path(directory_name)
        first_tagger_path = directory / "first.tagger"
        retrained_tagger_path = directory / "retrained.tagger"
        training_paths = list(labels_by_path)
        labels = list(labels_by_path.values())
        train_tagger(training_paths[::2], first_tagger_path, labels=labels[::2])
        train_tagger(training_paths, retrained_tagger_path, labels=labels)
        farmer = create_farmers(1)[0][0].farm.farmer
        service.start("--workers", "0")
        with sync_playwright() as playwright, FaultProxy(service.port) as proxy:
            phone = AppDriver(playwright, directory / "profile", proxy)
            phone.start_browser()
            phone.redeem_invitation(tokens.create_invitation(farmer))
            print_download_sizes(phone, first_tagger_path, retrained_tagger_path)
            results = benchmark_inference(phone, test_paths, directory)
            upload_photos(phone, test_paths)
            phone.stop_browser()
        original_names = tag_original_photos(test_paths, retrained_tagger_path)
        print_agreement(results, {"uploaded": tag_uploaded_photos(), "original": original_names})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
