import shutil

import numpy as np
import onnxruntime
import pytest
import torch
from pytorch_lightning import Callback
from support.running import Listener, StopAt, result, train
from support.toys import Shapes, toy

import distq
from distq.storage import checkpoint
from distq.storage.folder import RunFolder


def test_a_batch_gives_each_observations_own_distribution(tmp_path):
    train(tmp_path, f"{toy('Shapes', observations=2)} head=qr steps=60")
    agent, observations = distq.load(tmp_path), [Shapes.OBSERVATIONS[2].sample() for _ in range(3)]
    expected = torch.stack([agent.distribution(one).atoms for one in observations])
    columns = {key: np.stack([one[key] for one in observations]) for key in observations[0]}
    for batch in (observations, columns):
        torch.testing.assert_close(agent.distributions(batch).atoms, expected)


@pytest.mark.parametrize(
    ("overrides", "count"),
    [
        ("head=c51 network.encoder=support.own_parts.Stateful", 10_000),
        (
            "head=fqf head.num_atoms=4 policy=step_cvar network.noisy=true network.dueling=true",
            10_000,
        ),
        (f"{toy('Shapes', observations=2, actions=1)} head=dqn", 100),
        ("env=breakout head=iqn head.num_atoms=4 eval.episodes=1", 5),
    ],
)
def test_onnx_runtime_takes_the_agents_actions(tmp_path, overrides, count):
    train(tmp_path, f"{overrides} steps=60")
    agent, random = distq.load(tmp_path), np.random.default_rng(0)
    agent.export(tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    inputs = {}
    for given, part in zip(session.get_inputs(), agent.spaces.parts, strict=True):
        shape = (count, *given.shape[1:])
        inputs[given.name] = np.float32(
            random.integers(255, size=shape) if part.dtype == "uint8" else random.normal(size=shape)
        )
    action, atoms, probs = session.run(["action", "atoms", "probs"], inputs)
    observations = inputs.get("observation", {name.removeprefix("observation."): inputs[name] for name in inputs})
    z = agent.distributions(observations)
    torch.testing.assert_close((torch.tensor(atoms), torch.tensor(probs)), tuple(z), atol=1e-3, rtol=1e-4)
    scores = z.cvar(0.25) if "cvar" in overrides else z.mean()
    assert np.array_equal(action, [agent.spaces.action(index) for index in scores.argmax(1).tolist()])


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
    train(tmp_path / "qr", f"head=qr network.hidden=[8,8] init={tmp_path}/source steps=5", heard := Listener())
    theirs, ours = (distq.load(tmp_path / name).saved["weights"] for name in ("source", "qr"))
    fresh = {name.rpartition(".")[0] for name in ours if not ours[name].equal(theirs[name])}
    assert fresh - {""} == {"output.values.advantage.output"}
    assert heard.said[0].endswith("start afresh: output.values.advantage.output.")
    assert "none of its layers fits" in train(tmp_path / "wide", f"network.hidden=[9] init={tmp_path}/source")["error"]


@pytest.mark.parametrize("callbacks", [[], [Callback()]])
def test_the_agent_is_the_polyak_average_if_that_acts(tmp_path, callbacks):
    train(tmp_path, "steps=100 agent.target_tau=0.01 agent.act_averaged=true", callbacks=callbacks)
    networks, saved = (
        checkpoint.load(RunFolder(tmp_path).checkpoint)["algorithm"],
        distq.load(tmp_path).saved["weights"],
    )
    assert all(weight.equal(networks[f"target.{name}"]) for name, weight in saved.items())
    assert not all(weight.equal(networks[f"online.{name}"]) for name, weight in saved.items())
