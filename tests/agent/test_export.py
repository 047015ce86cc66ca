import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from support.running import train
from support.toys import toy

import distq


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
    for model_input, part in zip(session.get_inputs(), agent.spaces.parts, strict=True):
        shape = (count, *model_input.shape[1:])
        inputs[model_input.name] = np.float32(
            random.integers(255, size=shape) if part.dtype == "uint8" else random.normal(size=shape)
        )
    action, atoms, probs = session.run(["action", "atoms", "probs"], inputs)
    observations = inputs.get("observation", {name.removeprefix("observation."): inputs[name] for name in inputs})
    z = agent.distributions(observations)
    torch.testing.assert_close((torch.tensor(atoms), torch.tensor(probs)), tuple(z), atol=1e-3, rtol=1e-4)
    scores = z.cvar(0.25) if "cvar" in overrides else z.mean()
    assert np.array_equal(action, [agent.spaces.action(index) for index in scores.argmax(1).tolist()])


def test_timestamps_stay_float64_in_the_exported_model(tmp_path):
    """Float32 has a spacing of 128 at these timestamps, so it would round all of them to one value."""
    times = 1_700_000_000.0 + np.arange(40)
    log = pd.DataFrame({"episode": range(40), "time": times, "action": np.arange(40) % 2, "reward": 1, "terminated": 1})
    log.to_csv(tmp_path / "log.csv", index=False)
    train(tmp_path / "run", f"env=none data=table data.path={tmp_path}/log.csv head=qr head.num_atoms=4 steps=20")
    agent = distq.load(tmp_path / "run")
    agent.export(tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    assert session.get_inputs()[0].type == "tensor(double)"
    (atoms,) = session.run(["atoms"], {"observation": times[:, None]})
    np.testing.assert_allclose(atoms, agent.distributions(times[:, None]).atoms, atol=1e-5)
    assert np.abs(atoms[0] - atoms[-1]).max() > 1e-3
