import errno
import os
import signal
import time
from unittest.mock import Mock

import pytest
import torch
from support.running import TINY, Command, StopAt, column, command, merged, outcome, result, train, until
from support.toys import toy

import distq
from distq.errors import ConfigError
from distq.storage.folder import locked
from distq.training.progress import Progress

RUNS = [
    "env=cartpole",
    "env=mountaincar agent.epsilon.end=0.5",
    "env=lunarlander head=qr env.num_envs=2",
    "env=breakout head=qr env.protocol=classic agent.train_every=20 agent.batch_size=4 eval.episodes=1",
    "env=minatar head=dqn target=munchausen",
    "head=iqn network.noisy=true network.dueling=true replay=prioritized",
    f"{toy('Lights', size=8)} network.encoder=impala",
    "support=auto projection=stochastic policy=cvar",
    "env=frozenlake policy=uniform",
    "head=fqf head.num_atoms=4 network.norm=layer agent.target_tau=0.1 optimizer=sgd +optimizer.momentum=0.9",
    "optimizer=rmsprop hardware.capture=false",
]


@pytest.mark.parametrize("overrides", RUNS)
def test_stops_and_more_steps_leave_no_trace(tmp_path, overrides):
    train(tmp_path / "left", overrides)
    for step in (100, 150):  # before an evaluation that is due, and between two
        assert train(tmp_path / "cut", overrides, StopAt(step))["status"] == "interrupted"
    assert train(tmp_path / "cut", f"{overrides} steps=234")["status"] == "finished"
    assert train(tmp_path / "cut", overrides)["exact_resume"]
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "left")
    assert list(column(tmp_path / "cut", "eval/return")) == [100, 200, 300]


def test_a_resumed_runs_progress_starts_at_its_checkpoint(tmp_path):
    train(tmp_path, "steps=100")
    progress = Progress()
    progress.advance = Mock(wraps=progress.advance)
    train(tmp_path, "steps=120", progress)
    assert {call.args[0] for call in progress.advance.call_args_list} == set(range(100, 121))


@pytest.mark.parametrize(("name", "code", "steps"), [("SIGKILL", -9, 100), ("SIGTERM", 143, 150), ("SIGINT", 130, 150)])
def test_a_signal_costs_at_most_the_work_since_the_checkpoint(tmp_path, name, code, steps):
    overrides = f"{toy('Trouble', trouble=name, marker=tmp_path / 'marker')} env.workers=0"
    assert command(tmp_path, "train", *merged(TINY, overrides, "name=cut")).code == code
    assert (result(tmp_path / "outputs/cut")["status"], result(tmp_path / "outputs/cut")["steps"]) == (
        "interrupted",
        steps,
    )
    assert command(tmp_path, "train", *merged(TINY, overrides, "name=cut")).code == 0
    train(tmp_path / "left", overrides)
    assert outcome(tmp_path / "outputs/cut") == outcome(tmp_path / "left")


def test_kills_at_any_instant_leave_no_trace(tmp_path):
    overrides, folder = "steps=900 checkpoint.every=10 eval.every=300", tmp_path / "outputs/cut"
    for kill in range(1, 5):  # with a checkpoint every 10 steps, most of the time goes on writing them
        running = Command(tmp_path, "train", *merged(TINY, overrides, "name=cut"))
        until(lambda: (folder / "result.json").exists() and result(folder)["steps"] >= 100 * kill)  # noqa: B023
        time.sleep(0.003 * kill)
        os.kill(running.pid, signal.SIGKILL)
        running.wait()
    train(folder, overrides)
    train(tmp_path / "left", f"{overrides} checkpoint.every=0")
    assert outcome(folder) == outcome(tmp_path / "left")


@pytest.mark.parametrize("writes", range(2, 9))
def test_a_full_disk_at_any_write_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch, writes):
    train(tmp_path / "left")
    train(tmp_path / "cut", progress=StopAt(120))
    room = iter(range(writes + 1))

    def fsync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "No space left" in train(tmp_path / "cut")["error"]
    train(tmp_path / "cut")
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "left")


def test_fewer_steps_are_refused_when_a_kill_left_the_result_behind_the_checkpoint(tmp_path):
    train(tmp_path, "", StopAt(100))
    stale = (tmp_path / "result.json").read_bytes()
    train(tmp_path)
    (tmp_path / "result.json").write_bytes(stale)
    assert "already taken 300" in train(tmp_path, "steps=200")["error"]


def test_another_result_is_refused_with_the_keys_and_another_machine_is_not(tmp_path):
    train(tmp_path)
    before = outcome(tmp_path)
    error = train(tmp_path, "steps=400 agent.gamma=0.5 head.num_atoms=7")["error"]
    assert "head.num_atoms (51 there, 7 now), agent.gamma (0.99 there, 0.5 now)" in error
    assert "already taken 300" in train(tmp_path, "steps=200")["error"]
    assert outcome(tmp_path) == before
    assert train(tmp_path, "steps=400 hardware=cpu checkpoint.every=7 name=other")["steps"] == 400


def test_two_processes_cannot_share_a_folder(tmp_path):
    with locked(tmp_path / "outputs/held"):
        ended = command(tmp_path, "train", *merged(TINY, "name=held"))
    assert ended.code == 2
    assert "in use by another process" in ended.text


def test_an_environment_that_does_not_repeat_itself_resumes_and_is_marked(tmp_path):
    train(tmp_path, toy("Unrepeatable", length=1000), StopAt(150))
    found = train(tmp_path, toy("Unrepeatable", length=1000))
    assert (found["status"], found["exact_resume"]) == ("finished", False)


@pytest.mark.parametrize(
    ("trouble", "cause"), [("reward", "a reward is not"), ("observation", "an observation is not"), ("huge", "loss")]
)
def test_what_is_not_finite_stops_the_run_and_spares_the_checkpoint(tmp_path, trouble, cause):
    found = train(tmp_path, f"{toy('Trouble', trouble=trouble, at=110)} head=dqn agent.batch_size=64")
    assert found["status"] == "failed"
    assert cause in found["error"]
    agent = distq.load(tmp_path)
    assert agent.step == 100
    assert all(weight.isfinite().all() for weight in agent.network.parameters())


def test_loading_a_checkpoint_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    train(tmp_path)
    weights = tmp_path / "checkpoints/last.pt"
    saved = torch.load(weights)
    saved["config"]["env"] = {"_target_": "os.mkdir", "path": str(tmp_path / "sprung")}
    for content, cause in [(saved, "not a subclass"), (Trap(), "more than tensors and plain data")]:
        torch.save(content, weights)
        with pytest.raises(ConfigError, match=cause):
            distq.load(tmp_path)
    assert not (tmp_path / "sprung").exists()
