import shlex
import subprocess
import sys
import zipfile

import pytest
from support.running import ROOT, TINY, command, merged, outcome, result, train

import distq


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ("support.v_min=5 support.v_max=5", "support.v_min (5) must be below support.v_max (5)"),
        ("head.num_atoms=1", "head.num_atoms"),
        ("agent.gamma=1.5", "agent.gamma"),
        ("agent.lr=nan", "agent.lr"),
        ("steps=many", "steps"),
        ("agent.gama=0.9", "agent.gama: unknown key. Did you mean agent.gamma?"),
        ("lr=0.1", "Did you mean agent.lr?"),
        ("head.atoms=5", "Did you mean head.num_atoms?"),
        ("policy.alpha=0.1", "It comes with policy=cvar"),
        ("env.kwargs.size=8", "+env.kwargs.size="),
        ("head=qrdqn", "Did you mean qr?"),
        ("+head.typo=1", "head.typo: unknown key"),
        ("++typo=1", "typo: unknown key"),
        ("head=qr +support.typo=1", "support.typo: unknown key"),
        ("head=c52", "Did you mean c51?"),
        ("head=c51,qr", "Add -m"),
        ("env=atari env.game=brekout", "Did you mean breakout?"),
        ("env=frozenlake +env.kwargs.map_name=9x9", "env.id=FrozenLake-v1: KeyError: '9x9'"),
        ("env=gym", "env.id: needs a value"),
        (
            "env=gym env.id=support.toys:Throw-v0 +env.kwargs.high=inf",
            "env.id=support.toys:Throw-v0: its actions are unbounded",
        ),
        (
            "env=breakout replay.capacity=1000000000",
            "replay.capacity: the replay needs 9",
        ),
        ("hardware=gpu", "asks for a GPU"),
        ("head=dqn policy=cvar", "policy=cvar needs a return distribution"),
        ("projection=hl_gauss policy=cvar", "policy=cvar needs a return distribution"),
        ("policy=saved policy.path=nowhere", "policy.path"),
    ],
)
def test_bad_input_is_an_error_in_a_line_or_two(tmp_path, overrides, words):
    ended = command(tmp_path, "train", *overrides.split(), CUDA_VISIBLE_DEVICES="")
    assert ended.code == 2
    assert words in ended.text
    assert ended.text.startswith("error: ")
    assert len(ended.text.splitlines()) <= 2
    assert not list(tmp_path.glob("outputs/*"))


def test_a_run_is_quiet_and_prints_the_command_that_continues_it(tmp_path):
    ended = command(tmp_path, "train", *merged(TINY, "head=qr support.v_max=5"))
    (folder,) = tmp_path.glob("outputs/*")
    note, _, again, calibration, *_, score, place = ended.text.splitlines()
    assert "alibration: " in calibration
    assert note == "Note: support.v_max has no effect with head=qr."
    assert score.startswith(f"Score: {result(folder)['eval_return_mean']:.4g}")
    assert place == f"Folder: outputs/{folder.name}"
    assert command(tmp_path, "train", *shlex.split(again.partition(": ")[2])[1:], "steps=400").code == 0
    assert (result(folder)["steps"], len(list(tmp_path.glob("outputs/*")))) == (400, 1)


def test_the_printed_command_works_when_a_flag_came_last(tmp_path):
    ended = command(tmp_path, "train", *merged(TINY, "steps=40"), "--config-dir", ".")
    note, _, again, *_ = ended.text.splitlines()
    assert note == "Note: nothing is learned in steps=40, since agent.learning_starts=40."
    assert command(tmp_path, "train", *shlex.split(again.partition(": ")[2])[1:]).code == 0
    assert len(list(tmp_path.glob("outputs/*"))) == 1


def test_the_printed_command_continues_a_run_that_changed_directory(tmp_path):
    ended = command(tmp_path, "train", *merged(TINY, "steps=50 hydra.job.chdir=true"))
    again = next(line for line in ended.text.splitlines() if line.startswith("To continue"))
    assert command(tmp_path, "train", *shlex.split(again.partition(": ")[2])[1:], "steps=60").code == 0
    assert [result(path.parent)["steps"] for path in tmp_path.rglob("result.json")] == [60]


def test_a_runs_saved_config_repeats_it(tmp_path):
    train(tmp_path / "first", "head=qr env=coin steps=60")
    assert command(tmp_path, "train", "--config-dir", "first", "--config-name", "config", "name=1.10").code == 0
    assert outcome(tmp_path / "outputs/1.10") == outcome(tmp_path / "first")


def test_a_name_is_never_a_path(tmp_path):
    assert command(tmp_path, "train", *merged(TINY, "name=../../up")).code == 0
    assert len(list(tmp_path.glob("outputs/*/result.json"))) == 1


def test_help_is_distqs_own(tmp_path):
    text = command(tmp_path, "train", "--help").text
    assert all(words in text for words in ("projection: hl_gauss, linear", "Main keys", "Examples"))
    assert "Hydra" not in text


def test_the_head_in_the_docs_trains_from_a_users_own_folder(tmp_path, monkeypatch):
    page = (ROOT / "docs/extending.md").read_text()
    (tmp_path / "mine/head").mkdir(parents=True)
    (tmp_path / "my_heads.py").write_text(page.split("```python\n")[1].split("```")[0])
    (tmp_path / "mine/head/gaussian.yaml").write_text(page.split("```yaml\n")[1].split("```")[0])
    monkeypatch.syspath_prepend(tmp_path)
    overrides = (
        "head=gaussian env=coin steps=3000 agent.lr=0.01 agent.batch_size=64 eval.every=0 checkpoint.every=0 name=own"
    )
    ended = command(tmp_path, "train", "--config-dir", "mine", *merged(TINY, overrides, "replay.capacity=3000"))
    assert ended.code == 0, ended.text
    atoms, _ = distq.load(tmp_path / "outputs/own").distribution(0)
    assert (atoms.mean().item(), atoms.std().item()) == pytest.approx((1, 3**-0.5), abs=0.15)


def test_the_wheel_carries_its_configs_and_runs_anywhere(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    program = (
        "import sys; sys.path.insert(0, 'site'); from distq.commands.train import main; "
        "from distq.launch.config.files import CONF; print(CONF); main()"
    )
    shown = subprocess.check_output(
        [sys.executable, "-c", program, "head=qr", "env=breakout", "--cfg", "job"], cwd=tmp_path, text=True
    )
    assert "site/distq/conf" in shown
    assert "game: breakout" in shown
    assert (tmp_path / "site/distq/analysis/reports/data/index.html.jinja").exists()
