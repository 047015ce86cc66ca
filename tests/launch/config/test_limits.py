import re

import pytest
from support.running import ROOT, checked, command, refused_key, request

from distq.errors import InvalidCombination
from distq.settings import Settings

ROWS = re.findall(
    r"^\| (`.*`) \| ([\d,]+) ", (ROOT / "docs/machines.md").read_text().split("## Limits")[1], re.MULTILINE
)
DOCUMENTED_LIMITS = [(key, int(limit.replace(",", ""))) for keys, limit in ROWS for key in re.findall("`(.+?)`", keys)]


@pytest.mark.parametrize(("key", "limit"), [*DOCUMENTED_LIMITS, ("agent.target_every", 2**63 - 1)])
def test_each_limit_that_the_docs_state_holds(key, limit):
    def parse(size):
        Settings.parse(
            request(f"head=iqn replay.capacity=1000000 {key}={[size] if key.endswith('hidden') else size}").config
        )

    parse(limit)
    with pytest.raises(InvalidCombination) as raised:
        parse(limit + 1)
    assert raised.value.key == key


@pytest.mark.parametrize(
    ("overrides", "key"),
    [
        ("network.hidden=[8,1e9]", "network.hidden"),
        (f"actor.hidden=[{'1,' * 100}1]", "actor.hidden"),
        ("head.num_atoms=100000000000000000000", "head.num_atoms"),
        ("hardware=slurm replay.capacity=1e12", "replay.capacity"),
        ("agent.n_step=2500 steps=120 agent.learning_starts=100", "agent.n_step"),
    ],
)
def test_limits_hold_for_other_spellings_and_for_combined_keys(overrides, key):
    assert refused_key(overrides) == key


def test_oversized_input_is_a_one_line_error_and_leaves_no_folder(tmp_path):
    ended = command(tmp_path, "train", "logger=none", "head=iqn", "head.num_atoms=1000000")
    assert ended == (2, "error: head.num_atoms: the limit is 10,000, got 1000000\n")
    assert not list(tmp_path.glob("outputs/*"))


@pytest.mark.parametrize(
    ("overrides", "key"),
    [
        ("head=iqn head.num_atoms=10000 head.cosines=10000", "head.num_atoms"),
        ("head=fqf head.num_atoms=10000", "head.num_atoms"),
        ("head=iqn head.num_atoms=1000 head.gate_width=100000 network.hidden=[]", "head.gate_width"),
        ("env=pendulum actor.hidden=[100000,100000]", "actor.hidden"),
        ("env=pendulum actor.hidden=[50000] agent.batch_size=100000", "agent.batch_size"),
        ("env=pong replay.sequence_length=1000 agent.batch_size=512", "replay.sequence_length"),
        ("network.hidden=[100000,100000]", "network.hidden"),
    ],
)
def test_what_exceeds_the_memory_raises_with_its_key(monkeypatch, overrides, key):
    monkeypatch.setattr("distq.launch.config.machine.total_memory", lambda: 32_000_000_000)
    assert refused_key(overrides) == key


def test_a_run_that_ends_before_its_first_update_is_told_so():
    assert "agent.train_every=5000" in checked("steps=2000 agent.train_every=5000").settings.caveat()
    assert checked("steps=1004").settings.caveat() is None
