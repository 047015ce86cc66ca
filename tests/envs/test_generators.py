import random
from contextlib import closing

import numpy as np
import pytest
import torch
from rough import rough
from running import TINY, StopAt, command, job, merged, outcome, result, train, train_pack

from distq.envs.registered import Registered

SHARED = ["python", "numpy", "torch", "module", "legacy", "class_space"]
OWN = ["attribute", "np_random", "own_space", "closure", "method"]


def noisy(source, run_seed=0):
    return closing(Registered(id="rough:Noisy-v0", kwargs={"source": source}).make_seeded(run_seed))


def rewards(env, seed, between=lambda: None):
    env.reset(seed=seed)
    return [(between(), env.step(0)[1])[1] for _ in range(5)]


@pytest.mark.parametrize("source", SHARED + OWN)
def test_an_episodes_draws_follow_from_its_seed_whatever_other_copies_draw(source):
    with noisy(source) as env, noisy(source) as other:
        alone = rewards(env, 1)
        assert len({*alone, *rewards(env, 2)}) == 10
        assert rewards(other, 1, between=lambda: rewards(env, 3)) == alone


def test_a_constructor_draws_the_same_for_all_copies_of_a_run():
    def drawn(run_seed, episode_seed):
        with noisy("constructor", run_seed) as env:
            return rewards(env, episode_seed)[0]

    assert drawn(0, 0) == drawn(0, 1) != drawn(1, 0)


def test_frozen_lakes_random_map_is_one_map_for_a_run():
    lake = Registered(id="FrozenLake-v1", kwargs={"map_name": None})
    first, again, other = (lake.make_seeded(run_seed).unwrapped.desc.tobytes() for run_seed in (0, 0, 1))
    assert first == again != other


def test_the_callers_generators_are_left_as_they_were():
    def draws(meanwhile):
        random.seed(1), np.random.seed(1), torch.manual_seed(1)
        np.random.normal()  # NumPy now holds a spare draw
        meanwhile()
        return random.random(), np.random.normal(), np.random.random(), torch.rand(()).item()

    def play():
        with noisy("all") as env:
            rewards(env, 0)

    assert draws(play) == draws(lambda: None)


def test_a_seed_repeats_in_a_pack_and_across_a_resume(tmp_path):
    overrides = f"{rough('Noisy')} env.num_envs=2 head=dqn"
    train_pack([job(tmp_path / str(seed), f"{overrides} seed={seed}") for seed in (0, 1)])
    train(tmp_path / "alone", f"{overrides} seed=1", StopAt(150))
    assert train(tmp_path / "alone", f"{overrides} seed=1")["exact_resume"]
    assert outcome(tmp_path / "alone") == outcome(tmp_path / "1")
    assert result(tmp_path / "0")["eval_return_mean"] != result(tmp_path / "1")["eval_return_mean"]


def test_a_sweep_over_noise_has_a_score_for_each_seed_and_no_other_difference(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "lottery.py").write_text(
        "import gymnasium, numpy, rough\n"
        "ON_IMPORT = numpy.random.random() + numpy.random.default_rng().random()\n"
        "class Lottery(rough.Plain):\n"
        "    def pay(self): return ON_IMPORT + numpy.random.normal()\n"
        "gymnasium.register('Lottery-v0', Lottery)\n"
    )
    words = merged(TINY, "env=gym env.id=lottery:Lottery-v0 head=dqn steps=120")
    sweep = merged(*words, "seed=0,1 eval.every=0,100 hardware.pack=1 hardware.jobs=1 name=all")
    for arguments in (["-m", *sweep], [*words, "seed=1", "name=one"]):
        ended = command(tmp_path, "train", *arguments)
        assert ended.code == 0, ended.text
    scores = [
        {result(run)["eval_return_mean"] for run in tmp_path.glob(f"multirun/all/*-seed{seed}")} for seed in (0, 1)
    ]
    assert scores[0] != scores[1] == {result(tmp_path / "outputs/one")["eval_return_mean"]}
    assert len(scores[0]) == 1
