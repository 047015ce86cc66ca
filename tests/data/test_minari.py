import gymnasium as gym
import minari
import numpy as np
import pytest
from support.running import command, refused_key, train

import distq
from distq.analysis.evaluation.play import play
from distq.analysis.evaluation.recording import check_free, record
from distq.data.minari import Minari
from distq.errors import ConfigError


class Static(gym.Env):
    """Three screens of noise, which JPEG would blur."""

    self_contained = True
    observation_space, action_space = gym.spaces.Box(0, 255, (40, 40, 3), np.uint8), gym.spaces.Discrete(2)
    SCREENS = np.random.default_rng(0).integers(256, size=(3, 40, 40, 3), dtype=np.uint8)

    def reset(self, seed=None, options=None):
        self.time = 0
        return self.SCREENS[0], {}

    def step(self, action):
        self.time += 1
        return self.SCREENS[self.time], 0.1, self.time == 2, False, {}


gym.register("Static-v0", Static)


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))


def recorded(folder, keys):
    train(folder, f"{keys} steps=4 eval.every=0 eval.max_steps=40")
    agent = distq.load(folder)
    record(agent, play(agent, 2, 0, keeps_steps=True), "mine-v0")
    return minari.load_dataset("mine-v0")


def test_recorded_episodes_are_the_environment_s_and_can_be_learned_from(tmp_path):
    train(tmp_path / "run", "steps=4")
    ended = command(tmp_path / "run", "evaluate", ".", "--record", "cartpole/mine-v0", "--video-steps", 0)
    assert ended.code == 0, ended.text
    dataset = minari.load_dataset("cartpole/mine-v0")
    env, episode = dataset.recover_environment(), dataset[0]
    env.reset()
    env.unwrapped.state = episode.observations[0].astype(float)
    observations, rewards, terminations, *_ = zip(*map(env.step, episode.actions), strict=True)
    np.testing.assert_allclose(observations, episode.observations[1:], atol=1e-4)
    assert (list(rewards), list(terminations)) == (episode.rewards.tolist(), episode.terminations.tolist())

    log = Minari(id="cartpole/mine-v0").read(None)
    assert (len(log.starts), log.reward.sum()) == (30, dataset.total_steps)
    assert train(tmp_path / "offline", "env=none data=minari data.id=cartpole/mine-v0 steps=10")["updates"] == 10
    assert refused_key("env=acrobot data=minari data.id=cartpole/mine-v0") == "data.id"
    with pytest.raises(ConfigError, match="exists already"):
        check_free("cartpole/mine-v0")


def test_images_lose_nothing(tmp_path):
    dataset = recorded(tmp_path / "run", "env=gym env.id=Static-v0")
    assert np.array_equal(dataset[0].observations, Static.SCREENS)
    assert np.array_equal(Minari(id="mine-v0").read(None).frames[:3].ravel(), Static.SCREENS.ravel())


def test_a_finite_horizon_is_recorded_as_a_truncation_and_read_as_the_end(tmp_path):
    episode = recorded(tmp_path / "run", "env=inventory")[0]
    assert (episode.truncations.nonzero()[0].tolist(), episode.terminations.any()) == ([29], False)
    assert episode.observations["stock"][0].tolist() == [4, 3]
    assert Minari(id="mine-v0").read(distq.load(tmp_path / "run").spaces).terminal.nonzero()[0].tolist() == [29, 59]


def test_masks_are_recorded(tmp_path):
    dataset = recorded(tmp_path / "run", "env=taxi env.action_mask=true")
    taxi, episode = dataset.recover_environment().unwrapped, dataset[0]
    assert np.array_equal(episode.infos["action_mask"][0], taxi.action_mask(episode.observations[0]))
    assert Minari(id="mine-v0").read(None).has_masks


@pytest.mark.parametrize("name", ["mine", "../mine-v0", "my data-v0", ""])
def test_an_id_that_minari_would_not_take_is_an_error(name):
    with pytest.raises(ConfigError, match="an id has a name and a version"):
        check_free(name)


def test_a_missing_dataset_is_named():
    assert refused_key("env=none data=minari data.id=missing-v0") == "data.id"
