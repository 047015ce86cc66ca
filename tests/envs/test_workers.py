"""A user's environment in processes of its own."""

import importlib
import os
import random
import signal
import subprocess
import sys
import traceback
from contextlib import suppress

import numpy as np
import psutil
import pytest
import torch
from support.rough import rough
from support.running import TINY, Command, checked, command, merged, outcome, result, train, until

from distq.envs.registered import Registered
from distq.errors import ConfigError


def noisy(source, seed=0, **keys):
    return Registered(id="support.rough:Noisy-v0", kwargs={"source": source}, **keys).open(seed=seed)


def rewards(env, seed, between=lambda: None):
    env.call("reset", seed)
    return [(between(), env.call("step", 0).reward)[1] for _ in range(5)]


def survivors(folder):
    """The processes that a `Witness` has noted, and that still run."""
    alive = []
    for path in folder.glob("*.pid"):
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(int(path.stem)).status() != psutil.STATUS_ZOMBIE:
                alive.append(int(path.stem))
    return alive


@pytest.mark.parametrize("workers", ["auto", 0])
@pytest.mark.parametrize("source", ["python", "numpy", "np_random", "class_space"])
def test_an_episodes_draws_follow_from_its_seed(source, workers):
    with noisy(source, workers=workers) as (env,):
        first = rewards(env, 1)
        assert len({*first, *rewards(env, 2)}) == 10
        assert rewards(env, 1, between=lambda: (random.random(), np.random.random())) == first


def test_pytorchs_generator_is_seeded_for_an_environment_that_imports_it():
    with noisy("torch") as (env,):
        assert rewards(env, 1) == rewards(env, 1) != rewards(env, 2)


def test_a_constructor_draws_the_same_for_all_copies_of_a_run():
    def drawn(run_seed, episode_seed):
        with noisy("constructor", run_seed) as (env,):
            return rewards(env, episode_seed)[0]

    assert drawn(0, 0) == drawn(0, 1) != drawn(1, 0)


def test_without_workers_the_callers_generators_are_left_as_they_were():
    def draws(sources):
        random.seed(1), np.random.seed(1), torch.manual_seed(1)
        np.random.normal()  # NumPy now holds a spare draw
        for source in sources:
            with noisy(source, workers=0) as (env,):
                rewards(env, 0)
        return random.random(), np.random.normal(), np.random.random(), torch.rand(()).item()

    assert draws(["python", "numpy", "torch"]) == draws([])


@pytest.mark.parametrize("can_fork", [True, False])
def test_workers_have_no_pytorch_and_end_with_their_run(tmp_path, monkeypatch, can_fork):
    monkeypatch.setattr("distq.envs.workers.CAN_FORK", can_fork)  # on macOS and Windows, each is a new interpreter
    found = train(tmp_path / "run", f"{rough('Witness', folder=tmp_path)} steps=20")
    assert found["eval_return_mean"] == 10
    assert (survivors(tmp_path), (tmp_path / f"{os.getpid()}.pid").exists()) == ([], False)


def test_without_workers_one_copy_runs_in_this_process(tmp_path):
    overrides = f"{rough('Witness', folder=tmp_path)} env.workers=0 steps=20"
    train(tmp_path / "run", overrides)
    assert survivors(tmp_path) == [os.getpid()]
    with pytest.raises(ConfigError, match=r"env\.workers=0 keeps one copy"):
        checked(f"{overrides} env.num_envs=2")


def test_an_error_arrives_with_its_own_type_and_traceback(tmp_path):
    with checked(rough("Witness", folder=tmp_path, fate="divide", at=60)).settings.env.open() as (env,):
        with pytest.raises(ZeroDivisionError) as raised:
            [rewards(env, seed) for seed in range(12)]
        assert "return 1 / 0" in "".join(traceback.format_exception(raised.value))


def test_a_worker_that_dies_loses_no_work(tmp_path):
    overrides = rough("Witness", folder=tmp_path / "pids", fate="die", at=150)
    (tmp_path / "pids").mkdir()
    died = train(tmp_path / "cut", overrides)
    assert (died["status"], died["steps"]) == ("failed", 149)
    assert "killed by signal 9" in died["error"]
    train(tmp_path / "cut", overrides)
    train(tmp_path / "left", overrides)
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "left")


def test_an_environment_that_kills_its_process_at_once_fails_alone_in_a_sweep(tmp_path):
    overrides = f"{rough('Witness', folder=tmp_path, fate='null,always_die', at=3)} steps=20 hardware.retries=0"
    ended = command(tmp_path, "train", "-m", *merged(TINY, overrides, "hardware.jobs=1 name=s"))
    statuses = sorted(result(path.parent)["status"] for path in tmp_path.glob("multirun/s/*/result.json"))
    assert (ended.code, statuses) == (1, ["failed", "finished"]), ended.text


def test_a_second_ctrl_c_ends_a_run_whose_environment_hangs_and_saves_it(tmp_path):
    running = Command(tmp_path, "train", *merged(TINY, rough("Witness", folder=tmp_path, fate="hang"), "name=run"))
    until((tmp_path / "hanging").exists)
    until(lambda: os.kill(running.pid, signal.SIGINT) or running.process.join(0.5) or not running.process.is_alive())
    assert (running.wait().code, result(tmp_path / "outputs/run")["steps"], survivors(tmp_path)) == (130, 69, [])


def test_a_hanging_worker_does_not_outlive_a_run_that_is_killed(tmp_path):
    running = Command(tmp_path, "train", *merged(TINY, rough("Witness", folder=tmp_path, fate="hang")))
    until((tmp_path / "hanging").exists)
    assert len(survivors(tmp_path)) == 2  # the worker, and the simulator that it started
    os.kill(running.pid, signal.SIGKILL)
    until(lambda: not survivors(tmp_path))


def test_a_signal_to_the_whole_group_leaves_the_workers_to_finish_their_step():
    with noisy("numpy") as (env,):
        first = rewards(env, 0)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            os.kill(env.pid, number)
        assert rewards(env, 0) == first


def test_launchers_that_were_killed_are_replaced():
    with noisy("numpy") as (env,):
        first, launcher = rewards(env, 0), env.launcher
        os.kill(launcher.pid, signal.SIGKILL)
        until(lambda: not launcher.is_ready)
        with noisy("numpy") as (other,):
            assert rewards(other, 0) == rewards(env, 0) == first


def write_task(folder, name, pay, head=""):
    source = f"import numpy, support.rough\n{head}\nclass Task(support.rough.Plain):\n    def pay(self): return {pay}\n"
    (folder / f"{name}.py").write_text(source)
    return f"env=gym env.id={name}:Task steps=10"


def test_workers_run_an_edited_module_once_it_is_reloaded_and_no_sooner(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    scores = [train(tmp_path / "first", write_task(tmp_path, "edited", "1"))]
    scores.append(train(tmp_path / "edited", write_task(tmp_path, "edited", "7.0")))
    importlib.reload(sys.modules["edited"])
    scores.append(train(tmp_path / "reloaded", "env=gym env.id=edited:Task steps=10"))
    assert [found["eval_return_mean"] for found in scores] == [1, 1, 7]
    assert scores[0]["user_code"] == scores[1]["user_code"] != scores[2]["user_code"]


def test_what_a_module_draws_on_import_is_the_same_in_every_process(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    overrides = write_task(tmp_path, "lottery", "PRIZE", head="PRIZE = numpy.random.random()")
    assert train(tmp_path / "run", overrides)["eval_return_mean"] == sys.modules["lottery"].PRIZE


def test_copies_do_not_share_a_file_that_their_module_opened(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "prices").write_bytes(bytes(range(200)))
    head = f"PRICES = open({str(tmp_path / 'prices')!r}, 'rb', buffering=0)"
    with checked(write_task(tmp_path, "ticker", "PRICES.read(1)[0]", head)).settings.env.open(2) as copies:
        assert [rewards(env, 0) for env in copies] == [[0, 1, 2, 3, 4]] * 2


SCRIPT = """
import sys, gymnasium, distq, support.rough

class Doubled(gymnasium.RewardWrapper):
    def reward(self, reward): return 2 * reward

for prize in (1, 7):
    class Task(support.rough.Plain):
        def pay(self): return prize
    distq.train(*sys.argv[1:], "env.id=__main__:Task", f"name=class{prize}")
    gymnasium.register("Mine-v0", Task)
    distq.train(*sys.argv[1:], "env.id=Mine-v0", "env.wrappers=[__main__.Doubled]", f"name=id{prize}")
"""


def test_a_script_with_no_main_guard_may_define_its_classes_and_ids_again(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    subprocess.run([sys.executable, "script.py", *merged(TINY, "env=gym steps=10")], cwd=tmp_path, check=True)
    results = [result(tmp_path / "outputs" / name) for name in ("class1", "class7", "id1", "id7")]
    assert [found["eval_return_mean"] for found in results] == [1, 7, 2, 14]


def test_a_plan_counts_the_memory_of_workers():
    one, eight = (checked(f"{rough('Noisy')} env.num_envs={count}").memory for count in (1, 8))
    assert eight - one > 7 * 1_000_000
