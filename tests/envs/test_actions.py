import numpy as np
import onnxruntime
import pytest
from support.rough import rough
from support.running import checked, train

import distq
from distq.errors import ConfigError

LEARN = "head=qr head.num_atoms=5 steps=800 agent.train_every=1 agent.batch_size=32 agent.lr=0.01 eval.every=0"


@pytest.mark.parametrize(
    ("overrides", "best", "tolerance", "dtype"),
    [
        (rough("Dial", high=10, dtype="int64"), 2, 0, np.int64),
        (rough("Dial", high=100_000, dtype="int64"), 20_000, 8000, np.int64),
        (rough("Dial", high=5e6), 1e6, 4e5, np.float32),
        (rough("Dial", high=10) + " env.wrappers=[gymnasium.wrappers.ClipAction] env.time_limit=9", 2, 0.8, np.float32),
    ],
)
def test_a_box_of_any_range_and_dtype_is_learned_and_exported(tmp_path, overrides, best, tolerance, dtype):
    train(tmp_path, f"{overrides} {LEARN}")
    agent = distq.load(tmp_path)
    action = agent.act([0])
    assert (action.dtype, action.tolist()) == (dtype, [pytest.approx(best, abs=tolerance)])
    if dtype is np.int64:
        agent.export(tmp_path / "policy.onnx")
        session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
        (exported,) = session.run(["action"], {"observation": np.float32([[0]])})
        assert (exported.dtype, exported.tolist()) == (dtype, [action.tolist()])


def test_an_actors_integer_action_is_the_nearest_one():
    spaces = checked(rough("Dial", high=10_000, dtype="int32")).spaces
    assert [spaces.action([value]).item() for value in (-1, -0.99985, 1)] == [0, 1, 10_000]


@pytest.mark.parametrize(
    ("overrides", "culprit"),
    [(rough("Dial", high="inf"), "Dial"), (rough("Dial") + " env.wrappers=[support.rough.Squashed]", "Squashed")],
)
def test_unbounded_actions_are_refused_with_the_layer_that_declares_them(overrides, culprit):
    with pytest.raises(ConfigError, match=f"unbounded .* Box of {culprit}"):
        checked(overrides)
