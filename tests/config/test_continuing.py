"""Sweeps are planned under one copy of conf/, and planned again under a copy whose defaults have changed."""

import json
import shutil
from itertools import product

import pytest
from running import ROOT, request

from distq.config import resolvers
from distq.config.preflight import Preflight
from distq.config.stored import settle_run
from distq.errors import BadInput
from distq.storage.folder import RunFolder
from distq.storage.identity import flatten
from distq.sweeps.plan import make_plan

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
        self.own("env", "mine", "{}")

    def own(self, group, option, text):
        (self.folder / "mine" / group).mkdir(parents=True, exist_ok=True)
        (self.folder / "mine" / group / f"{option}.yaml").write_text(f"# @package _global_\n{text}")

    def upgrade(self, changes=CHANGES):
        conf = shutil.copytree(ROOT / "conf", self.folder / "conf")
        for name, replacements in changes.items():
            for old, new in replacements.items():
                text = (conf / name).read_text()
                assert old in text
                (conf / name).write_text(text.replace(old, new))
        self.monkeypatch.setattr(resolvers, "CONF", conf)
        self.recorded = True

    def launch(self, overrides=""):
        """Each cell's config by dotted key, and under `new` whether it got a new folder. `|` separates values."""
        axes = [
            [f"{key}={one}" for one in values.split("|")] for key, values in (w.split("=") for w in overrides.split())
        ]
        requests = [request(" ".join(cell), self.folder / "mine") for cell in product(*axes)]
        self.plan = make_plan(requests, self.folder / "sweep", Preflight(local=False))
        cells = [flatten(self.plan.jobs[path].config) | {"new": not path.exists()} for path in self.plan.cells]
        for job in self.plan.jobs.values():
            RunFolder(job.path).admit(job.config)
            if not job.path.exists():
                RunFolder(job.path).checkpoint.parent.mkdir(parents=True)
                RunFolder(job.path).checkpoint.touch()
                result = {"format": 1, "status": "interrupted", "steps": 10, "swept": job.swept}
                (job.path / "result.json").write_text(json.dumps(result))
            RunFolder(job.path).write_config(job.config)
            if self.recorded:
                job.write_origin()
        return cells

    def admit_alone(self, overrides):
        (path,) = self.plan.jobs
        settled = settle_run(request(overrides, self.folder / "mine"), path)
        RunFolder(path).admit(Preflight().check(settled.config).settings.dump())


@pytest.fixture(params=["recorded", "as 0.3.0 left it"])
def sweep(request, tmp_path, monkeypatch):
    return Sweep(tmp_path, monkeypatch, request.param == "recorded")


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    return Sweep(tmp_path, monkeypatch, True)


def pick(cells, *keys):
    return [tuple(cell.get(key) for key in keys) for cell in cells]


def again(cells):
    return [cell | {"new": False} for cell in cells]


@pytest.mark.parametrize(
    "command",
    [
        "head=c51|qr seed=0|1",
        "support=env|symmetric|auto",
        "support=symmetric support.v_max=7|9",
        "head.num_atoms=5|51 steps=100|200",
        "agent.epsilon.steps=${steps}",
        "experiment=rainbow env=cartpole",
    ],
)
def test_the_same_command_finds_the_same_jobs_after_an_upgrade(sweep, command):
    before = sweep.launch(command)
    assert sweep.plan.note is None
    sweep.upgrade()
    assert sweep.launch(command) == sweep.launch(command) == again(before)
    assert "agent.batch_size=64 (now 48)" in sweep.plan.note


def test_a_changed_default_option_yields_with_all_its_keys(sweep):
    before = sweep.launch()
    sweep.upgrade({"config.yaml": {"head: c51": "head: iqn", "replay: uniform": "replay: prioritized"}})
    assert sweep.launch() == sweep.launch("head=categorical") == again(before)
    assert pick(sweep.launch("seed=1"), "head.name", "replay.name", "support.v_max") == [("c51", "uniform", 100)]


def test_a_new_group_of_defaults_yields_unless_the_user_chooses_from_it(sweep):
    before = sweep.launch("experiment=rainbow env=cartpole")
    sweep.upgrade(
        {
            "config.yaml": {"  - env: cartpole": "  - pace: slow\n  - env: cartpole"},
            "experiment/rainbow.yaml": {"defaults:": "defaults:\n  - override /pace: fast"},
            "shipped.txt": {"exact\n": "exact\npace/fast\npace/slow\n"},
        }
    )
    (resolvers.CONF / "pace").mkdir()
    for option, period in (("slow", 9), ("fast", 2)):
        (resolvers.CONF / f"pace/{option}.yaml").write_text(f"# @package _global_\nagent: {{explore_for: {period}}}")
    assert sweep.launch("experiment=rainbow env=cartpole") == again(before)
    assert pick(sweep.launch("experiment=rainbow env=cartpole pace=slow"), "new", "agent.explore_for") == [(True, 9)]


def test_added_seeds_and_values_get_the_stored_settings(sweep):
    (old,) = sweep.launch()
    sweep.upgrade()
    assert sweep.launch("seed=1") == [old | {"seed": 1}]
    assert sweep.launch("agent.gamma=0.5") == [old | {"agent.gamma": 0.5}]
    assert sweep.launch("support=symmetric support.v_max=8") == [old | {"support.v_min": -8, "support.v_max": 8}]
    assert sweep.launch("support=auto") == [old | {"support.v_min": None, "support.v_max": None}]
    assert pick(sweep.launch("replay=prioritized"), "agent.lr", "replay.alpha") == [(2e-3, 0.5)]


def test_another_head_or_environment_gets_only_what_applies_to_it(sweep):
    sweep.launch()
    sweep.upgrade()
    keys = "agent.lr", "head.num_atoms", "agent.batch_size", "agent.n_step", "steps", "new"
    assert pick(sweep.launch("head=c51|qr env=cartpole|mountaincar"), *keys) == [
        (2e-3, 51, 64, 5, 30_000, False),
        (3e-3, 31, 64, 5, 60_000, True),
        (7e-3, 31, 64, 5, 30_000, True),
        (3e-3, 31, 64, 5, 60_000, True),
    ]


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("env=cartpole", "env=acrobot"),
        ("head=qr env=acrobot", "head=c51|iqn env=acrobot"),
        ("env=pong", "env=breakout env.protocol=sticky|classic"),
        ("support=env", "support=env|symlog|symmetric"),
        ("replay=prioritized", "replay=uniform target=munchausen"),
    ],
)
def test_without_an_upgrade_the_stored_jobs_change_nothing(sweep, first, then):
    sweep.launch(first)
    sweep.launch(then)
    assert sweep.plan.note is None


def test_a_typed_key_is_compared_and_is_all_that_a_refusal_names(sweep):
    sweep.launch("agent.gamma=0.9")
    sweep.upgrade()
    sweep.admit_alone("agent.gamma=0.9 steps=500")
    with pytest.raises(BadInput, match=r"another agent.gamma \(0.9 there, 0.8 now\)\. "):
        sweep.admit_alone("agent.gamma=0.8")
    with pytest.raises(BadInput, match=r"another agent.batch_size \(64 there, 48 now\)\. "):
        sweep.admit_alone("agent.gamma=0.9 agent.batch_size=48")
    with pytest.raises(BadInput, match=r"head \(c51 there, qr now\)"):
        sweep.admit_alone("agent.gamma=0.9 head=qr")


@pytest.mark.parametrize("edited", ["tuned: {lr: 0.2}\nagent: {gamma: 0.9}", "tuned: {lr: 0.1}\nagent: {gamma: 0.8}"])
def test_the_users_own_file_is_compared(sweep, edited):
    sweep.own("env", "mine", "defaults: [cartpole, _self_]\ntuned: {lr: 0.1}\nagent: {gamma: 0.9}")
    before = sweep.launch("env=mine")
    sweep.upgrade()
    assert sweep.launch("env=mine") == again(before)
    sweep.own("env", "mine", f"defaults: [cartpole, _self_]\n{edited}")
    with pytest.raises(BadInput, match="holds a run with another agent"):
        sweep.admit_alone("env=mine")
    assert pick(sweep.launch("env=mine"), "new", "agent.batch_size") == [(True, 64)]


def test_a_file_that_the_user_added_to_conf_is_their_own(sweep):
    sweep.upgrade({})
    path = resolvers.CONF / "experiment/added.yaml"
    path.write_text("agent: {gamma: 0.9}")
    sweep.launch("experiment=added")
    path.write_text("agent: {gamma: 0.8}")
    assert pick(sweep.launch("experiment=added"), "new", "agent.gamma") == [(True, 0.8)]


@pytest.mark.parametrize(
    "dropped", ["agent.gamma=0.9", "head=qr", "support=auto", "+env.kwargs.sutton_barto_reward=true", "experiment=own"]
)
def test_what_the_user_no_longer_sets_is_their_difference(recorded, dropped):
    recorded.own("experiment", "own", "tuned: {lr: 0.1}")
    recorded.launch(dropped)
    with pytest.raises(BadInput, match="holds a run with another"):
        recorded.admit_alone("")
    assert pick(recorded.launch(), "new") == [(True,)]
    assert recorded.plan.note is None


def test_a_key_that_was_swept_and_is_dropped_is_not_taken_for_a_default(sweep):
    sweep.launch("head.num_atoms=5|11")
    assert pick(sweep.launch(), "new", "head.num_atoms") == [(True, 51)]


def test_a_job_that_two_commands_share_is_found_by_both(recorded):
    recorded.launch("head.num_atoms=31|51")
    recorded.launch()
    recorded.upgrade()
    assert pick(recorded.launch(), "new", "head.num_atoms") == [(False, 51)]
    assert pick(recorded.launch("head.num_atoms=31|51"), "new") == [(False,), (False,)]


def test_old_jobs_that_fit_equally_well_are_not_guessed_between(tmp_path, monkeypatch):
    sweep = Sweep(tmp_path, monkeypatch, recorded=False)
    sweep.launch()
    sweep.launch("head.num_atoms=11")
    sweep.upgrade()
    with pytest.raises(BadInput, match=r"head.num_atoms: the sweep has jobs with 11 and 51"):
        sweep.launch()


def test_what_todays_defaults_make_impossible_still_continues(sweep):
    before = sweep.launch("replay.capacity=100")
    sweep.upgrade({"recipe/modern.yaml": {"num_envs: 4": "num_envs: 64"}})
    assert sweep.launch("replay.capacity=100") == again(before)


def test_jobs_are_found_whatever_their_folders_are_called(sweep):
    before = sweep.launch("seed=0|1")
    for number, path in enumerate(sweep.plan.jobs):
        path.rename(path.with_name(str(number)))
    assert sweep.launch("seed=0|1 steps=40000") == [cell | {"steps": 40_000} for cell in again(before)]
