"""The training photos that the `tag` report shows beside a prediction.

They are stored in the tagger's report directory rather than in its file, so that sharing a tagger
discloses no photos or file names.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from leafscout.arrays import FloatArray
from leafscout.errors import LeafscoutError
from leafscout.io.bundles import open_bundle, write_bundle
from leafscout.io.files import compute_file_digest

FORMAT_VERSION = 1
_FILE_NAME = "examples.safetensors"
_BUNDLE_KIND = "list of examples"
_VECTORS_KEY = "gist"
_DIGEST_PATTERN = re.compile("[0-9a-f]{32}")


@dataclass(frozen=True, eq=False)
class TrainingExamples:
    """Each training photo's `file`, `digest` and `given` class, and its global feature vector."""

    photos: pd.DataFrame
    vectors: FloatArray


def get_report_directory(model_path: Path) -> Path:
    """Return the directory beside the tagger file that holds its report and examples."""
    return model_path.with_name(f"{model_path.name}.report")


def save_examples(model_path: Path, examples: TrainingExamples) -> None:
    """Write `examples` for the tagger that is already saved at `model_path`."""
    path = get_report_directory(model_path) / _FILE_NAME
    metadata = {
        "tagger": compute_file_digest(model_path),
        "photos": examples.photos.to_dict("list"),
    }
    write_bundle(path, _BUNDLE_KIND, FORMAT_VERSION, metadata, {_VECTORS_KEY: examples.vectors})


def load_examples(model_path: Path) -> TrainingExamples | None:
    """Return the tagger's examples, or None if they are missing, damaged or another tagger's."""
    path = get_report_directory(model_path) / _FILE_NAME
    try:
        with open_bundle(path, _BUNDLE_KIND, FORMAT_VERSION, "") as (metadata, arrays):
            photos = pd.DataFrame(metadata["photos"], dtype=object)
            has_valid_digests = all(map(_DIGEST_PATTERN.fullmatch, photos["digest"]))
            if has_valid_digests and metadata["tagger"] == compute_file_digest(model_path):
                return TrainingExamples(photos, arrays[_VECTORS_KEY])
            return None
    except LeafscoutError:
        return None
