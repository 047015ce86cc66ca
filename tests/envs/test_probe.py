import sys
import time

import pytest
from rough import Plain, rough
from running import TINY, StopAt, checked, column, command, merged, outcome, result, train

from distq.envs.base import Environment
from distq.envs.registered import Registered, load_entry
from distq.errors import BadInput


def trainable(overrides):
    env = checked(overrides).settings.env
    env.check_trainable()
    return env


def test_evaluation_plays_the_episodes_that_follow_the_first(tmp_path):
    assert train(tmp_path, f"{rough('Seasons')} eval.episodes=8 steps=50")["eval_return_mean"] == (1 + 2 + 3 + 6) / 4


def test_a_resume_restores_what_is_kept_between_episodes(tmp_path):
    overrides = f"{rough('Seasons', wait=170)} head=dqn"
    train(tmp_path / "whole", overrides)
    train(tmp_path / "resumed", overrides, StopAt(150))
    assert train(tmp_path / "resumed", overrides)["exact_resume"]
    assert outcome(tmp_path / "resumed") == outcome(tmp_path / "whole")


@pytest.mark.parametrize(("name", "exact"), [("Seasons", False), ("Noisy", True)])
def test_a_history_too_long_to_replay_is_exact_only_if_nothing_is_kept(tmp_path, monkeypatch, name, exact):
    monkeypatch.setattr("distq.envs.runner.HISTORY_SECONDS", 0)
    train(tmp_path, f"{rough(name)} steps=60", StopAt(30))
    assert train(tmp_path, f"{rough(name)} steps=60")["exact_resume"] == exact


@pytest.mark.parametrize("name", ["OneClock", "OneLicence"])
def test_evaluation_leaves_no_mark_on_training_with_one_simulator(tmp_path, name):
    for every in (0, 100):
        found = train(tmp_path / str(every), f"{rough(name)} head=dqn eval.every={every} eval.max_steps=99")
        assert (found["eval_return_mean"], found["exact_resume"]) == (30, True)
        assert set(column(tmp_path / str(every), "train/return").values()) == {30}
    assert found["weights_sha256"] == result(tmp_path / "0")["weights_sha256"]


def test_one_simulator_that_cannot_be_replayed_starts_a_new_episode_after_an_evaluation(tmp_path):
    overrides = f"{rough('OneClock', noise='true')} head=dqn eval.max_steps=99"
    train(tmp_path, overrides, StopAt(150))
    found = train(tmp_path, overrides)
    assert (found["eval_return_mean"], found["exact_resume"]) == (30, False)
    assert set(column(tmp_path, "train/return").values()) == {30}


def test_a_sweep_keeps_jobs_that_share_a_simulator_apart(tmp_path):
    sweep = f"{rough('OneClock')} head=dqn seed=0,1 steps=120 eval.max_steps=99 hardware.pack=2 hardware.jobs=1 name=s"
    ended = command(tmp_path, "train", "-m", *merged(TINY, sweep))
    assert ended.code == 0, ended.text
    runs = list(tmp_path.glob("multirun/s/*-seed*"))
    assert [result(run)["eval_return_mean"] for run in runs] == [30, 30]
    assert [set(column(run, "train/return").values()) for run in runs] == [{30}, {30}]


@pytest.mark.parametrize(
    "overrides",
    [
        rough("OneClock"),
        rough("OneClock", length=10**6),
        rough("OneClock", noise="true"),
        rough("OneTarget"),
        rough("OneConnection"),
        rough("OneLicence"),
    ],
)
def test_copies_that_disturb_each_other_are_never_in_play_together(overrides):
    assert trainable(overrides).needs_own_process
    with pytest.raises(BadInput, match=r"Use env\.num_envs=1"):
        trainable(f"{overrides} env.num_envs=2")


@pytest.mark.parametrize(
    "overrides",
    [
        rough("Noisy"),
        rough("Seasons"),
        rough("Queue", prizes="[1,2,3]"),
        rough("wrapped", wrapper="frozen"),
        rough("wrapped", wrapper="doubled", inside="Seasons-v0"),
        "env=gym env.id=toys:Unrepeatable-v0",
        "env=gym env.id=ALE/Breakout-v5 +env.kwargs.obs_type=ram",
    ],
)
def test_copies_that_leave_each_other_alone_may_be_many_and_packed(overrides):
    assert not trainable(f"{overrides} env.num_envs=4").needs_own_process


@pytest.mark.parametrize("habit", ["arrays", "tensors", "whole_floats", "small_actions"])
def test_loose_values_that_have_one_meaning_train(tmp_path, habit):
    assert train(tmp_path, f"{rough('Loose', habit=habit)} steps=50")["eval_return_mean"] == 2


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (rough("Loose", habit="fractions"), "holds 0.5, which its space's uint8 cannot"),
        (rough("Loose", habit="negative"), "holds -1"),
        (rough("Loose", habit="missing_key"), "the observation['position']"),
        (rough("Loose", habit="no_info"), "`return observation, {}`"),
        (rough("OldReset"), "def reset(self, *, seed=None, options=None)"),
        (rough("Loose", habit="four_values") + " env.time_limit=5", "step() must return five values"),
        (rough("Loose", habit="no_reward"), "step() gave None as `reward`"),
        (rough("Loose", habit="two_rewards") + " env.reward_scale=2", "as `reward`"),
        (rough("wrapped", wrapper="NormalizeObservation"), "network.normalize"),
        (rough("wrapped", wrapper="NormalizeReward"), "env.reward_scale"),
        (rough("wrapped", wrapper="Centred"), "Centred keeps running statistics"),
        (rough("OneLicence", licence="b", returned="false"), "Release the simulator in close()"),
        (rough("NewTask"), "each new copy is another task"),
        ("env=gym env.id=ALE/Breakout-v5", "env=atari env.game=breakout"),
    ],
)
def test_what_cannot_be_scored_is_refused_before_training(tmp_path, overrides, words):
    ended = command(tmp_path, "train", *merged(TINY, overrides))
    assert (ended.code, len(ended.text.splitlines())) == (2, 1), ended.text
    assert words in ended.text
    assert not list(tmp_path.rglob("result.json"))


def test_a_slow_simulator_is_checked_in_few_steps(monkeypatch):
    steps = []

    class Slow(Plain):
        length = 10**6

        def pay(self):
            steps.append(None)
            return 0.0

    class Simulator(Environment):
        def make(self, render=False):
            return Slow()

    monkeypatch.setattr(time, "monotonic", lambda: len(steps))  # a second for each step
    Simulator().check_trainable()
    assert len(steps) <= 20


def test_lunar_lander_without_box2d_says_how_to_build_it(monkeypatch):
    for name in [name for name in sys.modules if name.startswith(("gymnasium.envs.box2d", "Box2D"))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "Box2D", None)
    load_entry.cache_clear()
    with pytest.raises(BadInput, match="pip install swig && pip install box2d-py"):
        Registered(id="LunarLander-v3").spaces()
