"""A run's folder may come from anyone, with Python files in it."""

import shutil

import pytest
import torch
from support.running import train

import distq
from distq.errors import ConfigError


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    train(folder, "steps=8")
    return folder


@pytest.mark.parametrize(
    ("importable", "section", "key", "value"),
    [
        ("run", "head", "_target_", "planted.Head"),
        ("run", "head", "_target_", "planted"),
        (".", "head", "_target_", "run.planted.Head"),
        (".", "optimizer", "_target_", "run.package.absent:Adam"),
        ("run", "network", "encoder", "package.Encoder"),
        (".", "env", "id", "run.planted:Maze-v0"),
        (".", "env", "wrappers", [{"_target_": "run.planted.Wrapper"}]),
    ],
)
def test_a_checkpoint_cannot_name_a_module_of_its_folder(
    tmp_path, monkeypatch, trained, importable, section, key, value
):
    run = shutil.copytree(trained, tmp_path / "run")
    (run / "package").mkdir()
    for name in ("planted.py", "package/__init__.py"):
        (run / name).write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    saved = torch.load(run / "checkpoints/last.pt")
    saved["config"][section][key] = value
    torch.save(saved, run / "checkpoints/last.pt")
    monkeypatch.syspath_prepend(tmp_path / importable)
    with pytest.raises(ConfigError) as raised:
        distq.load(run)
    assert raised.value.key.startswith(f"{section}.{key}")
    assert not (tmp_path / "ran").exists()
