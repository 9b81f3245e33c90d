"""Train the tissue network: ``python -m tools.tissue_network WORK_DIRECTORY``.

It labels the corpus, caches patch features, fits the network and exports it as `tissue.onnx`.
Run it again to resume any of these.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import batched
from pathlib import Path

import torch
from safetensors.torch import load_file

from tools.tissue_network.corpus import (
    INDEX_FILE,
    NONCOMMERCIAL_DATASETS,
    build_corpus,
    cache_patch_features,
)
from tools.tissue_network.export import export_network
from tools.tissue_network.fitting import fit_network
from tools.tissue_network.scenes import Corpus


def parse_arguments():
    """Read the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("work_directory", type=Path, help="holds the outlines, the corpus and each run")
    add("--run", default="shipped", help="the name of this run's directory")
    add("--steps", type=int, default=14000, help="optimiser steps")
    add("--without-fold", type=int, choices=(0, 1), help="leave out half of the crops")
    add("--without-plantseg", action="store_true", help="leave out the non-commercial sets")
    add("--initial-weights", type=Path, help="start from the weights.safetensors of another run")
    return parser.parse_args()


def main():
    """Run each step that is not done yet."""
    arguments = parse_arguments()
    corpus_directory = arguments.work_directory / "corpus"
    run_directory = arguments.work_directory / arguments.run
    if not (corpus_directory / INDEX_FILE).exists():
        build_corpus(corpus_directory, arguments.work_directory / "outlines")
    entries = json.loads((corpus_directory / INDEX_FILE).read_text())
    with ProcessPoolExecutor() as executor:
        batches = batched((entry["stem"] for entry in entries), 50, strict=False)
        list(executor.map(partial(cache_patch_features, corpus_directory), batches))
    excluded_datasets = NONCOMMERCIAL_DATASETS if arguments.without_plantseg else ()
    corpus = Corpus(corpus_directory, entries, arguments.without_fold, excluded_datasets)
    initial_weights = arguments.initial_weights and load_file(arguments.initial_weights)
    torch.set_flush_denormal(True)  # faster on a CPU, but it affects the whole process
    fit_network(corpus, run_directory, arguments.steps, initial_weights)
    export_network(run_directory / "weights.safetensors", run_directory / "tissue.onnx")


if __name__ == "__main__":
    main()
