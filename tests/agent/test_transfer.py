import shutil

import torch
from support.running import Listener, StopAt, result, train

import distq


def test_init_starts_from_another_runs_weights_and_grid_and_needs_them_only_once(tmp_path):
    train(tmp_path / "source", "support=auto")
    source, overrides = distq.load(tmp_path / "source"), f"support=auto init={tmp_path}/source seed=1"
    train(tmp_path / "tuned", overrides, StopAt(5))
    shutil.rmtree(tmp_path / "source")
    torch.testing.assert_close(distq.load(tmp_path / "tuned").distribution([0] * 4), source.distribution([0] * 4))
    assert train(tmp_path / "tuned", overrides)["updates"] == 65
    assert result(tmp_path / "tuned")["init"] == {"sha256": source.saved["sha256"], "step": 300, "fresh_layers": []}
    assert "give a run's folder" in train(tmp_path / "other", overrides)["error"]


def test_init_takes_the_layers_that_fit_and_never_logits_for_quantiles(tmp_path):
    train(tmp_path / "source", "network.hidden=[8,8]")
    train(tmp_path / "qr", f"head=qr network.hidden=[8,8] init={tmp_path}/source steps=5", listener := Listener())
    source, weights = (distq.load(tmp_path / name).saved["weights"] for name in ("source", "qr"))
    fresh = {name.rpartition(".")[0] for name in weights if not weights[name].equal(source[name])}
    assert fresh - {""} == {"output.values.advantage.output"}
    assert listener.said[0].endswith("start afresh: output.values.advantage.output.")
    assert "none of its layers fits" in train(tmp_path / "wide", f"network.hidden=[9] init={tmp_path}/source")["error"]
