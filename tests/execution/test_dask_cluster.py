"""Batches on a real Dask scheduler, and photos in an object store."""

import os
import pathlib
import pickle
import signal
import subprocess
import sys
from functools import partial

import boto3
import dask
import distributed
import fsspec
import pandas as pd
import pytest
from moto.server import ThreadedMotoServer
from PIL import Image

from leafscout import LeafscoutError, measure_severity, tag_photos, teach_profile
from leafscout.execution import dask_cluster, tasks
from leafscout.execution.worker_pool import WorkerPool
from leafscout.io.photos.discovery import PhotoFile
from leafscout.io.photos.remote import RemotePhoto, find_remote_photos
from leafscout.severity import photo_task
from tests.support.commands import run_command
from tests.support.drawing import save_leaf
from tests.support.environment import STORED_TAGGERS_DIRECTORY
from tests.support.tasks import crash_on_photo

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def photo_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photos")
    for index in range(20):
        save_leaf(directory / f"plot {index % 2}/{index}.JPG", 3 * index, seed=index)
    (directory / "empty.jpg").touch()
    return directory


@pytest.fixture(scope="module")
def expected_result(photo_directory):
    return measure_severity(photo_directory, workers=1)


@pytest.fixture(scope="module")
def bucket(photo_directory):
    """Yield a local S3 bucket with the photos, and files to ignore, under ``s3://farm/trial``."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "test")
        s3_bucket = boto3.resource("s3").create_bucket(Bucket="farm")
        for path in photo_directory.glob("**/*.*"):
            s3_bucket.upload_file(str(path), f"trial/{path.relative_to(photo_directory)}")
        output_keys = ("masks/a.png", "masks/.leafscout-output")
        for key in (
            "notes.txt",
            "._a.jpg",
            "__MACOSX/a.jpg",
            "a\\..\\..\\..\\up.jpg",
            *output_keys,
        ):
            s3_bucket.put_object(Key=f"trial/{key}", Body=b"x")
        yield s3_bucket
    server.stop()


@pytest.fixture(scope="module")
def client(bucket, tmp_path_factory):
    """Yield the client of a scheduler with two worker processes, which nothing restarts."""
    directory = tmp_path_factory.mktemp("dask")
    scheduler_file = directory / "scheduler.json"
    common_options = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", scheduler_file]
    scheduler_arguments = ["scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0"]
    worker_arguments = ["worker", "--no-nanny", "--nthreads", "1"]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *arguments, *common_options], cwd=directory)
        for arguments in (scheduler_arguments, worker_arguments, worker_arguments)
    ]
    try:
        with distributed.Client(
            scheduler_file=scheduler_file, set_as_default=False, timeout=60
        ) as client:
            client.wait_for_workers(2, timeout=60)
            yield client
    finally:
        for process in processes:
            process.kill()
            process.wait()


def read_tag_outputs(directory):
    paths = [directory / "tags.csv", *directory.glob("thumbnails/*.jpg")]
    return {path.name: path.read_bytes() for path in paths}


def test_tags_and_thumbnails_from_a_bucket_equal_local_ones(
    client, photo_directory, tmp_path, monkeypatch
):
    model = STORED_TAGGERS_DIRECTORY / "first.tagger"
    monkeypatch.setenv("LEAFSCOUT_CACHE", str(tmp_path / "remote-cache"))
    options = ["--model", model, "--out", tmp_path / "remote"]
    source = "s3://farm/trial/plot 0"
    result = run_command("tag", source, *options, "--scheduler", client.scheduler.address)
    assert result.exit_code == 0
    monkeypatch.setenv("LEAFSCOUT_CACHE", str(tmp_path / "local-cache"))
    tag_photos(photo_directory / "plot 0", model, tmp_path / "local", workers=1)
    expected = read_tag_outputs(tmp_path / "local")
    assert len(expected) == 11
    assert read_tag_outputs(tmp_path / "remote") == expected


def test_a_worker_with_another_algorithm_version_is_refused(client, photo_directory, monkeypatch):
    monkeypatch.setattr(photo_task, "ALGORITHM_VERSION", "other")
    monkeypatch.setattr(dask_cluster, "get_code_version", dask_cluster.get_code_version.__wrapped__)
    with pytest.raises(LeafscoutError, match="another release"):
        measure_severity(photo_directory, scheduler=client.scheduler.address)


def test_a_worker_killed_midway_loses_nothing(client, expected_result, tmp_path):
    worker_pid = min(client.run(os.getpid).values())

    def kill_worker(completed, _):
        if completed == 4:
            os.kill(worker_pid, signal.SIGKILL)

    scheduler = client.scheduler.address
    result = measure_severity(
        "s3://farm/trial/", tmp_path, scheduler=scheduler, progress=kill_worker
    )
    assert len(client.nthreads()) == 1
    pd.testing.assert_frame_equal(result.photos, expected_result.photos)
    pd.testing.assert_frame_equal(result.leaves, expected_result.leaves)
    assert all(
        (result.mask(file) == expected_result.mask(file)).all()
        for file in expected_result.leaves["file"]
    )


def test_only_changed_objects_are_fetched_again(bucket, photo_directory, tmp_path, monkeypatch):
    download_photo = tasks.download_photo
    downloaded_names = []

    def record_download(photo):
        downloaded_names.append(photo.name)
        return download_photo(photo)

    monkeypatch.setattr(tasks, "download_photo", record_download)
    for name in "ab":
        bucket.upload_file(str(photo_directory / "plot 0/2.JPG"), f"again/{name}.jpg")
    measure_severity("s3://farm/again", tmp_path)
    bucket.upload_file(str(photo_directory / "plot 0/8.JPG"), "again/b.jpg")
    table = measure_severity("s3://farm/again", tmp_path).photos
    assert downloaded_names == ["a.jpg", "b.jpg", "b.jpg"]
    assert table["severity_percent"].tolist() == pytest.approx([6, 24], abs=2)


def test_each_page_of_a_remote_tiff_is_measured_and_unsupported_files_are_listed(
    bucket, photo_directory, tmp_path, caplog
):
    first, second = (Image.open(photo_directory / f"plot 0/{index}.JPG") for index in (2, 8))
    first.save(tmp_path / "scan.tif", save_all=True, append_images=[second])
    bucket.upload_file(str(tmp_path / "scan.tif"), "pages/scan.tif")
    bucket.put_object(Key="pages/stack.czi", Body=b"x")
    for _ in range(2):  # the second run reads the caches
        table = measure_severity("s3://farm/pages", tmp_path / "out").photos
        assert table["file"].tolist() == ["scan.tif#1", "scan.tif#2"]
        assert table["severity_percent"].tolist() == pytest.approx([6, 24], abs=2)
    assert "stack.czi" in caplog.text


def test_remote_photos_are_named_from_their_common_parent(bucket):
    names = [
        p.name
        for p in find_remote_photos(["s3://farm/trial/plot 0/0.JPG", "s3://farm/trial/plot 1"])
    ]
    assert names[:2] == ["plot 0/0.JPG", "plot 1/1.JPG"]
    assert [photo.name for photo in find_remote_photos(["s3://farm/trial/empty.jpg"])] == [
        "empty.jpg"
    ]


def test_a_missing_or_oversized_object_gets_a_reason(bucket):
    photo = find_remote_photos(["s3://farm/trial/empty.jpg"])[0]
    missing = RemotePhoto("a", photo.path, photo.filesystem, "farm/gone.jpg", 1, "")
    oversized = RemotePhoto("b", photo.path, photo.filesystem, photo.key, 3 * 10**9, "")
    records = WorkerPool(1).run(
        lambda _: {"status": "ok"}, [missing, oversized], photos_per_worker=1
    )
    assert [record["status"] for _, record in records] == ["unreadable", "too_large"]


def test_the_error_for_an_invalid_address_names_its_cause(bucket, photo_directory, tmp_path):
    for source, message in [
        ("s3://farm/nothing", "No photos"),
        ("s3://fram/trial", "bucket or directory of s3://fram/trial does not exist"),
        ("s3://fram", "bucket or directory of s3://fram does not exist"),
        ("nostore://user:secret@farm/a", r"Cannot list nostore://farm/a"),
        (["s3://farm/trial", photo_directory], "not together with local"),
    ]:
        with pytest.raises(LeafscoutError, match=message):
            measure_severity(source)
    with pytest.raises(LeafscoutError, match="Copy the photos"):
        teach_profile("s3://farm/trial", tmp_path / "profile.json", masks=tmp_path)
    with pytest.raises(LeafscoutError, match="Cannot reach the scheduler"):
        measure_severity(photo_directory, scheduler="nothing://127.0.0.1:0")


def test_a_mistyped_bucket_exits_with_2(bucket, tmp_path):
    result = run_command("severity", "s3://fram/trial", "--out", tmp_path)
    assert result.exit_code == 2
    assert "does not exist" in result.output


def test_no_secret_in_an_address_reaches_a_message_or_a_name(monkeypatch):
    class UrlFileSystem(fsspec.AbstractFileSystem):
        """Keys are whole addresses, as in fsspec's own for HTTP."""

        def find(self, path, **_):
            if "refused" in path:
                raise OSError(f"403 for {path}")
            return {} if "empty" in path else {path: {"size": 1}}

    monkeypatch.setattr(fsspec, "url_to_fs", lambda address: (UrlFileSystem(), address))
    format_url = "https://ann:secret@{}.test/{}.jpg?signature=secret".format
    for name in ("refused", "empty"):
        with pytest.raises(LeafscoutError, match=f"https://a.test/{name}.jpg") as error_info:
            find_remote_photos([format_url("a", name)])
        assert "secret" not in str(error_info.value)
    remote_photos = find_remote_photos([format_url("a", "leaf"), format_url("b", "leaf")])
    assert [photo.name for photo in remote_photos] == ["a.test/leaf.jpg", "b.test/leaf.jpg"]
    with pytest.raises(LeafscoutError, match="Two addresses"):
        find_remote_photos([format_url("a", "leaf"), format_url("a", "leaf") + "2"])


def test_a_scheduler_with_no_workers_times_out(photo_directory, monkeypatch):
    monkeypatch.setattr(dask_cluster, "NO_WORKER_TIMEOUT_SECONDS", 0)
    empty_cluster = distributed.LocalCluster(n_workers=0, dashboard_address="127.0.0.1:0")
    with empty_cluster, pytest.raises(LeafscoutError, match="dask worker"):
        measure_severity(photo_directory, scheduler=empty_cluster.scheduler_address)


def test_a_photo_that_kills_its_worker_fails_alone(tmp_path):
    task = partial(crash_on_photo, name="2")
    config = {
        "distributed.scheduler.allowed-failures": 0,
        "distributed.deploy.lost-worker-timeout": "10m",  # a slow restart must not drop the worker
    }
    files = [PhotoFile(str(index), tmp_path) for index in range(40)]
    with (
        dask.config.set(config),
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, dashboard_address="127.0.0.1:0"
        ) as cluster,
    ):
        records = list(
            WorkerPool(scheduler=cluster.scheduler_address).run(task, files, photos_per_worker=5)
        )
    assert len(records) == len(dict(records)) == 40
    assert [photo.name for photo, record in records if record["status"] != "ok"] == ["2"]


def test_a_path_from_another_platform_loads_on_a_worker():
    foreign_class = pathlib.PosixPath if os.name == "nt" else pathlib.WindowsPath
    foreign_path = object.__new__(foreign_class)  # its own __new__ refuses this platform
    foreign_path.__init__("plot 1", "a.jpg")
    with pytest.raises(pathlib.UnsupportedOperation):
        pickle.loads(pickle.dumps(foreign_path))
    photo = pickle.loads(dask_cluster.serialize_portably(PhotoFile("a.jpg", foreign_path)))
    assert photo.path == pathlib.Path("plot 1", "a.jpg")
