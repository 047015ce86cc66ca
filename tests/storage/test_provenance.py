import sys
from importlib import import_module, invalidate_caches, reload
from importlib.metadata import version

import gymnasium as gym
import pytest
from support.running import checked, train

from distq.storage.provenance import NO_USER_CODE, differing, provenance, with_current_version

FILES = {
    "lab/__init__.py": "import gymnasium\ngymnasium.register('Maze-v0', 'lab.maze:Maze')",
    "lab/maze.py": "import yaml\nfrom . import walls\ndef Maze():\n    from lab.parts.pay import PAY",
    "lab/walls.py": "WIDTH = 3",
    "lab/parts/pay.py": "PAY = 1",
    "lab/unused.py": "",
    "lab_head.py": "import importlib, lab_loss\nplugin = importlib.import_module('lab_' + 'plugin')",
    "lab_loss.py": "POWER = 2",
    "lab_nets.py": "class Conv: ...",
    "prices.csv": "1,2",
    "steps.txt": "0",
    "fare.txt": "10",
    "first.pt": "1",
    "lab_plugin.py": "",
    "days/first/prices.csv": "3",
}
CONFIG = {
    "name": "lab.unused",
    "env": {
        "id": "lab:Maze-v0",
        "kwargs": {"prices": ["prices.csv"], "trace": "days", "log_file": "fare.txt", "to": "steps.txt"},
        "outputs": ["to"],
    },
    "head": {"_target_": "lab_head.Head"},
    "network": {"encoder": "lab_nets.Conv", "encoder_kwargs": {"weights": "first.pt"}},
}


def as_a_new_process():
    gym.registry.pop("Maze-v0", None)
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
        ("fare.txt", "00", ["env.kwargs.log_file"], []),
        ("first.pt", "0", [], ["network.encoder_kwargs.weights"]),
        ("lab_plugin.py", "x = 1", [], ["lab_plugin"]),
        ("lab_nets.py", "\nx = 1", [], ["lab_nets"]),
        ("lab/maze.py", "\r\n\r\n# a comment", [], []),
        ("lab/unused.py", "x = 1", [], []),
        ("steps.txt", "a line", [], []),
    ],
)
def test_an_edit_changes_the_part_that_uses_the_file(tmp_path, file, added, env, agent):
    import_module("lab_head")
    before = provenance(CONFIG)
    (tmp_path / file).write_text(FILES[file] + added)
    as_a_new_process()
    import_module("lab_head")
    versions = with_current_version([before], CONFIG)
    assert (differing(versions, ["env"]), differing(versions, ["agent"])) == (env, agent)
    assert len(versions) == 1 + bool(env or agent)


def test_an_edit_to_a_loaded_module_is_not_what_runs(tmp_path):
    before = provenance(CONFIG)
    (tmp_path / "lab/walls.py").write_text("WIDTH = 40")
    assert provenance(CONFIG) == before
    reload(sys.modules["lab.walls"])
    assert differing([before, provenance(CONFIG)]) == ["lab.walls"]


def test_a_class_that_a_notebook_defines_again_is_another_version(monkeypatch):
    def version(reward):
        namespace = {"__name__": "__main__"}
        exec(f"class Task:\n    def pay(self): return {reward}", namespace)
        monkeypatch.setattr(sys.modules["__main__"], "Task", namespace["Task"], raising=False)
        return provenance({"env": {"_target_": "__main__.Task"}})

    assert version(1) == version(1) != version(7)


TASK = """
from importlib import import_module
from pathlib import Path
from support.toys import Counter

class Files(Counter):
    def __init__(self, trip_log, results_dir):
        super().__init__(reward=float(Path(trip_log).read_text()))
        import_module("lab_" + "plugin")
        self.path = Path(results_dir, "steps.txt")
        self.path.parent.mkdir(exist_ok=True)

    def step(self, action):
        with self.path.open("a") as file:
            print(action, file=file)
        return super().step(action)
"""
TASK_KEYS = "env=gym env.id=lab_task:Files +env.kwargs.trip_log=fare.txt +env.kwargs.results_dir=results"


def test_the_code_of_a_held_out_environment_counts(tmp_path):
    config = {"env": {"id": "CartPole-v1"}, "eval": {"env": {"id": "lab:Maze-v0"}}}
    assert "lab.walls" in provenance(config)["env"]


def test_a_module_that_the_environment_loads_by_a_computed_name_counts(tmp_path):
    (tmp_path / "lab_task.py").write_text(TASK)
    config = checked(TASK_KEYS).settings.dump()
    before = provenance(config)
    (tmp_path / "lab_plugin.py").write_text("x = 1")
    assert differing([before, provenance(config)]) == ["lab_plugin"]


def test_a_path_that_the_check_writes_to_is_an_output_and_an_edited_input_is_never_pooled(tmp_path):
    (tmp_path / "lab_task.py").write_text(TASK)
    versions = []
    for seed, fare in enumerate(["10", "10", "1000"]):
        (tmp_path / "fare.txt").write_text(fare)
        versions.append(train(tmp_path / f"runs/{seed}", f"{TASK_KEYS} steps=20 seed={seed}")["user_code"])
    assert versions[0] == versions[1]
    assert differing(versions[1] + versions[2]) == ["env.kwargs.trip_log"]


def test_an_installed_package_counts_by_its_version_and_distq_alone_has_no_record():
    assert provenance(CONFIG)["env"]["yaml"] == version("pyyaml")
    assert provenance({"env": {"id": "CartPole-v1"}, "head": {"_target_": "distq.heads.scalar.Scalar"}}) == NO_USER_CODE
