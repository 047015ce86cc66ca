"""Copies side by side, and how a resume restores them."""

from contextlib import closing

import numpy as np
import pytest
from support.rough import rough
from support.running import StopAt, checked, column, job, outcome, result, train, train_pack
from support.toys import toy

from distq.envs.vector import Vector


def vector(overrides):
    found = checked(overrides)
    return closing(Vector(found.settings.env, found.spaces, seed=0))


def advance(envs, steps):
    return [(envs.send([0] * len(envs)), envs.receive())[1] for _ in range(steps)]


def restored(overrides, steps):
    """Whether new copies were brought to the state that so many steps led to, and then play as the old ones do."""
    with vector(overrides) as old, vector(overrides) as new:
        old.reset()
        advance(old, steps)
        new.load_state_dict(old.state_dict(), lambda: None)
        rewards = [[[step.reward for step in steps] for steps in advance(envs, 9)] for envs in (old, new)]
    return new.is_exact, rewards[0] == rewards[1]


def test_all_copies_are_in_their_step_at_once(tmp_path):
    with vector(f"{rough('Meeting', folder=tmp_path, copies=4)} env.num_envs=4") as envs:
        envs.reset()
        assert [step.reward for step in advance(envs, 63)[-1]] == [1] * 4


@pytest.mark.parametrize("wrappers", ["[]", "[gymnasium.wrappers.Autoreset]"])
def test_a_truncated_episode_keeps_its_last_observation(wrappers):
    with vector(f"{toy('Counter', length=2, terminal=False)} env.wrappers={wrappers}") as envs:
        envs.reset()
        steps = [step for (step,) in advance(envs, 4)]
    assert [step.frame.view(np.float32).item() for step in steps] == [1, 2, 1, 2]
    assert (steps[1].done, steps[1].terminal, steps[1].start.frame.view(np.float32).item()) == (True, False, 0)


def test_a_resume_restores_what_is_kept_between_episodes():
    assert restored(f"{rough('Seasons', wait=25)} env.num_envs=2", 22) == (True, True)


def test_past_the_limit_only_an_independent_environment_is_restored(monkeypatch):
    monkeypatch.setattr("distq.envs.vector.REPLAY_LIMIT", 10)
    assert restored(rough("Noisy"), 10) == (True, True)
    assert restored(rough("Noisy"), 11) == (False, True)  # the episode goes on
    assert restored(rough("Seasons"), 11) == (False, False)
    assert restored(f"{rough('Noisy')} env._target_=support.rough.Trusted env.num_envs=2", 11) == (True, True)


def test_a_replay_that_differs_only_in_earlier_episodes_is_not_exact():
    assert restored(rough("Noisy", source="attribute"), 7) == (False, False)


def test_an_independent_environment_gets_its_wrappers(tmp_path):
    overrides = f"{toy('Counter')} env._target_=support.rough.Trusted env.wrappers=[support.toys.Doubled]"
    overrides += " env.num_envs=2 steps=10"
    assert train(tmp_path, f"{overrides} eval.episodes=5")["eval_scores"] == [6] * 5


def test_a_seed_repeats_in_a_pack_across_a_resume_and_without_workers(tmp_path):
    overrides = f"{rough('Noisy')} head=dqn"
    train_pack([job(tmp_path / str(seed), f"{overrides} seed={seed}") for seed in (0, 1)])
    train(tmp_path / "alone", f"{overrides} seed=1", StopAt(150))
    assert train(tmp_path / "alone", f"{overrides} seed=1 env.workers=0")["exact_resume"]
    assert outcome(tmp_path / "alone") == outcome(tmp_path / "1")
    assert result(tmp_path / "0")["eval_return_mean"] != result(tmp_path / "1")["eval_return_mean"]


def test_copies_that_share_a_modules_state_each_get_their_true_score(tmp_path):
    overrides = f"{rough('OneClock')} head=dqn env.num_envs=2 eval.max_steps=99"
    results = train_pack([job(tmp_path / str(seed), f"{overrides} seed={seed}") for seed in (0, 1)])
    assert [found["eval_return_mean"] for found in results] == [30, 30]
    assert set(column(tmp_path / "1", "train/return").values()) == {30}
