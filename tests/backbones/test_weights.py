"""Locating weights, installing them with no access to the hub, and replacing damaged ones."""

import shutil

import huggingface_hub.constants
import pytest

from leafscout import LeafscoutError
from leafscout.backbones.weights import WEIGHTS_FILE, find_backbone, resolve_backbone_reference
from tests.support.backbones import save_random_network
from tests.support.commands import run_command


def refuse_download(*_, **__):
    raise ConnectionError


@pytest.fixture
def original():
    return find_backbone("dinov2-s")


@pytest.fixture
def copied_directory(original, tmp_path, monkeypatch):
    """Return a copy of the default network's files, with no hub and an empty hub cache."""
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse_download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    return shutil.copytree(original.directory, tmp_path / "copied")


def corrupt_weights(directory):
    with (directory / WEIGHTS_FILE).open("r+b") as file:
        file.seek(10**6)
        file.write(bytes(4096))


def test_installed_weights_are_found_by_name_and_by_reference(original, copied_directory):
    with pytest.raises(LeafscoutError, match="leafscout install-weights"):
        find_backbone("dinov2-s")
    assert run_command("install-weights", copied_directory).exit_code == 0
    shutil.rmtree(copied_directory)
    assert find_backbone("dinov2-s").reference == original.reference
    assert (
        resolve_backbone_reference(original.reference, None, "a.tagger").directory
        != original.directory
    )


def test_damaged_or_missing_files_are_not_installed(copied_directory, tmp_path):
    corrupt_weights(copied_directory)
    for directory, message in [(copied_directory, "are damaged"), (tmp_path, "config.json")]:
        result = run_command("install-weights", directory)
        assert result.exit_code == 2
        assert message in result.output
    assert not (tmp_path / "hub").exists()


def test_damaged_cached_weights_are_downloaded_again(original, copied_directory, monkeypatch):
    run_command("install-weights", copied_directory)
    cached_directory = find_backbone("dinov2-s").directory
    corrupt_weights(cached_directory)
    with pytest.raises(LeafscoutError, match="to replace its damaged copy"):
        find_backbone("dinov2-s")

    def download_file(_, file_name, *, revision, force_download):
        assert force_download
        return shutil.copy(copied_directory / file_name, cached_directory)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download_file)
    assert find_backbone("dinov2-s").reference == original.reference


@pytest.mark.network
def test_a_timm_name_and_its_short_name_are_one_network():
    assert find_backbone("MobileNetV3") == find_backbone("mobilenetv3_large_100.ra_in1k")
    assert find_backbone("mobilenetv3_large_100").directory.parents[1].name.endswith("ra_in1k")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet-51", "resnet50.no_such_tag", "", "a:b/c"])
def test_the_error_for_an_unknown_backbone_lists_the_known_ones(name):
    with pytest.raises(LeafscoutError, match=r"dinov2-s|timm network"):
        find_backbone(name)


def test_offline_only_cached_weights_load(original, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse_download)
    assert find_backbone("dinov2-s") == original
    with pytest.raises(LeafscoutError, match="give it as --backbone"):
        find_backbone("dinov2-s", "0" * 40)


@pytest.mark.slow
def test_moved_weights_are_accepted_and_changed_ones_refused(tmp_path):
    reference = find_backbone(save_random_network(tmp_path / "old", "test_resnet")).reference
    new_directory = shutil.move(tmp_path / "old", tmp_path / "new")
    with pytest.raises(LeafscoutError, match="new location"):
        resolve_backbone_reference(reference, None, "a.tagger")
    moved_backbone = resolve_backbone_reference(reference, new_directory, "a.tagger")
    assert moved_backbone.fingerprint == reference["fingerprint"]
    save_random_network(new_directory, "test_resnet")
    with pytest.raises(LeafscoutError, match="other weights"):
        resolve_backbone_reference(reference, new_directory, "a.tagger")
