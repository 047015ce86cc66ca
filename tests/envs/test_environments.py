from contextlib import contextmanager

import numpy as np
import pytest
from support.running import checked, column, train
from support.toys import Lives, Shapes, toy

import distq
from distq.envs.atari import Atari
from distq.envs.base import forget_environments
from distq.errors import ConfigError


@contextmanager
def game(overrides):
    found = checked(overrides)
    with found.settings.env.open(spaces=found.spaces) as (env,):
        yield env


def test_a_score_is_unclipped_and_covers_all_lives():
    class TwoLives(Atari):
        def make(self, render=False):
            return Lives()

    with TwoLives(game="pong", workers=0).open() as (env,):
        env.call("reset", 0)
        steps = [env.call("step", 0) for _ in range(3)]
    assert [(step.reward, step.terminal, step.done) for step in steps] == [(1, 0, 0), (1, 1, 0), (1, 1, 1)]
    assert steps[-1].score == 12


@pytest.mark.parametrize(("protocol", "zero_discounts"), [("classic", 5), ("sticky", 1)])
def test_breakout_is_played_through_its_five_lives(protocol, zero_discounts):
    with game(f"env=breakout env.protocol={protocol} replay.capacity=100") as env:
        env.call("reset", 0)
        steps = [env.call("step", 1)]
        while not steps[-1].done:
            steps.append(env.call("step", 1))
    assert sum(step.terminal for step in steps) == zero_discounts


def test_a_minatar_episode_depends_only_on_its_seed_and_actions():
    def frames(env, seed):
        env.call("reset", seed)
        return np.array([env.call("step", action).frame for action in (1, 3, 3)])

    with game("env=minatar") as used:
        for seed in range(40):
            with used.instance.environment.open() as (new,):
                assert (frames(used, seed) == frames(new, seed)).all()


@pytest.mark.parametrize(("observations", "actions"), [(0, 0), (1, 1), (2, 0), (3, 0), (4, 0), (5, 1)])
def test_any_space_is_learned_from_and_acted_in(tmp_path, observations, actions):
    train(
        tmp_path,
        f"{toy('Shapes', observations=observations, actions=actions)} head=dqn agent.lr=0.02 agent.train_every=2",
    )
    env = Shapes(observations, actions)
    assert np.array_equal(distq.load(tmp_path).act(env.reset()[0]), [7, [1, 2]][actions])


def test_evaluation_stops_at_its_cap_and_says_so(tmp_path):
    train(tmp_path, f"{toy('Counter', length=10**6)} eval.max_steps=7")
    assert set(column(tmp_path, "eval/return").values()) == {7}
    assert set(column(tmp_path, "eval/cut").values()) == {1}


def test_a_missing_extra_names_its_command(monkeypatch):
    monkeypatch.setattr("distq.envs.minatar.find_spec", lambda name: None)
    forget_environments()
    with pytest.raises(ConfigError, match="pip install minatar"):
        checked("env=minatar")
