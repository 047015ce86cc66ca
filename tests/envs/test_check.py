import re
import sys

import pytest
from support.rough import rough
from support.running import TINY, StopAt, checked, column, command, merged, result, train

from distq.envs.registered import Registered
from distq.errors import ConfigError


@pytest.mark.parametrize("name", ["OneLicence", "OneServer"])
def test_evaluation_leaves_no_mark_on_training_with_one_simulator(tmp_path, name):
    overrides = f"{rough(name, **{name[3:].lower(): tmp_path / 'simulator'})} head=dqn eval.max_steps=99"
    for every in (0, 100):
        found = train(tmp_path / str(every), f"{overrides} eval.every={every}")
        assert (found["eval_return_mean"], found["exact_resume"]) == (30, True)
        assert set(column(tmp_path / str(every), "train/return").values()) == {30}
    assert found["weights_sha256"] == result(tmp_path / "0")["weights_sha256"]
    assert not checked(overrides).settings.is_packable
    with pytest.raises(ConfigError, match=r"Use env\.num_envs=1"):
        checked(f"{overrides} env.num_envs=2")


def test_one_copy_that_cannot_be_replayed_starts_a_new_episode_after_an_evaluation(tmp_path):
    overrides = f"{rough('OneClock', noise='true')} env.workers=0 head=dqn eval.max_steps=99"
    train(tmp_path, overrides, StopAt(150))
    found = train(tmp_path, overrides)
    assert (found["eval_return_mean"], found["exact_resume"]) == (30, False)
    assert set(column(tmp_path, "train/return").values()) == {30}


@pytest.mark.parametrize(
    "overrides",
    [
        rough("Seasons"),
        rough("OneTarget"),
        rough("OneConnection"),
        rough("Queue", prizes="[1,2,3]"),
        rough("wrapped", wrapper="frozen"),
        rough("wrapped", wrapper="doubled", inside="Seasons-v0"),
        "env=gym env.id=ALE/Breakout-v5 +env.kwargs.obs_type=ram",
    ],
)
def test_copies_that_leave_each_other_alone_may_be_many_and_packed(overrides):
    settings = checked(f"{overrides} env.num_envs=4").settings
    assert (settings.is_packable, settings.env.caveat()) == (True, None)


@pytest.mark.parametrize("source", ["module", "attribute"])
def test_an_unseeded_generator_is_reported_and_gives_each_copy_its_own_draws(source):
    settings = checked(f"{rough('Noisy', source=source)} env.num_envs=2").settings
    assert "cannot be repeated" in settings.caveat()
    with settings.env.open(2) as copies:
        assert len({(env.call("reset", 0), env.call("step", 0))[1].reward for env in copies}) == 2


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
        (rough("NewTask"), "each new copy is another task"),
        ("env=gym env.id=ALE/Breakout-v5", "env=atari env.game=breakout"),
    ],
)
def test_what_cannot_be_scored_is_refused_before_training(overrides, words):
    with pytest.raises(ConfigError, match=re.escape(words)):
        checked(overrides)


def test_an_error_in_the_check_is_one_line_with_its_place(tmp_path):
    ended = command(tmp_path, "train", *merged(TINY, rough("Witness", folder=tmp_path, fate="divide", at=3)))
    assert (ended.code, len(ended.text.splitlines())) == (2, 1), ended.text
    assert re.search(r"ZeroDivisionError.*rough.py, line \d+, in divide", ended.text)
    assert not list(tmp_path.rglob("result.json"))


def test_a_simulator_that_is_never_released_is_refused(tmp_path):
    with pytest.raises(ConfigError, match=r"Release the simulator in close\(\)"):
        checked(rough("OneLicence", licence=tmp_path / "licence", returned="false"))


def test_a_worker_that_is_killed_once_beside_another_is_no_conflict(tmp_path):
    assert checked(f"{rough('Witness', folder=tmp_path, fate='die', at=25)} env.num_envs=2").settings.is_packable
    assert (tmp_path / "met").exists()


def test_a_launch_looks_at_three_copies_however_often_it_asks(tmp_path):
    for seed in (0, 1):
        checked(f"{rough('Witness', folder=tmp_path)} seed={seed}")
    assert len(list(tmp_path.glob("*.pid"))) == 3  # one for the spaces, and two to compare


def test_lunar_lander_without_box2d_says_how_to_build_it(monkeypatch):
    for name in [name for name in sys.modules if name.startswith(("gymnasium.envs.box2d", "Box2D"))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "Box2D", None)
    with pytest.raises(ConfigError, match="pip install swig && pip install box2d-py"):
        Registered(id="LunarLander-v3").spaces()
