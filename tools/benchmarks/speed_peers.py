"""Workloads of the tools that leafscout is compared with. Arguments: ``WORKLOAD ARGUMENT...``.

This file runs as a script in an environment with speed_peers.txt, which has no leafscout.
"""

import statistics
import sys
import time
from pathlib import Path

SAMPLES_PER_PALETTE = 200
BATCH_SIZE = 16


def list_files(directory):
    """Return the sorted paths of all files under `directory`."""
    return sorted(path for path in Path(directory).rglob("*") if path.is_file())


def time_kmeans(photo_directory, output_path):
    """Write the median seconds from pixels to K-means labels, for photos at 512 px."""
    import cv2
    from sklearn.cluster import KMeans

    durations = []
    for path in list_files(photo_directory):
        bgr = cv2.resize(cv2.imread(str(path)), (512, 384))
        start_time = time.perf_counter()
        lab = cv2.cvtColor(bgr.astype("float32") / 255, cv2.COLOR_BGR2Lab)
        KMeans(5, random_state=0).fit(lab.reshape(-1, 3))
        durations.append(time.perf_counter() - start_time)
    Path(output_path).write_text(str(statistics.median(durations)))


def train_plantcv(palette_directory, model_path):
    """Fit PlantCV's naive Bayes classifier, with one class per palette image."""
    import cv2
    from plantcv.learn import naive_bayes_multiclass

    paths = list_files(palette_directory)
    columns = []
    for path in paths:
        colors = cv2.imread(str(path))[..., ::-1].reshape(-1, 3)
        samples = colors[:: len(colors) // SAMPLES_PER_PALETTE][:SAMPLES_PER_PALETTE]
        columns.append([path.stem, *(",".join(map(str, rgb)) for rgb in samples.tolist())])
    sample_path = Path(f"{model_path}.samples")
    sample_path.write_text("".join("\t".join(row) + "\n" for row in zip(*columns, strict=True)))
    naive_bayes_multiclass(str(sample_path), model_path)


def run_plantcv(photo_directory, model_path):
    """Read each photo and classify its pixels, without writing any output."""
    from plantcv import plantcv

    for path in list_files(photo_directory):
        plantcv.naive_bayes_classifier(plantcv.readimage(str(path))[0], model_path)


def run_inception(photo_directory, memory_format_name):
    """Compute Inception-v3 features in float32, in batches."""
    import timm
    import torch
    from PIL import Image

    memory_format = getattr(torch, memory_format_name)
    paths = list_files(photo_directory)
    network = timm.create_model("inception_v3.tv_in1k", pretrained=True, num_classes=0)
    network = network.eval().to(memory_format=memory_format)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    with torch.inference_mode():
        for offset in range(0, len(paths), BATCH_SIZE):
            images = (
                Image.open(path).convert("RGB") for path in paths[offset : offset + BATCH_SIZE]
            )
            network(torch.stack(list(map(transform, images))).to(memory_format=memory_format))


WORKLOADS = {
    "kmeans": time_kmeans,
    "train-plantcv": train_plantcv,
    "plantcv": run_plantcv,
    "inception": run_inception,
}

if __name__ == "__main__":
    WORKLOADS[sys.argv[1]](*sys.argv[2:])
