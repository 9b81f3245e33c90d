"""Export and download of the ONNX files for phones."""

import hashlib
import shutil

import onnx
import pytest
from django.conf import settings

from leafscout import LeafscoutError
from leafscout.service.app import graphs
from leafscout.service.domain import taggers
from leafscout.tagging import onnx_models
from tests.service.live import wait_until
from tests.support.environment import STORED_TAGGERS_DIRECTORY


@pytest.mark.slow
def test_graphs_are_made_by_another_process_while_requests_are_answered(cooperative):
    shutil.rmtree(settings.DATA_DIRECTORY / "graphs", ignore_errors=True)
    assert cooperative.phone_client.get("/api/graphs").status_code == 202
    manifest = wait_until(graphs.load_manifest)
    assert cooperative.phone_client.get("/api/graphs").json()["tagger"] is None
    assert cooperative.phone_client.get("/api/overview").json()["graphs"] == manifest["edition"]
    [digest] = manifest["checks"]["parts"]
    part = cooperative.phone_client.get(f"/api/graphs/{digest}").content
    assert hashlib.sha256(part).hexdigest() == digest
    assert [output.name for output in onnx.load_from_string(part).graph.output] == [
        "blurred",
        "dark",
    ]
    assert cooperative.phone_client.get(f"/api/graphs/{'0' * 64}").status_code == 404
    assert cooperative.phone_client.get("/api/graphs/secret").status_code == 422


@pytest.mark.slow
def test_severity_graph_shares_its_parts_with_the_tagger_network(cooperative):
    taggers.import_tagger(STORED_TAGGERS_DIRECTORY / "first.tagger")
    graphs.export_graphs()
    manifest = cooperative.phone_client.get("/api/graphs").json()
    extra_digests = set(manifest["severity"]["parts"]) - set(manifest["tagger"]["network"]["parts"])
    assert 0 < sum(len(graphs.read_compressed_part(digest)) for digest in extra_digests) < 5e6


def test_checks_are_served_until_the_severity_graph_can_be_built(cooperative, monkeypatch):
    def fail_download():
        raise LeafscoutError("Cannot download.")

    export_starts = []
    monkeypatch.setattr(graphs, "_start_export", lambda: export_starts.append(True))
    monkeypatch.setattr(onnx_models, "build_severity_model", fail_download)
    shutil.rmtree(settings.DATA_DIRECTORY / "graphs", ignore_errors=True)
    with pytest.raises(LeafscoutError):
        graphs.export_graphs()
    manifest = cooperative.phone_client.get("/api/graphs").json()
    assert manifest["checks"]["parts"]
    assert manifest["severity"] is None
    assert manifest["edition"] != cooperative.phone_client.get("/api/overview").json()["graphs"]
    assert export_starts
