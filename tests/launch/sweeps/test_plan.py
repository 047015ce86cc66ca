from itertools import product

import pytest
from support.running import checked

from distq.launch.config.compose import Request
from distq.launch.config.preflight import Preflight
from distq.launch.sweeps.packing import Capacity, make_packs
from distq.launch.sweeps.plan import make_plan


def plan(folder, base="", **swept):
    """Plan a grid. A `__` in a key stands for a dot."""
    start, requests = checked(base).settings.dump(), []
    for values in product(*swept.values()):
        config = {key: dict(value) if isinstance(value, dict) else value for key, value in start.items()}
        overrides = {key.replace("__", "."): value for key, value in zip(swept, values, strict=True)}
        for key, value in overrides.items():
            section, _, name = key.partition(".")
            config[section] = config[section] | {name: value} if name else value
        requests.append(Request(config, {key: str(value) for key, value in overrides.items()}))
    return make_plan(requests, folder, Preflight())


def packs(grid_plan, processes=2, memory=1e12):
    return make_packs(list(grid_plan.jobs.values()), grid_plan.needs, Capacity("cpu", processes, memory))


def test_seeds_bounds_and_learning_rates_pack_and_atom_counts_do_not(tmp_path):
    grid_plan = plan(tmp_path, head__num_atoms=[5, 11], seed=[0, 1], support__v_max=[10, 50], agent__lr=[0.1, 0.2])
    assert [({job.config["head"]["num_atoms"] for job in pack.jobs}, len(pack.jobs)) for pack in packs(grid_plan)] == [
        ({5}, 8),
        ({11}, 8),
    ]


@pytest.mark.parametrize(
    ("overrides", "size"),
    [
        ("optimizer=adamw head=fqf", 2),
        ("head._target_=support.own_parts.Capturable", 2),
        ("head._target_=support.own_parts.Inherits", 1),
        ("head._target_=support.own_parts.Inherits hardware.capture=true", 2),
        ("network.encoder=support.own_parts.Stateful", 1),
        ("hardware.capture=false", 1),
        ("logger=tensorboard", 1),
        ("+callbacks.watch._target_=support.own_parts.Watcher", 1),
    ],
)
def test_a_users_code_is_packed_only_if_it_opts_in(tmp_path, overrides, size):
    assert {len(pack.jobs) for pack in packs(plan(tmp_path, f"head=qr {overrides}", seed=[0, 1]), processes=1)} == {
        size
    }


def test_few_jobs_are_spread_over_the_cores(tmp_path):
    assert [len(pack.jobs) for pack in packs(plan(tmp_path, seed=range(4)), processes=4)] == [1] * 4


@pytest.mark.parametrize(("jobs", "threads"), [(1, 8), (4, 2), (20, 1)])
def test_jobs_share_the_cores(tmp_path, monkeypatch, jobs, threads):
    monkeypatch.setattr("distq.launch.config.machine.cores", lambda: 8)
    planned_packs = packs(plan(tmp_path, "env=pong replay.capacity=100", seed=range(jobs)), processes=8)
    assert {pack.threads for pack in planned_packs} == {threads}


def test_no_more_run_at_once_than_fit_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("distq.envs.atari.Atari.first_frame", lambda _: None)
    planned_packs = packs(plan(tmp_path, "env=pong replay.capacity=300000", seed=range(6)), 8, 6e9)
    assert len(Capacity("cpu", 8, 6e9).at_once(planned_packs)) == 2  # each takes 2.1 GB of replay and a process


def test_jobs_that_memory_keeps_few_get_the_spare_cores(tmp_path, monkeypatch):
    monkeypatch.setattr("distq.envs.atari.Atari.first_frame", lambda _: None)
    monkeypatch.setattr("distq.launch.config.machine.cores", lambda: 8)
    monkeypatch.setattr("distq.launch.config.machine.total_memory", lambda: 6_000_000_000)
    planned_packs = packs(plan(tmp_path, "env=pong replay.capacity=300000", seed=range(20)), 8, 6e9)
    assert {pack.threads for pack in planned_packs} == {4}
