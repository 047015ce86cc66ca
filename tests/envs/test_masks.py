import numpy as np
import onnxruntime
import pytest
from support.rough import rough
from support.running import StopAt, checked, column, outcome, train
from support.toys import toy

import distq
from distq.envs.masks import legal_actions, random_action
from distq.errors import ConfigError

LEARN = "steps=600 agent.gamma=1 agent.train_every=1 agent.lr=0.02 agent.lr_scale.steps=600 eval.epsilon=0.5"


@pytest.mark.parametrize("source", ["info", "observation", "method"])
def test_masks_bind_exploring_acting_and_evaluation(tmp_path, source):
    found = train(tmp_path, f"{toy('Strict', source=source)} env.num_envs=2 eval.epsilon=0.5")
    assert (found["error"], found["eval_return_mean"], set(column(tmp_path, "train/return").values())) == (None, 1, {1})


def test_a_value_that_only_an_illegal_action_has_is_neither_bootstrapped_nor_taken(tmp_path):
    # The free run has learned that the illegal action pays 100, and the masked one starts from its weights.
    overrides = f"{toy('Narrowing')} {LEARN} head=dqn agent.n_step=1"
    assert train(tmp_path / "free", f"{overrides} env.action_mask=false eval.epsilon=0")["eval_return_mean"] == 100
    train(tmp_path / "masked", f"{overrides} init={tmp_path}/free")
    agent = distq.load(tmp_path / "masked")
    assert agent.distribution(0).mean().tolist() == pytest.approx([1, 1], abs=3)  # and not 100
    assert (agent.act(1, mask=[1, 0]), agent.act(1, mask=[False, True])) == (0, 1)
    with pytest.raises(ConfigError, match="mask="):
        agent.act(1)

    agent.export(tmp_path / "policy.onnx")
    inputs = {"observation": np.float32([1, 1]), "mask": np.float32([[1, 0], [0, 1]])}
    assert onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(["action"], inputs)[0].tolist() == [0, 1]


@pytest.mark.parametrize("kwargs", [{}, {"empty": True}, {"alternates": True}])
def test_a_time_limit_with_no_mask_bootstraps_no_illegal_action(tmp_path, kwargs):
    train(tmp_path, f"{rough('NoLastMask', **kwargs)} {LEARN} head=dqn agent.gamma=0.8 agent.target_every=10")
    assert distq.load(tmp_path).distribution([0], action=0).mean().item() == pytest.approx(-5, abs=0.2)


@pytest.mark.parametrize("hands", [1, 2])
def test_under_a_frame_stack_the_newest_mask_binds(tmp_path, hands):
    stack = "env.wrappers=[{_target_:gymnasium.wrappers.FrameStackObservation,stack_size:2}]"
    found = train(tmp_path, f"{rough('OneDoor', hands=hands)} {stack} steps=60")
    assert (found["error"], found["eval_return_mean"]) == (None, 5)
    masks = np.tile(np.eye(4, dtype=np.int8)[[1, 2]], hands)
    assert np.all(distq.load(tmp_path).act({"action_mask": masks}) == 2)


def test_a_loaded_agent_finds_the_mask_in_the_observation(tmp_path):
    train(tmp_path, f"{toy('Narrowing', source='observation')} steps=60")
    agent = distq.load(tmp_path)
    assert [agent.act({"state": 1, "action_mask": np.int8(mask)}) for mask in ([1, 0], [0, 1])] == [0, 1]


@pytest.mark.parametrize("overrides", ["policy=uniform", "target=munchausen head=qr", "head=iqn policy=cvar"])
def test_a_masked_run_resumes_exactly_under_any_policy(tmp_path, overrides):
    overrides = f"{toy('Strict')} {overrides}"
    assert train(tmp_path / "left", overrides)["error"] is None
    train(tmp_path / "cut", overrides, StopAt(151))
    train(tmp_path / "cut", overrides)
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "left")


def test_a_mask_that_only_steps_give_is_refused_and_not_ignored():
    with pytest.raises(ConfigError, match=r"reset\(\) must too"):
        checked(toy("Narrowing", source="steps"))
    with pytest.raises(ConfigError, match="action_mask=true needs"):
        checked("env.action_mask=true")


def test_a_wrapper_that_hides_the_mask_is_refused():
    with pytest.raises(ConfigError, match="hides the observation's action_mask"):
        checked(f"{toy('Narrowing', source='observation')} env.wrappers=[gymnasium.wrappers.FlattenObservation]")


def test_the_finite_presets_ignore_taxis_mask():
    assert (checked("env=taxi").spaces.masked, checked("env=gym env.id=Taxi-v4").spaces.masked) == (False, True)


@pytest.mark.parametrize(
    "mask",
    [
        [1, 0, 0, 1, 1],
        ([1, 0], [0, 1, 1]),
        [[1, 0], [0, 1, 1]],
        [0, 1, 1, 0, 0, 0],
        [[0, 1, 1], [0, 0, 0]],
        ([[0, 1], [1, 0]], [[1, 0, 0], [0, 1, 1]]),  # each entry's mask, stacked
        [[[1, 0, 0], [1, 1, 1]], [[0, 1, 1], [0, 0, 0]]],  # the joint mask, stacked
    ],
)
def test_a_mask_for_each_entry_allows_their_combinations(mask):
    assert legal_actions(mask, (2, 3)).tolist() == [False, True, True, False, False, False]


@pytest.mark.parametrize("mask", [[0, 2, 1], [1, 1], [0, -np.inf, 0], [0, 0, 0], "110"])
def test_what_is_no_mask_is_refused(mask):
    with pytest.raises(ConfigError, match="action mask"):
        legal_actions(mask, (3,))


def test_a_random_action_is_even_over_the_legal_ones():
    assert [random_action(draw, 4, np.array([0, 1, 0, 1])) for draw in (0, 0.49, 0.5, 0.99)] == [1, 1, 3, 3]
