import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from support.running import algorithm, batch, checked, command, refused_key, result, rows, train

import distq
from distq.envs.observations import extended
from distq.errors import ConfigError

LEARN = (
    "env=catch_up steps=4000 env.num_envs=4 agent.train_every=2 agent.learning_starts=400 agent.epsilon.end=1 "
    "agent.lr=0.005 agent.batch_size=64 agent.lr_scale.steps=4000 network.hidden=[32,32] replay.capacity=4000 "
    "eval.every=0 log.every=0 checkpoint.every=0"
)


@pytest.fixture(scope="module")
def cautious(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cautious") / "run"
    train(folder, f"{LEARN} head=qr policy=cvar policy.alpha=0.5")
    return folder


def second_actions(agent):
    """Return what the agent does after a coin that paid 0, and after one that paid 10."""
    episodes = [agent.episode(), agent.episode()]
    for episode in episodes:
        episode.act(0)
    return [episode.act(1, reward) for episode, reward in zip(episodes, (0, 10), strict=True)]


def test_only_the_unlucky_gamble_and_the_run_knows_that_this_is_the_best(cautious):
    assert second_actions(distq.load(cautious)) == [1, 0]
    metrics = result(cautious)["evaluation"]
    assert [metrics[f"risk/{name}"] for name in ("cvar", "best_cvar", "mean")] == pytest.approx([2.5, 2.5, 6.25])


def test_one_agent_serves_every_alpha(cautious):
    arguments = "run", "policy.alpha=0.05,0.5,1", "eval.episodes=400", "--video-steps=0", "--out=out"
    assert command(cautious.parent, "evaluate", *arguments).code == 0
    table = [(float(row["mean"]), float(row["cvar_10"])) for row in rows(cautious.parent / "out", "risk.csv")]
    assert [mean for mean, _ in table] == pytest.approx([5, 6.25, 7.5], abs=1.2)
    assert (table[0][1], table[2][1] < -15) == (0, True)


@pytest.mark.parametrize("head", ["c51", "qr"])
def test_a_greedy_agent_tracks_the_threshold_with_its_own_z(tmp_path, head):
    train(tmp_path / "run", f"{LEARN} head={head}")
    assert second_actions(distq.load(tmp_path / "run")) == [1, 1]
    ended = command(tmp_path, "evaluate", "run", "policy.alpha=0.4", "--video-steps=0", "--out=out")
    assert '"risk/cvar": 0.625' in (tmp_path / "out/evaluation.json").read_text(), ended.text


@pytest.mark.parametrize(("goal", "actions"), [(10, [1, 0]), (20, [1, 1])])
def test_a_goal_is_gambled_for_only_while_it_is_missed(tmp_path, goal, actions):
    train(tmp_path, f"{LEARN} policy=goal policy.goal={goal}")
    assert second_actions(distq.load(tmp_path))[goal > 10 :] == actions[goal > 10 :]


def test_an_agent_with_a_threshold_acts_only_in_an_episode(cautious):
    with pytest.raises(ConfigError, match=r"agent\.episode\(\)"):
        distq.load(cautious).act(0)


def test_the_exported_model_carries_the_threshold(cautious, tmp_path):
    agent = distq.load(cautious)
    agent.export(tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")

    def step(state, threshold, reward):
        inputs = {"observation": [state] * 2, "threshold": threshold, "reward": reward}
        return session.run(["action", "next_threshold"], {name: np.float32(values) for name, values in inputs.items()})

    episode = agent.episode()
    episode.act(0)
    _, first = step(0, [np.nan] * 2, [0, 0])
    actions, later = step(1, first, [0, 10])
    assert first == pytest.approx([episode.threshold] * 2, abs=0.1)
    assert (actions.tolist(), later) == ([1, 0], pytest.approx(first - [0, 10]))


def test_a_replayed_threshold_moves_by_the_reward_and_the_discount():
    learner = algorithm("policy=cvar")
    learner.target.threshold_range.copy_(torch.tensor([-100.0, 100]))
    replayed = learner.with_thresholds(batch(size=200, reward=[3] * 200))
    now, later = (extended(observation).threshold for observation in (replayed.observation, replayed.next_observation))
    assert later == pytest.approx(((now - 3) / 0.9).clamp(-100, 100), abs=1e-4)
    assert now.std() > 10


def test_an_episode_starts_from_the_goal_and_follows_the_rewards(tmp_path):
    train(tmp_path, "env=trades policy=goal policy.goal=5 agent.gamma=0.5 steps=60")
    episode = distq.load(tmp_path).episode()
    episode.act(0)
    episode.act(1, reward=3000)
    assert episode.threshold == (5 - 3000) / 0.5


def test_iqn_learns_the_tail_that_it_guards(tmp_path):
    results = [train(tmp_path / alpha, f"head=iqn policy=cvar policy.alpha={alpha}") for alpha in ("0.01", "0.1")]
    assert results[0]["weights_sha256"] != results[1]["weights_sha256"]
    _, probs = distq.load(tmp_path / "0.01").distribution(gym.make("CartPole-v1").reset(seed=0)[0], action=0)
    assert float(probs.sum()) == pytest.approx(1)
    assert (probs.cumsum(0) < 0.0101).sum() >= 2


def test_qr_gets_enough_quantiles_unless_too_few_were_typed():
    assert checked("head=qr policy=cvar policy.alpha=0.005").settings.head.num_atoms >= 200
    assert checked("head=qr policy=step_cvar policy.alpha=0.005 head.num_atoms=8").settings.head.num_atoms == 8
    with pytest.raises(ConfigError, match="200"):
        checked("head=qr policy=cvar policy.alpha=0.005 head.num_atoms=51")


@pytest.mark.parametrize(("override", "key"), [("agent.n_step=3", "agent.n_step"), ("target=munchausen", "target")])
def test_targets_that_do_not_suit_a_new_threshold_are_errors(override, key):
    assert refused_key(f"policy=cvar {override}") == key
