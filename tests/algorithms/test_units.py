"""The same answer in any units, whatever outliers there are."""

import numpy as np
import pytest
import torch
from support.running import algorithm, batch, train

import distq
from distq.heads.support import Bounds, Returns, adaptive_atoms

LEARN = (
    "env=gym steps=1200 env.num_envs=4 network.hidden=[32,32] actor.hidden=[16] agent.lr=5e-3 agent.batch_size=32 "
    "agent.train_every=2 replay.capacity=5000 agent.epsilon.end=0.5 eval.every=0 eval.episodes=1 log.every=0 "
    "checkpoint.every=0"
)
HEADS = ["c51", "qr head.num_atoms=8", "iqn", "fqf", "dqn", "qr head._target_=support.own_parts.Gaussian"]


def learn(path, task, overrides="", **kwargs):
    arguments = " ".join(f"+env.kwargs.{key}={value}" for key, value in kwargs.items())
    ended = train(path, f"{LEARN} env.id=support.cues:{task} {arguments} {overrides}")
    assert ended["status"] == "finished", ended["error"]
    return distq.load(path)


def q_table(agent, unit=1.0, offset=0.0):
    return torch.stack([agent.distribution([offset + cue * unit]).mean() for cue in (0, 1)]).numpy()


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("seed", [0, 1])
def test_each_head_learns_the_same_in_random_units(tmp_path, head, seed):
    rng = np.random.default_rng([seed, HEADS.index(head)])
    reward, unit = 10 ** rng.uniform(*[(-6, -3), (3, 6)][seed]), 10 ** rng.uniform(-6, 6)
    offset = unit * 10 ** rng.uniform(0, 9)
    agent = learn(tmp_path, "Match", f"head={head} seed={seed} env.reward_scale={reward:f}", unit=unit, offset=offset)
    assert q_table(agent, unit, offset) / float(f"{reward:f}") == pytest.approx(np.eye(2), abs=0.06)


@pytest.mark.parametrize(("head", "reward"), [("c51", 1e-6), ("qr head.num_atoms=8", 1e6)])
def test_the_actor_learns_the_same_in_any_units(tmp_path, head, reward):
    overrides = f"head={head} env.reward_scale={reward:f} agent.train_every=1"
    agent = learn(tmp_path, "Dial", overrides, unit=30, offset=1.7e9)
    assert [agent.act([1.7e9 + 30 * cue]).item() for cue in (0, 1)] == pytest.approx([0.2, 0.8], abs=0.06)


@pytest.mark.parametrize("overrides", ["env.id=CartPole-v1 head=qr", "env.id=Pendulum-v1 head=iqn actor.hidden=[8]"])
def test_rewards_times_a_power_of_two_change_only_the_scale(tmp_path, overrides):
    """Such a factor changes no rounding, so every weight is equal. Until the first update, nothing knows the units."""
    overrides = f"env=gym {overrides} agent.epsilon.end=1"
    for name, factor in [("plain", 1), ("large", 2**20)]:
        train(tmp_path / name, f"{overrides} env.reward_scale={factor}")
    plain, large = (distq.load(tmp_path / name).saved["weights"] for name in ("plain", "large"))
    torch.testing.assert_close(large, plain | {"scale": plain["scale"] * 2**20}, atol=0, rtol=0)


def test_a_gap_of_a_few_float32_steps_is_resolved(tmp_path):
    agent = learn(tmp_path, "Match", unit=0.25, offset=1e6, dtype="float32")
    assert q_table(agent, 0.25, 1e6) == pytest.approx(np.eye(2), abs=0.06)


@pytest.mark.parametrize(("chance", "reading"), [(0.005, 1e6), (0.05, -1e30)])
def test_bad_readings_do_not_hide_the_good_ones(tmp_path, chance, reading):
    agent = learn(tmp_path, "Glitch", chance=chance, reading=reading)
    assert q_table(agent) == pytest.approx(np.eye(2), abs=0.06)


def test_weights_from_other_units_take_the_new_ones(tmp_path):
    learn(tmp_path / "source", "Match", "head=qr", unit=1000)
    agent = learn(tmp_path / "next", "Match", f"head=qr init={tmp_path}/source env.reward_scale=1e-4 steps=300")
    assert q_table(agent) / 1e-4 == pytest.approx(np.eye(2), abs=0.15)


@pytest.mark.parametrize("head", ["c51", "qr head.num_atoms=8"])
def test_a_ruinous_action_does_not_blur_the_others(tmp_path, head):
    q = q_table(learn(tmp_path, "Ruin", f"head={head}", chance=1))
    assert q[:, :2] == pytest.approx(np.eye(2), abs=0.1)
    assert (q[:, 2] < -10).all()


def test_a_gamble_that_ruins_once_in_200_is_declined(tmp_path):
    q = q_table(learn(tmp_path, "Ruin", "steps=5000 agent.epsilon.end=1 agent.train_every=4", chance=0.005))
    assert q[:, :2] == pytest.approx(np.eye(2), abs=0.06)
    assert -20_000 < q[:, 2].mean() < -1000  # its true mean is −4,998, and about 8 ruins were seen


def test_automatic_atoms_narrow_and_never_clip():
    usual, grid = np.linspace(-10, 0, 500), torch.linspace(-1000, 0, 51)
    for _ in range(20):
        grid = adaptive_atoms(51, Returns(Bounds(-1000, 0), Bounds(-1000, 0), usual), grid)
        assert grid[0] <= -1000 < 0 <= grid[-1]
        assert (grid.diff() > 0).all()
    assert ((grid > -11) & (grid < 1)).sum() >= 43
    for _ in range(20):
        grid = adaptive_atoms(51, Returns(Bounds(-1000, 0), Bounds(-10, 0), usual), grid)
    assert grid[0] > -12


@pytest.mark.parametrize("head", ["qr network.dueling=true", "iqn network.noisy=true", "fqf", "dqn"])
def test_z_stays_put_when_the_scale_moves(head):
    agent, observation = algorithm(f"head={head}"), batch().observation
    before = [agent.head.z(network(observation)) for network in (agent.online, agent.target)]
    agent.scaling.move_scale(300, is_first=False)
    assert agent.online.scale == 300
    torch.testing.assert_close([agent.head.z(network(observation)) for network in (agent.online, agent.target)], before)


def test_the_scale_of_another_head_moves_gradually():
    agent = algorithm("head=qr head._target_=support.own_parts.Gaussian")
    agent.scaling.move_scale(300, is_first=False)
    assert agent.online.scale == pytest.approx(1.05)


@pytest.mark.parametrize("head", ["qr", "fqf", "dqn"])
def test_kappa_is_in_real_units(head):
    losses = []
    for scale in (1, 64):
        agent = algorithm(f"head={head} head.kappa=2")
        for network in (agent.online, agent.target):
            network.set_scale(scale, keeps_z=True)
        agent.update(batch(reward=[1, 5]))
        losses.append(agent.metrics.means()["train/loss"] * scale)
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)


def test_logits_are_not_carried_to_other_atoms(tmp_path):
    train(tmp_path / "source")
    ended = train(tmp_path / "wider", f"init={tmp_path}/source support.v_max=500 steps=5")
    assert ended["init"]["fresh_layers"] == ["output.values.advantage.output"]


def test_weights_follow_a_dicts_keys_in_any_order(tmp_path):
    learn(tmp_path / "source", "TwoKeys")
    agent = learn(tmp_path / "flipped", "TwoKeys", f"init={tmp_path}/source steps=8", flip=True)
    assert [agent.act({"goal": [cue], "noise": [1 - cue]}) for cue in (0, 1)] == [0, 1]
