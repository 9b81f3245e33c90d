"""Export and erasure of one farmer's data."""

import json

import pytest

from leafscout.errors import LeafscoutError
from leafscout.service.domain import backup, privacy
from leafscout.service.runtime.storage import iterate_stored_names, store_file
from tests.service.cooperative import (
    draw_leaf_jpeg,
    run_pending_jobs,
)
from tests.service.domain.archives import ignore_progress, read_archive


@pytest.mark.slow
def test_an_export_holds_all_of_one_farmer_and_nothing_of_another(
    populated_cooperative, service, tmp_path
):
    path = tmp_path / "farmer.zip"
    assert (
        service.run_command(
            "export-farmer", populated_cooperative.farmer.pk, "--out", path
        ).returncode
        == 0
    )
    members = read_archive(path)
    assert [content for name, content in members.items() if name.startswith("photos/")] == [
        draw_leaf_jpeg()
    ]
    text = b"".join(members.values())
    assert all(
        expected in text for expected in (b"First note", b"First advice", b"First reply", b"copper")
    )
    assert b"Second" not in text
    assert "password" not in json.loads(members["records/user.jsonl"])


@pytest.mark.slow
def test_erasure_leaves_nothing_of_one_farmer_and_all_of_another(
    populated_cooperative, service, tmp_path
):
    store_file(
        f"photos/{populated_cooperative.farmer.pk}/stray", b"First, of an upload that broke off"
    )
    assert (
        service.run_command("erase-farmer", populated_cooperative.farmer.pk, input="n\n").returncode
        == 2
    )
    assert (
        service.run_command("erase-farmer", populated_cooperative.farmer.pk, "--yes").returncode
        == 0
    )
    run_pending_jobs()
    assert populated_cooperative.phone_client.get("/api/me").status_code == 401
    assert {name.split("/")[1] for name in iterate_stored_names()} == {
        str(populated_cooperative.other_farmer.pk)
    }
    backup.write_backup(tmp_path / "after.zip", ignore_progress)
    text = b"".join(read_archive(tmp_path / "after.zip").values())
    assert b"First" not in text.replace(b"First expert", b"")
    assert (
        populated_cooperative.other_phone_client.get("/api/reports").json()["items"][0]["note"]
        == "Second note"
    )
    with pytest.raises(LeafscoutError, match="no farmer"):
        privacy.get_farmer(populated_cooperative.expert.pk)
