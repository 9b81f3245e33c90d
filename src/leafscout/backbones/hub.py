"""A network's two files in the Hugging Face hub's local cache."""

import shutil
from pathlib import Path

from leafscout.errors import LeafscoutError
from leafscout.io.files import write_atomically

WEIGHTS_FILE = "model.safetensors"
CONFIG_FILE = "config.json"
_FILE_NAMES = (CONFIG_FILE, WEIGHTS_FILE)


class DownloadError(LeafscoutError):
    """The hub did not supply a file that the local cache lacks."""


def fetch_snapshot(timm_name: str, revision: str | None, *, force: bool = False) -> Path:
    """Return the cache directory of the network's files. Its name is their revision.

    Cached files cause no request, unless `force` is set. Raises `DownloadError`.
    """
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    constants.HF_HUB_DISABLE_TELEMETRY = True  # the caller may have imported it before us
    repository = f"timm/{timm_name}"
    for file_name in _FILE_NAMES:
        path = try_to_load_from_cache(repository, file_name, revision=revision)
        if force or not isinstance(path, str):
            try:
                path = hf_hub_download(
                    repository, file_name, revision=revision, force_download=force
                )
            except Exception as error:  # the client passes on the errors of its HTTP library
                cause = error.strerror if isinstance(error, OSError) else None
                raise DownloadError(cause or type(error).__name__) from error
        directory = Path(path).parent
        revision = directory.name  # so that both files come from one revision
    return directory


def store_snapshot(timm_name: str, revision: str, source_directory: Path) -> None:
    """Copy the network's files from `source_directory` to where `fetch_snapshot` finds them."""
    from huggingface_hub import constants

    repository_directory = Path(constants.HF_HUB_CACHE, f"models--timm--{timm_name}")
    for file_name in _FILE_NAMES:
        with write_atomically(
            repository_directory / "snapshots" / revision / file_name
        ) as temporary_path:
            shutil.copyfile(source_directory / file_name, temporary_path)
