import sys
from importlib import invalidate_caches
from importlib.metadata import version

import gymnasium as gym
import pytest

from distq.envs.registered import load_entry
from distq.storage.provenance import UNRECORDED, differing, extended, provenance

FILES = {
    "lab/__init__.py": "import gymnasium\ngymnasium.register('Maze-v0', 'lab.maze:Maze')",
    "lab/maze.py": "import yaml\nfrom . import walls\ndef Maze():\n    from lab.parts.pay import PAY",
    "lab/walls.py": "WIDTH = 3",
    "lab/parts/pay.py": "PAY = 1",
    "lab/unused.py": "",
    "lab_head.py": "import lab_loss",
    "lab_loss.py": "POWER = 2",
    "lab_nets.py": "class Conv: ...",
    "prices.csv": "1,2",
    "steps.txt": "0",
    "days/first/prices.csv": "3",
}
CONFIG = {
    "name": "lab.unused",
    "env": {"id": "lab:Maze-v0", "kwargs": {"prices": ["prices.csv"], "trace": "days", "log_file": "steps.txt"}},
    "head": {"_target_": "lab_head.Head"},
    "network": {"encoder": "lab_nets.Conv"},
}


def as_a_new_process():
    gym.registry.pop("Maze-v0", None)
    load_entry.cache_clear()
    invalidate_caches()
    for name in [name for name in sys.modules if name == "lab" or name.startswith(("lab.", "lab_"))]:
        del sys.modules[name]


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield
    as_a_new_process()


@pytest.mark.parametrize(
    ("file", "added", "env", "agent"),
    [
        ("lab/maze.py", "\nx = 1", ["lab.maze"], []),
        ("lab/walls.py", "0", ["lab.walls"], []),
        ("lab/parts/pay.py", "00", ["lab.parts.pay"], []),
        ("prices.csv", ",3", ["env.kwargs.prices.0"], []),
        ("days/first/prices.csv", "0", ["env.kwargs.trace/"], []),
        ("lab_loss.py", ".5", [], ["lab_loss"]),
        ("lab_nets.py", "\nx = 1", [], ["lab_nets"]),
        ("lab/maze.py", "\r\n\r\n# a comment", [], []),
        ("lab/unused.py", "x = 1", [], []),
        ("steps.txt", "a line", [], []),
    ],
)
def test_an_edit_changes_the_part_that_uses_the_file(tmp_path, file, added, env, agent):
    before = provenance(CONFIG)
    (tmp_path / file).write_text(FILES[file] + added)
    as_a_new_process()
    versions = extended([before], CONFIG)
    assert (differing(versions, ["env"]), differing(versions, ["agent"])) == (env, agent)
    assert len(versions) == 1 + bool(env or agent)


def test_an_edit_to_a_loaded_module_is_not_what_runs(tmp_path):
    before = provenance(CONFIG)
    (tmp_path / "lab/walls.py").write_text("WIDTH = 40")
    assert provenance(CONFIG) == before


def test_an_installed_package_counts_by_its_version_and_distq_alone_has_no_record():
    assert provenance(CONFIG)["env"]["yaml"] == version("pyyaml")
    assert provenance({"env": {"id": "CartPole-v1"}, "head": {"_target_": "distq.heads.scalar.Scalar"}}) == UNRECORDED
