"""Sweeps are planned under one copy of conf/, and planned again under a copy whose defaults have changed."""

import json
import re
import shutil
from itertools import product

import pytest

from distq.errors import ConfigError
from distq.launch.config import continuing, files
from distq.launch.config.compose import composing
from distq.launch.config.preflight import Preflight
from distq.launch.sweeps.plan import make_plan
from distq.storage.folder import RunFolder
from distq.storage.identity import flatten
from distq.storage.migrations import commandless

CHANGES = {
    "config.yaml": {"batch_size: 64": "batch_size: 48", "num_atoms,51": "num_atoms,31", "norm: null": "norm: 5"},
    "recipe/modern.yaml": {"n_step: 5": "n_step: 4"},
    "env/cartpole.yaml": {
        "2e-3": "7e-3",
        "v_max: 100": "v_max: 150",
        "\nsteps: 30": "\nsteps: 90",
    },
}


class Sweep:
    def __init__(self, folder, monkeypatch, recorded):
        self.folder, self.monkeypatch, self.recorded = folder, monkeypatch, recorded
        self.write_user_file("env", "mine", "{}")

    def write_user_file(self, group, option, text):
        (self.folder / "mine" / group).mkdir(parents=True, exist_ok=True)
        (self.folder / "mine" / group / f"{option}.yaml").write_text(f"# @package _global_\n{text}")

    def upgrade(self, changes=CHANGES):
        conf = shutil.copytree(files.CONF, self.folder / "conf")
        for name, replacements in changes.items():
            for old, new in replacements.items():
                text = (conf / name).read_text()
                assert old in text
                (conf / name).write_text(text.replace(old, new))
        self.monkeypatch.setattr(files, "CONF", conf)
        self.recorded = True

    def launch(self, overrides=""):
        """Return each cell's flat config, with `new` for whether it got a new folder. `|` separates values."""
        axes = [
            [f"{key}={value}" for value in values.split("|")]
            for key, values in (word.split("=") for word in overrides.split())
        ]
        with composing(self.folder / "mine") as composer:
            requests = composer.requests(list(product(*axes)))
        self.plan = make_plan(requests, self.folder / "sweep", Preflight(local=False))
        cells = [flatten(self.plan.jobs[path].config) | {"new": not path.exists()} for path in self.plan.cells]
        for job in self.plan.jobs.values():
            RunFolder(job.path).check_resumable(job.config)
            is_new = not job.path.exists()
            job.path.mkdir(parents=True, exist_ok=True)
            if self.recorded:
                continuing.remember(job.path, self.plan.requests[job.path], job.config)
            if is_new:
                RunFolder(job.path).checkpoint.parent.mkdir()
                RunFolder(job.path).checkpoint.touch()
                result = {"format": 1, "status": "interrupted", "steps": 10, "swept": job.swept}
                (job.path / "result.json").write_text(json.dumps(result))
            RunFolder(job.path).write_config(job.config)
        return cells

    def check_resumable_alone(self, overrides):
        (path,) = self.plan.jobs
        with composing(self.folder / "mine") as composer:
            config, _ = continuing.continue_from(composer.request(overrides.split()), continuing.stored_jobs([path]))
        RunFolder(path).check_resumable(Preflight().check(config).settings.dump())


@pytest.fixture(params=["recorded", "as 0.4.0 left it"])
def sweep(request, tmp_path, monkeypatch):
    return Sweep(tmp_path, monkeypatch, request.param == "recorded")


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    return Sweep(tmp_path, monkeypatch, True)


def pick(cells, *keys):
    return [tuple(cell.get(key) for key in keys) for cell in cells]


def as_existing(cells):
    return [cell | {"new": False} for cell in cells]


@pytest.fixture
def old(tmp_path, monkeypatch):
    return Sweep(tmp_path, monkeypatch, False)


@pytest.mark.parametrize(
    "command",
    [
        "head=c51|qr seed=0|1",
        "support=env|symmetric|auto",
        "support=symmetric support.v_max=7|9",
        "head.num_atoms=5|51 steps=100|200",
        "agent.epsilon.steps=${steps}",
        "experiment=rainbow env=cartpole",
        "policy=greedy|cvar policy.alpha=0.1|0.5",
    ],
)
def test_the_same_command_finds_the_same_jobs_after_an_upgrade(sweep, command):
    before = sweep.launch(command)
    assert not sweep.plan.notes
    sweep.upgrade()
    assert sweep.launch(command) == sweep.launch(command) == as_existing(before)
    assert "agent.batch_size=64 (now 48)" in sweep.plan.notes[0]


def test_a_stored_option_and_its_keys_outlast_a_new_default(sweep):
    before = sweep.launch()
    sweep.upgrade({"config.yaml": {"head: c51": "head: iqn", "replay: uniform": "replay: prioritized"}})
    assert sweep.launch() == as_existing(before)
    assert pick(sweep.launch("seed=1"), "head.name", "replay.name", "support.v_max") == [("c51", "uniform", 100)]


def test_another_seed_or_budget_or_machine_has_the_stored_settings(sweep):
    (first,) = sweep.launch("agent.gamma=0.5")
    sweep.upgrade()
    assert sweep.launch("seed=1 agent.gamma=0.5") == [first | {"seed": 1}]
    changed = {"seed": 1, "steps": 40_000, "hardware.threads": 2, "new": False}
    assert sweep.launch("agent.gamma=0.5 seed=1 steps=40000 hardware.threads=2") == [first | changed]
    assert pick(sweep.launch("agent.gamma=0.5 seed=1"), "steps", "new") == [(30_000, False)]


def test_a_key_that_may_change_does_not_outlast_its_launch(sweep):
    sweep.launch("env.workers=0 checkpoint.every=7")
    assert sweep.launch() == as_existing(Sweep(sweep.folder / "empty", sweep.monkeypatch, True).launch())


def test_a_value_that_follows_the_seed_does_so_in_a_new_job(recorded):
    recorded.launch("agent.explore_for=${seed} seed=1")
    recorded.upgrade()
    cells = recorded.launch("agent.explore_for=${seed} seed=1|2")
    assert pick(cells, "agent.explore_for", "agent.batch_size", "new") == [(1, 64, False), (2, 64, True)]


def test_any_other_job_gets_todays_defaults_and_the_launch_names_them(sweep):
    sweep.launch("agent.gamma=0.9")
    sweep.upgrade()
    cells = sweep.launch("agent.gamma=0.9|0.5")
    assert pick(cells, "agent.batch_size", "agent.lr", "new") == [(64, 2e-3, False), (48, 7e-3, True)]
    assert set(re.findall(r"([\w.]+)=", sweep.plan.notes[1])) == {
        *("agent.batch_size", "agent.lr", "agent.max_grad_norm", "agent.n_step", "head.num_atoms", "support.v_max")
    }


def test_a_new_value_of_a_key_that_a_job_ignores_still_finds_that_job(sweep):
    sweep.launch("head=c51|qr support.v_max=10")
    sweep.upgrade()
    assert pick(sweep.launch("head=c51|qr support.v_max=20"), "new") == [(True,), (False,)]


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("env=cartpole", "env=acrobot"),
        ("env=pong", "env=breakout"),
        ("support=env", "support=auto|symlog|symmetric"),
        ("replay=prioritized", "replay=uniform target=munchausen"),
        ("env=cartpole", "experiment=rainbow env=cartpole"),
        ("head.num_atoms=5|11", ""),
    ],
)
def test_another_option_or_a_key_that_is_no_longer_swept_is_another_job(sweep, tmp_path, first, then):
    sweep.launch(first)
    assert sweep.launch(then) == Sweep(tmp_path / "empty", sweep.monkeypatch, True).launch(then)


def test_a_lone_run_with_another_value_raises(sweep):
    sweep.launch("agent.gamma=0.9")
    sweep.upgrade()
    sweep.check_resumable_alone("agent.gamma=0.9 steps=500")
    for other in ("agent.gamma=0.8", "agent.gamma=0.9 agent.batch_size=48", "agent.gamma=0.9 head=qr"):
        with pytest.raises(ConfigError, match="holds a run with another"):
            sweep.check_resumable_alone(other)


@pytest.mark.parametrize("edited", ["tuned: {lr: 0.2}\nagent: {gamma: 0.9}", "tuned: {lr: 0.1}\nagent: {gamma: 0.8}"])
def test_an_edit_of_the_users_own_file_makes_another_job(sweep, edited):
    sweep.write_user_file("env", "mine", "defaults: [cartpole, _self_]\ntuned: {lr: 0.1}\nagent: {gamma: 0.9}")
    before = sweep.launch("env=mine")
    sweep.upgrade()
    assert sweep.launch("env=mine") == as_existing(before)
    sweep.write_user_file("env", "mine", f"defaults: [cartpole, _self_]\n{edited}")
    assert pick(sweep.launch("env=mine"), "new", "agent.batch_size") == [(True, 48)]


@pytest.mark.parametrize(
    "dropped", ["agent.gamma=0.9", "head=qr", "support=auto", "+env.kwargs.sutton_barto_reward=true", "experiment=own"]
)
def test_a_command_that_sets_less_is_another_job(recorded, dropped):
    recorded.write_user_file("experiment", "own", "tuned: {lr: 0.1}")
    recorded.launch(dropped)
    assert pick(recorded.launch(), "new") == [(True,)]


def test_a_job_that_two_commands_share_is_found_by_both(recorded):
    recorded.launch("head.num_atoms=31|51")
    recorded.launch()
    recorded.upgrade()
    assert pick(recorded.launch(), "new", "head.num_atoms") == [(False, 51)]
    assert pick(recorded.launch("head.num_atoms=31|51"), "new") == [(False,), (False,)]


def test_the_remembered_command_holds_no_secret(recorded):
    recorded.launch("+hydra.job.env_set.MY_KEY=hunter2 agent.gamma=0.9")
    (path,) = recorded.plan.jobs
    assert json.loads((path / "command.json").read_text())["commands"] == [{"agent.gamma": 0.9}]


def test_old_jobs_that_fit_equally_well_are_not_guessed_between(old):
    old.launch()
    old.launch("head.num_atoms=11")
    old.upgrade()
    with pytest.raises(ConfigError) as raised:
        old.launch()
    assert raised.value.key == "head.num_atoms"


def test_an_old_job_is_still_found_by_its_first_command_after_another_has_matched_it(old):
    before = old.launch("agent.gamma=0.9")
    old.upgrade()
    assert old.launch() == old.launch("agent.gamma=0.9") == as_existing(before)


def test_an_old_job_is_found_under_the_name_that_its_option_had_then(old, monkeypatch):
    before = old.launch("policy=uniform")
    monkeypatch.setitem(commandless.RENAMED_OPTIONS, "policy", {"greedy": "uniform"})
    old.upgrade({})
    assert old.launch("policy=greedy") == as_existing(before)
    assert "policy=uniform (now greedy)" in old.plan.notes[0]
    assert pick(old.launch("policy=greedy seed=1"), "policy.name") == [("uniform",)]


def test_an_old_job_under_support_auto_continues_with_its_even_atoms(old):
    before = old.launch("support=auto support.spacing=linear")
    assert old.launch("support=auto") == as_existing(before)


def test_what_todays_defaults_make_impossible_still_continues(sweep):
    before = sweep.launch("replay.capacity=100")
    sweep.upgrade({"recipe/modern.yaml": {"num_envs: 4": "num_envs: 64"}})
    assert sweep.launch("replay.capacity=100") == as_existing(before)


def test_jobs_are_found_whatever_their_folders_are_called(sweep):
    before = sweep.launch("seed=0|1")
    for number, path in enumerate(sweep.plan.jobs):
        path.rename(path.with_name(str(number)))
    assert sweep.launch("seed=0|1 steps=40000") == [cell | {"steps": 40_000} for cell in as_existing(before)]
