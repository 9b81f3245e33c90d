"""The training command's steps, on a corpus of a few synthetic leaves."""

import json

import numpy as np
import pytest

pytestmark = pytest.mark.slow


def test_training_resumes_and_exports_a_model_that_leafscout_runs(tmp_path, monkeypatch, capsys):
    from leafscout.backbones.sessions import open_session
    from leafscout.severity.network import inference
    from tools.tissue_network import corpus, fitting, scenes
    from tools.tissue_network.export import export_network

    monkeypatch.setattr(corpus, "SOURCES", ())
    monkeypatch.setattr(corpus, "_DRAWN_COUNT", 2)
    monkeypatch.setattr(corpus, "_COMPOSED_COUNT", 2)
    monkeypatch.setitem(fitting._BATCH_SIZES, "cpu", 2)
    # The corpus has no backdrops or objects, so drawn leaves serve in every role.
    monkeypatch.setattr(scenes.Corpus, "choose_index", lambda self, role, rng: 0)
    monkeypatch.setattr(scenes.SceneGenerator, "compose_scene", scenes.SceneGenerator.repaint_photo)
    monkeypatch.setattr(scenes.SceneGenerator, "_add_object", lambda self, scene: None)
    corpus.build_corpus(tmp_path, tmp_path)
    entries = json.loads((tmp_path / corpus.INDEX_FILE).read_text())
    corpus.cache_patch_features(tmp_path, [entries[0]["stem"]])
    capsys.readouterr()
    for step_count in (2, 2, 3):
        fitting.fit_network(scenes.Corpus(tmp_path, entries), tmp_path / "run", step_count)
    reports = [line.split(",")[0] for line in capsys.readouterr().out.splitlines()]
    assert reports == ["step 2", "step 3"]

    export_network(tmp_path / "run" / "weights.safetensors", tmp_path / "tissue.onnx")
    monkeypatch.setattr(inference, "_load_session", lambda: open_session(tmp_path / "tissue.onnx"))
    output = inference.run_network(np.zeros((48, 160, 3), np.uint8), None, np.ones(3, np.float32))
    assert output.logits.shape == (12, 24, 80)
    assert np.isfinite(output.logits).all()
