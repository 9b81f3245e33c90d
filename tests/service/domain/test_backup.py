"""Backup and restore."""

from pathlib import Path

import pytest

from leafscout.errors import LeafscoutError
from leafscout.service.domain import backup, privacy
from leafscout.service.models import User
from tests.service.cooperative import (
    create_browser_client,
    draw_leaf_jpeg,
    reset_service,
    run_pending_jobs,
)
from tests.service.domain.archives import ignore_progress, read_archive

RELEASED_BACKUP = Path(__file__).parents[1] / "backup-1.zip"


def test_a_backup_keeps_a_file_that_appears_while_it_is_written(cooperative, tmp_path):
    cooperative.submit_report(draw_leaf_jpeg())
    path = tmp_path / "backup.zip"
    with pytest.raises(LeafscoutError, match="exists"):
        backup.write_backup(path, lambda *_: path.write_text("the user's"))
    assert path.read_text() == "the user's"


@pytest.mark.slow
def test_restore_keeps_a_users_file_named_secret(second_service):
    second_service.data_directory.mkdir()
    (second_service.data_directory / "secret").write_text("the user's")
    result = second_service.run_command("restore", RELEASED_BACKUP)
    assert result.returncode == 2
    assert "did not write" in result.stderr
    assert (second_service.data_directory / "secret").read_text() == "the user's"


@pytest.mark.slow
def test_a_backup_restores_whole_and_never_over_data(
    populated_cooperative, service, second_service, tmp_path
):
    first = tmp_path / "first.zip"
    second = tmp_path / "second.zip"
    assert service.run_command("backup", "--out", first).returncode == 0
    assert second_service.run_command("restore", first).returncode == 0
    assert second_service.run_command("backup", "--out", second).returncode == 0
    assert read_archive(first) == read_archive(second)
    for table in ("localname", "outbreakplot", "notificationaddress", "notification"):
        assert read_archive(second)[f"records/{table}.jsonl"]
    assert sum(name.startswith("photos/") for name in read_archive(first)) == 8
    with pytest.raises(LeafscoutError, match="not empty"):
        backup.restore_backup(first, ignore_progress)
    with pytest.raises(LeafscoutError, match="exists"):
        backup.write_backup(first, ignore_progress)


@pytest.mark.slow
def test_a_restored_service_keeps_jobs_tokens_and_sessions(cooperative, tmp_path):
    pending_report = cooperative.submit_report(draw_leaf_jpeg(), key="same")
    backup.write_backup(path := tmp_path / "backup.zip", ignore_progress)
    reset_service()
    content = path.read_bytes()
    for damaged in (
        content[:-100],
        content[:44] + b"\xff" + content[45:],
    ):  # the first compressed byte
        (copy := tmp_path / "copy.zip").write_bytes(damaged)
        with pytest.raises(LeafscoutError, match="damaged"):
            backup.restore_backup(copy, ignore_progress)
    backup.restore_backup(path, ignore_progress)
    run_pending_jobs()
    assert cooperative.post_report(draw_leaf_jpeg(), key="same").json()["status"] == "done"
    assert cooperative.submit_report(note="New").pk > pending_report.pk
    assert cooperative.expert_client.get("/queue/").status_code == 200


def test_a_backup_of_the_first_format_still_restores(service):
    backup.restore_backup(RELEASED_BACKUP, ignore_progress)
    run_pending_jobs()
    farmer = create_browser_client(User.objects.get(name="First farmer"))
    [advisory] = farmer.get("/api/advisories").json()["items"]
    assert [message["text"] for message in (advisory, *advisory["replies"])] == [
        "First advice",
        "First reply",
    ]
    report = farmer.get(f"/api/reports/{advisory['report_id']}").json()
    assert report["problem"] == "rust"
    assert round(report["severity_percent"]) == 10
    assert farmer.get(report["photos"][0]["pictures"]["overlay"]).status_code == 200


def test_no_command_works_on_a_storage_that_lacks_the_photos(cooperative, service, tmp_path):
    missing_name, remaining_name = (
        cooperative.submit_report(draw_leaf_jpeg(seed=seed)).photos.get().file for seed in (0, 1)
    )
    (service.data_directory / "files" / missing_name).unlink()
    assert backup.write_backup(tmp_path / "partly.zip", ignore_progress) == [missing_name]
    (service.data_directory / "files" / remaining_name).unlink()
    with pytest.raises(LeafscoutError, match="photos are not here"):
        backup.write_backup(tmp_path / "none.zip", ignore_progress)
    with pytest.raises(LeafscoutError, match="photos are not here"):
        privacy.erase_farmer(cooperative.farmer)
