import pytest
from running import ROOT, checked, command

from distq.config.limits import LIMITS
from distq.errors import BadInput


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("head=iqn head.num_atoms=1000000", "head.num_atoms: the limit is 10,000"),
        ("head.num_atoms=100000000000000000000", "head.num_atoms: the limit is 10,000"),
        ("agent.batch_size=50000000", "agent.batch_size: the limit is 100,000"),
        ("eval.episodes=1000000000", "eval.episodes: the limit is 100,000"),
        ("env.num_envs=1000000", "env.num_envs: the limit is 1,024"),
        ("agent.n_step=2500 steps=120 agent.learning_starts=100", "nothing is learned in steps=120"),
    ],
)
def test_oversized_input_is_refused_in_a_line_and_leaves_no_folder(tmp_path, overrides, message):
    ended = command(tmp_path, "train", "logger=none", *overrides.split())
    assert (ended.code, ended.text.count("\n")) == (2, 1)
    assert message in ended.text
    assert not list(tmp_path.glob("outputs/*/*"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("network.hidden=[8,1e9]", "network.hidden: the limit"),
        ("agent.target_every=100000000000000000000", "agent.target_every: the limit"),
        ("hardware=slurm replay.capacity=1e12", "replay.capacity: the limit"),
        ("head=iqn head.num_atoms=10000 agent.batch_size=100000", "a batch needs"),
    ],
)
def test_so_are_other_sizes_and_products_of_sizes(overrides, message):
    with pytest.raises(BadInput, match=message):
        checked(overrides)


@pytest.mark.parametrize(
    ("overrides", "key"),
    [
        ("head=iqn head.num_atoms=10000 head.cosines=10000", "head.num_atoms"),
        ("head=fqf head.num_atoms=10000", "head.num_atoms"),
        ("head=iqn head.num_atoms=1000 head.gate_width=100000 network.hidden=[]", "head.gate_width"),
        ("env=pendulum actor.hidden=[100000,100000]", "actor.hidden"),
        ("env=pendulum actor.hidden=[50000] agent.batch_size=100000", "agent.batch_size"),
        ("network.hidden=[100000,100000]", "network.hidden"),
    ],
)
def test_what_exceeds_the_memory_is_refused_with_its_key(monkeypatch, overrides, key):
    monkeypatch.setattr("distq.config.machine.total_memory", lambda: 32_000_000_000)
    with pytest.raises(BadInput) as refusal:
        checked(overrides)
    assert refusal.value.key == key


def test_a_run_that_ends_before_its_first_update_is_told_so():
    assert "agent.train_every=5000" in checked("steps=2000 agent.train_every=5000").settings.caveat()
    assert checked("steps=1004").settings.caveat() is None


def test_the_docs_state_each_limit():
    lines = (ROOT / "docs/machines.md").read_text().splitlines()
    for key, limit in LIMITS.items():
        assert any(f"`{key}`" in line and f"| {limit:,} " in line for line in lines), key
