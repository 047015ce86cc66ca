"""The tutorial's own commands, at a small budget."""

import re
import shlex

import pytest
from support.running import ROOT, command, merged

pytestmark = pytest.mark.presets

SMALL = "steps=400 agent.learning_starts=100 eval.every=200 eval.episodes=2 hardware.jobs=1 logger=none"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)


def test_the_tutorial_runs_and_writes_the_files_that_it_names(tmp_path, monkeypatch):
    lines = "".join(blocks("tutorial", "sh")).replace("\\\n", "").splitlines()
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("distq-")]
    for name, *words in commands:
        words = merged(" ".join(words), SMALL) if name == "distq-train" else words
        ended = command(tmp_path, name.removeprefix("distq-"), *words)
        assert ended.code == 0, ended.text
    named = re.findall(r"`((?:outputs|multirun|by-error)/[^`]*)`", (ROOT / "docs/tutorial.md").read_text())
    assert (len(commands), len(named) > 4) == (4, True)
    assert [path for path in named if not (tmp_path / path).exists()] == []

    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(blocks("tutorial", "python")), names)
    assert len(names["runs"]) == 24
    for page in ("python", "update"):
        exec("".join(blocks(page, "python")).replace('"steps=5000"', '"steps=50", "logger=none"'), {})
    assert (tmp_path / "policy.onnx").exists()
